// Choosing a case, and showing one in a list.

import { caseName, noSuchCase } from "../cohort/card.js";
import { blank, fill, h } from "../dom.js";
import { hasTree, store, thumbnail } from "../store.js";

const MAX_LISTED = 30;

export const noTrees = () =>
  blank(
    "No trees yet",
    "Add trees, or trace images, first.",
    h("a.button.primary", { href: "#/cohort" }, "Go to the cohort"),
  );

/** The case that the address names or, if it names none, the one last opened or else the first. */
export const chosenCase = (id) =>
  id ? store.byId.get(id) : (store.byId.get(store.current) ?? store.cases.find(hasTree));

/** Say why there is nothing to show for a case, or return null if there is. */
export function obstacle(id, row) {
  if (!row) return id ? noSuchCase() : noTrees();
  if (hasTree(row)) return null;
  const open = h("a.button.primary", { href: `#/trace/${row.id}` }, "Open it");
  if (row.state === "excluded")
    return blank(`${row.name} is excluded`, "Restore it, or choose another case.", open);
  return blank(
    `${row.name} has no tree`,
    row.why ?? "Trace it first, or choose another case.",
    open,
  );
}

export const picture = (row) =>
  h(`img.${row.kind}`, { src: thumbnail(row), alt: "", loading: "lazy" });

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
  const input = h("input", {
    type: "search",
    placeholder: "Choose another case",
    "aria-label": "Choose another case",
    onfocus: offer,
    oninput: offer,
  });

  function offer() {
    const text = input.value.trim().toLowerCase();
    const found = store.cases
      .filter((row) => hasTree(row) && row.name.toLowerCase().includes(text))
      .slice(0, MAX_LISTED);
    const buttons = found.map((row) =>
      Object.assign(
        caseButton(row, () => choose(row)),
        { tabIndex: -1 },
      ),
    );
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
