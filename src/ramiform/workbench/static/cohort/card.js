// One case in the cohort's grid.

import { blank, counted, fill, h } from "../dom.js";
import { icon, iconButton } from "../icons.js";
import { isAutomatic, STATES, store, thumbnail } from "../store.js";
import { caseMenu } from "./actions.js";
import { titleOf, ValueBox } from "./labels.js";

export const badge = (state) => h(`span.badge.${state}`, {}, STATES[state]);

/** A long path loses its start, since its end tells cases apart. */
export const caseName = (row) => h("span.name", { title: row.name }, h("bdi", {}, row.name));

export const noSuchCase = () =>
  blank(
    "There is no such case",
    "It may have been renamed, or taken out of the folder.",
    h("a.button.primary", { href: "#/cohort" }, "Go to the cohort"),
  );

export const menuButton = (current) =>
  iconButton("more", "Exclude, replace and more", () => caseMenu(current()));

export class Card {
  constructor() {
    this.picture = h("a.picture", { draggable: false });
    this.title = h(".grow");
    this.facts = h(".facts");
    this.boxes = store.blind ? [] : [new ValueBox("label"), new ValueBox("subject")];
    for (const { element, column } of this.boxes) element.placeholder = titleOf(column);
    const inputs =
      !store.blind &&
      h(
        ".inputs",
        {},
        this.boxes.map((box) => box.element),
      );
    this.element = h(
      "article.card",
      {},
      this.picture,
      h(
        ".title",
        {},
        this.title,
        menuButton(() => this.row),
      ),
      this.facts,
      inputs,
    );
  }

  show(row) {
    const before = this.row;
    if (before === row) return this.element;
    this.row = row;
    Object.assign(this.element.dataset, { state: row.state, id: row.id });
    if (before?.revision !== row.revision || before.why !== row.why) {
      const image = h("img", { alt: "", draggable: false, onerror: () => image.remove() });
      if (!row.why) image.src = thumbnail(row);
      fill(
        this.picture,
        row.why ? h(".why", { title: row.why }, icon("warning"), h("span", {}, row.why)) : image,
      );
      Object.assign(this.picture, { href: `#/trace/${row.id}`, ariaLabel: `Open ${row.name}` });
      this.picture.dataset.kind = row.kind;
    }
    fill(this.title, caseName(row));
    const title = `Confidence ${row.confidence?.toFixed(2)}: an order for checking, not a probability`;
    const meter =
      isAutomatic(row) && h("progress", { value: row.confidence, title, "aria-label": title });
    const last = row.excluded ?? (row.tips !== null && counted(row.tips, "tip"));
    fill(this.facts, badge(row.state), meter, h("span.grow", { title: row.excluded }, last));
    for (const box of this.boxes) box.show(row);
    return this.element;
  }
}
