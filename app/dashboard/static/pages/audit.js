import { card, empty, heading, page, query } from "../lib/components.js";
import { h } from "../lib/dom.js";
import { prose, when } from "../lib/format.js";
import { ID, linkById } from "../lib/links.js";
import { pagedTable } from "../lib/tables.js";

// The other actions' names read as they are.
const WORDS = {
  "monitor.changed": "monitor settings changed", "monitor.deleted": "traffic log deleted", "labels.added": "labels uploaded",
  "batch.accepted": "set-aside rows accepted", "schedule.run": "schedule run by request",
};

const inWords = (action) => WORDS[action] ?? action.replace(/[._]/g, " ");

function subject({ action, subject: name, subject_id: id }) {
  if (action.startsWith("alias.")) return [name, action === "alias.moved" ? " to " : " from ", linkById(id)];
  if (ID.test(id)) return linkById(id);
  return name === id ? h("code", id.slice(-6)) : name;
}

const COLUMNS = [
  { title: "When", cell: (entry) => when(entry.created_at) },
  { title: "Who", cell: (entry) => h("span", { title: entry.actor_id }, entry.actor) },
  { title: "Action", cell: (entry) => inWords(entry.action) },
  { title: "Subject", cell: subject },
];

page(async () => {
  const only = query.get("subject");
  const none = empty("Nothing yet", "Each change will be listed here.");
  return [
    heading("Audit", only ? ["Who changed ", prose(only), "."] : "Who uploaded, trained, promoted and deleted what.", only && h("a.button", { href: "/audit" }, "Every change")),
    card(null, await pagedTable("/v1/audit", { subject: only }, COLUMNS, none)),
  ];
});
