"""What the pixel classifier sees. Saved classifiers depend on every number here."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ramiform.trace.segment.classic.filters import Grey, smooth, window
from ramiform.trace.segment.classic.ridges import REACH, Tubes, bends, margin_of, pieces_of
from ramiform.tree.tree import Ints

N_FEATURES = 29
UNTRAINED = 11  # the feature that is positive inside the untrained mask
DIRECTIONS = 12
LINE_LENGTHS = (4, 10)  # to each side, in scales
LINE_SAMPLES = 5


def features_at(tubes: Tubes, at: Ints) -> Grey:
    """Return (len(at), N_FEATURES) for flat pixel indices, whatever the image's contrast."""
    features = np.empty((N_FEATURES, len(at)), np.float32)
    for row, field in zip(features, _fields(tubes), strict=True):
        row[:] = field.ravel()[at]
    # Linear near zero and logarithmic beyond, so that no glaring pixel counts for too much.
    return np.arcsinh(3 * features, out=features).T


def _fields(tubes: Tubes) -> Iterator[NDArray[Any]]:
    unit = np.float32(tubes.typical)
    ridge, height = tubes.ridge / unit, tubes.height / unit
    for width in (0.7, 1.4):
        yield from _bends(tubes, height, width)[::2]
    for width in (2.8, 5.6):
        yield _bends(tubes, height, width)[0]
    for field in (ridge, height):
        yield field
        yield tubes.strongest_near(field, REACH)
    yield _mean_near(tubes, ridge.clip(0), 14)

    # The untrained mask, and the size of the piece that a pixel belongs to or lies near.
    margin = margin_of(tubes) / unit
    yield margin
    piece, weight = pieces_of(tubes, margin > 0, ridge.clip(0, 1))
    size = np.sqrt(weight / max(weight.max(), 1e-9)).astype(np.float32)
    yield tubes.strongest_near(size[piece], 2)

    # A faint tube shows against the noise around it, and in that its faint pixels line up.
    for width in (0.6, 1.2):
        across, along, slope = _bends(tubes, height, width)
        clear = (across - np.abs(along) / 2 - slope / 2) / (6 * _local_noise(tubes, along))
        yield clear
        for wider in (1.2, 2.5):
            yield from 3 * _bends(tubes, clear.clip(0, 1), wider)[:2]
    yield from _lines(tubes, height)


def _bends(tubes: Tubes, image: Grey, width: float) -> Grey:
    return bends(image, width, tubes.scale, tubes.steps)


def _mean_near(tubes: Tubes, image: Grey, width: float) -> Grey:
    size = window(0.7 * width * tubes.scale, tubes.steps)
    return ndimage.uniform_filter(ndimage.uniform_filter(image, size), size)


def _local_noise(tubes: Tubes, along: Grey) -> Grey:
    return _mean_near(tubes, np.abs(along), 28) + np.float32(0.003)


def _lines(tubes: Tubes, height: Grey) -> Iterator[Grey]:
    """Yield the best straight line through each pixel, within its slice.

    For each length: the mean bend across the whole line, the same smoothed, and that of the weaker
    half, which stays high in a gap and drops beyond a tip.
    """
    sigma = max(0.8 * tubes.scale, 0.6 * tubes.steps.min())
    step_y, step_x = tubes.steps[-2:].tolist()
    slope_y, slope_x = np.gradient(
        smooth(height, sigma, tubes.steps), step_y, step_x, axis=(-2, -1)
    )
    gain = -(sigma**2) / (5 * _local_noise(tubes, _bends(tubes, height, 0.8)[1]))
    yy, xy = (gain * bend for bend in np.gradient(slope_y, step_y, step_x, axis=(-2, -1)))
    xx = gain * np.gradient(slope_x, step_x, axis=-1)
    rows, columns = height.shape[-2:]
    rim = int(max(LINE_LENGTHS) * tubes.scale / min(step_y, step_x)) + 1
    best = np.full((len(LINE_LENGTHS), 2, *height.shape), -1, np.float32)
    for angle in np.arange(DIRECTIONS) * np.pi / DIRECTIONS:
        cos, sin = float(np.cos(angle)), float(np.sin(angle))
        bend = np.tanh(xx * sin**2 - xy * (2 * sin * cos) + yy * cos**2)
        padded = np.pad(bend, [(0, 0)] * (height.ndim - 2) + [(rim, rim)] * 2, mode="edge")
        for length, (whole, weaker) in zip(LINE_LENGTHS, best, strict=True):
            halves = np.zeros((2, *height.shape), np.float32)
            for half, end in zip(halves, (length, -length), strict=True):
                for along in np.linspace(0, end * tubes.scale, LINE_SAMPLES + 1)[1:]:
                    y, x = rim + round(along * sin / step_y), rim + round(along * cos / step_x)
                    half += padded[..., y : y + rows, x : x + columns]
            line = (halves[0] + halves[1] + 2 * bend) / (2 * LINE_SAMPLES + 2)
            np.maximum(whole, line, out=whole)
            np.maximum(weaker, np.minimum(*halves) / LINE_SAMPLES, out=weaker)
    for whole, weaker in best:
        yield whole
        yield smooth(whole, tubes.scale, tubes.steps)
        yield weaker
