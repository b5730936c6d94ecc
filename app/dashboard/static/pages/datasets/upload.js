// A place to drop a table. It asks what is in doubt, shows the upload's progress, and then opens the new dataset.
import { ApiError, get, navigate, parseJson, path } from "../../lib/api.js";
import { problem } from "../../lib/components.js";
import { action, ask, field } from "../../lib/controls.js";
import { fill, h } from "../../lib/dom.js";
import { fileDrop } from "../../lib/file-drop.js";
import { count } from "../../lib/format.js";
import { referenceTo } from "../../lib/links.js";
import { datasetLink } from "./listing.js";
import { readOptions } from "./reading.js";

/** For a version of one dataset, `versionOf()` gives the upload's `name` and `append`. Without it the visitor names the dataset. */
export function dropZone(title, versionOf) {
  const status = h("div.stack", { role: "status" });
  const name = nameInput();
  const options = readOptions();
  const naming = !versionOf && h("div.fields", field("Dataset name", name));
  const element = h("div.stack", naming, fileDrop(title, start), status, options.element);
  let uploading = null;
  let waiting = null; // the file that was refused or asked about

  name.placeholder = "By default, the file’s name";
  name.addEventListener("input", () => waiting && fill(status, retry(`Upload ${waiting.name}`, waiting, {}, "primary")));

  const retry = (label, file, decided, kind) => action(label, () => start(file, decided), kind);

  /** `decided` has the fields that the visitor has settled for this file. */
  async function start(file, decided = {}) {
    if (uploading) return ask("One file at a time", h("p", `${file.name} was not taken, since ${uploading.name} is still being read.`));
    const fields = { name: name.value.trim(), allow_unrelated: false, ...versionOf?.(), ...options.values(), ...decided };
    const bar = h("progress", { max: 1, value: 0, "aria-label": "Upload" });
    const stage = h("p.muted", `Uploading ${file.name}…`);
    fill(status, bar, stage);
    waiting = null;
    uploading = file;
    let question = null;
    try {
      const existing = !versionOf && !decided.name && (await latestVersion(fields.name ? { name: fields.name } : { filename: file.name }));
      if (existing) question = nameIsTaken(file, existing);
      else {
        const dataset = await upload(file, fields, (share) => {
          bar.value = share;
          fill(stage, share < 1 ? `Uploading ${file.name}: ${Math.floor(100 * share)}%` : `Reading the columns of ${file.name}…`);
        });
        await navigate(path`/datasets/${referenceTo(dataset)}`);
      }
    } catch (error) {
      question = refusal(error, file, decided);
    }
    uploading = null;
    waiting = question && file;
    fill(status, question).querySelector("button")?.focus();
  }

  function nameIsTaken(file, existing) {
    const size = `${count(existing.rows)} rows and ${count(existing.columns.length)} columns`;
    return [
      h("p.notice.busy", "That name is in use: ", datasetLink(existing), ` has ${size}. Is ${file.name} its next version?`),
      h("div.actions", retry("Add it as the next version", file, { name: existing.name }, "primary"), ownDataset(file)),
    ];
  }

  function refusal(error, file, decided) {
    const again = (label, more, kind) => retry(label, file, { ...decided, ...more }, kind);
    const about = (name) => error.errors.filter((each) => each.field === name);
    if (error.status === 409 && error.message.includes("`allow_duplicate`")) {
      const message = error.message.replace("send them again with `allow_duplicate`", "add them again");
      return [problem({ message }), again("Add the rows again", { allow_duplicate: true })];
    }
    const reason = problem(error, element);
    if (error.status !== 422 || about("name").length) return reason;
    if (about("allow_unrelated").length) {
      return [reason, h("div.actions", ownDataset(file, "primary"), again("Add it as a version anyway", { allow_unrelated: true }))];
    }
    options.settle(error.errors);
    const strays = [...new Set(about("missing_values").filter(({ value }) => value != null).map(({ value }) => String(value)))];
    const asMissing = () => {
      options.addMissing(strays);
      return start(file, decided);
    };
    return [reason, h("div.actions",
      strays.length > 0 && action(`These are missing: ${strays.join(", ")}`, asMissing, "primary"),
      again("Upload again", {}, strays.length > 0 ? "" : "primary"))];
  }

  const ownDataset = (file, kind) => action("Make it a dataset of its own", async () => {
    const chosen = await askUnusedName(file);
    if (chosen) await start(file, { name: (name.value = chosen), append: false });
  }, kind);

  return element;
}

const nameInput = (attributes) => h("input", { name: "name", maxlength: 100, autocomplete: "off", spellcheck: "false", ...attributes });

const latestVersion = async (filter) => (await get("/v1/datasets", { ...filter, limit: 1 })).items[0];

function askUnusedName(file) {
  const input = nameInput({ required: true, pattern: ".*\\S.*" });
  return ask(`A dataset of its own for ${file.name}`, field("New name", input), "Upload", async () => {
    const name = input.value.trim();
    if (await latestVersion({ name })) throw new Error(`There is a dataset named ${name} already. Choose another name.`);
    return name;
  });
}

// Not fetch, which cannot report how much it has sent.
function upload(file, fields, onProgress) {
  const form = new FormData();
  for (const [name, value] of Object.entries({ ...fields, file })) form.append(name, value);
  const request = new XMLHttpRequest();
  request.open("POST", "/v1/datasets");
  request.upload.onprogress = (event) => onProgress(event.loaded / event.total);
  return new Promise((resolve, reject) => {
    request.onload = () => {
      const reply = request.getResponseHeader("Content-Type")?.includes("json") ? parseJson(request.responseText) : {};
      if (request.status === 201) resolve(reply);
      else reject(new ApiError(request.status, reply));
    };
    request.onerror = () => reject(new ApiError(0, { detail: "The upload was cut off. Check that the service is running, and try again." }));
    request.send(form);
  });
}
