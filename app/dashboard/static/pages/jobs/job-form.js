// The form of a job, alone or in a study. A dry run checks it as the user types.
import { get, navigate, path, send } from "../../lib/api.js";
import { card, problem, query, warnings } from "../../lib/components.js";
import { field, form, select } from "../../lib/controls.js";
import { fill, h } from "../../lib/dom.js";
import { count, listed } from "../../lib/format.js";
import { referenceTo } from "../../lib/links.js";
import { tagFields } from "../../lib/tags.js";
import { datasetOf } from "./dataset-of.js";
import { fieldGroups, fitTo, readFields, requestToRepeat } from "./job-fields.js";
import { rankingOffer } from "./ranking-offer.js";
import { targetField } from "./target-field.js";

const TYPING_PAUSE_MS = 350;

/** What the form starts from: the dataset in `?dataset=`, or the `earlier` job's with its options. */
export async function formStart(earlier) {
  const [{ components: { schemas } }, { items: recent }] = await Promise.all([get("/openapi.json"), get("/v1/datasets", { limit: 100 })]);
  const asked = query.has("dataset") ? await get(path`/v1/datasets/${query.get("dataset")}`) : earlier && (await datasetOf(earlier));
  return {
    schemas,
    datasets: new Map([asked, ...recent].filter(Boolean).map((dataset) => [dataset.id, dataset])),
    request: earlier ? { ...requestToRepeat(earlier, schemas), dataset: earlier.dataset_id } : {},
    doubts: warnings(earlier && !asked ? ["That job's dataset has been deleted. Check the one chosen here."] : []),
  };
}

/**
 * `use` says what the job is for: the `section` of the API that takes it, the button's `label`, and `inWords(reply)` for a
 * dry run. A study adds the job's fields to leave `out`, its `own` {element, fields, show(dataset)}, and `body(job)`.
 */
export function jobForm(schemas, datasets, initial, { section, label, inWords, out = [], own, body = (job) => job }) {
  const dataset = select([...datasets.values()].map((each) => [each.id, `${referenceTo(each)} (${count(each.rows)} rows)`]), { name: "dataset" });
  const target = targetField();
  const tags = tagFields(initial);
  const start = h("button.primary", label);
  const verdict = h("div.stack", { role: "status" });
  const [leftOut, groups, twoClasses] = [h("div.stack", { role: "status" }), h("div.stack"), h("section.card")];
  const options = h("details", { open: initial.dataset !== undefined }, h("summary", "Options"), groups);
  let fields, classFields, shownDataset, timer;
  let latestCheck = 0;

  const chosenValues = () => ({ dataset: shownDataset, target: target.read(), ...readFields(fields) });

  function request() {
    const { tags: pairs, description } = tags.read();
    return { ...chosenValues(), ...(Object.keys(pairs).length && { tags: pairs }), ...(description && { description }) };
  }

  function showDataset(earlier) {
    const chosen = datasets.get((shownDataset = dataset.value));
    const { request: values, lost } = earlier.dataset === chosen.id ? { request: earlier, lost: [] } : fitTo(chosen, earlier);
    fill(leftOut, lost.length > 0 && h("p.notice.plain", `Left out, since ${referenceTo(chosen)} has no such column: ${listed(lost)}.`));
    target.show(chosen, values.target);
    own?.show?.(chosen);
    const made = fieldGroups(schemas, chosen, values);
    const offered = (members) => members.filter((each) => !out.includes(each.name));
    const grid = (members) => h("div.fields", offered(members).map((each) => each.element));
    classFields = offered(made.twoClasses);
    fields = [...classFields, ...made.groups.flatMap(([, members]) => offered(members))];
    const [common, ...others] = made.groups.map(([title, members]) => [h("h3", title), grid(members)]);
    fill(groups, common, h("h3", "Tags and description"), h("div.fields", tags.fields), others);
    fill(twoClasses, h("h2", "Two classes"), grid(classFields));
    showTwoClasses(false);
  }

  /** A field that holds something stays in sight, or its refusal could not be mended. */
  function showTwoClasses(applies) {
    twoClasses.hidden = !applies && classFields.every((each) => each.read() === undefined);
  }

  /** Put each of a refusal's sentences under its field, and give the refusal with the fields' names in this form. */
  function complain(error) {
    const errors = (error?.errors ?? []).map((each) => ({ ...each, field: each.field?.replace(/^job\./, "") }));
    for (const control of element.querySelectorAll("[name]")) control.ariaInvalid = null;
    for (const each of [...fields, ...(own?.fields ?? [])]) {
      each.complain(errors.filter(({ field }) => `${field}.`.startsWith(`${each.address}.`)).map(({ message }) => message));
    }
    return error && Object.assign(error, { errors });
  }

  async function check() {
    const turn = ++latestCheck; // A slow answer must not replace a newer one.
    if (!target.read()) {
      complain(null);
      return fill(verdict);
    }
    try {
      const job = request();
      const reply = await send("POST", `/v1/${section}`, body(job), { dry_run: true });
      const plan = reply.job ?? reply;
      const offer = await rankingOffer(job, plan, takeLoss);
      if (turn !== latestCheck) return;
      complain(null);
      const resolved = { ...plan.resolved_params, model_name: plan.model_name, positive_label: plan.positive_label, refit: plan.refit };
      for (const each of fields) if (each.read() === undefined) each.suggest(resolved[each.name]);
      for (const each of own?.fields ?? []) each.suggest(reply.settings[each.name]);
      showTwoClasses(plan.classes?.length === 2);
      fill(verdict, offer, h("p.notice.good", inWords(reply)), warnings(reply.warnings));
    } catch (error) {
      if (turn === latestCheck) fill(verdict, problem(complain(error), element));
    }
  }

  function takeLoss(loss) {
    const { control } = fields.find((each) => each.name === "loss_function");
    control.value = loss;
    options.open = true;
    control.focus();
    fill(verdict);
    check();
  }

  async function run() {
    clearTimeout(timer);
    latestCheck++;
    const made = await send("POST", `/v1/${section}`, body(request())).catch((error) => Promise.reject(complain(error)));
    await navigate(path`/${section}/${made.id}`);
  }

  const element = form({ button: start, run, failure: verdict },
    card(null, h("div.columns", field("Dataset", dataset), target.element), leftOut),
    twoClasses,
    own?.element,
    card(null, options),
    h("div.pending", verdict, start));
  element.addEventListener("input", (event) => {
    if (event.target === dataset) showDataset(chosenValues());
    clearTimeout(timer);
    timer = setTimeout(check, TYPING_PAUSE_MS);
  });
  // Training is costly, so only its button starts it.
  element.addEventListener("keydown", (event) => event.key === "Enter" && event.target.matches("input, select") && event.preventDefault());
  showDataset(initial);
  check();
  return element;
}
