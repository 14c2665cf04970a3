// Typing labels, subjects and other columns, for one case or many, and taking changes back.

import { post } from "../api.js";
import { counted, field, h, tick } from "../dom.js";
import { ask, complain, toast } from "../notices.js";
import { refresh, store } from "../store.js";

const ROLES = { label: "Label", subject: "Subject" };
let queue = Promise.resolve();
let unsaved = 0; // changes that are waiting, or on their way

export const titleOf = (column) => (Object.hasOwn(ROLES, column) ? ROLES[column] : column);

export function valueOf(row, column) {
  const holder = Object.hasOwn(ROLES, column) ? row : row.values;
  return Object.hasOwn(holder, column) ? holder[column] : null;
}

/** Make a change after those before it, and show its result. Resolves to the reply, or to null. */
export function change(path, wish) {
  const send = async () => {
    const reply = await post(path, typeof wish === "function" ? wish() : wish).catch(complain);
    unsaved -= 1;
    await refresh().catch(() => {});
    return reply ?? null;
  };
  unsaved += 1;
  return (queue = queue.then(send));
}

// A box saves when it is left, which a reload or a closed tab does not wait for.
window.addEventListener("beforeunload", (event) => {
  const box = document.activeElement;
  if (unsaved || (box?.matches("input[data-column]") && box.value !== box.defaultValue))
    event.preventDefault();
});

/** Set `valuesFor(row)`, which is by column. The server refuses if another tab got there first. */
export function setValues(rows, valuesFor, clear = false) {
  const [values, was] = [{}, {}];
  for (const row of rows) {
    values[row.id] = valuesFor(row);
    was[row.id] = Object.fromEntries(
      Object.keys(values[row.id]).map((column) => [column, valueOf(row, column)]),
    );
  }
  return change("labels", { values, was, clear });
}

/** A box for one value of one case. It saves when it is left, and Enter goes to the next case. */
export class ValueBox {
  constructor(column) {
    this.column = column;
    this.element = h("input", {
      "aria-label": titleOf(column),
      "data-column": column,
      list: Object.hasOwn(ROLES, column) ? `${column}s` : null,
      maxLength: 200,
      onchange: () => this.save(),
      onkeydown: (event) =>
        event.key === "Escape" && (this.element.value = this.element.defaultValue),
    });
  }

  async save() {
    const {
      element,
      column,
      row: { id },
    } = this;
    const typed = element.value;
    const wish = () => ({
      values: { [id]: { [column]: typed } },
      was: { [id]: { [column]: element.defaultValue || null } },
    });
    await change("labels", wish);
    const saved = valueOf(store.byId.get(id) ?? this.row, column) ?? "";
    if (element.value === typed) element.value = saved;
    element.defaultValue = saved;
  }

  show(row) {
    const { element, column } = this;
    const value = valueOf(row, column) ?? "";
    this.row = row;
    // What is being typed stays, and so does the selection in a box whose value is the same.
    if (element.value === element.defaultValue && element.value !== value)
      element.defaultValue = element.value = value;
    element.classList.toggle("typed", row.typed.includes(column));
    element.title = row.typed.includes(column) ? "Typed here, so no sheet replaces it" : "";
  }
}

export async function labelMany(rows) {
  const names = [...Object.values(ROLES), ...store.headings];
  const column = h("input", { list: "columns", value: "Label", required: true, maxLength: 200 });
  const value = h("input", { list: "labels", required: true, maxLength: 200, autofocus: true });
  const clear = h("input", { type: "checkbox", onchange: () => (value.disabled = clear.checked) });
  const body = [
    h("p", {}, "This replaces what they have now. A new name makes a new column."),
    h(".row", {}, field("Set the column", column), field("to", value)),
    tick(clear, "Empty it instead"),
    h(
      "datalist",
      { id: "columns" },
      names.map((name) => h("option", { value: name })),
    ),
  ];
  if (!(await ask(`Label ${counted(rows.length, "case")}`, body, "Apply"))) return;
  const wanted = column.value.trim().toLowerCase();
  const name =
    [...Object.keys(ROLES), ...store.headings].find((one) => one.toLowerCase() === wanted) ??
    column.value;
  await setValues(rows, () => ({ [name]: clear.checked ? "" : value.value }), clear.checked);
}

/** Undo or redo the latest change to labels, subjects, columns or exclusions. */
export async function step(way) {
  await queue;
  const latest = store.history[way];
  if (latest && (await change("labels/step", { number: latest.number, redo: way === "redo" }))) {
    toast(`${way === "redo" ? "Redid" : "Undid"} ${latest.title}.`);
  }
}
