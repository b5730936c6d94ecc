import { badge, card, empty, follow, heading, onChange, page, query } from "../lib/components.js";
import { fill, h, refill } from "../lib/dom.js";
import { and, count, duration } from "../lib/format.js";
import { jobName } from "../lib/links.js";
import { metricTitle, metricValue } from "../lib/metrics.js";
import { table } from "../lib/tables.js";
import { digestsOf, holdsNoneOut, scoringDifferences } from "./jobs/comparability.js";
import { curve, curvesCard } from "./jobs/curves.js";
import { isUnfinished, jobLink } from "./jobs/listing.js";
import { Run } from "./jobs/run.js";
import { settingText, settingsOf, shownSetting } from "./jobs/settings.js";

const COLOURS = 6;
const DASHES = ["solid", "dash", "dot"];

page(async () => {
  const ids = [...new Set((query.get("ids") ?? "").split(",").filter(Boolean))];
  const choose = h("a.button", { href: "/jobs" }, "Choose jobs");
  if (ids.length < 2) return empty("Nothing to compare yet", "Tick two or more jobs in the list.", choose);
  const runs = await Promise.all(ids.map((id) => Run.of(id)));
  const digests = await digestsOf(runs.map((run) => run.job));
  const [doubts, caption, results] = [h("div.stack"), h("div.stack"), h("div")];
  const curves = curvesCard((metric) => {
    const absent = runs.filter((run) => run.rows.length > 0 && !run.metrics.includes(metric)).map(({ job }) => jobName(job));
    fill(caption, absent.length > 0 && h("p.muted", `${and(absent)} did not measure ${metric}. To compare jobs by it, run them again with it in custom_metric.`));
    return { traces: runs.map((run, index) => overlay(run, index, metric)) };
  });
  curves.append(caption);
  const drawDoubts = onChange(() => refill(doubts, comparability(runs, digests)));

  function show() {
    drawDoubts(runs.map(holdsNoneOut));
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
  return [heading(`${runs.length} jobs compared`, "The curves are those of each job's eval rows.", choose), doubts, curves, card("Results", results), differences(runs)];
});

function overlay(run, index, metric) {
  const [side, note] = run.hasEval || !run.rows.length ? ["eval", ""] : ["learn", " (learn rows)"];
  const dash = DASHES[Math.floor(index / COLOURS) % DASHES.length];
  return curve(jobName(run.job) + note, run.rows, (row) => row[side][metric], 1 + (index % COLOURS), dash);
}

const swatch = (index) => h("i.swatch", { style: { background: `var(--series-${1 + (index % COLOURS)})` } });

function outcomes(runs) {
  const metrics = new Set(runs.map((run) => run.metrics[0]));
  const score = (run, metric) => [metricValue(metric, run.score(metric)), run.rows.length > 0 && !run.hasEval && " (learn)"];
  return table([
    { title: "Job", cell: (run) => [swatch(runs.indexOf(run)), jobLink(run.job)] },
    ...[...metrics].map((metric) => ({ title: metricTitle(metric), numeric: true, cell: (run) => score(run, metric) })),
    { title: "Best iteration", numeric: true, cell: ({ job }) => count(job.best_iteration) },
    { title: "Trees grown", numeric: true, cell: ({ job }) => count(job.progress.iteration) },
    { title: "Time", numeric: true, cell: ({ job }) => duration(job.progress.elapsed_seconds) },
    { title: "Status", cell: ({ job }) => badge(job.status) },
  ], runs);
}

/** A table with a column for each job. An item is {title, cells}. */
const byJob = (runs, title, items) => table([
  { title, cell: (item) => item.title },
  ...runs.map(({ job }, index) => ({ title: [swatch(index), jobName(job)], cell: ({ cells }) => cells[index] })),
], items);

function comparability(runs, digests) {
  const causes = scoringDifferences(runs, digests);
  const unjudged = runs.filter(holdsNoneOut).map(({ job }) => jobName(job));
  return [
    causes.length > 0 && card("These scores are not comparable",
      h("p.notice.warning", "The jobs were scored on different rows, or against different targets or weights. A better score need not mean a better model."),
      byJob(runs, "Differs", causes)),
    unjudged.length > 0 && h("p.notice.warning", `No rows were held out from ${and(unjudged)}. A score on the learn rows flatters the model that overfits most.`),
  ];
}

function differences(runs) {
  const settings = runs.map(({ job }) => settingsOf(job));
  const differing = [...new Set(settings.flatMap(Object.keys))]
    .filter((name) => new Set(settings.map((each) => settingText(each[name]))).size > 1)
    .map((name) => ({ title: h("code", name), cells: settings.map((each) => shownSetting(name, each[name])) }));
  return card("Options that differ", differing.length ? byJob(runs, "Option", differing) : h("p.muted", "None: these jobs have the same data and options."));
}
