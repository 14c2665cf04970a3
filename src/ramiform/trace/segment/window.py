"""The part of an image that the network is shown, at the size at which it is shown."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image as Pillow

from ramiform.trace.segment.bands import Grey
from ramiform.tree.tree import Bools, Floats

Box = tuple[int, int, int, int]  # left, top, right, bottom
BREATHING_ROOM = 0.04  # of its size, kept around a drawing on a plain ground
LEAST_FILLED = 0.45  # a turned square fills half of its box or more
SMALLEST_SIDE = 8


@dataclass(frozen=True)
class Window:
    """A box in each plane of an image, and the (columns, rows) to which it is resampled.

    stride: how many slices of a stack make one.
    """

    box: Box
    size: tuple[int, int]
    stride: int = 1

    @classmethod
    def at(cls, box: Box, zoom: float, steps: Sequence[float] | Floats) -> "Window":
        """Return the window with square pixels, ``zoom`` of them to the image's finest step."""
        extent = np.subtract(box[2:], box[:2]) * np.array(steps[:2])
        columns, rows = np.maximum(np.round(extent * zoom), SMALLEST_SIDE).astype(int).tolist()
        return cls(box, (columns, rows), max(int(1 / (zoom * steps[2])), 1))

    @property
    def step(self) -> Floats:
        """A working pixel's sides along x, y and z, in the image's pixels."""
        return np.append(np.subtract(self.box[2:], self.box[:2]) / self.size, self.stride)

    @property
    def origin(self) -> Floats:
        """The image position of the first working pixel's centre."""
        return np.array([*self.box[:2], 0]) + self.step / 2 - 0.5

    def to_work(self, pixels: Floats) -> Floats:
        """Return (n, 3) image positions as working positions."""
        return (pixels - self.origin) / self.step

    def take(self, plane: NDArray[Any]) -> Grey:
        """Return one of the image's planes at the working size."""
        left, top, right, bottom = self.box
        part = np.ascontiguousarray(plane[top:bottom, left:right], np.float32)
        if part.shape[::-1] == self.size:
            return part
        picture = Pillow.fromarray(part)
        return np.asarray(picture.resize(self.size, Pillow.Resampling.BICUBIC, reducing_gap=2))

    def restore(self, work: Grey, shape: tuple[int, ...]) -> Bools:
        """Return the image's pixels at which a working plane or stack is over one half."""
        left, top, right, bottom = self.box
        mask = np.zeros(shape, bool)
        planes, targets = work.reshape(-1, *work.shape[-2:]), mask.reshape(-1, *shape[-2:])
        for z in np.flatnonzero(planes.max(axis=(1, 2)) > 0.5).tolist():
            levels = Pillow.fromarray((planes[z] * 255 + 0.5).astype(np.uint8))
            large = levels.resize((right - left, bottom - top), Pillow.Resampling.BILINEAR)
            slices = slice(z * self.stride, (z + 1) * self.stride)
            targets[slices, top:bottom, left:right] = np.asarray(large) > 127
        return mask


def content_box(plane: NDArray[Any], valid: Bools | None = None) -> Box:
    """Return the box within any plain margins, so that padding a picture changes nothing."""
    left, top, right, bottom = whole = (0, 0, plane.shape[1], plane.shape[0])
    if valid is not None and valid.any():
        left, top, right, bottom = _box_of(valid)
    for _ in range(3):  # a margin may lie around another
        part = plane[top:bottom, left:right]
        ground = part[0, 0] if (part[0] == part[0, 0]).all() else part[-1, -1]
        ground = part[0, 0] if (part[:, 0] == part[0, 0]).all() else ground
        content = part != ground
        if not content.any():
            return whole
        a, b, c, d = _box_of(content)
        if min(c - a, d - b) < SMALLEST_SIDE:
            break
        rim = np.concatenate([*content[[b, d - 1], a:c], *content[b:d, [a, c - 1]].T])
        if is_drawing := rim.mean() < 0.5 and content[b:d, a:c].mean() < 0.4:
            room = int(BREATHING_ROOM * max(c - a, d - b)) + 4
            a, b = max(a - room, 0), max(b - room, 0)
            c, d = min(c + room, right - left), min(d + room, bottom - top)
        left, top, right, bottom = left + a, top + b, left + c, top + d
        if is_drawing or (d - b, c - a) == part.shape:
            break
    return left, top, right, bottom


def filled_share(plane: NDArray[Any], box: Box) -> float:
    """Return how much of the box is picture, where a turn has left it with plain corners."""
    part = plane[box[1] : box[3], box[0] : box[2]]
    corners = part[[0, 0, -1, -1], [0, -1, 0, -1]]
    share = float(np.mean(part[::4, ::4] != corners[0])) if (corners == corners[0]).all() else 1.0
    return share if share >= LEAST_FILLED else 1.0


def _box_of(mask: Bools) -> Box:
    columns, rows = np.flatnonzero(mask.any(axis=0)), np.flatnonzero(mask.any(axis=1))
    return int(columns[0]), int(rows[0]), int(columns[-1]) + 1, int(rows[-1]) + 1
