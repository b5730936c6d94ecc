// Groups alone do not choose a loss, so the form offers one that ranks.
import { send } from "../../lib/api.js";
import { h } from "../../lib/dom.js";

const LOSSES = ["YetiRank", "QueryRMSE"]; // The second takes weights and any numbers.

/** A notice whose button calls `take(loss)`. Null if the job has no groups, ranks already, or cannot rank. */
export async function rankingOffer(job, plan, take) {
  if (!job.group_id || plan.output === "rank") return null;
  for (const loss of LOSSES) {
    try {
      await send("POST", "/v1/jobs", { ...job, params: { ...job.params, loss_function: loss } }, { dry_run: true });
    } catch (error) {
      if (error.status === 422) continue;
      throw error;
    }
    return h("div.notice.busy.actions",
      h("span", `This loss scores each row alone. To put the rows of each ${job.group_id} in order, rank them.`),
      h("button", { type: "button", onclick: () => take(loss) }, `Rank with ${loss}`));
  }
  return null;
}
