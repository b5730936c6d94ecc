// The parts that pages are built from.
import { canWrite, get, keepFresh } from "./api.js";
import { fill, h } from "./dom.js";
import { prose } from "./format.js";

/** The last part of the page's address, and its query. */
export const reference = decodeURIComponent(location.pathname.split("/").at(-1));
export const query = new URLSearchParams(location.search);

/** Show what `build` returns as the page, or else why it could not be built. */
export async function page(build) {
  const main = document.getElementById("page");
  try {
    fill(main, await build());
  } catch (error) {
    const section = location.pathname.split("/")[1];
    const title = error.status === 404 ? "Not found" : "This page could not be shown";
    fill(main, empty(title, prose(error.message), h("a.button", { href: `/${section}` }, `Back to ${section || "the start"}`)));
    if (error.status === undefined) throw error;
  }
}

/** A page that only changes things. */
export function writersPage(build) {
  const refusal = () => empty("Your key can only read", "This page needs a key with the write role.", h("a.button", { href: "/" }, "Back to the start"));
  return page(canWrite ? build : refusal);
}

export function heading(title, subtitle, ...actions) {
  document.title = `${title} · Boostyard`;
  return h("div.heading", h("div", h("h1", title), subtitle && h("p.muted", subtitle)), h("div.actions", actions));
}

export const card = (title, ...children) => h("section.card", title && h("h2", title), children);

export const empty = (title, advice, ...actions) =>
  h("div.empty", h("h2", title), h("p.muted", advice), h("div.actions", actions));

/** Filled with what `build` returns once that is ready, without holding up the rest of the page. */
export function later(build) {
  const slot = h("div.stack", h("p.loading", { role: "status" }, "Loading…"));
  build().then((content) => fill(slot, content), showIn(slot));
  return slot;
}

/** Run `step` every few `seconds` until it returns false. If it fails, `slot` says why. */
export const follow = (seconds, step, slot) => keepFresh(seconds, step).catch(showIn(slot));

const showIn = (slot) => (error) => {
  fill(slot, problem(error));
  if (error.status === undefined) throw error; // A fault of the page, which the console should show too.
};

/** A function that calls `draw` when its arguments are not what they were the last time. */
export function onChange(draw) {
  let drawn;
  return (...parts) => {
    const state = JSON.stringify(parts);
    if (state !== drawn) draw();
    drawn = state;
  };
}

const TONES = {
  succeeded: "good", promoted: "good", active: "good", running: "busy", pending: "busy",
  failed: "bad", rejected: "warning", paused: "warning",
};

export const badge = (text, tone = TONES[text] ?? "plain") => h(`span.badge.${tone}`, text);

export const warnings = (sentences) => sentences.map((sentence) => h("p.notice.warning", prose(sentence)));

/** Why a request failed. The controls of `form` that it names are marked, and called by their labels. */
export function problem(error, form) {
  const controls = new Map([...(form?.querySelectorAll("[name]") ?? [])].map((control) => [control.getAttribute("name"), control]));
  const items = error.errors?.length ? error.errors : [error];
  for (const [name, control] of controls) control.ariaInvalid = items.some(({ field }) => `${field}.`.startsWith(`${name}.`));
  const labelOf = (name) => {
    const control = controls.get(name) ?? [...controls].find(([each]) => each.endsWith(`.${name}`))?.[1];
    return control?.closest(".field")?.firstChild.textContent;
  };
  const sentences = items.map(({ message }) => prose(message.replace(/`([^`]+)`/g, (code, name) => (labelOf(name) ? `“${labelOf(name)}”` : code))));
  return h("div.notice.bad", { role: "alert" }, sentences.length > 1 ? h("ul", sentences.map((each) => h("li", each))) : sentences);
}

/** Big figures: [[label, value], ...]. */
export const figures = (pairs) => h("dl.figures", pairs.map(([label, value]) => h("div", h("dt", label), h("dd", value))));

/** Names and values: [[label, value], ...]. */
export const facts = (pairs) => h("dl.facts", pairs.map(([label, value]) => [h("dt", label), h("dd", value)]));

/** A column is {title, cell(item), numeric}, or false to leave it out. On a phone each row becomes a list, so that no cell is out of sight. */
export function table(columns, items) {
  const head = columns.filter(Boolean).map((column) => h(column.numeric ? "th.numeric" : "th", { scope: "col" }, column.title));
  const body = h("tbody", items.map((item) => tableRow(columns, item)));
  return h("div.scrolls", { tabindex: 0 }, h("table.stacks", h("thead", h("tr", head)), body));
}

/** Rows of data, which keep their columns on any screen and scroll sideways. */
export function dataTable(columns, items) {
  const shown = table(columns, items);
  shown.firstChild.className = "data";
  return shown;
}

export function tableRow(columns, item) {
  const titleOf = ({ title }) => (title.className === "unseen" ? null : [title].flat().map((part) => part.textContent ?? part).join(""));
  const cell = (column) => h(column.numeric ? "td.numeric" : "td", { "data-title": titleOf(column) }, h("div", column.cell(item)));
  return h("tr", columns.filter(Boolean).map(cell));
}

/** The column of each row's buttons. */
export const actionsColumn = (cell) => ({ title: h("span.unseen", "Actions"), numeric: true, cell });

/** A table of one of the API's lists, fetched a page at a time. */
export async function pagedTable(address, filters, columns, whenEmpty) {
  const fetchPage = (after) => get(address, { ...filters, limit: 50, after });
  let last = await fetchPage(null);
  if (!last.items.length) return whenEmpty;
  const shown = table(columns, last.items);
  const more = action("Show more", async () => {
    last = await fetchPage(last.next);
    shown.querySelector("tbody").append(...last.items.map((item) => tableRow(columns, item)));
    more.hidden = last.next == null;
  });
  more.hidden = last.next == null;
  return h("div.stack", shown, more);
}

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
  const button = confirmLabel && h("button.primary", confirmLabel);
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
