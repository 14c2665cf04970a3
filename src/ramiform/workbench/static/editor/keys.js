// Keyboard shortcuts, and the dialog that lists them.

import { h } from "../dom.js";
import { ask } from "../notices.js";
import { TOOLS } from "./tools.js";

const PAN_PIXELS = 60;
const ARROWS = { arrowleft: [1, 0], arrowright: [-1, 0], arrowup: [0, 1], arrowdown: [0, -1] };

function zoom({ stage }, factor) {
  stage.camera.zoom(factor);
  stage.moved();
}

function deleteLit({ session }) {
  if (session.lit) session.edit({ tool: "prune", point: session.tree.branch.indexOf(session.lit) });
}

// The keys as shown, what they do, and the action by `event.key` in lower case.
const SHORTCUTS = [
  ["N, Shift N", "Next or previous crossing", { n: (e, shift) => e.crossings.step(shift ? -1 : 1) }],
  ["F", "Flip between crossing and fork", { f: (e) => e.crossings.flip() }],
  ["Delete", "Delete the branch pointed at", { delete: deleteLit, backspace: deleteLit }],
  ["Ctrl Z", "Undo", { "ctrl z": (e, shift) => e.replay(shift ? "redo" : "undo") }],
  ["Ctrl Y", "Redo", { "ctrl y": (e) => e.replay("redo") }],
  ["Enter", "Mark as checked, and go on", { enter: (e) => e.finish() }],
  ["[, ]", "Previous or next case", { "[": (e) => e.go(-1), "]": (e) => e.go(1) }],
  ["+, −, 0", "Zoom in, out, or to fit", { "+": (e) => zoom(e, 1.4), "=": (e) => zoom(e, 1.4), "-": (e) => zoom(e, 1 / 1.4), 0: (e) => e.stage.fit() }],
  ["Arrows", "Pan; or drag with Space held", {}],
  ["Right-drag", "Window and level", {}],
  ["I", "Invert the image", { i: (e) => e.invert() }],
  ["S", "Show or hide the tree", { s: (e) => e.toggleTree() }],
  ["Esc", "Let go of what is chosen", { escape: (e) => e.letGo() }],
  ["?", "This list", { "?": showKeys }],
];
const ACTIONS = new Map(SHORTCUTS.flatMap(([, , actions]) => Object.entries(actions)));
for (const [name, { key }] of Object.entries(TOOLS)) ACTIONS.set(key, (editor) => editor.use(name));
for (const [key, [x, y]] of Object.entries(ARROWS)) {
  ACTIONS.set(key, ({ stage }) => {
    stage.camera.pan(x * PAN_PIXELS, y * PAN_PIXELS);
    stage.moved();
  });
}

export function showKeys() {
  const rows = [...Object.values(TOOLS).map(({ key, title }) => [key.toUpperCase(), `${title} tool`]), ...SHORTCUTS];
  const row = ([keys, text]) => h("li", {}, h("span", {}, keys.split(", ").map((key) => h("kbd", {}, key))), text);
  ask("Keyboard shortcuts", h("ul.keys", {}, rows.map(row)));
}

export function followKeys(editor, signal) {
  const keydown = (event) => {
    const control = event.ctrlKey || event.metaKey;
    const pressable = event.target.matches("button, a, input, summary");
    if (document.querySelector("dialog") || (pressable && /^( |Enter|Arrow.*)$/.test(event.key))) return;
    if (event.key === " ") editor.panning = true;
    const action = ACTIONS.get(`${control && !event.altKey ? "ctrl " : ""}${event.key.toLowerCase()}`);
    // A held Enter must not pass case after case as checked, nor Alt with an arrow fail to go back.
    if (!action || (event.repeat && event.key === "Enter") || (event.altKey && event.key.length > 1)) return;
    event.preventDefault();
    action(editor, event.shiftKey);
  };
  window.addEventListener("keydown", keydown, { signal });
  window.addEventListener("keyup", (event) => event.key === " " && (editor.panning = false), { signal });
}
