"""An unrooted centreline: points, the pairs that join them, and the segments that they form."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

import numpy as np
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree
from scipy.spatial import KDTree

from ramiform.kernel import kernel
from ramiform.tree.forest import offsets_of
from ramiform.tree.tree import Bools, Floats, Ints


def norms(vectors: Floats) -> Floats:
    return np.sqrt(np.einsum("...i,...i->...", vectors, vectors))


def units(vectors: Floats) -> Floats:
    return vectors / np.maximum(norms(vectors), 1e-12)[..., None]


def angles(a: Floats, b: Floats) -> Floats:
    """Return the angles between unit vectors, in radians."""
    return np.arccos(np.clip(np.einsum("...i,...i->...", a, b), -1, 1))


def adjacency(n: int, pairs: Ints, weights: Floats | None = None) -> csr_array:
    values = np.ones(len(pairs)) if weights is None else weights
    return coo_array((values, tuple(pairs.T.astype(np.int32))), shape=(n, n)).tocsr()


def pieces(n: int, pairs: Ints) -> Ints:
    """Number the connected pieces of n items."""
    return connected_components(adjacency(n, pairs), directed=False)[1].astype(np.int64)


def spanning_forest(n: int, pairs: Ints, cost: Floats) -> Ints:
    """Return the indices of the cheapest pairs that join what all of them join; none may repeat."""
    order = np.argsort(cost, kind="stable")
    forest = minimum_spanning_tree(adjacency(n, pairs[order], np.arange(1.0, len(order) + 1)))
    return order[forest.data.astype(np.int64) - 1]


def within(points: Floats, centres: Floats, reach: Floats | float) -> tuple[Ints, Ints]:
    """Return the indices of each centre and point that are within the centre's reach."""
    index = KDTree(points, balanced_tree=False, compact_nodes=False)
    found = index.query_ball_point(centres, reach, return_sorted=False)
    which = np.repeat(np.arange(len(centres)), [len(near) for near in found])
    return which, np.fromiter(chain.from_iterable(found), np.int64, len(which))


def least_of_each(group: Ints, value: Floats) -> Ints:
    """Return the index of the least value in each group that occurs."""
    order = np.lexsort((value, group))
    return order[np.diff(group[order], prepend=-1) != 0]


@dataclass(frozen=True, eq=False)
class Graph:
    """n points in physical units. A point in no pair is not part of the centreline.

    xyz: (n, 3) positions.
    radius: (n,) radii.
    pairs: (m, 2) joined points.
    stops: (n,) points at which a segment ends even if it could go on.
    rootward: (n, 3) the direction in which a grey image says that the root lies, or None.
    """

    xyz: Floats
    radius: Floats
    pairs: Ints
    stops: Bools
    rootward: Floats | None = None

    @cached_property
    def degree(self) -> Ints:
        return np.bincount(self.pairs.ravel(), minlength=len(self.xyz))

    @cached_property
    def pair_lengths(self) -> Floats:
        ends = self.xyz.take(self.pairs, axis=0)
        return norms(ends[:, 0] - ends[:, 1])

    @cached_property
    def piece(self) -> Ints:
        return pieces(len(self.xyz), self.pairs)

    @cached_property
    def segments(self) -> "Segments":
        is_node = (self.degree != 2) | self.stops
        halves = np.argsort(self.pairs.ravel(), kind="stable")
        path, offsets, of_pair = _walk(self.pairs.ravel(), halves, offsets_of(self.degree), is_node)
        xyz = self.xyz.take(path, axis=0)
        step = np.append(0, norms(xyz[1:] - xyz[:-1]))[: len(path)]
        step[offsets[:-1]] = 1  # any gap keeps one segment's distances clear of the next's
        return Segments(path, offsets, of_pair, np.cumsum(step))

    def keeping(self, pairs: Bools) -> "Graph":
        return replace(self, pairs=self.pairs.compress(pairs, axis=0))

    def stopping_at(self, points: Ints) -> "Graph":
        stops = self.stops.copy()
        stops[points] = True
        return replace(self, stops=stops)


