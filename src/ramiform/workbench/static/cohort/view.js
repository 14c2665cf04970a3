// The cohort: every case as a card or as a row of a table, least certain first.

import { counted, fill, h, select } from "../dom.js";
import { icon, iconButton } from "../icons.js";
import { ask } from "../notices.js";
import { changes, refresh, STATES, store } from "../store.js";
import { VirtualGrid } from "../virtual.js";
import { clearExamples, downloadMenu } from "./actions.js";
import { Card } from "./card.js";
import { chooseFiles } from "./files.js";
import { nextStep, welcome } from "./guide.js";
import { labelMany, step } from "./labels.js";
import { importSheet } from "./sheet.js";
import { Selection, selectionBar, tableColumns, tableHead, TableRow } from "./table.js";

const MAX_SUGGESTIONS = 200;
const MAX_CELLS = 500;
const SHEETS = { accept: ".csv,.tsv,.txt,.xlsx,.xlsm,.xls,.ods" };
const ORDERS = [
  ["doubt", "Least certain first"],
  ["name", "By name"],
];
const LAYOUTS = [
  ["cards", "Cards"],
  ["table", "Table"],
];
const chosen = { state: "", order: "doubt", layout: "cards", text: "", scroll: 0 }; // kept while other views show

const button = (name, text, onclick) => h("button", { onclick }, name && icon(name), text);
const distinct = (column) => [...new Set(store.cases.map((row) => row[column]).filter(Boolean))];

function shownCases() {
  const text = chosen.text.trim().toLowerCase();
  const words = (row) => [row.name, row.label, row.subject, row.excluded].join("\n").toLowerCase();
  const shown = store.cases.filter(
    (row) => (!chosen.state || row.state === chosen.state) && (!text || words(row).includes(text)),
  );
  return chosen.order === "name" ? shown.sort((a, b) => a.place - b.place) : shown;
}

function summary(labels, subjects) {
  const facts = [
    counted(store.cases.length, "case"),
    labels.length && counted(labels.length, "label"),
    subjects.length && counted(subjects.length, "subject"),
    store.blind && "names and labels hidden",
    store.unread && `reading ${counted(store.unread, "file")}…`,
  ];
  const showNotes = () =>
    ask(
      "How the folder was read",
      h(
        "ul",
        {},
        store.notes.map((note) => h("li", {}, note)),
      ),
    );
  const link = (text, onclick) => [" · ", h("button.link", { onclick }, text)];
  return [
    facts.filter(Boolean).join(" · "),
    store.notes.length && link(counted(store.notes.length, "note"), showNotes),
    store.examples && link("Remove the simulated examples", clearExamples),
  ];
}

/** The cases that are shown, as cards or as a table. */
class Cases {
  constructor(signal) {
    Object.assign(this, {
      selection: new Selection(),
      cells: new Map(),
      head: h(".line.head", { role: "row" }),
      bar: h(".selection"),
    });
    this.element = h("", { onkeydown: (event) => this.followEnter(event) }, this.head);
    this.grid = new VirtualGrid(this.element, { cell: (i) => this.cell(i), signal });
    this.selection.addEventListener("change", () => this.show(this.selection.shown));
  }

  cell(i) {
    const row = this.selection.shown[i];
    if (!this.cells.has(row.id))
      this.cells.set(
        row.id,
        this.columns ? new TableRow(this.columns, this.selection) : new Card(),
      );
    return this.cells.get(row.id).show(row);
  }

  show(shown) {
    const { cells, element, selection } = this;
    const columns = chosen.layout === "table" ? tableColumns() : null;
    if (JSON.stringify(columns) !== JSON.stringify(this.columns)) cells.clear();
    if (cells.size > MAX_CELLS)
      for (const [id, cell] of cells) if (!cell.element.isConnected) cells.delete(id);
    this.columns = columns;
    selection.shown = shown;
    element.className = columns ? "table" : "cards";
    element.style.setProperty("--columns", columns?.length ?? 0);
    this.head.hidden = this.bar.hidden = !columns;
    if (columns) {
      fill(this.head, tableHead(columns, selection));
      fill(this.bar, selectionBar(selection));
    }
    const sizes = columns
      ? { width: Infinity, height: 34, gap: 0 }
      : { width: 204, height: store.blind ? 214 : 250, gap: 14 };
    Object.assign(this.grid, sizes).show(shown.length);
  }

