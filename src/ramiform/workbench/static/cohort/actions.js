// What can be done to one case or a selection: exclude, restore, replace, calibrate and download.

import { counted, field, h, select } from "../dom.js";
import { startJob } from "../jobs.js";
import { ask, choose, toast } from "../notices.js";
import { hasTree, store } from "../store.js";
import { addFiles, chooseFiles } from "./files.js";
import { change, setValues, valueOf } from "./labels.js";

const UNITS = [
  ["", "As in the file"],
  ["um", "µm"],
  ["mm", "mm"],
  ["nm", "nm"],
  ["px", "Pixels"],
];

const ids = (rows) => rows.map((row) => row.id);

export async function exclude(rows) {
  const reason = h("input", {
    required: true,
    maxLength: 200,
    autofocus: true,
    placeholder: "For example: blurred",
  });
  const body = [
    h(
      "p",
      {},
      "Studies, searches, models, downloads and the commands will leave it out. No file is deleted, and you can restore it.",
    ),
    field("Reason, which reports will give", reason),
  ];
  const title = `Exclude ${counted(rows.length, "case")}`;
  return (
    (await ask(title, body, "Exclude")) &&
    change("exclude", { cases: ids(rows), reason: reason.value })
  );
}

export const restore = (rows) => change("exclude", { cases: ids(rows), reason: null });

export async function forget(rows) {
  const warning = h(
    "p",
    {},
    "What was typed or imported is dropped, and the folder’s own sheet and subfolders count again.",
  );
  if (await ask(`Reset ${counted(rows.length, "case")}`, warning, "Reset"))
    await change("labels/forget", { cases: ids(rows) });
}

/** The new file goes beside the old one and takes over its values. The old one is excluded. */
function replace(row) {
  const folder = row.name.slice(0, row.name.lastIndexOf("/") + 1);
  chooseFiles({}, async ([[name, chosen]]) => {
    const [file] = await addFiles([[folder + name, chosen]], { quiet: true });
    if (file && (await change("replace", { case: row.id, file })))
      toast(`${file} takes the place of ${row.name}, which is now excluded.`);
  });
}

/** These are the columns that a sheet would have for them. */
export async function imageSettings(rows) {
  const shared = (column) =>
    (new Set(rows.map((row) => valueOf(row, column))).size === 1 && valueOf(rows[0], column)) || "";
  const number = (column, step = "any") =>
    h("input", { type: "number", min: 0, step, value: shared(column) });
  const boxes = {
    spacing_x: number("spacing_x"),
    spacing_y: number("spacing_y"),
    spacing_z: number("spacing_z"),
    spacing_unit: select(UNITS, shared("spacing_unit")),
    trace_channel: number("trace_channel", 1),
    mask_label: h("input", { value: shared("mask_label") }),
  };
  const before = Object.fromEntries(
    Object.entries(boxes).map(([column, box]) => [column, box.value]),
  );
  const body = [
    h("p", {}, "Leave a box empty to go by the file."),
    h(
      ".row",
      {},
      field("Pixel width", boxes.spacing_x),
      field("Height", boxes.spacing_y),
      field("Depth", boxes.spacing_z),
      field("Unit", boxes.spacing_unit),
    ),
    h(
      ".row",
      {},
      field("Channel or frame, from 1", boxes.trace_channel),
      field("A mask’s labels to trace", boxes.mask_label),
    ),
  ];
  if (!(await ask(`Image settings of ${counted(rows.length, "case")}`, body, "Apply")))
    return false;
  const changed = Object.entries(boxes).filter(([column, box]) => box.value !== before[column]);
  const values = Object.fromEntries(changed.map(([column, box]) => [column, box.value]));
  return changed.length > 0 && setValues(rows, () => values, true);
}

export function download(href) {
  h("a", { href, download: "" }).click();
}

/** Offer all that can be done to one case. Resolves to something true if the case was changed. */
export function caseMenu(row) {
  const sighted = !store.blind;
  return choose(row.name, [
    row.state === "excluded"
      ? ["Restore", "Take it into studies again.", () => restore([row])]
      : ["Exclude…", "Leave it out, with a reason.", () => exclude([row])],
    sighted && ["Replace…", "Another file takes over its label and subject.", () => replace(row)],
    sighted &&
      row.kind === "image" && [
        "Image settings…",
        "Pixel size, channel and mask labels.",
        () => imageSettings([row]),
      ],
    sighted &&
      hasTree(row) && [
        "Download its tree",
        "As it stands, with your corrections.",
        () => download(`api/cases/${row.id}/tree`),
      ],
  ]);
}

export function downloadMenu() {
  const job = (what) => () => startJob("export", { what });
  return choose("Download", [
    ["Trees", "A ZIP file of SWC files, with a sheet of their labels.", job("trees")],
    ["Measures of each tree", "An Excel workbook with a row for each tree.", job("tree")],
    ["Measures of each branch", "A CSV file with a row for each branch.", job("branch")],
  ]);
}

export async function clearExamples() {
  const warning = h(
    "p",
    {},
    "The simulated X-rays are deleted from the folder. Your own files stay.",
  );
  if (await ask(`Remove ${counted(store.examples, "example")}?`, warning, "Remove"))
    await change("examples/clear");
}
