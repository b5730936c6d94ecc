// A form that scores one row and explains the score.
import { path, send } from "../../lib/api.js";
import { chart, colour, plain } from "../../lib/charts.js";
import { action, card, empty, field, figures, later, select, warnings } from "../../lib/components.js";
import { fill, h } from "../../lib/dom.js";
import { brief, count, listed, number, percent } from "../../lib/format.js";
import { referenceTo } from "../datasets/listing.js";
import { heightOfRows, isNarrow, namedRows, positions } from "./axes.js";
import { effectTitle } from "./outputs.js";
import { inputColumns, firstRows, trainingDataset } from "./rows.js";

const EXAMPLE_ROWS = 200;
const MOST_BARS = 12;
const MOST_CLASSES = 8;
const LONG_KINDS = ["text", "embedding"];
const HINTS = { datetime: "As 2025-03-31 or 2025-03-31T14:00:00Z", embedding: "As [0.5, 1.25, -2]" };

export async function predictionForm(model) {
  const dataset = await trainingDataset(model);
  const examples = dataset ? await firstRows(dataset, EXAMPLE_ROWS) : [];
  const control = (name) => h(LONG_KINDS.includes(model.column_types[name]) ? "textarea" : "input", { placeholder: "missing", autocomplete: "off" });
  const inputs = new Map(inputColumns(model).map((name) => [name, control(name)]));
  const fields = [...inputs].map(([name, input], position) => {
    const kind = model.column_types[name] ?? "numeric"; // A baseline is not among the features.
    const choices = kind === "categorical" && suggestions(input, `levels-${position}`, examples.map((row) => row[name]));
    if (LONG_KINDS.includes(kind)) input.rows = 4;
    return field(name, [input, choices], HINTS[kind]);
  });
  const source = h("p.muted", "Type a row's values. An empty field is a missing value.");
  const result = h("div", { "aria-live": "polite" }, empty("No prediction yet", "Fill in the row and choose Predict."));

  function score() {
    // Values go as typed: the service reads them with the model's types, and names any that it cannot.
    const row = Object.fromEntries([...inputs].map(([name, input]) => [name, input.value.trim() || null]));
    fill(result, later(() => explained(model, row)));
  }
  let example = -1;
  function nextExample() {
    example = (example + 1) % examples.length;
    for (const [name, input] of inputs) input.value = asTyped(examples[example][name]);
    const actual = h("strong", listed([model.target].flat().map((name) => examples[example][name] ?? "missing")));
    fill(source, `Filled from row ${count(example + 1)} of ${referenceTo(dataset)}, where ${listed(model.target)} is `, actual, ".");
    score();
  }
  function onsubmit(event) {
    event.preventDefault();
    score();
    result.scrollIntoView({ block: "nearest" });
  }

  if (examples.length) nextExample();
  const buttons = h("div.actions", h("button.primary", "Predict"), examples.length > 1 && action("Next row", nextExample));
  return h("div.columns", card("Row", source, h("form.stack.row-form", { onsubmit }, h("div.fields", fields), buttons)), card("Prediction", result));
}

const asTyped = (value) => (Array.isArray(value) ? `[${value.map((each) => each ?? "NaN").join(", ")}]` : value ?? "");

function suggestions(input, id, values) {
  input.setAttribute("list", id);
  const levels = [...new Set(values.filter((value) => value != null).map(String))].sort();
  return h("datalist", { id }, levels.map((value) => h("option", { value })));
}

async function explained(model, row) {
  const score = (route, query) => send("POST", path`/v1/models/${model.id}/${route}`, { rows: [row] }, query);
  // A what-if row is not traffic.
  const [scored, explanation] = await Promise.all([score("predict", { monitor: false }), score("explain")]);
  const [prediction] = scored.predictions;
  const reasons = h("div.stack");
  const output = model.output_names && select(model.output_names, { onchange: () => explain() });
  const explain = () => fill(reasons, why(model, row, explanation, output ? output.selectedIndex : model.classes?.indexOf(prediction)));
  explain();
  return [
    h("div", h("p.muted", listed(model.target)), predicted(model, prediction)),
    scored.probabilities && probabilities(model.classes ?? model.output_names ?? [0, 1], scored.probabilities[0]),
    warnings(scored.warnings),
    h("h3", "Why"),
    output && field("Output", output),
    reasons,
  ];
}

function predicted(model, prediction) {
  if (model.output_names) return figures(model.output_names.map((name, at) => [name, number(prediction[at])]));
  return h("output.prediction", model.classes ? String(prediction) : number(prediction));
}

/** With several outputs, of the one at `position`. */
function why(model, row, explanation, position) {
  const ofOutput = (value) => (Array.isArray(value) ? value[position] : value);
  const effects = Object.entries(explanation.contributions[0])
    .map(([name, value]) => ({ label: [name, `= ${brief(row[name])}`], value: ofOutput(value) }))
    .sort((a, b) => Math.abs(b.value) - Math.abs(a.value));
  const base = ofOutput(explanation.base_value);
  const movement = `These values move the score from its average of ${number(base, 4)} to ${number(base + total(effects), 4)}.`;
  const favoured = model.output === "binary" ? model.positive_label : model.classes?.[position];
  const towards = model.classes ? ` towards “${favoured}”` : " up";
  return [h("p.muted", `${movement} Bars to the right push it${towards}.`), effectBars(model, effects)];
}

const total = (effects) => effects.reduce((sum, effect) => sum + effect.value, 0);

function probabilities(classes, shares) {
  const likeliest = positions(shares).sort((a, b) => shares[b] - shares[a]).slice(0, MOST_CLASSES);
  const line = (at) => [h("span", String(classes[at])), h("progress", { value: shares[at], "aria-hidden": "true" }), h("span.numeric", percent(shares[at]))];
  return h("div.probabilities", likeliest.map(line));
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
    x: effectTitle(model),
  });
  return chart(`Effects on the score. ${sentences.join("; ")}`, describe, heightOfRows(bars.length, 36));
}
