import { get, getAll, keepFresh, path, send } from "../lib/api.js";
import { action, ask, card, empty, facts, figures, heading, page, problem, reference, warnings } from "../lib/components.js";
import { fill, h } from "../lib/dom.js";
import { count, listed, number } from "../lib/format.js";
import { editSchedule } from "./schedules/editing.js";
import { comparisonCard, runEntry } from "./schedules/runs.js";
import { setAsideCard } from "./schedules/set-aside.js";
import { sourceNote } from "./schedules/source.js";
import { nextRun } from "./schedules/timing.js";

const MOST_RUNS = 100;
const address = path`/v1/schedules/${reference}`;

function summary(schedule, runs) {
  const decided = (outcome) => count(runs.filter((run) => run.outcome === outcome).length);
  return figures([["Next run", nextRun(schedule)], ["Promoted", decided("promoted")], ["Rejected", decided("rejected")], ["Failed", decided("failed")]]);
}

function runList({ items, next }) {
  if (!items.length) return empty("No runs yet", "Choose Run now to make the first champion without waiting.");
  return card(next ? `The last ${MOST_RUNS} runs` : "Runs", h("ol.timeline", items.map(runEntry)));
}

function settings({ job, promotion, cron, source, on_drift: onDrift, keep_versions: keep }, runs) {
  const model = job.model_name ?? job.dataset.split("@")[0];
  // The bare name means nothing while every version is rejected.
  const newest = runs.find((run) => run.model_id)?.model_id ?? model;
  const needed = promotion.min_gain == null ? "not clearly worse" : `with a gain of at least ${number(promotion.min_gain)}`;
  const gate = `${promotion.metric ?? "The job's loss"}, ${needed} on ${count(promotion.min_rows)} rows or more`;
  return card("Settings", facts([
    ["Trains on", [h("a", { href: path`/datasets/${job.dataset}` }, job.dataset), source && sourceNote(source)]],
    ["Target", listed(job.target)],
    ["Promotes to", h("a", { href: path`/models/${newest}?tab=versions` }, `${model}@${promotion.alias}`)],
    ["Judged by", gate],
    ["Judged on", promotion.dataset ?? job.eval_dataset ?? "Recent rows that neither model learned"],
    ["Versions kept", keep ? count(keep) : "All"],
    ["Cron", h("code", cron)],
    ["On drift", onDrift ? `Also runs, at least ${number(onDrift.pause_hours)} h after the last run` : "Does nothing"],
    ["Options", Object.keys(job.params ?? {}).length ? h("code", JSON.stringify(job.params)) : "The defaults"],
  ]));
}

async function remove(schedule) {
  if (!(await ask(`Delete ${schedule.name}?`, h("p", "Its runs go with it. Models, aliases and datasets stay."), "Delete"))) return;
  await send("DELETE", address);
  location.assign("/schedules");
}

page(async () => {
  const [top, rest] = [h("div.stack"), h("div.stack")];
  const then = (request) => async () => {
    await request();
    await refresh();
  };
  const pause = action("Pause", then(() => send("PATCH", address, { paused: !schedule.paused })));
  const runNow = action("Run now", then(() => send("POST", `${address}/run`)), "primary");
  const edit = action("Edit", async () => (await editSchedule(schedule)) && location.reload());
  let schedule, drawn;

  async function refresh() {
    let runs, batches;
    [schedule, runs, batches] = await Promise.all([get(address), get(`${address}/runs`, { limit: MOST_RUNS }), getAll(`${address}/set-aside`)]);
    pause.textContent = schedule.paused ? "Resume" : "Pause";
    fill(top, warnings(schedule.warnings), summary(schedule, runs.items));
    // Only on a change, so that polling takes away neither the focus nor the chart's zoom.
    const state = JSON.stringify([schedule, runs, batches]);
    if (state !== drawn) fill(rest, setAsideCard(address, batches, refresh), comparisonCard(runs.items), runList(runs), settings(schedule, runs.items));
    drawn = state;
  }

  await refresh();
  keepFresh(2, refresh).catch((error) => fill(top, problem(error)));
  return [heading(schedule.name, schedule.description, runNow, pause, edit, action("Delete", () => remove(schedule), "danger")), top, rest];
});
