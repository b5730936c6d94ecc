// Axes whose ticks are users' names.
import { plain } from "../../lib/charts.js";

export const isNarrow = () => innerWidth < 640;

export const positions = (items) => items.map((_, position) => position);

export const heightOfRows = (rows, each = 28) => 70 + each * rows;

/**
 * A vertical axis of names, each a text or a list of lines. They sit at 0, 1, 2, ... from the top, so that plotly neither
 * takes one for a number or a date, nor merges two that are cut alike.
 */
export function namedRows(names) {
  const longest = isNarrow() ? 20 : 36;
  const cut = (text) => (text.length > longest ? `${text.slice(0, longest - 1)}…` : text);
  return {
    tickvals: positions(names), ticktext: names.map((name) => [name].flat().map(cut).map(plain).join("<br>")),
    range: [names.length - 0.5, -0.5], showgrid: false, fixedrange: true, ticklabelstandoff: 6,
  };
}
