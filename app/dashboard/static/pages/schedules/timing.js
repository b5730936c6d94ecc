// Choosing when a schedule runs, and saying when it next will.
import { badge, field, select } from "../../lib/components.js";
import { h } from "../../lib/dom.js";
import { when } from "../../lib/format.js";

const WEEKDAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];
const FREQUENCIES = [["hour", "Every hour"], ["day", "Every day"], ["week", "Every week"], ["month", "On the 1st of the month"], ["cron", "By a cron expression"]];

export const nextRun = (schedule) => (schedule.paused ? badge("paused") : when(schedule.next_run_at));

/** The form's `fields`, and `read()`, which gives a schedule's `cron` and `timezone`. They start at those of `current`. */
export function timingFields(current) {
  const frequency = select(FREQUENCIES, { value: current ? "cron" : "week", onchange: showRelevant });
  const weekday = select(WEEKDAYS.map((name, position) => [(position + 1) % 7, name]));
  const time = h("input", { type: "time", value: "03:00", required: true });
  const cron = h("input", { value: current?.cron ?? "0 3 * * 1", required: true });
  const here = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const timezone = select([...new Set([current?.timezone ?? here, here, "UTC", ...Intl.supportedValuesOf("timeZone")])]);
  const conditional = [
    [field("Day", weekday), ["week"]],
    [field("Time", time), ["day", "week", "month"]],
    [field("Cron expression", cron, "Minute, hour, day of month, month, day of week."), ["cron"]],
  ];
  function showRelevant() {
    for (const [label, frequencies] of conditional) label.hidden = label.control.disabled = !frequencies.includes(frequency.value);
  }
  function read() {
    const [hour, minute] = time.value.split(":").map(Number);
    const at = `${minute} ${hour}`;
    const expressions = { hour: "0 * * * *", day: `${at} * * *`, week: `${at} * * ${weekday.value}`, month: `${at} 1 * *`, cron: cron.value };
    return { cron: expressions[frequency.value], timezone: timezone.value };
  }
  showRelevant();
  return { fields: [field("Repeat", frequency), conditional.map(([label]) => label), field("Time zone", timezone)], read };
}
