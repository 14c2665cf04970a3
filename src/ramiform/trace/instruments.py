"""Leave out catheters, cannulas and leads.

From close by, a smooth stretch of vessel looks like one too. So nothing is cut from the middle
of a tree: only whole limbs go, of which most looks like an instrument.
"""

import numpy as np

from ramiform.trace.centreline.graph import Graph, norms
from ramiform.trace.centreline.spanning import spanning_tree
from ramiform.tree.sums import sum_below, sum_from_root
from ramiform.tree.tree import Floats

ANYWHERE, AT_ROOT = 0.6, 0.22  # how much like an instrument a limb must look
NEAR_ROOT, SHORTEST = 14.0, 10.0  # working pixels
MOST = 0.6  # the share of the whole that one limb may be


def without_instruments(graph: Graph, likeness: Floats, root: int, pixel: float) -> Graph:
    """Cut the instruments off the piece that holds the point ``root``.

    likeness: for each point, the probability that it lies on an instrument.
    """
    if likeness.max() < AT_ROOT:
        return graph
    # Where a catheter crosses a vessel, the vessel must hang from the vessel.
    points, parent = spanning_tree(graph, root, graph.radius * (1.05 - likeness))
    length = norms(graph.xyz[points] - graph.xyz[points[parent.clip(0)]]) / pixel
    bulk = length * graph.radius[points]
    limb = sum_below(parent, bulk)
    needed = np.where(sum_from_root(parent, length) < NEAR_ROOT, AT_ROOT, ANYWHERE)
    is_instrument = sum_below(parent, bulk * likeness[points]) > needed * limb
    is_instrument &= (sum_below(parent, length) > SHORTEST) & (limb < MOST * limb[0])
    # A vessel that merely carries one is kept up to where it begins.
    is_instrument &= (likeness[points] > AT_ROOT) | (needed == AT_ROOT)
    gone = np.zeros(len(graph.xyz), bool)
    gone[points] = sum_from_root(parent, is_instrument) > 0
    return graph.keeping(~gone[graph.pairs].max(axis=1))
