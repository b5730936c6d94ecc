// Rows to try a model on.
import { get, path } from "../../lib/api.js";

export const inputColumns = (model) => [...model.features, ...model.baseline];

export const hasInputs = (dataset, model) =>
  inputColumns(model).every((name) => dataset.columns.some((column) => column.name === name));

/** The dataset that the model trained on, or null if it was imported or the dataset has been deleted. */
export async function trainingDataset(model) {
  if (!model.dataset_id) return null;
  return get(path`/v1/datasets/${model.dataset_id}`).catch((error) => {
    if (error.status !== 404) throw error;
    return null;
  });
}

/** Up to `limit` rows, after skipping `after`. */
export const readRows = async (dataset, limit, after = 0) =>
  (await get(path`/v1/datasets/${dataset.id}/rows`, { limit, after })).items;

/** The part of a row that the model reads. With no row, every value is missing. */
export const inputsOf = (model, row) => Object.fromEntries(inputColumns(model).map((name) => [name, row ? row[name] : null]));
