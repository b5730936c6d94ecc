import { getIfThere } from "../../lib/api.js";

/** The dataset that a job trained on, or null if that has been deleted since. */
export const datasetOf = (job) => getIfThere("datasets", job.dataset_id);
