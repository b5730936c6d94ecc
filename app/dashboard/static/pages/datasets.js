import { canWrite, withQuery } from "../lib/api.js";
import { badge, card, empty, heading, page } from "../lib/components.js";
import { h } from "../lib/dom.js";
import { referenceTo } from "../lib/links.js";
import { actionsColumn, pagedTable } from "../lib/tables.js";
import { DATASET_COLUMNS } from "./datasets/listing.js";
import { dropZone } from "./datasets/upload.js";

const COLUMNS = [
  ...DATASET_COLUMNS,
  { title: "Warnings", cell: ({ warnings }) => (warnings.length ? badge(String(warnings.length), "warning") : h("span.muted", "none")) },
  canWrite && actionsColumn((dataset) => h("a.button", { href: withQuery("/jobs/new", { dataset: referenceTo(dataset) }) }, "Train")),
];

page(async () => [
  heading("Datasets", "Tables to train on. Each upload under one name is a version of that dataset."),
  canWrite && dropZone("Drop a table here"),
  card(null, await pagedTable("/v1/datasets", {}, COLUMNS, empty("No datasets yet", "Drop a file above: one row for each example, and a column that holds what you want to predict."))),
]);
