// A metric's value as people read it, in one unit on every page. A metric is given as written: "NDCG:top=10".
import { get } from "./api.js";
import { plain } from "./charts.js";
import { capitalised, number } from "./format.js";

const SCALES = new Map(Object.entries(await get("/v1/metrics")));
const TO_PERCENT = { share: 100, percent: 1 };

export const metricName = (metric) => metric.split(":")[0];

/** The text of one of its parameters, or undefined. */
export function metricParameter(metric, name) {
  const pairs = metric.slice(metricName(metric).length + 1).split(";").map((pair) => pair.split("=").map((part) => part.trim()));
  return new Map(pairs).get(name);
}

/** Its {unit, larger_is_better}. Neither is known of a plug-in. */
const scaleOf = (metric) => SCALES.get(metricName(metric)) ?? {};

/** "12.35%" or "0.3012". It also suits a difference between two values, or their standard deviation. */
export function metricValue(metric, value, digits = 4) {
  if (value == null) return number(value);
  const { unit, larger_is_better: larger } = scaleOf(metric);
  if (unit in TO_PERCENT) return `${number(TO_PERCENT[unit] * value, digits)}%`;
  // A score such as R2 is at most 1, so this little of it is a rounding error.
  return number(larger && Math.abs(value) < 1e-8 ? 0 : value, digits);
}

/** A chart's axis for the metric's values: its title, and the layout that gives them their unit. */
export function metricAxis(metric) {
  const formats = { share: { tickformat: ".4~p", hoverformat: ".4~p" }, percent: { ticksuffix: "%" } };
  return { title: plain(metric), layout: { hoverformat: ",.5~r", ...formats[scaleOf(metric).unit] } };
}

/** "lower is better", or null for a plug-in, unless `larger` comes from a reply. */
export function metricDirection(metric, larger = scaleOf(metric).larger_is_better) {
  return larger == null ? null : `${larger ? "higher" : "lower"} is better`;
}

/** For a table's column: "AUC (higher is better)". */
export function metricTitle(metric, larger) {
  const direction = metricDirection(metric, larger);
  return direction ? `${metric} (${direction})` : metric;
}

/** "In units of price, lower is better": what its value alone does not say. `target` is one name or several. */
export function metricMeaning(metric, target, larger) {
  const of = typeof target === "string" && target ? target : `the target${Array.isArray(target) ? "s" : ""}`;
  const units = { target: `in units of ${of}`, target_squared: `in squared units of ${of}`, nats: "in nats" };
  const words = [units[scaleOf(metric).unit], metricDirection(metric, larger)];
  return capitalised(words.filter(Boolean).join(", "));
}
