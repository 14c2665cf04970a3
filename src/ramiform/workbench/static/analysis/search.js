// The cases nearest to one, and any of them side by side with it.

import { get } from "../api.js";
import { blank, field, fill, h, select, tick, waiting } from "../dom.js";
import { store } from "../store.js";
import { sideBySide } from "./match.js";
import { caseButton, chosenCase, obstacle, picker } from "./picker.js";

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

export function searchView(view, [id], signal) {
  const query = chosenCase(id);
  if (!query) return fill(view, obstacle(id, query));
  history.replaceState(null, "", `#/search/${query.id}`);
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
    fill(pair, sideBySide([query, row], match, signal));
  }

  async function search() {
    const asked = (latest = {});
    if (obstacle(id, query)) return fill(pair, obstacle(id, query));
    fill(hits, waiting("Searching…"));
    fill(pair);
    const options = { ...chosen, other_subjects: chosen.other_subjects && Boolean(query.subject) };
    const found = await get(`cases/${query.id}/nearest`, options).catch((error) => error);
    if (asked !== latest) return;
    fill(hits);
    if (found instanceof Error) return fill(pair, blank("The search did not run", found.message));
    if (!found.hits.length)
      return fill(pair, blank("No other case to compare with", "Trace or add more cases."));
    const hit = ({ id, score }) => {
      const row = store.byId.get(id);
      return (
        row &&
        caseButton(
          row,
          (event) => compare(row, event.currentTarget),
          h("b", { title: "Similarity" }, score.toFixed(2)),
        )
      );
    };
    fill(
      hits,
      found.notes.map((note) => h("p.caution", {}, note)),
      found.hits.map(hit),
    );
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
      query.subject &&
        tick(
          h("input", {
            type: "checkbox",
            checked: chosen.other_subjects,
            onchange: choose("other_subjects", "checked"),
          }),
          "Other subjects only",
        ),
      hits,
    ),
    pair,
  );
  search();
}
