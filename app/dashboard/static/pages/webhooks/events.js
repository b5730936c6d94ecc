// A webhook's events in plain words, and what each message is about.
import { jobName, linkIfThere, linkToModels, referenceTo, studyName } from "../../lib/links.js";

export const EVENTS = {
  "job.succeeded": "Job succeeded",
  "job.failed": "Job failed",
  "job.cancelled": "Job cancelled",
  "run.promoted": "Retrained model promoted",
  "run.rejected": "Retraining rejected",
  "run.skipped": "Retraining skipped",
  "run.failed": "Retraining failed",
  "study.succeeded": "Study succeeded",
  "study.failed": "Study failed",
  "study.cancelled": "Study cancelled",
  "drift.started": "Drift started",
  "drift.ended": "Drift ended",
  "quality.degraded": "Live quality dropped",
  "quality.recovered": "Live quality recovered",
};

export const eventsText = ({ events }) => (Object.keys(EVENTS).every((type) => events.includes(type)) ? "All events" : events.map((type) => EVENTS[type]).join(", "));

export function subjectLink({ type, data }) {
  const [kind] = type.split(".");
  if (kind === "job") return linkIfThere("jobs", data.id, { text: jobName(data) });
  if (kind === "study") return linkIfThere("studies", data.id, { text: studyName(data) });
  if (kind === "run") return linkIfThere("schedules", data.schedule_id, { text: data.schedule_name });
  return linkToModels(data.name, "monitor", data.version == null ? data.name : referenceTo(data));
}
