import { canWrite, navigate, path, send } from "../lib/api.js";
import { card, empty, heading, page, query } from "../lib/components.js";
import { action, ask, field } from "../lib/controls.js";
import { h } from "../lib/dom.js";
import { count, listed, when } from "../lib/format.js";
import { pagedTable } from "../lib/tables.js";
import { tagLinks } from "../lib/tags.js";
import { aliasBadges, mainScore, modelLink, taskOf } from "./models/labels.js";

const COLUMNS = [
  { title: "Model", cell: (model) => [modelLink(model), " ", aliasBadges(model), " ", h("span.badges", tagLinks("models", model))] },
  { title: "Score", cell: mainScore },
  { title: "Predicts", cell: (model) => [listed(model.target), h("span.muted", ` · ${taskOf(model)}`)] },
  { title: "Trees", cell: (model) => count(model.tree_count), numeric: true },
  { title: "Created", cell: (model) => [when(model.created_at), !model.job_id && h("span.muted", " · imported")] },
];

async function importModel() {
  const name = h("input", { name: "name", required: true, pattern: "[A-Za-z][A-Za-z0-9._\\-]{0,99}" });
  const suggestName = () => (name.value ||= file.files[0]?.name.replace(/(-\d+)?\.[^.]*$/, "") ?? "");
  const file = h("input", { type: "file", required: true, onchange: suggestName });
  const target = h("input", { name: "target" });
  const group = h("input", { name: "group_id" });
  const fields = [
    field("Model file", file, "A .boostyard file, or a CatBoost model as .cbm or JSON."),
    field("Name", name, "Letters, digits, dots and dashes. A name in use gets its next version."),
    field("Target", target, "For a CatBoost model, whose file does not name it: the column that it predicts."),
    field("Group column", group, "For a CatBoost ranker: the column of its groups."),
  ];
  await ask("Import a model", fields, "Import", async () => {
    const model = await send("POST", "/v1/models", file.files[0], { name: name.value, target: target.value, group_id: group.value });
    await navigate(path`/models/${model.name}@${model.version}`);
  });
}

page(async () => {
  const train = canWrite && h("a.button.primary", { href: "/jobs/new" }, "Train a model");
  const none = empty("No models yet", "Each job that succeeds leaves a model here. You can also import a model file.", train);
  const search = query.get("search");
  const box = h("input", { name: "search", type: "search", value: search, maxlength: 200, placeholder: "Name, target, tag…" });
  const noMatch = empty("No model matches", "Try fewer words.", h("a.button", { href: "/models" }, "Clear the search"));
  return [
    heading("Models", "Every version, newest first.", canWrite && action("Import a model", importModel)),
    card(null,
      h("form.view-choice", { role: "search" }, field("Search", box), h("button", "Search")),
      await pagedTable("/v1/models", { search }, COLUMNS, search ? noMatch : none)),
  ];
});
