// The pointer worked by keys: arrows move a crosshair, and Space is its button.

import { MAIN } from "./pointer.js";

const [STEP, FINE_STEP] = [10, 1]; // pixels on the screen
const EDGE = 20; // at this distance from the stage's edge, the view moves instead

const within = (value, size) => Math.min(Math.max(value, EDGE), size - EDGE);

export class Crosshair {
  constructor({ stage, session, pointer }) {
    Object.assign(this, { stage, session, pointer, last: null });
  }

  /** Its place on the stage, unless the mouse has moved since it was last used. */
  get shown() {
    return this.stage.marks.crosshair;
  }

  step([dx, dy], fine) {
    const { width, height } = this.stage.camera;
    const { x, y } = this.last ?? { x: width / 2, y: height / 2 };
    const length = fine ? FINE_STEP : STEP;
    this.moveTo(x + dx * length, y + dy * length);
  }

  /** Go to the middle of the next branch in the order of the string. */
  toBranch(by) {
    const { tree, lit } = this.session;
    if (!tree?.prufer.length) return;
    const branches = tree.preorder.subarray(1);
    const at = branches.indexOf(lit);
    const node = branches.at(at < 0 ? Math.min(by, 0) : (at + by) % branches.length);
    const points = [...tree.branch.keys()].filter((point) => tree.branch[point] === node);
    const point = points[points.length >> 1];
    const middle = (axis) => {
      const { screen } = this.stage;
      return (screen[2 * point + axis] + screen[2 * tree.parent[point] + axis]) / 2;
    };
    this.moveTo(middle(0), middle(1));
    this.session.light(node, "stage"); // another may lie over it
  }

  moveTo(x, y) {
    const { stage } = this;
    const spot = { x: within(x, stage.camera.width), y: within(y, stage.camera.height) };
    if ((spot.x !== x || spot.y !== y) && !this.pointer.press) {
      stage.camera.pan(spot.x - x, spot.y - y);
      stage.moved();
    }
    this.last = spot;
    stage.mark({ crosshair: spot });
    this.pointer.move(spot);
  }

  press(event) {
    this.pointer.down({ ...this.shown, shift: event.shiftKey }, MAIN, event.timeStamp);
  }

  release(event) {
    this.pointer.up({ ...this.shown, shift: event.shiftKey }, event.timeStamp);
  }
}
