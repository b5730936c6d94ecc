import { get, navigate, path, send } from "../lib/api.js";
import { badge, card, empty, heading, query, writersPage } from "../lib/components.js";
import { action, ask, field } from "../lib/controls.js";
import { h } from "../lib/dom.js";
import { count, when } from "../lib/format.js";
import { showSecret } from "../lib/secret.js";
import { pagedTable } from "../lib/tables.js";
import { EVENTS, eventsText, subjectLink } from "./webhooks/events.js";

function webhookStatus({ last_attempt: attempt, retrying }) {
  const [text, tone] = attempt?.error || retrying ? ["failing", "bad"] : attempt ? ["delivering", "good"] : ["nothing sent yet"];
  const waiting = retrying > 0 && `${count(retrying)} ${retrying === 1 ? "message" : "messages"} will be sent again.`;
  return [badge(text, tone), h("span.wraps.muted", [attempt?.error, waiting].filter(Boolean).join(" "))];
}

function deliveryStatus({ status, attempts }) {
  if (status === "pending") return attempts.length ? badge("failing", "bad") : badge("sending", "busy");
  return status === "failed" ? badge("given up", "bad") : badge("delivered", "good");
}

const WEBHOOK_COLUMNS = [
  { title: "URL", cell: (webhook) => h("a", { href: path`/webhooks?id=${webhook.id}` }, webhook.url) },
  { title: "Status", cell: webhookStatus },
  { title: "Events", cell: eventsText },
  { title: "Created", cell: (webhook) => when(webhook.created_at) },
];

const DELIVERY_COLUMNS = [
  { title: "Event", cell: ({ event }) => EVENTS[event.type] },
  { title: "About", cell: ({ event }) => subjectLink(event) },
  { title: "Status", cell: deliveryStatus },
  { title: "Created", cell: (delivery) => when(delivery.created_at) },
  { title: "Attempts", cell: ({ attempts }) => attempts.length, numeric: true },
  { title: "Next attempt", cell: ({ attempts, next_attempt_at: next }) => attempts.length > 0 && next && when(next) },
  { title: "Last error", cell: ({ attempts }) => attempts.at(-1)?.error },
];

async function add() {
  const url = h("input", { name: "url", type: "url", required: true, placeholder: "https://" });
  const boxes = Object.keys(EVENTS).map((value) => h("input", { type: "checkbox", value }));
  const events = h("fieldset.event-choice", h("legend", "Events (all, if none is ticked)"), boxes.map((box) => h("label", box, ` ${EVENTS[box.value]}`)));
  const made = await ask("New webhook", [field("URL", url, "On a host that the operator allows."), events], "Create", () => {
    const ticked = boxes.filter((box) => box.checked).map((box) => box.value);
    return send("POST", "/v1/webhooks", { url: url.value, events: ticked.length ? ticked : undefined });
  });
  if (!made) return;
  await showSecret("Copy the secret now", "It signs every message, and cannot be shown again.", made.secret);
  await navigate();
}

function remove(webhook) {
  return ask("Delete this webhook?", h("p", `Nothing more is sent to ${webhook.url}. Its log and its unsent messages go with it.`), "Delete", async () => {
    await send("DELETE", path`/v1/webhooks/${webhook.id}`);
    await navigate("/webhooks");
  });
}

async function webhookList() {
  const none = empty("No webhooks yet", "The operator first names the receiver's host in BOOSTYARD_WEBHOOK_HOSTS.");
  return [
    heading("Webhooks", "A signed message when a job, a study or a run ends, and when a served model drifts or gets worse.", action("New webhook", add, "primary")),
    card(null, await pagedTable("/v1/webhooks", {}, WEBHOOK_COLUMNS, none)),
  ];
}

async function deliveryLog(id) {
  const webhook = await get(path`/v1/webhooks/${id}`);
  const none = empty("No messages yet", "One is sent for each of its events.");
  return [
    heading("Deliveries", `${webhook.url} · ${eventsText(webhook)}`, action("Delete", () => remove(webhook), "danger")),
    card(null, await pagedTable(path`/v1/webhooks/${id}/deliveries`, {}, DELIVERY_COLUMNS, none)),
  ];
}

writersPage(() => (query.has("id") ? deliveryLog(query.get("id")) : webhookList()));
