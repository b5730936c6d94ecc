import { keysAreOn, path, send, signIn } from "../lib/api.js";
import { action, ask, badge, card, empty, field, heading, page, pagedTable, select, snippet, warnings } from "../lib/components.js";
import { h } from "../lib/dom.js";
import { by, when } from "../lib/format.js";

const ROLES = [
  ["predict", "predict: only scores rows"],
  ["read", "read: also sees data, jobs and models"],
  ["write", "write: also uploads, trains and deletes"],
  ["admin", "admin: also manages keys"],
];

const COLUMNS = [
  { title: "Name", cell: (key) => key.name ?? h("span.muted", "Unnamed") },
  { title: "Role", cell: (key) => badge(key.role) },
  { title: "Id", cell: (key) => h("code", key.id) },
  { title: "Created", cell: (key) => [when(key.created_at), by(key.created_by)] },
  { title: "Action", cell: (key) => (key.revoked_at ? h("span.muted", "Revoked ", when(key.revoked_at)) : action("Revoke", () => revoke(key), "danger")), numeric: true },
];

async function create() {
  const name = h("input", { maxlength: 100 });
  // The first key is an admin's, and this browser signs in with it. Any other would shut its maker out.
  const role = select(keysAreOn ? ROLES : ROLES.slice(-1));
  const form = [field("Name", name, "Optional. Who or what it is for."), field("Role", role)];
  if (!(await ask("New key", form, "Make the key"))) return;
  const made = await send("POST", "/v1/keys", { name: name.value.trim() || null, role: role.value });
  const shown = ask("Copy the key now", [h("p", "It cannot be shown again."), h("div.secret", snippet(made.key)), warnings(made.warnings)]);
  await Promise.all([shown, keysAreOn || signIn(made.key)]);
  location.reload();
}

async function revoke(key) {
  const consequence = h("p", "Every program and browser that uses it is refused from now on. This cannot be undone.");
  if (!(await ask(`Revoke ${key.name ?? key.id}?`, consequence, "Revoke"))) return;
  await send("DELETE", path`/v1/keys/${key.id}`);
  location.reload();
}

page(async () => {
  const advice = "Until there is a key, anyone on this machine may do anything, and no other machine can connect.";
  return [
    heading("Keys", "Give each person and program a key of its own, with the least role that it needs.", action("New key", create, "primary")),
    card(null, await pagedTable("/v1/keys", {}, COLUMNS, empty("No keys yet", advice))),
  ];
});
