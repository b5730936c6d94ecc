// How a model is named and summed up wherever it is listed.
import { path } from "../../lib/api.js";
import { badge } from "../../lib/components.js";
import { h } from "../../lib/dom.js";
import { referenceTo } from "../../lib/links.js";
import { metricMeaning, metricValue } from "../../lib/metrics.js";
import { taskName } from "./outputs.js";

export const modelLink = (model) => h("a", { href: path`/models/${referenceTo(model)}` }, referenceTo(model));

export const aliasBadges = (model) => h("span.badges", model.aliases.map((alias) => badge(alias, "good")));

export const taskOf = (model) => (model.classes ? `${model.classes.length} classes` : taskName(model));

export function mainScore({ metrics, loss_function: loss, params, target }) {
  // Not every loss can be measured.
  const metric = loss in (metrics.learn ?? {}) ? loss : params.eval_metric;
  const [heldOut, learned] = [metrics.eval?.[metric], metrics.learn?.[metric]];
  if (heldOut == null && learned == null) return h("span.muted", "Not measured");
  const title = metricMeaning(metric, target);
  if (heldOut != null) return h("span", { title }, h("span.muted", `${metric} `), metricValue(metric, heldOut));
  return h("span.muted", { title }, `${metric} ${metricValue(metric, learned)} on training rows`);
}
