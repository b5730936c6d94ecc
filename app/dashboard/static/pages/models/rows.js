// Rows to try a model on.
import { get, path } from "../../lib/api.js";
import { datasetOf } from "../jobs/dataset-of.js";

export const inputColumns = (model) => [...model.features, ...model.baseline];

/** The input columns in the order of the table that the model trained on. Its `dataset` also places the baseline. */
export function orderedInputs(model, dataset) {
  const inputs = new Set(inputColumns(model));
  const order = dataset?.columns.map((column) => column.name) ?? model.column_order;
  return [...new Set([...order, ...inputs])].filter((name) => inputs.has(name));
}

export const hasInputs = (dataset, model) =>
  inputColumns(model).every((name) => dataset.columns.some((column) => column.name === name));

/** The dataset that the model trained on, or null if it was imported or the dataset has been deleted. */
export const trainingDataset = async (model) => model.dataset_id && datasetOf(model);

export const firstRows = async (dataset, limit) => (await get(path`/v1/datasets/${dataset.id}/rows`, { limit })).items;

/** The part of a row that the model reads. With no row, every value is missing. */
export const inputsOf = (model, row) => Object.fromEntries(orderedInputs(model).map((name) => [name, row ? row[name] : null]));
