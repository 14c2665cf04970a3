"""Find out whether an image's tubes are bright or dark, and how wide they typically are."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ramiform.trace.segment.classic.filters import (
    Grey,
    Steps,
    curvatures,
    greatest_near,
    noise_of,
    shrink,
    smooth,
    window,
)

SURVEY_PIXELS = 5_000_000  # a larger image is surveyed at a lower resolution
SIGNIFICANT = 3.0  # noise levels
SHORTEST = 8.0  # a ridge counts by what it is longer than this, in units of the scale
FLANK = 0.35  # of the steepest slope nearby
OCTAVE = (1.0, 2**0.5)
WIDEST = 1 / 25  # of the image's longest side


@dataclass(frozen=True)
class Survey:
    """What an image's tubes are like.

    scale: the Gaussian width that shows them best, in units of the finest pixel side.
    evidence: their length in units of the scale, weighted by how far they rise above the noise.
    margin: the share of all evidence that speaks for this polarity.
    """

    bright: bool
    scale: float
    evidence: float
    margin: float


def survey(image: NDArray[Any], steps: Steps, bright: bool | None = None) -> Survey:
    """Weigh the long ridges and the long valleys at each scale of a pyramid."""
    extent = max(image.shape * steps)
    pixel = 1.0
    while np.prod(image.shape / factors_for(pixel, steps, image.shape)) > SURVEY_PIXELS:
        pixel += 1
    scales: list[float] = []
    weights = []
    while not scales or pixel < WIDEST * extent:
        factors = factors_for(pixel, steps, image.shape)
        image, steps = shrink(image, factors.tolist()), steps * factors
        for sigma in np.multiply(OCTAVE, pixel):
            scales.append(sigma)
            weights.append(_evidence(smooth(image, sigma, steps), sigma, steps))
        pixel *= 2
    sigmas, evidence = np.array(scales), np.array(weights).T
    totals = np.sqrt((evidence**2).sum(axis=1))
    side = int(totals.argmax()) if bright is None else int(not bright)
    if not totals[side]:
        return Survey(side == 0, float(sigmas[0]), 0.0, 0.5)
    scale = np.exp(np.average(np.log(sigmas), weights=evidence[side] ** 2 * sigmas))
    return Survey(side == 0, float(scale), float(totals[side]), float(totals[side] / totals.sum()))


def factors_for(pixel: float, steps: Steps, shape: tuple[int, ...]) -> NDArray[np.int64]:
    """Return by how much to shrink each axis for pixels of at most this size."""
    return np.minimum(pixel / steps + 1e-6, np.divide(shape, 4)).astype(np.int64).clip(1)


def _evidence(smoothed: Grey, sigma: float, steps: Steps) -> tuple[float, float]:
    """Return the evidence for bright and for dark tubes at one scale."""
    bends = curvatures(smoothed, sigma, steps)
    if smoothed.ndim == 2:
        opposite = (-bends[1], -bends[0], bends[2])
    else:
        opposite = tuple(curvatures(-smoothed, sigma, steps))
    # A step's flank bends too, but it also slopes; a spot bends along the tube as well.
    # Far out on a flank the bend outlasts the slope, so the steepest slope nearby counts too.
    slope = np.maximum(bends[2], FLANK * greatest_near(bends[2], window(5 * sigma, steps)))
    ridges = [across - np.abs(along) / 2 - slope for across, along, _ in (bends, opposite)]
    for ridge in ridges:  # a mere slope seems to bend where the image ends
        ridge[..., [0, -1]] = ridge[..., [0, -1], :] = 0
    noise = noise_of(np.minimum(np.abs(bends[1]), np.abs(opposite[1])), np.maximum(*ridges))
    cell = np.prod(np.minimum(steps / sigma, 1))
    found = []
    for ridge in ridges:
        raised = ridge > SIGNIFICANT * noise
        piece = ndimage.label(raised, np.ones((3,) * ridge.ndim))[0][raised]
        length = np.bincount(piece) * cell
        height = np.bincount(piece, np.log(ridge[raised] / (SIGNIFICANT * noise))) * cell
        found.append(float((height * (1 - SHORTEST / length.clip(SHORTEST))).sum()))
    return found[0], found[1]
