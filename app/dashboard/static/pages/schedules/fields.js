// The fields that making a schedule and editing one share.
import { get, getAll } from "../../lib/api.js";
import { field, select } from "../../lib/controls.js";
import { h } from "../../lib/dom.js";
import { suggestions } from "../jobs/schema-fields.js";
import { modelNameOf, versionLink } from "./names.js";
import { onDriftFields } from "./on-drift.js";
import { optionsField } from "./options.js";
import { sourceField } from "./source.js";
import { timingFields } from "./timing.js";

const numberIn = (input) => (input.value ? input.valueAsNumber : null);

async function trustedRowsChoice({ job, promotion: { dataset: current } }) {
  const names = new Set((await getAll("/v1/datasets", { limit: 1000 })).map((dataset) => dataset.name));
  const others = [...names].filter((name) => name !== job.dataset && name !== current).sort();
  const chosen = current ? [[current, (await versionLink("datasets", current)).textContent]] : [];
  return select([["", "None"], ...chosen, ...others], { name: "promotion.dataset", value: current });
}

/** `groups` of [title, fields] that start at the values of `schedule`, and `read()`, which gives what they hold. */
export async function scheduleFields(schedule) {
  const { job, promotion } = schedule;
  const [{ components: { schemas } }, trusted, source] = await Promise.all([
    get("/openapi.json"), trustedRowsChoice(schedule), modelNameOf(job).then((name) => sourceField(name, schedule.source)),
  ]);
  const [timing, onDrift, options] = [timingFields(schedule), onDriftFields(schedule.on_drift), optionsField(job.params)];
  const rules = schemas.Promotion.properties;
  const name = h("input", { name: "name", value: schedule.name, required: true });
  const alias = h("input", { name: "promotion.alias", value: promotion.alias ?? rules.alias.default, required: true });
  const metric = h("input", { name: "promotion.metric", value: promotion.metric, placeholder: "The job's loss", autocomplete: "off", spellcheck: "false" });
  const minGain = h("input", { name: "promotion.min_gain", type: "number", step: "any", value: promotion.min_gain, placeholder: "Not clearly worse" });
  const minRows = h("input", {
    name: "promotion.min_rows", type: "number", min: rules.min_rows.minimum, value: promotion.min_rows ?? rules.min_rows.default, required: true,
  });
  const keep = h("input", { name: "keep_versions", type: "number", min: 1, value: schedule.keep_versions, placeholder: "All" });
  const groups = [
    ["Training", [field("Schedule name", name), source.field, options.field]],
    ["When", [timing.fields, onDrift.fields]],
    ["Promotion", [
      field("Alias", alias, "What your application calls."),
      field("Judge by", [metric, suggestions(metric, schemas.Options.properties.eval_metric)], "A metric."),
      field("Least gain", minGain, "In the metric's own units. Of a share such as accuracy, 0.01 is 1%."),
      field("Trusted rows", trusted, "A dataset to judge on, whose labels are known to be right."),
      field("Least rows", minRows, "With fewer to judge on, the new model is rejected."),
      field("Versions to keep", keep, "Older models and their jobs are deleted."),
    ]],
  ];
  const read = () => ({
    name: name.value.trim(),
    ...timing.read(),
    ...onDrift.read(),
    ...source.read(),
    keep_versions: numberIn(keep),
    job: { params: options.read() },
    promotion: {
      alias: alias.value.trim(), metric: metric.value.trim() || null, min_gain: numberIn(minGain), min_rows: numberIn(minRows), dataset: trusted.value || null,
    },
  });
  return { groups: groups.map(([title, fields]) => [title, h("div.fields.schedule-fields", fields)]), read };
}
