// Axes whose ticks are users' names.
import { plain } from "../../lib/charts.js";

/** Names sit at 0, 1, 2, ... so that plotly neither takes one for a number or a date, nor merges two that are cut alike. */
export function namedAxis(names, longest = innerWidth < 640 ? 20 : 32) {
  const cut = (text) => (text.length > longest ? `${text.slice(0, longest - 1)}…` : text);
  return {
    tickvals: positions(names), ticktext: names.map((name) => plain(cut(String(name)))),
    showgrid: false, fixedrange: true, ticklabelstandoff: 6,
  };
}

/** The first name is at the top. */
export const namedRows = (names, longest) => ({ ...namedAxis(names, longest), range: [names.length - 0.5, -0.5] });

export const positions = (items) => items.map((_, position) => position);

export const heightOfRows = (rows) => 70 + 28 * rows;
