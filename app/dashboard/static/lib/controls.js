// Buttons, forms and dialogs. Each acts once at a time, and says why it failed.
import { problem } from "./components.js";
import { fill, h } from "./dom.js";

/** Run `work` unless `button` is busy. It is not disabled meanwhile, since it would lose the keyboard's focus. */
async function once(button, work) {
  if (button.ariaDisabled === "true") return;
  button.ariaDisabled = true;
  try {
    await work();
  } finally {
    button.ariaDisabled = null;
  }
}

/** A button that is busy while `run` runs, and shows why it failed. `kind` is "primary", "danger" or "quiet". */
export function action(label, run, kind) {
  const onclick = () => once(button, run).catch((error) => ask(`${label} failed`, problem(error)));
  const button = h(kind ? `button.${kind}` : "button", { type: "button", onclick }, label);
  return button;
}

/**
 * A form whose submit `button`, one of its `children`, is busy while `run` runs. A refusal is shown in `failure`, or else
 * just above the button, and what was typed stays. Give each control the `name` of its field in the request.
 */
export function form({ button, run, failure }, ...children) {
  const slot = failure ?? h("div.stack");
  function onsubmit(event) {
    event.preventDefault();
    once(button, () => (fill(slot), run())).catch((error) => {
      fill(slot, problem(error, element));
      slot.scrollIntoView({ block: "nearest" });
    });
  }
  const element = h("form.stack", { onsubmit }, children);
  if (!failure) [...element.children].find((child) => child.contains(button)).before(slot);
  return element;
}

/**
 * A modal question. Choosing `confirmLabel` calls `run`, and the dialog stays open if that fails. Resolves to what `run`
 * gave, or to false if the dialog was dismissed. With no `confirmLabel` it only informs.
 */
export function ask(title, content, confirmLabel, run = () => true) {
  let answer = false;
  const button = confirmLabel && h(/^(Delete|Remove|Revoke)\b/.test(confirmLabel) ? "button.primary.danger" : "button.primary", confirmLabel);
  const dismiss = h("button", { type: "button", onclick: () => dialog.close() }, button ? "Never mind" : "Close");
  let running = Promise.resolve();
  const confirm = () => (running = (async () => {
    answer = (await run()) ?? true;
    dialog.close();
  })());
  const parts = [h("h2", title), content, h("div.actions", button, dismiss)];
  const dialog = h("dialog", { "aria-label": title }, button ? form({ button, run: confirm }, parts) : h("div.stack", parts));
  document.body.append(dialog);
  dialog.showModal();
  // With nothing to fill in, the focus could fall on the confirming button, and a second Enter would press it unread.
  if (button && !dialog.querySelector("input, select, textarea")) dismiss.focus({ preventScroll: true });
  return new Promise((resolve, reject) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      // Closing does not call back a request that is on its way, so its outcome still counts.
      if (button?.ariaDisabled) running.then(() => resolve(answer), reject);
      else resolve(answer);
    });
  });
}

export const field = (label, control, help) => h("label.field", h("span", label), control, help && h("small.muted", help));

/** `options` are values, or [value, text] pairs. */
export function select(options, attributes = {}) {
  const pairs = options.map((option) => (Array.isArray(option) ? option : [option, option]));
  return h("select", attributes, pairs.map(([value, text]) => h("option", { value }, text)));
}

export function snippet(text) {
  const shown = h("pre", { tabindex: 0 }, text);
  const outcome = h("span.muted", { role: "status" });
  async function copy() {
    getSelection().selectAllChildren(shown);
    await navigator.clipboard?.writeText(text); // It exists only on HTTPS and loopback.
    fill(outcome, navigator.clipboard ? "Copied" : "Selected: copy it with the keyboard");
  }
  return h("div.snippet", shown, h("div.actions", action("Copy", copy), outcome));
}
