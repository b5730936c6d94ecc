// The Delete button of a dataset, a model, a job or a study. It first names what depends on that.
import { getAll, navigate, path, send } from "./api.js";
import { action, ask } from "./controls.js";
import { h } from "./dom.js";
import { count } from "./format.js";
import { linkById, linkIfThere, linkToModels } from "./links.js";

// The word for one and for several, and a link to one.
const KINDS = {
  alias: ["Alias", "aliases", (alias) => linkIfThere("models", alias, { tab: "versions" })],
  dataset: ["Dataset", "datasets", (reference) => linkIfThere("datasets", reference)],
  job: ["Job", "jobs", linkById],
  model: ["Model", "models", (reference) => linkIfThere("models", reference)],
  monitor: ["The traffic of", "traffic logs", (name) => linkToModels(name, "monitor")],
  schedule: ["Schedule", "schedules", (name) => linkIfThere("schedules", name)],
  study: ["Study", "studies", linkById],
};

function entry({ kind, references, count: total, effect, blocks_deletion: blocks }) {
  const [one, several, linkTo] = KINDS[kind];
  const names = references.map((reference, position) => [position > 0 && ", ", linkTo(reference)]);
  const others = total > references.length && ` and ${count(total - references.length)} more`;
  const ofEach = total > 1 && !blocks ? `Each ${effect[0].toLowerCase()}${effect.slice(1)}` : effect;
  return h("li", h("p", total > 1 ? `${count(total)} ${several}: ` : `${one} `, names, others), h("p.muted", ofEach));
}

/** `section` is as in its address, such as "jobs". `loss` says what goes with it. */
export function deleteButton(section, id, name, loss) {
  const address = path`/v1/${section}/${id}`;
  const [word] = Object.values(KINDS).find(([, several]) => several === section); // A dataset and its model often share a name.
  async function confirm() {
    const dependents = await getAll(`${address}/dependents`);
    const list = (groups) => h("ul.timeline", groups.map(entry));
    const blockers = dependents.filter((group) => group.blocks_deletion);
    if (blockers.length) return ask(`${word} ${name} is still needed`, list(blockers));
    const effects = [h("p", `${loss} This cannot be undone.`), dependents.length ? list(dependents) : h("p.muted", "Nothing else depends on it.")];
    return ask(`Delete ${word.toLowerCase()} ${name}?`, effects, "Delete", () => send("DELETE", address).then(() => navigate(`/${section}`)));
  }
  return action("Delete", confirm, "danger");
}
