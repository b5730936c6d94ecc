// Which metrics a model is judged by, and how they are shown.
import { h } from "../../lib/dom.js";
import { metricMeaning, metricName, metricValue } from "../../lib/metrics.js";
import { table } from "../../lib/tables.js";
import { statisticOf, weighsClasses } from "./outputs.js";

const MOST_LEADING = 3;
// What is read beside the loss, by the statistic that the loss estimates.
const BESIDE_THE_LOSS = { mean: ["RMSE", "R2", "MAE"], median: ["MedianAbsoluteError"], quantile: [], expectile: [] };
const FAMILIAR = ["Accuracy", "AUC", "MAE", "RMSE", "NDCG", "NDCG:top=10", "MAP"];

function candidates({ loss_function: loss, output, threshold, params = {} }, names) {
  // An imported model's loss, or a plug-in, may have no value here.
  const own = [names.includes(loss) ? loss : names[0], params.eval_metric];
  // Class weights and thresholds give up accuracy on purpose, and the weights give up the loss too.
  if (weighsClasses(params)) return [params.eval_metric !== loss && params.eval_metric, "AUC", "BalancedAccuracy"];
  if (threshold != null) return [...own, "BalancedAccuracy", "AUC"];
  if (output === "rank") return [params.eval_metric !== loss && params.eval_metric, ...FAMILIAR];
  if (output === "probability") return [...own, "BrierScore", "AUC"];
  if (metricName(loss) === "MAPE") return [...own, "SMAPE", "MAE"];
  return [...own, ...(BESIDE_THE_LOSS[statisticOf({ loss_function: loss, output })] ?? FAMILIAR)];
}

/** Of the metrics that were measured, the few that fit the model's loss, and the others. It needs only `loss_function`. */
export function leadingAndOthers(model, names) {
  const fitting = [...new Set(candidates(model, names))].filter((name) => names.includes(name));
  const leading = fitting.length ? fitting.slice(0, MOST_LEADING) : names.slice(0, 1);
  // R2 judges a mean, and would make any other model look broken.
  const showsR2 = statisticOf(model) === "mean" || model.params?.custom_metric?.includes("R2");
  return [leading, names.filter((name) => !leading.includes(name) && (name !== "R2" || showsR2))];
}

/** A row for each metric, and a column for each [title, values by metric]. `details` adds plug-ins' directions. */
export function scoresTable(names, sets, target, details = {}) {
  const named = (name) => [name, h("small.muted.meaning", metricMeaning(name, target, details[name]?.larger_is_better))];
  const columns = sets.map(([title, values]) => ({ title, numeric: true, cell: (name) => metricValue(name, values[name]) }));
  return table([{ title: "Metric", cell: named }, ...columns], names);
}

export const otherMetrics = (content) => h("details", h("summary", "Other metrics"), content);
