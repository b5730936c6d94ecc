// A tuning's form and result. kinds.js says what each export is for.
import { canWrite, parseJson, withQuery } from "../../lib/api.js";
import { chart, colour, plain } from "../../lib/charts.js";
import { card, facts } from "../../lib/components.js";
import { field, select, snippet } from "../../lib/controls.js";
import { fill, h } from "../../lib/dom.js";
import { count, number } from "../../lib/format.js";
import { metricAxis, metricValue } from "../../lib/metrics.js";
import { exactNumber } from "../jobs/schema-fields.js";
import { byName, growingList, ownFields } from "./own-fields.js";

export const question = "Which options are best? Search for them, and register a model that has them.";

const valueText = (value) => (typeof value === "number" ? number(value, 3) : String(value));

/** A trial's values of the options that are searched, each as "depth 6". */
export const searchedValues = ({ params }, { space }) => Object.keys(space).filter((name) => name in params).map((name) => `${name} ${valueText(params[name])}`);

export function form(schemas, request) {
  const budget = ownFields(schemas, request, ["trials", "seconds", "parallel"]);
  const space = growingList("Add an option to search", (entry) => rangeRow(Object.keys(schemas.Options.properties), entry));
  space.show(Object.entries(request.space ?? {}));
  const advice = h("p.muted", "With none listed here, a space that suits the job is searched. An option that you set under “Options” is held fixed.");
  return {
    own: { element: [card("Budget", budget.element), card("Search space", advice, space.element)], fields: budget.fields },
    read: () => ({ ...budget.read(), space: byName(space.read().filter(([name]) => name), "searched options") }),
    inWords({ settings: { trials, seconds, space: searched }, job }) {
      const limits = [trials && `${count(trials)} trials`, seconds && `${count(seconds)} seconds`].filter(Boolean).join(" or ");
      return `Up to ${limits} over ${Object.keys(searched).join(", ")}. The winner is scored on ${count(job.eval_rows)} rows that the search never uses.`;
    },
  };
}

function rangeRow(options, [name, range] = ["", {}]) {
  const option = select([["", "Choose an option…"], ...options], { value: name });
  const how = select([["linear", "In a range"], ["log", "In a logarithmic range"], ["choices", "Among choices"]], {
    value: range.choices ? "choices" : range.log ? "log" : "linear", onchange: arrange,
  });
  const [low, high] = [range.low, range.high].map((value) => h("input", { type: "number", step: "any", value }));
  const choices = h("input", { value: range.choices?.join(", "), placeholder: "A, B, C", autocomplete: "off" });
  const [bounds, among] = [[field("From", low), field("To", high)], field("Choices", choices)];

  function arrange() {
    among.hidden = how.value !== "choices";
    for (const bound of bounds) bound.hidden = !among.hidden;
  }
  const bound = (input) => (input.value ? exactNumber(input.value) : null);
  const read = () => [option.value, how.value === "choices"
    ? { choices: choices.value.split(",").map((text) => text.trim()).filter(Boolean).map(jsonOrText) }
    : { low: bound(low), high: bound(high), log: how.value === "log" }];
  arrange();
  return { controls: [field("Option", option), field("Search", how), bounds, among], read };
}

function jsonOrText(text) {
  try {
    return parseJson(text);
  } catch {
    return text;
  }
}

export const jobTitle = ({ role, number: trial }) =>
  ({ trial: `Trial ${trial}`, check: `Trial ${trial}, checked on another fold`, refit: `Trial ${trial}, scored on the test rows` })[role];

export const keyFigures = ({ metric, result }) => [
  ["Validation, trial 0", metricValue(metric, result?.default_validation_score)],
  [`Validation, ${result?.improved == null ? "leader" : "winner"}`, metricValue(metric, result?.validation_score)],
  [`Test ${metric}`, metricValue(metric, result?.test_score)],
];

