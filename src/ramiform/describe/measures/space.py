"""How a tree fills space: its fractal dimension and its densities.

All is measured along the tree's own principal axes, so none of it changes when the tree is turned.
"""

import numpy as np

from ramiform.describe.measures.cable import Cable
from ramiform.kernel import kernel
from ramiform.tree.tree import Bools, Floats, Ints

BOXES = np.array([4, 8, 16, 32, 64])  # along the tree's longest side
SAMPLES_PER_BOX = 2
MOST_CORNERS = 4096
SLIVER = 1e-7  # of the hull so far; a triangle this small is not refined further
FLAT = 1e-6  # a spread under this share of the largest is none


def space_filling(cable: Cable) -> dict[str, Floats]:
    """Return each tree's fractal dimension, hull area and ellipsoid volume."""
    parent, offsets, n = cable.forest.parent, cable.forest.offsets, len(cable.forest)
    covariance = np.zeros((n, 3, 3))
    _covariances(parent, offsets, cable.xyz, covariance)
    variances, axes = np.linalg.eigh(np.nan_to_num(covariance))
    spread = np.sqrt(variances.clip(0))[:, ::-1]
    spread = np.where(spread > FLAT * spread[:, :1], spread, np.nan)

    counts, area = np.full((n, len(BOXES)), np.nan), np.full(n, np.nan)
    _fill(
        parent, offsets, cable.xyz, np.ascontiguousarray(axes[:, :, ::-1]), ~np.isnan(spread[:, 0]),
        np.empty((int(np.diff(offsets).max()), 3)), np.zeros(int(BOXES[-1]) ** 3, np.int32),
        np.empty((MOST_CORNERS, 2), np.int64), counts, area,
    )  # fmt: skip
    sizes = np.log(BOXES) - np.log(BOXES).mean()
    return {
        "fractal_dimension": np.log(counts) @ sizes / (sizes @ sizes),
        "hull_area": np.where(np.isnan(spread[:, 1]), np.nan, area),
        # A solid ellipsoid's half-axis is √5 times its standard deviation.
        "ellipsoid_volume": 4 / 3 * np.pi * 5**1.5 * spread.prod(axis=1),
    }


@kernel
def _covariances(parent: Ints, offsets: Ints, xyz: Floats, out: Floats) -> None:
    """Find the covariance of positions spread evenly along each tree's edges."""
    moments = np.empty((3, 3))
    near, far, centre = moments[0], moments[1], moments[2]
    for tree in range(len(offsets) - 1):
        root, total = offsets[tree], 0.0
        centre[0] = centre[1] = centre[2] = 0.0
        for i in range(root + 1, offsets[tree + 1]):
            square = 0.0
            for a in range(3):
                near[a], far[a] = xyz[root + parent[i], a] - xyz[root, a], xyz[i, a] - xyz[root, a]
                square += (far[a] - near[a]) ** 2
            edge = np.sqrt(square)
            total += edge
            for a in range(3):
                centre[a] += edge * (near[a] + far[a]) / 2
                for b in range(a + 1):
                    both = near[a] * (2 * near[b] + far[b]) + far[a] * (2 * far[b] + near[b])
                    out[tree, a, b] += edge * both / 6
        for a in range(3):
            for b in range(a + 1):
                out[tree, a, b] = (out[tree, a, b] - centre[a] * centre[b] / total) / total
                out[tree, b, a] = out[tree, a, b]


@kernel
def _fill(
    parent: Ints,
    offsets: Ints,
    xyz: Floats,
    axes: Floats,
    has_extent: Bools,
    turned: Floats,
    stamps: Ints,
    sides: Ints,
    counts: Floats,
    area: Floats,
) -> None:
    half = np.empty(3)
    for tree in range(len(offsets) - 1):
        if not has_extent[tree]:
            continue
        root, n = offsets[tree], offsets[tree + 1] - offsets[tree]
        for a in range(3):
            low = high = 0.0
            for i in range(n):
                value = 0.0
                for b in range(3):
                    value += (xyz[root + i, b] - xyz[root, b]) * axes[tree, b, a]
                turned[i, a], low, high = value, min(low, value), max(high, value)
            half[a] = (high - low) / 2
            for i in range(n):
                turned[i, a] -= (high + low) / 2
        area[tree] = _hull_area(turned, n, sides)
        for k in range(len(BOXES)):
            stamp = 1 + tree * len(BOXES) + k
            counts[tree, k] = _count_boxes(parent, root, turned, n, half, BOXES[k], stamps, stamp)


@kernel
def _count_boxes(
    parent: Ints, root: int, at: Floats, n: int, half: Floats, most: int, stamps: Ints, stamp: int
) -> int:
    """Count the boxes that the edges enter, in a grid that is centred on the tree."""
    scale = most / (2 * max(half[0], half[1], half[2]) * (1 + 1e-6))
    # Each side gets the fewest boxes that cover it, so a flat tree lies within one layer.
    nx, ny, nz = (
        np.floor(2 * half[0] * scale + 1e-7) + 1,
        np.floor(2 * half[1] * scale + 1e-7) + 1,
        np.floor(2 * half[2] * scale + 1e-7) + 1,
    )
    count = 0
    for i in range(1, n):
        up = parent[root + i]
        x, y, z = at[up, 0] * scale + nx / 2, at[up, 1] * scale + ny / 2, at[up, 2] * scale + nz / 2
        dx = (at[i, 0] - at[up, 0]) * scale
        dy = (at[i, 1] - at[up, 1]) * scale
        dz = (at[i, 2] - at[up, 2]) * scale
        steps = int(SAMPLES_PER_BOX * np.sqrt(dx * dx + dy * dy + dz * dz)) + 1
        for step in range(steps):
            t = (step + 0.5) / steps
            box = (int(z + t * dz) * most + int(y + t * dy)) * most + int(x + t * dx)
            count += stamps[box] != stamp
            stamps[box] = stamp
    return count


@kernel
def _hull_area(at: Floats, n: int, sides: Ints) -> float:
    """Return the convex hull's area: push each side out to the farthest point beyond it."""
    left = right = 0
    for i in range(n):
        left = i if at[i, 0] < at[left, 0] else left
        right = i if at[i, 0] > at[right, 0] else right
    sides[0, 0], sides[0, 1], sides[1, 0], sides[1, 1] = left, right, right, left
    waiting, twice = 2, 0.0
    while waiting:
        waiting -= 1
        a, b = sides[waiting, 0], sides[waiting, 1]
        dx, dy = at[b, 0] - at[a, 0], at[b, 1] - at[a, 1]
        largest, farthest = 0.0, a
        for i in range(n):
            triangle = dx * (at[i, 1] - at[a, 1]) - dy * (at[i, 0] - at[a, 0])
            if triangle > largest:
                largest, farthest = triangle, i
        twice += largest
        if largest > SLIVER * twice and waiting + 2 <= len(sides):
            sides[waiting, 1] = sides[waiting + 1, 0] = farthest
            sides[waiting + 1, 1] = b
            waiting += 2
    return twice / 2
