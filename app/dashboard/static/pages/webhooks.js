import { get, path, send } from "../lib/api.js";
import { action, ask, badge, card, empty, field, heading, page, pagedTable, query, snippet } from "../lib/components.js";
import { h } from "../lib/dom.js";
import { when } from "../lib/format.js";

const TONES = { delivered: "good", pending: "busy", failed: "bad" };

async function add() {
  const url = h("input", { type: "url", required: true, placeholder: "https://" });
  const { components: { schemas } } = await get("/openapi.json");
  const boxes = schemas.WebhookCreate.properties.events.items.enum.map((value) => h("input", { type: "checkbox", value }));
  const events = h("fieldset.event-choice", h("legend", "Events (all, if none is ticked)"), boxes.map((box) => h("label", box, ` ${box.value}`)));
  const fields = [field("URL", url, "On a host that the operator allows."), events];
  if (!(await ask("New webhook", fields, "Create"))) return;
  const ticked = boxes.filter((box) => box.checked).map((box) => box.value);
  const { secret } = await send("POST", "/v1/webhooks", { url: url.value, events: ticked.length ? ticked : undefined });
  await ask("Its secret", [h("p", "It signs every message, and is shown only now."), snippet(secret)]);
  location.reload();
}

async function remove(webhook) {
  if (!(await ask("Delete this webhook?", h("p", "Its log and its unsent messages go with it."), "Delete"))) return;
  await send("DELETE", path`/v1/webhooks/${webhook.id}`);
  location.assign("/webhooks");
}

async function webhookList() {
  const columns = [
    { title: "URL", cell: (webhook) => h("a", { href: path`/webhooks?id=${webhook.id}` }, webhook.url) },
    { title: "Events", cell: (webhook) => h("span.wraps", webhook.events.join(", ")) },
    { title: "Created", cell: (webhook) => when(webhook.created_at) },
  ];
  const none = empty("No webhooks yet", "The operator first names the receiver's host in BOOSTYARD_WEBHOOK_HOSTS.");
  return [
    heading("Webhooks", "A signed message when a job, a study or a run ends, and when a served model drifts or gets worse.", action("New webhook", add, "primary")),
    card(null, await pagedTable("/v1/webhooks", {}, columns, none)),
  ];
}

async function deliveryLog(id) {
  const webhook = await get(path`/v1/webhooks/${id}`);
  const columns = [
    { title: "Event", cell: (delivery) => delivery.event.type },
    { title: "Status", cell: ({ status }) => badge(status, TONES[status]) },
    { title: "Created", cell: (delivery) => when(delivery.created_at) },
    { title: "Attempts", cell: (delivery) => delivery.attempts.length, numeric: true },
    { title: "Last error", cell: (delivery) => h("span.wraps", delivery.attempts.at(-1)?.error) },
  ];
  const none = empty("No messages yet", `One is sent for each of: ${webhook.events.join(", ")}.`);
  return [
    heading("Deliveries", webhook.url, action("Delete", () => remove(webhook), "danger")),
    card(null, await pagedTable(path`/v1/webhooks/${id}/deliveries`, {}, columns, none)),
  ];
}

page(() => (query.has("id") ? deliveryLog(query.get("id")) : webhookList()));
