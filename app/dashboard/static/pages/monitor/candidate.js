// Trying another model on the logged rows, beside what was served.
import { get, path } from "../../lib/api.js";
import { card, figures, later, warnings } from "../../lib/components.js";
import { field } from "../../lib/controls.js";
import { fill, h } from "../../lib/dom.js";
import { count, number, percent } from "../../lib/format.js";
import { referenceTo } from "../../lib/links.js";
import { direction, metricsTable } from "./quality.js";

export function candidateCard(model, report) {
  if (!report.logged_rows) return card("Try a candidate", h("p.muted", "Any model can be tried on logged rows, and this window has none."));
  const candidate = h("input", { value: referenceTo(model), required: true, autocomplete: "off", spellcheck: "false" });
  const result = h("div.stack", { "aria-live": "polite" });
  function onsubmit(event) {
    event.preventDefault();
    fill(result, later(() => comparison(report, candidate.value.trim())));
  }
  return card(
    "Try a candidate",
    h("p.muted", "Score this window's logged rows with another model, given as name@version or name@alias. Nothing that is served changes."),
    h("form.view-choice", { onsubmit }, field("Candidate", candidate), h("button", "Compare")),
    result,
  );
}

async function comparison({ name, since, until }, model) {
  const result = await get(path`/v1/models/${name}/monitor/compare`, { model, since, until });
  const basis = result.labelled_rows
    ? `On ${count(result.labelled_rows)} labelled rows. ${result.metric ? direction(result) : ""}`
    : "There are no labelled rows to say which is better.";
  const leftOut = result.training_rows > 0 && ` ${count(result.training_rows)} labelled rows are left out, since the candidate trained on them.`;
  return [
    warnings(result.warnings),
    figures([
      ["Rows scored", count(result.rows)],
      ["Mean difference", number(result.mean_difference, 3)],
      result.changed_labels != null && ["Get another class", percent(result.changed_labels)],
    ].filter(Boolean)),
    h("p.muted", basis, leftOut),
    metricsTable(result, [["Candidate", result.metrics], ["Served", result.served_metrics]]),
  ];
}
