// Keyboard shortcuts, and the dialog that lists them.

import { h } from "../dom.js";
import { ask } from "../notices.js";
import { TOOLS } from "./tools.js";

const ARROWS = { arrowleft: [-1, 0], arrowright: [1, 0], arrowup: [0, -1], arrowdown: [0, 1] };

function zoom({ stage }, factor) {
  stage.camera.zoom(factor, stage.marks.crosshair?.x, stage.marks.crosshair?.y);
  stage.moved();
}

function deleteLit({ session }) {
  if (session.lit) session.edit({ tool: "prune", point: session.tree.branch.indexOf(session.lit) });
}

// The keys as shown, what they do, and the action by `event.key` in lower case.
const SHORTCUTS = [
  [
    "N, Shift N",
    "Next or previous crossing",
    { n: (e, shift) => e.crossings.step(shift ? -1 : 1) },
  ],
  ["F", "Flip between crossing and fork", { f: (e) => e.crossings.flip() }],
  ["Delete", "Delete the branch pointed at", { delete: deleteLit, backspace: deleteLit }],
  ["Ctrl Z", "Undo", { "ctrl z": (e, shift) => e.replay(shift ? "redo" : "undo") }],
  ["Ctrl Y", "Redo", { "ctrl y": (e) => e.replay("redo") }],
  ["Enter", "Mark as checked, and go on", { enter: (e) => e.finish() }],
  ["[, ]", "Previous or next case", { "[": (e) => e.go(-1), "]": (e) => e.go(1) }],
  [
    "+, −, 0",
    "Zoom in, out, or to fit",
    {
      "+": (e) => zoom(e, 1.4),
      "=": (e) => zoom(e, 1.4),
      "-": (e) => zoom(e, 1 / 1.4),
      0: (e) => e.stage.fit(),
    },
  ],
  ["Arrows", "Move the crosshair; finely with Shift", {}],
  ["Space", "Click at the crosshair; hold it to drag", {}],
  [
    "B, Shift B",
    "Crosshair to the next or previous branch",
    { b: (e, shift) => e.crosshair.toBranch(shift ? -1 : 1) },
  ],
  ["Space-drag", "Pan with the mouse, in any tool", {}],
  ["Right-drag", "Window and level", {}],
  ["I", "Invert the image", { i: (e) => e.invert() }],
  ["S", "Show or hide the tree", { s: (e) => e.toggleTree() }],
  ["Esc", "Let go of what is chosen", { escape: (e) => e.letGo() }],
  ["?", "This list", { "?": showKeys }],
];
const ACTIONS = new Map(SHORTCUTS.flatMap(([, , actions]) => Object.entries(actions)));
for (const [name, { key }] of Object.entries(TOOLS)) ACTIONS.set(key, (editor) => editor.use(name));
for (const [key, way] of Object.entries(ARROWS))
  ACTIONS.set(key, ({ crosshair }, shift) => crosshair.step(way, shift));

export function showKeys() {
  const rows = [
    ...Object.values(TOOLS).map(({ key, title }) => [key.toUpperCase(), `${title} tool`]),
    ...SHORTCUTS,
  ];
  const row = ([keys, text]) =>
    h(
      "li",
      {},
      h(
        "span",
        {},
        keys.split(", ").map((key) => h("kbd", {}, key)),
      ),
      text,
    );
  ask("Keyboard shortcuts", h("ul.keys", {}, rows.map(row)));
}

/** Tell whether a key belongs to a dialog, or to the control that has the focus. */
function isTaken({ key, target }) {
  if (document.querySelector("dialog, body.gone") || target.matches("select, input[type=number]"))
    return true;
  if (target.matches("input[type=range]") && key.startsWith("Arrow")) return true;
  return target.matches("button, a, input, summary") && (key === " " || key === "Enter");
}

export function followKeys(editor, signal) {
  const { crosshair, stage } = editor;
  const keydown = (event) => {
    if (isTaken(event)) return;
    if (event.key === " ") {
      event.preventDefault();
      if (!crosshair.shown) editor.panning = true;
      else if (!event.repeat) crosshair.press(event);
      return;
    }
    const control = (event.ctrlKey || event.metaKey) && !event.altKey;
    const action = ACTIONS.get(`${control ? "ctrl " : ""}${event.key.toLowerCase()}`);
    // A held Enter must not pass case after case as checked, nor Alt with an arrow fail to go back.
    if (
      !action ||
      (event.repeat && event.key === "Enter") ||
      (event.altKey && event.key.length > 1)
    )
      return;
    event.preventDefault();
    action(editor, event.shiftKey);
    if (crosshair.shown && !document.querySelector("dialog")) stage.element.focus(); // or Space would press a button
  };
  const keyup = (event) => {
    if (event.key !== " ") return;
    editor.panning = false;
    if (crosshair.shown) crosshair.release(event);
  };
  window.addEventListener("keydown", keydown, { signal });
  window.addEventListener("keyup", keyup, { signal });
}
