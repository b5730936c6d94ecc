// A feature evaluation's form and result. kinds.js says what each export is for.
import { chart, colour, plain } from "../../lib/charts.js";
import { badge, card } from "../../lib/components.js";
import { field } from "../../lib/controls.js";
import { fill, h } from "../../lib/dom.js";
import { count, listed, number } from "../../lib/format.js";
import { metricAxis, metricValue } from "../../lib/metrics.js";
import { table } from "../../lib/tables.js";
import { tickBoxes } from "../jobs/schema-fields.js";
import { heightOfRows, namedRows, positions } from "../models/axes.js";
import { byName, growingList, ownFields } from "./own-fields.js";

export const question = "Is this column worth its cost? Continue one model with and without it.";

const TONES = { useful: "good", harmful: "bad", inconclusive: "plain" };

export function form(schemas, request) {
  const lengths = ownFields(schemas, request, ["offset", "experiment_count", "experiment_size"]);
  let columns;
  const sets = growingList("Add a set", (entry) => setRow(columns, entry));
  const show = (dataset) => {
    const kept = columns ? sets.read() : Object.entries(request.feature_sets ?? {});
    columns = dataset.columns.map((column) => column.name);
    const fitting = kept.filter(([, members]) => members.every((member) => columns.includes(member)));
    sets.show(fitting.length ? fitting : [undefined]);
  };
  const advice = h("p.muted", "The baseline has none of these columns. Each set is judged by what it alone adds.");
  const element = card("Sets of columns", advice, sets.element, h("details", h("summary", "Continuations"), lengths.element));
  return {
    out: ["refit", "model_name", "time_limit_seconds"],
    own: { element, fields: lengths.fields, show },
    read: () => ({ ...lengths.read(), feature_sets: byName(sets.read().filter(([, members]) => members.length), "sets") }),
    inWords: ({ job }) => `A baseline of up to ${count(job.resolved_params.iterations)} trees is continued with each set, and judged on ${count(job.eval_rows)} rows.`,
  };
}

function setRow(columns, [name, members] = ["", []]) {
  const label = h("input", { value: name, placeholder: "By default, its columns", autocomplete: "off" });
  const ticks = tickBoxes(columns, members);
  ticks.control.setAttribute("aria-label", "Columns");
  const read = () => [label.value.trim() || listed(ticks.read() ?? []), ticks.read() ?? []];
  return { controls: [h("div.field", h("span", "Columns"), ticks.control), field("Name", label)], read };
}

export const jobTitle = (job) => (job.role === "baseline" ? "Baseline" : `Continuations ${job.number}`);

export const keyFigures = ({ metric, result }) => [[`Baseline ${metric}`, metricValue(metric, result?.baseline_score)]];

const signed = (metric, value) => (value > 0 ? "+" : "") + metricValue(metric, value, 3);
const interval = (metric, { low, high }) => (low == null ? number(null) : `${signed(metric, low)} to ${signed(metric, high)}`);

const columnsFor = (metric) => [
  { title: "Set", cell: (set) => h("span.clipped", set.name) },
  { title: "Verdict", cell: (set) => badge(set.verdict, TONES[set.verdict]) },
  { title: "Change", numeric: true, cell: (set) => signed(metric, set.change) },
  { title: "95% interval", numeric: true, cell: (set) => interval(metric, set) },
  { title: "Columns", cell: (set) => h("span.wraps", listed(set.columns)) },
];

export function view(current) {
  const { metric, larger_is_better: larger, request } = current();
  const height = heightOfRows(Object.keys(request.feature_sets).length, 36);
  const drawing = chart("The change that each set brings", () => changes(current()), height);
  const caption = `${metric} with the set, less without it, so ${larger ? "right" : "left"} of zero is better. An interval that crosses zero is inconclusive.`;
  const verdicts = h("div");
  const element = card("What each set adds", h("p.muted", caption), drawing, verdicts);

  function show() {
    const sets = current().result?.feature_sets ?? [];
    element.hidden = !sets.length;
    if (element.hidden) return;
    fill(verdicts, table(columnsFor(metric), sets));
    drawing.redraw();
  }
  return { element, show };
}

function changes({ metric, result: { feature_sets: sets } }) {
  const traces = positions(sets).map((position) => {
    const set = sets[position];
    const color = colour(set.verdict === "inconclusive" ? "muted" : TONES[set.verdict]);
    return {
      mode: "markers", x: [set.change], y: [position], marker: { size: 9, color },
      error_x: { visible: set.low != null, symmetric: false, array: [set.high - set.change], arrayminus: [set.change - set.low], color },
      hovertext: plain(`${set.name}: ${signed(metric, set.change)} (${interval(metric, set)})`), hoverinfo: "text",
    };
  });
  const zero = { type: "line", x0: 0, x1: 0, yref: "paper", y0: 0, y1: 1, line: { color: colour("muted"), width: 1 } };
  const layout = { showlegend: false, hovermode: "closest", shapes: [zero], yaxis: namedRows(sets.map((set) => set.name)), xaxis: { exponentformat: "none", ...metricAxis(metric).layout } };
  return { traces, layout, x: plain(`Change in ${metric}`) };
}
