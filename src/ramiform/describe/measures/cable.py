"""A batch of trees as flat arrays, and the kernels that walk its points."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ramiform.kernel import kernel
from ramiform.tree.canonical import Forms
from ramiform.tree.forest import Forest
from ramiform.tree.tree import SOMA, Bools, Floats, Ints, Tree

# Columns of the sums along each branch. The last three hold its first edge of non-zero length.
LENGTH, KNOWN_LENGTH, RADIUS_LENGTH, SURFACE, VOLUME, FIRST_EDGE = range(6)
# Stated lengths fit the positions if few edges are shorter than the straight line between their
# ends (rounding aside), and most are less than twice as long.
SHORTEST_RATIO, SHORT_SHARE = 0.9, 0.25
LONGEST_RATIO, LONG_SHARE = 2.0, 0.5


@dataclass(frozen=True, eq=False)
class Cable:
    """The p points of t trees. What is unknown is NaN, or -1 for ``kind``.

    xyz: (p, 3), NaN also where positions contradict the stated lengths.
    length: (p,) of the edge to each parent.
    has_positions, inconsistent: (t,).
    """

    forest: Forest
    xyz: Floats
    radius: Floats
    kind: Ints
    length: Floats
    has_positions: Bools
    inconsistent: Bools

    @classmethod
    def of(cls, trees: Sequence[Tree]) -> "Cable":
        forest = Forest.of(trees)
        sizes = np.diff(forest.offsets)

        def joined(name: str, fill: float, *trailing: int) -> np.ndarray:
            blank = np.full((sizes.max(), *trailing), fill)
            arrays = [getattr(tree, name) for tree in trees]
            filled = (blank[:n] if a is None else a for a, n in zip(arrays, sizes, strict=True))
            return np.concatenate(list(filled), dtype=blank.dtype)

        xyz, length = joined("xyz", np.nan, 3), joined("length", np.nan)
        radius = joined("radius", np.nan)
        radius[(radius < 0) | np.isinf(radius)] = np.nan
        has_positions = ~np.isnan(xyz[forest.offsets[:-1], 0])
        inconsistent = np.zeros(len(trees), bool)
        _fill_lengths(forest.parent, forest.offsets, xyz, length, inconsistent)
        xyz[np.repeat(inconsistent, sizes)] = np.nan
        return cls(forest, xyz, radius, joined("kind", -1), length, has_positions, inconsistent)

    def branch_sums(self, forms: Forms) -> Floats:
        """Return (nodes, 8) sums along the branch above each node; see the column names."""
        sums = np.zeros((forms.offsets[-1], FIRST_EDGE + 3))
        _sum_branches(
            self.forest.parent, self.forest.offsets, forms.parent, forms.point, forms.offsets,
            self.xyz, self.radius, self.kind, self.length, sums,
        )  # fmt: skip
        return sums

    def spread(self) -> tuple[Floats, Floats]:
        """Return each point's distance from its root, and each tree's radius of gyration."""
        radial, gyration = np.empty(len(self.length)), np.empty(len(self.forest))
        _spread(self.forest.parent, self.forest.offsets, self.xyz, self.length, radial, gyration)
        return radial, gyration

    def crossings(self, radial: Floats, steps: Floats, n_spheres: int) -> Floats:
        """Return (t, n_spheres) Sholl crossings at 1, 2, ... times each tree's step."""
        counts = np.zeros((len(self.forest), n_spheres + 1))
        _count_crossings(self.forest.parent, self.forest.offsets, radial, steps, counts)
        counts[self.inconsistent | ~self.has_positions] = np.nan
        return counts[:, :-1]


@kernel
def _fill_lengths(
    parent: Ints, offsets: Ints, xyz: Floats, length: Floats, inconsistent: Bools
) -> None:
    """Measure the edges that have no stated length, and check the others against positions."""
    for tree in range(len(offsets) - 1):
        root = offsets[tree]
        stated = not np.isnan(length[root])
        length[root] = 0.0 if stated else 0.0 * xyz[root, 0]
        short = long = 0
        for i in range(root + 1, offsets[tree + 1]):
            square = 0.0
            for axis in range(3):
                square += (xyz[i, axis] - xyz[root + parent[i], axis]) ** 2
            chord = np.sqrt(square)
            if stated:
                short += length[i] < SHORTEST_RATIO * chord
                long += length[i] > LONGEST_RATIO * chord
            else:
                length[i] = chord
        n_edges = offsets[tree + 1] - root - 1
        inconsistent[tree] = short > SHORT_SHARE * n_edges or long > LONG_SHARE * n_edges


