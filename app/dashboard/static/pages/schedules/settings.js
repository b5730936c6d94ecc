// A schedule's settings in words, as [label, value] pairs.
import { count, listed, number } from "../../lib/format.js";
import { linkToModels } from "../../lib/links.js";
import { metricValue } from "../../lib/metrics.js";
import { modelNameOf, versionLink } from "./names.js";
import { optionList } from "./options.js";
import { trainsOn } from "./source.js";

const INPUTS = [["eval_dataset", "Evaluated on", "datasets"], ["pairs_dataset", "Pairs", "datasets"], ["init_model", "Adds trees to", "models"]];

/** All that the job trains on and with, but for its training options. */
export async function jobSettings(schedule) {
  const { dataset, target, params, model_name, tags = {}, description, ...fields } = schedule.job;
  const given = Object.entries(fields).filter(([name, value]) => value != null && !INPUTS.some(([input]) => input === name));
  const inputs = INPUTS.filter(([name]) => fields[name]).map(async ([name, label, section]) => [label, await versionLink(section, fields[name], "not there")]);
  return [
    ["Trains on", await trainsOn(schedule)],
    ["Target", listed(target)],
    ...(await Promise.all(inputs)),
    given.length && ["Job settings", optionList(Object.fromEntries(given))],
    Object.keys(tags).length && ["Tags", optionList(tags)],
    description && ["Description", description],
  ].filter(Boolean);
}

export async function scheduleSettings(schedule) {
  const { job, promotion, on_drift: onDrift, keep_versions: keep } = schedule;
  const model = await modelNameOf(job);
  const metric = promotion.metric ?? "The job's loss";
  const needed = promotion.min_gain == null ? "not clearly worse" : `with a gain of at least ${metricValue(metric, promotion.min_gain)}`;
  const judgedOn = promotion.dataset ?? job.eval_dataset;
  return [
    ["Name", schedule.name],
    ["Repeats", schedule.description],
    ["On drift", onDrift ? `Also runs, at least ${number(onDrift.pause_hours)} h after the last run` : "Does nothing"],
    ...(await jobSettings(schedule)),
    ["Training options", optionList(job.params ?? {})],
    ["Promotes to", linkToModels(model, "versions", `${model}@${promotion.alias}`)],
    ["Judged by", `${metric}, ${needed} on ${count(promotion.min_rows)} rows or more`],
    ["Judged on", judgedOn ? await versionLink("datasets", judgedOn) : "Recent rows that neither model learned"],
    ["Versions kept", keep ? count(keep) : "All"],
  ];
}
