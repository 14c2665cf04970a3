// The image, the tree over it and the marks over that: three canvases, each drawn only when needed.

import { cleared, h } from "../dom.js";
import { Camera, FROM_ABOVE } from "./camera.js";
import { nearestEdge, nearestPoint, outline, strandsNear, subtree } from "./geometry.js";
import { Picture } from "./picture.js";

const COLORS = {
  tree: "#22d3ee",
  lit: "#ffe14d",
  below: "#fff3b8",
  doomed: "#ff6b6b",
  doubt: "#ffa94d",
  root: "#ff5fa2",
};
const STRANDS = ["#ff9f1c", "#7aa2ff", "#8ce99a"];
const LAYERS = ["image", "tree", "marks"];
const REACH = 10;
const MANY_NODES = 400;
const SCALE_BAR = 120; // its greatest width on the screen

function stroke(context, path, color, width) {
  Object.assign(context, { strokeStyle: color, lineWidth: width, lineJoin: "bevel" });
  context.stroke(path);
}

function disc(x, y, radius, path = new Path2D()) {
  path.moveTo(x + radius, y);
  path.arc(x, y, radius, 0, 2 * Math.PI);
  return path;
}

export class Stage {
  constructor(session, backdrop, signal) {
    Object.assign(this, {
      session,
      cloud: backdrop?.cloud,
      faint: backdrop?.faint,
      showTree: true,
      marks: {},
      stale: new Set(),
    });
    this.picture = backdrop?.pixels ? new Picture(backdrop) : null;
    this.camera = new Camera(session.info.aspect);
    this.canvases = Object.fromEntries(LAYERS.map((name) => [name, h(`canvas.${name}`)]));
    this.element = h(
      ".stage",
      {
        tabIndex: 0,
        role: "application",
        "aria-label": "The case. Arrows move a crosshair, and Space clicks.",
      },
      Object.values(this.canvases),
    );
    const observer = new ResizeObserver(
      ([
        {
          contentRect: { width, height },
        },
      ]) => {
        const untouched = this.camera.scale === this.camera.whole;
        Object.assign(this.camera, { width, height });
        if (untouched) this.fit();
        else this.moved();
      },
    );
    observer.observe(this.element);
    signal.addEventListener("abort", () => observer.disconnect());
    session.addEventListener("tree", () => {
      this.projected = null;
      this.redraw("tree", "marks");
      if (session.info.diagram) this.fit();
    });
    session.addEventListener("lit", () => this.redraw("marks"));
  }

  /** The tree's points on the screen. */
  get screen() {
    return (this.projected ??= this.camera.project(this.session.tree?.xyz ?? []));
  }

  fit() {
    const {
      camera,
      cloud,
      picture,
      session: { info, tree },
    } = this;
    const corners = info.size && [0, 0, 0, ...info.size.map((n) => n - 1)];
    const points = (!picture && (cloud?.length ? cloud : tree?.xyz)) || corners;
    camera.fit(points, info.solid ? (info.axes ?? camera.facing(info.size)) : null);
    this.moved();
  }

  /** Regions run through all slices, so they are drawn and shown only in this view. */
  get isFromAbove() {
    return this.camera.axes[2][2] === 1;
  }

  lookFromAbove() {
    this.camera.fit([0, 0, 0, ...this.session.info.size.map((n) => n - 1)], FROM_ABOVE);
    this.moved();
  }

  projectRegion(corners) {
    return this.camera.project(corners.flatMap(([x, y]) => [x, y, 0]));
  }

  /** Show the tree that an edit would give, over the present one in red; or null. */
  showPreview(tree) {
    this.preview = tree;
    this.redraw("tree");
  }

  closeIn(position) {
    const { camera } = this;
    camera.lookAt(position, Math.max(camera.scale, 4 * camera.whole));
    this.moved();
  }

  moved() {
    this.projected = null;
    this.redraw(...LAYERS);
  }

