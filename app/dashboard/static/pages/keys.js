import { getAll, keysAreOn, navigate, path, send, signIn } from "../lib/api.js";
import { badge, card, empty, heading, page } from "../lib/components.js";
import { action, ask, field, select } from "../lib/controls.js";
import { fill, h } from "../lib/dom.js";
import { by, when } from "../lib/format.js";
import { showSecret } from "../lib/secret.js";
import { actionsColumn, pagedTable } from "../lib/tables.js";

const ROLES = [
  ["predict", "predict: only scores rows"],
  ["read", "read: also sees data, jobs and models"],
  ["write", "write: also uploads, trains and deletes"],
  ["admin", "admin: also manages keys"],
];

const COLUMNS = [
  { title: "Name", cell: (key) => h("span.inline", key.name ?? h("span.muted", "Unnamed"), key.is_own && badge("your key", "good")) },
  { title: "Role", cell: (key) => badge(key.role) },
  { title: "Id", cell: (key) => h("code", key.id) },
  { title: "Created", cell: (key) => [when(key.created_at), by(key.created_by)] },
  actionsColumn((key) => (key.revoked_at ? h("span.muted", "Revoked ", when(key.revoked_at)) : action("Revoke", () => revoke(key), "danger"))),
];

const caution = (...words) => h("p.notice.warning", words);

async function create() {
  const name = h("input", { name: "name", maxlength: 100 });
  // The first key is an admin's, and this browser signs in with it. Any other would shut its maker out.
  const role = select(keysAreOn ? ROLES : ROLES.slice(-1), { name: "role" });
  const content = [
    !keysAreOn && caution(
      "This is the first key. From then on, every program and browser without a key is cut off, including those that are running now, ",
      "and that cannot be undone. This browser will be signed in with it, so that you can make keys for the others.",
    ),
    field("Name", name, "Optional. Who or what it is for."),
    field("Role", role),
  ];
  const made = await ask("New key", content, "Make the key", () => send("POST", "/v1/keys", { name: name.value.trim() || null, role: role.value }));
  if (!made) return;
  const notice = h("div.stack", { role: "status" });
  const explain = () => fill(notice, caution("This browser could not be signed in. Copy the key, then sign in with it."));
  await Promise.all([showSecret("Copy the key now", "It cannot be shown again.", made.key, notice), keysAreOn || signIn(made.key).catch(explain)]);
  await navigate();
}

async function revoke(key) {
  const admins = (await getAll("/v1/keys")).filter((each) => each.role === "admin" && !each.revoked_at);
  const isLastAdmin = admins.length === 1 && admins[0].id === key.id;
  const effects = [
    h("p", "Every program and browser that uses it is refused from now on. This cannot be undone."),
    key.is_own && caution("This browser is signed in with this key, and will be signed out."),
    isLastAdmin && caution("It is the last admin key. The service stays locked, and nobody will be able to manage keys here."),
    (key.is_own || isLastAdmin) && h(
      "p", isLastAdmin ? "To get back in, run " : "To get back in, sign in with another key, or run ", h("code", "boostyard keys create"), " on the service's machine.",
    ),
    key.seeded && h("p", "It came from BOOSTYARD_ADMIN_KEY, and a restart will not bring it back. Give that setting a new value, and the next start makes a new admin key."),
  ];
  await ask(`Revoke ${key.name ?? key.id}?`, effects, "Revoke", async () => {
    await send("DELETE", path`/v1/keys/${key.id}`);
    await navigate();
  });
}

page(async () => {
  const advice = "Until there is a key, anyone on this machine may do anything, and no other machine can connect.";
  return [
    heading("Keys", "Give each person and program a key of its own, with the least role that it needs.", action("New key", create, "primary")),
    card(null, await pagedTable("/v1/keys", {}, COLUMNS, empty("No keys yet", advice))),
  ];
});
