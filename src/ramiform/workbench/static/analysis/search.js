// The cases nearest to one, and any of them side by side with it.

import { get } from "../api.js";
import { caseName } from "../cohort/card.js";
import { blank, field, fill, h, percent, select, waiting } from "../dom.js";
import { store } from "../store.js";
import { caseButton, chosenCase, noTrees, picker } from "./picker.js";

const METHODS = [
  ["", "Shape, where there is one"],
  ["topology", "Branching pattern alone"],
  ["auto", "All that the files hold"],
  ["prufer", "Prüfer string"],
  ["dfse", "Depth-first string"],
  ["rmatrix", "Ramification matrix"],
  ["size", "Size alone"],
];
const chosen = { method: "", other_subjects: false };

function side(title, row, match, i) {
  const drawing = h("img", { alt: `The tree of ${row.name}`, src: `data:image/svg+xml,${encodeURIComponent(match.drawings[i])}` });
  return h(
    "figure.panel",
    {},
    h("figcaption", {}, h("small", {}, title), h(".row", {}, h("strong.grow", {}, caseName(row)), row.label && h("span.tag", {}, row.label))),
    drawing,
    h(".row", {}, h("span.grow.soft", {}, `${match.matched[i]} of ${match.branches[i]} branches matched`), h("a", { href: `#/trace/${row.id}` }, "Open in the editor")),
  );
}

function swatch([color, text]) {
  const sample = h("i.swatch");
  sample.style.background = color;
  return h("span", {}, sample, text);
}

export function searchView(view, id) {
  const query = chosenCase(id);
  if (!query) return fill(view, noTrees());
  store.current = query.id;
  const [hits, pair] = [h(".hits"), h(".pair")];
  let latest; // answers to earlier questions are dropped

  async function compare(row, button) {
    const asked = (latest = {});
    for (const other of hits.querySelectorAll("button")) other.ariaPressed = other === button;
    fill(pair, waiting("Matching the branches…"));
    const match = await get(`cases/${query.id}/match/${row.id}`).catch((error) => error);
    if (asked !== latest) return;
    if (match instanceof Error) return fill(pair, blank("These cannot be matched", match.message));
    const mirrored = match.mirrored ? ", with the second mirrored" : "";
    fill(
      pair,
      h(".row", {}, h("h1.grow", {}, "Side by side"), h("span.soft", {}, `Branch-by-branch agreement ${percent(match.similarity)}${mirrored}`)),
      h(".sides", {}, side("This case", query, match, 0), side("Similar case", row, match, 1)),
      h(".legend", {}, match.legend.map(swatch)),
    );
  }

  async function search() {
    const asked = (latest = {});
    fill(hits, waiting("Searching…"));
    fill(pair);
    const options = { ...chosen, other_subjects: chosen.other_subjects && Boolean(query.subject) };
    const found = await get(`cases/${query.id}/nearest`, options).catch((error) => error);
    if (asked !== latest) return;
    fill(hits);
    if (found instanceof Error) return fill(pair, blank("The search did not run", found.message));
    if (!found.hits.length) return fill(pair, blank("No other case to compare with", "Trace or add more cases."));
    const hit = ({ id, score }) => {
      const row = store.byId.get(id);
      return row && caseButton(row, (event) => compare(row, event.currentTarget), h("b", { title: "Similarity" }, score.toFixed(2)));
    };
    fill(hits, found.hits.map(hit), found.notes.map((note) => h("small", {}, note)));
    hits.querySelector("button")?.click();
  }

  const choose = (key, property) => (event) => {
    chosen[key] = event.target[property];
    search();
  };
  fill(
    view,
    h(
      "aside.side",
      {},
      h("h2", {}, "Cases most like"),
      caseButton(query, () => (location.hash = `#/trace/${query.id}`)),
      picker((row) => (location.hash = `#/search/${row.id}`)),
      field("Compared by", select(METHODS, chosen.method, { onchange: choose("method", "value") })),
      query.subject && h("label.tick", {}, h("input", { type: "checkbox", checked: chosen.other_subjects, onchange: choose("other_subjects", "checked") }), "Other subjects only"),
      hits,
    ),
    pair,
  );
  search();
}
