import { canWrite, get, withQuery } from "../lib/api.js";
import { card, follow, heading, page } from "../lib/components.js";
import { h, refill } from "../lib/dom.js";
import { studyTitle } from "../lib/links.js";
import { pagedTable } from "../lib/tables.js";
import { isUnfinished } from "./jobs/listing.js";
import { KINDS } from "./studies/kinds.js";
import { STUDY_COLUMNS } from "./studies/listing.js";

const PAGE_SIZE = 50;

const offer = ([kind, { question }]) =>
  card(studyTitle(kind), h("p.muted", question), h("a.button", { href: withQuery("/studies/new", { kind }) }, `New ${studyTitle(kind).toLowerCase()}`));

page(async () => {
  const list = h("section.card");
  const draw = async () => refill(list, await pagedTable("/v1/studies", {}, STUDY_COLUMNS, h("p.muted", "No studies yet.")));
  await draw();
  let wasBusy = true;
  follow(3, async () => {
    const isBusy = (await get("/v1/studies", { limit: PAGE_SIZE })).items.some(isUnfinished);
    if (list.querySelectorAll("tbody tr").length > PAGE_SIZE) return; // It would lose the pages that were added.
    if (isBusy || wasBusy) await draw();
    wasBusy = isBusy;
  }, list);
  return [heading("Studies", "Several jobs that together answer one question."), canWrite && h("div.offers", Object.entries(KINDS).map(offer)), list];
});
