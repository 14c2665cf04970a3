// What each tool does with a click, a drag or a passing pointer.
//
// `needs` names what the case must offer. Handlers get the editor ({ session, stage, use }) and a
// place: { x, y } on the screen, `hit` on the tree (or null) and `shift`.

import { toast } from "../notices.js";
import { encloses, nearestPoint, positionOf } from "./geometry.js";

const SNAP_PIXELS = 6; // on the screen
const CORNER_PIXELS = 5; // between the corners of a drawn region

const firstPoint = ({ tree }, node) => tree.branch.indexOf(node);
const doomedPoint = (session, { hit, shift }) =>
  hit?.node ? (shift ? hit.edge : firstPoint(session, hit.node)) : null;
const reach = (stage) => SNAP_PIXELS / stage.camera.scale;
const anchored = ({ marks }) => (Number.isInteger(marks.anchor) ? { point: marks.anchor } : {});

function position({ session, stage }, { x, y, hit }) {
  if (!session.info.solid) return stage.camera.unproject(x, y);
  if (hit) return positionOf(session.tree.xyz, hit.point);
  const dot = nearestPoint(stage.camera.project(stage.cloud), x, y, 20);
  return dot === null ? null : positionOf(stage.cloud, dot);
}

/** A click on a volume names a line, on which the server finds the vessel. */
function lineOfSight({ session, stage: { camera } }, { x, y }) {
  const along = camera.axes[2].map((share, k) => share / camera.aspect[k]);
  return { at: camera.unproject(x, y), along: session.info.solid ? along : undefined };
}

/** A click on the tree chooses where the next path starts; a second one there lets go. */
function anchorAt({ stage }, hit) {
  stage.mark({ anchor: stage.marks.anchor === hit.point ? null : hit.point, line: null });
}

async function addPath({ session, stage }, action, goOn) {
  const made = await session.edit({ ...action, ...anchored(stage), reach: reach(stage) });
  stage.mark({ line: null });
  if (made && goOn) stage.mark({ anchor: session.tree.parent.length - 1 });
}