export function view(current) {
  const across = select([], { "aria-label": "Horizontal axis", onchange: () => drawing.redraw() });
  const drawing = chart("Scores of the trials", () => trialScores(current(), across.value), 340);
  const caption = "Trial 0 has the job's own options. The best of many is often only lucky, so a trial wins only if it also beats trial 0 in checks on other folds. "
    + "Report the test score, which is from rows that chose no option.";
  const trials = h("section.card", h("div.heading", h("h2", "Trials"), across), drawing, h("p.muted", caption));
  const winner = h("section.card");
  let shownWinner;

  function show() {
    const { id, metric, result, settings } = current();
    trials.hidden = winner.hidden = result?.best_trial == null;
    if (trials.hidden) return;
    if (!across.options.length) {
      fill(across, h("option", { value: "" }, "By trial"), Object.keys(settings.space).map((name) => h("option", { value: name }, `By ${name}`)));
    }
    const state = [result.best_trial, result.improved, result.gain].join();
    if (state !== shownWinner) fill(winner, h("h2", `The best options, of trial ${result.best_trial}`), bestOptions(result), evidence(metric, result), result.improved != null && nextSteps(id));
    shownWinner = state;
    drawing.redraw();
  }
  return { element: [trials, winner], show };
}

function bestOptions({ best_trial: trial, best_params: params, improved }) {
  const pairs = Object.entries(params).map(([name, value]) => [h("code", name), valueText(value)]);
  if (improved === false) return h("p", "No trial beat the job's own options beyond noise, so the model is the job's own.");
  return trial ? [facts(pairs), snippet(JSON.stringify(params))] : h("p.muted", "No trial has beaten the job's own options.");
}

const nextSteps = (study) => canWrite && h("div.actions",
  h("a.button", { href: withQuery("/jobs/new", { study }) }, "Train with these options"),
  h("a.button", { href: withQuery("/schedules/new", { study }) }, "Schedule with these options"));

function evidence(metric, { gain, gain_needed: needed }) {
  if (gain == null) return null;
  const [margin, least] = [Math.abs(gain), needed].map((value) => metricValue(metric, value, 2));
  return h("p.muted", `On other folds the best challenger's ${metric} was ${margin} ${gain < 0 ? "worse" : "better"} than trial 0's. To win, it had to be more than ${least} better.`);
}

/** By the trial's number, or by its value of `option`. */
function trialScores({ jobs, metric, result, settings, larger_is_better: larger }, option) {
  const placeOf = (job) => (option ? job.params[option] : job.number);
  const range = settings.space[option];
  const trials = jobs.filter((job) => job.role === "trial" && job.score != null && placeOf(job) !== undefined);
  const finished = trials.filter((job) => !job.pruned);
  const dots = (name, shown, marker) => ({
    name, marker, mode: "markers", x: shown.map((job) => (range?.choices ? plain(placeOf(job)) : Number(placeOf(job)))), y: shown.map((job) => job.score),
    hovertext: shown.map((job) => [`Trial ${job.number}: ${metricValue(metric, job.score)}`, ...searchedValues(job, settings)].map(plain).join("<br>")),
    hoverinfo: "text",
  });
  const traces = [
    dots("Finished", finished, { size: 8, color: colour("series-1") }),
    dots("Pruned", trials.filter((job) => job.pruned), { size: 7, symbol: "x-thin-open", color: colour("series-6") }),
    dots("Winner", finished.filter((job) => job.number === result.best_trial), { size: 16, symbol: "circle-open", line: { width: 2 }, color: colour("series-2") }),
  ];
  if (!option) {
    let best = finished[0]?.score;
    const y = finished.map(({ score }) => (best = (larger ? Math.max : Math.min)(best, score)));
    traces.unshift({ name: "Best so far", mode: "lines", x: finished.map(placeOf), y, line: { shape: "hv", width: 1.5, color: colour("series-3") }, hoverinfo: "skip" });
  }
  const type = range?.choices ? "category" : range?.log ? "log" : "linear";
  const xaxis = { type, uirevision: option || "trial", dtick: !option && trials.length < 12 ? 1 : undefined };
  return { traces, x: plain(option || "Trial"), y: plain(`Validation ${metric}`), layout: { hovermode: "closest", showlegend: true, xaxis, yaxis: metricAxis(metric).layout } };
}
