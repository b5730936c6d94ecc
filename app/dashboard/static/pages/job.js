import { canWrite, path, send, withQuery } from "../lib/api.js";
import { chart } from "../lib/charts.js";
import { badge, card, facts, figures, follow, heading, later, onChange, page, reference, warnings } from "../lib/components.js";
import { action, ask } from "../lib/controls.js";
import { deleteButton } from "../lib/deletion.js";
import { fill, h, refill } from "../lib/dom.js";
import { by, count, duration, listed, prose, timeLeft, when } from "../lib/format.js";
import { jobName, linkById } from "../lib/links.js";
import { metricMeaning, metricValue } from "../lib/metrics.js";
import { tagsLine } from "../lib/tags.js";
import { BY_ITERATION, bestLine, curve, curvesCard } from "./jobs/curves.js";
import { isUnfinished, progressBar } from "./jobs/listing.js";
import { profileOf } from "./jobs/profile.js";
import { Run } from "./jobs/run.js";
import { settingsOf, shownSetting } from "./jobs/settings.js";
import { modelButton } from "./models/model-button.js";

const MAIN_OPTIONS = ["loss_function", "eval_metric", "iterations", "learning_rate", "depth", "l2_leaf_reg"];

page(async () => {
  const run = await Run.of(reference);
  const [top, progress, profile] = [h("div.stack"), h("div.stack"), h("div.stack")];
  const curves = curvesCard((metric) => learningCurves(run, metric));
  const estimate = chart("Estimates of the time left", () => estimates(run), 240);
  const estimateCard = card("Time left, as estimated along the way", estimate);
  const drawTop = onChange(() => {
    refill(top, header(run.job), tagsLine("jobs", run.job), notices(run.job));
    fill(profile, later(() => profileOf(run.job)));
  });

  function show() {
    const { job } = run;
    drawTop(job.status, job.attempt, job.resumed_from, job.warnings);
    fill(progress, isUnfinished(job) && progressBar(job), figures(keyFigures(run)));
    curves.hidden = estimateCard.hidden = !run.rows.length;
    return run.rows.length && Promise.all([curves.show(run.metrics), estimate.redraw()]);
  }

  show();
  follow(1, async () => {
    await run.update(show);
    return isUnfinished(run.job);
  }, progress);
  return [top, progress, curves, h("div.columns.tops", h("div.stack", estimateCard, card("Profile", profile)), options(run.job))];
});

function header(job) {
  const device = job.device && ` · ${job.device.toUpperCase()}`;
  return heading(
    jobName(job),
    [h("span", { role: "status" }, badge(job.status)), " Predicts ", h("strong", listed(job.target)), " from ", linkById(job.dataset_id), device, " · submitted ", when(job.created_at), by(job.created_by)],
    modelButton(job),
    canWrite && [
      h("a.button", { href: withQuery("/jobs/new", { from: job.id }) }, "Run again"),
      !job.study_id && h("a.button", { href: withQuery("/studies/new", { job: job.id }) }, "Start a study"),
      !job.study_id && job.status === "succeeded" && h("a.button", { href: withQuery("/schedules/new", { job: job.id }) }, "Schedule"),
      isUnfinished(job) ? action("Cancel", () => cancel(job), "danger") : !job.study_id && deleteButton("jobs", job.id, jobName(job), "Its curves and eval predictions go with it."),
    ],
  );
}

