// Calling a model from a program, and taking it elsewhere as a file.
import { get, path, save } from "../../lib/api.js";
import { card, facts, later } from "../../lib/components.js";
import { action, field, select, snippet } from "../../lib/controls.js";
import { fill, h } from "../../lib/dom.js";
import { prose } from "../../lib/format.js";
import { referenceTo } from "../../lib/links.js";
import { firstRows, inputsOf, orderedInputs, trainingDataset } from "./rows.js";
import { curlSnippet, pythonSnippet } from "./snippets.js";

const FORMATS = [
  ["native", "Boostyard", "For `boostyard predict`, `gpu_core.load_model` or another Boostyard service. It takes the dataset's columns as they are."],
  ["catboost", "CatBoost", 'For `CatBoost().load_model(path, format="json")`.'],
  ["onnx", "ONNX", "For ONNX Runtime, in any language."],
];

export async function usage(model) {
  const dataset = await trainingDataset(model);
  const [example] = dataset ? await firstRows(dataset, 1) : [];
  const row = inputsOf(model, example);
  const aliases = model.aliases.map((alias) => `${model.name}@${alias}`);
  const choice = select([...aliases, referenceTo(model)], { onchange: show });
  const programs = h("div.columns");
  function show() {
    const program = (title, write) => h("div.stack", { role: "group", "aria-label": title }, h("h3", title), snippet(write(choice.value, row)));
    fill(programs, program("curl", curlSnippet), program("Python", pythonSnippet));
  }
  show();
  return [
    card(
      "Call it",
      h("div.fields", field("Reference", choice)),
      h("p.muted", "An alias follows promotions; a version never changes.", !example && " Put your own values in place of the missing ones."),
      programs,
    ),
    card("Download it", FORMATS.map((format) => download(model, ...format))),
  ];
}

function download(model, format, title, purpose) {
  const expects = h("details", h("summary", "What it expects"));
  expects.addEventListener("toggle", () => expects.append(later(() => expectedInput(model, format))), { once: true });
  const button = action(`Download ${title}`, () => save(path`/v1/models/${model.id}/download?format=${format}`, "*/*"));
  return h("div.download", h("div.heading", h("div", h("h3", title), h("p.muted", prose(purpose))), button), expects);
}

async function expectedInput(model, format) {
  if (format === "native") return facts(orderedInputs(model).map((name) => [name, model.column_types[name] ?? "numeric"]));
  const { notes, columns } = await get(path`/v1/models/${model.id}/expected-input`, { format });
  const inputs = columns.map((input) => [input.name, [h("code", input.type), " ", input.description]]);
  return [notes.map((note) => h("p", prose(note))), facts(inputs)];
}
