// Changing a schedule.
import { path, send } from "../../lib/api.js";
import { ask, field, problem } from "../../lib/components.js";
import { h } from "../../lib/dom.js";
import { onDriftFields } from "./on-drift.js";
import { sourceField } from "./source.js";
import { timingFields } from "./timing.js";

function readOptions(text) {
  try {
    return JSON.parse(text.trim() || "{}");
  } catch (error) {
    throw new Error(`Training options must be JSON, as in {"depth": 8}. ${error.message}`);
  }
}

/** Resolves to whether it was saved. After a refusal the form comes back as it was typed. */
export async function editSchedule(schedule) {
  const { job, promotion } = schedule;
  const timing = timingFields(schedule);
  const onDrift = onDriftFields(schedule.on_drift);
  const source = await sourceField(job.model_name ?? job.dataset.split("@")[0], schedule.source);
  const options = h("input", { value: JSON.stringify(job.params ?? {}) });
  const alias = h("input", { value: promotion.alias, required: true });
  const metric = h("input", { value: promotion.metric, placeholder: "The job's loss" });
  const minGain = h("input", { type: "number", step: "any", value: promotion.min_gain, placeholder: "Not clearly worse" });
  const minRows = h("input", { type: "number", min: 10, value: promotion.min_rows, required: true });
  const trusted = h("input", { value: promotion.dataset, placeholder: "None" });
  const keep = h("input", { type: "number", min: 1, value: schedule.keep_versions, placeholder: "All" });
  const fields = h(
    "div.fields",
    timing.fields,
    onDrift.fields,
    source.field,
    field("Training options", options, "As JSON."),
    field("Alias", alias),
    field("Judge by", metric),
    field("Least gain", minGain),
    field("Least rows", minRows),
    field("Trusted rows", trusted, "A dataset to judge on."),
    field("Versions to keep", keep),
  );

  let failure = null;
  while (await ask(`Edit ${schedule.name}`, [failure, fields], "Save")) {
    try {
      // Untouched options are not sent: any change to the job makes the next run train, even on the same rows.
      const edited = options.value !== JSON.stringify(job.params ?? {});
      await send("PATCH", path`/v1/schedules/${schedule.id}`, {
        ...timing.read(),
        ...onDrift.read(),
        ...source.read(),
        keep_versions: keep.value ? keep.valueAsNumber : null,
        job: edited ? { params: readOptions(options.value) } : {},
        promotion: {
          alias: alias.value,
          metric: metric.value || null,
          min_gain: minGain.value ? minGain.valueAsNumber : null,
          min_rows: minRows.valueAsNumber,
          dataset: trusted.value || null,
        },
      });
      return true;
    } catch (error) {
      failure = problem(error);
    }
  }
  return false;
}
