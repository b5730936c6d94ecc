// A form that scores one row and explains the score.
import { path, send } from "../../lib/api.js";
import { card, empty, figures, later, warnings } from "../../lib/components.js";
import { action, field } from "../../lib/controls.js";
import { fill, h } from "../../lib/dom.js";
import { count, listed, number, percent } from "../../lib/format.js";
import { referenceTo } from "../../lib/links.js";
import { positions } from "./axes.js";
import { calibrationChoice } from "./calibration.js";
import { why } from "./explanation.js";
import { firstRows, orderedInputs, trainingDataset } from "./rows.js";
import { thresholdLine } from "./threshold.js";

const EXAMPLE_ROWS = 200;
const MOST_CLASSES = 8;
const LONG_KINDS = ["text", "embedding"];
const HINTS = { datetime: "As 2025-03-31 or 2025-03-31T14:00:00Z", embedding: "As [0.5, 1.25, -2]" };

export async function predictionForm(model) {
  const dataset = await trainingDataset(model);
  const examples = dataset ? await firstRows(dataset, EXAMPLE_ROWS) : [];
  const columns = orderedInputs(model, dataset).map((name, position) => columnField(model, name, position, examples, score));
  const source = h("p.muted", "Type a row's values. An empty field is a missing value.");
  const outdated = h("p.notice.plain", { hidden: true }, "The row has changed. Choose Predict to score it.");
  const result = h("div.row-result", { "aria-live": "polite" }, empty("No prediction yet", "Fill in the row and choose Predict."));
  const calibration = calibrationChoice(model, score);

  let latestRow;
  function score() {
    // Values go as typed: the service reads them with the model's types, and names any that it cannot.
    const row = Object.fromEntries(columns.map(({ name, input }) => [name, input.value.trim() || null]));
    const request = (route, query) => send("POST", path`/v1/models/${model.id}/${route}`, { rows: [row] }, query);
    const query = calibration.query();
    latestRow = row;
    outdated.hidden = true;
    for (const { mark } of columns) mark(null);
    fill(result, later(async () => {
      // A what-if row is not traffic.
      const [scored, explained, { unseen }] = await Promise.all([request("predict", { ...query, monitor: false }), request("explain"), request("preview")]);
      if (row === latestRow) for (const { name, mark } of columns) mark(unseen.find(({ column }) => column === name));
      return [
        h("div", h("p.muted", listed(model.target)), predicted(model, scored, query.interval)),
        scored.probabilities && probabilities(model.classes ?? model.output_names, scored.probabilities[0], scored.corrected_probabilities?.[0]),
        thresholdLine(model),
        Object.values(row).every((value) => value === null) && warnings(["Every value is missing, so this says nothing about a real row."]),
        warnings([...unseen.map(({ column, value }) => `The model never saw “${value}” in ${column}.`), ...scored.warnings]),
        h("h3", "Why"),
        why(model, row, scored, explained),
      ];
    }));
  }
  let example = -1;
  const exampleName = () => `row ${count(example + 1)} of ${referenceTo(dataset)}`;
  function nextExample() {
    example = (example + 1) % examples.length;
    for (const { name, input } of columns) input.value = asTyped(examples[example][name]);
    const actual = h("strong", listed([model.target].flat().map((name) => examples[example][name] ?? "missing")));
    fill(source, `Filled from ${exampleName()}, where ${listed(model.target)} is `, actual, ".");
    score();
  }
  function oninput() {
    outdated.hidden = !latestRow;
    // The example's true value is not that of the changed row.
    if (examples.length) fill(source, `Changed from ${exampleName()}.`);
  }
  function onsubmit(event) {
    event.preventDefault();
    score();
    result.scrollIntoView({ block: "nearest" });
  }

  if (examples.length) nextExample();
  const buttons = h("div.actions", h("button.primary", "Predict"), examples.length > 1 && action("Next row", nextExample));
  const form = h("form.stack.row-form", { onsubmit, oninput }, h("div.fields", columns.map(({ element }) => element)), buttons);
  return h("div.columns", card("Row", source, form, h("p.muted", "Rows tried here are not counted as monitored traffic.")), card("Prediction", calibration.element, outdated, result));
}

/** One column's field. `mark` shows beneath it that the model never saw its value, and offers the nearest one. */
function columnField(model, name, position, examples, onMended) {
  const kind = model.column_types[name] ?? "numeric"; // A baseline is not among the features.
  const note = h("div.unseen-value", { id: `unseen-${position}` });
  const attributes = { placeholder: "missing", autocomplete: "off", "aria-describedby": note.id, oninput: () => mark(null) };
  const input = LONG_KINDS.includes(kind) ? h("textarea", { rows: 4, ...attributes }) : h("input", attributes);
  const choices = kind === "categorical" && suggestions(input, `levels-${position}`, examples.map((row) => row[name]));
  function mark(unseen) {
    const mend = () => {
      input.value = unseen.nearest;
      input.focus();
      onMended();
    };
    fill(note, unseen && [h("span", "Never seen in training."), unseen.nearest != null && action(`Use “${unseen.nearest}”`, mend)]);
  }
  return { name, input, mark, element: h("div", field(name, [input, choices], HINTS[kind]), note) };
}

const asTyped = (value) => (Array.isArray(value) ? `[${value.map((each) => each ?? "NaN").join(", ")}]` : value ?? "");

function suggestions(input, id, values) {
  input.setAttribute("list", id);
  const levels = [...new Set(values.filter((value) => value != null).map(String))].sort();
  return h("datalist", { id }, levels.map((value) => h("option", { value })));
}

function predicted(model, { predictions: [prediction], intervals }, level) {
  const write = model.classes ? String : model.output === "probability" ? percent : number;
  const range = ([low, high], of) => h("p", `${percent(Number(level))} interval${of ? ` of ${of}` : ""}: `, h("strong", `${number(low)} to ${number(high)}`));
  const hasSeveral = Array.isArray(intervals?.[0][0]);
  return h(
    "div.stack",
    model.output_names ? figures(model.output_names.map((name, at) => [name, number(prediction[at])])) : h("output.prediction", write(prediction)),
    intervals && h("div", hasSeveral ? intervals[0].map((each, at) => range(each, model.output_names[at])) : range(intervals[0])),
  );
}

function probabilities(classes, shares, corrected) {
  const likeliest = positions(shares).sort((a, b) => shares[b] - shares[a]).slice(0, MOST_CLASSES);
  const line = (at) => [
    h("span", String(classes[at])),
    h("progress", { value: shares[at], "aria-hidden": "true" }),
    h("span.numeric", percent(shares[at])),
    corrected && h("span.numeric.muted", `${percent(corrected[at])} corrected`),
  ];
  return h(corrected ? "div.probabilities.corrected" : "div.probabilities", likeliest.map(line));
}
