// Which traffic is shown. A view is {hours, until, version}; with no `until` it ends now. It lives in the page's address.
import { withQuery } from "../../lib/api.js";
import { field, select } from "../../lib/controls.js";
import { fill, h } from "../../lib/dom.js";

export const HOUR = 3600 * 1000;
export const WEEK_HOURS = 7 * 24;
const LENGTHS = [1, 6, 24, 3 * 24, WEEK_HOURS, 30 * 24, 90 * 24, 365 * 24];

export function viewOf(query) {
  const positive = (name) => (/^[1-9]\d{0,5}$/.test(query.get(name)) ? Number(query.get(name)) : null);
  const until = Date.parse(query.get("until"));
  return { hours: positive("hours") ?? WEEK_HOURS, until: until ? new Date(until).toISOString() : null, version: positive("version") };
}

export const linkTo = (view) => withQuery(location.pathname, { tab: "monitor", ...view });

/** The end of the hour that a time lies in, since rows are counted by the hour. */
export const endOfHour = (time) => Math.ceil(new Date(time) / HOUR) * HOUR;

export function asQuery({ hours, until, version }) {
  const end = endOfHour(until ?? Date.now());
  return { since: new Date(end - hours * HOUR).toISOString(), until: new Date(end).toISOString(), version };
}

/** A time on the reader's clock and with no zone, as a datetime-local input and plotly take it. */
export function localTime(time) {
  const date = new Date(time);
  return new Date(date - 60000 * date.getTimezoneOffset()).toISOString().slice(0, 16);
}

/** What a datetime-local input holds, in UTC, or null. */
export const timeIn = (input) => (input.value ? new Date(input.value).toISOString() : null);

const lengthName = (hours) => (hours > 24 && hours % 24 === 0 ? `${hours / 24} days` : `${hours} ${hours === 1 ? "hour" : "hours"}`);

/** The form's `element`; `read()`, which gives the chosen view; and `show(report)`, which offers the report's versions. */
export function viewControls(view, onchange) {
  const lengths = [...new Set([...LENGTHS, view.hours])].sort((a, b) => a - b);
  const hours = select(lengths.map((each) => [each, lengthName(each)]), { value: view.hours, onchange });
  const until = h("input", { type: "datetime-local", max: "8999-12-31T00:00", value: view.until && localTime(endOfHour(view.until)) });
  const version = h("select", { onchange });
  const range = h("p.muted", { role: "status" });

  function offer(versions, chosen) {
    const numbers = [...new Set([...versions, chosen].filter(Boolean))];
    fill(version, h("option", { value: "" }, "The one serving most"), numbers.map((each) => h("option", { value: each }, `Version ${each}`)));
    version.value = chosen ?? "";
  }
  const read = () => ({ hours: Number(hours.value), until: timeIn(until), version: Number(version.value) || null });
  function show(report) {
    offer(report.versions.filter((each) => each.model_id).map((each) => each.version), read().version);
    const [from, to] = [report.since, report.until].map((time) => new Date(time).toLocaleString("en", { dateStyle: "medium", timeStyle: "short" }));
    fill(range, `Rows that ${report.name} served from ${from} to ${to}.`);
  }
  function onsubmit(event) {
    event.preventDefault();
    onchange();
  }

  offer([], view.version);
  const choices = h("div.view-choice", field("Window", hours), field("Ending (empty is now)", until), field("Version", version), h("button", "Refresh"));
  return { element: h("form.stack", { onsubmit }, choices, range), read, show };
}
