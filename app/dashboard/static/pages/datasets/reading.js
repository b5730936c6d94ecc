// How a file is read: the controls that override what is found, and a line that says what was.
import { field, select } from "../../lib/controls.js";
import { fill, h } from "../../lib/dom.js";

export const TYPES = ["numeric", "categorical", "datetime", "text", "embedding"];

const FOUND = ["", "Find it"];
const SEPARATORS = [[",", "Comma"], [";", "Semicolon"], ["\t", "Tab"], ["|", "Bar"]];
const SPELLINGS = ["decimal_mark", "date_order", "first_year", "missing_values"];

const LABELS = {
  separator: "Separator", quoting: "Quoting", encoding: "Encoding", sheet: "Sheet", header: "Header line", decimal_mark: "Decimal mark",
  date_order: "Date order", first_year: "First year", missing_values: "Missing values", column_description: "Column description",
};

function controls() {
  const input = (attributes) => h("input", { placeholder: FOUND[1], autocomplete: "off", ...attributes });
  return {
    separator: [select([FOUND, ...SEPARATORS])],
    quoting: [select([FOUND, ["standard", "Quotes enclose cells"], ["none", "Quotes are only text"]])],
    encoding: [input(), "Such as utf-8, cp1252 or shift_jis."],
    sheet: [input(), "The name of a workbook's sheet."],
    header: [input({ type: "number", min: 0 }), "The line that names the columns, or 0 for none."],
    decimal_mark: [select([FOUND, [".", "Point: 1,234.5"], [",", "Comma: 1.234,5"]])],
    date_order: [select([FOUND, ["DMY", "DMY: 31/12/2024"], ["MDY", "MDY: 12/31/2024"], ["YMD", "YMD: 2024/12/31"]])],
    first_year: [input({ type: "number", min: 1000 }), "The earliest year that two digits stand for."],
    missing_values: [input({ placeholder: "n/k, unknown" }), "More words for missing, in every column."],
    column_description: [h("textarea", { rows: 1, spellcheck: "false" }), "The text of a CatBoost .cd file."],
  };
}

/** The controls of the options with these `names`, or of all. */
export function optionFields(names) {
  const shown = Object.entries(controls()).filter(([name]) => !names || names.includes(name));
  for (const [name, [control]] of shown) control.name = name;
  return {
    element: h("div.fields", shown.map(([name, [control, help]]) => field(LABELS[name], control, help))),
    values: () => Object.fromEntries(shown.map(([name, [control]]) => [name, control.value]).filter(([, value]) => value)),
    /** Adds words to `missing_values`, as a line of CSV. */
    addMissing(words) {
      const [, [control]] = shown.find(([name]) => name === "missing_values");
      control.value = [control.value, ...words.map((word) => `"${word.replaceAll('"', '""')}"`)].filter(Boolean).join(",");
    },
    mark(errors) {
      for (const [name, [control]] of shown) {
        control.setAttribute("aria-invalid", errors.some((error) => error.field === name || error.message.includes(`\`${name}\``)));
      }
    },
  };
}

/** The options of an upload. `settle` opens them for a refusal, with a choice of type for each column that it names. */
export function readOptions() {
  const options = optionFields();
  const types = new Map();
  const typeFields = h("div.fields", { name: "column_types" });
  const typeGroup = h("div.field", { hidden: true }, h("span", "Column types"), typeFields);
  const element = h("details", h("summary", "How to read the file"), h("div.stack", options.element, typeGroup));
  function values() {
    const chosen = [...types].map(([column, control]) => [column, control.value]).filter(([, type]) => type);
    return { ...options.values(), column_types: chosen.length ? JSON.stringify(Object.fromEntries(chosen)) : "" };
  }
  function settle(errors) {
    options.mark(errors);
    for (const { column } of errors) if (column != null && !types.has(column)) types.set(column, select([FOUND, ...TYPES]));
    fill(typeFields, [...types].map(([column, control]) => field(`Type of ${column}`, control)));
    typeGroup.hidden = !types.size;
    element.open = true;
  }
  return { element, values, settle, addMissing: options.addMissing };
}

/** The options of a retyping, whose body is JSON. */
export function spellingOptions() {
  const options = optionFields(SPELLINGS);
  function values() {
    const { missing_values: words, first_year: year, ...others } = options.values();
    return { ...others, first_year: year && Number(year), missing_values: words?.split(",").map((word) => word.trim()) };
  }
  return { element: options.element, values };
}

export function howItWasRead({ format, read_options: used }) {
  const quoted = (value) => (typeof value === "string" ? `“${value}”` : value);
  const inWords = (name, value) => (name === "separator" && new Map(SEPARATORS).get(value)?.toLowerCase()) || (Array.isArray(value) ? value.map(quoted).join(", ") : quoted(value));
  const found = Object.entries(used).filter(([name, value]) => name !== "column_description" && value != null && value.length !== 0);
  return format && h("p.muted", [`Read as ${format}`, ...found.map(([name, value]) => `${LABELS[name].toLowerCase()} ${inWords(name, value)}`)].join(" · "));
}
