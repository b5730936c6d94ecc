// What a tuning found, as a job to train or to schedule.
import { ApiError, get, path } from "../../lib/api.js";

/**
 * The winner's job, with the `request` that a user would write for it: the study's job and the winner's options. Those come
 * from the refit, where they have replaced their synonyms. If no trial did better, it is the study's job as it was.
 */
export async function bestJob({ jobs, request: { job }, result }) {
  const refit = jobs.find(({ role }) => role === "refit");
  if (!refit) throw new ApiError(409, { detail: "That study has no best options. A tuning has them once it has chosen its winner." });
  const winner = await get(path`/v1/jobs/${refit.job_id}`);
  const isChosen = ([name]) => name in result.best_params || name in (job.params ?? {});
  const params = Object.fromEntries(Object.entries(winner.request.params).filter(isChosen));
  return { ...winner, request: (result.improved ?? result.best_trial > 0) ? { ...job, params } : job };
}
