// A cross-validation's form and result. kinds.js says what each export is for.
import { path, save } from "../../lib/api.js";
import { colour } from "../../lib/charts.js";
import { card } from "../../lib/components.js";
import { action } from "../../lib/controls.js";
import { fill, h } from "../../lib/dom.js";
import { count } from "../../lib/format.js";
import { metricValue } from "../../lib/metrics.js";
import { bestLine, curve, curvesCard } from "../jobs/curves.js";
import { ownFields } from "./own-fields.js";

export const question = "How sure is this score? Train on several splits of the rows, and see the spread.";

const SPLITTINGS = {
  random: "The rows are dealt to the folds at random.",
  stratified: "Each fold has its share of every class.",
  grouped: "No group is divided between folds.",
  time: "Each fold learns on the past, and is scored on the block of rows that follows.",
};

export function form(schemas, request) {
  const { fields, element, read } = ownFields(schemas, request, ["folds"]);
  return {
    out: ["eval_dataset", "eval_fraction", "refit", "model_name"],
    own: { element: card(null, element), fields },
    read,
    inWords: ({ jobs, job }) => `${jobs} folds, each of up to ${count(job.resolved_params.iterations)} trees. No model is kept.`,
  };
}

export const jobTitle = (job) => `Fold ${job.number}`;

export const keyFigures = ({ metric, result }) => [
  [`Mean ${metric}`, [metricValue(metric, result?.mean), result?.std != null && h("small.muted", ` ± ${metricValue(metric, result.std, 2)}`)]],
  ["Best tree count", count(result?.best_tree_count)],
];

export function view(current) {
  const curves = curvesCard((metric) => meanCurves(current().result, metric));
  const caption = curves.appendChild(h("p.muted"));
  const download = (label, type, ending) => action(label, () => {
    const { id } = current();
    return save(path`/v1/studies/${id}/predictions`, type, `${id}.${ending}`);
  });
  const predictions = card(
    "Out-of-fold predictions",
    h("p.muted", "Each row's prediction by the model that did not train on it, with its row number, fold and target."),
    h("div.actions", download("Download CSV", "text/csv", "csv"), download("Download Parquet", "application/vnd.apache.parquet", "parquet")),
  );

  function show() {
    const { result, metric, status } = current();
    curves.hidden = !result?.folds;
    predictions.hidden = status !== "succeeded";
    if (curves.hidden) return;
    const over = result.folds > 1 ? `The mean of ${result.folds} folds, in a band of one standard deviation.` : "One fold has succeeded.";
    fill(caption, `${over} ${SPLITTINGS[result.splitting]}`);
    curves.show([...new Set([metric, ...Object.keys({ ...result.learn, ...result.eval })])]);
  }
  return { element: [curves, predictions], show };
}

function meanCurves(result, metric) {
  const parts = [["Learn rows", result.learn[metric], 1], ["Held-out rows", result.eval[metric], 2]].filter(([, values]) => values);
  const traces = parts.flatMap(([name, { mean, std }, series]) => {
    const rows = mean.flatMap((value, iteration) => (value == null ? [] : { iteration, value, spread: std[iteration] ?? 0 }));
    const edge = (sign) => ({
      ...curve(name, rows, (row) => row.value + sign * row.spread, series),
      line: { width: 0 }, showlegend: false, hoverinfo: "skip", hovertemplate: null, legendgroup: name,
    });
    const band = { ...edge(1), fill: "tonexty", fillcolor: `${colour(`series-${series}`)}30` };
    return [edge(-1), band, { ...curve(name, rows, (row) => row.value, series), legendgroup: name }];
  });
  const best = result.best_tree_count == null ? null : result.best_tree_count - 1;
  return { traces, shapes: bestLine(best, parts[0]?.[1].mean.length) };
}
