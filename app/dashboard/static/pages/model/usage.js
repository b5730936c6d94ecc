// Calling a model from a program, and taking it elsewhere as a file.
import { get, path } from "../../lib/api.js";
import { action, card, field, later, select, snippet, table } from "../../lib/components.js";
import { fill, h } from "../../lib/dom.js";
import { versioned } from "./labels.js";
import { inputColumns, inputsOf, readRows, trainingDataset } from "./rows.js";
import { curlSnippet, pythonSnippet } from "./snippets.js";

const FORMATS = [
  ["native", "Boostyard", "For `boostyard predict`, `gpu_core.load_model` or another Boostyard service. It takes the dataset's columns as they are."],
  ["catboost", "CatBoost", 'For `CatBoost().load_model(path, format="json")`.'],
  ["onnx", "ONNX", "For ONNX Runtime, in any language."],
];

export async function usage(model) {
  const dataset = await trainingDataset(model);
  const [example] = dataset ? await readRows(dataset, 1) : [];
  const row = inputsOf(model, example);
  const aliases = model.aliases.map((alias) => `${model.name}@${alias}`);
  const choice = select([...aliases, versioned(model)], { onchange: show });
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
  const sentence = purpose.split("`").map((part, position) => (position % 2 ? h("code", part) : part));
  const expects = h("details", h("summary", "What it expects"));
  expects.addEventListener("toggle", () => expects.append(later(() => expectedInput(model, format))), { once: true });
  const button = action(`Download ${title}`, () => save(model, format));
  return h("div.download", h("div.heading", h("div", h("h3", title), h("p.muted", sentence)), button), expects);
}

async function expectedInput(model, format) {
  const columns = [{ title: "Input", cell: (input) => input.name }, { title: "Type", cell: (input) => input.type }];
  if (format === "native") return table(columns, inputColumns(model).map((name) => ({ name, type: model.column_types[name] ?? "numeric" })));
  const expected = await get(path`/v1/models/${model.id}/expected-input`, { format });
  const description = { title: "Value", cell: (input) => h("span.wraps", input.description) };
  return [expected.notes.map((note) => h("p", note)), table([...columns, description], expected.columns)];
}

/** Fetched, not linked to, so that a format that cannot carry this model gets to say why. */
async function save(model, format) {
  const response = await fetch(path`/v1/models/${model.id}/download?format=${format}`);
  if (!response.ok) throw new Error((await response.json()).detail);
  const [, filename] = response.headers.get("Content-Disposition").match(/filename="(.*)"/);
  const href = URL.createObjectURL(await response.blob());
  h("a", { href, download: filename }).click();
  URL.revokeObjectURL(href);
}
