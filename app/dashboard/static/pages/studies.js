import { get, keepFresh, withQuery } from "../lib/api.js";
import { card, heading, page, pagedTable } from "../lib/components.js";
import { fill, h } from "../lib/dom.js";
import { isUnfinished } from "./jobs/listing.js";
import { KINDS } from "./studies/kinds.js";
import { STUDY_COLUMNS } from "./studies/listing.js";

const PAGE_SIZE = 50;

const offer = ([kind, { title, question }]) =>
  card(title, h("p.muted", question), h("a.button", { href: withQuery("/studies/new", { kind }) }, `New ${title.toLowerCase()}`));

page(async () => {
  const list = h("section.card");
  const draw = async () => fill(list, await pagedTable("/v1/studies", {}, STUDY_COLUMNS, h("p.muted", "No studies yet. Choose a kind above.")));
  await draw();
  let wasBusy = true;
  keepFresh(3, async () => {
    const isBusy = (await get("/v1/studies", { limit: PAGE_SIZE })).items.some(isUnfinished);
    const inUse = list.querySelectorAll("tbody tr").length > PAGE_SIZE || list.contains(document.activeElement);
    if (inUse) return;
    if (isBusy || wasBusy) await draw();
    wasBusy = isBusy;
  });
  return [heading("Studies", "Several jobs that together answer one question."), h("div.offers", Object.entries(KINDS).map(offer)), list];
});
