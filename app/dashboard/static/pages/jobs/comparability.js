// Whether jobs' scores can be compared. It follows docs/explanation/holdout.md.
import { getIfThere } from "../../lib/api.js";
import { listed, percent } from "../../lib/format.js";
import { linkById } from "../../lib/links.js";

const DEFAULT_EVAL_FRACTION = 0.2;
const NONE = "none";

/** By id, the digests of the jobs' datasets. Two that have the same one hold the same rows. */
export async function digestsOf(jobs) {
  const ids = new Set(jobs.flatMap((job) => [job.dataset_id, job.eval_dataset_id, job.pairs_dataset_id]).filter(Boolean));
  return new Map(await Promise.all([...ids].map(async (id) => [id, (await getIfThere("datasets", id))?.digest])));
}

/** What sets the runs' scores apart, as [{title, cells}] with a cell for each run. */
export function scoringDifferences(runs, digests) {
  const input = (id) => (id ? { shown: linkById(id), key: digests.get(id) ?? id } : NONE);
  const all = runs.map((run) => ({ ...evalRows(run, input), ...measure(run.job, input) }));
  const differs = (title) => new Set(all.filter((each) => title in each).map((each) => each[title].key ?? each[title])).size > 1;
  const titles = [...new Set(all.flatMap(Object.keys))];
  return titles.filter(differs).map((title) => ({ title, cells: all.map((each) => each[title]?.shown ?? each[title] ?? "–") }));
}

const heldOutShare = (job) => job.request.eval_fraction ?? (job.eval_dataset_id ? 0 : DEFAULT_EVAL_FRACTION);

/** Whether the job is scored on rows that it learns from. A table may turn out too small for a holdout. */
export function holdsNoneOut({ job, hasEval, behind, rows }) {
  if (job.fold) return false;
  if (job.eval_dataset_id) return job.eval_dataset_id === job.dataset_id;
  return heldOutShare(job) === 0 || (job.status === "succeeded" && rows.length > 0 && !behind && !hasEval);
}

/** What decides the rows that a job is scored on. */
function evalRows(run, input) {
  const { request, resolved_params: params, fold, dataset_id, eval_dataset_id, init_model_id } = run.job;
  if (holdsNoneOut(run)) return { "Scored on": "its learn rows", Dataset: input(dataset_id) };
  if (eval_dataset_id && !fold) return { "Scored on": "an eval dataset", "Eval dataset": input(eval_dataset_id) };
  const share = heldOutShare(run.job);
  return {
    "Scored on": fold ? `fold ${fold.number} of ${fold.of}, in a study` : "a holdout",
    Dataset: input(dataset_id),
    "Share held out": { shown: percent(share), key: share },
    "Split by": splitBy(request, fold && params.has_time),
    ...(share > 0 && { "Never held out: the rows of": input(init_model_id) }),
    ...(fold && !request.time_column && !params.has_time && { "Seed of the folds": String(params.random_seed) }),
  };
}

function splitBy({ time_column: time, group_id: group, id_column: id }, isInRowOrder) {
  const columns = [time && `time in ${time}`, group && `groups of ${group}`].filter(Boolean).join(" and ") || (id ? `ids in ${id}` : "all columns");
  return isInRowOrder && !time ? `${columns}, with folds in row order` : columns;
}

/** What changes a score on the same rows. Class weights do not, since no reported metric has them. */
const measure = ({ request, target, pairs_dataset_id }, input) => ({
  Target: listed(target),
  Weights: listed([request.weight, request.group_weight].filter(Boolean)) || NONE,
  Groups: request.group_id ?? NONE,
  Pairs: input(pairs_dataset_id),
});
