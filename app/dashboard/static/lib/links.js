// What things are called on every page, and links to them that never lead to a deleted one.
import { get, getIfThere, path, withQuery } from "./api.js";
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

/** Like `getIfThere`, but a page asks only once about each thing. */
export function lookUp(section, reference) {
  const key = `${section}/${reference}`;
  if (!lookups.has(key)) lookups.set(key, getIfThere(section, reference));
  return lookups.get(key);
}

/**
 * A link to one of a `section`, such as "jobs". It turns into plain text if the service no longer has that, and else leads
 * to its id, since a schedule may be named `new`.
 */
export function linkIfThere(section, reference, { text = reference, tab } = {}) {
  const link = h("a", { href: withQuery(path`/${section}/${reference}`, { tab }) }, text);
  const shown = h("span", link);
  function settle(found) {
    if (found) link.href = withQuery(path`/${section}/${found.id}`, { tab });
    else shown.replaceChildren(h("span.muted", text, " (deleted)"));
  }
  lookUp(section, reference).then(settle, () => {});
  return shown;
}

/** To a `tab` of the models called `name`. It goes through the newest, since the bare name means nothing while every version is rejected. */
export function linkToModels(name, tab, text = name) {
  const shown = h("span", text);
  const settle = ({ items: [newest] }) => newest && shown.replaceChildren(h("a", { href: path`/models/${newest.id}?tab=${tab}` }, text));
  get("/v1/models", { name, limit: 1 }).then(settle, () => {});
  return shown;
}

/** A link under the name of what has this id, once that is known. */
export function linkById(id) {
  const [section, word, nameOf] = RESOURCES[id.split("_")[0]];
  const shown = h("span", `${word} ${id.slice(-6)}`);
  async function named() {
    const found = await lookUp(section, id);
    if (found) return h("a", { href: path`/${section}/${id}` }, nameOf(found));
    const [last] = (await get("/v1/audit", { subject: id, action: `${word}.deleted`, limit: 1 })).items;
    return h("span.muted", last && last.subject !== id ? last.subject : shown.textContent, " (deleted)");
  }
  named().then((content) => shown.replaceChildren(content), () => shown.replaceChildren(id));
  return shown;
}
