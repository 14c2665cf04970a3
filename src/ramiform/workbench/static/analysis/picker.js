// Choosing a case, and showing one in a list.

import { caseName } from "../cohort/card.js";
import { blank, fill, h } from "../dom.js";
import { hasTree, store, thumbnail } from "../store.js";

const MAX_LISTED = 30;

export const noTrees = () =>
  blank("No trees yet", "Add trees, or trace images, first.", h("a.button.primary", { href: "#/cohort" }, "Go to the cohort"));

/** The case that the address names, or else the one last opened, or else the first with a tree. */
export function chosenCase(id) {
  return [store.byId.get(id), store.byId.get(store.current), ...store.cases].find((row) => row && hasTree(row));
}

export const picture = (row) => h(`img.${row.kind}`, { src: thumbnail(row), alt: "", loading: "lazy" });

export function caseButton(row, onclick, ...more) {
  const facts = [row.label, row.subject].filter(Boolean).join(" · ");
  return h(
    "button.case",
    { onclick, type: "button" },
    picture(row),
    h("span.grow", {}, caseName(row), h("small", {}, facts)),
    more,
  );
}

/** A search box whose list of cases opens while it has the focus. Arrows walk the list. */
export function picker(choose) {
  const list = h(".choices", { tabIndex: -1, onpointerdown: (event) => event.preventDefault() });
  const input = h("input", { type: "search", placeholder: "Choose another case", "aria-label": "Choose another case", onfocus: offer, oninput: offer });

  function offer() {
    const text = input.value.trim().toLowerCase();
    const found = store.cases.filter((row) => hasTree(row) && row.name.toLowerCase().includes(text)).slice(0, MAX_LISTED);
    const buttons = found.map((row) => Object.assign(caseButton(row, () => choose(row)), { tabIndex: -1 }));
    fill(list, found.length ? buttons : h("p.soft", {}, "No case matches."));
  }

  function onkeydown(event) {
    const stops = [input, ...list.querySelectorAll("button")];
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) {
      event.preventDefault();
      stops[stops.indexOf(event.target) + step]?.focus();
    } else if (event.key === "Enter" && event.target === input) {
      stops[1]?.click();
    }
  }

  return h(".picker", { onkeydown }, input, list);
}
