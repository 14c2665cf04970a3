// The panel beside the stage: what needs a look, the canonical tree, and its string.

import { counted, fill, h } from "../dom.js";
import { complain, toast } from "../notices.js";
import { store } from "../store.js";
import { diagram } from "./diagram.js";
import { terms } from "./terms.js";
import { twigControl } from "./twigs.js";

function doubtList({ session }, updates) {
  const element = h("section.doubts");
  updates.push(() => {
    const { doubts } = session.info;
    element.hidden = !doubts.length;
    fill(
      element,
      h("h2", {}, "Why this tracing is doubtful"),
      doubts.map((doubt) => h("p", {}, doubt)),
    );
  });
  return element;
}

/** The edits that tracing again has lost. They stay listed for as long as they are lost. */
function lossList({ session, stage }, updates) {
  const element = h("section.losses");
  const item = ({ text, place }) =>
    h(
      "button.link",
      { onclick: () => stage.closeIn(place) },
      text[0].toUpperCase() + text.slice(1),
    );
  updates.push(() => {
    const { losses } = session.info;
    element.hidden = !losses.length;
    fill(element, h("h2", {}, "Lost when the tree was traced again"), losses.map(item));
  });
  return element;
}

export function sidePanel(editor, updates) {
  const { id, session, crossings, signal } = editor;
  const [size, notes] = [h("span"), h("details.notes")];
  const copy = () =>
    navigator.clipboard
      .writeText(session.tree.prufer.join(" "))
      .then(() => toast("Copied the string."), complain);
  const actions = h(
    "span",
    {},
    h("button.link", { onclick: copy }, "Copy"),
    !store.blind && h("a", { href: `api/cases/${id}/tree`, download: "" }, "Save tree"),
  );
  updates.push(() => {
    const { tree, info } = session;
    size.textContent = tree
      ? `${counted(info.tips, "tip")} · ${counted(tree.nodePoint.length, "node")} · order ${info.strahler}`
      : "no tree yet";
    actions.hidden = !tree;
    const [first, ...rest] = info.notes;
    notes.hidden = !first;
    if (notes.textContent !== info.notes.join(""))
      fill(
        notes,
        h("summary", {}, first),
        rest.map((note) => h("p", {}, note)),
      );
  });
  return h(
    "aside",
    {},
    doubtList(editor, updates),
    crossings.element,
    lossList(editor, updates),
    session.info.kind === "image" && twigControl(editor, updates),
    h("section.grow", {}, h("h2", {}, "Canonical tree", size), diagram(session, signal)),
    h("section", {}, h("h2", {}, "Prüfer string", actions), terms(session, signal)),
    notes,
  );
}
