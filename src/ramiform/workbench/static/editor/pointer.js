// Turn the mouse, pen or finger into clicks and drags for the tool, and into moves of the view.

const CLICK_PIXELS = 4; // a press that moves less is a click
const [MAIN, RIGHT] = [0, 2];

export function followPointer(editor) {
  const { stage, session } = editor;
  const { element, camera } = stage;
  let press = null;

  function placeOf(event) {
    const box = element.getBoundingClientRect();
    const [x, y] = [event.clientX - box.left, event.clientY - box.top];
    return { x, y, shift: event.shiftKey, hit: press?.drag ? null : stage.hit(x, y) };
  }

  function dragFor({ start, button }) {
    const own = button === MAIN && !editor.panning && editor.tool.grab?.(editor, start);
    if (own) return own;
    const turns = session.info.solid && button === MAIN && !start.shift && !editor.panning;
    return {
      move(_, dx, dy) {
        if (button === RIGHT && stage.picture) {
          return editor.adjust(stage.picture.window * Math.exp(dx / 300), stage.picture.level + dy / 600);
        }
        camera[turns ? "rotate" : "pan"](dx, dy);
        stage.moved();
      },
    };
  }

  element.onpointerdown = (event) => {
    if (!event.isPrimary) return;
    element.setPointerCapture(event.pointerId);
    document.activeElement?.blur();
    const start = placeOf(event);
    press = { start, last: start, button: event.button };
  };
  element.onpointermove = (event) => {
    if (!event.isPrimary) return;
    const place = placeOf(event);
    if (!press) {
      session.light(place.hit?.node ?? null, "stage");
      return editor.tool.hover?.(editor, place);
    }
    if (!press.drag && Math.hypot(place.x - press.start.x, place.y - press.start.y) < CLICK_PIXELS) return;
    press.drag ??= dragFor(press);
    press.drag.move(place, place.x - press.last.x, place.y - press.last.y);
    press.last = place;
  };
  element.onpointerup = (event) => {
    if (!press || !event.isPrimary) return;
    const [{ drag, button }, place] = [press, placeOf(event)];
    press = null;
    if (drag) drag.drop?.(place);
    else if (button === MAIN) editor.tool.click?.(editor, place);
  };
  element.onpointercancel = () => (press = null);
  element.onpointerleave = () => {
    session.light(null);
    stage.mark({ doomed: null });
  };
  element.oncontextmenu = (event) => event.preventDefault();
  const wheel = (event) => {
    event.preventDefault();
    const { x, y } = placeOf(event);
    const pixels = event.deltaY * (event.deltaMode ? 30 : 1) * (event.ctrlKey ? 4 : 1); // Ctrl is a pinch
    camera.zoom(Math.exp(-Math.min(Math.max(pixels, -200), 200) / 450), x, y);
    stage.moved();
  };
  element.addEventListener("wheel", wheel, { passive: false });
}
