// How good the served predictions turned out, beside what the holdout promised.
import { path } from "../../lib/api.js";
import { chart, colour } from "../../lib/charts.js";
import { card, empty } from "../../lib/components.js";
import { h } from "../../lib/dom.js";
import { count, when } from "../../lib/format.js";
import { metricAxis, metricValue } from "../../lib/metrics.js";
import { table } from "../../lib/tables.js";
import { leadingAndOthers, otherMetrics, scoresTable } from "../models/scores.js";
import { timeAxis } from "./periods.js";
import { linkTo } from "./view.js";

const ESTIMATE = "The estimate is not a measurement. It is what the metrics would be if the model's own probabilities were right, so it cannot show that they have gone wrong.";

export const direction = ({ metric, larger_is_better: larger }) => `A ${larger ? "higher" : "lower"} ${metric} is better.`;

/** A row for each metric, and a column for each [title, metrics] that has any. Those that do not lead are folded. */
export function metricsTable({ metric, larger_is_better }, sets) {
  const given = sets.filter(([, metrics]) => Object.keys(metrics).length);
  const names = [...new Set(given.flatMap(([, metrics]) => Object.keys(metrics)))];
  if (!names.length) return false;
  // A version is judged by its loss, wherever that has a value.
  const [leading, others] = leadingAndOthers({ loss_function: metric ?? names[0] }, names);
  const tableOf = (some) => scoresTable(some, given, null, { [metric]: { larger_is_better } });
  return h("div.stack", tableOf(leading), others.length > 0 && otherMetrics(tableOf(others)));
}

export function qualityCard(report, view) {
  const { version, estimated_metrics: estimated, unmatched_labels: unmatched } = report;
  // The holdout and the estimate are one version's, so the live figures beside them must be too.
  const live = report.versions.find((each) => each.version === version)?.metrics ?? {};
  const metrics = metricsTable(report, [["Live", live], ["Holdout", report.holdout_metrics], ["Estimate", estimated]]);
  const ofVersion = metrics && h("div.stack", h("h3", `Version ${version}`), metrics, Object.keys(estimated).length > 0 && h("p.muted", ESTIMATE));
  return card(
    "Live quality",
    unmatched > 0 && h("p.notice.plain", `${count(unmatched)} of the labels that came in this window matched no logged row.`),
    h("div.panels", report.labelled_rows ? overTime(report) : noLabels(report, view), ofVersion),
    h("h3", "By version"),
    byVersion(report),
  );
}

function noLabels({ log, id_column: idColumn, last_labelled_at: last }, view) {
  if (last) {
    const latest = h("a.button", { href: linkTo({ hours: view.hours, until: last }) }, "Show the labelled rows");
    return empty("No labels for these rows", ["The latest row that has a label was served ", when(last), "."], latest);
  }
  if (log && idColumn) return empty("No labels yet", "Once you know what came true, upload it under Labels, below.");
  return empty("Live quality is off", "Under Settings, below, turn on the log and name an id column. Labels can then find the rows that were served.");
}

function overTime(report) {
  const { metric, periods, version } = report;
  if (!metric) return null;
  const { x, title, layout } = timeAxis(report);
  const [holdout, axis] = [report.holdout_metrics[metric], metricAxis(metric)];
  const describe = () => ({
    traces: [
      {
        name: "Live, every version", x, y: periods.map((period) => period.metrics[metric] ?? null), mode: "lines+markers", marker: { size: 8 },
        hovertext: periods.map((period) => `${count(period.labelled_rows)} labelled rows`), hoverinfo: "x+y+text",
      },
      holdout != null && {
        name: `Holdout of version ${version}`, x: layout.range, y: [holdout, holdout], mode: "lines", hoverinfo: "skip",
        line: { color: colour("series-6"), dash: "dot" },
      },
    ].filter(Boolean),
    layout: { showlegend: true, xaxis: layout, yaxis: { ...axis.layout, fixedrange: true } },
    x: title, y: axis.title,
  });
  const overall = `${metric} is ${metricValue(metric, report.metrics[metric])} on ${count(report.labelled_rows)} labelled rows.`;
  return h("div.stack", h("div", h("h3", "Over time"), h("p.muted", `${overall} ${direction(report)}`)), chart(`Live ${metric} over time`, describe, 260));
}

function byVersion({ name, metric, versions }) {
  const link = ({ version, model_id: id }) => (id ? h("a", { href: path`/models/${name}@${version}` }, `${name}@${version}`) : `${name}@${version} (deleted)`);
  const scores = [
    { title: `Live ${metric}`, cell: (each) => metricValue(metric, each.metrics[metric]), numeric: true },
    { title: `Holdout ${metric}`, cell: (each) => metricValue(metric, each.holdout_metrics[metric]), numeric: true },
  ];
  return table([
    { title: "Version", cell: link },
    { title: "Rows", cell: (each) => count(each.rows), numeric: true },
    { title: "Labelled", cell: (each) => count(each.labelled_rows), numeric: true },
    ...(metric && versions.some((each) => each.labelled_rows) ? scores : []),
  ], versions);
}
