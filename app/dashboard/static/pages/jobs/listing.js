// The columns of a table of jobs.
import { path } from "../../lib/api.js";
import { badge } from "../../lib/components.js";
import { h } from "../../lib/dom.js";
import { count, duration, listed, timeLeft, when } from "../../lib/format.js";
import { jobName } from "../../lib/links.js";
import { tagLinks } from "../../lib/tags.js";

export const isUnfinished = (job) => job.status === "queued" || job.status === "running";

export const jobLink = (job) => h("a", { href: path`/jobs/${job.id}` }, jobName(job));

const inStudy = (job) => h("a.badge.plain", { href: path`/studies/${job.study_id}` }, "in a study");

/** By time, since a job may stop long before its last tree, and a refit grows trees that are not counted. */
export function progressBar({ progress: { elapsed_seconds: elapsed, remaining_seconds: left } }) {
  return h("progress", { value: elapsed && left != null ? elapsed / (elapsed + left) : 0, "aria-label": "Progress" });
}

export const JOB_COLUMNS = [
  { title: "Job", cell: (job) => h("span.inline", jobLink(job), job.study_id && inStudy(job), tagLinks("jobs", job)) },
  { title: "Status", cell: (job) => h("span.inline", badge(job.status), job.status === "running" && progressBar(job)) },
  { title: "Predicts", cell: (job) => h("span.clipped", listed(job.target)) },
  { title: "Trees", numeric: true, cell: ({ progress }) => `${count(progress.iteration)} of ${count(progress.iterations)}` },
  { title: "Time", numeric: true, cell: time },
  { title: "Submitted", cell: (job) => when(job.created_at) },
];

function time({ status, progress }) {
  if (!progress.iteration) return duration(null);
  return status === "running" ? `${timeLeft(progress)} left` : duration(progress.elapsed_seconds);
}
