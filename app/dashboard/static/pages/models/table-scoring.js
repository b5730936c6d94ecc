// Scoring a file or a dataset: a preview of its first rows, and the whole result as a download.
import { get, path, save, send, withQuery } from "../../lib/api.js";
import { card, problem, warnings } from "../../lib/components.js";
import { action, field, select } from "../../lib/controls.js";
import { fill, h } from "../../lib/dom.js";
import { fileDrop } from "../../lib/file-drop.js";
import { brief, count, number } from "../../lib/format.js";
import { referenceTo } from "../../lib/links.js";
import { dataTable } from "../../lib/tables.js";
import { optionFields } from "../datasets/reading.js";
import { calibrationChoice } from "./calibration.js";
import { hasInputs, inputColumns } from "./rows.js";
import { thresholdLine } from "./threshold.js";

const FORMATS = [["CSV", "text/csv", "csv"], ["Parquet", "application/vnd.apache.parquet", "parquet"]];
const MOST_KEPT_AT_FIRST = 20;
const MOST_UNSEEN = 5;

export async function tableScoring(model) {
  const datasets = (await get("/v1/datasets", { limit: 500 })).items.filter((dataset) => hasInputs(dataset, model));
  const options = optionFields();
  const reading = h(
    "details",
    { onchange: () => source?.isFile && show() },
    h("summary", "How to read the file"),
    h("div.stack", h("p.muted", "The file is read again after each change."), options.element),
  );
  const calibration = calibrationChoice(model, () => source && show());
  const result = h("div.stack", { "aria-live": "polite" });
  let source; // {id?, name, stem, body, isFile, ticks}. Its ticks outlast a new preview, but not another table.
  let latestRequest;

  function refusal(error, { isFile }) {
    if (isFile && error.status === 422) {
      options.mark(error.errors);
      reading.open = true;
    }
    return problem(error);
  }
  async function show() {
    const request = { ...source, query: { ...(source.isFile && options.values()), ...calibration.query() } };
    latestRequest = request;
    options.mark([]);
    fill(result, h("p.loading", `Reading ${request.name}…`));
    const reply = await send("POST", path`/v1/models/${model.id}/preview`, request.body, request.query).catch((error) => error);
    if (request !== latestRequest) return;
    fill(result, card(`Scores of ${request.name}`, reply instanceof Error ? refusal(reply, request) : scores(model, request, reply, refusal)));
    result.scrollIntoView({ block: "nearest" });
  }
  function choose(table) {
    source = table && { ...table, ticks: new Map() };
    if (source) return show();
    latestRequest = null;
    fill(result);
  }

  const choice = select([["", "None"], ...datasets.map((dataset) => [dataset.id, `${referenceTo(dataset)} (${count(dataset.rows)} rows)`])]);
  choice.addEventListener("change", () => choose(choice.value && datasetSource(datasets[choice.selectedIndex - 1])));
  const drop = fileDrop("Drop a file to score", (file) => {
    choice.value = "";
    return choose(fileSource(file));
  });
  return [
    card(
      "Rows to score",
      h("p.muted", "A file is not stored, and these rows are not counted as monitored traffic."),
      drop,
      reading,
      datasets.length > 0 && h("div.fields", field("Or a dataset", choice, "Those that have the model's columns.")),
      calibration.element,
    ),
    result,
  ];
}

// With its own media type, a .json file would be taken for a request's {"rows": …}, not for a table.
const fileSource = (file) => ({
  name: file.name, stem: file.name.replace(/\.\w+(\.(gz|bz2|xz|zst|zip))?$/i, ""), isFile: true,
  body: new Blob([file], { type: "application/octet-stream" }),
});

const datasetSource = (dataset) => ({
  id: dataset.id, name: referenceTo(dataset), stem: `${dataset.name}-${dataset.version}`, isFile: false,
  body: new Blob([JSON.stringify({ dataset: dataset.id })], { type: "application/json" }),
});

