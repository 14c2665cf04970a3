"""The one aligner: turn, mirror and move one set of points onto another.

Poses start from each way of lining up the principal axes, so they do not depend on how either set
is placed, and are improved by iterated closest points. It needs no SciPy, so that a search starts
quickly.
"""

from collections.abc import Iterable
from itertools import permutations, product

import numpy as np

from ramiform.kernel import kernel
from ramiform.tree.tree import Floats, Ints

MOST_POINTS = 4096  # in the fixed set. It is a power of two: see _iterate
SAMPLED_POINTS = 200
ROUNDS_AND_KEPT = ((2, 24), (2, 12), (2, 8))

# The moving and the fixed points, as (3, n) float32; the rounds; and how many poses to pass on.
Stage = tuple[Floats, Floats, int, int]


def about_x(degrees: float) -> Floats:
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return np.array([[1, 0, 0], [0, cos, sin], [0, -sin, cos]])


# A pose is (4, 3): a turn, and a shift in its last row. The x axis is a tree's thinnest.
_SWAPS = [np.eye(3)[:, o] * s for o in permutations(range(3)) for s in product((1, -1), repeat=3)]
SOLID_STARTS = np.eye(4, 3) @ _SWAPS
FLAT_STARTS = np.eye(4, 3) @ [about_x(a) * (1, 1, s) for a in range(0, 360, 15) for s in (1, -1)]


def best_poses(stages: Iterable[Stage], *, flat: bool) -> Floats:
    """Return the poses that outlast all stages, best first. Points are along their own axes."""
    poses = (FLAT_STARTS if flat else SOLID_STARTS).copy()
    for moving, fixed, rounds, kept in stages:
        gaps = settle(moving, fixed, poses, rounds)
        poses = poses[np.argsort(gaps.sum(axis=1), kind="stable")[:kept]]
    return poses


def settle(moving: Floats, fixed: Floats, poses: Floats, rounds: int) -> Floats:
    """Improve ``poses`` in place by iterated closest points. Returns their (poses, points) gaps."""
    gaps, squares = np.empty((len(poses), moving.shape[1])), np.empty(fixed.shape[1], np.float32)
    nearest, weights = np.empty(moving.shape[1], np.int64), np.empty(moving.shape[1])
    scratch = squares, squares.view(np.int32), nearest, weights, np.empty((3, 3, 3))
    _iterate(moving, fixed, poses, rounds, gaps, *scratch)
    return gaps


def likely_turns(moving: Floats, fixed: Floats) -> list[Floats]:
    """Return orthogonal (3, 3) M for which ``moving @ M`` may lie on ``fixed``, the best first.

    Both sets are (n, 3), centred on the origin and of unit size. Sets in the xy plane stay there.
    """
    in_plane = not (np.ptp(moving[:, 2]) or np.ptp(fixed[:, 2]))
    axes_moving, axes_fixed = _axes(moving, in_plane), _axes(fixed, in_plane)
    samples = _columns(_thinned(moving) @ axes_moving), _columns(_thinned(fixed) @ axes_fixed)
    poses = best_poses(((*samples, *stage) for stage in ROUNDS_AND_KEPT), flat=in_plane)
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
            _refit(*pairs, weight, pose, *np.empty((3, 3, 3)))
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
def _iterate(
    moving: Floats,
    fixed: Floats,
    poses: Floats,
    rounds: int,
    gaps: Floats,
    squares: Floats,
    bits: Ints,
    nearest: Ints,
    weights: Floats,
    scratch: Floats,
) -> None:
    xs, ys, zs = fixed[0], fixed[1], fixed[2]
    for number in range(len(poses)):
        pose, own = poses[number], gaps[number]
        for done in range(rounds + 1):
            for i in range(len(own)):
                a, b, c = moving[0, i], moving[1, i], moving[2, i]
                x = np.float32(a * pose[0, 0] + b * pose[1, 0] + c * pose[2, 0] + pose[3, 0])
                y = np.float32(a * pose[0, 1] + b * pose[1, 1] + c * pose[2, 1] + pose[3, 1])
                z = np.float32(a * pose[0, 2] + b * pose[1, 2] + c * pose[2, 2] + pose[3, 2])
                for j in range(len(squares)):
                    dx, dy, dz = xs[j] - x, ys[j] - y, zs[j] - z
                    squares[j] = dx * dx + dy * dy + dz * dz
                # Positive floats sort as their bits do. With the index in the lowest of those,
                # the nearest point is a plain minimum, which the compiler vectorises.
                low = np.int32(2**31 - 1)
                for j in range(len(bits)):
                    low = min(low, np.int32(bits[j] & -MOST_POINTS | j))
                nearest[i] = low & (MOST_POINTS - 1)
                own[i] = np.sqrt(squares[nearest[i]])
            if done < rounds:
                # Points that are far from their nearest count for little.
                usual = 1e-12
                for gap in own:
                    usual += gap * gap / (2 * len(own))
                for i in range(len(own)):
                    weights[i] = 1 / (own[i] ** 2 + usual)
                _refit(moving, fixed, nearest, weights, pose, scratch[0], scratch[1], scratch[2])


@kernel
def _refit(
    moving: Floats,
    fixed: Floats,
    nearest: Ints,
    weights: Floats,
    pose: Floats,
    centres: Floats,
    turn: Floats,
    minors: Floats,
) -> None:
    """Set ``pose`` to lay each moving point on its nearest, by weighted least squares."""
    total = 0.0
    for j in range(3):
        for k in range(3):
            centres[j, k] = turn[j, k] = 0.0
    for i, weight in enumerate(weights):
        total += weight
        for j in range(3):
            centres[0, j] += weight * moving[j, i]
            centres[1, j] += weight * fixed[j, nearest[i]]
            for k in range(3):
                turn[j, k] += weight * moving[j, i] * fixed[k, nearest[i]]
    for j in range(3):
        for k in range(3):
            # A trace of the old turn settles what flat or straight cable leaves open.
            covariance = (turn[j, k] - centres[0, j] * centres[1, k] / total) / total
            turn[j, k] = covariance + 1e-3 * pose[j, k]
    # The nearest orthogonal matrix, by Newton's iteration: the mean with the inverse transpose.
    for _ in range(16):
        for j in range(3):
            for k in range(3):
                p, q, r, s = (j + 1) % 3, (j + 2) % 3, (k + 1) % 3, (k + 2) % 3
                minors[j, k] = turn[p, r] * turn[q, s] - turn[p, s] * turn[q, r]
        volume = turn[0, 0] * minors[0, 0] + turn[0, 1] * minors[0, 1] + turn[0, 2] * minors[0, 2]
        if abs(volume) < 1e-30:
            return
        for j in range(3):
            for k in range(3):
                turn[j, k] = (turn[j, k] + minors[j, k] / volume) / 2
    for k in range(3):
        pose[3, k] = centres[1, k] / total
        for j in range(3):
            pose[j, k] = turn[j, k]
            pose[3, k] -= centres[0, j] / total * turn[j, k]
