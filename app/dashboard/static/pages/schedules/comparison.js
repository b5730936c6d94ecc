// The chart of champion against challenger in a schedule's judged runs.
import { get } from "../../lib/api.js";
import { chart, colour } from "../../lib/charts.js";
import { card } from "../../lib/components.js";
import { h } from "../../lib/dom.js";
import { metricAxis, metricDirection } from "../../lib/metrics.js";

const MOST_RUNS = 200;

/** Null until a run has been scored. `address` is the schedule's. */
export async function comparisonCard(address) {
  const { items: runs, next } = await get(`${address}/runs`, { judged: true, limit: MOST_RUNS });
  // The metric may have been changed, and two metrics share no axis.
  const metric = runs.find((run) => run.challenger_score != null)?.metric;
  if (!metric) return null;
  const judged = runs.filter((run) => run.metric === metric && run.challenger_score != null).reverse();
  const x = judged.map((_, position) => position);
  const challengers = (name, outcome, marker) => ({
    name, x, y: judged.map((run) => (run.outcome === outcome ? run.challenger_score : null)), mode: "markers",
    marker: { size: 11, ...marker },
  });
  const axis = metricAxis(metric);
  const describe = () => {
    const step = Math.ceil(judged.length / (innerWidth < 640 ? 3 : 8));
    const ticks = x.filter((position) => position % step === 0);
    const date = (position) => {
      const time = new Date(judged[position].created_at);
      return `${time.toLocaleDateString("en", { month: "short", day: "numeric" })}<br>${time.toLocaleTimeString("en", { timeStyle: "short" })}`;
    };
    return {
      traces: [
        { name: "Champion", x, y: judged.map((run) => run.champion_score), mode: "lines+markers", line: { color: colour("series-6") } },
        challengers("Challenger, promoted", "promoted", { color: colour("series-1") }),
        challengers("Challenger, rejected", "rejected", { color: colour("series-2"), symbol: "x" }),
      ],
      layout: { hovermode: "x", yaxis: axis.layout, xaxis: { tickvals: ticks, ticktext: ticks.map(date), range: [-0.5, x.length - 0.5], showgrid: false } },
      y: [axis.title, metricDirection(metric)].filter(Boolean).join(", "),
    };
  };
  return card(
    "Champion against challenger",
    h("p.muted", "Within a run, both are scored on the same rows, which neither trained on. The rows can differ from run to run.", next && ` Of the last ${MOST_RUNS} judged runs.`),
    chart(`${metric} of the champion and the challenger in each run`, describe),
  );
}
