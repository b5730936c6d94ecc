// The batches of rows whose labels a schedule found suspect, and accepting one after all.
import { canWrite, send } from "../../lib/api.js";
import { badge, card } from "../../lib/components.js";
import { action, ask } from "../../lib/controls.js";
import { h } from "../../lib/dom.js";
import { count, prose, when } from "../../lib/format.js";
import { lastDone } from "./authors.js";

/** Null if there are no `batches`. `address` is the schedule's. */
export async function setAsideCard(address, batches, onAccepted) {
  async function accept(batch) {
    const effect = h("p", `Runs will train on these ${count(batch.rows)} rows, from the next one on. Accept them only if their labels are right.`);
    if (await ask(`Accept the rows of ${batch.dataset}?`, effect, "Accept", () => send("POST", `${address}/set-aside/${batch.id}/accept`))) await onAccepted();
  }
  async function entry(batch) {
    const [state, effect] = await stateOf(batch);
    const title = h("div.actions", state, h("strong", batch.dataset), h("span.muted", `${count(batch.rows)} rows · `, when(batch.created_at)));
    const button = canWrite && batch.status === "set_aside" && action("Accept", () => accept(batch));
    return h("li", h("div.heading", title, button), h("p", prose(batch.reason)), h("p.muted", effect));
  }
  return batches.length ? card("Rows set aside", h("ol.timeline", await Promise.all(batches.map(entry)))) : null;
}

async function stateOf(batch) {
  if (batch.status === "set_aside") return [badge("set aside", "warning"), "Runs train without these rows."];
  if (batch.status === "gone") return [badge("gone"), "The dataset no longer has these rows as they were."];
  const accepted = await lastDone("batch.accepted", batch);
  return [badge("accepted", "good"), [accepted && ["Accepted ", accepted, ". "], "Runs train on these rows."]];
}
