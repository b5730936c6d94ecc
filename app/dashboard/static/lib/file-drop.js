// A place to drop one table's file, or to choose it with a click or the keyboard.
import { fill, h } from "./dom.js";

const HINT = "or click to choose one: CSV, Excel, Parquet, Arrow, JSON Lines or LibSVM, compressed or not.";

/** Calls `onFile` with the file, and takes no other until what that returns has settled. */
export function fileDrop(title, onFile) {
  const input = h("input.unseen", { type: "file", onchange: () => take([...input.files]) });
  const zone = h("label.drop", input, h("strong", title), h("span.muted", HINT));
  const refusal = h("div.stack");
  const refuse = (sentence) => fill(refusal, h("p.notice.bad", { role: "alert" }, sentence));
  let busyWith = null;

  async function take(files) {
    input.value = ""; // so that the same file, once mended, can be chosen again
    if (!files.length) return;
    if (files.length > 1) return refuse(`Drop one file at a time. None of these ${files.length} was taken.`);
    if (busyWith) return refuse(`${files[0].name} was not taken, since ${busyWith.name} is still being read.`);
    fill(refusal);
    [busyWith] = files;
    try {
      await onFile(busyWith);
    } finally {
      busyWith = null;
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
    take([...event.dataTransfer.files]);
  });
  return h("div.stack", zone, refusal);
}