function notices(job) {
  const isAveraged = job.request.preset === "best";
  return [
    job.study_id && h("p.notice.plain", "This job is part of ", h("a", { href: path`/studies/${job.study_id}` }, "a study"), ", and is deleted with it."),
    job.status === "queued" && h("p.notice.busy", "Waiting for a worker. ", h("a", { href: "/workers" }, "See the workers and the queue"), "."),
    job.status === "cancelled" && h("p.notice.plain", "This job was cancelled, so it made no model.", canWrite && " “Run again” opens its options."),
    job.error && h("p.notice.bad", { role: "alert" }, prose(job.error.message), canWrite && " “Run again” opens its options, to change them."),
    isAveraged && h("p.notice.plain", "The preset trains several models in turn, so the curves start over for each. The last point is their average’s."),
    job.stop_reason === "early_stopping" && h("p.notice.good", `It stopped early, because the ${isAveraged ? "validation" : "held-out"} rows no longer improved.`),
    job.stop_reason === "time_limit" && h("p.notice.plain", "It stopped at its time limit, and kept the best model so far."),
    job.model_id && job.resolved_params.calibrate_quantiles && /^(Multi)?Quantile/.test(job.resolved_params.loss_function)
      && h("p.notice.plain", "Quantiles are corrected after the last tree, so the model's scores can differ a little from these curves."),
    job.stop_reason === "pruned" && h("p.notice.plain", "It was pruned, because it lagged behind the best trials."),
    job.attempt > 1 && h("p.notice.plain", `This is attempt ${job.attempt}: the job was interrupted, and ${resumption(job)}.`),
    warnings(job.warnings),
  ];
}

function resumption({ resumed_from: trees }) {
  return trees ? `resumed from tree ${count(trees)}` : "began again from its first tree";
}

function keyFigures(run) {
  const { progress, best_iteration: best } = run.job;
  const [metric] = run.metrics;
  const which = best != null ? "best" : "latest";
  return [
    ["Trees grown", [count(progress.iteration), h("small.muted", ` of ${count(progress.iterations)}`)]],
    ["Elapsed", duration(progress.elapsed_seconds)],
    isUnfinished(run.job) ? ["Time left", timeLeft(progress)] : ["Best iteration", count(best)],
    [run.rows.length ? `${run.hasEval ? "Eval" : "Learn"} ${metric}, ${which}` : metric, [metricValue(metric, run.score(metric)), h("small.muted.wraps", metricMeaning(metric, run.job.target))]],
  ];
}

function learningCurves({ rows, job, hasEval }, metric) {
  const traces = [curve("Learn rows", rows, (row) => row.learn[metric], 1)];
  if (hasEval) traces.push(curve("Eval rows", rows, (row) => row.eval[metric], 2));
  return { traces, shapes: bestLine(job.best_iteration, rows.at(-1)?.iteration) };
}

function estimates({ rows, job, behind }) {
  // The first estimate rests on a tree that also loaded the kernels, and would flatten the rest.
  const settled = rows.length > 1 ? rows.slice(1) : rows;
  const isBound = job.resolved_params.od_type && !job.resolved_params.auto_iterations;
  const traces = [curve(isBound ? "Estimated upper bound" : "Estimated", settled, (row) => row.remaining_seconds, 3)];
  if (job.status === "succeeded" && !behind) {
    traces.push(curve("Actual", settled, (row) => job.progress.elapsed_seconds - row.elapsed_seconds, 6, "dot"));
  }
  return { traces, x: "Iteration", y: "Seconds", layout: { ...BY_ITERATION, yaxis: { rangemode: "tozero", hoverformat: ",.1f" } } };
}

function options(job) {
  const isSet = (name) => name in job.request || name in (job.request.params ?? {});
  const isMain = ([name]) => isSet(name) || MAIN_OPTIONS.includes(name);
  const list = (entries) => facts(entries.map(([name, value]) => [h("code", name), [shownSetting(name, value), " ", isSet(name) && badge("given")]]));
  const entries = Object.entries(settingsOf(job));
  const others = entries.filter((entry) => !isMain(entry));
  return card("Resolved options", list(entries.filter(isMain)), h("details", h("summary", `${others.length} more`), list(others)));
}

const cancel = (job) =>
  ask("Cancel this job?", h("p", "It keeps its curves, and makes no model."), "Cancel the job", () => send("POST", path`/v1/jobs/${job.id}/cancel`));
