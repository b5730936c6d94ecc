// Choosing whether a schedule also runs when its model's traffic drifts.
import { field, select } from "../../lib/controls.js";
import { h } from "../../lib/dom.js";

/** The form's `fields`, and `read()`, which gives a schedule's `on_drift`. They start at `current`. */
export function onDriftFields(current) {
  const choice = select([["", "Do nothing"], ["run", "Also run"]], { value: current ? "run" : "", onchange: showRelevant });
  const hours = h("input", { name: "on_drift.pause_hours", type: "number", min: 0.01, max: 8760, step: "any", value: current?.pause_hours ?? 24, required: true });
  const pause = field("Pause in hours", hours, "Drift starts no run sooner after the last one.");
  function showRelevant() {
    pause.hidden = hours.disabled = !choice.value;
  }
  showRelevant();
  return { fields: [field("When traffic drifts", choice), pause], read: () => ({ on_drift: choice.value ? { pause_hours: hours.valueAsNumber } : null }) };
}
