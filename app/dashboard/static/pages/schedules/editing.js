// Changing a schedule, without undoing what was changed elsewhere meanwhile.
import { get, path, send } from "../../lib/api.js";
import { facts } from "../../lib/components.js";
import { ask } from "../../lib/controls.js";
import { fill, h } from "../../lib/dom.js";
import { scheduleFields } from "./fields.js";
import { scheduleSettings } from "./settings.js";

const changed = (before, after) => Object.fromEntries(Object.entries(after).filter(([key, value]) => JSON.stringify(value) !== JSON.stringify(before[key])));

/** The options `current`, with the edits that turned `before` into `after`. The service replaces them whole. */
function withEdits(current = {}, before, after) {
  const kept = Object.entries(current).filter(([name]) => name in after || !(name in before));
  return { ...Object.fromEntries(kept), ...changed(before, after) };
}

/** Those settings of the schedule `after` that read differently in `before`. */
async function differences(before, after) {
  const [old, current] = await Promise.all([before, after].map(scheduleSettings));
  const textOf = (pair) => h("p", pair).textContent;
  const known = new Set(old.map(textOf));
  return current.filter((pair) => !known.has(textOf(pair)));
}

/** Resolves to whether it was saved. */
export async function editSchedule(schedule) {
  const address = path`/v1/schedules/${schedule.id}`;
  const { groups, read } = await scheduleFields(schedule);
  const untouched = read();
  const elsewhere = h("div.stack");
  let seen = schedule;

  async function save() {
    // Only the changes are sent. Also, any change to the job makes the next run train, even on the same rows.
    const typed = read();
    const changes = { ...changed(untouched, typed), job: changed(untouched.job, typed.job), promotion: changed(untouched.promotion, typed.promotion) };
    changes.job.params &&= withEdits(seen.job.params, untouched.job.params, typed.job.params);
    try {
      await send("PATCH", address, { ...changes, expected_revision: seen.revision });
    } catch (error) {
      const current = error.status === 409 ? await get(address) : seen;
      if (current.revision === seen.revision) throw error;
      fill(elsewhere, h("h3", "Changed elsewhere"), facts(await differences(schedule, current)));
      seen = current;
      throw new Error(`${error.message} Save again to apply your changes on top. What you left alone keeps its new value.`);
    }
  }
  return ask(`Edit ${schedule.name}`, [groups.map(([title, fields]) => [h("h3", title), fields]), elsewhere], "Save", save);
}
