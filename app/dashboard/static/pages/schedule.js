import { canWrite, get, getAll, navigate, path, send } from "../lib/api.js";
import { card, facts, figures, follow, heading, page, reference, warnings } from "../lib/components.js";
import { action, ask } from "../lib/controls.js";
import { fill, h, refill } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { authorsLine } from "./schedules/authors.js";
import { comparisonCard } from "./schedules/comparison.js";
import { editSchedule } from "./schedules/editing.js";
import { runHistory } from "./schedules/history.js";
import { modelNameOf, scheduleAddress } from "./schedules/names.js";
import { setAsideCard } from "./schedules/set-aside.js";
import { scheduleSettings } from "./schedules/settings.js";
import { nextRun } from "./schedules/timing.js";

const OUTCOMES = [["Promoted", "promoted"], ["Rejected", "rejected"], ["Skipped", "skipped"], ["Failed", "failed"]];

const summary = (schedule) => figures([["Next run", nextRun(schedule)], ...OUTCOMES.map(([label, outcome]) => [label, count(schedule.run_counts[outcome])])]);

const settingsCard = async (schedule) => card("Settings", facts(await scheduleSettings(schedule)), await authorsLine(schedule));

/** An element whose `update(...state)` builds it again only if the state is new, so that polling takes away no focus or zoom. */
function part(build) {
  const element = h("div.stack");
  let drawn;
  element.update = async (...state) => {
    if (JSON.stringify(state) !== drawn) refill(element, await build(...state));
    drawn = JSON.stringify(state);
  };
  return element;
}

async function remove(address) {
  const [schedule, batches] = await Promise.all([get(address), getAll(`${address}/set-aside`)]);
  const runs = Object.values(schedule.run_counts).reduce((sum, each) => sum + each);
  const aside = batches.filter((batch) => batch.status === "set_aside").map((batch) => batch.dataset);
  const effects = [
    h("p", `It will no longer retrain ${await modelNameOf(schedule.job)}. The models, their aliases and jobs, and the datasets stay.`),
    runs > 0 && h("p", `The record of its ${runs === 1 ? "run" : `${count(runs)} runs`} is deleted with it.`),
    schedule.run_counts.pending > 0 && h("p.notice.warning", "A run is under way. Its job will be cancelled."),
    aside.length > 0 && h("p.notice.warning", `The suspect rows of ${aside.join(", ")} stay in the dataset, and the record that they were set aside is lost.`),
  ];
  await ask(`Delete ${schedule.name}?`, effects, "Delete", async () => {
    await send("DELETE", address);
    await navigate("/schedules");
  });
}

page(async () => {
  let schedule = await get(path`/v1/schedules/${reference}`);
  const address = path`/v1/schedules/${schedule.id}`;
  history.replaceState(null, "", scheduleAddress(schedule)); // which outlasts a change of name

  // In turn, so that a slow poll never draws over a newer state.
  let refreshed = Promise.resolve();
  const refresh = () => (refreshed = refreshed.then(update, update));

  const setPaused = (paused) => async () => {
    await send("PATCH", address, { paused });
    await refresh();
    (paused ? resume : pause).focus();
  };
  const [pause, resume] = [action("Pause", setPaused(true)), action("Resume", setPaused(false))];
  const buttons = canWrite && [
    action("Run now", () => send("POST", `${address}/run`).then(refresh), "primary"),
    pause,
    resume,
    action("Edit", async () => (await editSchedule(schedule)) && refresh()),
    action("Delete", () => remove(address), "danger"),
  ];
  const title = part((name, description) => heading(name, description, buttons));
  const top = h("div.stack");
  const setAside = part((batches) => setAsideCard(address, batches, refresh));
  const comparison = part(() => comparisonCard(address));
  const runs = runHistory(address, refresh);
  const settings = part(() => settingsCard(schedule));

  async function update() {
    let batches;
    [schedule, batches] = await Promise.all([get(address), getAll(`${address}/set-aside`), runs.update()]);
    [pause.hidden, resume.hidden] = [schedule.paused, !schedule.paused];
    fill(top, warnings(schedule.warnings), summary(schedule));
    await Promise.all([
      title.update(schedule.name, schedule.description),
      setAside.update(batches),
      comparison.update(schedule.run_counts.promoted, schedule.run_counts.rejected),
      settings.update(schedule.revision, schedule.paused, schedule.run_counts),
    ]);
  }

  await refresh();
  follow(2, refresh, top);
  return [title, top, setAside, comparison, runs.element, settings];
});
