// From a job or a study to the model that it made.
import { path } from "../../lib/api.js";
import { later } from "../../lib/components.js";
import { h } from "../../lib/dom.js";
import { linkById, lookUp } from "../../lib/links.js";

export function modelButton({ model_id: id }) {
  const open = () => h("a.button.primary", { href: path`/models/${id}` }, "Open the model");
  return id && later(async () => ((await lookUp("models", id)) ? open() : h("p.muted", "Made ", linkById(id))));
}
