// What a model can add to its predictions: intervals, or probabilities with its class weights undone.
import { field, select } from "../../lib/controls.js";
import { h } from "../../lib/dom.js";
import { percent } from "../../lib/format.js";
import { weighsClasses } from "./outputs.js";

const LEVELS = [0.5, 0.8, 0.9, 0.95, 0.99];
const USUAL_LEVEL = 0.9;

/** The controls that the model has any use for, and the `query` that they make. */
export function calibrationChoice(model, onchange) {
  const interval = model.max_interval != null && levelChoice(model.max_interval, onchange);
  const corrected = weighsClasses(model.params) && h("input", { type: "checkbox", checked: true, onchange });
  return {
    element: h(
      "div.stack",
      interval && h("div.fields", field("Interval", interval, "The share of new rows whose true value it should hold.")),
      corrected && h("label", corrected, " Add corrected probabilities, which undo the class weights"),
    ),
    query: () => ({ interval: interval ? interval.value : null, corrected: corrected.checked || null }),
  };
}

function levelChoice(most, onchange) {
  const highest = Math.floor(1000 * most) / 1000;
  const levels = [...LEVELS.filter((level) => level < highest), highest].filter((level) => level > 0);
  const options = [["", "None"], ...levels.map((level) => [level, percent(level)])];
  return select(options, { name: "interval", value: levels.findLast((level) => level <= USUAL_LEVEL), onchange });
}
