// The parts that pages are built from.
import { get } from "./api.js";
import { fill, h } from "./dom.js";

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
    fill(main, empty(title, error.message, h("a.button", { href: `/${section}` }, `Back to ${section || "the start"}`)));
    if (error.status === undefined) throw error;
  }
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
  build().then(
    (content) => fill(slot, content),
    (error) => {
      fill(slot, problem(error));
      if (error.status === undefined) throw error;
    },
  );
  return slot;
}

const TONES = {
  succeeded: "good", promoted: "good", active: "good", running: "busy", pending: "busy",
  failed: "bad", rejected: "warning", paused: "warning",
};

export const badge = (text, tone = TONES[text] ?? "plain") => h(`span.badge.${tone}`, text);

export const warnings = (sentences) => sentences.map((sentence) => h("p.notice.warning", sentence));

export function problem(error) {
  const several = error.errors?.length > 1;
  return h("div.notice.bad", { role: "alert" }, several ? h("ul", error.errors.map((each) => h("li", each.message))) : error.message);
}

/** Big figures: [[label, value], ...]. */
export const figures = (pairs) => h("dl.figures", pairs.map(([label, value]) => h("div", h("dt", label), h("dd", value))));

/** Names and values: [[label, value], ...]. */
export const facts = (pairs) => h("dl.facts", pairs.map(([label, value]) => [h("dt", label), h("dd", value)]));

/** A column is {title, cell(item), numeric}. */
export function table(columns, items) {
  const head = columns.map((column) => h(column.numeric ? "th.numeric" : "th", { scope: "col" }, column.title));
  const body = h("tbody", items.map((item) => tableRow(columns, item)));
  return h("div.scrolls", { tabindex: 0 }, h("table", h("thead", h("tr", head)), body));
}

export const tableRow = (columns, item) =>
  h("tr", columns.map((column) => h(column.numeric ? "td.numeric" : "td", column.cell(item))));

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

/** A button that is busy while `run` runs, and shows why it failed. `kind` is "primary", "danger" or "quiet". */
export function action(label, run, kind) {
  const onclick = async () => {
    button.disabled = true;
    try {
      await run();
    } catch (error) {
      await ask(`${label} failed`, problem(error));
    } finally {
      button.disabled = false;
    }
  };
  const button = h(kind ? `button.${kind}` : "button", { type: "button", onclick }, label);
  return button;
}

/** A modal question. Resolves to whether `confirmLabel` was chosen; without one it only informs. */
export function ask(title, content, confirmLabel) {
  const confirm = confirmLabel && h("button.primary", { value: "yes" }, confirmLabel);
  const buttons = h("div.actions", confirm, h("button", { value: "no", formnovalidate: true }, confirm ? "Never mind" : "Close"));
  const dialog = h("dialog", { "aria-label": title }, h("form.stack", { method: "dialog" }, h("h2", title), content, buttons));
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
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
  // The clipboard exists only on HTTPS and loopback; elsewhere the text can still be selected.
  const copy = navigator.clipboard && action("Copy", () => navigator.clipboard.writeText(text), "quiet");
  return h("div.snippet", h("pre", { tabindex: 0 }, text), copy);
}
