// Which columns a model rests on: overall, and row by row.
import { get, path, send } from "../../lib/api.js";
import { chart, colour, plain } from "../../lib/charts.js";
import { field, select } from "../../lib/controls.js";
import { h } from "../../lib/dom.js";
import { brief, count, number } from "../../lib/format.js";
import { referenceTo } from "../../lib/links.js";
import { heightOfRows, namedRows, positions } from "./axes.js";
import { effectTitle } from "./outputs.js";
import { inputsOf, firstRows } from "./rows.js";

const MOST_FEATURES = 15;
const SUMMARY_ROWS = 400;
const SUMMARY_CHARACTERS = 2e6;
const GOLDEN_RATIO = 0.618034; // Its multiples spread evenly over 0 to 1, and alike in every drawing.

const topOf = (total) => (total > MOST_FEATURES ? ` The top ${MOST_FEATURES} of ${count(total)} are shown.` : "");

export async function importance(model) {
  const { features } = await get(path`/v1/models/${model.id}/importance`);
  const shown = features.slice(0, MOST_FEATURES);
  const describe = () => ({
    traces: [{
      type: "bar", orientation: "h", x: shown.map((each) => each.importance), y: positions(shown),
      hovertext: shown.map((each) => `${plain(each.column)}: ${number(each.importance, 3)}%`), hoverinfo: "text",
    }],
    layout: { bargap: 0.35, yaxis: namedRows(shown.map((each) => each.column)), xaxis: { ticksuffix: "%" } },
    x: "Share of the change",
  });
  return [
    h("p.muted", `Each column's share of the change in the model's predictions, over the rows that it trained on.${topOf(features.length)}`),
    chart(`Importance, highest first: ${shown.map((each) => each.column).join(", ")}`, describe, heightOfRows(shown.length)),
  ];
}

export async function shapSummary(model, dataset) {
  const rows = fitting((await firstRows(dataset, SUMMARY_ROWS)).map((row) => inputsOf(model, row)));
  const { contributions, base_value: base } = await send("POST", path`/v1/models/${model.id}/explain`, { rows });
  const output = Array.isArray(base) && select((model.classes ?? model.output_names).map(String), { onchange: () => drawing.redraw() });
  const describe = () => {
    const columns = model.features.map((name) => ({
      name,
      values: rows.map((row) => row[name]),
      effects: contributions.map((row) => (output ? row[name][output.selectedIndex] : row[name])),
    }));
    const size = (column) => column.effects.reduce((sum, effect) => sum + Math.abs(effect), 0);
    const shown = columns.sort((a, b) => size(b) - size(a)).slice(0, MOST_FEATURES);
    return {
      traces: shown.map((column, position) => swarm(column, position, model.column_types[column.name] === "numeric")),
      layout: {
        showlegend: false, hovermode: "closest",
        yaxis: namedRows(shown.map((column) => column.name)), xaxis: { zeroline: true, zerolinecolor: colour("muted") },
      },
      x: plain(effectTitle(model)),
    };
  };
  const drawing = chart("SHAP summary", describe, heightOfRows(Math.min(model.features.length, MOST_FEATURES)));
  const sample = `${rows.length < dataset.rows ? "first " : ""}${count(rows.length)}`;
  const key = ["Numbers run from ", h("span.low", "low"), " to ", h("span.high", "high"), "; other values are grey."];
  return [
    h("p.muted", `A dot for each of the ${sample} rows of ${referenceTo(dataset)}. `, key, topOf(model.features.length)),
    drawing,
    output && field(model.classes ? "Class" : "Output", output),
  ];
}

/** The first rows that make a request of a modest size, since texts and vectors can be long. */
function fitting(rows) {
  let size = 0;
  return rows.filter((row, at) => (size += JSON.stringify(row).length) <= SUMMARY_CHARACTERS || at === 0);
}

function swarm({ name, values, effects }, position, isNumeric) {
  // By rank, so that one outlier does not leave all the other dots one colour.
  const levels = isNumeric ? [...new Set(values.filter(Number.isFinite))].sort((a, b) => a - b) : [];
  const shade = (value) => (levels.includes(value) ? levels.indexOf(value) / Math.max(levels.length - 1, 1) : colour("series-6"));
  return {
    mode: "markers", x: effects, y: effects.map((_, row) => position + 0.6 * (((row * GOLDEN_RATIO) % 1) - 0.5)),
    marker: { size: 4, opacity: 0.7, color: values.map(shade), cmin: 0, cmax: 1, colorscale: [[0, colour("series-3")], [1, colour("series-2")]] },
    hovertext: values.map((value, row) => plain(`${name} = ${brief(value)}: ${number(effects[row], 3)}`)), hoverinfo: "text",
  };
}
