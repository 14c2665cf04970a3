// One open case: its tree, the lit branch, and edits on their way to the server.
//
// Events: "tree" (a new state), "lit" (another branch is pointed at), "busy", and "replaced" (the
// file itself is another one now).

import { get, NO_ANSWER, post } from "../api.js";
import { h } from "../dom.js";
import { ask, complain, toast } from "../notices.js";

const CONFLICT = 409;
const UNCERTAIN =
  "The workbench did not answer, so that edit may not be saved. You will see which once it does.";

const fileOf = (state) => state.revision.split(".")[0];

export class Session extends EventTarget {
  constructor(id, state) {
    super();
    Object.assign(this, { path: `cases/${id}`, queue: Promise.resolve(), pending: 0 });
    this.outsideChanges = 0; // how often another tab or a job was found to have changed the case
    this.ownSteps = Infinity; // how far undo can go before it takes back such a change
    this.unanswered = null; // the key of an edit whose reply never came
    this.take(state);
  }

  take(state) {
    Object.assign(this, { info: state, tree: state.parent ? state : null, lit: null });
    this.dispatchEvent(new Event("tree"));
  }

  light(node, source) {
    if (node === this.lit) return;
    this.lit = node;
    this.dispatchEvent(new CustomEvent("lit", { detail: source }));
  }

  /** Send an edit after those before it. Resolves to whether it was made, and so saved. */
  edit(action) {
    const seen = { revision: this.info.revision, outsideChanges: this.outsideChanges };
    const attempt = async () => {
      try {
        return await this.send(action, seen);
      } catch (error) {
        complain(error);
        if (error.status === CONFLICT) await this.fetchLatest();
        return false;
      } finally {
        this.count(-1);
      }
    };
    this.count(1);
    return (this.queue = this.queue.then(attempt));
  }

  async send(action, seen) {
    if (seen.outsideChanges !== this.outsideChanges) {
      throw new Error("This case was changed elsewhere just then, so that edit was not made.");
    }
    // Point numbers mean something only in the tree on which they were chosen.
    if ("point" in action && seen.revision !== this.info.revision) {
      throw new Error("The tree changed just then. Please repeat that edit.");
    }
    if (action.tool === "undo" && !(await this.mayUndo())) return false;
    // The key lets the server know an edit that it has made already, so asking again is safe.
    const key = crypto.randomUUID();
    const request = () =>
      post(`${this.path}/edit`, { ...action, key, revision: this.info.revision });
    let state;
    try {
      state = await request().catch((error) =>
        error.status === NO_ANSWER ? request() : Promise.reject(error),
      );
    } catch (error) {
      if (error.status !== NO_ANSWER) throw error;
      this.unanswered = key;
      throw new Error(UNCERTAIN);
    }
    this.ownSteps += action.tool === "undo" ? -1 : 1;
    this.take(state);
    if (state.message) toast(state.message);
    return true;
  }

  async mayUndo() {
    if (this.ownSteps > 0) return true;
    const warning = h("p", {}, "The last change to this case was not made in this tab.");
    if (!(await ask("Undo a change made elsewhere?", warning, "Undo it"))) return false;
    this.ownSteps = Infinity;
    return true;
  }

  /** Catch up with what another tab or a job has done. */
  catchUp() {
    this.queue = this.queue.then(() => this.fetchLatest());
  }

  async fetchLatest() {
    const state = await get(this.path).catch(() => this.info);
    if (state.revision === this.info.revision) return;
    if (fileOf(state) !== fileOf(this.info)) return this.dispatchEvent(new Event("replaced"));
    if (this.unanswered && state.lastEdit === this.unanswered) {
      toast("Your last edit was saved.");
    } else {
      this.outsideChanges += 1;
      this.ownSteps = 0;
    }
    this.unanswered = null;
    this.take(state);
  }

  /** Have the server do the slow steps now, so that the edits which need them are quick. */
  prepare(wish = {}) {
    post(`${this.path}/prepare`, wish).catch(() => {});
  }

  count(change) {
    this.pending += change;
    this.dispatchEvent(new Event("busy"));
  }
}
