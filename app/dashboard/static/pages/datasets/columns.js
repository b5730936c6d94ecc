// A dataset's columns: type, missing share and distribution. Changing types makes a new version.
import { canWrite, get, navigate, path, send } from "../../lib/api.js";
import { card } from "../../lib/components.js";
import { action, form, select } from "../../lib/controls.js";
import { fill, h } from "../../lib/dom.js";
import { brief, count, number, percent, prose } from "../../lib/format.js";
import { referenceTo } from "../../lib/links.js";
import { table, tableRow } from "../../lib/tables.js";
import { TYPES, howItWasRead, spellingOptions } from "./reading.js";

export async function columnsCard(dataset) {
  const changes = new Map();
  const summary = h("span");
  const spellings = spellingOptions();
  const save = h("button.primary", "Save as a new version");
  async function run() {
    const retyped = await send("POST", path`/v1/datasets/${dataset.id}/retype`, { column_types: Object.fromEntries(changes), ...spellings.values() });
    await navigate(path`/datasets/${referenceTo(retyped)}`);
  }
  const pending = h("div.pending", { hidden: true }, summary, save);
  const fold = h("details", { hidden: true }, h("summary", "How the values are spelt"), spellings.element);

  function typeChoice(column) {
    const onchange = ({ target }) => {
      if (target.value === column.type) changes.delete(column.name);
      else changes.set(column.name, target.value);
      fill(summary, [...changes].map(([name, type]) => `${name} becomes ${type}`).join(", "), ".");
      pending.hidden = fold.hidden = !changes.size;
    };
    return select(TYPES, { value: column.type, disabled: !canWrite, "aria-label": `Type of ${column.name}`, autocomplete: "off", onchange });
  }

  const columns = [
    { title: "Name", cell: (column) => h("strong.clipped", { title: column.name }, column.name) },
    { title: "Type", cell: (column) => [typeChoice(column), h("small.muted.wraps", prose(column.reason))] },
    { title: "Missing", numeric: true, cell: (column) => (column.missing ? percent(column.missing / dataset.rows) : h("span.muted", "none")) },
    { title: "Distinct", numeric: true, cell: (column) => [column.distinct_is_estimate && "about ", column.distinct != null && count(column.distinct)] },
    { title: "Distribution", cell: (column) => column.type !== "embedding" && bars(column) },
    { title: "Values", cell: (column) => h("span.muted", inWords(column)) },
  ];
  const shown = table(columns, []);
  const body = shown.querySelector("tbody");
  async function showMore() {
    const after = body.rows.length;
    const { items, next } = await get(path`/v1/datasets/${dataset.id}/distributions`, { after });
    body.append(...items.map((shape, index) => tableRow(columns, { ...dataset.columns[after + index], shape })));
    more.hidden = next == null;
  }
  const more = action("Show more columns", showMore);
  await showMore();
  return card("Columns", canWrite && h("p.muted", "If a type is wrong, change it here: a code such as a postcode should be categorical, and sentences should be text."), howItWasRead(dataset), form({ button: save, run }, shown, more, fold, pending));
}

const edge = (value) => (typeof value === "string" ? value.replace("T", " ") : number(value, 4).replace(/^(\d),(\d{3})$/, "$1$2"));

function bars(column) {
  const { shape } = column;
  const parts = [...shape.bins, ...shape.values];
  const tallest = Math.max(...parts.map((part) => part.count));
  const name = (part) => part.value ?? (part.low === part.high ? edge(part.low) : `${edge(part.low)} to ${edge(part.high)}`);
  const bar = (part) => h("span", { title: `${name(part)}: ${percent(part.count / shape.counted)}` },
    part.count > 0 && h("i", { style: { height: `${(100 * part.count) / tallest}%` } }));
  return h(shape.values.length ? "div.bars.categories" : "div.bars", { role: "img", "aria-label": inWords(column) }, parts.map(bar));
}

function inWords({ type, vector_length: length, shape: { bins, values, counted } }) {
  if (type === "embedding" && counted) return length ? `Vectors of length ${count(length)}` : "Vectors of uneven length";
  if (bins.length) return `${edge(bins[0].low)} to ${edge(bins.at(-1).high)}${type === "text" ? " words" : ""}`;
  return values.slice(0, 3).map((each) => `${brief(each.value)} (${percent(each.count / counted)})`).join(" · ");
}
