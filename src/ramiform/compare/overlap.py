"""How much of two trees' cable coincides, once one is moved, turned or mirrored onto the other.

Words say whether two trees are alike. This says whether they are tracings of one specimen, even if
one missed many tips. It needs no SciPy, so that a search starts quickly.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import sqrt

import numpy as np

from ramiform.compare.align import about_x, best_poses, even_sample, settle
from ramiform.compare.slabs import MOST_POINTS
from ramiform.kernel import kernel
from ramiform.tree.tree import Floats, Ints, Tree
from ramiform.tree.units import unit_factor

# Distances are in sizes: a tree's size is its cable's root-mean-square distance from its centre.
TOLERANCE = 0.04  # cable this far apart does not coincide at all
SPACING = 0.02
FLAT = 1e-4
MOST_UNLIKE = 1.5  # the ratio of sizes beyond which two trees are not even tried
FEWEST_MARKS, MOST_MARKS = 48, MOST_POINTS
# Each stage has so many marks of the moving and the fixed tree, rounds, and poses to pass on.
STAGES = np.array([(12, 256, 0, 8), (24, 256, 3, 2), (FEWEST_MARKS, MOST_MARKS, 7, 1)])
TRUE_AND_WRONG = np.array([about_x(0), about_x(20), about_x(-20)])


@dataclass(frozen=True, eq=False)
class Marks:
    """(3, n) positions on a tree's cable, nearest the root first, along its principal axes."""

    xyz: Floats
    size: float
    cable: float
    flat: bool

    def in_sizes(self, size: float) -> Floats:
        return (self.xyz / size).astype(np.float32)


def overlaps(tree: Tree, others: Sequence[Tree]) -> Floats:
    """Return the share of cable that coincides with each other tree beyond chance, from 0 to 1."""
    own, *rest = _marks_of([tree, *others], tree.unit)
    return np.array([_overlap(own, other) for other in rest])


def _marks_of(trees: Sequence[Tree], unit: str | None) -> list[Marks | None]:
    """Mark the cable at even path lengths from the root, however it is sampled or numbered."""
    moments, found = np.zeros((len(trees), 3, 3)), np.empty((4, MOST_MARKS))
    marked = {}
    for i, tree in enumerate(trees):
        if tree.xyz is None:
            continue
        factor = unit_factor(tree.unit, unit) or 1.0
        count, size, cable = _mark(tree.parent, tree.xyz, factor, moments[i], found)
        if count >= FEWEST_MARKS:
            marked[i] = found[:3].take(found[3, :count].argsort(), axis=1), size, cable
    marks: list[Marks | None] = [None] * len(trees)
    all_spreads, all_axes = np.linalg.eigh(moments[list(marked)])
    for i, spreads, axes in zip(marked, all_spreads.tolist(), all_axes, strict=True):
        xyz, size, cable = marked[i]
        marks[i] = Marks(axes.T @ xyz, size, cable, spreads[0] < FLAT**2 * spreads[2])
    return marks


def _overlap(a: Marks | None, b: Marks | None) -> float:
    if a is None or b is None or not 1 / MOST_UNLIKE < a.size / b.size < MOST_UNLIKE:
        return 0.0
    if a.cable > b.cable:  # the poorer tracing should lie wholly on the fuller one
        a, b = b, a
    moving, fixed = a.in_sizes(b.size), b.in_sizes(b.size)
    pose = best_poses(moving, fixed, STAGES, flat=a.flat and b.flat)
    # Dense cable has a neighbour everywhere, so the same is measured in two wrong poses.
    gaps = settle(even_sample(moving, FEWEST_MARKS), fixed, pose @ TRUE_AND_WRONG, 0)
    found, chance = _coinciding(gaps[:1]), _coinciding(gaps[1:])
    return max(found - chance, 0) / max(1 - chance, 0.1) * sqrt(a.cable / b.cable)


@kernel
def _coinciding(gaps: Floats) -> float:
    """Return the share of marks that coincide. Each counts for less as its gap nears TOLERANCE."""
    total = 0.0
    for gap in gaps.flat:
        total += max(1 - (float(gap) / TOLERANCE) ** 2, 0.0)
    return total / gaps.size


@kernel
def _from_root(points: Floats, i: np.uint32, factor: float) -> tuple[float, float, float]:
    return (
        (points[i, 0] - points[0, 0]) * factor,
        (points[i, 1] - points[0, 1]) * factor,
        (points[i, 2] - points[0, 2]) * factor,
    )


@kernel
def _mark(
    parent: Ints, points: Floats, factor: float, moments: Floats, found: Floats
) -> tuple[int, float, float]:
    """Fill ``found`` with positions and a key to order them. Returns count, size and cable."""
    path = np.empty(len(parent))
    path[0] = cable = x = y = z = xx = yy = zz = xy = xz = yz = 0.0
    for i in range(1, len(parent)):
        up = np.uint32(parent[i])
        p, q = _from_root(points, up, factor), _from_root(points, np.uint32(i), factor)
        dx, dy, dz = q[0] - p[0], q[1] - p[1], q[2] - p[2]
        edge = np.sqrt(dx * dx + dy * dy + dz * dz)
        path[i] = path[up] + edge
        cable += edge
        # An edge's second moments are those of its middle, plus a twelfth of those of its step.
        mx, my, mz = (p[0] + q[0]) / 2, (p[1] + q[1]) / 2, (p[2] + q[2]) / 2
        x, y, z = x + edge * mx, y + edge * my, z + edge * mz
        twelfth = edge / 12
        xx += edge * mx * mx + twelfth * dx * dx
        yy += edge * my * my + twelfth * dy * dy
        zz += edge * mz * mz + twelfth * dz * dz
        xy += edge * mx * my + twelfth * dx * dy
        xz += edge * mx * mz + twelfth * dx * dz
        yz += edge * my * mz + twelfth * dy * dz
    for k, moment in enumerate((xx, xy, xz, xy, yy, yz, xz, yz, zz)):
        moments[k // 3, k % 3] = moment
    size = np.sqrt((xx + yy + zz) / cable - (x * x + y * y + z * z) / cable**2)
    if not 0 < size < np.inf:
        return 0, size, cable
    spacing, count = max(SPACING * size, 1.25 * cable / MOST_MARKS), 0
    for i in range(1, len(parent)):
        up = np.uint32(parent[i])
        for level in range(int(path[up] / spacing) + 1, int(path[i] / spacing) + 1):
            if count == MOST_MARKS:
                break
            p, q = _from_root(points, up, factor), _from_root(points, np.uint32(i), factor)
            along = (level * spacing - path[up]) / (path[i] - path[up])
            x = p[0] + along * (q[0] - p[0])
            y = p[1] + along * (q[1] - p[1])
            z = p[2] + along * (q[2] - p[2])
            found[0, count], found[1, count], found[2, count] = x, y, z
            found[3, count] = level * cable + np.sqrt(x * x + y * y + z * z)
            count += 1
    return count, size, cable
