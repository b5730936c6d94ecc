// Where a job's time went.
import { canWrite, get, path, withQuery } from "../../lib/api.js";
import { facts } from "../../lib/components.js";
import { h } from "../../lib/dom.js";
import { count, number, percent } from "../../lib/format.js";
import { table } from "../../lib/tables.js";
import { isUnfinished } from "./listing.js";

const mebibytes = (bytes) => `${count(Math.round(bytes / 2 ** 20))} MiB`;

export async function profileOf(job) {
  if (!job.resolved_params.detailed_profile) {
    const again = h("a", { href: withQuery("/jobs/new", { from: job.id, profile: true }) }, "Train it with a profile");
    return h("p.muted", "This job does not time its stages.", canWrite && [" ", again, " to see where the time and memory go."]);
  }
  if (job.status !== "succeeded") return h("p.muted", isUnfinished(job) ? "It appears when the job ends." : "Only a job that succeeds has a profile.");
  const profile = await get(path`/v1/jobs/${job.id}/profile`);
  const share = (stage) => h("span.inline", h("progress", { max: profile.seconds, value: stage.seconds, "aria-hidden": "true" }), percent(stage.seconds / profile.seconds));
  const totals = [
    ["Peak memory", profile.peak_host_bytes, mebibytes],
    ["Peak GPU memory", profile.peak_device_bytes, mebibytes],
    ["Round trips to the shards", profile.round_trips, count],
    ["Exchanged with the shards", profile.bytes_exchanged, mebibytes],
  ];
  return [
    table([
      { title: "Stage", cell: (stage) => stage.name.replaceAll("_", " ") },
      { title: "Share", cell: share },
      { title: "Seconds", numeric: true, cell: (stage) => number(stage.seconds, 3) },
      { title: "Calls", numeric: true, cell: (stage) => count(stage.calls) },
    ], profile.stages),
    facts(totals.filter(([, value]) => value != null).map(([label, value, format]) => [label, format(value)])),
  ];
}
