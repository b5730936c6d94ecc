// Form fields made from the properties of a JSON schema.
import { parseJson } from "../../lib/api.js";
import { select } from "../../lib/controls.js";
import { fill, h } from "../../lib/dom.js";
import { prose } from "../../lib/format.js";

let lists = 0;

/**
 * A labelled control for the request's field at `address`, such as "params.depth". `read()` gives its value, or
 * undefined while it is left alone. With `choices`, those are the values to pick from, or to tick for a list.
 */
export function schemaField(address, schema, value, choices) {
  const forms = (schema.anyOf ?? [schema]).filter((form) => form.type !== "null");
  const { control, read } = controlFor(forms, value, choices);
  const name = address.split(".").at(-1);
  const error = h("small.error");
  const help = h("small.muted", { id: `help-${address}` }, prose(schema.description));
  for (const [key, text] of [["name", address], ["aria-label", name], ["aria-describedby", help.id]]) control.setAttribute(key, text);
  const element = h(control.matches("input, select") ? "label.field" : "div.field", h("span", name), control, suggestions(control, schema), error, help);

  /** Show what the field comes to when it is left alone. */
  function suggest(resolved) {
    const fallback = resolved ?? schema.default;
    const text = fallback == null ? "" : textOf(fallback);
    if (control.matches("select")) fill(control.options[0], text ? `Default: ${text}` : "Default");
    else control.placeholder = text;
  }
  function complain(messages) {
    fill(error, prose(messages.join(" ")));
    control.setAttribute("aria-invalid", messages.length > 0);
  }
  suggest();
  return { address, name, element, control, read, suggest, complain };
}

/** A list that offers a schema's examples as the user types, if it has any. */
export function suggestions(control, schema) {
  const examples = [schema, ...(schema.anyOf ?? []), schema.items].find((form) => form?.examples)?.examples;
  if (!examples || !control.matches("input")) return null;
  const id = `examples-${++lists}`;
  control.setAttribute("list", id);
  return h("datalist", { id }, examples.map((example) => h("option", { value: example })));
}

function textOf(value) {
  if (Array.isArray(value) && !value.some((item) => String(item).includes(","))) return value.join(", ");
  return typeof value === "object" ? JSON.stringify(value) : String(value);
}

function controlFor(forms, value, choices) {
  const [first] = forms;
  if (choices && first.type === "array") return tickBoxes(choices, [value ?? []].flat());
  const fixed = first.type === "boolean" ? [true, false] : first.enum;
  const values = choices ?? (forms.length === 1 ? fixed : undefined);
  if (values) return oneOf(values, value);
  const control = h("input", { value: value == null ? "" : textOf(value), autocomplete: "off", spellcheck: "false" });
  const untouched = control.value; // Its text may stand for another value too, as the label "007" does for 7.
  return { control, read: () => (untouched && control.value === untouched ? value : parse(control.value.trim(), forms)) };
}

function oneOf(values, value) {
  const all = value == null || values.includes(value) ? values : [...values, value];
  const control = select(["", ...all.map(textOf)], { value: value == null ? "" : textOf(value) });
  return { control, read: () => all[control.selectedIndex - 1] };
}

export function tickBoxes(choices, ticked) {
  const all = [...new Set([...choices, ...ticked])];
  const boxes = all.map((choice) => h("input", { type: "checkbox", checked: ticked.includes(choice) }));
  const control = h("div.ticks", { role: "group" }, boxes.map((box, index) => h("label", box, " ", String(all[index]))));
  const read = () => (boxes.some((box) => box.checked) ? all.filter((_, index) => boxes[index].checked) : undefined);
  return { control, read };
}

/** A BigInt for an integer that a double would round. */
export const exactNumber = (text) => (/^[+-]?\d+$/.test(text) && !Number.isSafeInteger(Number(text)) ? BigInt(text) : Number(text));

/** Text that fits none of the forms is sent as it is, so that the service says what is wrong with it. */
function parse(text, forms) {
  if (!text) return undefined;
  const allows = (...types) => forms.find((form) => types.includes(form.type));
  if (/^[[{]/.test(text) && allows("array", "object")) {
    try {
      return parseJson(text);
    } catch {
      return text;
    }
  }
  if (allows("number", "integer") && Number.isFinite(Number(text))) return exactNumber(text);
  if (allows("array") && !allows("string")) return text.split(",").map((item) => parse(item.trim(), [allows("array").items])).filter((item) => item !== undefined);
  return text;
}
