"""Evidence in a stack: the network says where tubes run in each slab, and the light how deep."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ramiform.trace.segment.bands import Grey
from ramiform.trace.segment.linking import FAINTEST, SURE
from ramiform.trace.segment.network import Head, evidence_in
from ramiform.trace.segment.window import Window

# Lengths are in working pixels.
SLAB = 48.0  # neighbouring slabs overlap by half
NEARLY_CUBIC = 1.6  # with slices closer than this, slabs are cut along every axis
BLUR = 1.3
BACKGROUND = 31  # anything wider is background
NEAR = (4.5, 1.0, 1.0)  # along z, y and x, where a tube's peak is sought; light spreads most in z
EDGE = 0.6  # a tube ends where the light has fallen to this share of its peak
OUTSHONE = 0.3  # a peak below this share of the brightest in its line of sight is only its glow
NOISE_LEVELS = 6.0  # light that is this far above the noise can carry a bridge
LIT = 0.3  # the most that light alone speaks for a tube


def working_stack(stack: NDArray[Any], window: Window) -> Grey:
    starts = range(0, len(stack), window.stride)
    work = np.empty((len(starts), *window.size[::-1]), np.float32)
    for plane, start in zip(work, starts, strict=True):
        plane[:] = window.take(stack[start : start + window.stride].mean(axis=0, dtype=np.float32))
    return work


def tubes_in_stack(stack: Grey, depth: float, head: Head | None = None) -> tuple[Grey, Grey]:
    """Return the probability of a tube in each voxel, and the fainter traces that bridges follow.

    depth: the distance between slices.
    """
    steps = np.array([depth, 1, 1])
    light = ndimage.gaussian_filter(stack, BLUR / steps, truncate=2.5)
    peak = ndimage.maximum_filter(light, (2 * np.ceil(NEAR / steps) + 1).astype(int))
    tube, trace = np.zeros_like(stack), np.zeros_like(stack)
    for axis in range(3 if depth < NEARLY_CUBIC else 1):
        if axis and min(np.delete(stack.shape, axis)) < BACKGROUND:
            continue
        raw, *fields = (np.moveaxis(each, axis, 0) for each in (stack, light, peak, tube, trace))
        # A slab cuts a tube into scraps, which the view through all slices still shows as one.
        through = evidence_in(raw.max(axis=0), head).tube
        for slab in slabs(len(raw), steps[axis]):
            seen = evidence_in(raw[slab].max(axis=0), head).tube
            _lift(seen, slab, *fields)
        _lift(through, slice(None), *fields)
    return tube, trace


def slabs(n_slices: int, depth: float) -> list[slice]:
    half = max(round(SLAB / 2 / depth), 1)
    return [slice(start, start + 2 * half) for start in range(0, max(n_slices - half, 1), half)]


def _lift(seen: Grey, slab: slice, light: Grey, peak: Grey, tube: Grey, trace: Grey) -> None:
    """Give the tubes in one slab's projection to the voxels that light them."""
    if not (seen > SURE).any():
        return
    brightest = light[slab].max(axis=0)
    ground = ndimage.grey_opening(brightest, BACKGROUND)
    noise = max(float(np.median(brightest - ground)), 0.002 * float(np.ptp(brightest)), 1e-20)
    lit = (brightest - ground) / (NOISE_LEVELS * noise)
    rows, columns = np.nonzero((seen > FAINTEST) | (lit > 0.5))
    height, near = (
        field[slab][:, rows, columns] - ground[rows, columns] for field in (light, peak)
    )
    near = np.maximum(near, 1e-20)
    inside = (0.5 * (height.clip(0) / near / EDGE) ** 3).clip(0, 1)
    inside *= (0.5 * (near / near.max(axis=0) / OUTSHONE) ** 2).clip(0, 1)
    belief = seen[rows, columns] * inside
    faint = LIT * inside * (height / (NOISE_LEVELS * noise)).clip(0, 1) ** 2
    for field, values in ((tube, belief), (trace, np.maximum(belief, faint))):
        field[slab, rows, columns] = np.maximum(field[slab, rows, columns], values)
