"""The one aligner: turn, mirror and move one set of points onto another.

Poses start from each way of lining up the principal axes, so they do not depend on how either set
is placed, and are improved by iterated closest points. It needs no SciPy, so that a search starts
quickly.
"""

from itertools import permutations, product
from typing import Any

import numpy as np

from ramiform.compare.slabs import BLOCK, MOST_POINTS, lowest_key
from ramiform.kernel import kernel
from ramiform.tree.tree import Floats, Ints

SAMPLED_POINTS = 200
# A stage has so many of the moving and of the fixed points, rounds, and poses to pass on.
STAGES = np.array([(SAMPLED_POINTS, SAMPLED_POINTS, 2, kept) for kept in (24, 12, 8)])
SLABS = 128  # the fixed points are sorted into these along z, their widest axis
FEW_BLOCKS = 16  # it is quicker to read them all than to choose among them
REACH = 1.001  # covers the bits of a distance that a key leaves out

Point = tuple[Any, Any, Any]
# Blocks of positions, their points' numbers, each slab's first slot, the lowest z, slabs per unit.
Slabs = tuple[Floats, Ints, Ints, float, float]


def about_x(degrees: float) -> Floats:
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return np.array([[1, 0, 0], [0, cos, sin], [0, -sin, cos]])


# A pose is (4, 3): a turn, and a shift in its last row. The x axis is a tree's thinnest.
_SWAPS = [np.eye(3)[:, o] * s for o in permutations(range(3)) for s in product((1, -1), repeat=3)]
SOLID_STARTS = np.eye(4, 3) @ _SWAPS
FLAT_STARTS = np.eye(4, 3) @ [about_x(a) * (1, 1, s) for a in range(0, 360, 15) for s in (1, -1)]


def best_poses(moving: Floats, fixed: Floats, stages: Ints, *, flat: bool) -> Floats:
    """Return the poses that outlast all stages, best first.

    Points are (3, n) float32, along their own axes. At most MOST_POINTS are fixed.
    """
    return _narrow(moving, fixed, stages, (FLAT_STARTS if flat else SOLID_STARTS).copy())


def likely_turns(moving: Floats, fixed: Floats) -> list[Floats]:
    """Return orthogonal (3, 3) M for which ``moving @ M`` may lie on ``fixed``, the best first.

    Both sets are (n, 3), centred on the origin and of unit size. Sets in the xy plane stay there.
    """
    in_plane = not (np.ptp(moving[:, 2]) or np.ptp(fixed[:, 2]))
    axes_moving, axes_fixed = _axes(moving, in_plane), _axes(fixed, in_plane)
    samples = _columns(_thinned(moving) @ axes_moving), _columns(_thinned(fixed) @ axes_fixed)
    poses = best_poses(*samples, STAGES, flat=in_plane)
    return list(axes_moving @ poses[:, :3] @ axes_fixed.T)


def fit_pose(moving: Floats, fixed: Floats, weight: Floats, start: Floats) -> tuple[Floats, Floats]:
    """Return the matrix and shift that best map paired points, mirrored if ``start`` is."""
    centres = [np.average(points, axis=0, weights=weight) for points in (moving, fixed)]
    moving, fixed = moving - centres[0], fixed - centres[1]
    sizes = [np.sqrt(np.average((p**2).sum(axis=1), weights=weight)) for p in (moving, fixed)]
    matrix = start
    if min(sizes) > 1e-9:
        pose = np.eye(4, 3) @ start / np.linalg.norm(start[0])
        pairs = _columns(moving / sizes[0]), _columns(fixed / sizes[1]), np.arange(len(fixed))
        for _ in range(2):  # the second removes the pull of the start
            _refit(*pairs, weight, pose)
        if np.linalg.det(pose[:3] @ start) > 0:
            matrix = pose[:3] * sizes[1] / sizes[0]
    return matrix, centres[1] - centres[0] @ matrix


def _axes(points: Floats, in_plane: bool) -> Floats:
    """Return the principal axes as columns, thinnest first, each pointing along the skew."""
    spread = points.T @ points
    spread[2, 2] -= in_plane  # so that z comes first even if the points lie on a line
    axes = np.linalg.eigh(spread)[1]
    axes *= np.where(((points @ axes) ** 3).sum(axis=0) < 0, -1, 1)
    if in_plane:
        axes[:, 0] = 0, 0, 1
    return axes


def _thinned(points: Floats) -> Floats:
    """Keep points spread evenly over the range of distances from the origin."""
    order = np.argsort((points**2).sum(axis=1).round(9), kind="stable")
    count = min(len(points), SAMPLED_POINTS)
    return points[order[np.linspace(0, len(points) - 1, count).astype(int)]]


