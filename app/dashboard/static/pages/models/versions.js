// A name's versions, and the aliases that point at them.
import { get, getAll, path, send } from "../../lib/api.js";
import { action, ask, badge, card, empty, field, pagedTable } from "../../lib/components.js";
import { h } from "../../lib/dom.js";
import { by, count, prose, when } from "../../lib/format.js";
import { referenceTo } from "../datasets/listing.js";
import { aliasBadges, mainScore, modelLink } from "./labels.js";

const aliasAddress = (name, alias) => path`/v1/models/${name}/aliases/${alias}`;
const listAliases = (name) => getAll(path`/v1/models/${name}/aliases`);
const forceLabel = (box) => h("label", box, " Force it, even if it needs further columns or has another target");

// By version, since the page's own address may be an alias that has just moved or gone.
const showVersions = (model) => location.assign(path`/models/${referenceTo(model)}?tab=versions`);

export async function versions(model) {
  const aliases = await Promise.all((await listAliases(model.name)).map(({ alias }) => get(aliasAddress(model.name, alias))));
  const columns = [
    { title: "Version", cell: (each) => [modelLink(each), " ", aliasBadges(each), " ", each.gate && each.gate !== "promoted" && badge(each.gate)] },
    { title: "Score", cell: mainScore },
    { title: "Trees", cell: (each) => count(each.tree_count), numeric: true },
    { title: "Created", cell: (each) => when(each.created_at) },
    { title: "Action", cell: (each) => action("Promote", () => promote(each)), numeric: true },
  ];
  const advice = `Promote a version, and have your application call ${model.name}@champion. Its traffic then follows each promotion.`;
  return [
    aliases.length ? aliases.map((alias) => aliasCard(model, alias)) : empty("No aliases yet", advice),
    card("Versions", await pagedTable("/v1/models", { name: model.name }, columns)),
  ];
}

export async function promote(model) {
  const held = await listAliases(model.name);
  const effect = h("p.notice.plain", { "aria-live": "polite" });
  const describe = () => {
    const now = held.find((each) => each.alias === alias.value);
    const instead = now && now.version !== model.version ? `, in place of version ${now.version}` : "";
    effect.textContent = `Requests for ${model.name}@${alias.value} will get version ${model.version}${instead}.`;
  };
  const alias = h("input", { value: "champion", required: true, pattern: "[A-Za-z][A-Za-z0-9._\\-]{0,99}", list: "aliases", oninput: describe });
  const known = h("datalist", { id: "aliases" }, held.map((each) => h("option", { value: each.alias })));
  const reason = h("input", { maxlength: 1000 });
  const force = h("input", { type: "checkbox" });
  describe();
  const form = [field("Alias", alias), known, field("Reason", reason, "Optional. It is kept in the alias's history."), forceLabel(force), effect];
  if (!(await ask(`Promote ${referenceTo(model)}`, form, "Promote"))) return;
  await send("PUT", aliasAddress(model.name, alias.value), {
    version: model.version,
    reason: reason.value.trim() || "Promoted in the dashboard.",
    expected_version: held.find((each) => each.alias === alias.value)?.version ?? 0, // What the dialog said it replaces.
    force: force.checked,
  });
  showVersions(model);
}

function aliasCard(model, { name, alias, version, history }) {
  const confirmed = (label, consequence, ...more) => ask(`${label} ${name}@${alias}?`, [h("p", `Requests for ${name}@${alias} will ${consequence}.`), more], label);
  const previous = history[1]?.version;
  const rollBack = async () => {
    const force = h("input", { type: "checkbox" });
    if (!(await confirmed("Roll back", `get version ${previous}, in place of version ${version}`, forceLabel(force)))) return;
    await send("POST", `${aliasAddress(name, alias)}/rollback`, { expected_version: version, force: force.checked });
    showVersions(model);
  };
  const remove = async () => {
    if (!(await confirmed("Remove", "fail until it is set again"))) return;
    await send("DELETE", aliasAddress(name, alias));
    showVersions(model);
  };
  const buttons = h("div.actions", previous != null && action("Roll back", rollBack), action("Remove", remove, "danger"));
  const entry = (move) => h(
    "li",
    h("div.actions", move.version == null ? "Removed" : modelLink({ name, version: move.version }), h("span.muted", when(move.moved_at), by(move.moved_by))),
    h("p", prose(move.reason)),
  );
  const title = h("div.heading", h("h2", `${name}@${alias} is version ${version}`), buttons);
  return card(null, title, h("ol.timeline", { "aria-label": "History" }, history.map(entry)));
}
