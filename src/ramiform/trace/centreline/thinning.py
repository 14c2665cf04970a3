"""Thin a foreground to curves one voxel wide, keeping every piece, loop and tip."""

from itertools import product

import numpy as np

from ramiform.kernel import kernel
from ramiform.trace.centreline.voxels import Grid, Voxels
from ramiform.tree.tree import Floats, Ints

# A 3 x 3 x 3 neighbourhood is 27 bits: bit x + 3y + 9z.
_CELLS = [(x + 3 * y + 9 * z, x, y, z) for z, y, x in product(range(3), repeat=3)]
_AWAY = {bit: abs(x - 1) + abs(y - 1) + abs(z - 1) for bit, x, y, z in _CELLS}
FACES = sum(1 << bit for bit, away in _AWAY.items() if away == 1)
FACES_AND_EDGES = sum(1 << bit for bit, away in _AWAY.items() if away in (1, 2))
NOT_LEFT = sum(1 << bit for bit, x, _, _ in _CELLS if x > 0)
NOT_TOP = sum(1 << bit for bit, _, y, _ in _CELLS if y > 0)

RESTING, ACTIVE = 2, 3  # grid values of voxels whose depth has been reached


def thin(voxels: Voxels, depth: Floats, step: float) -> Ints:
    """Return the indices of the centreline's voxels, peeling layers ``step`` thick by depth."""
    layer = np.minimum(depth / step + 1e-3, 65535).astype(np.uint16)
    order = voxels.keys[np.argsort(layer, kind="stable")]
    offsets, bits = _neighbours(voxels.strides)
    sides = np.column_stack([voxels.strides, -voxels.strides])[::-1].ravel()
    _peel(voxels.grid, order, np.cumsum(np.bincount(layer)), np.append(sides, 0), offsets, bits)
    kept = np.flatnonzero(voxels.grid[voxels.keys])
    voxels.grid[voxels.keys] = 1
    return kept


def touching(keys: Ints, strides: Ints) -> Ints:
    """Return the (m, 2) pairs of indices into ascending ``keys`` that are neighbours."""
    offsets = _neighbours(strides)[0]
    wanted = keys + offsets[offsets > 0, None]
    found = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
    offset, first = np.nonzero(keys[found] == wanted)
    return np.column_stack([first, found[offset, first]])


def _neighbours(strides: Ints) -> tuple[Ints, Ints]:
    """Return each neighbour's flat offset and its bit."""
    cells = np.array([c for c in _CELLS if c[0] != 13 and (len(strides) == 3 or c[3] == 1)])
    return (cells[:, 1 : 1 + len(strides)] - 1) @ strides, 1 << cells[:, 0]


@kernel
def is_simple(around: int) -> bool:
    """Say whether removing a voxel with these neighbours changes no piece, loop or cavity."""
    reached, before = around & -around, 0
    while reached != before:
        before = reached
        reached |= (reached << 1) & NOT_LEFT | (reached & NOT_LEFT) >> 1
        reached |= (reached << 3) & NOT_TOP | (reached & NOT_TOP) >> 3
        reached = (reached | reached << 9 | reached >> 9) & around
    faces = ~around & FACES
    if around == 0 or reached != around or faces == 0:
        return False
    reached, before = faces & -faces, 0
    while reached != before:
        before = reached
        reached |= (before << 1) & NOT_LEFT | (before & NOT_LEFT) >> 1
        reached |= (before << 3) & NOT_TOP | (before & NOT_TOP) >> 3
        reached = (reached | before << 9 | before >> 9) & ~around & FACES_AND_EDGES
    return faces & ~reached == 0


@kernel
def _peel(grid: Grid, order: Ints, ends: Ints, sides: Ints, offsets: Ints, bits: Ints) -> None:
    active = np.empty(len(order), np.int64)
    exposed = np.empty(len(order), np.int64)
    done = 0
    for end in ends:
        n = 0
        for i in range(done, end):
            active[n] = order[i]
            grid[order[i]] = ACTIVE
            n += 1
        done = end
        while n:
            removed = False
            for side in sides:
                if side == 0 and removed:
                    break
                # Taking only voxels that have another behind them stops a thin ribbon from
                # unravelling along its length. The last side, 0, takes what is then left.
                m = waiting = 0
                for i in range(n):
                    key = active[i]
                    if side == 0 or (grid[key + side] == 0 and grid[key - side] != 0):
                        exposed[m] = key
                        m += 1
                    else:
                        active[waiting] = key
                        waiting += 1
                n = waiting
                for i in range(m):
                    key = exposed[i]
                    around = 0
                    for k in range(len(offsets)):
                        around |= bits[k] * (grid[key + offsets[k]] != 0)
                    keep = not is_simple(around)
                    if around & (around - 1) == 0 and not keep:
                        # The end of a line stays; a lone voxel on a surface does not.
                        k = count = 0
                        while bits[k] != around:
                            k += 1
                        for offset in offsets:
                            count += grid[key + offsets[k] + offset] != 0
                        keep = count <= 2
                    if keep:
                        grid[key] = RESTING
                        continue
                    grid[key] = 0
                    removed = True
                    for offset in offsets:
                        if grid[key + offset] == RESTING:
                            grid[key + offset] = ACTIVE
                            active[n] = key + offset
                            n += 1
