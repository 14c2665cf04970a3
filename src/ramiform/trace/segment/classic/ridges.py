"""Measure how much each pixel is like a tube, by ridge filters.

Every length here is a multiple of the tubes' own scale, and every threshold a share of their own
contrast or a multiple of the noise, so one set of values serves all kinds and sizes of image.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage

from ramiform.errors import InputError
from ramiform.trace.segment.classic.filters import (
    Grey,
    Steps,
    background,
    coarse_background,
    curvatures,
    enlarged_mask,
    greatest_near,
    noise_of,
    sample,
    shrink,
    smooth,
    weighted_median,
    window,
)
from ramiform.trace.segment.classic.survey import factors_for, survey
from ramiform.trace.segment.picture import Picture
from ramiform.trace.segment.tubes import no_tubes
from ramiform.tree.tree import Bools

Position = Sequence[float]

WORK_PIXELS = 2**26  # a larger image is segmented at a lower resolution
PIXELS_PER_SCALE = 2.0  # finer pixels add only time
# Lengths, in units of the scale.
WIDTHS = (0.6, 1.0, 1.7, 2.8)  # of the ridge filters
BACKGROUND = 12.0  # anything wider is background
REACH = 5.0  # the neighbourhood in which a tube outshines fainter ones
GAP = 3.0  # fragments this close to the tree are kept, for the tracer to bridge
FAR = 12.0  # a piece farther than this from all that reaches the root is something else
TRUNK = 6.0  # anything wider is found by its edges, not as a ridge
# Thresholds.
FAVOUR_FINE = 0.6  # the power of the width by which coarse filters are weakened
NOISE_LEVELS = 1.5  # taken off every ridge
FAINTEST = 0.12  # of the typical ridge
SHADOW = 0.2  # of the strongest ridge within reach
EDGE = 0.3  # of the greatest height within reach
SPECK = 4.0  # the least area of a fragment, in squared scales at the typical strength
MINOR = 0.1  # of the largest piece; a smaller one must lie near a larger
BLACK = 0.3  # of the range, added before taking logarithms so that the darkest noise stays small
TRUNK_HEIGHT = 4.0  # typical ridges; this is about the height of a typical tube
TRUNK_EDGE = 0.16  # the slope of a sharp edge, as a share of its height; a perfect step has 0.4
TRUNK_RIM = 0.8  # the share of a trunk's rim that must be sharp


@dataclass(frozen=True, eq=False)
class Tubes:
    """An image at its working resolution, with the tubes bright and the background removed.

    factors: how many of the original's pixels make one, along each axis.
    steps, scale: a pixel's sides and the tubes' scale, in the original's finest pixel side.
    height: the image, lightly smoothed, less its background.
    ridge: the strength of the best-fitting tube above the noise; typical: that of the tree.
    trunks: what is too wide to be a ridge.
    """

    shape: tuple[int, ...]
    factors: list[int]
    steps: Steps
    scale: float
    height: Grey
    ridge: Grey
    trunks: Bools
    typical: float

    def strongest_near(self, values: NDArray[Any], width: float) -> NDArray[Any]:
        return greatest_near(values, window(width * self.scale, self.steps))


def clearest_layer(image: NDArray[Any], spacing: Position | None = None) -> int:
    """Return the channel or frame, along the last axis, that shows the most tubes."""
    layers = [checked(layer, spacing) for layer in np.moveaxis(image, -1, 0)]
    return int(np.argmax([survey(layer, steps).evidence for layer, steps in layers]))


def checked(image: ArrayLike, spacing: Position | None) -> tuple[NDArray[Any], Steps]:
    """Return the image with finite values, and its pixel's sides in units of the finest."""
    picture = Picture.of(np.asarray(image)[..., None], spacing)
    steps = picture.spacing[: len(picture.shape)]
    return picture.layers[..., 0], steps[::-1] / steps.min()


def describe(bright: bool, tubes: Tubes) -> str:
    text = f"{'bright' if bright else 'dark'} tubes about {2 * tubes.scale:.0f} pixels wide"
    coarse = tubes.steps.min() > max(tubes.scale / PIXELS_PER_SCALE, 1)
    return f"{text}, at 1/{max(tubes.factors)} resolution to fit in memory" if coarse else text


def enhance(image: NDArray[Any], steps: Steps, bright: bool, scale: float) -> Tubes:
    """Remove the background, and measure at each pixel how much it is like a tube."""
    pixel = scale / PIXELS_PER_SCALE
    while image.size / (factors := factors_for(pixel, steps, image.shape)).prod() > WORK_PIXELS:
        pixel += 0.5
    grey, steps = shrink(image, factors.tolist()), steps * factors
    if not bright:  # dark tubes absorb a share of the light, which the logarithm evens out
        low, high = grey.min(), grey.max()
        grey = -np.log((grey - low) / max(float(high - low), 1e-30) + np.float32(BLACK))
    smoothed = smooth(grey, _first_blur(scale), steps)
    del grey  # a volume has little memory to spare
    height = smoothed - background(smoothed, BACKGROUND * scale, steps)
    height -= np.median(sample(height))

    ridge = np.full_like(height, -np.inf)
    for width in WIDTHS:
        across, along, slope = bends(height, width, scale, steps)
        noise = noise_of(along, across - slope)
        if width > 1:  # at these widths, lumps of tissue outnumber tubes
            across -= along.clip(0)
        across -= NOISE_LEVELS * noise
        np.maximum(ridge, across * np.float32(width**-FAVOUR_FINE), out=ridge)
    raised = sample(ridge) if ridge.ndim == 2 else ridge.ravel()
    raised = raised[raised > 0]
    if not len(raised):
        raise no_tubes()
    # The cap keeps a few glaring pixels, such as a lead marker's, from setting the level.
    typical = weighted_median(raised, np.minimum(raised, np.quantile(raised, 0.97)) ** 2)
    trunks = _trunks(smoothed, scale, steps, TRUNK_HEIGHT * typical)
    return Tubes(image.shape, factors.tolist(), steps, scale, height, ridge, trunks, typical)


