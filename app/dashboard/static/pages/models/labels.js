// How a model is named and summed up wherever it is listed.
import { path } from "../../lib/api.js";
import { badge } from "../../lib/components.js";
import { h } from "../../lib/dom.js";
import { number } from "../../lib/format.js";
import { referenceTo } from "../datasets/listing.js";

export const modelLink = (model) => h("a", { href: path`/models/${referenceTo(model)}` }, referenceTo(model));

export const aliasBadges = (model) => h("span.badges", model.aliases.map((alias) => badge(alias, "good")));

export function taskOf(model) {
  if (model.classes) return `${model.classes.length} classes`;
  return model.loss_function === "CrossEntropy" ? "probability" : "regression";
}

export function mainScore(model) {
  const loss = model.loss_function;
  const heldOut = model.metrics.eval?.[loss];
  if (heldOut != null) return [h("span.muted", `${loss} `), number(heldOut, 4)];
  return h("span.muted", `${loss} ${number(model.metrics.learn?.[loss], 4)} on training rows`);
}
