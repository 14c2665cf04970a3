"""Evidence in a stack: the network says where tubes run in each slab, and the light how deep."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ramiform.trace.segment.bands import Grey
from ramiform.trace.segment.linking import FAINTEST
from ramiform.trace.segment.network import Head, evidence_in
from ramiform.trace.segment.window import Window

SLAB = 48.0  # working pixels; neighbouring slabs overlap by half
NEARLY_CUBIC = 1.6  # with slices closer than this, in pixels, slabs are cut along every axis
BLUR = 0.9
BACKGROUND = 31  # anything wider than this many pixels is background
EDGE = 0.5  # a tube ends where the light has fallen to this share of its peak
NEAR = 2.5  # pixels within which that peak is looked for


def working_stack(stack: NDArray[Any], window: Window) -> Grey:
    starts = range(0, len(stack), window.stride)
    work = np.empty((len(starts), *window.size[::-1]), np.float32)
    for plane, start in zip(work, starts, strict=True):
        plane[:] = window.take(stack[start : start + window.stride].mean(axis=0, dtype=np.float32))
    return work


def tubes_in_stack(stack: Grey, depth: float, head: Head | None = None) -> Grey:
    """Return the probability of a tube in each voxel; slices are ``depth`` pixels apart."""
    steps = np.array([depth, 1, 1])
    smooth = ndimage.gaussian_filter(stack, BLUR / steps, truncate=2.5)
    tube = np.zeros_like(stack)
    for axis in range(3 if depth < NEARLY_CUBIC else 1):
        if axis and min(np.delete(stack.shape, axis)) < BACKGROUND:
            continue
        raw, smoothed, found = (np.moveaxis(each, axis, 0) for each in (stack, smooth, tube))
        reach = np.ceil(NEAR / np.append(steps[axis], np.delete(steps, axis))).astype(int)
        for slab in slabs(len(raw), steps[axis]):
            seen = evidence_in(raw[slab].max(axis=0), head).tube
            _lift(seen, smoothed, slab, reach.tolist(), found)
    return tube


def slabs(n_slices: int, depth: float) -> list[slice]:
    half = max(round(SLAB / 2 / depth), 1)
    return [slice(start, start + 2 * half) for start in range(0, max(n_slices - half, 1), half)]


def _lift(seen: Grey, smooth: Grey, slab: slice, reach: list[int], tube: Grey) -> None:
    """Give the tubes in one slab's projection to the voxels that light them."""
    rows, columns = np.nonzero(seen > FAINTEST)
    if not (seen > 0.5).any():
        return
    # The slices just beyond count too, or the glow of a tube out there would pass for one.
    wider = slice(max(slab.start - 2 * reach[0], 0), slab.stop + 2 * reach[0])
    brightest = smooth[wider].max(axis=0)
    ground = ndimage.grey_opening(brightest, BACKGROUND)[rows, columns]
    peak = ndimage.maximum_filter(brightest, [2 * r + 1 for r in reach[1:]])[rows, columns]
    share = (smooth[slab][:, rows, columns] - ground) / np.maximum(peak - ground, 1e-20)
    belief = seen[rows, columns] * (0.5 * (share.clip(0) / EDGE) ** 2).clip(0, 1)
    tube[slab, rows, columns] = np.maximum(tube[slab, rows, columns], belief)
