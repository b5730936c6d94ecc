import { canWrite, get, path, send, withQuery } from "../lib/api.js";
import { badge, card, figures, follow, heading, onChange, page, reference, warnings } from "../lib/components.js";
import { action, ask } from "../lib/controls.js";
import { deleteButton } from "../lib/deletion.js";
import { fill, h, refill } from "../lib/dom.js";
import { by, count, duration, listed, prose, timeLeft, when } from "../lib/format.js";
import { linkById, studyName } from "../lib/links.js";
import { metricTitle, metricValue } from "../lib/metrics.js";
import { table } from "../lib/tables.js";
import { isUnfinished } from "./jobs/listing.js";
import { modelButton } from "./models/model-button.js";
import { KINDS } from "./studies/kinds.js";
import { progressBar } from "./studies/listing.js";
import { searchedValues } from "./studies/tuning.js";

page(async () => {
  let study = await get(path`/v1/studies/${reference}`);
  const kind = KINDS[study.kind];
  const [top, progress, jobs] = [h("div.stack"), h("div.stack"), h("div.stack")];
  const result = kind.view(() => study);
  const drawTop = onChange(() => refill(top, header(study), notices(study)));
  const drawJobs = onChange(() => refill(jobs, table(jobColumns(study), study.jobs)));
  const drawResult = onChange(result.show);

  function show() {
    drawTop(study.status, study.warnings, study.result === null);
    fill(progress, isUnfinished(study) && progressBar(study), figures([...progressFigures(study), ...kind.keyFigures(study)]));
    drawResult(study.status, study.progress.jobs_done, study.result);
    drawJobs(study.jobs.map((job) => job.status));
  }

  show();
  follow(0.5, async () => {
    if (!isUnfinished(study)) return false;
    study = await get(path`/v1/studies/${study.id}`, { wait: 1 });
    show();
  }, progress);
  return [top, progress, result.element, card("Jobs", jobs)];
});

function header(study) {
  return heading(
    studyName(study),
    [h("span", { role: "status" }, badge(study.status)), " Predicts ", h("strong", listed(study.target)), " from ", linkById(study.dataset_id), " · submitted ", when(study.created_at), by(study.created_by)],
    modelButton(study),
    canWrite && h("a.button", { href: withQuery("/studies/new", { from: study.id }) }, "Run again"),
    canWrite && (isUnfinished(study) ? action("Cancel", () => cancel(study), "danger") : deleteButton("studies", study.id, studyName(study), "Its jobs and results go with it.")),
  );
}

function notices(study) {
  return [
    study.status === "queued" && h("p.notice.busy", "Waiting for a worker. ", h("a", { href: "/workers" }, "See the workers and the queue"), "."),
    study.status === "running" && !study.result && h("p.notice.busy", "Results appear here as jobs end. Open a running job to see its curves."),
    study.status === "cancelled" && h("p.notice.plain", "This study was cancelled. It keeps the results of the jobs that had ended."),
    study.error && h("p.notice.bad", { role: "alert" }, prose(study.error.message), canWrite && " “Run again” opens its options, to change them."),
    warnings(study.warnings),
  ];
}

function progressFigures(study) {
  const { progress } = study;
  return [
    ["Jobs ended", [count(progress.jobs_done), h("small.muted", ` of ${count(progress.jobs)}`)]],
    isUnfinished(study) ? ["Time left", timeLeft(progress)] : ["Elapsed", duration(progress.elapsed_seconds)],
  ];
}

function jobColumns({ kind, metric, larger_is_better: larger, jobs, settings }) {
  const ended = (job, text) => (isUnfinished(job) ? duration(null) : text);
  const chosen = (job) => (job.role === "trial" ? listed(searchedValues(job, settings)) || "As given" : "");
  return [
    { title: "Job", cell: (job) => h("a", { href: path`/jobs/${job.job_id}` }, KINDS[kind].jobTitle(job)) },
    { title: "Status", cell: (job) => badge(job.pruned ? "pruned" : job.status) },
    { title: metricTitle(metric, larger), numeric: true, cell: (job) => metricValue(metric, job.score) },
    { title: "Trees", numeric: true, cell: (job) => count(job.tree_count) },
    { title: "Time", numeric: true, cell: (job) => ended(job, duration(job.seconds)) },
    jobs.some(chosen) && { title: "Options", cell: (job) => h("span.wraps.muted", chosen(job)) },
    jobs.some((job) => job.error) && { title: "Error", cell: (job) => h("span.wraps.error", job.error && prose(job.error.message)) },
  ];
}

function cancel(study) {
  const effect = h("p", "Its unfinished jobs are cancelled. The results so far stay.");
  return ask("Cancel this study?", effect, "Cancel the study", () => send("POST", path`/v1/studies/${study.id}/cancel`));
}
