// Choosing when a schedule runs, and saying when it next will.
import { badge } from "../../lib/components.js";
import { field, select } from "../../lib/controls.js";
import { h } from "../../lib/dom.js";
import { when } from "../../lib/format.js";

const WEEKDAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];
const FREQUENCIES = [["hour", "Every hour"], ["day", "Every day"], ["week", "Every week"], ["month", "On the 1st of the month"], ["cron", "By a cron expression"]];

export const nextRun = (schedule) => (schedule.paused ? badge("paused") : when(schedule.next_run_at));

/** What the form's controls show for a cron expression. One that they cannot express still gives its time and day. */
function partsOf(cron) {
  const [minute, hour, day, month, weekday] = cron.trim().toLowerCase().split(/\s+/);
  const isNumber = (text) => /^\d+$/.test(text);
  const time = isNumber(minute) && isNumber(hour) ? [hour, minute].map((each) => each.padStart(2, "0")).join(":") : null;
  const named = WEEKDAYS.findIndex((name) => name.slice(0, 3).toLowerCase() === weekday) + 1;
  const dayOfWeek = isNumber(weekday) ? weekday % 7 : named ? named % 7 : null;
  const fits = {
    hour: Number(minute) === 0 && hour === "*" && day === "*" && weekday === "*",
    day: time && day === "*" && weekday === "*",
    week: time && day === "*" && dayOfWeek !== null,
    month: time && Number(day) === 1 && weekday === "*",
  };
  const frequency = (month === "*" && Object.keys(fits).find((each) => fits[each])) || "cron";
  return { frequency, time: time ?? "03:00", weekday: dayOfWeek ?? 1 };
}

/** The form's `fields`, and `read()`, which gives a schedule's `cron` and `timezone`. They start at those of `current`. */
export function timingFields(current) {
  const here = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const frequency = select(FREQUENCIES, { onchange: showRelevant });
  const weekday = select(WEEKDAYS.map((name, position) => [(position + 1) % 7, name]));
  const time = h("input", { type: "time", required: true });
  const cron = h("input", { name: "cron", value: current.cron ?? "0 3 * * 1", required: true });
  const timezone = select([...new Set([current.timezone ?? here, here, "UTC", ...Intl.supportedValuesOf("timeZone")])], { name: "timezone" });
  const conditional = [
    [field("Day", weekday), ["week"]],
    [field("Time", time), ["day", "week", "month"]],
    [field("Cron expression", cron, "Minute, hour, day of month, month, day of week."), ["cron"]],
  ];
  function expression(kind) {
    const [hour, minute] = (time.value || "03:00").split(":").map(Number);
    const at = `${minute} ${hour}`;
    return { hour: "0 * * * *", day: `${at} * * *`, week: `${at} * * ${weekday.value}`, month: `${at} 1 * *`, cron: cron.value }[kind];
  }
  const start = partsOf(cron.value);
  [frequency.value, weekday.value, time.value] = [start.frequency, start.weekday, start.time];
  let shown = start.frequency;
  function showRelevant() {
    cron.value = expression(shown); // so that an expression starts as what the controls said
    shown = frequency.value;
    for (const [label, frequencies] of conditional) label.hidden = label.control.disabled = !frequencies.includes(shown);
  }
  showRelevant();
  const read = () => ({ cron: expression(frequency.value), timezone: timezone.value });
  return { fields: [field("Repeat", frequency), conditional.map(([label]) => label), field("Time zone", timezone)], read };
}
