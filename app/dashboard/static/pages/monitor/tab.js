// The Monitor tab: what a model's name has served, whether that has drifted, and whether it came true.
import { canWrite, get, path } from "../../lib/api.js";
import { empty, follow, problem, query, warnings } from "../../lib/components.js";
import { fill, h } from "../../lib/dom.js";
import { when } from "../../lib/format.js";
import { alarms } from "./alarms.js";
import { candidateCard } from "./candidate.js";
import { columnsCard, scoreCard } from "./drift.js";
import { labelsCard } from "./labels.js";
import { qualityCard } from "./quality.js";
import { settingsCard } from "./settings.js";
import { trafficCard, trafficFigures } from "./traffic.js";
import { asQuery, linkTo, viewControls, viewOf } from "./view.js";

export async function monitor(model) {
  const address = path`/v1/models/${model.name}/monitor`;
  const fetchReport = (view) => get(address, asQuery(view));
  const controls = viewControls(viewOf(query), refresh);
  const [top, body] = [h("div.stack"), h("div.stack")];
  let shown, asked;

  function draw(report, view) {
    shown = report;
    controls.show(report);
    controls.element.hidden = !report.last_served_at;
    fill(top, alarms(report, fetchReport));
    fill(body, warnings(report.warnings), report.rows ? sections(model, report, view) : noTraffic(report, view));
  }

  async function refresh() {
    const view = (asked = controls.read());
    history.replaceState(null, "", linkTo(view));
    body.ariaBusy = true;
    const report = await fetchReport(view).catch((error) => error);
    if (view !== asked) return; // A later choice has overtaken this one.
    body.ariaBusy = false;
    if (report instanceof Error) fill(body, problem(report));
    else draw(report, view);
  }

  async function awaitFirstRows() {
    if (shown.last_served_at) return false;
    const view = controls.read();
    const report = await fetchReport(view);
    if (report.last_served_at) draw(report, view);
  }

  const view = controls.read();
  draw(await fetchReport(view), view);
  follow(3, awaitFirstRows, body);
  // The forms are not drawn again, so that a new report takes away neither what was typed nor an upload's result.
  const forms = canWrite && h("div.columns", labelsCard(model, shown, refresh), settingsCard(address, () => shown));
  return [top, controls.element, body, forms];
}

function sections(model, report, view) {
  return [
    trafficFigures(report),
    h("div.columns", trafficCard(report), scoreCard(report)),
    columnsCard(report),
    qualityCard(report, view),
    candidateCard(model, report),
  ];
}

function noTraffic({ name, since, until, keep_days: days, last_served_at: last }, view) {
  if (!last) {
    const advice = `Rows that any version of ${name} predicts show here within seconds, beside its training rows. Those of the Predict tab do not count.`;
    return empty("No traffic yet", advice, h("a.button", { href: "?tab=use" }, "See how to call it"));
  }
  const isInWindow = new Date(since) <= new Date(last) && new Date(last) < new Date(until);
  if (isInWindow) return empty("This traffic has expired", `Counts and rows are kept for ${days} days.`);
  const latest = h("a.button", { href: linkTo({ hours: view.hours, until: last }) }, "Show the latest traffic");
  return empty("No traffic in this window", ["The latest row was served ", when(last), "."], latest);
}
