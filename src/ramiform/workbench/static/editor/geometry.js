// Questions about a tree's arrays: what is under the pointer, what hangs below, what is joined.

export const positionOf = (xyz, point) => [...xyz.subarray(3 * point, 3 * point + 3)];

/** Return the nearest edge (named by its lower point) within `reach`, and its nearer end. */
export function nearestEdge(screen, parent, x, y, reach) {
  let [best, found] = [reach * reach, null];
  for (let i = 0; i < parent.length; i++) {
    const up = i ? parent[i] : 0;
    const px = x - screen[2 * i],
      py = y - screen[2 * i + 1];
    const dx = screen[2 * up] - screen[2 * i],
      dy = screen[2 * up + 1] - screen[2 * i + 1];
    const along = Math.min(Math.max((px * dx + py * dy) / (dx * dx + dy * dy || 1), 0), 1);
    const away = (px - along * dx) ** 2 + (py - along * dy) ** 2;
    if (away < best) [best, found] = [away, { edge: i, point: along > 0.5 ? up : i }];
  }
  return found;
}

/** Return which of `points` (all, by default) is nearest within `reach`, or null. */
export function nearestPoint(screen, x, y, reach, points) {
  let [best, found] = [reach * reach, null];
  for (let k = 0; k < (points?.length ?? screen.length / 2); k++) {
    const i = points ? points[k] : k;
    const away = (screen[2 * i] - x) ** 2 + (screen[2 * i + 1] - y) ** 2;
    if (away < best) [best, found] = [away, k];
  }
  return found;
}

/** Mark `top` and all that descends from it. Parents come before their children. */
export function subtree(parent, top) {
  const inside = new Uint8Array(parent.length);
  inside[top] = 1;
  for (let i = top + 1; i < parent.length; i++) inside[i] = inside[parent[i]];
  return inside;
}

/** Number the separate pieces of tree near a place on the screen, from 1; 0 is elsewhere. */
export function strandsNear(screen, parent, x, y, reach) {
  const strand = new Int32Array(parent.length);
  let count = 0;
  for (let i = 0; i < parent.length; i++) {
    if ((screen[2 * i] - x) ** 2 + (screen[2 * i + 1] - y) ** 2 < reach * reach) {
      strand[i] = strand[parent[i]] || ++count;
    }
  }
  return [strand, count];
}

/** Return the edges of the points that `wanted` accepts, without detail that cannot be seen. */
export function outline(screen, { parent, branch }, { width, height }, wanted) {
  const path = new Path2D();
  let pen = -1,
    lastX = 0,
    lastY = 0;
  for (let i = 1; i < parent.length; i++) {
    if (wanted && !wanted(i)) continue;
    const up = parent[i];
    const x = screen[2 * i],
      y = screen[2 * i + 1],
      x0 = screen[2 * up],
      y0 = screen[2 * up + 1];
    if (
      (x < 0 && x0 < 0) ||
      (y < 0 && y0 < 0) ||
      (x > width && x0 > width) ||
      (y > height && y0 > height)
    )
      continue;
    if (pen !== up) path.moveTo((lastX = x0), (lastY = y0));
    pen = i;
    const goesOn = parent[i + 1] === i && branch[i + 1] === branch[i];
    if (!goesOn || Math.abs(x - lastX) + Math.abs(y - lastY) > 4)
      path.lineTo((lastX = x), (lastY = y));
  }
  return path;
}

/** Tell whether a polygon of x, y pairs holds a place: whether a ray from it crosses an odd number of sides. */
export function encloses(polygon, x, y) {
  let inside = false;
  for (let i = 0; i < polygon.length; i += 2) {
    const [x0, y0, x1, y1] = [i - 2, i - 1, i, i + 1].map((k) => polygon.at(k));
    if (y0 > y !== y1 > y && x < x0 + ((y - y0) * (x1 - x0)) / (y1 - y0)) inside = !inside;
  }
  return inside;
}
