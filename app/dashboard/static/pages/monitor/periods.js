// A report's periods on a chart's time axis.
import { HOUR, localTime } from "./view.js";

const DAY = 24 * HOUR;

/** `x` has a place for each period, and `width` is a period's length. Hours are on the reader's clock; days are UTC's. */
export function timeAxis({ since, until, periods }) {
  const [start, end] = [Date.parse(since), Date.parse(until)];
  const byHour = end - start <= 3 * DAY; // as the service groups them
  const width = byHour ? HOUR : DAY;
  const place = byHour ? localTime : (time) => new Date(time).toISOString().slice(0, 16);
  const [first, last] = [start, end - 1].map((time) => Math.floor(time / width) * width);
  const dtick = width * Math.ceil(((last - first) / width + 1) / 5); // Ticks fall only where a period starts.
  return {
    x: periods.map((period) => place(period.start)),
    width,
    title: byHour ? "Hour" : "Day (UTC)",
    layout: {
      type: "date", range: [place(first - width / 2), place(last + width / 2)], tick0: place(last), dtick, showgrid: false, fixedrange: true,
      tickformat: byHour ? "%H:%M<br>%b %-d" : "%b %-d", hoverformat: byHour ? "%b %-d, %H:%M" : "%b %-d",
    },
  };
}
