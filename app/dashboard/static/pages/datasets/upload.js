// A place to drop a file. It shows the upload's progress, and then opens the new dataset.
import { ApiError, path } from "../../lib/api.js";
import { action, problem } from "../../lib/components.js";
import { fill, h } from "../../lib/dom.js";
import { readOptions } from "./reading.js";

/** `fields` gives the form's other fields, such as `name`, when a file is chosen. */
export function dropZone(title, fields = () => ({})) {
  const status = h("div.stack", { role: "status" });
  const input = h("input.unseen", { type: "file", onchange: () => start(input.files[0]) });
  const hint = h("span.muted", "or click to choose one: CSV, Excel, Parquet, Arrow, JSON Lines or LibSVM, compressed or not.");
  const zone = h("label.drop", input, h("strong", title), hint);
  const options = readOptions();

  async function start(file, confirmed = {}) {
    if (!file || input.disabled) return;
    const bar = h("progress", { max: 1, value: 0, "aria-label": "Upload" });
    const stage = h("p.muted", `Uploading ${file.name}…`);
    fill(status, bar, stage);
    input.disabled = true;
    try {
      const dataset = await upload(file, { ...fields(), ...options.values(), ...confirmed }, (share) => {
        bar.value = share;
        fill(stage, share < 1 ? `Uploading ${file.name}: ${Math.floor(100 * share)}%` : `Reading the columns of ${file.name}…`);
      });
      fill(status);
      location.assign(path`/datasets/${dataset.name}@${dataset.version}`);
    } catch (error) {
      const canBeSettled = error.status === 422;
      if (canBeSettled) options.settle(error.errors);
      const isDuplicate = error.status === 409 && error.message.includes("`allow_duplicate`");
      const strays = canBeSettled ? [...new Set(error.errors.filter((each) => each.field === "missing_values" && each.value != null).map((each) => String(each.value)))] : [];
      const asMissing = () => {
        options.addMissing(strays);
        start(file);
      };
      fill(status, problem(error),
        strays.length > 0 && action(`These are missing: ${strays.join(", ")}`, asMissing, "primary"),
        canBeSettled && action("Upload again", () => start(file), strays.length > 0 ? "" : "primary"),
        isDuplicate && action("Add the rows again", () => start(file, { allow_duplicate: true })));
    } finally {
      input.disabled = false;
      input.value = ""; // so that the same file, once mended, can be chosen again
    }
  }

  zone.addEventListener("dragover", (event) => {
    event.preventDefault();
    zone.classList.add("over");
  });
  zone.addEventListener("dragleave", () => zone.classList.remove("over"));
  zone.addEventListener("drop", (event) => {
    event.preventDefault();
    zone.classList.remove("over");
    start(event.dataTransfer.files[0]);
  });
  return h("div.stack", zone, status, options.element);
}

// Not fetch, which cannot report how much it has sent.
function upload(file, fields, onProgress) {
  const form = new FormData();
  for (const [name, value] of Object.entries({ ...fields, file })) form.append(name, value);
  const request = new XMLHttpRequest();
  request.open("POST", "/v1/datasets");
  request.responseType = "json";
  request.upload.onprogress = (event) => onProgress(event.loaded / event.total);
  return new Promise((resolve, reject) => {
    request.onload = () =>
      request.status === 201 ? resolve(request.response) : reject(new ApiError(request.status, request.response ?? {}));
    request.onerror = () => reject(new ApiError(0, { detail: "The upload was cut off. Check that the service is running, and try again." }));
    request.send(form);
  });
}
