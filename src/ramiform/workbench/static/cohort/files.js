// Bringing files in, by dropping them on the page or choosing them.

import { put } from "../api.js";
import { counted, h } from "../dom.js";
import { ask, complain, toast } from "../notices.js";
import { refresh, store } from "../store.js";
import { importSheet } from "./labels.js";

const SHEET = /\.(csv|tsv|xlsx|xlsm)$/i;
const PART_OF_TREE = /edge|node|position|vertices|resolution/i;
const MAX_LISTED = 8;

export function chooseFiles(properties, then = addFiles) {
  const input = h("input", { type: "file", ...properties });
  input.addEventListener("change", () => then([...input.files].map((file) => [file.webkitRelativePath || file.name, file])));
  input.click();
}

/** Copy [path, File] pairs into the folder, and return the names that they got there. */
export async function addFiles(files) {
  const isSheet = ([path]) => SHEET.test(path) && !PART_OF_TREE.test(path.split("/").pop());
  const visible = files.filter(([path]) => !/(^|\/)\./.test(path));
  const others = visible.filter((pair) => !isSheet(pair));
  const [names, refusals] = [[], []];
  const status = h(".toast");
  let nNew = 0;
  for (const [i, [name, file]] of others.entries()) {
    status.textContent = `Copying ${i + 1} of ${others.length}…`;
    document.getElementById("toasts").append(status);
    try {
      if (file.size > store.maxUpload) {
        throw new Error(`It is over the limit of ${store.maxUpload / 2 ** 20} MB. Copy it into the folder yourself.`);
      }
      const saved = await put("files", { name }, file);
      names.push(saved.name);
      nNew += saved.new;
    } catch (error) {
      refusals.push(h("li", {}, !store.blind && h("strong", {}, `${name}: `), error.message));
    }
  }
  status.remove();
  await refresh(true).catch(complain);
  const known = names.length - nNew;
  if (names.length) toast(`Added ${counted(nNew, "file")}${known ? `; ${known} already here` : ""}.`);
  if (refusals.length) {
    const more = refusals.length > MAX_LISTED && h("li", {}, `and ${refusals.length - MAX_LISTED} more`);
    await ask(`${counted(refusals.length, "file")} not added`, h("ul", {}, refusals.slice(0, MAX_LISTED), more));
  }
  for (const [, file] of visible.filter(isSheet)) await importSheet(file);
  return names;
}

/** A dropped folder keeps its subfolders, which may be classes or DICOM series. */
async function dropped(transfer) {
  const pending = [...transfer.items].map((item) => item.webkitGetAsEntry()).filter(Boolean);
  if (!pending.length) return [...transfer.files].map((file) => [file.name, file]);
  const files = [];
  for (const entry of pending) {
    if (entry.isFile) {
      files.push([entry.fullPath.slice(1), await new Promise((...ends) => entry.file(...ends))]);
      continue;
    }
    const reader = entry.createReader();
    for (let batch; (batch = await new Promise((...ends) => reader.readEntries(...ends))).length; ) {
      pending.push(...batch);
    }
  }
  return files;
}

export function acceptDrops(body) {
  body.addEventListener("dragover", (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    body.classList.add("dropping");
  });
  body.addEventListener("dragleave", (event) => event.relatedTarget || body.classList.remove("dropping"));
  body.addEventListener("drop", (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    body.classList.remove("dropping");
    dropped(event.dataTransfer).then(addFiles, complain);
  });
}
