// Charts of values by iteration.
import { chart, colour, plain } from "../../lib/charts.js";
import { select } from "../../lib/controls.js";
import { fill, h } from "../../lib/dom.js";
import { metricAxis } from "../../lib/metrics.js";

const BUCKETS = 500;

/** The ends, and the lowest and highest point of each bucket of rows, so that thinning hides no spike. */
function thinned(rows, valueOf) {
  const size = Math.ceil(rows.length / BUCKETS);
  const kept = new Set(rows.length ? [0, rows.length - 1] : []);
  for (let start = 0; start < rows.length; start += size) {
    let [low, high] = [start, start];
    for (let index = start + 1; index < Math.min(start + size, rows.length); index++) {
      const value = valueOf(rows[index]);
      if (value < valueOf(rows[low])) low = index;
      if (value > valueOf(rows[high])) high = index;
    }
    kept.add(low).add(high);
  }
  const points = [...kept].sort((a, b) => a - b).map((index) => rows[index]);
  return { x: points.map((row) => row.iteration), y: points.map(valueOf) };
}

export const curve = (name, rows, valueOf, series, dash = "solid") => ({
  ...thinned(rows.filter((row) => valueOf(row) !== undefined), valueOf), // metric_period leaves some rows without it
  name: plain(name),
  mode: rows.length > 1 ? "lines" : "markers",
  line: { color: colour(`series-${series}`), width: 2, dash },
  hovertemplate: "%{y}",
  hoverlabel: { namelength: -1 },
});

/** The shapes that mark the `best` iteration, if there is one, on an axis that ends at `last`. */
export function bestLine(best, last) {
  const label = { text: " best ", textposition: "end", textangle: 0, xanchor: best > last / 2 ? "right" : "left", yanchor: "top" };
  const line = { color: colour("muted"), width: 1, dash: "dot" };
  return best == null ? [] : [{ type: "line", x0: best, x1: best, yref: "paper", y0: 0, y1: 1, line, label }];
}

export const BY_ITERATION = { hovermode: "x unified", showlegend: true };

/** A card with a choice of metric. `describe(metric)` gives {traces, shapes}; `show(metrics)` draws it again. */
export function curvesCard(describe) {
  const redraw = () => drawing.redraw();
  const metric = select([], { "aria-label": "Metric", onchange: redraw });
  const scale = select([["linear", "Linear"], ["log", "Logarithmic"]], { "aria-label": "Scale", onchange: redraw });
  const drawing = chart("Learning curves", () => {
    const { traces, shapes } = describe(metric.value);
    const axis = metricAxis(metric.value);
    const yaxis = { ...axis.layout, type: scale.value, uirevision: metric.value + scale.value };
    return { traces, x: "Iteration", y: axis.title, layout: { ...BY_ITERATION, shapes, yaxis } };
  }, 340);
  const card = h("section.card", h("div.heading", h("h2", "Learning curves"), h("div.actions", metric, scale)), drawing);
  card.show = (metrics) => {
    if (metrics.length !== metric.options.length) fill(metric, metrics.map((name) => h("option", name)));
    return redraw();
  };
  return card;
}
