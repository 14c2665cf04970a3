// Setting labels and subjects: one at a time, for many cases, or from a sheet.

import { post, put } from "../api.js";
import { counted, field, h, select } from "../dom.js";
import { ask, complain, toast } from "../notices.js";
import { refresh } from "../store.js";

/** `was` lets the server refuse to replace what another tab has written meanwhile. */
export async function setValue(rows, column, value) {
  const cases = Object.fromEntries(rows.map((row) => [row.id, row[column]]));
  await post("labels", { column, value, was: cases }).catch(complain);
  await refresh().catch(() => {});
}

export async function labelMany(rows) {
  const column = select([["label", "Label"], ["subject", "Subject"]]);
  const value = h("input", { list: "labels", maxLength: 200, autofocus: true });
  const body = [
    h("p", {}, "This replaces what they have now. To set fewer, filter the cohort first."),
    h(".row", {}, field("Set the", column), field("to", value)),
  ];
  if (await ask(`Label ${counted(rows.length, "case")}`, body, "Apply")) {
    await setValue(rows, column.value, value.value);
  }
}

export async function importSheet(file) {
  try {
    const found = await put("sheet", { name: file.name }, file);
    const options = [["", "None: leave as it is"], ...found.columns.map((name) => [name, name])];
    const [label, subject] = [found.label, found.subject].map((name) => select(options, name));
    const body = [
      h("p", {}, `${found.matched} of its ${counted(found.rows, "row")} name a case in this folder.`),
      found.unmatched && h("p.caution", {}, `Not used: ${found.unmatched}.`),
      h(".row", {}, field("Labels from", label), field("Subjects from", subject)),
    ];
    if (!(await ask(`Import ${file.name}`, body, found.matched ? "Import" : null))) return;
    await put("sheet", { name: file.name, label: label.value, subject: subject.value, apply: true }, file);
    await refresh();
    toast(`Imported ${counted(found.matched, "row")}.`);
  } catch (error) {
    complain(error);
  }
}
