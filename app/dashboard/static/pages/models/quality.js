// A model's metrics and errors on one dataset.
import { path, send } from "../../lib/api.js";
import { chart, colour, plain } from "../../lib/charts.js";
import { warnings } from "../../lib/components.js";
import { h } from "../../lib/dom.js";
import { count, number, percent } from "../../lib/format.js";
import { statisticOf } from "./outputs.js";
import { metricsBesideGuess } from "./skill.js";
import { thresholdLine } from "./threshold.js";

const BEFORE_REFIT = " These figures are of the model from before the refit. The one that is served has also learned the held-out rows.";

export async function quality(model, dataset, unseenOnly, beforeRefit) {
  // Left unset, it also serves a model whose training rows are unknown.
  const body = { dataset: dataset.id, unseen_only: unseenOnly ? null : false, before_refit: beforeRefit };
  let result;
  try {
    result = await send("POST", path`/v1/models/${model.id}/evaluate`, body);
  } catch (error) {
    if (error.errors?.[0]?.field !== "unseen_only") throw error;
    return noRowsLeft(model.refit && !beforeRefit);
  }
  // Means are calibrated only if the model predicts a mean.
  const isCalibrated = model.output !== "value" || statisticOf(model) === "mean";
  return [
    warnings(result.warnings),
    h("p.muted", whichRows(result, dataset.rows, unseenOnly), beforeRefit && BEFORE_REFIT),
    metricsBesideGuess(model, result),
    thresholdLine(model),
    h(
      "div.panels",
      result.confusion_matrix && confusion(result.confusion_matrix),
      result.roc && roc(result.roc),
      result.residual_quantiles && residuals(result.residual_quantiles, result.coverage),
      result.calibration && isCalibrated && calibration(result.calibration, model),
    ),
  ];
}

function noRowsLeft(mayUndoRefit) {
  const ways = `Choose another dataset, ${mayUndoRefit ? "tick “Before the refit” for the rows that its job held out, " : ""}or untick “Leave out training rows”.`;
  return h("p.notice.plain", { role: "alert" }, `The model trained on every labelled row of this dataset, so none is left to judge it on. ${ways}`);
}

/** The service itself warns of training rows that are, or may be, among those evaluated. */
function whichRows({ rows, training_rows: seen }, total, unseenOnly) {
  const judged = `Judged on ${count(rows)} rows.`;
  if (seen === 0) return `${judged} The model trained on none of these rows.`;
  return seen && unseenOnly ? `${judged} The model trained on ${count(seen)} of the dataset's ${count(total)}. They are left out here.` : judged;
}

const panel = (title, explanation, content) => h("div.stack", h("div", h("h3", title), h("p.muted", explanation)), content);

const diagonal = (low, high) => ({
  x: [low, high], y: [low, high], mode: "lines", hoverinfo: "skip", line: { color: colour("series-6"), dash: "dot", width: 1 },
});

function confusion({ labels, counts }) {
  const row = (cells, actual) => {
    const total = cells.reduce((sum, cell) => sum + cell, 0);
    const cell = (rows, predicted) => {
      const share = total && rows / total;
      const background = `color-mix(in srgb, var(--series-${predicted === actual ? 1 : 2}) ${Math.round(45 * share)}%, var(--sunken))`;
      return h("td", { style: { background } }, h("strong", count(rows)), h("small", percent(share)));
    };
    return h("tr", h("th", { scope: "row" }, String(labels[actual])), cells.map(cell));
  };
  const head = h("tr", h("td"), labels.map((label) => h("th", { scope: "col" }, String(label))));
  const matrix = h("table.confusion", { "aria-label": "Confusion matrix" }, h("thead", head), h("tbody", counts.map(row)));
  return panel("Confusion matrix", "Actual down the side, predicted across.", h("div.scrolls", { tabindex: 0 }, matrix));
}

function roc(points) {
  const describe = () => ({
    traces: [
      {
        x: points.map((point) => point.false_positive_rate), y: points.map((point) => point.true_positive_rate), mode: "lines",
        hovertext: points.map((point) => `Threshold ${number(point.threshold, 3)}`), hoverinfo: "x+y+text",
      },
      diagonal(0, 1),
    ],
    layout: { showlegend: false },
    x: "False positive rate", y: "True positive rate",
  });
  return panel("ROC curve", "Chance would follow the dotted line.", chart("ROC curve", describe));
}

function calibrationTitles({ output, positive_label: label }) {
  if (["value", "log_value"].includes(output)) return ["Mean prediction", "Mean actual value"];
  if (["quantiles", "normal"].includes(output)) return ["Predicted quantile", "Share of rows at or below it"];
  if (["multiclass", "one_vs_all"].includes(output)) return ["Probability of the likeliest class", "Share that is right"];
  if (output === "binary") return [plain(`Probability of “${label}”`), plain(`Share that is “${label}”`)];
  return ["Predicted probability", "Share that is positive"];
}

function calibration(points, model) {
  const [predicted, observed] = [points.map((point) => point.predicted), points.map((point) => point.observed)];
  const [x, y] = calibrationTitles(model);
  const describe = () => ({
    traces: [
      { x: predicted, y: observed, mode: "lines+markers", hovertext: points.map((point) => `${count(point.rows)} rows`), hoverinfo: "x+y+text" },
      diagonal(Math.min(...predicted, ...observed), Math.max(...predicted, ...observed)),
    ],
    layout: { showlegend: false },
    x, y,
  });
  return panel("Calibration", "On the dotted line, predictions come true.", chart("Calibration", describe));
}

function residuals(points, coverage) {
  const describe = () => ({
    traces: [{ x: points.map((point) => point.quantile), y: points.map((point) => point.residual), mode: "lines+markers", hoverinfo: "x+y" }],
    layout: { xaxis: { tickformat: ".0%" }, yaxis: { zeroline: true, zerolinecolor: colour("muted") } },
    x: "Share of rows at or below", y: "Actual minus predicted",
  });
  const crossing = coverage?.length === 1 ? ` The line should cross zero at ${percent(coverage[0].predicted)}.` : "";
  return panel("Residuals", `Above zero, the actual value was higher than predicted.${crossing}`, chart("Residuals", describe));
}
