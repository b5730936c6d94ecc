// Where a schedule's new rows come from.
import { getAll } from "../../lib/api.js";
import { field, select } from "../../lib/controls.js";
import { linkToModels } from "../../lib/links.js";
import { versionLink } from "./names.js";

const TRAFFIC = "traffic:";

export const servedBy = (source) => (source?.startsWith(TRAFFIC) ? source.slice(TRAFFIC.length) : null);

/** The form's `field`, and `read()`, which gives a schedule's `source`. It offers the traffic of the model `modelName`. */
export async function sourceField(modelName, current) {
  const configured = (await getAll("/v1/sources")).map((each) => each.name);
  const sources = [...new Set([current, TRAFFIC + modelName, ...configured].filter(Boolean))];
  const options = sources.map((source) => [source, servedBy(source) ? `Labelled traffic of ${servedBy(source)}` : source]);
  const choice = select([["", "None: the latest upload"], ...options], { name: "source", value: current });
  return {
    field: field("Source of new rows", choice, "Traffic needs the log and an id column, on the model's Monitor tab."),
    read: () => ({ source: choice.value || null }),
  };
}

/** The schedule's dataset, and what is added to it. */
export async function trainsOn({ job, source }) {
  const dataset = await versionLink("datasets", job.dataset, source ? "not there yet" : "deleted");
  if (!source) return dataset;
  const name = servedBy(source);
  return [dataset, name ? [", with the labelled traffic of ", linkToModels(name, "monitor")] : `, pulled from ${source}`];
}
