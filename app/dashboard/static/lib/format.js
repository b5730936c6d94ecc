// Numbers and times as people read them.
import { h } from "./dom.js";
import { ID, linkById } from "./links.js";

const NONE = "–";
const QUOTED_ID = new RegExp(`'?${ID.source}'?`);

export const count = (value) => (value == null ? NONE : value.toLocaleString("en"));

export function number(value, digits = 5) {
  if (value == null) return NONE;
  if (typeof value === "bigint") return String(value);
  const size = Math.abs(value);
  if (size !== 0 && (size < 1e-4 || size >= 1e15)) return value.toExponential(2);
  return value.toLocaleString("en", size >= 10 ** digits ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: digits });
}

/** A share that falls short of the whole is never rounded up to it. */
export function percent(share) {
  if (share == null) return NONE;
  return share >= 0.9995 && share < 1 ? ">99.9%" : `${number(100 * share, 3)}%`;
}

export function duration(seconds) {
  if (seconds == null) return NONE;
  if (seconds < 10) return `${seconds.toFixed(1)} s`;
  const whole = Math.round(seconds);
  if (whole < 60) return `${whole} s`;
  if (whole < 3600) return `${Math.floor(whole / 60)} min ${whole % 60} s`;
  return `${Math.floor(whole / 3600)} h ${Math.floor((whole % 3600) / 60)} min`;
}

/** Of a job's or a study's progress. */
export const timeLeft = ({ remaining_seconds: seconds, remaining_is_upper_bound: isBound }) =>
  isBound && seconds != null ? `at most ${duration(seconds)}` : duration(seconds);

const UNITS = [["year", 31536000], ["month", 2592000], ["day", 86400], ["hour", 3600], ["minute", 60]];
const RELATIVE = new Intl.RelativeTimeFormat("en");

/** "3 hours ago" or "in 2 days", with the full time on hover. */
export function when(timestamp) {
  if (timestamp == null) return NONE;
  const date = new Date(timestamp);
  const seconds = (date - Date.now()) / 1000;
  const unit = UNITS.find(([, size]) => Math.abs(seconds) >= size);
  const soon = seconds > 2 ? "in under a minute" : "just now";
  const text = unit ? RELATIVE.format(Math.round(seconds / unit[1]), unit[0]) : soon;
  return h("time", { datetime: timestamp, title: date.toLocaleString() }, text);
}

/** A sentence of the service's. Names in `backticks` are set as code, and ids become links by name. */
export function prose(sentence) {
  const alternating = (parts, even, odd) => parts.map((part, position) => (position % 2 ? odd(part) : even(part)));
  const withLinks = (text) => alternating(text.split(QUOTED_ID), String, linkById);
  return alternating(sentence.split(/`([^`]+)`/), withLinks, (name) => h("code", name));
}

/** One name or a list of them, as a target is. */
export const listed = (names) => [names].flat().join(", ");

/** "a, b and c". */
export const and = (names) => new Intl.ListFormat("en-GB").format(names);

export const capitalised = (text) => text.replace(/^./, (first) => first.toUpperCase());

/** A cell's value on one short line, however long a text or a vector it is. */
export function brief(value) {
  const text = Array.isArray(value) ? `[${value.map((each) => number(each, 3)).join(", ")}]` : String(value ?? "missing");
  return text.length > 80 ? `${text.slice(0, 79)}…` : text;
}

/** Who did it, to follow a time. Nothing if that is unknown, or the service had no keys. */
export const by = (actor) => (actor && actor !== "anonymous" ? ` by ${actor}` : "");
