import { get, path, send } from "../lib/api.js";
import { card, field, heading, page, problem, query, select, warnings } from "../lib/components.js";
import { fill, h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { referenceTo } from "./datasets/listing.js";
import { dropZone } from "./datasets/upload.js";
import { datasetOf } from "./jobs/dataset-of.js";
import { fieldGroups, readFields, requestToRepeat } from "./jobs/job-fields.js";
import { jobLink } from "./jobs/listing.js";
import { targetField } from "./jobs/target-field.js";
import { taskName } from "./models/outputs.js";

const TYPING_PAUSE_MS = 350;

page(async () => {
  const [{ components: { schemas } }, { items: recent }, earlier] = await Promise.all([
    get("/openapi.json"),
    get("/v1/datasets", { limit: 100 }),
    query.has("from") && get(path`/v1/jobs/${query.get("from")}`),
  ]);
  if (!recent.length) return [heading("New job", "A job needs a dataset to learn from, and there is none yet."), dropZone("Drop a table here")];
  const asked = query.has("dataset") ? await get(path`/v1/datasets/${query.get("dataset")}`) : earlier && (await datasetOf(earlier));
  const request = earlier ? requestToRepeat(earlier, schemas) : {};
  if (query.has("profile")) request.params = { ...request.params, detailed_profile: true };
  const datasets = new Map([asked, ...recent].filter(Boolean).map((dataset) => [dataset.id, dataset]));
  return [
    heading("New job", earlier ? ["With the options of ", jobLink(earlier), "."] : "Choose the column to predict. Everything else has a default."),
    earlier && !asked && warnings(["That job's dataset has been deleted. Check the one chosen here."]),
    jobForm(schemas, datasets, request),
  ];
});

function jobForm(schemas, datasets, initial) {
  const dataset = select([...datasets.values()].map((each) => [each.id, `${referenceTo(each)} (${count(each.rows)} rows)`]));
  const target = targetField();
  const verdict = h("div.stack", { role: "status" });
  const start = h("button.primary", "Start training");
  const groups = h("div.stack");
  let fields, timer;
  let latestCheck = 0;

  const request = () => ({ dataset: dataset.value, target: target.read(), ...readFields(fields) });

  function showDataset(values) {
    const chosen = datasets.get(dataset.value);
    target.show(chosen, values.target);
    const grouped = fieldGroups(schemas, chosen, values);
    fields = grouped.flatMap(([, members]) => members);
    fill(groups, grouped.map(([title, members]) => [h("h3", title), h("div.fields", members.map((each) => each.element))]));
  }

  function showProblems(error) {
    const about = ({ address }) => (error?.errors ?? []).filter((each) => `${each.field}.`.startsWith(`${address}.`));
    for (const each of fields) each.complain(about(each).map(({ message }) => message));
    if (error) fill(verdict, problem(error));
  }

  async function check() {
    const own = ++latestCheck; // A slow answer must not replace a newer one.
    if (!target.read()) return fill(verdict);
    try {
      const plan = await send("POST", "/v1/jobs", request(), { dry_run: true });
      if (own !== latestCheck) return;
      showProblems(null);
      const resolved = { ...plan.resolved_params, model_name: plan.model_name, positive_label: plan.positive_label };
      for (const each of fields) if (each.read() === undefined) each.suggest(resolved[each.name]);
      fill(verdict, h("p.notice.good", inWords(plan)), warnings(plan.warnings));
    } catch (error) {
      if (own === latestCheck) showProblems(error);
    }
  }

  function oninput(event) {
    if (event.target === dataset) showDataset(request());
    clearTimeout(timer);
    timer = setTimeout(check, TYPING_PAUSE_MS);
  }

  async function onsubmit(event) {
    event.preventDefault();
    start.disabled = true;
    try {
      const job = await send("POST", "/v1/jobs", request());
      location.assign(path`/jobs/${job.id}`);
    } catch (error) {
      showProblems(error);
    } finally {
      start.disabled = false;
    }
  }

  showDataset(initial);
  check();
  return h("form.stack", { oninput, onsubmit },
    card(null, h("div.columns", field("Dataset", dataset), target.element)),
    h("section.card", h("details", { open: query.has("from") }, h("summary", "Options"), groups)),
    h("div.pending", verdict, start));
}

function inWords({ output, classes, features, learn_rows, eval_rows, resolved_params }) {
  const task = taskName({ output }).replace(/^./, (first) => first.toUpperCase()) + (classes ? ` into ${classes.length} classes` : "");
  const judged = eval_rows ? `is judged on ${count(eval_rows)} others` : "holds none out";
  const from = features.length === 1 ? "1 feature" : `${count(features.length)} features`;
  return `${task} from ${from}. It grows up to ${count(resolved_params.iterations)} trees on ${count(learn_rows)} rows, and ${judged}.`;
}
