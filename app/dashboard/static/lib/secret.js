// Showing a secret that the service gives only once.
import { ask, snippet } from "./controls.js";
import { h } from "./dom.js";

/** Resolves when the dialog is closed. Until then, the browser asks before it leaves or reloads the page. */
export async function showSecret(title, explanation, secret, ...more) {
  const hold = (event) => event.preventDefault();
  addEventListener("beforeunload", hold);
  await ask(title, [h("p", explanation), h("div.secret", snippet(secret)), more]);
  removeEventListener("beforeunload", hold);
}
