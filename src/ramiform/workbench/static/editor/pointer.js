// Turn presses and moves on the stage into clicks and drags for the tool, and into moves of the view.

import { toast } from "../notices.js";

const CLICK_PIXELS = 4; // a press that moves less is a click
const DOUBLE_CLICK_MS = 500;
export const [MAIN, RIGHT] = [0, 2];

const apart = (a, b) => Math.hypot(a.x - b.x, a.y - b.y);

/** One pointer, worked by the mouse or by keys. A spot is { x, y, shift } on the stage. */
export class Pointer {
  constructor(editor) {
    Object.assign(this, { editor, press: null, lastClick: null });
    editor.session.addEventListener("tree", () => this.treeChanged());
  }

  placeOf(spot) {
    return { ...spot, hit: this.press?.drag ? null : this.editor.stage.hit(spot.x, spot.y) };
  }

  down(spot, button, time) {
    const start = this.placeOf(spot);
    this.press = { start, last: start, button, time };
  }

  move(spot) {
    const { editor, press } = this;
    const place = this.placeOf(spot);
    if (!press) {
      editor.session.light(place.hit?.node ?? null, "stage");
      return editor.tool.hover?.(editor, place);
    }
    if (!press.drag && apart(place, press.start) < CLICK_PIXELS) return;
    press.drag ??= this.dragFor(press);
    press.drag.move(place, place.x - press.last.x, place.y - press.last.y);
    press.last = place;
  }

  up(spot, time) {
    const { editor, press } = this;
    if (!press) return;
    const place = this.placeOf(spot);
    this.press = null;
    if (press.drag) return press.drag.drop?.(place);
    if (press.button !== MAIN) return;
    // The second half of a double click would work on what the first half left under the pointer.
    const last = this.lastClick;
    const again = last?.tool === editor.tool && apart(place, last.place) < CLICK_PIXELS;
    this.lastClick = { place, time, tool: editor.tool };
    if (!again || press.time - last.time > DOUBLE_CLICK_MS) editor.tool.click?.(editor, place);
  }

  cancel() {
    this.press = null;
  }

  /** Points are numbered anew in each tree, so a press that holds one must not outlive its tree. */
  treeChanged() {
    const { press } = this;
    if (press?.drag?.holdsPoint) {
      this.cancel();
      toast("The tree changed during that drag, so nothing was moved. Please drag again.");
    } else if (press && !press.drag) {
      press.start = this.placeOf(press.start);
    }
  }

  dragFor({ start, button }) {
    const { editor } = this;
    const { stage, session } = editor;
    const own = button === MAIN && !editor.panning && editor.tool.grab?.(editor, start);
    if (own) return own;
    const turns = session.info.solid && button === MAIN && !start.shift && !editor.panning;
    return {
      move(_, dx, dy) {
        if (button === RIGHT && stage.picture) {
          const { window, level } = stage.picture;
          return editor.adjust(window * Math.exp(dx / 300), level + dy / 600);
        }
        stage.camera[turns ? "rotate" : "pan"](dx, dy);
        stage.moved();
      },
    };
  }
}

/** Return where on an element a mouse event happened. */
export function spotOf(event, element) {
  const box = element.getBoundingClientRect();
  return { x: event.clientX - box.left, y: event.clientY - box.top, shift: event.shiftKey };
}

/** Return by how much a turn of the wheel zooms. With Ctrl, it is a pinch on a touchpad. */
export function zoomOf(event) {
  const pixels = event.deltaY * (event.deltaMode ? 30 : 1) * (event.ctrlKey ? 4 : 1);
  return Math.exp(-Math.min(Math.max(pixels, -200), 200) / 450);
}

export function followMouse({ pointer, stage, session }) {
  const { element } = stage;
  const on = (type, handle) =>
    element.addEventListener(
      type,
      (event) => event.isPrimary && handle(spotOf(event, element), event),
    );

  on("pointerdown", (spot, event) => {
    element.setPointerCapture(event.pointerId);
    pointer.down(spot, event.button, event.timeStamp);
  });
  on("pointermove", (spot) => {
    if (stage.marks.crosshair) stage.mark({ crosshair: null });
    pointer.move(spot);
  });
  on("pointerup", (spot, event) => pointer.up(spot, event.timeStamp));
  on("pointercancel", () => pointer.cancel());
  on("pointerleave", () => {
    session.light(null);
    stage.mark({ doomed: null });
  });
  element.addEventListener("contextmenu", (event) => event.preventDefault());
  const zoom = (event) => {
    event.preventDefault();
    const { x, y } = spotOf(event, element);
    stage.camera.zoom(zoomOf(event), x, y);
    stage.moved();
  };
  element.addEventListener("wheel", zoom, { passive: false });
}