  /** Enter goes to the same box of the next case, and Shift Enter to that of the one before. */
  followEnter({ key, shiftKey, target, isComposing }) {
    const { column } = target.dataset;
    if (key !== "Enter" || !column || isComposing) return;
    const { shown } = this.selection;
    const next =
      shown.findIndex((row) => row.id === target.closest("[data-id]").dataset.id) +
      (shiftKey ? -1 : 1);
    if (!shown[next]) return;
    this.grid.reveal(next);
    const box = [...this.cell(next).querySelectorAll("input")].find(
      (one) => one.dataset.column === column,
    );
    box.focus();
    box.select();
  }
}

/** Ctrl Z takes back what is being typed if there is any, and else the last change. */
function followUndoKeys(event) {
  const way = { z: event.shiftKey ? "redo" : "undo", y: "redo" }[event.key?.toLowerCase()];
  const { target } = event;
  const typing =
    target.matches("input:not([type=checkbox])") && target.value !== target.defaultValue;
  if (!way || !(event.ctrlKey || event.metaKey) || typing || document.querySelector("dialog"))
    return;
  event.preventDefault();
  step(way);
}

export function cohortView(view, _, signal) {
  const cases = new Cases(signal);
  const choose = (key, value) => {
    chosen[key] = value;
    cases.element.scrollTop = 0;
    draw();
  };
  const setting = (key, title, options) =>
    select(options, chosen[key], {
      "aria-label": title,
      onchange: (event) => choose(key, event.target.value),
    });
  if (store.blind) chosen.text = "";

  const [facts, chips, guide, lists] = [h("p.soft"), h(".chips"), h(".guide"), h("")];
  const nothing = h("p.soft.nothing", {}, "No case matches.");
  const steps = {
    undo: iconButton("undo", "Undo", () => step("undo")),
    redo: iconButton("redo", "Redo", () => step("redo")),
  };
  const page = [
    h(
      ".heading",
      {},
      h(".grow", {}, h("h1", {}, "Cohort"), facts),
      Object.values(steps),
      !store.blind && [
        button("sheet", "Import sheet", () =>
          chooseFiles(SHEETS, ([[, file]]) => importSheet(file)),
        ),
        button("download", "Download", downloadMenu),
      ],
      button("add", "Add files", () => chooseFiles({ multiple: true })),
    ),
    guide,
    h(
      ".filters",
      {},
      chips,
      h("span.grow"),
      !store.blind && button(null, "Label all shown", () => labelMany(cases.selection.shown)),
      h("input", {
        type: "search",
        placeholder: "Find a case",
        "aria-label": "Find a case",
        value: chosen.text,
        oninput: (event) => choose("text", event.target.value),
      }),
      setting("order", "Order", ORDERS),
      setting("layout", "Layout", LAYOUTS),
    ),
    cases.bar,
    nothing,
    cases.element,
    lists,
  ];

  function draw() {
    if (!store.cases.length) return fill(view, welcome());
    if (!cases.element.isConnected) fill(view, page);
    const counts = {};
    for (const row of store.cases) counts[row.state] = (counts[row.state] ?? 0) + 1;
    if (!counts[chosen.state]) chosen.state = "";

    const [labels, subjects] = [distinct("label"), distinct("subject")];
    const suggest = (id, texts) =>
      h(
        "datalist",
        { id },
        texts.slice(0, MAX_SUGGESTIONS).map((value) => h("option", { value })),
      );
    fill(lists, suggest("labels", labels), suggest("subjects", subjects));
    fill(facts, summary(labels, subjects));
    for (const [way, element] of Object.entries(steps)) {
      const latest = store.history[way];
      Object.assign(element, {
        disabled: !latest,
        title: `${element.ariaLabel} ${latest?.title ?? ""}`,
      });
    }
    const chip = (state, title, n) =>
      h(
        "button.chip",
        { "aria-pressed": chosen.state === state, onclick: () => choose("state", state) },
        state && h(`i.dot.${state}`),
        title,
        h("b", {}, n.toLocaleString("en")),
      );
    fill(
      chips,
      chip("", "All", store.cases.length),
      Object.entries(STATES).map(
        ([state, title]) => counts[state] && chip(state, title, counts[state]),
      ),
    );
    const [sentence, ...actions] = nextStep(counts);
    fill(guide, h("strong", {}, "Next"), h("span.grow", {}, sentence), actions);

    const shown = shownCases();
    nothing.hidden = shown.length > 0;
    cases.show(shown);
  }

  changes.addEventListener("cohort", draw, { signal });
  window.addEventListener("keydown", followUndoKeys, { signal });
  signal.addEventListener("abort", () => (chosen.scroll = cases.element.scrollTop));
  draw();
  cases.element.scrollTop = chosen.scroll;
  refresh().catch(() => {});
}
