// Building elements. Strings only ever become text nodes, so no name or label can be markup.

const CONTROLS = "a[href], button, input, select, summary";

export function h(tag, properties = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name || "div");
  element.classList.add(...classes);
  for (const [key, value] of Object.entries(properties)) {
    if (value === undefined || value === null) continue;
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (key.includes("-") || key === "list" || key === "role")
      element.setAttribute(key, value);
    else element[key] = value;
  }
  return fill(element, ...children);
}

/** Replace the children. If one had the focus, whatever takes its place gets it. */
export function fill(element, ...children) {
  const controls = () => [...element.querySelectorAll(CONTROLS)];
  const focused = element.contains(document.activeElement)
    ? controls().indexOf(document.activeElement)
    : -1;
  element.replaceChildren(...children.flat(Infinity).filter((child) => child));
  if (focused >= 0) (controls()[focused] ?? controls().at(-1))?.focus({ preventScroll: true });
  return element;
}

export function field(label, control, hint) {
  return h("label.field", {}, h("span", {}, label), control, hint && h("small", {}, hint));
}

export const tick = (box, text) => h("label.tick", {}, box, text);

/** A drop-down list of [value, text] pairs. */
export function select(options, value, properties = {}) {
  const element = h(
    "select",
    properties,
    options.map(([v, text]) => h("option", { value: v }, text)),
  );
  if (options.some(([v]) => v === value)) element.value = value;
  return element;
}

export const counted = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
export const percent = (share) => `${Math.round(100 * share)}%`;
export const waiting = (text) => h(".waiting", { role: "status" }, h(".spinner"), text);

export function blank(title, text, ...actions) {
  return h(".blank", {}, h("h2", {}, title), h("p", {}, text), h(".row", {}, actions));
}

/** Size a canvas to its box in device pixels, clear it, and return its context in CSS pixels. */
export function cleared(canvas, width, height) {
  const ratio = window.devicePixelRatio;
  const [w, h] = [Math.round(width * ratio), Math.round(height * ratio)];
  if (canvas.width !== w || canvas.height !== h) Object.assign(canvas, { width: w, height: h });
  const context = canvas.getContext("2d");
  context.setTransform(ratio, 0, 0, ratio, 0, 0);
  context.clearRect(0, 0, width, height);
  return context;
}
