// The alarms that are on now, whatever the window, each with a way to the window in which it holds.
import { navigate } from "../../lib/api.js";
import { action } from "../../lib/controls.js";
import { h } from "../../lib/dom.js";
import { count, when } from "../../lib/format.js";
import { metricValue } from "../../lib/metrics.js";
import { endOfHour, HOUR, linkTo, WEEK_HOURS } from "./view.js";

export function alarms(report, fetchReport) {
  return [report.drift && driftAlarm(report, fetchReport), report.degradation && degradationAlarm(report)];
}

const alarm = (tone, title, ...children) => h(`section.notice.stack.alarm.${tone}`, { "aria-label": title }, h("h2", title), children);

function driftAlarm(report, fetchReport) {
  const { since, version, reasons } = report.drift;
  return alarm(
    "warning",
    "Traffic has drifted",
    h("p", `The rows that version ${version} is getting differ from those it trained on. This was first seen `, when(since), "."),
    h("ul", reasons.map((reason) => h("li", reason))),
    action("Show the drifted rows", async () => navigate(linkTo(await driftView(report, fetchReport)))),
  );
}

/** The hours since the drift began. Thin traffic may have too few rows in those to judge, so longer windows are tried too. */
async function driftView({ drift, last_served_at: until }, fetchReport) {
  const lasted = Math.max(1, (endOfHour(until) - endOfHour(drift.since)) / HOUR + 1);
  const views = [...new Set([lasted, 1, 2, 24, WEEK_HOURS])].map((hours) => ({ hours, until, version: drift.version }));
  for (const view of views) {
    if (showsAlarm(await fetchReport(view))) return view;
  }
  return views[0];
}

/** Whether the report's window shows the change that the drift alarm names first. */
export function showsAlarm({ drift, version, columns, score }) {
  if (version !== drift.version) return false;
  return drift.columns.length ? columns.some((column) => column.drifted && column.name === drift.columns[0]) : Boolean(score?.drifted);
}

function degradationAlarm({ degradation, last_labelled_at: until }) {
  const { since, version, metric, value, holdout, labelled_rows: rows } = degradation;
  const finding = `Version ${version} has a ${metric} of ${metricValue(metric, value)} on its latest ${count(rows)} labelled rows, against ${metricValue(metric, holdout)} on its holdout.`;
  return alarm(
    "bad",
    "Predictions have got worse",
    h("p", finding, " This was first seen ", when(since), "."),
    until && h("a.button", { href: linkTo({ hours: WEEK_HOURS, until, version }) }, "Show the labelled week"),
  );
}
