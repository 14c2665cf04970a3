// The Prüfer string: one term for each branch, which is the label of the node that it leaves.

import { h } from "../dom.js";
import { VirtualGrid } from "../virtual.js";

export function terms(session, signal) {
  const element = h(".terms", { "aria-label": "The Prüfer string" });
  let cells = new Map();
  const nodeOf = (i) => session.tree.preorder[i + 1];

  function cell(i) {
    if (!cells.has(i)) {
      const onpointerenter = () => session.light(nodeOf(i), "terms");
      cells.set(i, h("span.term", { onpointerenter }, String(session.tree.prufer[i])));
    }
    cells.get(i).classList.toggle("lit", nodeOf(i) === session.lit);
    return cells.get(i);
  }

  const grid = new VirtualGrid(element, { width: 24, height: 22, gap: 2, cell, signal });
  function draw() {
    const count = session.tree?.prufer.length ?? 0;
    cells = new Map();
    grid.width = Math.max(8 + 8 * String(count).length, 24);
    grid.show(count);
  }

  element.addEventListener("pointerleave", () => session.light(null));
  session.addEventListener("tree", draw);
  session.addEventListener("lit", ({ detail: source }) => {
    if (session.lit && source !== "terms")
      grid.reveal(session.tree.preorder.indexOf(session.lit) - 1);
    else grid.draw();
  });
  draw();
  return element;
}