function scores(model, request, preview, refusal) {
  const shown = h("div.stack");
  const firstRows = preview.scores[0].cells.map((_, row) => row);
  const keeping = keptColumns(model, preview, request.ticks, draw);
  function draw() {
    const asText = ({ name, cells }) => ({ title: name, cell: (row) => (cells[row] == null ? h("em.muted", "missing") : h("span.clipped", brief(cells[row]))) });
    const asNumbers = ({ name, cells }) => ({ title: name, numeric: true, cell: (row) => number(cells[row] && Number(cells[row]), 4) });
    const scored = preview.scores.map((column) => (model.classes && column.name === "prediction" ? asText : asNumbers)(column));
    fill(shown, dataTable([...keeping.chosen().map(asText), ...scored], firstRows));
  }

  const outcome = h("div.stack");
  const download = ([title, type, extension], position) => action(`Download ${title}`, async () => {
    const keep = keeping.chosen().map(({ name }) => `"${name.replaceAll('"', '""')}"`).join(",");
    const address = withQuery(path`/v1/models/${model.id}/predict`, { ...request.query, keep, monitor: false });
    const name = `${request.stem}-scores.${extension}`;
    fill(outcome, h("p.muted", `Scoring ${count(preview.rows)} rows…`));
    try {
      const headers = await save(address, type, name, request.body);
      const further = JSON.parse(headers.get("Boostyard-Warnings")).filter((sentence) => !preview.warnings.includes(sentence));
      fill(outcome, h("p.muted", `Downloaded ${name}.`), warnings(further));
    } catch (error) {
      fill(outcome, refusal(error, request));
    }
  }, position === 0 && "primary");

  draw();
  const extent = preview.rows > firstRows.length ? `The first ${firstRows.length} of ${count(preview.rows)} rows.` : `Rows: ${preview.rows}.`;
  return [
    request.id === model.dataset_id && h("p.notice.plain", "The model trained on this dataset, so it does better on these rows than it will on new ones."),
    warnings(preview.warnings),
    unseenNotice(preview.unseen),
    keeping.element,
    shown,
    h("p.muted", extent, " A download has every row, in the same order and with all its digits.", model.output === "rank" && " A score only orders the rows of one group, so keep the group's column."),
    thresholdLine(model),
    h("div.actions", FORMATS.map(download)),
    outcome,
  ];
}

/** A box for each of the table's columns. At first those that the model does not read are ticked: ids, groups and true values. */
function keptColumns(model, preview, ticks, onchange) {
  const isTaken = ({ name }) => preview.scores.some((score) => score.name === name);
  const [offered, taken] = [preview.columns.filter((column) => !isTaken(column)), preview.columns.filter(isTaken)];
  const inputs = new Set(inputColumns(model));
  const others = offered.filter(({ name }) => !inputs.has(name)).slice(0, MOST_KEPT_AT_FIRST);
  const boxes = offered.map((column) => h("input", { type: "checkbox", checked: ticks.get(column.name) ?? others.includes(column), onchange: changed }));
  function changed() {
    offered.forEach(({ name }, at) => ticks.set(name, boxes[at].checked));
    onchange();
  }
  const tickAll = (label, checked) => action(label, () => {
    for (const box of boxes) box.checked = checked;
    changed();
  }, "quiet");
  return {
    element: [
      h("div.actions", h("h3", "Columns to keep"), tickAll("All", true), tickAll("None", false)),
      h("fieldset.kept-columns", { "aria-label": "Columns to keep" }, offered.map(({ name }, at) => h("label", boxes[at], ` ${name}`))),
      taken.length > 0 && h("p.muted", `Not offered, since the scores take the same name: ${taken.map(({ name }) => name).join(", ")}.`),
    ],
    chosen: () => offered.filter((_, at) => boxes[at].checked),
  };
}

function unseenNotice(unseen) {
  const item = ({ column, value, nearest }) => h("li", `${column}: “${brief(value)}”`, nearest != null && ` (the nearest is “${brief(nearest)}”)`);
  const rest = unseen.length > MOST_UNSEEN && h("li", `and ${count(unseen.length - MOST_UNSEEN)} more`);
  return unseen.length > 0 && h("div.notice.plain", "In the first rows, the model never saw:", h("ul", unseen.slice(0, MOST_UNSEEN).map(item), rest));
}
