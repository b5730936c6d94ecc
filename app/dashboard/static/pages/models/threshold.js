// The probability above which a model of two classes gives the positive label, and a dialog that sets another.
import { canWrite, navigate, path, send } from "../../lib/api.js";
import { action, ask, field, select } from "../../lib/controls.js";
import { fill, h } from "../../lib/dom.js";
import { number } from "../../lib/format.js";
import { referenceTo } from "../../lib/links.js";

const METRICS = [["F1", "F1"], ["Accuracy", "accuracy"], ["BalancedAccuracy", "balanced accuracy"], ["MCC", "MCC"], ["TotalF1", "total F1"]];

const thresholdOf = (model) => model.threshold ?? 0.5;

/** Nothing, unless the model has two classes. */
export function thresholdLine(model) {
  if (model.output !== "binary") return null;
  const rule = h("p.muted", `A row is labelled “${model.positive_label}” if its probability is above the threshold of `, h("strong", `${number(100 * thresholdOf(model), 4)}%`), ".");
  return h("div.actions", rule, canWrite && action("Set a threshold", () => setThreshold(model)));
}

function setThreshold(model) {
  const input = (name, value, more) => h("input", { name, value, type: "number", step: "any", min: 0.0001, required: true, ...more });
  const share = input("threshold", Number((100 * thresholdOf(model)).toPrecision(4)), { max: 99.9999 });
  const [falsePositive, falseNegative] = [input("threshold.false_positive", 1), input("threshold.false_negative", 1)];
  const label = `“${model.positive_label}”`;
  // Each way has its title, its fields and the threshold that it sends.
  const typed = ["A probability", field("Threshold, in percent", share), () => Number((share.valueAsNumber / 100).toPrecision(12))];
  const measured = [
    ...METRICS.map(([metric, words]) => [`The highest ${words} on the eval rows`, null, () => metric]),
    [
      "The lowest cost on the eval rows",
      [field(`Cost of a wrong ${label}`, falsePositive), field(`Cost of a missed ${label}`, falseNegative)],
      () => ({ false_positive: falsePositive.valueAsNumber, false_negative: falseNegative.valueAsNumber }),
    ],
  ];
  const ways = model.job_id && model.metrics.eval ? [typed, ...measured] : [typed];
  const fields = h("div.stack", typed[1]);
  const way = select(ways.map(([title]) => title), { onchange: () => fill(fields, ways[way.selectedIndex][1]) });
  const consequence = `This adds a new version of ${model.name}, with the same trees. ${referenceTo(model)} stays as it is, and no alias moves until you promote the new one.`;
  const latest = !["pending", "rejected"].includes(model.gate) && ` Requests for ${model.name} with no version or alias get the new one at once.`;
  async function run() {
    const added = await send("POST", path`/v1/models/${model.id}/threshold`, { threshold: ways[way.selectedIndex][2]() });
    await navigate(path`/models/${referenceTo(added)}` + location.search);
  }
  return ask("Set a threshold", [h("p.notice.plain", consequence, latest), ways.length > 1 && field("Choose it by", way), fields], "Add the version", run);
}
