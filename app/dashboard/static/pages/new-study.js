import { get, path, send, withQuery } from "../lib/api.js";
import { heading, query, writersPage } from "../lib/components.js";
import { h } from "../lib/dom.js";
import { studyTitle } from "../lib/links.js";
import { dropZone } from "./datasets/upload.js";
import { formStart, jobForm } from "./jobs/job-form.js";
import { jobLink } from "./jobs/listing.js";
import { KINDS } from "./studies/kinds.js";
import { studyLink } from "./studies/listing.js";

writersPage(async () => {
  const study = query.has("from") && (await get(path`/v1/studies/${query.get("from")}`));
  const job = study ? await jobOf(study) : query.has("job") && (await get(path`/v1/jobs/${query.get("job")}`));
  const kind = Object.hasOwn(KINDS, query.get("kind")) ? query.get("kind") : (study.kind ?? "cross_validation");
  const { schemas, datasets, request, doubts } = await formStart(job);
  if (!datasets.size) return [heading("New study", "A study needs a dataset, and there is none yet."), dropZone("Drop a table here")];
  const { read, ...use } = KINDS[kind].form(schemas, study.request ?? {});
  const tab = (name) =>
    h("a", { href: withQuery("/studies/new", { ...Object.fromEntries(query), kind: name }), "aria-current": name === kind && "page" }, studyTitle(name));
  return [
    heading("New study", [KINDS[kind].question, job && [" With the options of ", study ? studyLink(study) : jobLink(job), "."]]),
    h("nav.model-tabs", { "aria-label": "Kinds of study" }, Object.keys(KINDS).map(tab)),
    doubts,
    request.preset === "best" && h("p.notice.plain", "A study trains single models, so that job’s preset is left out."),
    jobForm(schemas, datasets, request, { ...use, out: ["preset", ...(use.out ?? [])], section: "studies", label: "Start the study", body: (job) => ({ kind, job, ...read() }) }),
  ];
});

/** What the form needs of the job that a study is about. If that is now refused, the form's own dry run says why. */
async function jobOf({ dataset_id, request: { job } }) {
  const { resolved_params = {} } = await send("POST", "/v1/jobs", { ...job, dataset: dataset_id }, { dry_run: true }).catch(() => ({}));
  return { dataset_id, request: job, resolved_params };
}
