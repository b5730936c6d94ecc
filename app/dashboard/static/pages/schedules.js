import { canWrite } from "../lib/api.js";
import { badge, card, empty, heading, later, page } from "../lib/components.js";
import { h } from "../lib/dom.js";
import { when } from "../lib/format.js";
import { pagedTable } from "../lib/tables.js";
import { scheduleAddress } from "./schedules/names.js";
import { trainsOn } from "./schedules/source.js";
import { nextRun } from "./schedules/timing.js";

const lastRun = ({ last_run: run }) => (run ? [badge(run.outcome), " ", when(run.created_at)] : h("span.muted", "None yet"));

const COLUMNS = [
  { title: "Schedule", cell: (schedule) => h("a", { href: scheduleAddress(schedule) }, schedule.name) },
  { title: "Next run", cell: nextRun },
  { title: "Last run", cell: lastRun },
  { title: "Repeats", cell: (schedule) => h("span.wraps", schedule.description, schedule.on_drift && ", and on drift") },
  { title: "Trains on", cell: (schedule) => later(async () => h("span", await trainsOn(schedule))) },
];

page(async () => {
  const create = (label) => canWrite && h("a.button.primary", { href: "/schedules/new" }, label);
  const advice = "A schedule repeats a job on a dataset's latest version, and promotes the new model only if it is the better one.";
  return [
    heading("Schedules", "Retraining that runs by itself.", canWrite && h("a.button", { href: "/webhooks" }, "Webhooks"), create("New schedule")),
    card(null, await pagedTable("/v1/schedules", {}, COLUMNS, empty("No schedules yet", advice, create("Schedule a job")))),
  ];
});
