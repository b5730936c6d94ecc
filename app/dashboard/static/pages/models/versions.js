// A name's versions, and the aliases that point at them.
import { canWrite, getAll, navigate, path, send } from "../../lib/api.js";
import { badge, card, empty } from "../../lib/components.js";
import { action, ask, field } from "../../lib/controls.js";
import { h } from "../../lib/dom.js";
import { by, count, prose, when } from "../../lib/format.js";
import { linkIfThere, referenceTo } from "../../lib/links.js";
import { actionsColumn, pagedTable } from "../../lib/tables.js";
import { withoutAlias } from "../schedules/affected.js";
import { aliasBadges, mainScore, modelLink } from "./labels.js";

const aliasAddress = (name, alias) => path`/v1/models/${name}/aliases/${alias}`;
const listAliases = (name) => getAll(path`/v1/models/${name}/aliases`);
const forceField = (box) => h("label", box, " ", h("span", "Force it"), ", even if it needs further columns or has another target");

const GATES = { pending: "Its schedule has yet to judge this version.", rejected: "Its schedule rejected this version." };
export const gateWarning = (model, ...more) => GATES[model.gate] && h("p.notice.warning", GATES[model.gate], more);

// By version, since the page's own address may be an alias that has just moved or gone.
const showVersions = (model) => navigate(path`/models/${referenceTo(model)}?tab=versions`);

export async function versions(model) {
  const aliases = await listAliases(model.name);
  const columns = [
    { title: "Version", cell: (each) => [modelLink(each), " ", aliasBadges(each), " ", each.gate && each.gate !== "promoted" && badge(each.gate)] },
    { title: "Score", cell: mainScore },
    { title: "Trees", cell: (each) => count(each.tree_count), numeric: true },
    { title: "Created", cell: (each) => [when(each.created_at), by(each.created_by)] },
    canWrite && actionsColumn((each) => action("Promote", () => promote(each))),
  ];
  const moves = [
    { title: "Alias", cell: (move) => move.alias },
    { title: "Moved to", cell: (move) => (move.model_id ? linkIfThere("models", move.model_id, { text: `${model.name}@${move.version}` }) : "Removed") },
    { title: "When", cell: (move) => [when(move.moved_at), by(move.moved_by)] },
    { title: "Reason", cell: (move) => move.model_id && prose(move.reason) },
  ];
  const history = await pagedTable(path`/v1/models/${model.name}/alias-history`, {}, moves, null);
  const advice = `Promote a version, and have your application call ${model.name}@champion. Its traffic then follows each promotion.`;
  return [
    aliases.length ? aliases.map((alias) => aliasCard(model, alias)) : empty("No aliases", advice),
    card("Versions", h("p.muted", "Each is scored on its own eval rows, so two scores compare only if those rows were the same."), await pagedTable("/v1/models", { name: model.name }, columns)),
    history && card("History of the aliases", history),
  ];
}

/** Ask before `run` changes an alias. A conflict shows that the page is out of date, so it is then opened again too. */
async function change(model, title, content, label, run) {
  let isStale = false;
  async function confirm() {
    await run().catch((error) => {
      isStale ||= [404, 409].includes(error.status);
      throw error;
    });
    await showVersions(model);
  }
  if (!(await ask(title, content, label, confirm)) && isStale) await showVersions(model);
}

/** The request names both the versions that its dialog did, so it is refused if the alias has moved since. */
const move = (name, alias, { from, to, reason, force }) => send("PUT", aliasAddress(name, alias), { version: to, expected_version: from, reason, force });

export async function promote(model) {
  const held = await listAliases(model.name);
  const heldVersion = () => held.find((each) => each.alias === alias.value)?.version ?? 0;
  const effect = h("p.notice.plain", { "aria-live": "polite" });
  const describe = () => {
    const instead = heldVersion() ? `, in place of version ${heldVersion()}` : "";
    const outcome = heldVersion() === model.version ? `get version ${model.version} already, so nothing will change` : `will get version ${model.version}${instead}`;
    effect.textContent = `Requests for ${model.name}@${alias.value} ${outcome}.`;
  };
  const alias = h("input", { name: "alias", value: "champion", required: true, pattern: "[A-Za-z][A-Za-z0-9._\\-]{0,99}", list: "aliases", oninput: describe });
  const known = h("datalist", { id: "aliases" }, held.map((each) => h("option", { value: each.alias })));
  const reason = h("input", { name: "reason", maxlength: 1000 });
  const force = h("input", { type: "checkbox", name: "force" });
  describe();
  const fields = [gateWarning(model), field("Alias", alias), known, field("Reason", reason, "Optional. It is kept in the alias's history."), forceField(force), effect];
  await change(model, `Promote ${referenceTo(model)}`, fields, "Promote", () =>
    move(model.name, alias.value, { from: heldVersion(), to: model.version, reason: reason.value.trim() || "Promoted in the dashboard.", force: force.checked }));
}

function aliasCard(model, { name, alias, version, rollback_version: previous }) {
  const confirm = (label, consequence, more, run) =>
    change(model, `${label} ${name}@${alias}?`, [h("p", `Requests for ${name}@${alias} will ${consequence}.`), more], label, run);
  function rollBack() {
    const force = h("input", { type: "checkbox", name: "force" });
    const forwards = previous > version && h("p.notice.warning", `Version ${previous} is the newer one, and was withdrawn. Rolling back undoes the last move, so it puts that version back.`);
    return confirm("Roll back", `get version ${previous}, in place of version ${version}`, [forwards, forceField(force)], () =>
      move(name, alias, { from: version, to: previous, reason: "Rolled back.", force: force.checked }));
  }
  const remove = async () => confirm("Remove", "fail until it is set again", await withoutAlias(name, alias), () =>
    send("DELETE", aliasAddress(name, alias), undefined, { expected_version: version }));
  const buttons = canWrite && h("div.actions", previous != null && action("Roll back", rollBack), action("Remove", remove, "danger"));
  return card(null, h("div.heading", h("h2", `${name}@${alias} is version ${version}`), buttons));
}
