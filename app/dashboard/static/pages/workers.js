import { canWrite, get, getAll, path } from "../lib/api.js";
import { badge, card, empty, figures, follow, heading, page } from "../lib/components.js";
import { snippet } from "../lib/controls.js";
import { h, refill } from "../lib/dom.js";
import { count, listed, timeLeft, when } from "../lib/format.js";
import { table } from "../lib/tables.js";
import { progressBar } from "./jobs/listing.js";

const MOST_QUEUED = 100;

const jobLink = (job) => h("a", { href: path`/jobs/${job.id}` }, job.model_name);
const needsGpu = (job) => job.request.params?.task_type === "GPU";

function activity(job) {
  if (!job) return badge("idle");
  const left = job.progress.remaining_seconds;
  return h("div.activity", jobLink(job), progressBar(job), h("span.muted", left == null ? "starting" : `${timeLeft(job.progress)} left`));
}

function workerTable(workers, running) {
  if (!workers.length) return empty("No worker is running", "Jobs wait in the queue until one starts.", snippet("boostyard worker"));
  return table([
    { title: "Worker", cell: (worker) => [worker.hostname, h("span.muted", ` · process ${worker.pid}`)] },
    { title: "Device", cell: (worker) => badge(worker.device === "cpu" ? "CPU" : "GPU", "busy") },
    { title: "Training", cell: (worker) => activity(running.find((job) => job.id === worker.job_id)) },
    { title: "Started", cell: (worker) => when(worker.created_at) },
  ], workers);
}

function gpuProblems(workers) {
  return workers.filter((worker) => worker.gpu_problem).map((worker) =>
    h("p.notice.warning", `${worker.hostname} · process ${worker.pid} trains on the CPU. ${worker.gpu_problem}`));
}

function queueTable({ items, next }, workers) {
  if (!items.length) return empty("Nothing is waiting", "Jobs wait here while every worker is busy.", canWrite && h("a.button", { href: "/jobs/new" }, "New job"));
  const stuck = items.some(needsGpu) && workers.every((worker) => worker.device === "cpu");
  return [
    stuck && h("p.notice.warning", "Some jobs need a GPU, and no worker has one. Start a worker on a machine with a GPU, or cancel them."),
    next && h("p.muted", `These are the newest ${MOST_QUEUED}; more are ahead of them.`),
    table([
      { title: "Job", cell: jobLink },
      { title: "Target", cell: (job) => listed(job.target) },
      { title: "Device", cell: (job) => job.request.params?.task_type ?? "Any" },
      { title: "Trees", cell: (job) => count(job.progress.iterations), numeric: true },
      { title: "Submitted", cell: (job) => when(job.created_at) },
    ], items.toReversed()),
  ];
}

page(async () => {
  const live = h("div.stack");
  async function refresh() {
    const [workers, running, queue] = await Promise.all([
      getAll("/v1/workers"), getAll("/v1/jobs", { status: "running" }), get("/v1/jobs", { status: "queued", limit: MOST_QUEUED }),
    ]);
    refill(
      live,
      figures([["Workers", count(workers.length)], ["Training", count(running.length)], ["Queued", count(queue.items.length) + (queue.next ? "+" : "")]]),
      ...gpuProblems(workers),
      card(null, workerTable(workers, running)),
      card("Queue", queueTable(queue, workers)),
    );
  }
  await refresh();
  follow(2, refresh, live);
  return [heading("Workers", "Each trains one job at a time. A GPU worker also takes CPU jobs."), live];
});
