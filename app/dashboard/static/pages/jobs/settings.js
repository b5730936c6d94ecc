// A job's fields and resolved options, as one mapping.

export function settingsOf(job) {
  const { dataset, params, model_name, ...fields } = job.request;
  const given = Object.entries(fields).filter(([, value]) => value != null);
  return { ...Object.fromEntries(given), ...job.resolved_params };
}

export function settingText(value) {
  if (value == null) return "–";
  if (Array.isArray(value)) return value.join(", ");
  return typeof value === "object" ? JSON.stringify(value) : String(value);
}
