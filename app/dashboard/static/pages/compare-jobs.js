import { badge, card, empty, follow, heading, page, query, table } from "../lib/components.js";
import { h, refill } from "../lib/dom.js";
import { count, duration, number } from "../lib/format.js";
import { referenceTo } from "./datasets/listing.js";
import { curve, curvesCard } from "./jobs/curves.js";
import { datasetOf } from "./jobs/dataset-of.js";
import { isUnfinished, jobLink, jobName } from "./jobs/listing.js";
import { Run } from "./jobs/run.js";
import { settingText, settingsOf } from "./jobs/settings.js";

const COLOURS = 6;
const DASHES = ["solid", "dash", "dot"];

page(async () => {
  const ids = [...new Set((query.get("ids") ?? "").split(",").filter(Boolean))];
  const choose = h("a.button", { href: "/jobs" }, "Choose jobs");
  if (ids.length < 2) return empty("Nothing to compare yet", "Tick two or more jobs in the list.", choose);
  const runs = await Promise.all(ids.map((id) => Run.of(id)));
  const datasets = await Promise.all(runs.map((run) => datasetOf(run.job)));
  const results = h("div");
  const curves = curvesCard((metric) => ({ traces: runs.map((run, index) => overlay(run, index, metric)) }));

  function show() {
    refill(results, outcomes(runs));
    return curves.show([...new Set(runs.flatMap((run) => run.metrics))]);
  }

  let following = runs;
  show();
  follow(2, async () => {
    await Promise.all(following.map((run) => run.update(show)));
    following = following.filter((run) => isUnfinished(run.job));
    return following.length > 0;
  }, results);
  return [heading(`${runs.length} jobs compared`, "The curves are those of each job's eval rows.", choose), curves, card("Results", results), differences(runs, datasets)];
});

function overlay(run, index, metric) {
  const [side, note] = run.hasEval || !run.rows.length ? ["eval", ""] : ["learn", " (learn rows)"];
  const dash = DASHES[Math.floor(index / COLOURS) % DASHES.length];
  return curve(jobName(run.job) + note, run.rows, (row) => row[side][metric], 1 + (index % COLOURS), dash);
}

const swatch = (index) => h("i.swatch", { style: { background: `var(--series-${1 + (index % COLOURS)})` } });

function outcomes(runs) {
  const metrics = new Set(runs.map((run) => run.metrics[0]));
  const score = (run, metric) => [number(run.score(metric)), run.rows.length > 0 && !run.hasEval && " (learn)"];
  return table([
    { title: "Job", cell: (run) => [swatch(runs.indexOf(run)), jobLink(run.job)] },
    ...[...metrics].map((metric) => ({ title: metric, numeric: true, cell: (run) => score(run, metric) })),
    { title: "Best iteration", numeric: true, cell: ({ job }) => count(job.best_iteration) },
    { title: "Trees", numeric: true, cell: ({ job }) => count(job.progress.iteration) },
    { title: "Time", numeric: true, cell: ({ job }) => duration(job.progress.elapsed_seconds) },
    { title: "Status", cell: ({ job }) => badge(job.status) },
  ], runs);
}

function differences(runs, datasets) {
  const settings = runs.map(({ job }, index) => ({ dataset: datasets[index] ? referenceTo(datasets[index]) : job.dataset_id, ...settingsOf(job) }));
  const names = [...new Set(settings.flatMap(Object.keys))];
  const differing = names.filter((name) => new Set(settings.map((each) => settingText(each[name]))).size > 1);
  const columns = [
    { title: "Option", cell: (name) => h("code", name) },
    ...runs.map(({ job }, index) => ({ title: [swatch(index), jobName(job)], cell: (name) => settingText(settings[index][name]) })),
  ];
  return card("Options that differ", differing.length ? table(columns, differing) : h("p.muted", "None: these jobs have the same data and options."));
}