@dataclass(frozen=True, eq=False)
class Segments:
    """The s runs of points between nodes. Segment i has ends 2i and 2i + 1.

    path: the points of each segment in turn, both of its nodes included.
    offsets: (s + 1,) segment i spans ``path[offsets[i]:offsets[i + 1]]``.
    of_pair: (m,) the segment on which each pair of the graph lies.
    arc: a distance that grows along ``path``.
    """

    path: Ints
    offsets: Ints
    of_pair: Ints
    arc: Floats

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def place(self) -> Ints:
        """(2s,) where each end is in ``path``."""
        return np.column_stack([self.offsets[:-1], self.offsets[1:] - 1]).ravel()

    @cached_property
    def node(self) -> Ints:
        """(2s,) the point at each end."""
        return self.path[self.place]

    @cached_property
    def length(self) -> Floats:
        return self.arc[self.place[1::2]] - self.arc[self.place[::2]]

    @cached_property
    def owner(self) -> Ints:
        """The segment of each entry of ``path``."""
        return np.repeat(np.arange(len(self)), np.diff(self.offsets))

    def arc_at(self, ends: Ints, distance: Floats) -> Floats:
        """Return ``arc`` at a distance in from each end, but no further than the other end."""
        distance = np.clip(distance, 0, self.length[ends >> 1])
        return self.arc[self.place[ends]] + np.where(ends & 1, -distance, distance)

    def position(self, xyz: Floats, ends: Ints, distance: Floats) -> Floats:
        """Return the position at a distance in from each end; the two are broadcast."""
        at = self.arc_at(ends, distance)
        after = np.searchsorted(self.arc, at).clip(1, len(self.arc) - 1)
        span = np.maximum(self.arc[after] - self.arc[after - 1], 1e-300)
        a, b = xyz[self.path[after - 1]], xyz[self.path[after]]
        return a + ((at - self.arc[after - 1]) / span)[..., None] * (b - a)

    def mean(self, values: Floats, ends: Ints, start: Floats, stop: Floats) -> Floats:
        """Return the mean of per-point values between two distances in from each end."""
        along = values[self.path]
        total = np.append(0, np.cumsum(np.diff(self.arc) * (along[1:] + along[:-1]) / 2))
        a, b = self.arc_at(ends, start), self.arc_at(ends, stop)
        area = np.interp(b, self.arc, total) - np.interp(a, self.arc, total)
        wide = np.abs(b - a) > 1e-9 * self.arc[-1]
        return np.where(wide, area / np.where(wide, b - a, 1), np.interp(a, self.arc, along))

    def on_loops(self, merged: Bools) -> Bools:
        """Say which segments lie on a loop, once the ``merged`` points are taken as one."""
        node = np.unique(np.where(merged[self.node], -1, self.node), return_inverse=True)[1]
        return _on_loops(node, np.argsort(node, kind="stable"), offsets_of(np.bincount(node)))


@kernel
def _walk(point: Ints, halves: Ints, first: Ints, is_node: Bools) -> tuple[Ints, Ints, Ints]:
    """Follow pairs from node to node; half h of a pair is at ``point[h]`` and faces ``h ^ 1``."""
    m = len(point) // 2
    path = np.empty(2 * m, np.int64)
    offsets = np.zeros(m + 1, np.int64)
    of_pair = np.empty(m, np.int64)
    for i in range(m):
        of_pair[i] = -1
    n = s = 0
    for rings in range(2):  # a ring has no node, so any of its points becomes one
        for half in halves:
            start = point[half]
            if of_pair[half >> 1] >= 0 or not (rings or is_node[start]):
                continue
            path[n] = start
            n += 1
            while True:
                of_pair[half >> 1] = s
                here = point[half ^ 1]
                path[n] = here
                n += 1
                if is_node[here] or here == start:
                    break
                half = halves[first[here]] + halves[first[here] + 1] - (half ^ 1)
            s += 1
            offsets[s] = n
    return path[:n], offsets[: s + 1], of_pair


@kernel
def _on_loops(node: Ints, ends: Ints, first: Ints) -> Bools:
    """Mark the segments outside a breadth-first forest, and the paths that they close."""
    n = len(first) - 1
    depth, came, queue = np.zeros(n, np.int64), np.zeros(n, np.int64), np.zeros(n, np.int64)
    state = np.zeros(len(node) // 2, np.int64)  # 1 in the forest, 2 on a loop
    head = tail = 0
    for seed in range(n):
        if depth[seed] == 0:
            depth[seed] = 1
            queue[tail] = seed
            tail += 1
        while head < tail:
            here = queue[head]
            head += 1
            for k in range(first[here], first[here + 1]):
                end = ends[k]
                a, b = here, node[end ^ 1]
                if depth[b] == 0:
                    depth[b], came[b], state[end >> 1] = depth[a] + 1, end, 1
                    queue[tail] = b
                    tail += 1
                elif state[end >> 1] == 0:
                    state[end >> 1] = 2
                    while a != b:
                        if depth[a] < depth[b]:
                            a, b = b, a
                        state[came[a] >> 1] = 2
                        a = node[came[a]]
    looped = np.empty(len(state), np.bool_)
    for i in range(len(state)):
        looped[i] = state[i] == 2
    return looped
