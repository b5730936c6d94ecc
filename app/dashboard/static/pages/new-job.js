import { get, path } from "../lib/api.js";
import { heading, query, writersPage } from "../lib/components.js";
import { capitalised, count } from "../lib/format.js";
import { dropZone } from "./datasets/upload.js";
import { formStart, jobForm } from "./jobs/job-form.js";
import { jobLink } from "./jobs/listing.js";
import { taskName } from "./models/outputs.js";
import { bestJob } from "./studies/best-job.js";
import { studyLink } from "./studies/listing.js";

writersPage(async () => {
  const study = query.has("study") && (await get(path`/v1/studies/${query.get("study")}`));
  const earlier = study ? await bestJob(study) : query.has("from") && (await get(path`/v1/jobs/${query.get("from")}`));
  const { schemas, datasets, request, doubts } = await formStart(earlier);
  if (!datasets.size) return [heading("New job", "A job needs a dataset to learn from, and there is none yet."), dropZone("Drop a table here")];
  if (query.has("profile")) request.params = { ...request.params, detailed_profile: true };
  const origin = study ? ["With the best options of ", studyLink(study), "."] : earlier && ["With the options of ", jobLink(earlier), "."];
  return [
    heading("New job", origin || "Choose the column to predict. Everything else has a default."),
    doubts,
    jobForm(schemas, datasets, request, { section: "jobs", label: "Start training", inWords }),
  ];
});

function inWords({ output, classes, features, learn_rows, eval_rows, refit, resolved_params, members }) {
  const task = capitalised(taskName({ output, resolved_params })) + (classes ? ` into ${classes.length} classes` : "");
  const judged = eval_rows ? `is judged on ${count(eval_rows)} others` : "holds none out";
  const from = features.length === 1 ? "1 feature" : `${count(features.length)} features`;
  const grows = members > 1 ? `averages ${members} models of` : "grows";
  return `${task} from ${from}. It ${grows} up to ${count(resolved_params.iterations)} trees on ${count(learn_rows)} rows, and ${judged}.${refit ? " Then it is trained again on all of them." : ""}`;
}
