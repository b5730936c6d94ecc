// Every field of a job besides its dataset and target, from the service's OpenAPI document.
import { schemaField } from "./schema-fields.js";

const ASKED_ELSEWHERE = ["dataset", "target", "params", "tags", "description"];
const NAME_COLUMNS = ["weight", "time_column", "id_column", "group_id", "group_weight", "cat_features", "text_features", "embedding_features", "ignored_features", "crossed_columns"];
const COMMON = ["preset", "iterations", "learning_rate", "depth", "early_stopping_rounds", "loss_function", "eval_metric", "eval_fraction", "ignored_features"];
const TWO_CLASSES = ["positive_label", "threshold"];
const THRESHOLDS = ["0.5", "F1", "BalancedAccuracy", "MCC", '{"false_positive": 1, "false_negative": 5}'];

/** The fields, filled in from `request`: those for `twoClasses`, and the others in titled `groups`. */
export function fieldGroups(schemas, dataset, request) {
  const columns = dataset.columns.map((column) => column.name);
  const make = (prefix, values) => ([name, schema]) =>
    schemaField(prefix + name, name === "threshold" ? { ...schema, examples: THRESHOLDS } : schema, values[name], NAME_COLUMNS.includes(name) ? columns : undefined);
  const isOffered = ([name]) => !ASKED_ELSEWHERE.includes(name);
  const roles = Object.entries(schemas.JobCreate.properties).filter(isOffered).map(make("", request));
  const options = Object.entries(schemas.Options.properties).map(make("params.", request.params ?? {}));
  const named = (names) => names.map((name) => [...roles, ...options].find((each) => each.name === name));
  const rest = (fields) => fields.filter((each) => ![...COMMON, ...TWO_CLASSES].includes(each.name));
  return { twoClasses: named(TWO_CLASSES), groups: [["Most used", named(COMMON)], ["Data and model", rest(roles)], ["Training", rest(options)]] };
}

/** The `request` without the columns that `dataset` lacks, and those columns as `lost`. A feature's index fits no other dataset. */
export function fitTo(dataset, request) {
  const columns = new Set(dataset.columns.map((column) => column.name));
  const lost = new Set();
  const fit = (values) => Object.fromEntries(Object.entries(values).map(([name, value]) => {
    if (!value || ![...NAME_COLUMNS, "target", "baseline"].includes(name)) return [name, value];
    const kept = [value].flat().filter((column) => columns.has(column));
    for (const column of [value].flat()) if (!columns.has(column)) lost.add(column);
    return [name, Array.isArray(value) && kept.length ? kept : kept[0]];
  }));
  const fitted = { ...fit(request), params: fit(request.params ?? {}) };
  // A label belongs to its target.
  return { request: fitted.target ? fitted : { ...fitted, positive_label: undefined }, lost: [...lost] };
}

/** The part of a request that the fields hold. */
export function readFields(fields) {
  const request = { params: {} };
  for (const { address, name, read } of fields) {
    const value = read();
    if (value !== undefined) (address === name ? request : request.params)[name] = value;
  }
  return request;
}

/** A job's request with its options under the schema's names, since the form has no field for a synonym. */
export function requestToRepeat(job, schemas) {
  const given = Object.entries(job.request.params ?? {});
  const known = given.filter(([name]) => name in schemas.Options.properties);
  if (known.length === given.length) return job.request;
  const changed = Object.entries(job.resolved_params)
    .filter(([name, value]) => JSON.stringify(value) !== JSON.stringify(schemas.Options.properties[name].default));
  return { ...job.request, params: Object.fromEntries([...changed, ...known]) };
}
