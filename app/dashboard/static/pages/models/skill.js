// An evaluation's metrics, each beside what a guess scores.
import { h } from "../../lib/dom.js";
import { and, brief, capitalised, number, percent } from "../../lib/format.js";
import { metricMeaning, metricName, metricValue } from "../../lib/metrics.js";
import { leadingAndOthers, otherMetrics, scoresTable } from "./scores.js";

// A model barely beats a guess if it gets less than this share of the way from there to a perfect score.
const SLIGHT_SKILL = 0.05;
const GUESSES = { constant: "constant guess", random_order: "random order" };
// For the losses whose names do not say what their value is.
const KNOWN_AS = new Map([
  ["Quantile", "Pinball loss"], ["MultiQuantile", "Pinball loss"], ["MultiClass", "Log loss"], ["MultiClassOneVsAll", "Log loss"],
  ["RMSEWithUncertainty", "Negative log likelihood"],
]);

// Their values leave out a term of the target alone, so two of them look close however good the model is.
const DEVIANCES = ["Poisson", "Tweedie"];
const SHIFTED = " Training shifts a quantile to cover its share of the job's held-out rows, so only other rows test the coverage.";

const hasShiftedQuantiles = ({ loss_function: loss, params, metrics }) =>
  ["Quantile", "MultiQuantile"].includes(metricName(loss)) && params.calibrate_quantiles !== false && loss in (metrics.eval ?? {});

const titleOf = (metric) => (KNOWN_AS.has(metricName(metric)) ? `${KNOWN_AS.get(metricName(metric))} (${metricName(metric)})` : metric);

export function metricsBesideGuess(model, evaluation) {
  const { metrics, metric_details: details } = evaluation;
  const [leading, others] = leadingAndOthers(model, Object.keys(metrics));
  const tiles = leading.map((name) => metricTile(name, metrics[name], details[name], model.target));
  const guessed = Object.fromEntries(others.map((name) => [name, details[name].constant]));
  return [
    h("dl.figures.leading", coverageTiles(model, evaluation.coverage), tiles),
    verdict(leading, details),
    h("p.muted", theGuess(model, evaluation), hasShiftedQuantiles(model) && SHIFTED),
    others.length > 0 && otherMetrics(scoresTable(others, [["Model", metrics], ["Guess", guessed]], model.target, details)),
  ];
}

const tile = (title, value, ...notes) => h("div", h("dt", title), h("dd", value, notes.map((note) => note && h("small.muted.meaning", note))));

function metricTile(name, value, { guess, constant, skill, larger_is_better: larger }, target) {
  const guessed = constant != null && `${capitalised(GUESSES[guess])}: ${metricValue(name, constant)}`;
  const explained = skill > 0 && DEVIANCES.includes(metricName(name)) && `Explains ${percent(skill)} of the deviance`;
  return tile(titleOf(name), metricValue(name, value), guessed, explained, metricMeaning(name, target, larger));
}

function coverageTiles({ output }, points) {
  if (!points) return null;
  if (output === "normal") {
    const [low, high] = [0.05, 0.95].map((share) => points.find((point) => point.predicted === share).observed);
    return tile("Coverage of the 90% interval", percent(high - low), "Should be 90%", "Rows within 1.64 std of the mean");
  }
  const shown = points.length > 3 ? [points[0], points.at(-1)] : points;
  return shown.map(({ predicted, observed }) => {
    const title = points.length > 1 ? `Coverage of the ${percent(predicted)} quantile` : "Coverage";
    return tile(title, percent(observed), `Should be ${percent(predicted)}`, "Rows at or below the prediction");
  });
}

/** Says by which of the metrics the model does little or no better than a guess, if by any. */
function verdict(names, details) {
  const judged = names.filter((name) => details[name].skill != null);
  const finding = (name) => {
    const { skill, guess } = details[name];
    const how = skill <= -SLIGHT_SKILL ? "is worse than" : skill <= 0 ? "is no better than" : "barely beats";
    return `${how} a ${GUESSES[guess]}`;
  };
  const weak = judged.filter((name) => details[name].skill < SLIGHT_SKILL);
  if (!weak.length) return null;
  const findings = [...new Set(weak.map(finding))].map((text) => `By ${and(weak.filter((name) => finding(name) === text))}, the model ${text}.`);
  const strong = judged.filter((name) => !weak.includes(name));
  if (strong.length) findings.push(`It does better by ${and(strong)}.`);
  return h("p.notice.warning", findings.join(" "));
}

function theGuess({ classes, output, output_names: names }, { constant_prediction: guess, metric_details: details }) {
  const shuffled = Object.keys(details).filter((name) => details[name].guess === "random_order");
  const ranking = shuffled.length > 0 && `For ${and(shuffled)}, the guess puts each group's rows in a random order.`;
  if (guess == null) return ranking;
  const shown = (value) => (classes ? `“${brief(value)}”` : number(value, 4));
  const value = names ? and(names.map((name, at) => `${shown(guess[at])} for ${output === "quantiles" ? percent(Number(name)) : name}`)) : shown(guess);
  const why = classes ? "the commonest class, with each class's share as its probability" : "which does best on these rows by the loss";
  return [`The constant guess always predicts ${value}, ${why}. `, ranking];
}
