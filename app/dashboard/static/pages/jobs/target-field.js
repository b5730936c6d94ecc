// The column that a job predicts, or its several.
import { field, select } from "../../lib/controls.js";
import { fill, h } from "../../lib/dom.js";

/** `show(dataset, target)` offers a dataset's columns. `read()` gives a name, a list of names, or "" for none. */
export function targetField() {
  const list = h("div.stack");
  let columns = [];
  let choices = [];

  function add(chosen) {
    const isFirst = !choices.length;
    const choice = select([], { required: isFirst, name: isFirst && "target" });
    fill(choice, h("option", { value: "" }, isFirst ? "Choose a column…" : "None"),
      columns.map(({ name, type }) => h("option", { value: name, selected: name === chosen }, `${name} (${type})`)));
    choices.push(choice);
    list.append(field(isFirst ? "Column to predict" : `Target ${choices.length}`, choice));
    return choice;
  }
  function show(dataset, target) {
    columns = dataset.columns.filter(({ type }) => type === "numeric" || type === "categorical");
    choices = [];
    fill(list);
    for (const name of [target].flat()) add(name);
  }
  function read() {
    const names = choices.map((choice) => choice.value).filter(Boolean);
    return names.length > 1 ? names : names[0] ?? "";
  }
  const more = h("button", { type: "button", onclick: () => add().focus() }, "Add a target");
  return { element: h("div.stack", list, h("div.actions", more)), show, read };
}
