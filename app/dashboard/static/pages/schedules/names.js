// The datasets and models that a schedule refers to: by name even if it holds an id, and linked only if they exist.
import { getIfThere, path } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { ID, referenceTo } from "../../lib/links.js";

/** By id, since a schedule may be named `new`. */
export const scheduleAddress = (schedule) => path`/schedules/${schedule.id}`;

export async function versionLink(section, reference, absence = "deleted") {
  const isId = ID.test(reference);
  const found = await getIfThere(section, reference);
  if (!found) return h("span.muted", isId ? "Deleted" : `${reference} (${absence})`);
  return h("a", { href: path`/${section}/${found.id}` }, isId ? referenceTo(found) : reference);
}

export const modelNameOf = async (job) => job.model_name ?? (await getIfThere("datasets", job.dataset))?.name ?? job.dataset;
