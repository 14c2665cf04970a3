"""Measure the foreground across a centreline, by rays."""

import numpy as np

from ramiform.kernel import kernel
from ramiform.trace.centreline.graph import units
from ramiform.trace.centreline.voxels import Grid, Voxels
from ramiform.tree.tree import Floats, Ints


def widths(voxels: Voxels, spacing: Floats, xyz: Floats, along: Floats, limit: Floats) -> Floats:
    """Return chords through each position, square to ``along``: (1, n) in 2-D and (4, n) in 3-D.

    No ray is followed further than ``limit`` from its position.
    """
    n_axes = len(voxels.strides)
    across: list[Floats]
    if n_axes == 2:
        across = [along[:, [1, 0, 2]] * [1, -1, 0]]
    else:
        u = units(np.cross(along, np.eye(3)[np.abs(along).argmin(axis=1)]))
        v = np.cross(along, u)
        across = [u, v, (u + v) / np.sqrt(2), (u - v) / np.sqrt(2)]
    start = np.ascontiguousarray((xyz / spacing)[:, :n_axes] - voxels.corner + 0.5)
    chords = np.zeros((len(across), len(xyz)))
    for direction, total in zip(across, chords, strict=True):
        heading = np.ascontiguousarray((direction / spacing)[:, :n_axes])
        _cast_rays(voxels.grid, voxels.strides, start, heading, limit, total)
        _cast_rays(voxels.grid, voxels.strides, start, -heading, limit, total)
    return chords


@kernel
def _cast_rays(
    grid: Grid, strides: Ints, start: Floats, heading: Floats, limit: Floats, total: Floats
) -> None:
    """Add to ``total`` how far each ray runs, voxel by voxel, before it leaves the foreground."""
    wall = np.empty(len(strides))
    for i in range(len(start)):
        key = 0
        for k in range(len(strides)):
            cell = int(start[i, k])
            key += cell * strides[k]
            ahead = cell + (heading[i, k] > 0) - start[i, k]
            wall[k] = ahead / heading[i, k] if heading[i, k] != 0 else np.inf
        run = 0.0
        while grid[key] and run < limit[i]:
            k = 0
            for other in range(1, len(strides)):
                if wall[other] < wall[k]:
                    k = other
            run = wall[k]
            wall[k] += 1 / abs(heading[i, k])
            key += strides[k] if heading[i, k] > 0 else -strides[k]
        total[i] += min(run, limit[i])
