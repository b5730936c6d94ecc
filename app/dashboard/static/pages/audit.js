import { card, empty, heading, page, pagedTable, query } from "../lib/components.js";
import { h } from "../lib/dom.js";
import { when } from "../lib/format.js";

// The other actions' names read as they are.
const WORDS = { "monitor.changed": "monitor settings changed", "monitor.deleted": "traffic log deleted", "labels.added": "labels uploaded" };

const COLUMNS = [
  { title: "When", cell: (entry) => when(entry.created_at) },
  { title: "Who", cell: (entry) => h("span", { title: entry.actor_id }, entry.actor) },
  { title: "Action", cell: (entry) => WORDS[entry.action] ?? entry.action.replace(".", " ") },
  { title: "Subject", cell: (entry) => h("code", { title: entry.subject_id }, entry.subject) },
];

page(async () => [
  heading("Audit", "Who uploaded, trained, promoted and deleted what."),
  card(null, await pagedTable("/v1/audit", { subject: query.get("subject") }, COLUMNS, empty("Nothing yet", "Each change will be listed here."))),
]);
