"""How much of two trees' cable coincides, once one is moved, turned or mirrored onto the other.

Words say whether two trees are alike. This says whether they are tracings of one specimen, even if
one missed many tips. It needs no SciPy, so that a search starts quickly.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations, product

import numpy as np

from ramiform.kernel import kernel
from ramiform.tree.tree import Floats, Ints, Tree
from ramiform.tree.units import unit_factor

# Distances are in sizes: a tree's size is its cable's root-mean-square distance from its centre.
TOLERANCE = 0.04  # cable this far apart does not coincide at all
SPACING = 0.02
FLAT = 1e-4
MOST_UNLIKE = 1.5  # the ratio of sizes beyond which two trees are not even tried
FEWEST_MARKS, MOST_MARKS = 48, 4096  # the latter is a power of two: see _iterate
# Each stage has so many marks of the moving and the fixed tree, rounds, and poses to pass on.
STAGES = ((12, 256, 0, 8), (24, 256, 3, 2), (FEWEST_MARKS, MOST_MARKS, 7, 1))


def _about_x(degrees: float) -> Floats:
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return np.array([[1, 0, 0], [0, cos, sin], [0, -sin, cos]])


# A pose is (4, 3): a turn, and a shift in its last row. The x axis is a tree's thinnest.
_SWAPS = [np.eye(3)[:, o] * s for o in permutations(range(3)) for s in product((1, -1), repeat=3)]
SOLID_STARTS = np.eye(4, 3) @ _SWAPS
FLAT_STARTS = np.eye(4, 3) @ [_about_x(a) * (1, 1, s) for a in range(0, 360, 15) for s in (1, -1)]
ASIDE = np.array([_about_x(20), _about_x(-20)])


@dataclass(frozen=True, eq=False)
class Marks:
    """(3, n) positions on a tree's cable, nearest the root first, along its principal axes."""

    xyz: Floats
    size: float
    cable: float
    flat: bool

    @classmethod
    def of(cls, tree: Tree, unit: str | None) -> "Marks | None":
        """Mark the cable at even path lengths from the root, however it is sampled or numbered."""
        if tree.xyz is None:
            return None
        xyz = (tree.xyz - tree.xyz[0]) * (unit_factor(tree.unit, unit) or 1.0)
        path, moments = np.zeros(len(xyz)), np.zeros((3, 3))
        found = np.empty((4, MOST_MARKS))
        count, size, cable = _mark(np.array(tree.parent, np.int32), xyz, path, moments, found)
        if count < FEWEST_MARKS:
            return None
        spreads, axes = np.linalg.eigh(moments)
        placed = axes.T @ found[:3].take(np.argsort(found[3, :count]), axis=1)
        return cls(placed, size, cable, bool(spreads[0] < FLAT**2 * spreads[2]))

    def some(self, most: int, size: float) -> Floats:
        """Return an even sample, in units of ``size``."""
        total = self.xyz.shape[1]
        count = min(most, total)
        picked = self.xyz.take(np.arange(total // 2, count * total, total) // count, axis=1)
        return (picked / size).astype(np.float32)


def overlaps(tree: Tree, others: Sequence[Tree]) -> Floats:
    """Return the share of cable that coincides with each other tree beyond chance, from 0 to 1."""
    own = Marks.of(tree, tree.unit)
    return np.array([_overlap(own, own and Marks.of(other, tree.unit)) for other in others])


def _overlap(a: Marks | None, b: Marks | None) -> float:
    if a is None or b is None or not 1 / MOST_UNLIKE < a.size / b.size < MOST_UNLIKE:
        return 0.0
    if a.cable > b.cable:  # the poorer tracing should lie wholly on the fuller one
        a, b = b, a
    poses = (FLAT_STARTS if a.flat and b.flat else SOLID_STARTS).copy()
    for n_moving, n_fixed, rounds, kept in STAGES:
        moving, fixed = a.some(n_moving, b.size), b.some(n_fixed, b.size)
        gaps = _settle(moving, fixed, poses, rounds)
        poses = poses[np.argsort(gaps.sum(axis=1))[:kept]]
    # Dense cable has a neighbour everywhere, so the same is measured in two wrong poses.
    gaps = _settle(moving, fixed, np.concatenate([poses, poses @ ASIDE]), 0)
    found, *wrong = (1 - (gaps / TOLERANCE) ** 2).clip(0).mean(axis=1)
    chance = sum(wrong) / len(wrong)
    return float(max(found - chance, 0) / max(1 - chance, 0.1) * np.sqrt(a.cable / b.cable))


def _settle(moving: Floats, fixed: Floats, poses: Floats, rounds: int) -> Floats:
    """Improve ``poses`` in place by iterated closest points. Returns their (poses, marks) gaps."""
    gaps, squares = np.empty((len(poses), moving.shape[1])), np.empty(fixed.shape[1], np.float32)
    scratch = squares, squares.view(np.int32), np.empty(moving.shape[1], np.int64)
    _iterate(moving, fixed, poses, rounds, gaps, *scratch, np.empty((3, 3, 3)))
    return gaps


@kernel
def _mark(
    parent: Ints, xyz: Floats, path: Floats, moments: Floats, found: Floats
) -> tuple[int, float, float]:
    """Fill ``found`` with positions and a key to order them. Returns count, size and cable."""
    cable = x = y = z = 0.0
    for i in range(1, len(parent)):
        p, q = xyz[parent[i]], xyz[i]
        edge = np.sqrt((q[0] - p[0]) ** 2 + (q[1] - p[1]) ** 2 + (q[2] - p[2]) ** 2)
        path[i] = path[parent[i]] + edge
        cable += edge
        x, y, z = x + edge * (p[0] + q[0]), y + edge * (p[1] + q[1]), z + edge * (p[2] + q[2])
        for j in range(3):
            for k in range(3):
                moments[j, k] += edge * (p[j] * (2 * p[k] + q[k]) + q[j] * (p[k] + 2 * q[k])) / 6
    spread = (moments[0, 0] + moments[1, 1] + moments[2, 2]) / cable
    size = np.sqrt(spread - (x * x + y * y + z * z) / (2 * cable) ** 2)
    if not 0 < size < np.inf:
        return 0, size, cable
    spacing, count = max(SPACING * size, 1.25 * cable / MOST_MARKS), 0
    for i in range(1, len(parent)):
        up = parent[i]
        for level in range(int(path[up] / spacing) + 1, int(path[i] / spacing) + 1):
            if count == MOST_MARKS:
                break
            along, square = (level * spacing - path[up]) / (path[i] - path[up]), 0.0
            for j in range(3):
                found[j, count] = xyz[up, j] + along * (xyz[i, j] - xyz[up, j])
                square += found[j, count] ** 2
            found[3, count] = level * cable + np.sqrt(square)
            count += 1
    return count, size, cable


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
                # the nearest mark is a plain minimum, which the compiler vectorises.
                low = np.int32(2**31 - 1)
                for j in range(len(bits)):
                    low = min(low, np.int32(bits[j] & -MOST_MARKS | j))
                nearest[i] = low & (MOST_MARKS - 1)
                own[i] = np.sqrt(squares[nearest[i]])
            if done < rounds:
                _refit(moving, fixed, nearest, own, pose, scratch[0], scratch[1], scratch[2])


@kernel
def _refit(
    moving: Floats,
    fixed: Floats,
    nearest: Ints,
    gaps: Floats,
    pose: Floats,
    centres: Floats,
    turn: Floats,
    minors: Floats,
) -> None:
    """Set ``pose`` to lay the marks on their nearest, with little say for those far from it."""
    usual, total = 1e-12, 0.0
    for gap in gaps:
        usual += gap * gap / (2 * len(gaps))
    for j in range(3):
        for k in range(3):
            centres[j, k] = turn[j, k] = 0.0
    for i in range(len(gaps)):
        weight = 1 / (gaps[i] ** 2 + usual)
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
