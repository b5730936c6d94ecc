// The score and the columns of served rows, each beside those of the training rows.
import { chart, colour, plain } from "../../lib/charts.js";
import { badge, card, empty } from "../../lib/components.js";
import { h } from "../../lib/dom.js";
import { count, number, percent } from "../../lib/format.js";
import { heightOfRows, namedRows, positions } from "../models/axes.js";
import { showsAlarm } from "./alarms.js";

const FEWEST_ROWS = 50; // The service finds no drift in fewer.
const MOST_CHARTS = 6;
const CHANGES = { missing: "missing values", novel: "new values", distribution: "distribution" };

export function scoreCard({ score, version }) {
  if (!score) return card("Score", empty("Nothing to compare", "No rows of this version were counted in this window."));
  const usual = score.training_mean == null ? "" : `, against ${number(score.training_mean, 4)} in training`;
  return card(
    null,
    h("div.actions", h("h2", `Score of version ${version}`), score.drifted && badge("drifted", "warning")),
    h("p.muted", `The mean ${score.output} is ${number(score.mean, 4)}${usual}.`),
    distribution("the score", score.bins),
  );
}

export function columnsCard(report) {
  const { columns, version } = report;
  if (!columns.length) return null;
  const drifted = columns.filter((column) => column.drifted);
  const [charted, further] = [drifted.slice(0, MOST_CHARTS), drifted.slice(MOST_CHARTS)];
  const others = columns.filter((column) => !column.drifted);
  const panel = (column) => h("div.stack", h("div", h("h3", title(column)), h("p.muted", column.reason)), distribution(column.name, column.bins));
  return card(
    `Columns of version ${version}`,
    h("p.muted", verdict(report, drifted.length)),
    report.drift && !showsAlarm(report) && h("p.notice.plain", "The drift in the alarm does not show in these rows. Older rows can dilute a recent change: choose “Show the drifted rows” above."),
    charted.length > 0 && h("div.panels.drifted-columns", charted.map(panel)),
    folded("More drifted columns", further),
    folded("Columns with no drift", others),
  );
}

function verdict({ columns, version, versions }, drifted) {
  if (drifted) return `${count(drifted)} of ${count(columns.length)} drifted in this window. The one that moves the score most is first.`;
  const { rows } = versions.find((each) => each.version === version);
  return rows < FEWEST_ROWS ? `Too few rows to judge: drift needs ${FEWEST_ROWS}, and this window has ${rows}.` : "No column has drifted in this window.";
}

const title = (column) => [column.name, " ", column.drifted && badge(CHANGES[column.change], "warning"), column.always_moves && badge("always moves")];

function folded(summary, columns) {
  const entry = (column) => {
    const note = column.reason ?? (column.always_moves && "It moves by nature, as dates and ids do, so only its missing values are judged.");
    const details = h("details", h("summary", title(column)), note && h("p.muted", note));
    // Drawn when opened, since a model can have hundreds of columns.
    details.addEventListener("toggle", () => details.append(distribution(column.name, column.bins)), { once: true });
    return details;
  };
  return columns.length > 0 && h("details", h("summary", `${summary} (${count(columns.length)})`), h("div.folded-columns", columns.map(entry)));
}

function distribution(name, bins) {
  const hasTraining = bins.some((bin) => bin.training_share != null);
  const sentences = bins.map((bin) => `${bin.label}: ${percent(bin.share)} served${bin.training_share == null ? "" : `, ${percent(bin.training_share)} in training`}`);
  const bars = (legend, key, series) => ({
    type: "bar", orientation: "h", name: legend, x: bins.map((bin) => bin[key]), y: positions(bins),
    marker: { color: colour(series) }, hovertext: sentences.map(plain), hoverinfo: "text",
  });
  const describe = () => ({
    traces: [bars("Served", "share", "series-1"), hasTraining && bars("Training", "training_share", "series-6")].filter(Boolean),
    layout: { showlegend: true, bargap: 0.3, xaxis: { tickformat: ".0%", fixedrange: true }, yaxis: namedRows(bins.map((bin) => bin.label)) },
    x: "Share of rows",
  });
  return chart(`Distribution of ${name}. ${sentences.join("; ")}`, describe, heightOfRows(bins.length + 1, 22));
}
