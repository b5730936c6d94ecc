// Why a row got its prediction: from what an average score stands for, by each column's effect, to the row's own.
import { chart, colour, plain } from "../../lib/charts.js";
import { field, select } from "../../lib/controls.js";
import { fill, h } from "../../lib/dom.js";
import { brief, count, listed, number, percent } from "../../lib/format.js";
import { heightOfRows, isNarrow, namedRows, positions } from "./axes.js";
import { effectTitle } from "./outputs.js";

const MOST_BARS = 12;

/** `scored` and `explained` are the service's replies for the `row`. Of several outputs, one is shown at a time. */
export function why(model, row, scored, explained) {
  const names = Array.isArray(explained.base_value) ? model.output_names ?? model.classes.map(String) : null;
  const choice = names && select(names, { onchange: show });
  if (choice && model.classes) choice.selectedIndex = model.classes.indexOf(scored.predictions[0]);
  const reasons = h("div.stack");
  function show() {
    const position = choice?.selectedIndex;
    const effects = Object.entries(explained.contributions[0])
      .map(([name, value]) => ({ label: [name, `= ${brief(row[name])}`], value: entry(value, position) }))
      .sort((a, b) => Math.abs(b.value) - Math.abs(a.value));
    const base = entry(explained.base_value, position);
    fill(
      reasons,
      h("p", movement(model, scored, explained, position)),
      h("p.muted", meaningOfBars(model, position, base, base + total(effects), entry(scored.predictions[0], position))),
      effectBars(model, effects),
    );
  }
  show();
  return [choice && field(model.classes ? "Class" : "Output", choice), reasons];
}

const entry = (value, position) => (Array.isArray(value) ? value[position] : value);

const total = (effects) => effects.reduce((sum, effect) => sum + effect.value, 0);

function movement(model, scored, explained, position) {
  const start = model.baseline.length ? "a row with the average score and a baseline of 0" : "a row with the average score";
  const sentence = (subject, from, to) => [`These values take ${subject} from `, h("strong", from), `, that of ${start}, to `, h("strong", to), "."];
  if (!scored.probabilities) {
    const write = model.output === "probability" ? percent : number;
    return sentence(subjectOf(model, position), write(entry(explained.base_prediction, position)), write(entry(scored.predictions[0], position)));
  }
  const at = position ?? 1; // A single score is the second class's.
  const corrected = scored.corrected_probabilities && explained.base_corrected_probabilities;
  return [
    sentence(`the probability of “${(model.classes ?? model.output_names)[at]}”`, percent(explained.base_probabilities[at]), percent(scored.probabilities[0][at])),
    corrected && ` Corrected, that is from ${percent(corrected[at])} to ${percent(scored.corrected_probabilities[0][at])}.`,
  ];
}

function subjectOf({ output, output_names: names }, position) {
  if (output === "quantiles") return `the ${percent(Number(names[position]))} quantile`;
  if (output === "normal") return ["the mean", "the standard deviation"][position];
  return { values: names?.[position], probability: "the probability", rank: "the score" }[output] ?? "the prediction";
}

/** The bars add up on the scale of the raw score, which goes `from` one figure `to` another. */
function meaningOfBars(model, position, from, to, prediction) {
  const span = `from ${number(from, 4)} to ${number(to, 4)}`;
  if (model.output === "log_value" || (model.output === "normal" && position === 1)) {
    return `The bars add up in its natural logarithm, ${span}. A bar of +0.69 doubles it, and one of -0.69 halves it.`;
  }
  switch (model.output) {
    case "binary": case "probability": case "one_vs_all": case "multilabel":
      return `The bars add up in log-odds, ${span}, not in points of probability. A bar of +0.69 doubles the odds, and one of -0.69 halves them.`;
    case "multiclass":
      return `The bars add up in this class's score, ${span}, not in points of probability. The probability also depends on the other classes' scores.`;
    case "rank":
      return "The bars add up to that change. A score has no unit: it only orders the rows of one group.";
    default: {
      const unit = model.output === "values" ? model.output_names[position] : listed(model.target) || "the target";
      const isResorted = model.output === "quantiles" && number(to) !== number(prediction);
      return `The bars are in the units of ${unit}, and add up ${isResorted ? `${span}. This row's quantiles crossed, so they were then put in order` : "to that change"}.`;
    }
  }
}

function effectBars(model, effects) {
  const rest = effects.slice(MOST_BARS);
  const bars = rest.length > 1 ? [...effects.slice(0, MOST_BARS), { label: [`${count(rest.length)} other columns`], value: total(rest) }] : effects;
  const sentences = bars.map((bar) => `${bar.label.join(" ")}: ${number(bar.value, 3)}`);
  const describe = () => ({
    traces: [{
      type: "bar", orientation: "h", x: bars.map((bar) => bar.value), y: positions(bars),
      marker: { color: bars.map((bar) => colour(bar.value > 0 ? "series-1" : "series-2")) },
      hovertext: sentences.map(plain), hoverinfo: "text",
    }],
    layout: {
      bargap: 0.35, xaxis: { zeroline: true, zerolinecolor: colour("muted") },
      yaxis: namedRows(bars.map((bar) => (isNarrow() ? bar.label : bar.label.join(" ")))),
    },
    x: plain(effectTitle(model)),
  });
  return chart(`Effects on the score. ${sentences.join("; ")}`, describe, heightOfRows(bars.length, 36));
}
