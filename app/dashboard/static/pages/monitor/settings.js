// What is logged and for how long; taking the log away, or deleting it.
import { get, navigate, save, send, withQuery } from "../../lib/api.js";
import { card } from "../../lib/components.js";
import { action, ask, field, form } from "../../lib/controls.js";
import { fill, h } from "../../lib/dom.js";
import { withoutLog } from "../schedules/affected.js";

/** `address` is the monitor's, and `shown()` gives the report that is on the page. */
export function settingsCard(address, shown) {
  const { name, ...settings } = shown();
  const affected = h("div.stack", { "aria-live": "polite" });
  async function warn() {
    const notices = await withoutLog(name);
    fill(affected, !log.checked && notices);
  }
  const log = h("input", { type: "checkbox", checked: settings.log, onchange: warn });
  const idColumn = h("input", { name: "id_column", value: settings.id_column, placeholder: "None", autocomplete: "off", spellcheck: "false" });
  const keepDays = h("input", { name: "keep_days", type: "number", min: 1, max: 3650, value: settings.keep_days, required: true });
  const button = h("button", "Save settings");

  async function run() {
    // What was left alone keeps the value that it has now, which another page may have set.
    const current = await get(address);
    const typed = Object.entries({ log: log.checked, id_column: idColumn.value || null, keep_days: keepDays.valueAsNumber });
    const body = Object.fromEntries(typed.map(([key, value]) => [key, value === settings[key] ? current[key] : value]));
    const loss = h("p", `Counts, logged rows and labels that are older than ${body.keep_days} days go for good.`);
    if (body.keep_days < current.keep_days && !(await ask("Keep fewer days?", loss, "Delete the older days"))) return;
    await send("PUT", address, body);
    await navigate();
  }
  function download() {
    const { since, until, logged_rows: rows } = shown();
    if (!rows) return ask("Nothing to download", h("p", "No rows are logged in this window."));
    return save(withQuery(`${address}/rows`, { since, until }), "application/vnd.apache.parquet", `${name}-traffic.parquet`);
  }
  async function remove() {
    const effect = h("p", "The counts, logged rows and labels of every version go for good, and the log is turned off. Rows that a schedule has put in a dataset stay there.");
    return ask(`Delete the log of ${name}?`, [effect, await withoutLog(name)], "Delete", () => send("DELETE", address).then(() => navigate("?tab=monitor")));
  }

  const fields = h("div.fields", field("Id column", idColumn, "Requests must send it."), field("Days kept", keepDays, "Of counts, rows and labels."));
  return card(
    "Settings",
    h("p.muted", `For every version of ${name}. Drift is always watched, from counts alone. Live quality and candidates need the log.`),
    form({ button, run }, h("label", log, " Log each row with its prediction"), affected, fields, button),
    h("div.download", h("div.actions", action("Download logged rows", download), action("Delete the log", remove, "danger"))),
  );
}
