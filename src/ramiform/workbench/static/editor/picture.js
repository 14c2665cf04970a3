// A flat image under window, level and inversion. Only the part in view is ever converted.

/** Return the image at half the size, each pixel the mean of four. */
function halved({ pixels, width, height }, channels) {
  const [w, h] = [width >> 1, height >> 1];
  const small = new pixels.constructor(w * h * channels);
  const below = width * channels;
  for (let y = 0, j = 0; y < h; y++) {
    for (let x = 0, i = 2 * y * below; x < w; x++, i += channels) {
      for (let c = 0; c < channels; c++, i++) {
        small[j++] =
          (pixels[i] +
            pixels[i + channels] +
            pixels[i + below] +
            pixels[i + below + channels] +
            2) >>
          2;
      }
    }
  }
  return { pixels: small, width: w, height: h };
}

export class Picture {
  constructor({ pixels, width, height, channels, step, low, high }) {
    Object.assign(this, { channels, step, low, high, inverted: false });
    this.levels = [{ pixels, width, height }];
    this.table = new Uint8ClampedArray(2 ** (8 * pixels.BYTES_PER_ELEMENT));
    this.buffer = document.createElement("canvas");
    this.adjust(1, 0.5);
  }

  /** `window` and `level` are shares of the range that the image usually needs. */
  adjust(window, level) {
    Object.assign(this, { window, level });
    const range = this.high - this.low || 1;
    const black = this.low + (level - window / 2) * range;
    for (let value = 0; value < this.table.length; value++) {
      const shade = (255 * (value - black)) / (window * range);
      this.table[value] = this.inverted ? 255 - shade : shade;
    }
  }

  invert() {
    this.inverted = !this.inverted;
    this.adjust(this.window, this.level);
  }

  draw(context, camera) {
    const { levels, channels, table, buffer } = this;
    const wanted = Math.max(
      Math.floor(0.3 - Math.log2(camera.scale * this.step * devicePixelRatio)),
      0,
    );
    while (levels.length <= wanted && Math.min(levels.at(-1).width, levels.at(-1).height) > 16) {
      levels.push(halved(levels.at(-1), channels));
    }
    const level = Math.min(wanted, levels.length - 1);
    const { pixels, width, height } = levels[level];
    const size = camera.scale * this.step * 2 ** level; // of one of these pixels on the screen
    const [x0, y0] = camera.project([-0.5, -0.5, 0]); // positions are those of pixels' centres
    const [left, top] = [x0, y0].map((start) => Math.max(Math.floor(-start / size) - 1, 0));
    const w = Math.min(Math.ceil((camera.width - x0) / size) + 1, width) - left;
    const h = Math.min(Math.ceil((camera.height - y0) / size) + 1, height) - top;
    if (w <= 0 || h <= 0) return;

    const image = new ImageData(w, h);
    const out = new Uint32Array(image.data.buffer);
    const next = channels === 3 ? 1 : 0;
    for (let y = 0, j = 0; y < h; y++) {
      for (let x = 0, i = ((top + y) * width + left) * channels; x < w; x++, i += channels) {
        out[j++] =
          0xff000000 |
          (table[pixels[i + 2 * next]] << 16) |
          (table[pixels[i + next]] << 8) |
          table[pixels[i]];
      }
    }
    Object.assign(buffer, { width: w, height: h });
    buffer.getContext("2d").putImageData(image, 0, 0);
    context.drawImage(buffer, x0 + left * size, y0 + top * size, w * size, h * size);
  }
}
