// The canonical tree beside the image: depth downwards, each node with its label.

import { cleared, h } from "../dom.js";
import { nearestEdge, nearestPoint } from "./geometry.js";

const MARGIN = 16;
const LABELLED_RADIUS = 6.5;

export function diagram(session, signal) {
  const [lines, marks] = [h("canvas"), h("canvas.marks")];
  const element = h(".diagram", { role: "img", "aria-label": "The canonical tree" }, lines, marks);
  let [width, height, radius, screen] = [0, 0, 0, []];

  function paintNode(context, node, size, fill) {
    const [x, y] = [screen[2 * node], screen[2 * node + 1]];
    Object.assign(context, { fillStyle: fill, strokeStyle: "#51626f", lineWidth: 1 });
    context.beginPath();
    context.arc(x, y, size, 0, 2 * Math.PI);
    context.fill();
    context.stroke();
    if (size < LABELLED_RADIUS) return;
    Object.assign(context, {
      font: `${Math.min(size * 1.25, 11)}px sans-serif`,
      fillStyle: "#1b2733",
      textAlign: "center",
      textBaseline: "middle",
    });
    context.fillText(node + 1, x, y + 0.5);
  }

  function paintEdges(context, nodes, color, lineWidth) {
    context.beginPath();
    for (const node of nodes) {
      const up = Math.max(session.tree.nodeParent[node], 0);
      context.moveTo(screen[2 * up], screen[2 * up + 1]);
      context.lineTo(screen[2 * node], screen[2 * node + 1]);
    }
    Object.assign(context, { strokeStyle: color, lineWidth });
    context.stroke();
  }

  function draw() {
    const { tree } = session;
    const context = cleared(lines, width, height);
    screen =
      tree?.layout.map((share, i) => MARGIN + share * ((i % 2 ? height : width) - 2 * MARGIN)) ??
      [];
    if (tree) {
      const levelGap = (screen[3] ?? height) - screen[1];
      radius = Math.min(10, (width - 2 * MARGIN) / Math.max(tree.tips, 1) / 2.1, levelGap / 2.3);
      paintEdges(context, tree.nodeParent.keys(), "#7d8d99", radius > 2 ? 1.2 : 0.7);
      if (radius > 2)
        for (const node of tree.nodeParent.keys())
          paintNode(context, node, radius < LABELLED_RADIUS ? Math.min(radius, 3) : radius, "#fff");
      paintNode(context, 0, Math.max(radius, 4), "#ffc2dc");
    }
    drawLit();
  }

  function drawLit() {
    const { lit, tree } = session;
    const context = cleared(marks, width, height);
    element.dataset.lit = lit === null ? "" : lit + 1;
    if (lit === null) return;
    paintEdges(context, [lit], "#f2b705", 4);
    const size = lit < 99 ? 10 : 14;
    if (lit) paintNode(context, tree.nodeParent[lit], size, "#fff6cc");
    paintNode(context, lit, size, "#ffe14d");
  }

  element.addEventListener("pointermove", ({ offsetX: x, offsetY: y }) => {
    if (!session.tree) return;
    const node =
      nearestPoint(screen, x, y, Math.max(radius, 5)) ??
      nearestEdge(screen, session.tree.nodeParent, x, y, 8)?.edge;
    session.light(node ?? null, "diagram");
  });
  element.addEventListener("pointerleave", () => session.light(null));
  session.addEventListener("tree", draw);
  session.addEventListener("lit", drawLit);
  const observer = new ResizeObserver(([{ contentRect }]) => {
    ({ width, height } = contentRect);
    draw();
  });
  observer.observe(element);
  signal.addEventListener("abort", () => observer.disconnect());
  return element;
}
