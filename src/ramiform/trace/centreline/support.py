"""Keep only the twigs and bridges of a centreline that the image supports."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ramiform.trace.centreline.graph import Graph, least_of_each
from ramiform.tree.tree import Floats, Ints

Support = Callable[[Floats], Floats]  # the probability of a tube at each of (n, 3) positions
# A twig earns, for each pixel that it stands clear of its parent, what its support exceeds this by.
NEUTRAL, ENOUGH = 0.6, 0.8
LEAST_ON_BRIDGE = 0.12  # the mean support along a bridge


def prune_weak_twigs(graph: Graph, support: Support, step: Floats) -> Graph:
    """Remove twigs that are too faint for their shortness, until none is left.

    Lengths are counted in voxels of size ``step``: a thick slice is no more evidence than a thin.
    """
    gain = support(graph.xyz) - NEUTRAL
    whole, graph = graph, replace(graph, xyz=graph.xyz / step, radius=graph.radius / step[0])
    while len(graph.pairs):
        segments = graph.segments
        degree = graph.degree[segments.node]
        ends = np.flatnonzero(degree == 1)
        ends = ends[degree[ends ^ 1] > 2]
        fork = segments.node[ends ^ 1]
        clear = np.maximum(segments.length[ends >> 1] - graph.radius[fork], 0)
        earned = clear * segments.mean(gain, ends, np.zeros(len(ends)), clear)
        weak = np.flatnonzero(earned < ENOUGH)
        # One for each fork at a time: of two weak twigs, the better carries the branch on.
        worst = weak[least_of_each(fork[weak], earned[weak])]
        if not len(worst):
            break
        graph = graph.keeping(~np.isin(segments.of_pair, ends[worst] >> 1))
    return replace(whole, pairs=graph.pairs)


def supported_bridges(graph: Graph, bridges: Ints, support: Support) -> tuple[Graph, Ints]:
    """Return the graph with those of the straight bridges that run along a trace, and these."""
    start, stop = graph.xyz[bridges[:, 0], None], graph.xyz[bridges[:, 1], None]
    along = start + np.linspace(0.2, 0.8, 7)[:, None] * (stop - start)
    values = support(along.reshape(-1, 3)).reshape(along.shape[:2])
    bridges = bridges[
        np.exp(np.log(values + 1e-3).mean(axis=1)) * values.all(axis=1) > LEAST_ON_BRIDGE
    ]
    return replace(graph, pairs=np.vstack([graph.pairs, bridges])), bridges
