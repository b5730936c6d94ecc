// The tags and the description of a job or a model.
import { ApiError, canWrite, navigate, send, withQuery } from "./api.js";
import { action, ask, field } from "./controls.js";
import { h } from "./dom.js";

const asText = ([key, value]) => `${key}=${value}`;

/** Each tag links to the others of `section`, "jobs" or "models", that have it. */
export const tagLinks = (section, { tags }) =>
  Object.entries(tags).map(asText).map((tag) => h("a.badge.plain", { href: withQuery(`/${section}`, { search: tag }) }, tag));

export function tagsLine(section, item) {
  const isBare = !item.description && !Object.keys(item.tags).length;
  const edit = canWrite && action(isBare ? "Add tags or a description" : "Edit tags", () => editTags(section, item), "quiet");
  return h("div.actions", item.description && h("p.description", item.description), tagLinks(section, item), edit);
}

/** The form's `fields`, and `read()`, which gives a request's `tags` and `description`. */
export function tagFields({ tags = {}, description = "" }) {
  const lines = h("textarea", { name: "tags", rows: 3, spellcheck: "false", value: Object.entries(tags).map(asText).join("\n") });
  const text = h("textarea", { name: "description", rows: 3, value: description });
  const untouched = lines.value; // A tag may hold what a line cannot.
  return {
    fields: [field("Tags", lines, "One to a line, as in commit=4f2a9c1."), field("Description", text)],
    read: () => ({ tags: lines.value === untouched ? tags : parseTags(lines.value), description: text.value }),
  };
}

const refusal = (message) => new ApiError(422, { detail: message, errors: [{ message, field: "tags" }] });

function parseTags(text) {
  const pairs = text.split("\n").filter((line) => line.trim()).map((line) => {
    const [, key, value] = line.match(/^([^=]*)=?(.*)$/);
    if (!key.trim()) throw refusal(`The tag “${line}” needs a name before its “=”.`);
    return [key.trim(), value.trim()];
  });
  const repeated = pairs.find(([key], at) => pairs.findIndex(([other]) => other === key) < at);
  if (repeated) throw refusal(`The tag “${repeated[0]}” is given twice. Remove or rename one.`);
  return Object.fromEntries(pairs);
}

function editTags(section, item) {
  const { fields, read } = tagFields(item);
  return ask("Tags and description", fields, "Save", async () => {
    // Only the changes are sent, so that those made elsewhere meanwhile stay.
    const { tags, description } = read();
    const [before, after] = [item.tags, tags].map((each) => new Map(Object.entries(each)));
    const changed = [...before.keys(), ...after.keys()].filter((key) => before.get(key) !== after.get(key));
    const changes = Object.fromEntries(changed.map((key) => [key, after.get(key) ?? null]));
    await send("PATCH", `/v1/${section}/${item.id}`, { tags: changes, description: description === item.description ? null : description });
    await navigate();
  });
}
