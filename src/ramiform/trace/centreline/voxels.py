"""A mask's foreground as a sorted list of voxels, so that work grows with it and not the image."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ramiform.kernel import kernel
from ramiform.tree.tree import Bools, Floats, Ints

Grid = NDArray[np.uint8]
FAR = 1e30
PINHOLE = 0.25  # a 2-D hole is filled if it is at most this share of the vessel's width across


@dataclass(frozen=True, eq=False)
class Voxels:
    """The foreground inside its bounding box, which has a margin of one background voxel.

    keys: (n,) ascending flat indices into the box.
    grid: the flat box, 1 on the foreground. Pages that hold none are never touched.
    strides: (2,) or (3,) steps of the flat index along x, y and, in a volume, z.
    corner: the image position of the box's first voxel, along the same axes.
    shape: the size of the image, along the same axes.
    """

    keys: Ints
    grid: Grid
    strides: Ints
    corner: Ints
    shape: Ints

    @classmethod
    def of(cls, mask: Bools) -> "Voxels":
        """Take the foreground of a [y, x] or [z, y, x] mask that has some."""
        if mask.flags.f_contiguous and not mask.flags.c_contiguous:  # search it without a copy
            axes = np.unravel_index(np.flatnonzero(mask.T), mask.shape[::-1])
        else:
            axes = np.unravel_index(np.flatnonzero(mask), mask.shape)[::-1]
        corner = np.array([axis.min() - 1 for axis in axes])
        sizes = np.cumprod(np.array([axis.max() + 2 for axis in axes]) - corner)
        strides = np.append(1, sizes[:-1])
        keys = np.full(len(axes[0]), -(corner @ strides))
        for axis, stride in zip(axes, strides, strict=True):
            keys += axis * stride
        keys.sort(kind="stable")
        grid = np.zeros(sizes[-1], np.uint8)
        grid[keys] = 1
        return cls(keys, grid, strides, corner, np.array(mask.shape[::-1]))

    def positions(self, keys: Ints) -> Floats:
        """Return the (n, 3) image positions of some keys, as x, y, z."""
        xyz = np.zeros((len(keys), 3))
        for axis in reversed(range(len(self.strides))):
            index, keys = np.divmod(keys, self.strides[axis])
            xyz[:, axis] = index + self.corner[axis]
        return xyz


def fill_holes(voxels: Voxels) -> tuple[Voxels, int]:
    """Fill every cavity of a volume, or the pinholes of a picture; also return their number.

    Larger holes in a picture stay: they lie between vessels that cross.
    """
    keys = voxels.keys
    breaks = np.flatnonzero(np.diff(keys) > 1)
    start = np.append(0, keys[np.append(breaks, -1)] + 1)
    stop = np.concatenate([keys[:1], keys[breaks + 1], [len(voxels.grid)]])
    # Runs of background in flat order: one that spans two rows has passed through the margin.
    outside = start // voxels.strides[1] != stop // voxels.strides[1]
    region = _join_runs(start, stop, outside, voxels.strides)
    if len(voxels.strides) == 2:
        area = np.bincount(region, stop - start)
        holes = np.flatnonzero(area)[1:]
        wall = _wall_thickness(voxels.grid, start[holes], voxels.strides)
        region[np.isin(region, holes[area[holes] > (PINHOLE * wall) ** 2])] = 0
    runs = np.flatnonzero(region)
    if not len(runs):
        return voxels, 0
    added = ranges(start[runs], stop[runs] - start[runs])
    voxels.grid[added] = 1
    keys = np.insert(keys, np.searchsorted(keys, added), added)
    return replace(voxels, keys=keys), len(np.unique(region[runs]))


def ranges(start: Ints, count: Ints) -> Ints:
    """Return ``arange(start[i], start[i] + count[i])`` for each i, joined."""
    return np.repeat(start - np.cumsum(count) + count, count) + np.arange(count.sum())


def depths(voxels: Voxels, spacing: Floats) -> Floats:
    """Return each voxel's exact distance to the nearest background voxel of the image.

    Beyond the image is not background, so a vessel that leaves it keeps its axis to the edge.
    """
    squared = np.full(len(voxels.keys), FAR, np.float32)
    following = np.empty(len(voxels.keys), np.int32)
    sizes = np.append(voxels.strides[1:], len(voxels.grid)) // voxels.strides
    for axis, (stride, size) in enumerate(zip(voxels.strides, sizes, strict=True)):
        position = voxels.corner[axis] + np.arange(size)
        beyond = np.where((position < 0) | (position >= voxels.shape[axis]), FAR, 0)
        _link_along(voxels.keys, stride, following)
        _lower_envelopes(
            voxels.keys, voxels.grid, stride, spacing[axis] ** 2, following, beyond, squared
        )
    return np.sqrt(squared, out=squared)


@kernel
def _join_runs(start: Ints, stop: Ints, outside: Bools, strides: Ints) -> Ints:
    """Label each run with the first run of its connected region; the outside is region 0."""
    n = len(start)
    region = np.empty(n, np.int64)
    for i in range(n):
        region[i] = 0 if outside[i] else i
    for axis in range(1, len(strides)):
        first = 0
        for i in range(n):
            while first < n and stop[first] <= start[i] + strides[axis]:
                first += 1
            j = first
            while j < n and start[j] < stop[i] + strides[axis]:
                a, b = i, j
                while region[a] != a:
                    region[a] = region[region[a]]
                    a = region[a]
                while region[b] != b:
                    region[b] = region[region[b]]
                    b = region[b]
                region[max(a, b)] = min(a, b)
                j += 1
    for i in range(n):
        region[i] = region[region[i]]
    return region


@kernel
def _wall_thickness(grid: Grid, holes: Ints, strides: Ints) -> Ints:
    """Return the foreground met on both sides of each hole, along the axis that has least."""
    wall = np.empty(len(holes), np.int64)
    for i in range(len(holes)):
        wall[i] = len(grid)
        for stride in strides:
            count = 0
            for step in (stride, -stride):
                key = holes[i]
                while not grid[key]:
                    key += step
                while grid[key]:
                    key += step
                    count += 1
            wall[i] = min(wall[i], count)
    return wall


@kernel
def _link_along(keys: Ints, stride: int, following: Ints) -> None:
    """Find each voxel's successor along an axis (-1 for none)."""
    j = 0
    for i in range(len(keys)):
        while j < len(keys) - 1 and keys[j] < keys[i] + stride:
            j += 1
        following[i] = j if keys[j] == keys[i] + stride else -1


@kernel
def _lower_envelopes(
    keys: Ints, grid: Grid, stride: int, weight: float, following: Ints, beyond: Floats,
    squared: Floats,
) -> None:  # fmt: skip
    """One axis of Felzenszwalb and Huttenlocher's transform, on each run of foreground."""
    place, height, since = np.empty(len(beyond)), np.empty(len(beyond)), np.empty(len(beyond))
    for first in range(len(keys)):
        if grid[keys[first] - stride]:
            continue
        before = keys[first] // stride % len(beyond) - 1
        place[0], height[0], since[0] = 0.0, beyond[before], -np.inf
        top, x, i = 0, 0.0, first
        while True:
            x += 1
            value = squared[i] / weight if i >= 0 else beyond[before + int(x)]
            while True:
                meet = ((value - height[top]) / (x - place[top]) + x + place[top]) / 2
                if meet > since[top]:
                    break
                top -= 1
            top += 1
            place[top], height[top], since[top] = x, value, meet
            if i < 0:
                break
            i = following[i]
        k, x, i = 0, 1.0, first
        while i >= 0:
            while k < top and since[k + 1] < x:
                k += 1
            squared[i] = weight * (height[k] + (x - place[k]) * (x - place[k]))
            x += 1
            i = following[i]
