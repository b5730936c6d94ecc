// Uploading what came true.
import { path, send } from "../../lib/api.js";
import { card, figures, warnings } from "../../lib/components.js";
import { field, form } from "../../lib/controls.js";
import { fill, h } from "../../lib/dom.js";
import { count, listed } from "../../lib/format.js";
import { optionFields } from "../datasets/reading.js";
import { timeIn } from "./view.js";

export function labelsCard(model, { id_column: idColumn }, onMatched) {
  if (!idColumn) return card("Labels", h("p.muted", "Labels find their rows by an id. First turn on the log and name an id column, under Settings."));
  const file = h("input", { type: "file", required: true });
  const before = h("input", { name: "served_before", type: "datetime-local" });
  const options = optionFields();
  const reading = h("details", h("summary", "How to read the file"), options.element);
  const button = h("button", "Upload labels");
  const result = h("div.stack", { "aria-live": "polite" });

  async function run() {
    fill(result, h("p.muted", "Uploading and matching, which takes a few seconds…"));
    // With its own media type, a .json file would be taken for a request's {"rows": …}, not for a table.
    const table = new Blob([file.files[0]], { type: "application/octet-stream" });
    const query = { ...options.values(), served_before: timeIn(before) };
    fill(result, outcome(await send("POST", path`/v1/models/${model.name}/labels`, table, query)));
    await onMatched();
    result.scrollIntoView({ block: "nearest" }); // The report above it has changed its height.
  }

  const rule = ["A table with ", h("strong", idColumn), " and ", h("strong", listed(model.target)), ". Each label goes to the last row that was served with its id."];
  const fields = h("div.fields", field("File of labels", file), field("Served before", before, "Optional. For ids that were scored again since."));
  return card("Labels", h("p.muted", rule), form({ button, run, failure: result }, fields, reading, button), result);
}

function outcome({ labels, matched, unmatched, warnings: sentences }) {
  if (matched == null) return [h("p.notice.busy", `${count(labels)} labels are stored, and still being matched. Refresh in a while.`), warnings(sentences)];
  return [figures([["Matched", count(matched)], ["Unmatched", count(unmatched)]]), warnings(sentences)];
}
