import { canWrite, get, path, withQuery } from "../lib/api.js";
import { heading, later, page, query, reference } from "../lib/components.js";
import { action } from "../lib/controls.js";
import { deleteButton } from "../lib/deletion.js";
import { h } from "../lib/dom.js";
import { by, listed, when } from "../lib/format.js";
import { linkById, lookUp, referenceTo } from "../lib/links.js";
import { tagsLine } from "../lib/tags.js";
import { aliasBadges, taskOf } from "./models/labels.js";
import { overview } from "./models/overview.js";
import { predictionForm } from "./models/prediction.js";
import { tableScoring } from "./models/table-scoring.js";
import { usage } from "./models/usage.js";
import { gateWarning, promote, versions } from "./models/versions.js";
import { monitor } from "./monitor/tab.js";

const TABS = new Map([
  ["overview", ["Overview", overview]],
  ["predict", ["Predict", predictionForm]],
  ["score", ["Score a table", tableScoring]],
  ["monitor", ["Monitor", monitor]],
  ["versions", ["Versions", versions]],
  ["use", ["Use", usage]],
]);

page(async () => {
  const model = await get(path`/v1/models/${reference}`);
  const current = TABS.has(query.get("tab")) ? query.get("tab") : "overview";
  const links = [...TABS].map(([tab, [label]]) => h("a", { href: `?tab=${tab}`, "aria-current": tab === current && "page" }, label));
  const job = model.job_id && (await lookUp("jobs", model.job_id));
  const origin = model.job_id ? ["from ", linkById(model.job_id), ","] : "imported";
  const [, build] = TABS.get(current);
  return [
    heading(
      referenceTo(model),
      ["Predicts ", h("strong", listed(model.target) || "an unnamed target"), ` (${taskOf(model)}) · `, origin, " ", when(model.created_at), by(model.created_by), " ", aliasBadges(model)],
      canWrite && [
        action("Promote", () => promote(model), "primary"),
        job && h("a.button", { href: withQuery("/schedules/new", job.study_id ? { study: job.study_id } : { job: job.id }) }, "Schedule retraining"),
        deleteButton("models", model.id, referenceTo(model), "Requests for this version will fail."),
      ],
    ),
    tagsLine("models", model),
    gateWarning(model, ` So “${model.name}” alone does not mean it.`),
    h("nav.model-tabs", { "aria-label": "This model" }, links),
    later(() => build(model)),
  ];
});
