// Two matched trees side by side. They zoom and turn together, and pointing lights both.

import { caseName } from "../cohort/card.js";
import { cleared, h, percent } from "../dom.js";
import { Camera, FROM_ABOVE } from "../editor/camera.js";
import { nearestEdge, outline } from "../editor/geometry.js";
import { spotOf, zoomOf } from "../editor/pointer.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const ZOOMS = { "+": 1.4, "=": 1.4, "-": 1 / 1.4 };
const [KEY_PIXELS, REACH, MANY_NODES] = [30, 10, 150];

class Match {
  constructor(match, signal) {
    const arrays = (i) =>
      Object.fromEntries(
        ["xyz", "parent", "branch", "joined", "color"].map((name) => [name, match[name + i]]),
      );
    Object.assign(this, {
      match,
      trees: [0, 1].map(arrays),
      camera: new Camera([1, 1, 1]),
      lit: [null, null],
    });
    this.status = h("span.grow.soft", { role: "status" });
    this.drawings = [0, 1].map((i) => this.drawing(i));
    const observer = new ResizeObserver(
      ([
        {
          contentRect: { width, height },
        },
      ]) => {
        Object.assign(this.camera, { width, height });
        if (width) this.fit();
      },
    );
    observer.observe(this.drawings[0]);
    signal.addEventListener("abort", () => observer.disconnect());
    this.light(0, null);
  }

  drawing(i) {
    let last = null;
    const element = h(
      ".drawing",
      {
        tabIndex: 0,
        role: "application",
        "aria-label":
          "A tree. Arrows move it, plus and minus zoom, and B steps through its branches.",
        onpointerdown: (event) => {
          element.setPointerCapture(event.pointerId);
          last = spotOf(event, element);
        },
        onpointermove: (event) => {
          const spot = spotOf(event, element);
          if (!last) return this.point(i, spot);
          this.drag(spot.x - last.x, spot.y - last.y, spot.shift);
          last = spot;
        },
        onlostpointercapture: () => (last = null),
        onpointerleave: () => this.light(i, null),
        onkeydown: (event) => this.key(i, event) && event.preventDefault(),
      },
      h("canvas"),
    );
    const zoom = (event) => {
      event.preventDefault();
      const { x, y } = spotOf(event, element);
      this.camera.zoom(zoomOf(event), x, y);
      this.redraw();
    };
    element.addEventListener("wheel", zoom, { passive: false });
    return element;
  }

  /** Returns whether the key is one of ours. */
  key(i, { key, shiftKey, ctrlKey, metaKey, altKey }) {
    if (ctrlKey || metaKey || altKey) return false;
    const nBranches = this.trees[i].joined.length - 1;
    if (ARROWS[key]) this.drag(...ARROWS[key].map((way) => way * KEY_PIXELS), shiftKey);
    else if (ZOOMS[key]) this.camera.zoom(ZOOMS[key]);
    else if (key === "0") this.fit();
    else if (key.toLowerCase() === "b")
      this.light(i, (((this.lit[i] ?? 0) - 1 + (shiftKey ? -1 : 1) + nBranches) % nBranches) + 1);
    else return false;
    this.redraw();
    return true;
  }

  fit() {
    this.camera.fit(
      Float32Array.from(this.trees.flatMap((tree) => Array.from(tree.xyz))),
      FROM_ABOVE,
    );
    this.redraw();
  }

  drag(dx, dy, shift) {
    this.camera[this.match.solid && !shift ? "rotate" : "pan"](dx, dy);
    this.redraw();
  }

  point(i, { x, y }) {
    const { xyz, parent, branch } = this.trees[i];
    const node = branch[nearestEdge(this.camera.project(xyz), parent, x, y, REACH)?.edge] || null;
    if (node !== this.lit[i]) this.light(i, node);
  }

  light(i, node) {
    const partner = this.trees[i].joined[node] > 0 ? this.trees[i].joined[node] : null;
    [this.lit[i], this.lit[1 - i]] = [node, partner];
    const [here, there] = i ? ["right", "left"] : ["left", "right"];
    const moves = this.match.solid ? "Drag to turn, Shift-drag to pan" : "Drag to pan";
    const pairing = partner ? `matches branch ${partner + 1} on the ${there}` : "has no match";
    this.status.textContent = node
      ? `Branch ${node + 1} on the ${here} ${pairing}.`
      : `Point at a branch to find its match. ${moves}; scroll to zoom.`;
    this.redraw();
  }

  redraw() {
    cancelAnimationFrame(this.frame);
    this.frame = requestAnimationFrame(() => this.trees.forEach((tree, i) => this.paint(tree, i)));
  }

  paint(tree, i) {
    const { camera } = this;
    const context = cleared(this.drawings[i].firstChild, camera.width, camera.height);
    const screen = camera.project(tree.xyz);
    const stroke = (wanted, strokeStyle, lineWidth) => {
      Object.assign(context, { strokeStyle, lineWidth, lineCap: "round", lineJoin: "round" });
      context.stroke(outline(screen, tree, camera, (point) => wanted(tree.branch[point])));
    };
    if (this.lit[i]) stroke((node) => node === this.lit[i], "#ffe14d", 10);
    const width = tree.joined.length < MANY_NODES ? 2 : 1.3;
    this.match.palette.forEach((color, k) =>
      stroke((node) => tree.color[node] === k, color, width),
    );
    const root = new Path2D();
    root.arc(screen[0], screen[1], 4, 0, 2 * Math.PI);
    Object.assign(context, { fillStyle: "#fff", strokeStyle: "#111", lineWidth: 1.5 });
    context.fill(root);
    context.stroke(root);
  }
}

function swatch([color, text]) {
  const sample = h("i.swatch");
  sample.style.background = color;
  return h("span", {}, sample, text);
}

export function sideBySide(rows, match, signal) {
  const shown = new Match(match, signal);
  const side = (row, i) => {
    const joined = shown.trees[i].joined.subarray(1);
    const name = h(
      ".row",
      {},
      h("strong.grow", {}, caseName(row)),
      row.label && h("span.tag", {}, row.label),
    );
    const count = `${joined.filter((node) => node >= 0).length} of ${joined.length} branches matched`;
    return h(
      "figure.panel",
      {},
      h("figcaption", {}, h("small", {}, i ? "Similar case, turned to fit" : "This case"), name),
      shown.drawings[i],
      h(
        ".row",
        {},
        h("span.soft", {}, count),
        h("span.grow"),
        h("a", { href: `#/trace/${row.id}` }, "Open in the editor"),
      ),
    );
  };
  const mirrored = match.mirrored ? ", with the second mirrored" : "";
  return [
    h(
      ".row",
      {},
      h("h1.grow", {}, "Side by side"),
      h("span.soft", {}, `Branch-by-branch agreement ${percent(match.similarity)}${mirrored}`),
    ),
    h(".sides", {}, rows.map(side)),
    h(
      ".row.pointing",
      {},
      shown.status,
      h("button.small", { onclick: () => shown.fit() }, "Reset view"),
    ),
    h(".legend", {}, match.legend.map(swatch)),
  ];
}
