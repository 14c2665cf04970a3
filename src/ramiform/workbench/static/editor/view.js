// Lay out the editor: tools, the stage, and the canonical tree and its string beside it.

import { get } from "../api.js";
import { caseMenu } from "../cohort/actions.js";
import { badge, caseName, noSuchCase } from "../cohort/card.js";
import { blank, fill, h, waiting } from "../dom.js";
import { icon, iconButton } from "../icons.js";
import { toast } from "../notices.js";
import { changes, refresh, store } from "../store.js";
import { Editor } from "./editor.js";
import { followKeys, showKeys } from "./keys.js";
import { sidePanel } from "./panel.js";
import { followMouse } from "./pointer.js";
import { Session } from "./session.js";
import { Stage } from "./stage.js";
import { TOOLS } from "./tools.js";

export async function editorView(view, [id], signal) {
  if (id && !store.byId.has(id)) await refresh(true);
  if (id && !store.byId.has(id)) return fill(view, noSuchCase());
  id ||= (store.byId.get(store.current) ?? store.cases.find((row) => row.state !== "refused"))?.id;
  if (!id)
    return fill(
      view,
      blank(
        "Nothing to trace yet",
        "Add images or trees first.",
        h("a.button.primary", { href: "#/cohort" }, "Go to the cohort"),
      ),
    );
  history.replaceState(null, "", `#/trace/${id}`);
  store.current = id;
  fill(view, waiting("Opening the case…"));
  const session = new Session(id, await get(`cases/${id}`));
  const backdrop = session.info.kind === "image" ? await get(`cases/${id}/backdrop`) : null;
  if (signal.aborted) return;
  const stage = new Stage(session, backdrop, signal);
  const editor = new Editor(id, session, stage, signal);
  const updates = []; // each part adds what brings it up to date
  const middle = h(
    ".middle",
    {},
    hintBar(editor, updates),
    stage.element,
    viewBar(editor, updates),
  );
  fill(
    view,
    caseBar(editor, updates),
    toolRail(editor, updates),
    middle,
    sidePanel(editor, updates),
  );

  const update = () => updates.forEach((one) => one());
  editor.addEventListener("change", update);
  session.addEventListener("busy", update);
  update();
  followMouse(editor);
  stage.element.focus();
  followKeys(editor, signal);
  // After a click with the mouse, Enter and Space must work on the case, not on that button.
  view.addEventListener(
    "click",
    (event) => event.detail && event.target.closest("button, a") && stage.element.focus(),
  );
  session.addEventListener("replaced", () => {
    toast("The file was replaced on disk. This is the new one.");
    changes.dispatchEvent(new Event("reopen"));
  });
  changes.addEventListener(
    "cohort",
    () => store.byId.get(id)?.revision === session.info.revision || session.catchUp(),
    { signal },
  );
  window.addEventListener("beforeunload", (event) => session.pending && event.preventDefault(), {
    signal,
  });
  if (backdrop) session.prepare();
}

function caseBar(editor, updates) {
  const { session, id } = editor;
  const [state, saved] = [h("span"), h("span.saved", { role: "status" })];
  const undo = iconButton("undo", "Undo (Ctrl Z)", () => editor.replay("undo"));
  const redo = iconButton("redo", "Redo (Ctrl Y)", () => editor.replay("redo"));
  const similar = h("a.button", { href: `#/search/${id}` }, icon("search"), "Find similar");
  const finish = h("button.primary", { onclick: () => editor.finish() });
  updates.push(() => {
    const { info, tree, pending } = session;
    fill(state, badge(info.state));
    saved.textContent = pending ? "Working…" : info.edits || info.checked ? "All edits saved" : "";
    saved.classList.toggle("pending", pending > 0);
    [undo.disabled, redo.disabled, finish.disabled, similar.hidden] = [
      !info.undo,
      !info.redo,
      !tree,
      !tree,
    ];
    const text = info.checked ? "Next case" : "Mark as checked";
    if (finish.textContent !== text) fill(finish, icon(info.checked ? "right" : "check"), text);
  });
  const { label } = session.info;
  return h(
    ".casebar",
    {},
    iconButton("left", "Previous case ([)", () => editor.go(-1)),
    iconButton("right", "Next case (])", () => editor.go(1)),
    h("h1", {}, caseName(session.info)),
    state,
    label && h("span.tag", {}, label),
    h("span.grow"),
    saved,
    undo,
    redo,
    iconButton("more", "Exclude, replace and more", () =>
      caseMenu(store.byId.get(id)).then(
        (changed) => changed && changes.dispatchEvent(new Event("reopen")),
      ),
    ),
    similar,
    finish,
  );
}

function toolRail(editor, updates) {
  const buttons = Object.entries(TOOLS)
    .filter(([, tool]) => editor.offers(tool, true))
    .map(([name, tool]) => {
      const title = `${tool.hint(editor.session.info)} (${tool.key.toUpperCase()})`;
      const button = h(
        "button.tool",
        { title, onclick: () => editor.use(name) },
        icon(name),
        tool.title,
      );
      updates.push(() =>
        Object.assign(button, {
          disabled: !editor.offers(tool),
          ariaPressed: editor.tool === tool,
        }),
      );
      return button;
    });
  return h(".rail", { role: "toolbar", "aria-label": "Tools" }, buttons);
}

function hintBar(editor, updates) {
  const text = h("span");
  const guess = h("button.small", {
    onclick: () => editor.session.edit({ tool: "root" }).then((made) => made && editor.use("look")),
  });
  updates.push(() => {
    text.textContent = editor.tool.hint(editor.session.info);
    guess.textContent = editor.session.info.rooted ? "Use the sheet's root" : "Guess the root";
    guess.hidden = editor.tool !== TOOLS.root;
  });
  return h(".hint", {}, text, guess);
}

function viewBar(editor, updates) {
  const { stage } = editor;
  const button = (name, text, onclick) => h("button.small", { onclick }, icon(name), text);
  const slider = (min, max) =>
    h("input", {
      type: "range",
      min,
      max,
      step: "any",
      oninput: () => editor.adjust(+width.value, +level.value),
    });
  const [width, level] = [slider(0.02, 3), slider(-0.25, 1.25)];
  const [invert, tree] = [
    button("invert", "Invert", () => editor.invert()),
    button("eye", "Tree", () => editor.toggleTree()),
  ];
  updates.push(() => {
    tree.ariaPressed = stage.showTree;
    if (stage.picture)
      [width.value, level.value, invert.ariaPressed] = [
        stage.picture.window,
        stage.picture.level,
        stage.picture.inverted,
      ];
  });
  const reset = () => {
    if (stage.picture) editor.adjust(1, 0.5);
    stage.fit();
  };
  return h(
    ".viewbar",
    {},
    stage.picture && [h("label", {}, "Window", width), h("label", {}, "Level", level), invert],
    tree,
    button("fit", "Reset view", reset),
    h("span.grow"),
    button("keys", "Shortcuts", showKeys),
  );
}