def _columns(points: Floats) -> Floats:
    return np.ascontiguousarray(points.T, np.float32)


@kernel
def even_sample(points: Floats, most: int) -> Floats:
    """Return at most so many of (3, n) points, evenly spaced in their order."""
    total = points.shape[1]
    if total <= most:
        return points
    sample = np.empty((3, most), np.float32)
    for i in range(most):
        picked = (total // 2 + i * total) // most
        for axis in range(3):
            sample[axis, i] = points[axis, picked]
    return sample


@kernel
def _narrow(moving: Floats, fixed: Floats, stages: Ints, poses: Floats) -> Floats:
    for stage in stages:
        gaps = settle(even_sample(moving, stage[0]), even_sample(fixed, stage[1]), poses, stage[2])
        totals = np.empty(len(poses))
        for number in range(len(poses)):
            totals[number] = 0
            for gap in gaps[number]:
                totals[number] += gap if gap < np.inf else np.inf  # NaN would have no rank
        # Pass on the poses with the least gaps, best first. Counting is simplest for so few.
        kept = np.empty((stage[3], 4, 3))
        for number, total in enumerate(totals):
            rank = 0
            for other in range(len(totals)):
                rank += (totals[other] < total) | ((totals[other] == total) & (other < number))
            for row in range(4 if rank < len(kept) else 0):
                for axis in range(3):
                    kept[rank, row, axis] = poses[number, row, axis]
        poses = kept
    return poses


@kernel
def settle(moving: Floats, fixed: Floats, poses: Floats, rounds: int) -> Floats:
    """Improve ``poses`` in place by iterated closest points. Returns their (poses, points) gaps."""
    n = moving.shape[1]
    slabs = _slabs_of(fixed)
    gaps, weights, nearest = np.empty((len(poses), n)), np.empty(n), np.empty(n, np.int64)
    placed, spans = np.empty((3, n), np.float32), np.empty((2, n), np.int64)
    for number in range(len(poses)):
        pose, own = poses[number], gaps[number]
        for done in range(rounds + 1):
            for axis in range(3):
                a, b, c, shift = pose[0, axis], pose[1, axis], pose[2, axis], pose[3, axis]
                for i in range(n):
                    placed[axis, i] = moving[0, i] * a + moving[1, i] * b + moving[2, i] * c + shift
            _choose_blocks(placed, fixed, slabs, done > 0, nearest, spans)
            _find_nearest(placed, fixed, slabs, spans, nearest, own)
            if done < rounds:
                # Points that are far from their nearest count for little.
                usual = 1e-12
                for gap in own:
                    usual += gap * gap / (2 * n)
                for i in range(n):
                    weights[i] = 1 / (own[i] ** 2 + usual)
                _refit(moving, fixed, nearest, weights, pose)
    return gaps


@kernel
def _slab_at(z: float, lowest: float, density: float) -> Any:
    slab = (z - lowest) * density
    slab = slab if slab > 0 else 0.0  # also for NaN
    return np.uint64(np.int64(slab if slab < SLABS - 1 else SLABS - 1.0))


@kernel
def _slabs_of(points: Floats) -> Slabs:
    """Sort points by their slab, into blocks. The last block is filled up with the first point."""
    n = points.shape[1]
    low = high = np.float64(points[2, 0])
    for z in points[2]:
        low, high = z if z < low else low, z if z > high else high
    density = SLABS / (high - low + 1e-9)
    starts, slab = np.zeros(SLABS + 2, np.int64), np.empty(n, np.uint64)
    for i in range(n):
        slab[i] = _slab_at(np.float64(points[2, i]), low, density)
        starts[slab[i] + np.uint64(2)] += 1
    for i in range(1, len(starts)):
        starts[i] += starts[i - 1]
    numbers = np.zeros(-(-n // BLOCK) * BLOCK, np.int32)
    for i in range(n):  # this moves each slab's start down to its own index
        following = slab[i] + np.uint64(1)
        numbers[np.uint64(starts[following])] = i
        starts[following] += 1
    blocks = np.empty((len(numbers) // BLOCK, 3, BLOCK), np.float32)
    for block in range(len(blocks)):
        for lane in range(BLOCK):
            number = np.uint64(numbers[block * BLOCK + lane])
            for axis in range(3):
                blocks[block, axis, lane] = points[axis, number]
    return blocks, numbers, starts, low, density


@kernel
def _choose_blocks(
    placed: Floats, fixed: Floats, slabs: Slabs, warm: bool, nearest: Ints, spans: Ints
) -> None:
    """Fill ``spans`` with the run of blocks that must hold each placed point's nearest.

    Any fixed point bounds the gap: the nearest of the last round if ``warm``, or else of one block.
    """
    blocks, numbers, starts, low, density = slabs
    if len(blocks) <= FEW_BLOCKS:
        for i in range(len(nearest)):
            spans[0, i], spans[1, i] = 0, len(blocks)
        return
    for i in range(0 if warm else len(nearest)):
        place = placed[0, i], placed[1, i], placed[2, i]
        block = min(starts[_slab_at(np.float64(place[2]), low, density)] // BLOCK, len(blocks) - 1)
        nearest[i] = lowest_key(blocks, numbers, block, block + 1, place) & (MOST_POINTS - 1)
    for i in range(len(nearest)):
        j = np.uint64(nearest[i])
        x, y, z = fixed[0, j] - placed[0, i], fixed[1, j] - placed[1, i], fixed[2, j] - placed[2, i]
        reach = REACH * np.sqrt(x * x + y * y + z * z) + 1e-12
        spans[0, i] = starts[_slab_at(placed[2, i] - reach, low, density)] // BLOCK
        last = _slab_at(placed[2, i] + reach, low, density)
        spans[1, i] = (starts[last + np.uint64(1)] + BLOCK - 1) // BLOCK


@kernel
def _find_nearest(
    placed: Floats, fixed: Floats, slabs: Slabs, spans: Ints, nearest: Ints, gaps: Floats
) -> None:
    """Fill in each placed point's nearest fixed point, and the gap between them."""
    blocks, numbers = slabs[0], slabs[1]
    for i in range(len(gaps)):
        place = placed[0, i], placed[1, i], placed[2, i]
        key = lowest_key(blocks, numbers, spans[0, i], spans[1, i], place)
        nearest[i] = key & (MOST_POINTS - 1)
    for i in range(len(gaps)):
        j = np.uint64(nearest[i])
        x, y, z = fixed[0, j] - placed[0, i], fixed[1, j] - placed[1, i], fixed[2, j] - placed[2, i]
        gaps[i] = np.sqrt(x * x + y * y + z * z)


@kernel
def _refit(moving: Floats, fixed: Floats, nearest: Ints, weights: Floats, pose: Floats) -> None:
    """Set ``pose`` to lay each moving point on its nearest, by weighted least squares.

    Vectors are tuples, which stay in the processor's registers. The turn's rows are u, v and w.
    """
    total = 0.0
    start = end = u = v = w = (0.0, 0.0, 0.0)
    for i, weight in enumerate(weights):
        j = np.uint64(nearest[i])
        point = np.float64(moving[0, i]), np.float64(moving[1, i]), np.float64(moving[2, i])
        goal = np.float64(fixed[0, j]), np.float64(fixed[1, j]), np.float64(fixed[2, j])
        total += weight
        start, end = _plus(start, weight, point), _plus(end, weight, goal)
        u = _plus(u, weight * point[0], goal)
        v = _plus(v, weight * point[1], goal)
        w = _plus(w, weight * point[2], goal)
    start, end = _times(start, 1 / total), _times(end, 1 / total)
    # A trace of the old turn settles what flat or straight cable leaves open.
    u = _plus(_plus(_times(u, 1 / total), -start[0], end), 1e-3, pose[0])
    v = _plus(_plus(_times(v, 1 / total), -start[1], end), 1e-3, pose[1])
    w = _plus(_plus(_times(w, 1 / total), -start[2], end), 1e-3, pose[2])
    # The nearest orthogonal matrix, by Newton's iteration: the mean with the inverse transpose.
    for _ in range(16):
        across_u, across_v, across_w = _cross(v, w), _cross(w, u), _cross(u, v)
        volume = u[0] * across_u[0] + u[1] * across_u[1] + u[2] * across_u[2]
        if abs(volume) < 1e-30:
            return
        u = _plus(_times(u, 0.5), 0.5 / volume, across_u)
        v = _plus(_times(v, 0.5), 0.5 / volume, across_v)
        w = _plus(_times(w, 0.5), 0.5 / volume, across_w)
    shift = _plus(_plus(_plus(end, -start[0], u), -start[1], v), -start[2], w)
    for axis in range(3):
        pose[0, axis], pose[1, axis], pose[2, axis] = u[axis], v[axis], w[axis]
        pose[3, axis] = shift[axis]


@kernel
def _times(a: Point, factor: float) -> Point:
    return a[0] * factor, a[1] * factor, a[2] * factor


@kernel
def _plus(a: Point, factor: float, b: Point | Floats) -> Point:
    return a[0] + factor * b[0], a[1] + factor * b[1], a[2] + factor * b[2]


@kernel
def _cross(a: Point, b: Point) -> Point:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]
