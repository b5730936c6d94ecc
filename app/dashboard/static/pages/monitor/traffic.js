// How many rows were served, and when.
import { chart, colour } from "../../lib/charts.js";
import { card, figures } from "../../lib/components.js";
import { h } from "../../lib/dom.js";
import { count, when } from "../../lib/format.js";
import { timeAxis } from "./periods.js";

export function trafficFigures(report) {
  const lost = `${count(report.lost_rows)} rows were predicted, but could not be counted or logged, as when the database or the storage is down.`;
  return [
    figures([
      ["Rows served", count(report.rows)],
      ["Logged", report.log || report.logged_rows ? count(report.logged_rows) : "Off"],
      ["Labelled", count(report.labelled_rows)],
      ["Lost", count(report.lost_rows)],
      ["Last served", when(report.last_served_at)],
    ]),
    report.lost_rows > 0 && h("p.notice.warning", lost),
  ];
}

export function trafficCard(report) {
  const { x, width, title, layout } = timeAxis(report);
  const bars = (name, key, series, share) => ({
    type: "bar", name, x, y: report.periods.map((period) => period[key]), width: share * width, marker: { color: colour(series) },
  });
  const describe = () => ({
    traces: [bars("Served", "rows", "series-1", 0.8), report.labelled_rows > 0 && bars("Of those, labelled", "labelled_rows", "series-3", 0.4)].filter(Boolean),
    layout: { barmode: "overlay", hovermode: "x unified", showlegend: true, xaxis: layout, yaxis: { fixedrange: true } },
    x: title, y: "Rows",
  });
  return card("Traffic", h("p.muted", "Of every version."), chart(`Traffic over time: ${count(report.rows)} rows in all`, describe));
}
