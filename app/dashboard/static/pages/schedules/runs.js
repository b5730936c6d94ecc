// A schedule's runs: champion against challenger, and why each was decided as it was.
import { path } from "../../lib/api.js";
import { chart, colour, plain } from "../../lib/charts.js";
import { badge, card, warnings } from "../../lib/components.js";
import { h } from "../../lib/dom.js";
import { number, prose, when } from "../../lib/format.js";

/** `runs` are newest first. Null until one has been judged. */
export function comparisonCard(runs) {
  // The metric may have been changed, and two metrics share no axis.
  const metric = runs.find((run) => run.challenger_score != null)?.metric;
  if (!metric) return null;
  const judged = runs.filter((run) => run.metric === metric && run.challenger_score != null).reverse();
  const x = judged.map((_, position) => position);
  const challengers = (name, outcome, marker) => ({
    name, x, y: judged.map((run) => (run.outcome === outcome ? run.challenger_score : null)), mode: "markers",
    marker: { size: 11, ...marker },
  });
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
      layout: { hovermode: "x", xaxis: { tickvals: ticks, ticktext: ticks.map(date), range: [-0.5, x.length - 0.5], showgrid: false } },
      y: plain(metric),
    };
  };
  return card(
    "Champion against challenger",
    h("p.muted", "Within a run, both are scored on the same rows, which neither trained on. The rows can differ from run to run."),
    chart(`${metric} of the champion and the challenger in each run`, describe),
  );
}

function cause(run) {
  if (run.drifting_since) return ["on drift that began ", when(run.drifting_since)];
  return run.scheduled_for ? "on schedule" : "by request";
}

export function runEntry(run) {
  const scored = (label, id, score) => id && h("a", { href: path`/models/${id}` }, score == null ? label : `${label} ${number(score, 4)}`);
  const links = h(
    "div.run-links",
    scored("Challenger", run.model_id, run.challenger_score),
    scored("Champion", run.champion_id, run.champion_score),
    run.job_id && h("a", { href: path`/jobs/${run.job_id}` }, "Job"),
  );
  const origin = h("span.muted", when(run.created_at), " · ", cause(run));
  const waiting = run.job_id ? "Training the challenger, then judging it." : "Getting the data ready.";
  return h("li", h("div.heading", h("div.actions", badge(run.outcome), origin), links), h("p", prose(run.reason ?? waiting)), warnings(run.warnings));
}
