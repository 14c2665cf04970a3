// One open case: its tree, the lit branch, and edits on their way to the server.
//
// Events: "tree" (a new state), "lit" (another branch is pointed at) and "busy".

import { get, post } from "../api.js";
import { complain, toast } from "../notices.js";

const CONFLICT = 409;

export class Session extends EventTarget {
  constructor(id, state) {
    super();
    Object.assign(this, { path: `cases/${id}`, queue: Promise.resolve(), pending: 0 });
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
    const seen = this.info.revision;
    const send = async () => {
      try {
        // Point numbers mean something only in the tree on which they were chosen.
        if ("point" in action && seen !== this.info.revision) {
          throw new Error("The tree changed just then. Please repeat that edit.");
        }
        const state = await post(`${this.path}/edit`, { ...action, revision: this.info.revision });
        this.take(state);
        if (state.message) toast(state.message);
        return true;
      } catch (error) {
        complain(error);
        if (error.status === CONFLICT) await this.fetchLatest();
        return false;
      } finally {
        this.count(-1);
      }
    };
    this.count(1);
    return (this.queue = this.queue.then(send));
  }

  /** Catch up with what another tab or a job has done. */
  catchUp() {
    this.queue = this.queue.then(() => this.fetchLatest());
  }

  async fetchLatest() {
    const state = await get(this.path).catch(() => this.info);
    if (state.revision !== this.info.revision) this.take(state);
  }

  /** Have the server do the slow steps now, so that the edits which need them are quick. */
  prepare(snap) {
    post(`${this.path}/prepare`, { snap }).catch(() => {});
  }

  count(change) {
    this.pending += change;
    this.dispatchEvent(new Event("busy"));
  }
}
