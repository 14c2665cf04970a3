"""Place the root on a centreline: at a point, as a disc, or by a guess."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse.csgraph import breadth_first_order

from ramiform.trace.centreline.graph import Graph, adjacency, least_of_each, norms
from ramiform.tree.tree import Bools, Floats, Ints

SNAP = 2.0  # a root within this many radii of a tip is that end of the vessel
STUMP = 0.65  # a tip is taken for the trunk if it has this share of the greatest calibre
BULGE = 1.5  # a place that is this much thicker than any vessel is a body, such as a soma
CORE = 0.5  # the share of a disc's radius within which nothing is read


@dataclass(frozen=True, eq=False)
class Origin:
    """Where a tree starts: at a point, or all round a "disc" or a "soma" of some radius."""

    xyz: Floats
    radius: float = 0.0
    kind: str = "point"


@dataclass(frozen=True, eq=False)
class Root:
    """xyz: (3,) its position. inside: (n,) the points of the graph that belong to it."""

    xyz: Floats
    inside: Bools
    is_disc: bool


def main_piece(graph: Graph) -> Bools:
    """Return the points of the piece with the greatest bulk."""
    first = graph.pairs[:, 0]
    bulk = np.bincount(graph.piece[first], graph.pair_lengths * graph.radius[first])
    return (graph.piece == bulk.argmax()) & (graph.degree > 0)


def guess_root(graph: Graph) -> Floats:
    """Return the thickest tip of the bulkiest piece, or its thickest place if no tip is thick."""
    segments = graph.segments
    main = main_piece(graph)
    ends = np.flatnonzero(main[segments.node])
    length = segments.length[ends >> 1]
    clear = length - np.minimum(graph.radius[segments.node[ends ^ 1]], length / 2)
    calibre = segments.mean(graph.radius, ends, np.zeros(len(ends)), clear)
    is_tip = graph.degree[segments.node[ends]] == 1
    # A stub is as thick as what it stands on, so it needs some length to count in full.
    score = is_tip * calibre * np.minimum(clear / (4 * calibre), 1) ** 0.25
    best = score.argmax()
    thickest = calibre[clear >= np.minimum(4 * calibre, clear.max())].max()
    hub = np.argmax(graph.radius * main)
    if calibre[best] * is_tip[best] < STUMP * max(thickest, graph.radius[hub] / BULGE):
        return graph.xyz[hub]
    if is_tip[ends == ends[best] ^ 1].any():  # an unbranched vessel starts at its thicker half
        both = np.array([ends[best], ends[best] ^ 1])
        halves = segments.mean(graph.radius, both, np.zeros(2), length[[best, best]] / 2)
        return graph.xyz[segments.node[both[halves.argmax()]]]
    return graph.xyz[segments.node[ends[best]]]


def restore_stem(graph: Graph, spurs: Ints, position: Floats, pixel: float) -> Graph:
    """Put back the spur that leads to a given root: a short, thick stem looks like one."""
    if not len(spurs):
        return graph
    distance = norms(graph.xyz - position)
    point, other = int(spurs.flat[distance[spurs].argmin()]), distance[graph.degree > 0].min()
    if distance[point] + graph.radius[point] + pixel >= other or other < SNAP * pixel:
        return graph
    order, before = breadth_first_order(adjacency(len(distance), spurs), point, directed=False)
    stem = order[graph.degree[order] > 0][:1].tolist()
    while stem and stem[-1] != point:
        stem.append(int(before[stem[-1]]))
    # Only a stem that stands out from the vessel; a root on the vessel's edge is on the vessel.
    if not stem or distance[stem[0]] < 1.5 * graph.radius[stem[0]] + pixel:
        return graph
    return replace(graph, pairs=np.vstack([graph.pairs, np.column_stack([stem[:-1], stem[1:]])]))


def place_root(graph: Graph, position: Floats, disc: float, pixel: float) -> tuple[Graph, Root]:
    """Return the graph, with a node wherever a vessel may start, and the root."""
    distance = np.where(graph.degree > 0, norms(graph.xyz - position), np.inf)
    inside = distance <= disc
    if disc > 0 and (inside[graph.pairs].sum(axis=1) == 1).any():
        # The middle of a disc is a tangle, but its rim shows which vessels leave side by side.
        graph = graph.keeping(distance[graph.pairs].max(axis=1) > CORE * disc)
        segments = graph.segments
        nearest = segments.path[least_of_each(segments.owner, distance[segments.path])]
        passing = ~inside[segments.node].reshape(-1, 2).any(axis=1) & inside[nearest]
        if passing.any():
            graph = graph.stopping_at(nearest[passing])
        return graph, Root(position, inside & (graph.degree > 0), is_disc=True)
    # A speck beside the given point must not take the root from the tree just behind it.
    size = np.bincount(graph.piece, graph.degree)[graph.piece]
    surface = np.maximum(distance - graph.radius, 0) + pixel
    root = int(np.argmin(surface / np.sqrt(np.maximum(size, 1)) + 1e-6 * distance))
    segments = graph.segments
    place = int(np.argmax(segments.path == root))
    ends = 2 * segments.owner[place] + np.arange(2)
    away = np.abs(segments.arc[segments.place[ends]] - segments.arc[place])
    reach = np.where(graph.degree[segments.node[ends]] == 1, SNAP, 1) * (graph.radius[root] + pixel)
    end = ends[np.argmin(away / reach)]
    if (away <= reach).any() and graph.degree[segments.node[end]] > 1:
        root = int(segments.node[end])
    elif (away <= reach).any() and away.min() < away.max():  # the stub behind it is no branch
        low, high = sorted((place, segments.place[end]))
        stub = np.isin(graph.pairs, segments.path[low : high + 1])
        graph = graph.keeping(~(stub[:, 0] & stub[:, 1]))
    inside = np.arange(len(graph.xyz)) == root
    return graph.stopping_at(np.array([root])), Root(graph.xyz[root], inside, is_disc=False)
