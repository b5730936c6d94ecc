import { canWrite, get, path, send } from "../lib/api.js";
import { action, ask, heading, later, page, query, reference } from "../lib/components.js";
import { h } from "../lib/dom.js";
import { by, listed, when } from "../lib/format.js";
import { tagsLine } from "../lib/tags.js";
import { referenceTo } from "./datasets/listing.js";
import { aliasBadges, taskOf } from "./models/labels.js";
import { overview } from "./models/overview.js";
import { predictionForm } from "./models/prediction.js";
import { usage } from "./models/usage.js";
import { promote, versions } from "./models/versions.js";
import { monitor } from "./monitor/tab.js";

const TABS = new Map([
  ["overview", ["Overview", overview]],
  ["predict", ["Predict", predictionForm]],
  ["monitor", ["Monitor", monitor]],
  ["versions", ["Versions", versions]],
  ["use", ["Use", usage]],
]);

async function remove(model) {
  const warning = h("p", "Requests for this version will fail from now on. Its job and dataset stay.");
  if (!(await ask(`Delete ${referenceTo(model)}?`, warning, "Delete"))) return;
  await send("DELETE", path`/v1/models/${model.id}`);
  location.assign("/models");
}

page(async () => {
  const model = await get(path`/v1/models/${reference}`);
  const current = TABS.has(query.get("tab")) ? query.get("tab") : "overview";
  const links = [...TABS].map(([tab, [label]]) => h("a", { href: `?tab=${tab}`, "aria-current": tab === current && "page" }, label));
  const origin = model.job_id ? h("a", { href: path`/jobs/${model.job_id}` }, "trained") : "imported";
  const [, build] = TABS.get(current);
  return [
    heading(
      referenceTo(model),
      ["Predicts ", h("strong", listed(model.target) || "an unnamed target"), ` (${taskOf(model)}) · `, origin, " ", when(model.created_at), by(model.created_by), " ", aliasBadges(model)],
      canWrite && [
        action("Promote", () => promote(model), "primary"),
        model.job_id && h("a.button", { href: path`/schedules/new?job=${model.job_id}` }, "Schedule retraining"),
        action("Delete", () => remove(model), "danger"),
      ],
    ),
    tagsLine("models", model),
    h("nav.model-tabs", { "aria-label": "This model" }, links),
    later(() => build(model)),
  ];
});
