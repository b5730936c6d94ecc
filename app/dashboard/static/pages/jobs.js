import { canWrite, get, withQuery } from "../lib/api.js";
import { card, empty, follow, heading, page, problem, query } from "../lib/components.js";
import { action, field, select } from "../lib/controls.js";
import { fill, h } from "../lib/dom.js";
import { jobName } from "../lib/links.js";
import { table, tableRow } from "../lib/tables.js";
import { JOB_COLUMNS } from "./jobs/listing.js";

const PAGE_SIZE = 50;
const STATUSES = ["queued", "running", "succeeded", "failed", "cancelled"];
const IN_STUDY = { "": false, only: true }; // By the page's `studies` filter. With any other value, all jobs are listed.

const ticked = new Set();
const compare = h("button", { type: "button", disabled: true, onclick: () => location.assign(`/jobs/compare?ids=${[...ticked]}`) }, "Compare");
const COLUMNS = [{ title: h("span.unseen", "Compare"), cell: tickBox }, ...JOB_COLUMNS];

const results = h("div.stack");
const rows = new Map(); // by job id: the row, and the job as it was drawn
let filters = {};

page(async () => {
  const datasets = (await get("/v1/datasets", { limit: 100 })).items;
  const names = new Set([query.get("dataset"), ...datasets.map((dataset) => dataset.name)].filter(Boolean));
  const given = (name) => ({ name, value: query.get(name) });
  const form = h("form.fields", { role: "search", onsubmit: (event) => event.preventDefault() },
    field("Search", h("input", { ...given("search"), type: "search", maxlength: 200, placeholder: "Name, target, tag…" })),
    field("Status", select([["", "Any"], ...STATUSES], given("status"))),
    field("Dataset", select([["", "Any"], ...[...names].sort()], given("dataset"))),
    field("Jobs inside studies", select([["", "Left out"], ["included", "Included"], ["only", "Only those"]], given("studies"))));
  const apply = () => {
    filters = Object.fromEntries(new FormData(form));
    history.replaceState(null, "", withQuery("/jobs", filters));
    return refresh(true).catch((error) => fill(results, problem(error)));
  };
  let timer;
  form.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(apply, 200);
  });
  await apply();
  follow(3, () => refresh(false), results);
  return [
    heading("Jobs", "Tick two or more to compare their curves and options.", compare, canWrite && h("a.button.primary", { href: "/jobs/new" }, "New job")),
    card(null, form, results),
  ];
});

const fetchJobs = ({ studies, ...others }, after) => get("/v1/jobs", { ...others, in_study: IN_STUDY[studies ?? ""], limit: PAGE_SIZE, after });

/** Only the newest page is kept fresh, and a longer list never gains or loses rows under its reader. */
async function refresh(afresh) {
  const asked = filters;
  const { items, next } = await fetchJobs(asked);
  const areLeftOut = !items.length && !asked.studies && (await fetchJobs({ ...asked, studies: "only" })).items.length > 0;
  if (asked !== filters) return;
  const same = String(items.map((job) => job.id)) === String([...rows.keys()]);
  const inUse = rows.size > PAGE_SIZE || results.contains(document.activeElement);
  if (afresh || !(same || inUse)) draw(items, next, areLeftOut);
  else items.forEach(update);
}

function draw(jobs, next, areLeftOut) {
  rows.clear();
  if (areLeftOut) {
    const include = h("a.button", { href: withQuery("/jobs", { ...filters, studies: "included" }) }, "Show them");
    return fill(results, empty("Only jobs inside studies", "The list leaves out the trials and folds that studies make.", include));
  }
  if (!jobs.length) return fill(results, Object.values(filters).some(Boolean)
    ? empty("No job matches", "Loosen the filters to see more.", h("a.button", { href: "/jobs" }, "Clear the filters"))
    : empty("No jobs yet", "A job trains a model on a dataset.", canWrite && h("a.button.primary", { href: "/jobs/new" }, "Start the first")));
  const shown = table(COLUMNS, []);
  const add = (items) => {
    for (const job of items) rows.set(job.id, { row: shown.querySelector("tbody").appendChild(tableRow(COLUMNS, job)), job });
    more.hidden = next == null;
  };
  const more = action("Show more", async () => {
    const older = await fetchJobs(filters, next);
    next = older.next;
    if (shown.isConnected) add(older.items);
  });
  add(jobs);
  fill(results, shown, more);
}

function update(job) {
  const drawn = rows.get(job.id);
  if (!drawn || (drawn.job.status === job.status && drawn.job.progress.iteration === job.progress.iteration)) return;
  // The tick box and the link stay, and so keep the focus.
  const [, , ...cells] = tableRow(COLUMNS, job).cells;
  cells.forEach((cell, index) => drawn.row.cells[2 + index].replaceWith(cell));
  drawn.job = job;
}

function tickBox(job) {
  const onchange = ({ target }) => {
    if (target.checked) ticked.add(job.id);
    else ticked.delete(job.id);
    compare.disabled = ticked.size < 2;
    fill(compare, ticked.size < 2 ? "Compare" : `Compare ${ticked.size}`);
  };
  return h("input", { type: "checkbox", checked: ticked.has(job.id), "aria-label": `Compare ${jobName(job)}`, onchange });
}