  /** Return the branch, edge and point under a place on the screen, or null. Nodes attract. */
  hit(x, y, reach = REACH) {
    const { tree } = this.session;
    const found = tree && this.showTree && nearestEdge(this.screen, tree.parent, x, y, reach);
    if (!found) return null;
    const node = nearestPoint(this.screen, x, y, 5, tree.nodePoint);
    const point = node === null ? found.point : tree.nodePoint[node];
    return { node: point ? tree.branch[found.edge] : 0, edge: found.edge, point };
  }

  /** Set passing marks: `anchor` (a point), `line` (x, y, ...), `doomed`, `held`, `decision`, `crosshair`. */
  mark(marks) {
    Object.assign(this.marks, marks);
    this.redraw("marks");
  }

  redraw(...layers) {
    if (!this.stale.size) requestAnimationFrame(() => this.paint());
    for (const layer of layers) this.stale.add(layer);
  }

  paint() {
    for (const layer of this.stale) {
      const context = cleared(this.canvases[layer], this.camera.width, this.camera.height);
      if (layer === "image") this.paintImage(context);
      else if (this.showTree && this.session.tree)
        this[layer === "tree" ? "paintTree" : "paintMarks"](context);
      if (layer === "tree" && this.isFromAbove) this.paintRegions(context);
      if (layer === "marks") this.paintLine(context);
      if (layer === "marks") this.paintCrosshair(context);
      if (layer === "image") this.paintScaleBar(context);
    }
    this.stale.clear();
    const [x, y] = this.camera.project([0, 0, 0]);
    this.element.dataset.view = [x, y, this.camera.scale];
    this.element.dataset.revision = this.session.info.revision;
  }

  paintImage(context) {
    this.picture?.draw(context, this.camera);
    if (!this.cloud) return;
    for (const [places, color] of [
      [this.faint, "#d9b38c24"],
      [this.cloud, "#9fb2c42e"],
    ]) {
      const dots = this.camera.project(places);
      context.fillStyle = color;
      for (let i = 0; i < dots.length; i += 2) context.fillRect(dots[i] - 1, dots[i + 1] - 1, 2, 2);
    }
  }

  paintTree(context) {
    const {
      screen,
      camera,
      session: { tree, info },
    } = this;
    const path = outline(screen, tree, camera);
    if (this.preview) {
      stroke(context, path, COLORS.doomed, 1.6);
      stroke(
        context,
        outline(camera.project(this.preview.xyz), this.preview, camera),
        COLORS.tree,
        2.4,
      );
      return;
    }
    const sparse = tree.nodePoint.length * (camera.whole / camera.scale) ** 2 < MANY_NODES;
    if (this.picture && sparse) stroke(context, path, "#04222b99", 3.6);
    stroke(context, path, this.picture && !sparse ? "#00b4e6" : COLORS.tree, sparse ? 1.8 : 1.3);
    const inView = (x, y) => x > 0 && y > 0 && x < camera.width && y < camera.height;
    if (sparse) {
      const nodes = new Path2D();
      for (const i of tree.nodePoint)
        if (inView(screen[2 * i], screen[2 * i + 1]))
          disc(screen[2 * i], screen[2 * i + 1], 2.6, nodes);
      stroke(context, nodes, "#04222b", 2);
      context.fillStyle = "#e6fcff";
      context.fill(nodes);
    }
    const rings = new Path2D();
    for (const { position, doubtful } of info.decisions) {
      const [x, y] = camera.project(position);
      if (doubtful && inView(x, y)) disc(x, y, sparse ? 11 : 6, rings);
    }
    stroke(context, rings, COLORS.doubt, 1.5);
    const root = disc(screen[0], screen[1], 6);
    stroke(context, root, "#fff", 4);
    context.fillStyle = COLORS.root;
    context.fill(root);
  }

