// Where a schedule's new rows come from.
import { getAll, path } from "../../lib/api.js";
import { field, select } from "../../lib/components.js";
import { h } from "../../lib/dom.js";

const TRAFFIC = "traffic:";

const servedBy = (source) => (source.startsWith(TRAFFIC) ? source.slice(TRAFFIC.length) : null);

/** The form's `field`, and `read()`, which gives a schedule's `source`. It offers the traffic of the model `modelName`. */
export async function sourceField(modelName, current) {
  const configured = (await getAll("/v1/sources")).map((each) => each.name);
  const sources = [...new Set([current, TRAFFIC + modelName, ...configured].filter(Boolean))];
  const options = sources.map((source) => [source, servedBy(source) ? `Labelled traffic of ${servedBy(source)}` : source]);
  const choice = select([["", "None: the latest upload"], ...options], { value: current ?? "" });
  return {
    field: field("Source", choice, "Traffic needs the log and an id column, on the model's Monitor tab."),
    read: () => ({ source: choice.value || null }),
  };
}

/** To follow the dataset's name. */
export function sourceNote(source) {
  const name = servedBy(source);
  return name ? [", with the labelled traffic of ", h("a", { href: path`/models/${name}?tab=monitor` }, name)] : `, pulled from ${source}`;
}
