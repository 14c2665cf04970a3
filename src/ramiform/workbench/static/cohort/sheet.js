// Importing a sheet: choose its columns, see what would change, and apply it.

import { put } from "../api.js";
import { counted, field, fill, h, select } from "../dom.js";
import { ask, complain, toast } from "../notices.js";
import { refresh } from "../store.js";

/** Ask what a sheet would change, with the usual columns unless some are chosen. */
export const preview = (file, chosen = {}) => put("sheet", { name: file.name, ...chosen }, file);

function differences(title, rows, count, lastHeading) {
  const line = (tag, cells) =>
    h(
      "tr",
      {},
      cells.map((text) => h(tag, {}, text ?? "–")),
    );
  const table = h(
    "table",
    {},
    line("th", ["Case", "Column", "Now", lastHeading]),
    rows.map((cells) => line("td", cells)),
  );
  const more = count > rows.length && h("p.soft", {}, `and ${count - rows.length} more`);
  return (
    count > 0 && h("", {}, h("strong", {}, title), h(".listing", { tabIndex: 0 }, table, more))
  );
}

function describe(found) {
  return [
    h("p", {}, `${found.matched} of its ${counted(found.rows, "row")} name a case in this folder.`),
    found.unmatched && h("p.caution", {}, `Not used: ${found.unmatched}.`),
    found.notes.map((note) => h("p.caution", {}, note)),
    differences(
      `${counted(found.nChanges, "value")} will change`,
      found.changes,
      found.nChanges,
      "Becomes",
    ),
    found.matched > 0 && !found.nChanges && h("p", {}, "No value will change."),
    differences(
      `${counted(found.nTyped, "typed value")} will stay`,
      found.typed,
      found.nTyped,
      "The sheet says",
    ),
  ];
}

export async function importSheet(file) {
  const first = await preview(file).catch(complain);
  if (!first) return;
  const columns = first.columns.map((name) => [name, name]);
  const choice = (options, value) => select(options, value, { onchange: update });
  const [label, subject] = [first.label, first.subject].map((name) =>
    choice([["", "None: leave as it is"], ...columns], name),
  );
  const files = choice(columns, first.file);
  const chosen = () => ({ file: files.value, label: label.value, subject: subject.value });
  const outcome = h(".outcome", { role: "status" }, describe(first));
  let latest;

  async function update() {
    const asked = (latest = {});
    const found = await preview(file, chosen()).catch((error) => error);
    if (asked === latest)
      fill(outcome, found instanceof Error ? h("p.caution", {}, found.message) : describe(found));
  }

  const body = [
    h(
      ".row",
      {},
      field("Files from", files),
      field("Labels from", label),
      field("Subjects from", subject),
    ),
    outcome,
  ];
  if (!(await ask(`Import ${file.name}`, body, "Import"))) return;
  const done = await preview(file, { ...chosen(), apply: true }).catch(complain);
  await refresh().catch(() => {});
  if (done) toast(`Imported ${counted(done.matched, "row")}.`);
}
