// Naming the schedules that a change to a model affects, before it is made.
import { getAll } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { modelNameOf, scheduleAddress } from "./names.js";
import { servedBy } from "./source.js";

const notice = (schedule, effect) => h("p.notice.warning", "Schedule ", h("a", { href: scheduleAddress(schedule) }, schedule.name), ` ${effect}`);

/** What removing an alias does to each schedule that uses it. */
export async function withoutAlias(name, alias) {
  async function effect(schedule) {
    const { job, promotion } = schedule;
    if (job.init_model === `${name}@${alias}`) return notice(schedule, "adds trees to this alias, so its runs will fail.");
    const promotes = promotion.alias === alias && (await modelNameOf(job)) === name;
    return promotes && notice(schedule, "promotes to this alias, so its next run may set it again, with no champion to compare with.");
  }
  return Promise.all((await getAll("/v1/schedules")).map(effect));
}

/** What turning off the log of the model `name` does to each schedule that trains on its traffic. */
export async function withoutLog(name) {
  const fed = (await getAll("/v1/schedules")).filter((schedule) => servedBy(schedule.source) === name);
  return fed.map((schedule) => notice(schedule, "takes its new rows from this log, and will get no more."));
}
