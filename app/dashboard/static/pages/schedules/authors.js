// Who did what to a schedule or a batch, from the audit log.
import { get, withQuery } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { by, when } from "../../lib/format.js";

/** "3 hours ago by key alice", for the latest time that `action` was done to `subject`. Null if the log has none. */
export async function lastDone(action, subject) {
  const { items: [entry] } = await get("/v1/audit", { action, subject: subject.id, limit: 1 });
  return entry ? [when(entry.created_at), by(entry.actor)] : null;
}

export async function authorsLine(schedule) {
  const [created, changed] = await Promise.all([lastDone("schedule.created", schedule), lastDone("schedule.changed", schedule)]);
  const all = h("a", { href: withQuery("/audit", { subject: schedule.id }) }, "See every change");
  return h("p.muted", "Created ", created ?? when(schedule.created_at), changed && [", and last changed ", changed], ". ", all);
}