def bends(height: Grey, width: float, scale: float, steps: Steps) -> Grey:
    """Return the curvatures at ``width`` scales, of an image that has had the first blur."""
    sigma = max(width * scale, 0.6 * steps.min())
    rest = np.sqrt(max(sigma**2 - _first_blur(scale) ** 2, 0))
    return curvatures(smooth(height, rest, steps), sigma, steps)


def _first_blur(scale: float) -> float:
    return max(0.3 * scale, 0.5)


def _trunks(smoothed: Grey, scale: float, steps: Steps, least: float) -> Bools:
    """Find what is too wide for the ridge filters, but as bright and sharp-edged as a tube.

    Without these, a dilated duct or a cell body would cut the tree in two.
    """
    height = smoothed - coarse_background(smoothed, 8 * TRUNK * scale, steps)
    body = background(height, TRUNK * scale, steps)
    if body.max() <= least:
        return np.zeros(body.shape, bool)
    level = greatest_near(body, window(2 * TRUNK * scale, steps))
    raised = (level > least) & (height > level / 2)
    inside = raised & greatest_near(raised & (body > level / 2), window(3 * scale, steps))
    piece, n = ndimage.label(inside)
    rim = inside & ~ndimage.minimum_filter(raised, 3)
    slope = bends(smoothed, 1, scale, steps)[2]
    sharp = np.bincount(piece[rim], (slope[rim] > TRUNK_EDGE * level[rim]) - TRUNK_RIM, n + 1) > 0
    return (sharp & (np.bincount(piece[body > least], minlength=n + 1) > 0))[piece] & inside


def margin_of(tubes: Tubes) -> Grey:
    """Return by how much each pixel passes every test of a tube; negative outside."""
    inside = tubes.height - EDGE * tubes.strongest_near(tubes.height, REACH)
    margin = np.minimum(_above_neighbours(tubes, tubes.ridge), inside)
    return np.maximum(margin, FAINTEST * tubes.typical, out=margin, where=tubes.trunks)


def _above_neighbours(tubes: Tubes, ridge: Grey) -> Grey:
    shadow = SHADOW * tubes.strongest_near(ridge, REACH)
    return ridge - np.maximum(shadow, FAINTEST * tubes.typical)


def pieces_of(tubes: Tubes, inside: Bools, strength: Grey) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return each pixel's connected piece (0 outside), and the pieces' weights."""
    piece = ndimage.label(inside, np.ones((3,) * inside.ndim))[0]
    cell = np.prod(np.minimum(tubes.steps / tubes.scale, 1))
    return piece, np.bincount(piece[inside], strength[inside], minlength=1) * cell


def keep_tree(
    tubes: Tubes,
    margin: Grey,
    strength: Grey,
    root: Position | None,
    root_radius: float | None,
    gap: float = GAP,
) -> tuple[Bools, list[str]]:
    """Return, at full resolution, the large pieces and the fragments that continue them."""
    inside = margin > 0
    piece, weight = pieces_of(tubes, inside, strength)
    solid = inside & (weight >= SPECK)[piece]
    if not solid.any():
        raise no_tubes()
    kept, notes = _linked(tubes, solid, (weight >= MINOR * weight.max())[piece], gap), []
    if root is not None:
        start = _at_root(tubes, solid, piece, weight, root, root_radius or 0)
        everything = kept | _linked(tubes, solid, start, gap)
        kept = _linked(tubes, everything, start, FAR)
        if (lost := 1 - kept.sum() / everything.sum()) >= 0.01:
            notes.append(f"{lost:.0%} of the tubes found lie apart from the root and are left out")
    margin[inside & ~kept] *= -1
    return enlarged_mask(margin, tubes.factors, tubes.shape), notes


def _linked(tubes: Tubes, inside: Bools, seeds: Bools, gap: float) -> Bools:
    """Return what can be reached from the seeds by jumps of at most ``gap``."""
    group, n = ndimage.label(tubes.strongest_near(inside, gap), np.ones((3,) * inside.ndim))
    return inside & (np.bincount(group[seeds & inside], minlength=n + 1) > 0)[group]


def _at_root(
    tubes: Tubes, solid: Bools, piece: Any, weight: Any, root: Position, radius: float
) -> Bools:
    """Return the pixels in or near the root's disc, with those of the nearest sizeable piece."""
    if len(root) < solid.ndim or not np.isfinite(root[: solid.ndim]).all():
        raise InputError(f"the root needs {solid.ndim} numbers: {', '.join('xyz'[: solid.ndim])}")
    pixels = np.argwhere(solid)
    at = (np.array(root[: solid.ndim][::-1]) + 0.5) / tubes.factors - 0.5
    distance = np.linalg.norm((pixels - at) * tubes.steps, axis=1)
    sizeable = weight[piece[solid]] >= MINOR**2 * weight.max()
    start = np.zeros_like(solid)
    start[solid] = distance <= max(radius, distance[sizeable].min()) + GAP * tubes.scale
    return start
