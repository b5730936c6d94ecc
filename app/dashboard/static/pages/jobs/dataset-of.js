import { getIfThere, path } from "../../lib/api.js";

/** The dataset that a job trained on, or null if that has been deleted since. */
export const datasetOf = (job) => getIfThere(path`/v1/datasets/${job.dataset_id}`);
