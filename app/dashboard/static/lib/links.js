// What things are called on every page, and links to them that never lead to a deleted one.
import { get, getIfThere, path } from "./api.js";
import { h } from "./dom.js";

/** Of a dataset's or a model's version. */
export const referenceTo = ({ name, version }) => `${name}@${version}`;

/** An id begins with its time, so its end is what tells two jobs apart. */
export const jobName = (job) => `${job.model_name} · ${job.id.slice(-6)}`;

const STUDY_KINDS = { cross_validation: "Cross-validation", tuning: "Tuning", feature_evaluation: "Feature evaluation" };
export const studyTitle = (kind) => STUDY_KINDS[kind];
export const studyName = (study) => `${studyTitle(study.kind)} · ${study.id.slice(-6)}`;

// By an id's prefix: the section, the word for one, and its name.
const RESOURCES = {
  ds: ["datasets", "dataset", referenceTo],
  mdl: ["models", "model", referenceTo],
  job: ["jobs", "job", jobName],
  std: ["studies", "study", studyName],
  sch: ["schedules", "schedule", ({ name }) => name],
};

export const ID = /\b((?:ds|mdl|job|std|sch)_[0-9a-f]{24})\b/;

const lookups = new Map();

function lookUp(address) {
  if (!lookups.has(address)) lookups.set(address, getIfThere(`/v1${address.split("?")[0]}`));
  return lookups.get(address);
}

/** A link to a page such as /jobs/ID. It turns into plain text if the service no longer has that. */
export function linkIfThere(address, text) {
  const shown = h("span", h("a", { href: address }, text));
  lookUp(address).then((found) => found || shown.replaceChildren(h("span.muted", text, " (deleted)")), () => {});
  return shown;
}

/** It leads to the schedule's id once that is known, since a schedule may be named `new`. */
export function linkToSchedule(name) {
  const link = h("a", { href: path`/schedules/${name}` }, name);
  lookUp(link.pathname).then((found) => found && (link.href = path`/schedules/${found.id}`), () => {});
  return link;
}

/** A link under the name of what has this id, once that is known. */
export function linkById(id) {
  const [section, word, nameOf] = RESOURCES[id.split("_")[0]];
  const address = path`/${section}/${id}`;
  const shown = h("span", `${word} ${id.slice(-6)}`);
  async function named() {
    const found = await lookUp(address);
    if (found) return h("a", { href: address }, nameOf(found));
    const [last] = (await get("/v1/audit", { subject: id, action: `${word}.deleted`, limit: 1 })).items;
    return h("span.muted", last && last.subject !== id ? last.subject : shown.textContent, " (deleted)");
  }
  named().then((content) => shown.replaceChildren(content), () => shown.replaceChildren(id));
  return shown;
}
