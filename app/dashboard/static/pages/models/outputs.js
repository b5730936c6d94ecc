// How to speak of a model, by what its raw scores stand for and what its loss estimates.
import { and, percent } from "../../lib/format.js";
import { metricName, metricParameter } from "../../lib/metrics.js";

const LOG_ODDS = "Effect on the log-odds";
const PREDICTION = "Effect on the prediction";

// The task, and what a SHAP value is measured in.
const WORDS = {
  value: ["regression", PREDICTION],
  log_value: ["regression", "Effect on the prediction's logarithm"],
  values: ["regression of several targets", PREDICTION],
  quantiles: ["quantile regression", "Effect on the quantile"],
  normal: ["regression with uncertainty", "Effect on the mean, or on the logarithm of std"],
  binary: ["classification", LOG_ODDS],
  probability: ["probability", LOG_ODDS],
  multiclass: ["classification", "Effect on the class's score"],
  one_vs_all: ["classification", "Effect on the class's log-odds"],
  multilabel: ["multilabel classification", LOG_ODDS],
  rank: ["ranking", "Effect on the score"],
};

// The tasks of the losses that say more than their output does.
const TASKS = new Map([
  ["MAPE", "regression by relative error"], ["Huber", "robust regression"], ["LogCosh", "robust regression"],
  ["Poisson", "Poisson regression"], ["Tweedie", "Tweedie regression"],
]);
const MOST_NAMED_QUANTILES = 3;

const lossOf = (model) => model.loss_function ?? model.resolved_params.loss_function;

const alphasOf = (loss) => (metricParameter(loss, "alpha") ?? "0.5").split(",").map(Number);

/** What a regression estimates: "mean", "median", "quantile" or "expectile". Undefined if it is none of those, or unknown. */
export function statisticOf(model) {
  const loss = lossOf(model);
  const isCentral = alphasOf(loss)[0] === 0.5;
  switch (metricName(loss)) {
    case "RMSE": case "MultiRMSE": case "RMSEWithUncertainty": case "Poisson": case "Tweedie": return "mean";
    case "MAE": return "median";
    case "Quantile": return isCentral ? "median" : "quantile";
    case "MultiQuantile": return "quantile";
    case "Expectile": return isCentral ? "mean" : "expectile";
    case "Lq": return { 1: "median", 2: "mean" }[Number(metricParameter(loss, "q"))];
    default: return model.output === "log_value" ? "mean" : undefined;
  }
}

/** Of a model, or of a job's dry run. */
export function taskName(model) {
  const [loss, statistic] = [lossOf(model), statisticOf(model)];
  if (statistic === "median") return "median";
  if (statistic !== "quantile" && statistic !== "expectile") return TASKS.get(metricName(loss)) ?? WORDS[model.output][0];
  const shares = alphasOf(loss).map(percent);
  if (shares.length > MOST_NAMED_QUANTILES) return `${shares.length} quantiles`;
  return `${and(shares)} ${statistic}${shares.length > 1 ? "s" : ""}`;
}

export const effectTitle = ({ output, positive_label: label }) => WORDS[output][1] + (output === "binary" ? ` of “${label}”` : "");

export const weighsClasses = ({ class_weights: weights, scale_pos_weight: scale, auto_class_weights: automatic }) =>
  new Set(Object.values(weights ?? {})).size > 1 || (scale ?? 1) !== 1 || (automatic ?? "None") !== "None";