@kernel
def _sum_branches(
    parent: Ints,
    offsets: Ints,
    node_parent: Ints,
    node_point: Ints,
    node_offsets: Ints,
    xyz: Floats,
    radius: Floats,
    kind: Ints,
    length: Floats,
    sums: Floats,
) -> None:
    for tree in range(len(offsets) - 1):
        root, first = offsets[tree], node_offsets[tree]
        for node in range(first + 1, node_offsets[tree + 1]):
            at = root + node_point[node]
            start = root + node_point[first + node_parent[node]]
            while at != start:
                up = root + parent[at]
                edge, near, far = length[at], radius[up], radius[at]
                # A soma lends its radius to no branch, even if it is not the root.
                if kind[up] == SOMA and (up == root or kind[at] != SOMA):
                    near = far
                elif kind[at] == SOMA and kind[up] != SOMA:
                    far = near
                sums[node, LENGTH] += edge
                if not np.isnan(near + far):
                    sums[node, KNOWN_LENGTH] += edge
                    sums[node, RADIUS_LENGTH] += edge * (near + far) / 2
                sums[node, SURFACE] += np.pi * (near + far) * np.sqrt((near - far) ** 2 + edge**2)
                sums[node, VOLUME] += np.pi * edge * (near * near + near * far + far * far) / 3
                if edge > 0:
                    for axis in range(3):
                        sums[node, FIRST_EDGE + axis] = xyz[at, axis] - xyz[start, axis]
                at = up


@kernel
def _spread(
    parent: Ints, offsets: Ints, xyz: Floats, length: Floats, radial: Floats, gyration: Floats
) -> None:
    centre = np.empty(3)
    for tree in range(len(offsets) - 1):
        root = offsets[tree]
        radial[root] = 0.0 * xyz[root, 0]
        centre[0] = centre[1] = centre[2] = total = moment = 0.0
        for i in range(root + 1, offsets[tree + 1]):
            square = 0.0
            for axis in range(3):
                far = xyz[i, axis] - xyz[root, axis]
                near = xyz[root + parent[i], axis] - xyz[root, axis]
                square += far * far
                centre[axis] += length[i] * (near + far) / 2
                moment += length[i] * (near * near + near * far + far * far) / 3
            radial[i] = np.sqrt(square)
            total += length[i]
        offset = (centre[0] ** 2 + centre[1] ** 2 + centre[2] ** 2) / total
        gyration[tree] = np.sqrt((moment - offset) / total)


@kernel
def _count_crossings(
    parent: Ints, offsets: Ints, radial: Floats, steps: Floats, counts: Floats
) -> None:
    last = counts.shape[1] - 1
    for tree in range(len(offsets) - 1):
        root = offsets[tree]
        if not steps[tree] > 0 or np.isnan(radial[root]):
            continue
        for i in range(root + 1, offsets[tree + 1]):
            # The first sphere that holds each end. The slack keeps a point that lies on a sphere
            # inside it however the tree is turned.
            a = int(min(radial[i] / steps[tree] - 1e-9, last))
            b = int(min(radial[root + parent[i]] / steps[tree] - 1e-9, last))
            counts[tree, min(a, b)] += 1
            counts[tree, max(a, b)] -= 1
        for sphere in range(1, last):
            counts[tree, sphere] += counts[tree, sphere - 1]


@kernel
def summarise(values: Floats, offsets: Ints) -> Floats:
    """Return the (3, t) mean, sample standard deviation and maximum of each run, skipping NaN."""
    out = np.empty((3, len(offsets) - 1))
    for run in range(len(offsets) - 1):
        n = total = squares = 0.0
        top = -np.inf
        for i in range(offsets[run], offsets[run + 1]):
            if not np.isnan(values[i]):
                n += 1
                total += values[i]
                top = max(top, values[i])
        mean = total / n
        for i in range(offsets[run], offsets[run + 1]):
            if not np.isnan(values[i]):
                squares += (values[i] - mean) ** 2
        out[0, run] = mean
        out[1, run] = np.sqrt(squares / (n - 1)) if n > 1 else np.nan
        out[2, run] = top if n else np.nan
    return out
