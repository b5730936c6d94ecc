// A schedule's training options, to read and to edit.
import { parseJson } from "../../lib/api.js";
import { field } from "../../lib/controls.js";
import { h } from "../../lib/dom.js";
import { settingText } from "../jobs/settings.js";

export function optionList(options) {
  const items = Object.entries(options).map(([name, value]) => h("li", h("code", name), " ", settingText(value)));
  return items.length ? h("ul.options", items) : "The defaults";
}

function valueOf(text) {
  try {
    return parseJson(text);
  } catch {
    return text;
  }
}

/** Text needs quotes only if it would be read back as something else. */
const textOf = (value) => (typeof value === "string" && valueOf(value.trim()) === value && !value.includes("\n") ? value : JSON.stringify(value));

/** The form's `field`, and `read()`, which gives a job's `params`. */
export function optionsField(current = {}) {
  const lines = Object.entries(current).map(([name, value]) => `${name}=${textOf(value)}`);
  const control = h("textarea", { name: "job.params", rows: Math.max(3, lines.length + 1), spellcheck: "false", placeholder: "The defaults", value: lines.join("\n") });
  function read() {
    const options = new Map();
    for (const line of control.value.split("\n").filter((each) => each.trim())) {
      const [, name, text] = line.trim().match(/^(\w+)\s*=\s*(.+)$/) ?? [];
      if (!name) throw new Error(`“Training options”: write “${line.trim()}” as a name and a value, as in depth=8.`);
      if (options.has(name)) throw new Error(`“Training options”: ${name} is given twice. Remove one.`);
      options.set(name, valueOf(text));
    }
    return Object.fromEntries(options);
  }
  return { field: field("Training options", control, 'One to a line, as in depth=8 or ignored_features=["zip"].'), read };
}
