// A schedule's runs, and why each was decided as it was.
import { canWrite, get, path } from "../../lib/api.js";
import { badge, card, empty, onChange, warnings } from "../../lib/components.js";
import { action } from "../../lib/controls.js";
import { h, refill } from "../../lib/dom.js";
import { count, prose, when } from "../../lib/format.js";
import { metricValue } from "../../lib/metrics.js";

const PAGE = 20;

/** An `element`, and `update()`, which reads again as far back as it shows. `refresh` has `update` called in its turn. */
export function runHistory(address, refresh) {
  let [entries, wanted] = [[], PAGE];
  const list = h("ol.timeline");
  const older = action("Show older runs", () => ((wanted = entries.length + PAGE), refresh()));
  const shown = card("Runs", list, older);
  const none = empty("No runs yet", canWrite ? "Choose Run now to make the first champion without waiting." : "Each run will be listed here.");
  const draw = onChange(() => refill(list, entries.map(runEntry)));

  async function update() {
    const oldest = entries.at(-1)?.id;
    const belongs = (entry, position) => position < wanted || entry.id >= oldest; // Ids sort by time.
    let [read, next] = [[], null];
    do {
      const page = await get(`${address}/history`, { limit: Math.min(Math.max(wanted, entries.length) + 1, 1000), after: next });
      [read, next] = [[...read, ...page.items], page.next];
    } while (next && belongs(read.at(-1), read.length - 1));
    entries = read.filter(belongs);
    [shown.hidden, none.hidden, older.hidden] = [!entries.length, entries.length > 0, entries.length === read.length];
    draw(entries);
  }
  return { element: [shown, none], update };
}

function cause(run) {
  if (run.runs > 1) return [`${count(run.runs)} runs in a row, the first `, when(run.since)];
  if (run.drifting_since) return ["on drift that began ", when(run.drifting_since)];
  return run.scheduled_for ? "on schedule" : "by request";
}

function runEntry(run) {
  function link(section, id, label, score) {
    const text = score == null ? label : `${label} ${metricValue(run.metric, score)}`;
    return id && (run.deleted.includes(id) ? h("span.muted", `${text} (deleted)`) : h("a", { href: path`/${section}/${id}` }, text));
  }
  const links = h(
    "div.run-links",
    link("models", run.model_id, "Challenger", run.challenger_score),
    link("models", run.champion_id, "Champion", run.champion_score),
    link("jobs", run.job_id, "Job"),
    link("datasets", run.dataset_id, "Data"),
  );
  const origin = h("span.muted", when(run.created_at), " · ", cause(run));
  const waiting = run.job_id ? "Training the challenger, then judging it." : "Getting the data ready.";
  return h("li", h("div.heading", h("div.actions", badge(run.outcome), origin), links), h("p", prose(run.reason ?? waiting)), warnings(run.warnings));
}
