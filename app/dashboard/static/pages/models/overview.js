// What a model rests on, and how good it is on a chosen dataset.
import { get, withQuery } from "../../lib/api.js";
import { card, empty, facts, later, query } from "../../lib/components.js";
import { field, select } from "../../lib/controls.js";
import { fill, h } from "../../lib/dom.js";
import { count, listed } from "../../lib/format.js";
import { lookUp, referenceTo } from "../../lib/links.js";
import { importance, shapSummary } from "./features.js";
import { quality } from "./quality.js";
import { hasInputs, trainingDataset } from "./rows.js";
import { scoresTable } from "./scores.js";

export async function overview(model) {
  const datasets = await fittingDatasets(model);
  const [evaluation, summary] = [h("div.stack"), h("div.stack")];
  const choice = select(datasets.map((dataset) => [dataset.id, `${referenceTo(dataset)} (${count(dataset.rows)} rows)`]));
  const chosen = () => datasets[choice.selectedIndex];
  const [unseenOnly, beforeRefit] = [h("input", { type: "checkbox", checked: true }), h("input", { type: "checkbox" })];
  const evaluate = () => fill(evaluation, later(() => quality(model, chosen(), unseenOnly.checked, beforeRefit.checked)));
  const show = () => {
    // A refit has learned every row of its own dataset.
    beforeRefit.checked = model.refit && chosen().id === model.dataset_id;
    evaluate();
    fill(summary, later(() => shapSummary(model, chosen())));
  };
  for (const box of [unseenOnly, beforeRefit]) box.addEventListener("change", evaluate);
  choice.addEventListener("change", () => {
    history.replaceState(null, "", withQuery(location.pathname, { dataset: choice.value }));
    show();
  });

  const controls = h(
    "div.dataset-choice",
    field("Evaluate on", choice),
    model.job_id && h("label", unseenOnly, " Leave out training rows"),
    model.refit && h("label", beforeRefit, " Before the refit"),
  );
  if (datasets.length) {
    choice.selectedIndex = Math.max(0, datasets.findIndex((dataset) => dataset.id === query.get("dataset")));
    show();
  }
  const size = [[model.refit ? "Trees, after the refit" : "Trees", count(model.tree_count)], ["Features", count(model.features.length)]];
  const training = card("Training", facts(size), trainingScores(model), details(model));
  return [
    !datasets.length && training,
    card("Quality", datasets.length ? [controls, evaluation] : nothingToEvaluateOn(model)),
    h("div.columns", card("Importance", later(() => importance(model))), datasets.length > 0 && card("SHAP summary", summary)),
    datasets.length > 0 && training,
  ];
}

/** Its job's eval dataset and its own dataset first, then the recent ones that have its columns. */
async function fittingDatasets(model) {
  const [held, own, recent] = await Promise.all([evalDataset(model), trainingDataset(model), get("/v1/datasets", { limit: 500 })]);
  const labelled = (dataset) => [model.target].flat().every((name) => dataset.columns.some((column) => column.name === name));
  const all = [held, own, ...recent.items.filter((dataset) => labelled(dataset) && hasInputs(dataset, model))].filter(Boolean);
  return [...new Map(all.map((dataset) => [dataset.id, dataset])).values()];
}

/** Null if its job had none, or either has been deleted. */
async function evalDataset(model) {
  const job = model.job_id && (await lookUp("jobs", model.job_id));
  return job?.eval_dataset_id ? lookUp("datasets", job.eval_dataset_id) : null;
}

function trainingScores({ metrics, refit, target }) {
  const parts = [[refit ? "Eval rows, before the refit" : "Eval rows", metrics.eval], ["Training rows", metrics.learn]];
  const sets = parts.filter(([, values]) => Object.keys(values ?? {}).length);
  return sets.length > 0 && scoresTable([...new Set(sets.flatMap(([, values]) => Object.keys(values)))], sets, target);
}

function nothingToEvaluateOn(model) {
  const advice = `Upload a dataset with this model's features and its target, ${listed(model.target)}, to see its errors and a SHAP summary.`;
  return empty("No dataset fits this model", advice, h("a.button", { href: "/datasets" }, "Upload a dataset"));
}

function details(model) {
  const options = Object.entries(model.params).map(([name, value]) => [name, h("code", JSON.stringify(value))]);
  const identity = [["Id", h("code", model.id)], ["Fingerprint", h("code", model.fingerprint)]];
  return h("details", h("summary", "Identity and training options"), facts([...identity, ...options]));
}
