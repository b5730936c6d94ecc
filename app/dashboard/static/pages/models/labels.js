// How a model is named and summed up wherever it is listed.
import { path } from "../../lib/api.js";
import { badge } from "../../lib/components.js";
import { h } from "../../lib/dom.js";
import { number } from "../../lib/format.js";
import { referenceTo } from "../datasets/listing.js";
import { taskName } from "./outputs.js";

export const modelLink = (model) => h("a", { href: path`/models/${referenceTo(model)}` }, referenceTo(model));

export const aliasBadges = (model) => h("span.badges", model.aliases.map((alias) => badge(alias, "good")));

export const taskOf = (model) => (model.classes ? `${model.classes.length} classes` : taskName(model));

export function mainScore(model) {
  // Not every loss can be measured.
  const loss = model.loss_function in (model.metrics.learn ?? {}) ? model.loss_function : model.params.eval_metric;
  const heldOut = model.metrics.eval?.[loss];
  if (heldOut != null) return [h("span.muted", `${loss} `), number(heldOut, 4)];
  return h("span.muted", `${loss} ${number(model.metrics.learn?.[loss], 4)} on training rows`);
}
