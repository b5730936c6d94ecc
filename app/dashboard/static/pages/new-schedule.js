import { get, path, send } from "../lib/api.js";
import { card, empty, field, heading, later, problem, query, select, writersPage } from "../lib/components.js";
import { fill, h } from "../lib/dom.js";
import { listed } from "../lib/format.js";
import { datasetOf } from "./jobs/dataset-of.js";
import { suggestions } from "./jobs/schema-fields.js";
import { onDriftFields } from "./schedules/on-drift.js";
import { sourceField } from "./schedules/source.js";
import { timingFields } from "./schedules/timing.js";

async function scheduleForm(job) {
  const [dataset, { components: { schemas } }] = await Promise.all([datasetOf(job), get("/openapi.json")]);
  if (!dataset) {
    const again = h("a.button", { href: path`/jobs/new?from=${job.id}` }, "Run it again");
    return empty("This job's dataset has been deleted", "Choose another job, or run this one again on data that is still here.", again);
  }
  const [timing, onDrift, source] = [timingFields(), onDriftFields(), await sourceField(job.model_name)];
  const name = h("input", { value: `retrain-${job.model_name}`.slice(0, 100), required: true });
  const alias = h("input", { value: "champion", required: true });
  const { loss_function: loss, eval_metric: evalMetric } = job.resolved_params;
  const judgedBy = loss.startsWith("YetiRank") ? evalMetric : loss; // which has no value of its own
  const metric = h("input", { placeholder: judgedBy, autocomplete: "off", spellcheck: "false" });
  const minGain = h("input", { type: "number", step: "any", placeholder: "Not clearly worse" });
  const keep = h("input", { type: "number", min: 1, placeholder: "All" });
  const submit = h("button.primary", "Create schedule");
  const failure = h("div.stack");

  async function onsubmit(event) {
    event.preventDefault();
    submit.disabled = true;
    try {
      const schedule = await send("POST", "/v1/schedules", {
        name: name.value,
        ...timing.read(),
        ...onDrift.read(),
        ...source.read(),
        keep_versions: keep.value ? keep.valueAsNumber : null,
        // The bare name, so that each run gets the dataset's latest version.
        job: { ...job.request, dataset: dataset.name, model_name: job.model_name },
        promotion: { alias: alias.value, metric: metric.value.trim() || null, min_gain: minGain.value ? minGain.valueAsNumber : null },
      });
      location.assign(path`/schedules/${schedule.name}`);
    } catch (error) {
      fill(failure, problem(error));
    } finally {
      submit.disabled = false;
    }
  }

  const rule = [
    "Each run trains ", h("strong", job.model_name), " on the latest version of ", h("strong", dataset.name),
    ". New rows whose labels look spoiled are set aside. The new model takes the alias unless it is clearly worse than the one that holds it, on rows that neither trained on.",
  ];
  return h(
    "form.stack",
    { onsubmit },
    card("When", h("div.fields", timing.fields, onDrift.fields)),
    card("New rows", h("div.fields", source.field)),
    card("Promotion", h("p.muted", rule), h(
      "div.fields",
      field("Alias", alias, "What your application calls."),
      field("Judge by", [metric, suggestions(metric, schemas.Options.properties.eval_metric)], "A metric. By default, the loss."),
      field("Least gain", minGain, "In the metric's own units."),
      field("Versions to keep", keep, "Older models and their jobs are deleted."),
    )),
    card(null, h("div.fields", field("Schedule name", name))),
    failure,
    submit,
  );
}

writersPage(async () => {
  const asked = query.has("job") ? [await get(path`/v1/jobs/${query.get("job")}`)] : [];
  const recent = await get("/v1/jobs", { status: "succeeded", limit: 50 });
  const jobs = [...asked, ...recent.items.filter((job) => job.id !== asked[0]?.id)];
  const title = heading("New schedule", "Repeat a job as new rows arrive.");
  if (!jobs.length) {
    const train = h("a.button.primary", { href: "/jobs/new" }, "Train a model");
    return [title, empty("No job to repeat yet", "Train a model once, then come back to schedule it.", train)];
  }
  const form = h("div");
  const show = () => fill(form, later(() => scheduleForm(jobs[choice.selectedIndex])));
  const started = (job) => new Date(job.created_at).toLocaleString("en", { dateStyle: "medium", timeStyle: "medium" });
  const choice = select(jobs.map((job) => [job.id, `${job.model_name}: predicts ${listed(job.target)} (${started(job)})`]), { onchange: show });
  show();
  return [title, card(null, field("Job to repeat", choice, "Its target and options are copied.")), form];
});
