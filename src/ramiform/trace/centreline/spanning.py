"""A quick tree through a centreline, for sums that need no careful reading of its crossings."""

import numpy as np
from scipy.sparse.csgraph import breadth_first_order, minimum_spanning_tree

from ramiform.trace.centreline.graph import Graph, adjacency
from ramiform.tree.tree import Floats, Ints


def spanning_tree(graph: Graph, start: int, strength: Floats) -> tuple[Ints, Ints]:
    """Return the points that ``start`` reaches, parents first, and each one's parent among them.

    Each loop is opened where its points have the least ``strength``.
    """
    n = len(graph.xyz)
    weakness = 1 / (strength[graph.pairs].sum(axis=1) + 1e-9)
    strongest = minimum_spanning_tree(adjacency(n, graph.pairs, weakness))
    points, before = breadth_first_order(strongest, start, directed=False)
    rank = np.zeros(n, np.int64)
    rank[points] = np.arange(len(points))
    return points, np.append(-1, rank[before[points[1:]]])
