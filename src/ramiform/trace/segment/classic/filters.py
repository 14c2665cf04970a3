"""Local filters that answer to tubes, in 2-D and 3-D, at any voxel shape."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ramiform.kernel import kernel

Grey = NDArray[np.float32]
Steps = NDArray[np.float64]  # a pixel's size along each array axis
BLOCKS = 6  # along the longest side, for measuring noise
SAMPLE = 50_000  # pixels from which a median or a quantile is taken


def smooth(image: Grey, sigma: float, steps: Steps) -> Grey:
    return ndimage.gaussian_filter(image, sigma / steps, mode="nearest", truncate=3)


def window(width: float, steps: Steps) -> list[int]:
    """Return the odd number of pixels that spans ``width`` along each axis."""
    return [int(width / step) | 1 for step in steps]


def greatest_near(values: NDArray[Any], size: Sequence[int]) -> NDArray[Any]:
    """Return the maximum within a box of odd sides around each pixel."""
    edges = [(n // 2, n // 2) for n in size]
    return _slide(np.pad(values, edges, mode="edge"), size, np.maximum)


def _slide(values: NDArray[Any], size: Sequence[int], extreme: np.ufunc) -> NDArray[Any]:
    """Return the extreme of each box that fits. Doubling the reach beats SciPy's filter."""
    for axis, length in enumerate(size):
        before, reach = (slice(None),) * axis, 1
        while step := min(reach, length - reach):
            values = extreme(values[*before, :-step], values[*before, step:])
            reach += step
    return values


def background(image: Grey, width: float, steps: Steps) -> Grey:
    """Return the image without whatever is bright and narrower than ``width``. Edges stay.

    The image is continued outwards first, or a sliver of collimator would pass for a tube.
    """
    size = window(width, steps)
    padded = np.pad(image, [(n - 1, n - 1) for n in size], mode="edge")
    return _slide(_slide(padded, size, np.minimum), size, np.maximum)


