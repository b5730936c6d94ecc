// The upload and the appends that make up a dataset's rows. Removing one makes a new version.
import { canWrite, get, navigate, path, send } from "../../lib/api.js";
import { card } from "../../lib/components.js";
import { action, ask } from "../../lib/controls.js";
import { h } from "../../lib/dom.js";
import { count } from "../../lib/format.js";
import { referenceTo } from "../../lib/links.js";
import { actionsColumn, pagedTable } from "../../lib/tables.js";

/** Nothing for a dataset of one part. */
export async function partsCard(dataset, isLatest) {
  const address = path`/v1/datasets/${dataset.id}/parts`;
  if ((await get(address, { limit: 1 })).next == null) return null;
  const columns = [
    { title: "Added by", cell: (part) => `Version ${part.version}` },
    { title: "Kind", cell: (part) => (part.appended ? "Append" : "Whole table") },
    { title: "First row", numeric: true, cell: (part) => count(part.first_row) },
    { title: "Rows", numeric: true, cell: (part) => count(part.rows) },
    canWrite && isLatest && actionsColumn((part) => action("Remove", () => remove(dataset, part), "quiet")),
  ];
  return card("Parts", await pagedTable(address, {}, columns));
}

async function remove(dataset, part) {
  const effect = h("p", `A new version will hold all the other rows. ${referenceTo(dataset)} stays as it is.`);
  await ask(`Remove the ${count(part.rows)} rows of version ${part.version}?`, effect, "Remove the rows", async () => {
    const next = await send("DELETE", path`/v1/datasets/${dataset.id}/parts/${part.version}`);
    await navigate(path`/datasets/${referenceTo(next)}`);
  });
}