  paintMarks(context) {
    const {
      screen,
      camera,
      marks,
      session: { tree, lit },
    } = this;
    const paint = (wanted, color, width) => {
      const path = outline(screen, tree, camera, wanted);
      stroke(context, path, "#04222bcc", width + 2);
      stroke(context, path, color, width);
    };
    const paintBelow = (top, color, width) => {
      const inside = subtree(tree.parent, top);
      paint((i) => inside[i], color, width);
    };
    if (marks.decision) {
      const [x, y] = camera.project(marks.decision.position);
      const [strand, count] = strandsNear(screen, tree.parent, x, y, 90);
      // The strands that pass nearest take the first colours, since the question is about them.
      const away = Array(count + 1).fill(Infinity);
      strand.forEach(
        (k, i) =>
          k && (away[k] = Math.min(away[k], Math.hypot(screen[2 * i] - x, screen[2 * i + 1] - y))),
      );
      const near = [...away.keys()].filter((k) => away[k] < 40).sort((a, b) => away[a] - away[b]);
      near
        .slice(0, STRANDS.length)
        .sort((a, b) => a - b)
        .forEach((k, n) => paint((i) => strand[i] === k, STRANDS[n], 3.5));
      stroke(context, disc(x, y, 90), "#ffffffcc", 1.5);
    }
    if (marks.held) paintBelow(marks.held, COLORS.doubt, 2.5);
    if (marks.doomed) paintBelow(marks.doomed, COLORS.doomed, 2.5);
    else if (lit !== null) {
      const point = tree.nodePoint[lit];
      if (lit) paint((i) => tree.branch[i] === lit, COLORS.lit, 3.5);
      const [x, y] = [screen[2 * point], screen[2 * point + 1]];
      Object.assign(context, {
        font: "bold 11px sans-serif",
        textAlign: "center",
        textBaseline: "middle",
        fillStyle: COLORS.lit,
      });
      context.fill(disc(x, y, 4));
      context.fill(disc(x + 14, y - 14, lit < 99 ? 9 : 14));
      context.fillStyle = "#1b2733";
      context.fillText(lit + 1, x + 14, y - 13.5);
    }
    if (Number.isInteger(marks.anchor))
      stroke(
        context,
        disc(screen[2 * marks.anchor], screen[2 * marks.anchor + 1], 8),
        COLORS.lit,
        2.5,
      );
  }

  paintScaleBar(context) {
    if (!this.session.info.scale) return;
    const [step, unit] = this.session.info.scale;
    const most = (SCALE_BAR * step) / this.camera.scale;
    const power = 10 ** Math.floor(Math.log10(most));
    const length = power * ([5, 2].find((digit) => digit * power <= most) ?? 1);
    const [width, y] = [(SCALE_BAR * length) / most, this.camera.height - 14];
    context.fillStyle = "#0a1117b3";
    context.fillRect(6, y - 22, Math.max(width, 50) + 16, 31);
    Object.assign(context, { fillStyle: "#fff", font: "12px sans-serif" });
    context.fillRect(14, y, width, 3);
    context.fillText(`${+length.toPrecision(1)} ${unit.replace("um", "µm")}`, 14, y - 6);
  }

  paintRegions(context) {
    for (const corners of this.session.info.regions) {
      const [screen, path] = [this.projectRegion(corners), new Path2D()];
      for (let i = 0; i < screen.length; i += 2) path.lineTo(screen[i], screen[i + 1]);
      path.closePath();
      context.fillStyle = `${COLORS.doomed}26`;
      context.fill(path, "evenodd");
      stroke(context, path, COLORS.doomed, 1.2);
    }
  }

  paintCrosshair(context) {
    if (!this.marks.crosshair) return;
    const { x, y } = this.marks.crosshair;
    const path = new Path2D(`M${x - 14} ${y}h10m8 0h10M${x} ${y - 14}v10m0 8v10`);
    stroke(context, path, "#04222b", 4);
    stroke(context, path, "#fff", 2);
  }

  paintLine(context) {
    const [line, path] = [this.marks.line ?? [], new Path2D()];
    for (let i = 0; i < line.length; i += 2) path.lineTo(line[i], line[i + 1]);
    context.setLineDash([5, 4]);
    stroke(context, path, COLORS.lit, 2);
    context.setLineDash([]);
  }
}
