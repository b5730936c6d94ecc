// A page, and the parts of one that only show things.
import { canWrite, keepFresh } from "./api.js";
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
    const [, first, within] = location.pathname.split("/");
    const section = within || location.search ? first : ""; // Never back to this very page.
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
    return control?.closest(".field, label")?.querySelector(":scope > span")?.textContent;
  };
  const sentences = items.map(({ message }) => prose(message.replace(/`([^`]+)`/g, (code, name) => (labelOf(name) ? `“${labelOf(name)}”` : code))));
  return h("div.notice.bad", { role: "alert" }, sentences.length > 1 ? h("ul", sentences.map((each) => h("li", each))) : sentences);
}

/** Big figures: [[label, value], ...]. */
export const figures = (pairs) => h("dl.figures", pairs.map(([label, value]) => h("div", h("dt", label), h("dd", value))));

/** Names and values: [[label, value], ...]. */
export const facts = (pairs) => h("dl.facts", pairs.map(([label, value]) => [h("dt", label), h("dd", value)]));
