// Charts, by plotly.js, in the page's theme. It is large, so it is fetched only by pages that draw one.
import { h } from "./dom.js";

let library;

function loadPlotly() {
  library ??= new Promise((resolve, reject) => {
    document.head.append(h("script", { src: "/static/plotly.js", onload: () => resolve(window.Plotly), onerror: reject }));
  });
  return library;
}

/** Plotly reads tags and entities in its labels. Pass every text that comes from a user through this. */
export const plain = (text) => String(text).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

/** The current value of one of the colours in base.css, such as "accent" or "series-2". */
export const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

/**
 * An element with a `redraw()` method. `describe` returns {traces, layout, x, y}, the last two being axis titles; it
 * is called for each drawing, so it sees new data and the theme's colours. `label` is for screen readers.
 */
export function chart(label, describe, height = 300) {
  const element = h("div.chart", { role: "img", "aria-label": label, style: { height: `${height}px` } });
  let drawnWidth = 0;
  element.redraw = async () => {
    const Plotly = await loadPlotly();
    if (drawnWidth !== element.clientWidth) Plotly.purge(element); // Or a legend that has rewrapped overlaps the plot.
    drawnWidth = element.clientWidth;
    if (!drawnWidth) return;
    const { traces, layout = {}, x, y } = describe();
    const config = { displayModeBar: false, displaylogo: false, showTips: false };
    await Plotly.react(element, traces, themed(layout, x, y, drawnWidth, height), config);
  };
  new ResizeObserver(() => element.clientWidth !== drawnWidth && element.redraw()).observe(element);
  addEventListener("themechange", () => element.isConnected && element.redraw());
  return element;
}

function themed(layout, x, y, width, height) {
  const axis = (title, own) => ({
    title: { text: title, standoff: 8 }, automargin: true, zeroline: false,
    gridcolor: colour("grid"), linecolor: colour("line"), ...own,
  });
  return {
    width, height,
    uirevision: "kept", // a zoom outlives new data
    margin: { t: 8, r: 8, b: 8, l: 8 },
    paper_bgcolor: "transparent",
    plot_bgcolor: "transparent",
    font: { family: "system-ui, sans-serif", size: 12, color: colour("muted") },
    colorway: [1, 2, 3, 4, 5, 6].map((series) => colour(`series-${series}`)),
    legend: { orientation: "h", x: 0, y: 1.02, yanchor: "bottom" },
    hoverlabel: { bgcolor: colour("surface"), bordercolor: colour("line"), font: { color: colour("text") } },
    ...layout,
    xaxis: axis(x, layout.xaxis),
    yaxis: axis(y, layout.yaxis),
  };
}
