// The Delete button of a dataset, a model, a job or a study. It first names what depends on that.
import { getAll, navigate, path, send } from "./api.js";
import { action, ask } from "./controls.js";
import { h } from "./dom.js";
import { count } from "./format.js";
import { linkById, linkToSchedule } from "./links.js";

const link = (address) => (reference) => h("a", { href: address(reference) }, reference);

// The word for one and for several, and a link to one.
const KINDS = {
  alias: ["Alias", "aliases", link((alias) => path`/models/${alias}?tab=versions`)],
  dataset: ["Dataset", "datasets", link((reference) => path`/datasets/${reference}`)],
  job: ["Job", "jobs", linkById],
  model: ["Model", "models", link((reference) => path`/models/${reference}`)],
  monitor: ["The traffic of", "traffic logs", link((name) => path`/models/${name}?tab=monitor`)],
  schedule: ["Schedule", "schedules", linkToSchedule],
  study: ["Study", "studies", linkById],
};

function entry({ kind, references, count: total, effect }) {
  const [one, several, linkTo] = KINDS[kind];
  const names = references.map((reference, position) => [position > 0 && ", ", linkTo(reference)]);
  const others = total > references.length && ` and ${count(total - references.length)} more`;
  return h("li", h("p", total > 1 ? `${count(total)} ${several}: ` : `${one} `, names, others), h("p.muted", effect));
}

/** `section` is as in its address, such as "jobs". `loss` says what goes with it. */
export function deleteButton(section, id, name, loss) {
  const address = path`/v1/${section}/${id}`;
  async function confirm() {
    const dependents = await getAll(`${address}/dependents`);
    const list = (groups) => h("ul.timeline", groups.map(entry));
    const blockers = dependents.filter((group) => group.blocks_deletion);
    if (blockers.length) return ask(`${name} is still needed`, list(blockers));
    const effects = [h("p", `${loss} This cannot be undone.`), dependents.length ? list(dependents) : h("p.muted", "Nothing else depends on it.")];
    return ask(`Delete ${name}?`, effects, "Delete", () => send("DELETE", address).then(() => navigate(`/${section}`)));
  }
  return action("Delete", confirm, "danger");
}
