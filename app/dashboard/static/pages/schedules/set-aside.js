// The batches of rows that a schedule leaves out of training, and accepting one after all.
import { send } from "../../lib/api.js";
import { action, ask, card } from "../../lib/components.js";
import { h } from "../../lib/dom.js";
import { count, prose, when } from "../../lib/format.js";

/** Null if none is set aside now. `address` is the schedule's. */
export function setAsideCard(address, batches, onChange) {
  const accept = async (batch) => {
    const effect = `Runs will train on these ${count(batch.rows)} rows, from the next one on. Accept them only if their labels are right.`;
    if (!(await ask(`Accept the rows of ${batch.dataset}?`, h("p", effect), "Accept"))) return;
    await send("POST", `${address}/set-aside/${batch.id}/accept`);
    await onChange();
  };
  const entry = (batch) => h(
    "li",
    h("div.heading", h("div.actions", h("strong", batch.dataset), h("span.muted", when(batch.created_at))), action("Accept", () => accept(batch))),
    h("p", prose(batch.reason)),
  );
  const entries = batches.filter((batch) => batch.status === "set_aside").map(entry);
  return entries.length ? card("Rows set aside", h("p.muted", "Runs train without these rows."), h("ol.timeline", entries)) : null;
}
