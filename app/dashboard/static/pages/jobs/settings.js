// A job's fields and resolved options, as one mapping.
import { linkById } from "../../lib/links.js";

const INPUTS = ["dataset", "eval_dataset", "pairs_dataset", "init_model"];

/** A dataset or a model is given by the id that its reference meant when the job was submitted. */
export function settingsOf(job) {
  const { params, model_name, tags, description, ...fields } = job.request;
  const given = Object.entries(fields).filter(([, value]) => value != null).map(([name, value]) => [name, INPUTS.includes(name) ? job[`${name}_id`] : value]);
  return { ...Object.fromEntries(given), ...job.resolved_params };
}

export const shownSetting = (name, value) => (value && INPUTS.includes(name) ? linkById(value) : settingText(value));

export function settingText(value) {
  if (value == null) return "–";
  if (Array.isArray(value)) return value.join(", ");
  return typeof value === "object" ? JSON.stringify(value) : String(value);
}
