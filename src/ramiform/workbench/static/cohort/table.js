// The cohort as a table, for editing many cases.

import { counted, fill, h } from "../dom.js";
import { toast } from "../notices.js";
import { store } from "../store.js";
import { exclude, forget, imageSettings, restore } from "./actions.js";
import { badge, caseName, menuButton } from "./card.js";
import { labelMany, setValues, titleOf, ValueBox } from "./labels.js";

const MAX_COLUMNS = 40;

export const tableColumns = () =>
  store.blind ? [] : ["label", "subject", ...store.headings].slice(0, MAX_COLUMNS);

/** The chosen cases among those shown. Shift chooses all since the last one. Event: "change". */
export class Selection extends EventTarget {
  ids = new Set();
  shown = [];
  last = null;

  get rows() {
    return this.shown.filter((row) => this.ids.has(row.id));
  }

  set(rows, chosen) {
    for (const { id } of rows) this.ids[chosen ? "add" : "delete"](id);
    this.dispatchEvent(new Event("change"));
  }

  click(id, chosen, extend) {
    const ends = [id, extend ? this.last : id].map((one) =>
      this.shown.findIndex((row) => row.id === one),
    );
    const found = ends.filter((place) => place >= 0);
    this.last = id;
    this.set(this.shown.slice(Math.min(...found), Math.max(...found) + 1), chosen);
  }
}

export class TableRow {
  constructor(columns, selection) {
    const onclick = (event) => selection.click(this.row.id, this.tick.checked, event.shiftKey);
    Object.assign(this, {
      selection,
      tick: h("input", { type: "checkbox", onclick }),
      link: h("a"),
      state: h("span"),
    });
    this.boxes = columns.map((column) => new ValueBox(column));
    const cells = [
      this.tick,
      this.link,
      this.state,
      ...this.boxes.map((box) => box.element),
      menuButton(() => this.row),
    ];
    this.element = h(
      ".line",
      { role: "row", onpaste: (event) => this.paste(event, columns) },
      cells,
    );
  }

  show(row) {
    this.tick.checked = this.selection.ids.has(row.id);
    if (this.row === row) return this.element;
    this.row = row;
    Object.assign(this.element.dataset, { state: row.state, id: row.id });
    this.tick.ariaLabel = `Select ${row.name}`;
    fill(this.link, caseName(row)).href = `#/trace/${row.id}`;
    fill(this.state, badge(row.state)).title = row.excluded ?? row.why ?? "";
    for (const box of this.boxes) box.show(row);
    return this.element;
  }

  /** Cells copied from a spreadsheet fill the table downwards and to the right. */
  paste(event, columns) {
    const lines = event.clipboardData
      .getData("text")
      .replace(/\r?\n$/, "")
      .split(/\r?\n/)
      .map((line) => line.split("\t"));
    const left = columns.indexOf(event.target.dataset.column);
    if (left < 0 || lines.flat().length < 2) return;
    event.preventDefault();
    const { shown } = this.selection;
    const rows = shown
      .slice(shown.findIndex(({ id }) => id === this.row.id))
      .slice(0, lines.length);
    if (rows.length < lines.length || lines.some((cells) => left + cells.length > columns.length)) {
      return toast("The copied cells do not fit here, so nothing was pasted.", "error");
    }
    const cellsOf = new Map(rows.map((row, i) => [row, lines[i]]));
    setValues(rows, (row) =>
      Object.fromEntries(cellsOf.get(row).map((text, k) => [columns[left + k], text])),
    );
  }
}

export function tableHead(columns, selection) {
  const { shown, rows } = selection;
  const all = h("input", {
    type: "checkbox",
    "aria-label": "Select all shown",
    checked: rows.length > 0,
    indeterminate: rows.length > 0 && rows.length < shown.length,
    onchange: () => selection.set(shown, all.checked),
  });
  return [
    all,
    ["Case", "State", ...columns.map(titleOf)].map((title) =>
      h("span", { role: "columnheader", title }, title),
    ),
  ];
}

export function selectionBar({ rows }) {
  const button = (text, act, among = rows) =>
    among.length > 0 && h("button.small", { onclick: () => act(among) }, text);
  const [excluded, included] = [true, false].map((out) =>
    rows.filter((row) => (row.state === "excluded") === out),
  );
  if (!rows.length) {
    const typing = store.blind
      ? ""
      : " Enter goes down a column, and cells from a spreadsheet can be pasted.";
    return h("span.soft", {}, `Tick cases to change them together.${typing}`);
  }
  return [
    h("strong", {}, `${counted(rows.length, "case")} selected`),
    !store.blind && [
      button("Set a column…", labelMany),
      button(
        "Image settings…",
        imageSettings,
        rows.filter((row) => row.kind === "image"),
      ),
      button("Reset…", forget),
    ],
    button("Exclude…", exclude, included),
    button("Restore", restore, excluded),
  ];
}
