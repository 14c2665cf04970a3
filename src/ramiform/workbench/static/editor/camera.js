// Where a position in the case lies on the screen: pan and zoom, and rotation for solid cases.

const MARGIN = 0.92;
const RADIANS_PER_PIXEL = 0.008;

const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
const mixed = (a, b, p, q) => a.map((value, k) => p * value + q * b[k]);

export class Camera {
  /** `aspect` is the size of a step along each axis. */
  constructor(aspect) {
    Object.assign(this, { aspect, centre: [0, 0, 0], scale: 1, whole: 1, shift: [0, 0], width: 1, height: 1 });
    this.axes = [[1, 0, 0], [0, 1, 0], [0, 0, 1]]; // right, down and away
  }

  /** Show the box from `low` to `high`. A solid one is seen along its thinnest side. */
  fit(low, high, solid) {
    const size = low.map((value, k) => (high[k] - value) * this.aspect[k]);
    if (solid) {
      const thinnest = size.lastIndexOf(Math.min(...size));
      this.axes = [
        [[0, 1, 0], [0, 0, -1], [-1, 0, 0]],
        [[1, 0, 0], [0, 0, -1], [0, 1, 0]],
        [[1, 0, 0], [0, 1, 0], [0, 0, 1]],
      ][thinnest];
    }
    const [across, down] = this.axes.map((axis) => Math.abs(dot(axis, size)) || Math.max(...size) || 1);
    this.whole = (solid ? 0.9 : 1) * MARGIN * Math.min(this.width / across, this.height / down);
    this.lookAt(mixed(low, high, 0.5, 0.5), this.whole);
  }

  lookAt(position, scale) {
    Object.assign(this, { centre: [position[0], position[1], position[2] ?? 0], shift: [0, 0], scale });
  }

  pan(dx, dy) {
    this.shift = [this.shift[0] + dx, this.shift[1] + dy];
  }

  zoom(factor, x = this.width / 2, y = this.height / 2) {
    const scale = Math.min(Math.max(this.scale * factor, this.whole / 4), this.whole * 400);
    const from = [x - this.width / 2, y - this.height / 2];
    this.shift = from.map((value, k) => value + ((this.shift[k] - value) * scale) / this.scale);
    this.scale = scale;
  }

  rotate(dx, dy) {
    [dx, dy].forEach((pixels, k) => {
      const [cos, sin] = [Math.cos(pixels * RADIANS_PER_PIXEL), Math.sin(pixels * RADIANS_PER_PIXEL)];
      const [axis, away] = [this.axes[k], this.axes[2]];
      this.axes[k] = mixed(axis, away, cos, -sin);
      this.axes[2] = mixed(axis, away, sin, cos);
    });
  }

  /** Return x, y pairs on the screen for x, y, z triples. */
  project(xyz) {
    const [right, down] = this.axes.map((axis) => axis.map((value, k) => value * this.aspect[k] * this.scale));
    const x0 = this.width / 2 + this.shift[0] - dot(right, this.centre);
    const y0 = this.height / 2 + this.shift[1] - dot(down, this.centre);
    const screen = new Float32Array((xyz.length / 3) * 2);
    for (let i = 0, j = 0; i < xyz.length; i += 3, j += 2) {
      screen[j] = x0 + right[0] * xyz[i] + right[1] * xyz[i + 1] + right[2] * xyz[i + 2];
      screen[j + 1] = y0 + down[0] * xyz[i] + down[1] * xyz[i + 1] + down[2] * xyz[i + 2];
    }
    return screen;
  }

  /** Return the position under a place on the screen, as deep as the position `beside`. */
  unproject(x, y, beside = [0, 0, 0]) {
    const [sx, sy] = this.project(beside);
    const step = mixed(this.axes[0], this.axes[1], (x - sx) / this.scale, (y - sy) / this.scale);
    return step.map((value, k) => beside[k] + value / this.aspect[k]);
  }
}
