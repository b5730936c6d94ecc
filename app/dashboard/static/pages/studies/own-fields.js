// The fields of a study's form that are its kind's own.
import { h } from "../../lib/dom.js";
import { schemaField } from "../jobs/schema-fields.js";

export function ownFields(schemas, request, names) {
  const fields = names.map((name) => {
    const schema = schemas.StudyCreate.properties[name];
    const description = schema.description.replace(/^[\w -]+: (.)/, (_, first) => first.toUpperCase()); // less the kind's name
    return schemaField(name, { ...schema, description }, request[name]);
  });
  return {
    fields,
    element: h("div.fields", fields.map((each) => each.element)),
    read: () => Object.fromEntries(fields.map((each) => [each.name, each.read()])),
  };
}

/** Rows that the user adds and removes. `make(value)` gives {controls, read()}. */
export function growingList(label, make) {
  const list = h("div.stack");
  const rows = new Set();
  const changed = () => list.dispatchEvent(new Event("input", { bubbles: true }));

  function add(value) {
    const row = make(value);
    const onclick = () => {
      rows.delete(row);
      element.remove();
      changed();
    };
    const element = h("div.form-row", h("div.fields", row.controls), h("button.quiet", { type: "button", onclick }, "Remove"));
    rows.add(row);
    return list.appendChild(element);
  }
  function show(values) {
    rows.clear();
    list.replaceChildren();
    values.forEach(add);
  }
  const more = h("button", { type: "button", onclick: () => add().querySelector("input, select").focus() }, label);
  return { element: h("div.stack", list, h("div.actions", more)), show, read: () => [...rows].map((row) => row.read()) };
}

/** The members of an object that a list's rows make. A name that two rows share would silently lose one of them. */
export function byName(pairs, what) {
  const repeated = pairs.find(([name], position) => pairs.findIndex(([other]) => other === name) < position);
  if (repeated) throw new Error(`Two ${what} are named “${repeated[0]}”. Remove or change one.`);
  return pairs.length ? Object.fromEntries(pairs) : undefined;
}
