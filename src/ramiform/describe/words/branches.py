"""Reduce a batch of trees to their branches, each redrawn with a fixed number of even steps.

Everything that words say is measured on this skeleton, so it hardly matters how densely a tracing
was sampled.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ramiform.describe.words.attributes import SWC_TYPES, Has
from ramiform.kernel import kernel
from ramiform.runner import Runner
from ramiform.tree.canonical import canonical_forms
from ramiform.tree.forest import Forest
from ramiform.tree.tree import Floats, Ints, Tree

STEPS = 8
FIRST_TYPE, LAST_TYPE = min(SWC_TYPES.values()), max(SWC_TYPES.values())


@dataclass(frozen=True, eq=False)
class Branches:
    """The n nodes of t trees, in canonical order. A root stands for a branch of no length.

    offsets: (t + 1,) each tree's span of nodes.
    owner, parent, strahler: (n,) indices run over the batch, and a root is its own parent.
    knots: (STEPS + 1, 3, n) positions along each branch, from its tree's root.
    radius: (2, n) the mean over the near and the far half of each branch, NaN where unknown.
    length: (n,) stated lengths, or else the sum of the steps.
    kind: (n,) the SWC type of most of each branch; 0 for none.
    root_radius: (t,)
    has: (t,) what each tree holds.
    """

    offsets: Ints
    owner: Ints
    parent: Ints
    strahler: Ints
    knots: Floats
    radius: Floats
    length: Floats
    kind: Ints
    root_radius: Floats
    has: Ints

    @classmethod
    def of(cls, trees: Sequence[Tree]) -> "Branches":
        forest = Forest.of(trees)
        forms = canonical_forms(forest, runner=Runner(jobs=1))
        starts, first = forest.offsets[:-1], forms.offsets[:-1]
        sizes = np.diff(forms.offsets)
        owner = np.repeat(np.arange(len(trees)), sizes)
        parent = np.maximum(forms.parent, 0) + first[owner]
        n, size = len(parent), len(forest.parent)

        xyz, stated = np.zeros((size, 3)), np.full(size, np.nan)
        radii, kinds = np.full(size, np.nan), np.zeros(size, np.int32)
        has = np.zeros(len(trees), np.int64)
        placed = int(Has.LENGTHS | Has.COORDINATES | Has.AXES)
        bounds = forest.offsets.tolist()
        for i, tree in enumerate(trees):
            span = slice(bounds[i], bounds[i + 1])
            if tree.length is not None:
                stated[span], has[i] = tree.length, Has.LENGTHS
            if tree.xyz is not None:
                xyz[span], has[i] = tree.xyz, placed
            if tree.radius is not None:
                radii[span] = tree.radius
            if tree.kind is not None:
                kinds[span] = tree.kind
        radii[~(np.isfinite(radii) & (radii > 0))] = np.nan
        root_radius = radii[starts]
        radii[starts] = np.nan  # often a soma's, which says nothing of the branches

        knots, radius = np.zeros((STEPS + 1, 3, n)), np.full((2, n), np.nan)
        length, kind = np.zeros(n), np.zeros(n, np.int64)
        base = starts[owner]
        _redraw(
            forest.parent, xyz, stated, radii, kinds, base, forms.point + base, parent,
            knots, radius, length, kind, np.empty(size), np.empty(LAST_TYPE + 1),
        )  # fmt: skip

        # Writers fill these columns with one value where they have nothing to say.
        steps = np.log(radius[1] / [radius[0], radius[1, parent]])
        counts = [radius.sum(0) > 0, (abs(steps) > 1e-3).any(0), kind > 0]
        known, varied, typed = np.add.reduceat(counts, first, axis=1) / (sizes - 1).clip(1)
        has[np.add.reduceat(length, first) <= 0] = 0
        has |= ((known >= 0.9) & (varied > 0.1)) * int(Has.RADII) | (typed >= 0.5) * int(Has.TYPES)
        nodes = forms.offsets, owner, parent, forms.strahler
        return cls(*nodes, knots, radius, length, kind, root_radius, has)

    def per_tree(self, values: Floats, how: np.ufunc = np.add) -> Floats:
        """Reduce (..., n) values to (..., t)."""
        return how.reduceat(values, self.offsets[:-1], axis=-1)

    def over_children(self, values: Floats) -> Floats:
        """Return each node's sum of its children's values. A root's own value must be 0."""
        return np.asarray(np.bincount(self.parent, values, len(self.parent)), np.float64)

    def above(self, values: Floats) -> Floats:
        """Return each node's sum over itself and its ancestors."""
        return _sweep(self.parent, values.astype(np.float64), 0)

    def below(self, values: Floats) -> Floats:
        """Return each node's sum over itself and its descendants."""
        return _sweep(self.parent, values.astype(np.float64), 1)

    def most_below(self, values: Floats) -> Floats:
        """Return each node's maximum over itself and its descendants."""
        return _sweep(self.parent, values.astype(np.float64), 2)


