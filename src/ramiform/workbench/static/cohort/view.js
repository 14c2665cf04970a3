// The cohort: every case as a card, least certain first.

import { counted, fill, h, select } from "../dom.js";
import { icon } from "../icons.js";
import { startJob } from "../jobs.js";
import { ask } from "../notices.js";
import { changes, refresh, STATES, store } from "../store.js";
import { VirtualGrid } from "../virtual.js";
import { Card } from "./card.js";
import { chooseFiles } from "./files.js";
import { nextStep, welcome } from "./guide.js";
import { importSheet, labelMany } from "./labels.js";

const MAX_SUGGESTIONS = 200;
const MAX_CARDS = 500;
const chosen = { state: "", order: "doubt", text: "", scroll: 0 }; // kept while other views show

export function cohortView(view, _, signal) {
  const cards = new Map();
  let shown = [];
  const button = (name, text, onclick) => h("button", { onclick }, name && icon(name), text);
  const choose = (key, value) => {
    chosen[key] = value;
    scroller.scrollTop = 0;
    draw();
  };
  if (store.blind) chosen.text = "";

  const [summary, chips, guide, lists] = [h("p.soft"), h(".chips"), h(".guide"), h("")];
  const [scroller, nothing] = [h(".cards"), h("p.soft.nothing", {}, "No case matches.")];
  const sheet = { accept: ".csv,.tsv,.txt,.xlsx,.xlsm" };
  const page = [
    h(
      ".heading",
      {},
      h(".grow", {}, h("h1", {}, "Cohort"), summary),
      !store.blind && [
        button("sheet", "Import sheet", () => chooseFiles(sheet, ([[, file]]) => importSheet(file))),
        button("download", "Export trees", () => startJob("export")),
      ],
      button("add", "Add files", () => chooseFiles({ multiple: true })),
    ),
    guide,
    h(
      ".filters",
      {},
      chips,
      h("span.grow"),
      !store.blind && button(null, "Label all shown", () => labelMany(shown)),
      h("input", { type: "search", placeholder: "Find a case", "aria-label": "Find a case", value: chosen.text, oninput: (event) => choose("text", event.target.value) }),
      select([["doubt", "Least certain first"], ["name", "By name"]], chosen.order, { "aria-label": "Order", onchange: (event) => choose("order", event.target.value) }),
    ),
    nothing,
    scroller,
    lists,
  ];
  const cell = (i) => {
    const row = shown[i];
    if (!cards.has(row.id)) cards.set(row.id, new Card());
    return cards.get(row.id).show(row);
  };
  const grid = new VirtualGrid(scroller, { width: 204, height: store.blind ? 214 : 250, gap: 14, cell, signal });

  function draw() {
    const { cases } = store;
    if (!cases.length) return fill(view, welcome());
    if (!scroller.isConnected) fill(view, page);
    const counts = {};
    for (const row of cases) counts[row.state] = (counts[row.state] ?? 0) + 1;
    if (!counts[chosen.state]) chosen.state = "";
    const text = chosen.text.trim().toLowerCase();
    const matches = (row) => !text || `${row.name}\n${row.label ?? ""}\n${row.subject ?? ""}`.toLowerCase().includes(text);
    shown = cases.filter((row) => (!chosen.state || row.state === chosen.state) && matches(row));
    if (chosen.order === "name") shown.sort((a, b) => a.place - b.place);
    nothing.hidden = shown.length > 0;

    const values = (column) => [...new Set(cases.map((row) => row[column]).filter(Boolean))];
    const [labels, subjects] = [values("label"), values("subject")];
    const suggest = (id, texts) => h("datalist", { id }, texts.slice(0, MAX_SUGGESTIONS).map((value) => h("option", { value })));
    fill(lists, suggest("labels", labels), suggest("subjects", subjects));
    const facts = [
      counted(cases.length, "case"),
      labels.length && counted(labels.length, "label"),
      subjects.length && counted(subjects.length, "subject"),
      store.blind && "names and labels hidden",
      store.unread && `reading ${counted(store.unread, "file")}…`,
    ];
    const showNotes = () => ask("How the folder was read", h("ul", {}, store.notes.map((note) => h("li", {}, note))));
    const notes = store.notes.length && [" · ", h("button.link", { onclick: showNotes }, counted(store.notes.length, "note"))];
    fill(summary, facts.filter(Boolean).join(" · "), notes);

    const chip = (state, title, n) =>
      h("button.chip", { "aria-pressed": chosen.state === state, onclick: () => choose("state", state) }, state && h(`i.dot.${state}`), title, h("b", {}, n.toLocaleString("en")));
    fill(chips, chip("", "All", cases.length), Object.entries(STATES).map(([state, title]) => counts[state] && chip(state, title, counts[state])));
    const [sentence, action, onclick] = nextStep(counts);
    fill(guide, h("strong", {}, "Next"), h("span.grow", {}, sentence), action && h("button.primary", { onclick }, action));

    if (cards.size > MAX_CARDS) for (const [id, card] of cards) if (!card.element.isConnected) cards.delete(id);
    grid.show(shown.length);
  }

  changes.addEventListener("cohort", draw, { signal });
  signal.addEventListener("abort", () => (chosen.scroll = scroller.scrollTop));
  draw();
  scroller.scrollTop = chosen.scroll;
  refresh().catch(() => {});
}
