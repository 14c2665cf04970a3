// Line icons on a 24 by 24 grid.

import { h } from "./dom.js";

const ring = (x, y, r) => `M${x - r} ${y}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;
const PATHS = {
  look: "M6 3l13 9-6 1.5L10 20z",
  root: `${ring(12, 12, 7)}${ring(12, 12, 1.5)}M12 2v3M12 19v3M2 12h3M19 12h3`,
  region: "M4 8V4h4M16 4h4v4M20 16v4h-4M8 20H4v-4M9 9l6 6M15 9l-6 6",
  start: `${ring(6, 18, 2.5)}M8 16l3-3M13 11l2-2M17 7l3-3`,
  snap: `${ring(19, 5, 2)}M3 20c9 0 5-11 14-14M10 16c3 0 6 1 9 4`,
  draw: "M4 20l1-5L16 4l4 4L9 19zM14 6l4 4",
  prune: `${ring(6, 7, 2.5)}${ring(6, 17, 2.5)}M8 8.5L21 17M8 15.5L21 7`,
  move: "M12 3v18M3 12h18M9 6l3-3 3 3M9 18l3 3 3-3M6 9l-3 3 3 3M18 9l3 3-3 3",
  reattach:
    "M10 14a4 4 0 0 0 6 0l3-3a4 4 0 0 0-6-6l-1 1M14 10a4 4 0 0 0-6 0l-3 3a4 4 0 0 0 6 6l1-1",
  reroot: `${ring(12, 12, 2)}M20 12a8 8 0 1 1-3-6.2M17 2v4h-4`,
  undo: "M8 5L4 9l4 4M4 9h10a5 5 0 0 1 0 10h-3",
  redo: "M16 5l4 4-4 4M20 9H10a5 5 0 0 0 0 10h3",
  fit: "M4 9V4h5M15 4h5v5M20 15v5h-5M9 20H4v-5",
  invert: `${ring(12, 12, 8)}M12 4v16M12 8h6M12 12h8M12 16h6`,
  eye: `M2 12s4-7 10-7 10 7 10 7-4 7-10 7S2 12 2 12z${ring(12, 12, 3)}`,
  keys: "M3 6h18v12H3zM7 10h.01M11 10h.01M15 10h2M8 14h8",
  check: "M5 12.5l4.5 4.5L19 7.5",
  left: "M14 6l-6 6 6 6",
  right: "M10 6l6 6-6 6",
  add: "M12 5v14M5 12h14",
  sheet: "M4 5h16v14H4zM4 10h16M4 14.5h16M10 5v14",
  upload: "M12 16V4M7 9l5-5 5 5M4 16v4h16v-4",
  download: "M12 4v12M7 11l5 5 5-5M4 16v4h16v-4",
  search: `${ring(11, 11, 6)}M15.5 15.5L20 20`,
  more: `${ring(5, 12, 1)}${ring(12, 12, 1)}${ring(19, 12, 1)}`,
  warning: "M12 4L3 20h18zM12 10v5M12 17.5h.01",
};

export function icon(name) {
  const create = (tag) => document.createElementNS("http://www.w3.org/2000/svg", tag);
  const [svg, path] = [create("svg"), create("path")];
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("class", "icon");
  svg.setAttribute("aria-hidden", "true");
  path.setAttribute("d", PATHS[name]);
  svg.append(path);
  return svg;
}

export const iconButton = (name, title, onclick) =>
  h("button.plain", { title, "aria-label": title, onclick }, icon(name));
