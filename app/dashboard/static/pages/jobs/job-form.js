// The form of a job, alone or in a study. A dry run checks it as the user types.
import { get, path, send } from "../../lib/api.js";
import { card, field, problem, query, select, warnings } from "../../lib/components.js";
import { fill, h } from "../../lib/dom.js";
import { count } from "../../lib/format.js";
import { referenceTo } from "../datasets/listing.js";
import { datasetOf } from "./dataset-of.js";
import { fieldGroups, readFields, requestToRepeat } from "./job-fields.js";
import { targetField } from "./target-field.js";

const TYPING_PAUSE_MS = 350;

/** What the form starts from: the dataset in `?dataset=`, or the `earlier` job's with its options. */
export async function formStart(earlier) {
  const [{ components: { schemas } }, { items: recent }] = await Promise.all([get("/openapi.json"), get("/v1/datasets", { limit: 100 })]);
  const asked = query.has("dataset") ? await get(path`/v1/datasets/${query.get("dataset")}`) : earlier && (await datasetOf(earlier));
  return {
    schemas,
    datasets: new Map([asked, ...recent].filter(Boolean).map((dataset) => [dataset.id, dataset])),
    request: earlier ? requestToRepeat(earlier, schemas) : {},
    doubts: warnings(earlier && !asked ? ["That job's dataset has been deleted. Check the one chosen here."] : []),
  };
}

/**
 * `use` says what the job is for: the `section` of the API that takes it, the button's `label`, and `inWords(reply)` for a
 * dry run. A study adds the job's fields to leave `out`, its `own` {element, fields, show(dataset)}, and `body(job)`.
 */
export function jobForm(schemas, datasets, initial, { section, label, inWords, out = [], own, body = (job) => job }) {
  const dataset = select([...datasets.values()].map((each) => [each.id, `${referenceTo(each)} (${count(each.rows)} rows)`]));
  const target = targetField();
  const verdict = h("div.stack", { role: "status" });
  const start = h("button.primary", label);
  const groups = h("div.stack");
  let fields, timer;
  let latestCheck = 0;

  const request = () => ({ dataset: dataset.value, target: target.read(), ...readFields(fields) });

  function showDataset(values) {
    const chosen = datasets.get(dataset.value);
    target.show(chosen, values.target);
    own?.show?.(chosen);
    const grouped = fieldGroups(schemas, chosen, values)
      .map(([title, members]) => [title, members.filter((each) => !out.includes(each.name))]);
    fields = grouped.flatMap(([, members]) => members);
    fill(groups, grouped.map(([title, members]) => [h("h3", title), h("div.fields", members.map((each) => each.element))]));
  }

  function showProblems(error) {
    const about = ({ address }) => (error?.errors ?? []).filter((each) => `${each.field}.`.replace(/^job\./, "").startsWith(`${address}.`));
    for (const each of [...fields, ...(own?.fields ?? [])]) each.complain(about(each).map(({ message }) => message));
    if (error) fill(verdict, problem(error));
  }

  async function check() {
    const turn = ++latestCheck; // A slow answer must not replace a newer one.
    if (!target.read()) return fill(verdict);
    try {
      const reply = await send("POST", `/v1/${section}`, body(request()), { dry_run: true });
      const plan = reply.job ?? reply;
      if (turn !== latestCheck) return;
      showProblems(null);
      const resolved = { ...plan.resolved_params, model_name: plan.model_name, positive_label: plan.positive_label, refit: plan.refit };
      for (const each of fields) if (each.read() === undefined) each.suggest(resolved[each.name]);
      for (const each of own?.fields ?? []) each.suggest(reply.settings[each.name]);
      fill(verdict, h("p.notice.good", inWords(reply)), warnings(reply.warnings));
    } catch (error) {
      if (turn === latestCheck) showProblems(error);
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
      const made = await send("POST", `/v1/${section}`, body(request()));
      location.assign(path`/${section}/${made.id}`);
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
    own?.element,
    h("section.card", h("details", { open: query.has("from") || query.has("job") }, h("summary", "Options"), groups)),
    h("div.pending", verdict, start));
}
