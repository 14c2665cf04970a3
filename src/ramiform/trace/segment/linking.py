"""Join the pieces of a tree along the faint traces between them, and drop what joins nothing.

A bridge takes the likeliest way through the evidence, and costs the log odds against each of its
pixels. It is built only if the smaller of its two sides is worth that much.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import ndimage
from scipy.sparse.csgraph import dijkstra

from ramiform.trace.centreline.graph import adjacency, least_of_each
from ramiform.trace.segment.bands import Grey
from ramiform.tree.tree import Bools, Floats, Ints

SURE = 0.5  # above this, a pixel is part of a piece
FAINTEST = 0.03  # no bridge crosses a pixel below this
DEAREST = 25.0  # the cost of the longest bridge
BUDGET = 2.0  # what a side may spend on its bridge, for the square root of its area
SPECK = 12.0  # the area below which a lone piece is dropped


@dataclass(frozen=True, eq=False)
class Linked:
    """belief: the tube's probability, raised along the bridges and lowered on what was dropped.

    group: (same shape) the number of each pixel's group of joined pieces, or 0.
    weight: the area of each group, by number.
    bridges: (b, 5) the middle x, y and z of each bridge, its length and its confidence.
    """

    belief: Grey
    group: Ints
    weight: Floats
    bridges: Floats


def link(tube: Grey, trace: Grey, hub: Bools | None = None, depth: float = 1.0) -> Linked:
    """Join the pieces of ``tube`` along ``trace``. Pieces that touch ``hub``, a disc, are one.

    depth: the distance between the slices of a stack, in pixels.
    """
    sure = tube > SURE
    solid = sure if hub is None else sure | hub
    piece, n = ndimage.label(solid, np.ones((3,) * tube.ndim))
    weight: Floats = np.bincount(piece[sure], tube[sure], n + 1) ** (2 / tube.ndim)
    owner = np.arange(n + 1)
    belief, bridges = tube.copy(), []
    if n > 1:
        at = np.flatnonzero(_rims(solid) | (~solid & (trace > FAINTEST)))
        ways = _cheapest_ways(at, piece.ravel()[at], trace.ravel()[at], tube.shape, depth)
        owner, built = _worthwhile(ways.sides, ways.cost, weight)
        for way in built:
            path = at[ways.path(way)]
            belief.ravel()[path] = np.maximum(belief.ravel()[path], SURE + 0.2)
            piece.ravel()[path] = ways.sides[way, 0]
            middle = [*np.unravel_index(path[len(path) // 2], tube.shape)[::-1], 0][:3]
            bridges.append([*middle, len(path), 0.5 + 0.5 * np.exp(-ways.cost[way] / 8)])
    weight = np.bincount(owner, weight, n + 1).astype(float)
    inside = belief > SURE
    group = np.zeros_like(piece)
    group[inside] = np.where(weight < SPECK, 0, np.arange(n + 1))[owner][piece[inside]]
    belief[inside & (group == 0)] = 0
    return Linked(belief, group, weight, np.reshape(bridges, (-1, 5)))


def _rims(solid: Bools) -> Bools:
    """Return the pixels of the pieces from which a bridge could start."""
    inner = solid.copy()
    for axis in range(solid.ndim):
        along, kept = np.moveaxis(solid, axis, 0), np.moveaxis(inner, axis, 0)
        kept[1:] &= along[:-1]
        kept[:-1] &= along[1:]
    return solid & ~inner


@dataclass(frozen=True, eq=False)
class _Ways:
    """The cheapest way between each two neighbouring pieces, which is where their fronts meet."""

    sides: Ints
    cost: Floats
    meeting: Ints
    before: Ints

    def path(self, way: int) -> Ints:
        halves = []
        for pixel in self.meeting[way].tolist():
            halves.append([pixel])
            while (pixel := int(self.before[pixel])) >= 0:
                halves[-1].append(pixel)
        return np.array(halves[0][::-1] + halves[1])


def _cheapest_ways(
    at: Ints, piece: Ints, trace: Grey, shape: tuple[int, ...], depth: float
) -> _Ways:
    toll = np.where(piece > 0, 0, np.maximum(-np.log(np.maximum(trace, FAINTEST) / SURE), 0) + 0.15)
    pairs, length = _neighbours(at, piece == 0, shape, depth)
    cost = length * (toll[pairs[:, 0]] + toll[pairs[:, 1]]) / 2
    # The largest piece waits to be reached, which spares a search all along its edge.
    waits = piece == np.bincount(piece)[1:].argmax() + 1
    searched = ~(waits[pairs[:, 0]] | waits[pairs[:, 1]])
    spent, before, source = dijkstra(
        adjacency(len(at), pairs[searched], cost[searched]),
        directed=False,
        indices=np.flatnonzero((piece > 0) & ~waits),
        return_predecessors=True,
        limit=DEAREST,
        min_only=True,
    )
    spent[waits] = 0
    side = np.where(source < 0, piece * waits, piece[source.clip(0)]).astype(np.int64)
    a, b = side[pairs[:, 0]], side[pairs[:, 1]]
    meet = np.flatnonzero((a != b) & (a > 0) & (b > 0))
    sides = np.sort(np.column_stack([a[meet], b[meet]]), axis=1)
    total = spent[pairs[meet]].sum(axis=1) + cost[meet]
    best = least_of_each(sides[:, 0] * len(at) + sides[:, 1], total)
    return _Ways(sides[best], total[best], pairs[meet[best]], before)


def _neighbours(at: Ints, free: Bools, shape: tuple[int, ...], depth: float) -> tuple[Ints, Floats]:
    """Return the touching pairs of listed pixels of which one is free, and their distances."""
    padded = np.add(shape, 2)
    keys = np.ravel_multi_index([index + 1 for index in np.unravel_index(at, shape)], padded)
    number = np.zeros(padded.prod(), np.int32)  # from 1; pages that hold none are never touched
    number[keys] = np.arange(1, len(keys) + 1)
    strides, sizes = np.append(np.cumprod(padded[:0:-1])[::-1], 1), [depth, 1, 1][-len(shape) :]
    pairs, lengths = [], []
    for step in product((-1, 0, 1), repeat=len(shape)):
        if (offset := strides @ step) > 0:
            other = number[keys + offset] - 1
            first = np.flatnonzero((other >= 0) & (free | free[other])).astype(np.int32)
            pairs.append(np.column_stack([first, other[first]]))
            length = np.linalg.norm(np.multiply(step, sizes))
            lengths.append(np.full(len(first), length, np.float32))
    return np.concatenate(pairs), np.concatenate(lengths)


def _worthwhile(sides: Ints, cost: Floats, weight: Floats) -> tuple[Ints, list[int]]:
    """Build the cheapest bridges first; return each piece's group, and the bridges."""
    owner, total, built = list(range(len(weight))), weight.tolist(), []

    def group_of(piece: int) -> int:
        while owner[piece] != piece:
            owner[piece] = owner[owner[piece]]
            piece = owner[piece]
        return piece

    order = np.argsort(cost, kind="stable")
    offers = list(zip(order.tolist(), sides[order].tolist(), cost[order].tolist(), strict=True))
    for _ in range(2):  # a side that has grown may afford what it could not before
        for way, (first, second), price in offers:
            a, b = group_of(first), group_of(second)
            if a != b and price < BUDGET * min(total[a], total[b]) ** 0.5:
                owner[b] = a
                total[a] += total[b]
                built.append(way)
    return np.array([group_of(piece) for piece in range(len(owner))]), built