def coarse_background(image: Grey, width: float, steps: Steps) -> Grey:
    """Return :func:`background` from a sparse grid of pixels, for a very large ``width``."""
    strides = (width / 32 / steps).astype(int).clip(1)
    sparse = image[tuple(slice(None, None, stride) for stride in strides)]
    behind = background(sparse, width, steps * strides)
    for axis, stride in enumerate(strides):
        behind = behind.take(np.arange(image.shape[axis]) // stride, axis)
    return np.minimum(behind, image)


def shrink(image: NDArray[Any], factors: Sequence[int]) -> Grey:
    """Average blocks of pixels; a partial block at the far edge is left out."""
    for axis, factor in enumerate(factors):
        if factor > 1:
            along = np.moveaxis(image, axis, 0)
            end = len(along) // factor * factor
            total = along[0:end:factor].astype(np.float32)
            for start in range(1, factor):
                total += along[start:end:factor]
            image = np.moveaxis(total / np.float32(factor), 0, axis)
    return np.ascontiguousarray(image, np.float32)


def enlarged_mask(margin: Grey, factors: Sequence[int], shape: Sequence[int]) -> NDArray[np.bool_]:
    """Undo :func:`shrink` by linear interpolation, and return where the result is positive."""
    if max(factors) == 1:
        return margin > 0
    places = [(np.arange(n) + 0.5) / factor - 0.5 for n, factor in zip(shape, factors, strict=True)]
    mask = np.empty(shape, bool)
    rows = max(2**22 // int(np.prod(shape[1:])), 1)  # a little at a time, to save memory
    for start in range(0, shape[0], rows):
        part = margin
        for axis, at in enumerate([places[0][start : start + rows], *places[1:]]):
            at = at.clip(0, margin.shape[axis] - 1)
            low = at.astype(int)
            weight = (at - low).astype(np.float32).reshape(-1, *[1] * (margin.ndim - axis - 1))
            below = part.take(low, axis)
            part = below + weight * (part.take(low + 1, axis, mode="clip") - below)
        mask[start : start + rows] = part > 0
    return mask


def sample(values: NDArray[Any]) -> NDArray[Any]:
    """Return evenly spread pixels, the same ones for every image of this shape."""
    step = max(round((values.size / SAMPLE) ** (1 / values.ndim)), 1)
    return values[(slice(step // 2, None, step),) * values.ndim].ravel()


def noise_of(along: Grey, ridge: Grey) -> float:
    """Return the typical size of ``along`` in the parts of the image that hold the ridges.

    Tubes hardly bend along themselves, so this measures noise and texture, even among them. Blocks
    count by their ridges, which leaves out air, collimators and padding.
    """
    step = max(round((along.size / SAMPLE) ** (1 / along.ndim)), 1)
    along, ridge = (values[(slice(None, None, step),) * along.ndim] for values in (along, ridge))
    counts = [max(n * BLOCKS // max(along.shape), 1) for n in along.shape]
    sizes = [n // count for n, count in zip(along.shape, counts, strict=True)]

    def blocks(values: Grey) -> Grey:
        whole = values[tuple(slice(c * s) for c, s in zip(counts, sizes, strict=True))]
        split = whole.reshape([n for pair in zip(counts, sizes, strict=True) for n in pair])
        order = [*range(0, split.ndim, 2), *range(1, split.ndim, 2)]
        return split.transpose(order).reshape(np.prod(counts), -1)

    rank = int(0.7 * (np.prod(sizes) - 1))
    levels = np.partition(np.abs(blocks(along)), rank, axis=1)[:, rank]
    weights = blocks(ridge).clip(0).sum(axis=1)
    # Even a drawing with no noise at all needs a level.
    return max(weighted_median(levels, weights), 0.01 * float(ridge.max()), 1e-30)


def weighted_median(values: NDArray[Any], weights: NDArray[Any]) -> float:
    order = np.argsort(values)
    total = np.cumsum(weights[order], dtype=float)
    return float(values[order[np.searchsorted(total, total[-1] / 2)]]) if len(order) else 0.0


def curvatures(smoothed: Grey, sigma: float, steps: Steps) -> Grey:
    """Return (3, *shape): across, along and slope, each scaled by ``sigma`` to grey levels.

    On a bright tube the image bends down across it (``across`` > 0) and hardly along it. In 3-D
    ``across`` is the mean of the two strongest bends, and at most twice the weaker, so that
    sheets do not count.
    """
    out = np.empty((3, *smoothed.shape), np.float32)
    padded = np.pad(smoothed, 1, mode="edge")
    (_bends_2d if smoothed.ndim == 2 else _bends_3d)(padded, sigma / steps, out)
    return out


@kernel
def _bends_2d(f: Grey, scale: Steps, out: Grey) -> None:
    sy, sx = np.float32(scale[0]), np.float32(scale[1])
    half = np.float32(0.5)
    for y in range(out.shape[1]):
        above, row, below = f[y], f[y + 1], f[y + 2]
        for x in range(out.shape[2]):
            twice = row[x + 1] + row[x + 1]
            xx = (twice - row[x] - row[x + 2]) * sx * sx
            yy = (twice - above[x + 1] - below[x + 1]) * sy * sy
            xy = (above[x] + below[x + 2] - above[x + 2] - below[x]) * sx * sy * half * half
            mean, gap = (xx + yy) * half, (xx - yy) * half
            gap = np.sqrt(gap * gap + xy * xy)
            dx, dy = (row[x + 2] - row[x]) * sx, (below[x + 1] - above[x + 1]) * sy
            out[0, y, x] = mean + gap
            out[1, y, x] = mean - gap
            out[2, y, x] = np.sqrt(dx * dx + dy * dy) * half


@kernel
def _bends_3d(f: Grey, scale: Steps, out: Grey) -> None:
    sz, sy, sx = scale[0], scale[1], scale[2]
    for z in range(out.shape[1]):
        back, mid, front = f[z], f[z + 1], f[z + 2]
        for y in range(1, out.shape[2] + 1):
            for x in range(1, out.shape[3] + 1):
                twice = 2.0 * mid[y, x]
                xx = (twice - mid[y, x - 1] - mid[y, x + 1]) * sx * sx
                yy = (twice - mid[y - 1, x] - mid[y + 1, x]) * sy * sy
                zz = (twice - back[y, x] - front[y, x]) * sz * sz
                xy = mid[y - 1, x + 1] + mid[y + 1, x - 1] - mid[y - 1, x - 1] - mid[y + 1, x + 1]
                xz = back[y, x + 1] + front[y, x - 1] - back[y, x - 1] - front[y, x + 1]
                yz = back[y + 1, x] + front[y - 1, x] - back[y - 1, x] - front[y + 1, x]
                xy, xz, yz = xy * sx * sy / 4, xz * sx * sz / 4, yz * sy * sz / 4
                # The eigenvalues of a symmetric 3 x 3 matrix, by the trigonometric formula.
                mean = (xx + yy + zz) / 3
                xx, yy, zz = xx - mean, yy - mean, zz - mean
                p = np.sqrt((xx * xx + yy * yy + zz * zz) / 6 + (xy * xy + xz * xz + yz * yz) / 3)
                det = xx * (yy * zz - yz * yz) - xy * (xy * zz - yz * xz) + xz * (xy * yz - yy * xz)
                cosine = det / (2 * p * p * p + 1e-300)
                cosine = np.cos(np.arccos(cosine if abs(cosine) < 1 else np.sign(cosine)) / 3)
                turn = np.sqrt(3 * abs(1 - cosine * cosine))
                first, second = mean + 2 * p * cosine, mean + p * (turn - cosine)
                both = (first + second) / 2
                dx, dy = (mid[y, x + 1] - mid[y, x - 1]) * sx, (mid[y + 1, x] - mid[y - 1, x]) * sy
                dz = (front[y, x] - back[y, x]) * sz
                out[0, z, y - 1, x - 1] = both if both < 2 * second else 2 * second
                out[1, z, y - 1, x - 1] = mean - p * (turn + cosine)
                out[2, z, y - 1, x - 1] = np.sqrt(dx * dx + dy * dy + dz * dz) / 2
