// How to speak of a model, by what its raw scores stand for.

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

/** Of a model, or of a job's dry run. */
export const taskName = ({ output }) => WORDS[output][0];

export const effectTitle = ({ output }) => WORDS[output][1];
