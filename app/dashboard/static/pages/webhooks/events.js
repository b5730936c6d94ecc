// A webhook's events in plain words, and what each message is about.
import { path } from "../../lib/api.js";
import { jobName, linkIfThere, studyName } from "../../lib/links.js";
import { scheduleAddress } from "../schedules/names.js";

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
  if (kind === "job") return linkIfThere(path`/jobs/${data.id}`, jobName(data));
  if (kind === "study") return linkIfThere(path`/studies/${data.id}`, studyName(data));
  if (kind === "run") return linkIfThere(scheduleAddress({ id: data.schedule_id }), data.schedule_name);
  const model = data.version == null ? data.name : `${data.name}@${data.version}`;
  return linkIfThere(path`/models/${model}?tab=monitor`, model);
}
