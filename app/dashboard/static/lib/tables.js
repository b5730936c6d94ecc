// Tables, and the API's lists as tables.
import { get } from "./api.js";
import { action } from "./controls.js";
import { h } from "./dom.js";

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
