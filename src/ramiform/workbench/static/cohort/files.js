// Bringing files in, by dropping them on the page or choosing them.

import { post, put } from "../api.js";
import { counted, h } from "../dom.js";
import { ask, complain, toast } from "../notices.js";
import { refresh, store } from "../store.js";
import { step } from "./labels.js";
import { importSheet, preview } from "./sheet.js";

const SHEET = /\.(csv|tsv|xlsx|xlsm|xls|xlsb|ods)$/i;
const PART_OF_TREE = /(edge|node|position|vertices|resolution)[^/]*\.[ct]sv$/i;
const MAX_LISTED = 8;

export function chooseFiles(properties, then = addFiles) {
  const input = h("input", { type: "file", ...properties });
  input.addEventListener("change", () =>
    then([...input.files].map((file) => [file.webkitRelativePath || file.name, file])),
  );
  input.click();
}

/** Copy [path, File] pairs into the folder, and return the names that they got there. */
export async function addFiles(files, { quiet = false } = {}) {
  const visible = files.filter(([path]) => !/(^|\/)\./.test(path));
  const sheets = visible.filter(([path]) => SHEET.test(path));
  // A sheet that comes with its files belongs beside them. One that comes alone is only imported.
  const alone = [];
  for (const pair of sheets.length === visible.length ? sheets : []) {
    if (!PART_OF_TREE.test(pair[0]) || (await namesCases(pair[1]))) alone.push(pair);
  }
  const names = await copy(
    visible.filter((pair) => !alone.includes(pair)),
    quiet,
  );
  for (const pair of sheets) {
    const readable = !/\.(xls|xlsb|ods)$/i.test(pair[0]); // or it has just been refused
    const wanted =
      alone.includes(pair) ||
      (readable && (!PART_OF_TREE.test(pair[0]) || (await namesCases(pair[1]))));
    if (wanted) await importSheet(pair[1]);
  }
  return names;
}

/** Tell a sheet of cases, such as "lymph node status.csv", from a tree's table of nodes. */
const namesCases = (file) =>
  preview(file).then(
    (found) =>
      found.matched > 0 && Boolean(found.label || found.subject || /file|image/i.test(found.file)),
    () => false,
  );

async function copy(files, quiet) {
  if (!files.length) return [];
  await post("files/begin").catch(() => {});
  const [names, refusals] = [[], []];
  const status = h(".toast");
  let nNew = 0;
  for (const [i, [name, file]] of files.entries()) {
    status.textContent = `Copying ${i + 1} of ${files.length}…`;
    document.getElementById("toasts").append(status);
    try {
      if (file.size > store.maxUpload) {
        throw new Error(
          `It is over the limit of ${store.maxUpload / 2 ** 20} MB. Copy it into the folder yourself.`,
        );
      }
      const saved = await put("files", { name }, file);
      names.push(saved.name);
      nNew += saved.new;
    } catch (error) {
      refusals.push(h("li", {}, !store.blind && h("strong", {}, `${name}: `), error.message));
    }
  }
  status.remove();
  const arrived = await post("files/end").catch(complain);
  await refresh().catch(() => {});
  const known = names.length - nNew;
  if (names.length && !quiet)
    toast(`Added ${counted(nNew, "file")}${known ? `; ${known} already here` : ""}.`);
  if (refusals.length) {
    const more =
      refusals.length > MAX_LISTED && h("li", {}, `and ${refusals.length - MAX_LISTED} more`);
    await ask(
      `${counted(refusals.length, "file")} not added`,
      h("ul", {}, refusals.slice(0, MAX_LISTED), more),
    );
  }
  if (arrived?.kept.length) await offerNewLabels(arrived.kept);
  return names;
}

/** Only the user knows whether `a/x` and `a/y` beside `b/` are classes, or the subjects of one. */
async function offerNewLabels(kept) {
  const line = ({ label, instead, cases }) =>
    h("li", {}, `${counted(cases, "case")} labelled “${label}” would become “${instead}”.`);
  const body = [
    h("p", {}, "With the new files, the folders one level up could be the classes instead."),
    h("ul", {}, kept.slice(0, MAX_LISTED).map(line)),
  ];
  if (await ask("The labels were kept", body, "Use the new labels", "Keep them"))
    await step("undo");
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
    for (let batch; (batch = await new Promise((...ends) => reader.readEntries(...ends))).length;) {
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
  body.addEventListener(
    "dragleave",
    (event) => event.relatedTarget || body.classList.remove("dropping"),
  );
  body.addEventListener("drop", (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    body.classList.remove("dropping");
    dropped(event.dataTransfer).then(addFiles, complain);
  });
}
