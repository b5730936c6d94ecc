import { signIn } from "../lib/api.js";
import { card, heading, page, query } from "../lib/components.js";
import { field, form } from "../lib/controls.js";
import { h } from "../lib/dom.js";

/** The page that was asked for, so long as it is one of this service's. */
function destination() {
  const next = query.get("next") ?? "";
  return location.origin + (next.startsWith("/") ? next : "/");
}

page(async () => {
  const key = h("input", { type: "password", required: true, autofocus: true, autocomplete: "current-password", pattern: "\\s*[!-~]+\\s*" });
  const button = h("button.primary", "Sign in");
  async function run() {
    await signIn(key.value.trim());
    location.replace(destination());
  }
  const help = h("p.muted", "No key? Ask an admin, or run ", h("code", "boostyard keys create"), " on the service's machine.");
  return h("div.stack.narrow", heading("Sign in", "Use a key with the read, write or admin role."), card(null, form({ button, run }, field("API key", key), button)), help);
});
