import { canWrite, get, path, withQuery } from "../lib/api.js";
import { card, follow, heading, page } from "../lib/components.js";
import { h, refill } from "../lib/dom.js";
import { listed, when } from "../lib/format.js";
import { referenceTo } from "../lib/links.js";
import { table } from "../lib/tables.js";
import { DATASET_COLUMNS } from "./datasets/listing.js";
import { dropZone } from "./datasets/upload.js";
import { JOB_COLUMNS, isUnfinished } from "./jobs/listing.js";
import { modelLink } from "./models/labels.js";

const recent = async (kind) => (await get(`/v1/${kind}`, { limit: 5, in_study: kind === "jobs" ? false : null })).items;

const MODEL_COLUMNS = [
  { title: "Model", cell: modelLink },
  { title: "Predicts", cell: (model) => h("span.clipped", listed(model.target)) },
  { title: "Made", cell: (model) => when(model.created_at) },
];

page(async () => {
  const [steps, activity] = [h("ol.steps"), h("div.stack")];
  async function refresh() {
    const [datasets, jobs, models] = await Promise.all(["datasets", "jobs", "models"].map(recent));
    refill(steps, stepsFrom(datasets[0], models[0]));
    refill(activity,
      latest("jobs", JOB_COLUMNS, jobs),
      h("div.columns", latest("models", MODEL_COLUMNS, models), latest("datasets", DATASET_COLUMNS, datasets)));
    return jobs.some(isUnfinished);
  }
  if (await refresh()) follow(3, refresh, activity);
  return [
    heading("From a table to a served model", "Gradient boosting on your own machine, in three steps."),
    canWrite && [steps, dropZone("Drop a table here")],
    activity,
  ];
});

function stepsFrom(dataset, model) {
  const step = (title, text, link) => h("li.card", h("h2", title), h("p.muted", text), link);
  return [
    step("Upload a table", "Drop a file below. Text, dates and missing values are fine as they are.",
      dataset && h("a", { href: "/datasets" }, "See your datasets →")),
    step("Choose what to predict", "Pick a column and start. The options are chosen for you, and you watch the model learn.",
      dataset && h("a", { href: withQuery("/jobs/new", { dataset: referenceTo(dataset) }) }, `Train on ${dataset.name} →`)),
    step("Use the model", "It is served as soon as it is trained. Try a row, see why it scored so, and copy the call.",
      model && h("a", { href: path`/models/${referenceTo(model)}` }, `Try ${model.name} →`)),
  ];
}

function latest(kind, columns, items) {
  const title = h("div.heading", h("h2", `Recent ${kind}`), h("a", { href: `/${kind}` }, `All ${kind}`));
  return items.length > 0 && card(null, title, table(columns, items));
}
