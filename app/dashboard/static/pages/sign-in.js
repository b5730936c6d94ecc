import { signIn } from "../lib/api.js";
import { card, field, heading, page, problem, query } from "../lib/components.js";
import { fill, h } from "../lib/dom.js";

/** The page that was asked for, so long as it is one of this service's. */
function destination() {
  const next = query.get("next") ?? "";
  return location.origin + (next.startsWith("/") ? next : "/");
}

page(async () => {
  const key = h("input", { type: "password", required: true, autofocus: true, autocomplete: "current-password", pattern: "\\s*[!-~]+\\s*" });
  const refusal = h("div.stack");
  async function onsubmit(event) {
    event.preventDefault();
    try {
      await signIn(key.value.trim());
      location.replace(destination());
    } catch (error) {
      fill(refusal, problem(error));
    }
  }
  const form = h("form.stack", { onsubmit }, field("API key", key), refusal, h("button.primary", "Sign in"));
  const help = h("p.muted", "No key? Ask an admin, or run ", h("code", "boostyard keys create"), " on the service's machine.");
  return h("div.stack.narrow", heading("Sign in", "Use a key with the read, write or admin role."), card(null, form), help);
});
