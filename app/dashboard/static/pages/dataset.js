import { canWrite, get, path, withQuery } from "../lib/api.js";
import { card, heading, later, page, reference, warnings } from "../lib/components.js";
import { field, select } from "../lib/controls.js";
import { deleteButton } from "../lib/deletion.js";
import { h } from "../lib/dom.js";
import { brief, by, count, when } from "../lib/format.js";
import { referenceTo } from "../lib/links.js";
import { dataTable, pagedTable } from "../lib/tables.js";
import { columnsCard } from "./datasets/columns.js";
import { DATASET_COLUMNS, datasetLink } from "./datasets/listing.js";
import { partsCard } from "./datasets/parts.js";
import { dropZone } from "./datasets/upload.js";

const PREVIEW_ROWS = 10;
const PREVIEW_COLUMNS = 100;

page(async () => {
  const dataset = await get(path`/v1/datasets/${reference}`);
  const latest = await get(path`/v1/datasets/${dataset.name}`);
  const size = `${count(dataset.rows)} rows · ${count(dataset.columns.length)} columns`;
  return [
    heading(
      dataset.name,
      [`Version ${dataset.version} · ${size} · added `, when(dataset.created_at), by(dataset.created_by)],
      canWrite && h("a.button.primary", { href: withQuery("/jobs/new", { dataset: referenceTo(dataset) }) }, "Train a model"),
      canWrite && h("a.button", { href: withQuery("/studies/new", { dataset: referenceTo(dataset) }) }, "Start a study"),
      h("a.button", { href: withQuery("/jobs", { dataset: dataset.name }) }, "Its jobs"),
      canWrite && deleteButton("datasets", dataset.id, referenceTo(dataset), "Only this version goes."),
    ),
    latest.id !== dataset.id && h("p.notice.busy", "There is a newer version: ", datasetLink(latest), "."),
    warnings(dataset.warnings),
    later(() => columnsCard(dataset)),
    card("Preview", later(() => preview(dataset))),
    h("div.columns",
      card("Versions", later(() => pagedTable("/v1/datasets", { name: dataset.name }, DATASET_COLUMNS))),
      canWrite && newVersion(dataset)),
    later(() => partsCard(dataset, latest.id === dataset.id)),
  ];
});

async function preview(dataset) {
  const { items } = await get(path`/v1/datasets/${dataset.id}/rows`, { limit: PREVIEW_ROWS });
  const cell = (value) => (value == null ? h("em.muted", "missing") : h("span.clipped", brief(value)));
  const columns = dataset.columns.slice(0, PREVIEW_COLUMNS)
    .map(({ name, type }) => ({ title: name, numeric: type === "numeric", cell: (row) => cell(row[name]) }));
  const cut = dataset.columns.length > columns.length ? `, and the first ${columns.length} columns` : "";
  return [dataTable(columns, items), h("p.muted", `The first ${items.length} of ${count(dataset.rows)} rows${cut}.`)];
}

function newVersion({ name }) {
  const append = select([["false", "The whole table"], ["true", "Rows to add to the latest version"]]);
  return card("Add a version", field("The file holds", append), dropZone("Drop the new file here", () => ({ name, append: append.value })));
}
