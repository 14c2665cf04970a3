// One case in the cohort's grid.

import { counted, fill, h } from "../dom.js";
import { icon } from "../icons.js";
import { STATES, store, thumbnail } from "../store.js";
import { setValue } from "./labels.js";

export const badge = (state) => h(`span.badge.${state}`, {}, STATES[state]);

/** A long path loses its start, since its end tells cases apart. */
export const caseName = (row) => h("span.name", { title: row.name }, h("bdi", {}, row.name));

export class Card {
  constructor() {
    this.picture = h("a.picture", { draggable: false });
    this.title = h(".title");
    this.facts = h(".facts");
    this.inputs = { label: this.input("label", "Label"), subject: this.input("subject", "Subject") };
    const inputs = !store.blind && h(".inputs", {}, Object.values(this.inputs));
    this.element = h("article.card", {}, this.picture, this.title, this.facts, inputs);
  }

  input(column, title) {
    const input = h("input", { placeholder: title, "aria-label": title, list: `${column}s`, maxLength: 200 });
    input.addEventListener("change", async () => {
      await setValue([{ id: this.row.id, [column]: input.defaultValue || null }], column, input.value);
      input.defaultValue = input.value = store.byId.get(this.row.id)?.[column] ?? "";
    });
    return input;
  }

  show(row) {
    const before = this.row;
    if (before === row) return this.element;
    this.row = row;
    this.element.dataset.state = row.state;
    if (before?.revision !== row.revision || before.why !== row.why) {
      const image = h("img", { alt: "", draggable: false, onerror: () => image.remove() });
      if (row.state !== "refused") image.src = thumbnail(row);
      fill(this.picture, row.state === "refused" ? h(".why", { title: row.why }, icon("warning"), h("span", {}, row.why)) : image);
      Object.assign(this.picture, { href: `#/trace/${row.id}`, ariaLabel: `Open ${row.name}` });
      this.picture.dataset.kind = row.kind;
    }
    fill(this.title, caseName(row));
    const title = `Confidence ${row.confidence?.toFixed(2)}: an order for checking, not a probability`;
    const meter = row.state === "automatic" && h("progress", { value: row.confidence, title, "aria-label": title });
    fill(this.facts, badge(row.state), meter, h("span.grow"), row.tips !== null && counted(row.tips, "tip"));
    for (const [column, input] of Object.entries(this.inputs)) {
      if (input.value === input.defaultValue) input.defaultValue = input.value = row[column] ?? "";
    }
    return this.element;
  }
}
