// The columns of a table of studies.
import { path } from "../../lib/api.js";
import { badge } from "../../lib/components.js";
import { h } from "../../lib/dom.js";
import { count, duration, listed, timeLeft, when } from "../../lib/format.js";
import { studyName } from "../../lib/links.js";
import { metricValue } from "../../lib/metrics.js";

export const studyLink = (study) => h("a", { href: path`/studies/${study.id}` }, studyName(study));

export const progressBar = ({ progress }) => h("progress", { max: progress.jobs, value: progress.jobs_done, "aria-label": "Jobs ended" });

export const STUDY_COLUMNS = [
  { title: "Study", cell: studyLink },
  { title: "Status", cell: (study) => h("span.inline", badge(study.status), study.status === "running" && progressBar(study)) },
  { title: "Predicts", cell: (study) => h("span.clipped", listed(study.target)) },
  { title: "Score", numeric: true, cell: ({ metric, score }) => [score != null && h("span.muted", `${metric} `), metricValue(metric, score)] },
  { title: "Jobs", numeric: true, cell: ({ progress }) => `${count(progress.jobs_done)} of ${count(progress.jobs)}` },
  { title: "Time", numeric: true, cell: time },
  { title: "Submitted", cell: (study) => when(study.created_at) },
];

function time({ status, progress, started_at: started }) {
  if (status !== "running") return duration(started && progress.elapsed_seconds);
  return progress.remaining_seconds == null ? duration(null) : `${timeLeft(progress)} left`;
}