@kernel
def _sweep(parent: Ints, values: Floats, mode: int) -> Floats:
    for step in range(len(parent)):
        i = step if mode == 0 else len(parent) - 1 - step
        up = parent[i]
        if up == i:
            continue
        if mode == 0:
            values[i] += values[up]
        elif mode == 1:
            values[up] += values[i]
        elif values[i] > values[up]:
            values[up] = values[i]
    return values


@kernel
def _redraw(
    links: Ints,
    xyz: Floats,
    stated: Floats,
    radii: Floats,
    kinds: Ints,
    base: Ints,
    point: Ints,
    parent: Ints,
    knots: Floats,
    radius: Floats,
    length: Floats,
    kind: Ints,
    edge: Floats,
    votes: Floats,
) -> None:
    """Walk up each branch twice: to measure it, and then to drop knots at even distances."""
    for node in range(len(point)):
        root, end, start = base[node], point[node], point[parent[node]]
        if end == start:
            continue
        for k in range(len(votes)):
            votes[k] = 0.0
        total = given = 0.0
        at = end
        while at != start:
            up = links[at] + root
            dx, dy, dz = xyz[at, 0] - xyz[up, 0], xyz[at, 1] - xyz[up, 1], xyz[at, 2] - xyz[up, 2]
            edge[at] = np.sqrt(dx * dx + dy * dy + dz * dz) + 1e-100  # never divide by zero
            total += edge[at]
            given += stated[at]
            votes[kinds[at] if FIRST_TYPE <= kinds[at] <= LAST_TYPE else 0] += edge[at]
            at = up
        for k in range(FIRST_TYPE, len(votes)):
            if votes[k] > 0 and (kind[node] == 0 or votes[k] > votes[kind[node]]):
                kind[node] = k

        at, knot = end, STEPS
        walked = far = near = far_span = near_span = 0.0
        while at != start:
            up = links[at] + root
            while knot >= 0 and (
                up == start or total * (STEPS - knot) / STEPS <= walked + edge[at]
            ):
                along = (total * (STEPS - knot) / STEPS - walked) / edge[at]
                for axis in range(3):
                    here = xyz[at, axis]
                    knots[knot, axis, node] = (
                        here - xyz[root, axis] + along * (xyz[up, axis] - here)
                    )
                knot -= 1
            if radii[at] > 0:
                slope = radii[up] - radii[at] if radii[up] > 0 else 0.0
                cut = (total / 2 - walked) / edge[at]
                cut = 0.0 if cut < 0 else 1.0 if cut > 1 else cut
                far += edge[at] * cut * (radii[at] + slope * cut / 2)
                near += edge[at] * (1 - cut) * (radii[at] + slope * (1 + cut) / 2)
                far_span += edge[at] * cut
                near_span += edge[at] * (1 - cut)
            walked += edge[at]
            at = up
        radius[0, node], radius[1, node] = near / near_span, far / far_span

        if given >= 0:  # not NaN
            length[node] = given
            continue
        for k in range(STEPS):
            square = 0.0
            for axis in range(3):
                step = knots[k + 1, axis, node] - knots[k, axis, node]
                square += step * step
            length[node] += np.sqrt(square)
