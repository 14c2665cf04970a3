// Where a position in the case lies on the screen: pan and zoom, and rotation for solid cases.

const MARGIN = 0.92;
const RADIANS_PER_PIXEL = 0.008;

export const FROM_ABOVE = [
  [1, 0, 0],
  [0, 1, 0],
  [0, 0, 1],
]; // right, down and away
const FACING = [
  [
    [0, 1, 0],
    [0, 0, -1],
    [-1, 0, 0],
  ],
  [
    [1, 0, 0],
    [0, 0, -1],
    [0, 1, 0],
  ],
  FROM_ABOVE,
];

const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
const mixed = (a, b, p, q) => a.map((value, k) => p * value + q * b[k]);

export class Camera {
  /** `aspect` is the size of a step along each axis. */
  constructor(aspect) {
    Object.assign(this, {
      aspect,
      centre: [0, 0, 0],
      scale: 1,
      whole: 1,
      shift: [0, 0],
      width: 1,
      height: 1,
    });
    this.axes = [...FROM_ABOVE];
  }

  /** Show all of some x, y, z triples, along the given axes or else the present ones. */
  fit(xyz, axes) {
    this.axes = [...(axes ?? this.axes)];
    const [low, high] = [
      [Infinity, Infinity, Infinity],
      [-Infinity, -Infinity, -Infinity],
    ];
    this.axes.forEach((axis, k) => {
      const [x, y, z] = axis.map((value, j) => value * this.aspect[j]);
      for (let i = 0; i < xyz.length; i += 3) {
        const along = x * xyz[i] + y * xyz[i + 1] + z * xyz[i + 2];
        [low[k], high[k]] = [Math.min(low[k], along), Math.max(high[k], along)];
      }
    });
    const size = mixed(high, low, 1, -1);
    const [across, down] = size.map((extent) => extent || Math.max(...size) || 1);
    this.whole = MARGIN * Math.min(this.width / across, this.height / down);
    const middle = mixed(low, high, 0.5, 0.5);
    this.lookAt(
      this.aspect.map(
        (step, j) =>
          dot(
            middle,
            this.axes.map((axis) => axis[j]),
          ) / step,
      ),
      this.whole,
    );
  }

  /** Return the axes that look along the thinnest side of a box of this many steps. */
  facing(size) {
    const lengths = size.map((steps, k) => steps * this.aspect[k]);
    return FACING[lengths.lastIndexOf(Math.min(...lengths))];
  }

  lookAt(position, scale) {
    Object.assign(this, {
      centre: [position[0], position[1], position[2] ?? 0],
      shift: [0, 0],
      scale,
    });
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
      const [cos, sin] = [
        Math.cos(pixels * RADIANS_PER_PIXEL),
        Math.sin(pixels * RADIANS_PER_PIXEL),
      ];
      const [axis, away] = [this.axes[k], this.axes[2]];
      this.axes[k] = mixed(axis, away, cos, -sin);
      this.axes[2] = mixed(axis, away, sin, cos);
    });
  }

  /** Return x, y pairs on the screen for x, y, z triples. */
  project(xyz) {
    const [right, down] = this.axes.map((axis) =>
      axis.map((value, k) => value * this.aspect[k] * this.scale),
    );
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
