// The columns of a table of dataset versions.
import { path } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { count, when } from "../../lib/format.js";
import { referenceTo } from "../../lib/links.js";

export const datasetLink = (dataset) => h("a", { href: path`/datasets/${referenceTo(dataset)}` }, referenceTo(dataset));

export const DATASET_COLUMNS = [
  { title: "Dataset", cell: datasetLink },
  { title: "Rows", numeric: true, cell: (dataset) => count(dataset.rows) },
  { title: "Columns", numeric: true, cell: (dataset) => count(dataset.columns.length) },
  { title: "Added", cell: (dataset) => when(dataset.created_at) },
];
