// The editor's commands, which its buttons and its keys share. Event: "change".

import { toast } from "../notices.js";
import { refresh, store } from "../store.js";
import { Crosshair } from "./crosshair.js";
import { Crossings } from "./crossings.js";
import { Pointer } from "./pointer.js";
import { TOOLS } from "./tools.js";

const TO_CHECK = new Set(["doubtful", "automatic", "corrected", "untraced", "imported"]);
const NO_MARKS = { anchor: null, line: null, doomed: null, held: null };

export class Editor extends EventTarget {
  constructor(id, session, stage, signal) {
    super();
    Object.assign(this, { id, session, stage, signal, panning: false });
    this.crossings = new Crossings(session, stage);
    this.pointer = new Pointer(this);
    this.crosshair = new Crosshair(this);
    this.use(this.usualTool);
    session.addEventListener("tree", () => {
      stage.mark(NO_MARKS);
      if (this.offers(this.tool)) this.changed();
      else this.use(this.usualTool);
    });
  }

  get usualTool() {
    return this.session.tree ? "look" : "root";
  }

  /** Whether the case has all that a tool needs; with `ever`, once it has a tree. */
  offers({ needs = [] }, ever = false) {
    const { info, tree } = this.session;
    const has = {
      image: info.kind === "image",
      picture: this.stage.picture,
      positions: !info.diagram,
      tree: ever || tree,
      tracer: ever || !tree || info.traced,
    };
    return needs.every((need) => has[need]);
  }

  use(name) {
    if (!this.offers(TOOLS[name])) return;
    this.tool = TOOLS[name];
    this.stage.element.dataset.tool = name;
    this.stage.mark(NO_MARKS);
    if (this.tool.snaps) this.session.prepare({ snap: true });
    this.tool.enter?.(this);
    this.changed();
  }

  letGo() {
    const { anchor, held } = this.stage.marks;
    this.pointer.cancel();
    this.stage.mark(NO_MARKS);
    if (Number.isInteger(anchor) || held) return;
    this.crossings.stop();
    this.use("look");
  }

  replay(tool) {
    if (this.session.pending || this.session.info[tool]) this.session.edit({ tool });
  }

  adjust(window, level) {
    this.stage.picture.adjust(
      Math.min(Math.max(window, 0.02), 3),
      Math.min(Math.max(level, -0.25), 1.25),
    );
    this.stage.redraw("image");
    this.changed();
  }

  invert() {
    this.stage.picture?.invert();
    this.stage.redraw("image");
    this.changed();
  }

  toggleTree() {
    this.stage.showTree = !this.stage.showTree;
    this.stage.redraw("tree", "marks");
    this.changed();
  }

  /** Go to a neighbour by name, an order that editing does not change. */
  go(by) {
    const cases = store.cases
      .filter((row) => row.id === this.id || !["refused", "excluded"].includes(row.state))
      .sort((a, b) => a.place - b.place);
    const at = cases.findIndex((row) => row.id === this.id);
    location.hash = `#/trace/${cases.at((at + by) % cases.length).id}`;
  }

  /** Mark the case as checked, and open the least certain of the rest. */
  async finish() {
    const { session } = this;
    if (!session.tree) return;
    if (!session.info.checked && !(await session.edit({ tool: "check" }))) return;
    await refresh();
    if (this.signal.aborted) return;
    const next = store.cases.find((row) => TO_CHECK.has(row.state));
    if (!next) toast("Every case is checked.");
    location.hash = next ? `#/trace/${next.id}` : "#/cohort";
  }

  changed() {
    this.dispatchEvent(new Event("change"));
  }
}