export const TOOLS = {
  look: {
    title: "Look",
    key: "v",
    hint: ({ solid }) =>
      `Point at a branch to find it in the string. Drag to ${solid ? "rotate, Shift-drag to pan" : "pan"}; scroll to zoom.`,
  },
  root: {
    title: "Auto",
    key: "r",
    needs: ["image"],
    hint: () =>
      "Click the root, such as the nipple, and the tree is traced for you. If it is a disc, Shift-drag from its centre to its rim.",
    async click(editor, place, radius = 0) {
      const at = position(editor, place);
      if (at && (await editor.session.edit({ tool: "root", at, radius }))) editor.use("look");
    },
    grab: (editor, start) =>
      !editor.session.info.solid &&
      start.shift && {
        move: ({ x, y }) => editor.stage.mark({ line: [start.x, start.y, x, y] }),
        drop: ({ x, y }) =>
          TOOLS.root.click(
            editor,
            start,
            Math.hypot(x - start.x, y - start.y) / editor.stage.camera.scale,
          ),
      },
  },
  region: {
    title: "Leave out",
    key: "e",
    needs: ["image", "tracer"],
    hint: ({ solid }) =>
      `Drag around what must not be traced, such as a label or a catheter${solid ? ", in all slices" : ""}. Click in a region to take it away.`,
    enter: ({ session, stage }) => session.info.solid && stage.lookFromAbove(),
    click({ session, stage }, { x, y }) {
      const region = session.info.regions.findLastIndex((corners) =>
        encloses(stage.projectRegion(corners), x, y),
      );
      if (region >= 0) session.edit({ tool: "include", region });
    },
    grab({ session, stage }, start) {
      if (!stage.isFromAbove) return stage.lookFromAbove();
      const line = [start.x, start.y];
      const corners = [];
      return {
        move({ x, y }) {
          if (Math.hypot(x - line.at(-2), y - line.at(-1)) >= CORNER_PIXELS) line.push(x, y);
          stage.mark({ line: [...line, start.x, start.y] });
        },
        async drop() {
          for (let i = 0; i < line.length; i += 2)
            corners.push(stage.camera.unproject(line[i], line[i + 1]).slice(0, 2));
          await session.edit({ tool: "exclude", corners });
          stage.mark({ line: null });
        },
      };
    },
  },
  start: {
    title: "By hand",
    key: "h",
    needs: ["picture"],
    snaps: true,
    hint: () =>
      "Click the root to start a new tree by hand. Undo brings back any tree that was there.",
    click(editor, place) {
      editor.session
        .edit({ tool: "start", at: position(editor, place), reach: reach(editor.stage) })
        .then((made) => made && editor.use("snap"));
    },
  },
  snap: {
    title: "Add",
    key: "t",
    needs: ["image", "tree"],
    snaps: true,
    hint: ({ solid }) =>
      solid
        ? "Turn the view until a missing tip stands clear, and click it. The path follows the vessel in depth to the tree."
        : "Click a tip, and the path snaps along the duct to the tree. If it crosses other ducts, first click where it starts.",
    click(editor, place) {
      const hit = editor.stage.hit(place.x, place.y, 5);
      if (hit) anchorAt(editor, hit);
      else addPath(editor, { tool: "snap", ...lineOfSight(editor, place) }, place.shift);
    },
  },
  draw: {
    title: "Draw",
    key: "d",
    needs: ["picture", "tree"],
    snaps: true,
    hint: () =>
      "Drag from the tree to draw a branch freely, or click along it point by point. Esc ends a line; Space-drag pans.",
    click(editor, place) {
      if (place.hit && !("point" in anchored(editor.stage))) anchorAt(editor, place.hit);
      else addPath(editor, { tool: "draw", path: [position(editor, place)] }, true);
    },
    grab(editor, start) {
      const [line, path] = [[start.x, start.y], [position(editor, start)]];
      editor.stage.mark({ anchor: null });
      return {
        move(place) {
          line.push(place.x, place.y);
          path.push(position(editor, place));
          editor.stage.mark({ line });
        },
        drop: () => addPath(editor, { tool: "draw", path }),
      };
    },
  },
  prune: {
    title: "Delete",
    key: "x",
    needs: ["tree"],
    hint: () =>
      "Click a branch to delete it with all that grows from it. Shift-click cuts at the pointer.",
    hover: ({ session, stage }, place) => stage.mark({ doomed: doomedPoint(session, place) }),
    click({ session }, place) {
      const point = doomedPoint(session, place);
      if (point) session.edit({ tool: "prune", point });
    },
  },
  move: {
    title: "Move",
    key: "m",
    needs: ["tree", "positions"],
    hint: () => "Drag a point of the tree. The course near it follows.",
    grab({ session, stage }, start) {
      if (!start.hit) return null;
      const { point } = start.hit;
      const from = positionOf(session.tree.xyz, point);
      return {
        holdsPoint: true,
        move: ({ x, y }) =>
          stage.mark({ anchor: point, line: [...stage.camera.project(from), x, y] }),
        drop: ({ x, y }) =>
          session.edit({ tool: "move", point, at: stage.camera.unproject(x, y, from) }),
      };
    },
  },
  reattach: {
    title: "Re-attach",
    key: "a",
    needs: ["tree"],
    hint: () => "Click the branch to move, then the place on the tree that it should grow from.",
    hover({ stage }, { x, y }) {
      const { held } = stage.marks;
      if (held) stage.mark({ line: [stage.screen[2 * held], stage.screen[2 * held + 1], x, y] });
    },
    click({ session, stage }, { hit }) {
      const { held } = stage.marks;
      stage.mark({ held: !held && hit?.node ? firstPoint(session, hit.node) : null, line: null });
      if (held && hit) session.edit({ tool: "reattach", point: held, onto: hit.point });
      else if (held) toast("Nothing was moved: the second click must be on the tree.");
    },
  },
  reroot: {
    title: "Re-root",
    key: "o",
    needs: ["tree"],
    hint: () =>
      "Click the place on the tree that should be its root. The branches stay as they are.",
    click: ({ session }, { hit }) =>
      hit?.point && session.edit({ tool: "reroot", point: hit.point }),
  },
};
