import { get, path } from "../../lib/api.js";

/** The dataset that a job trained on, or null if that has been deleted since. */
export function datasetOf(job) {
  return get(path`/v1/datasets/${job.dataset_id}`).catch((error) => {
    if (error.status !== 404) throw error;
    return null;
  });
}
