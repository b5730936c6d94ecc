import { get, getIfThere, navigate, path, send } from "../lib/api.js";
import { card, empty, facts, heading, later, query, writersPage } from "../lib/components.js";
import { field, form, select } from "../lib/controls.js";
import { fill, h } from "../lib/dom.js";
import { listed } from "../lib/format.js";
import { jobName, studyName } from "../lib/links.js";
import { datasetOf } from "./jobs/dataset-of.js";
import { scheduleFields } from "./schedules/fields.js";
import { scheduleAddress } from "./schedules/names.js";
import { jobSettings } from "./schedules/settings.js";
import { bestJob } from "./studies/best-job.js";

const MOST_JOBS = 100;

// An origin is what a schedule can be made from: its `title`, the job's `request`, and where to run it `again`.
function jobOrigin(job) {
  const submitted = new Date(job.created_at).toLocaleString("en", { dateStyle: "medium", timeStyle: "short" });
  return { ...job, title: `${jobName(job)}: predicts ${listed(job.target)} (${submitted})`, again: path`/jobs/new?from=${job.id}` };
}

async function tuningOrigin(study) {
  const job = await bestJob(study);
  const options = job.request === study.request.job ? "its own options, which no trial beat" : "the best options";
  return { ...job, title: `${studyName(study)}: ${job.model_name} with ${options}`, again: path`/studies/new?from=${study.id}` };
}

/** The `origin` that the address asks for, or else a `refusal` that says why it cannot be had. */
async function askedFor() {
  const job = query.has("job") && (await getIfThere("jobs", query.get("job")));
  if (job === null) return { refusal: "The job that you came from has been deleted, so its options are no longer known." };
  if (job && !job.study_id) return { origin: jobOrigin(job) };
  const studyId = job.study_id ?? query.get("study");
  if (!studyId) return {};
  const study = await getIfThere("studies", studyId);
  if (!study) return { refusal: "The study that you came from has been deleted, so its options are no longer known." };
  if (study.kind === "tuning" && study.status === "succeeded") return { origin: await tuningOrigin(study) };
  return { refusal: `${studyName(study)} has no best options to repeat. Only a tuning that has succeeded does.` };
}

async function scheduleForm(origin) {
  const dataset = await datasetOf(origin);
  if (!dataset) {
    const again = h("a.button", { href: origin.again }, "Run it again");
    return empty("This job's dataset has been deleted", "Choose another job, or run this one again on data that is still here.", again);
  }
  // The bare name, so that each run gets the dataset's latest version.
  const job = { ...origin.request, dataset: dataset.name, model_name: origin.model_name };
  const draft = { name: `retrain-${job.model_name}`.slice(0, 100), job, promotion: {} };
  const [{ groups, read }, copied] = await Promise.all([scheduleFields(draft), jobSettings(draft)]);
  const button = h("button.primary", "Create schedule");
  async function run() {
    const typed = read();
    await navigate(scheduleAddress(await send("POST", "/v1/schedules", { ...typed, job: { ...job, ...typed.job } })));
  }
  const introductions = {
    Training: [h("p.muted", "Each run trains ", h("strong", job.model_name), " on the dataset's latest version. New rows whose labels look spoiled are set aside."), facts(copied)],
    Promotion: h("p.muted", "The new model takes the alias unless it is clearly worse than the one that holds it, on rows that neither trained on."),
  };
  return form({ button, run }, groups.map(([title, fields]) => card(title, introductions[title], fields)), button);
}

writersPage(async () => {
  const own = { status: "succeeded", in_study: false, in_run: false, limit: MOST_JOBS };
  const [{ origin, refusal }, recent] = await Promise.all([askedFor(), get("/v1/jobs", own)]);
  const origins = [origin, ...recent.items.filter((job) => job.id !== origin?.id).map(jobOrigin)].filter(Boolean);
  const top = [heading("New schedule", "Repeat a job as new rows arrive."), refusal && h("p.notice.warning", { role: "alert" }, refusal)];
  if (!origins.length) {
    const train = h("a.button.primary", { href: "/jobs/new" }, "Train a model");
    return [top, empty("No job to repeat yet", "Train a model once, then come back to schedule it.", train)];
  }
  const slot = h("div");
  const show = () => fill(slot, choice.value ? later(() => scheduleForm(origins[choice.value])) : null);
  const choice = select([...(refusal ? [["", "Choose another job…"]] : []), ...origins.map(({ title }, position) => [position, title])], { onchange: show });
  show();
  const help = `Its target and options are copied.${recent.next ? " For an older job than these, choose Schedule on its page." : ""}`;
  return [top, card(null, field("Job to repeat", choice, help)), slot];
});
