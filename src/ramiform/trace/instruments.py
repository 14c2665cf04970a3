"""Leave out catheters, cannulas and leads, and find the mouth where the vessel itself begins.

From close by, a smooth stretch of vessel looks like an instrument too. So nothing is cut from
the middle of a tree: only whole limbs go, and more readily if they come from outside the picture.
"""

import numpy as np

from ramiform.trace.centreline.graph import Graph, norms
from ramiform.trace.centreline.spanning import spanning_tree
from ramiform.trace.guide import Guide
from ramiform.tree.sums import sum_below, sum_from_root
from ramiform.tree.tree import Bools, Floats

# How much like an instrument a limb must look: [comes from outside][joins at the root].
NEEDED = np.array([[1.0, 0.55], [0.4, 0.12]])
OUTER = 0.16  # the share of the picture's side that counts as its edge
AT_ENTRY = 0.08  # how much like one its end there must look
THINNER = 0.7
NEAR_ROOT, SHORTEST, MOUTH = 20.0, 10.0, 35.0  # working pixels
MOST = 0.45  # the most that may go of all that looks like a vessel
FULL_CALIBRE = 0.75  # of the greatest near the root
MAJOR = 0.15  # a side branch with this share of the whole tree is never behind the mouth


def without_instruments(
    graph: Graph, guide: Guide, spacing: Floats, root: int, *, seek_mouth: bool
) -> tuple[Graph, int]:
    """Cut the instruments off the piece that holds the point ``root``; also return the root.

    seek_mouth: move the root along a catheter's tip to where the vessel has its full calibre.
    """
    pixels, pixel = graph.xyz / spacing, float(guide.window.step[0] * spacing[0])
    likeness = guide.coarse(guide.evidence.instrument, pixels)
    if likeness.max() < NEEDED.min():
        return graph, root
    # Where a catheter crosses a vessel, the vessel must hang from the vessel.
    points, parent = spanning_tree(graph, root, graph.radius * (1.05 - likeness))
    likeness, radius = likeness[points], graph.radius[points]
    length = norms(graph.xyz[points] - graph.xyz[points[parent.clip(0)]]) / pixel
    gone_by, bulk = sum_from_root(parent, length), length * radius**2
    limb = sum_below(parent, bulk)
    enters = guide.edge_distance(pixels[points]) < OUTER * max(guide.window.size)
    enters &= (graph.degree[points] == 1) & (likeness > AT_ENTRY)
    from_outside, at_root = sum_below(parent, enters) > 0, gone_by < NEAR_ROOT
    starts = sum_below(parent, bulk * likeness) > NEEDED[1 * from_outside, 1 * at_root] * limb
    # A catheter is thinner than the vessel that it feeds.
    calibre = sum_below(parent, bulk * radius) / np.maximum(limb, 1e-9)
    starts &= from_outside | (calibre < THINNER * np.quantile(radius, 0.95))
    vessel = sum_below(parent, bulk * (1 - likeness))
    starts &= (sum_below(parent, length) > SHORTEST) & (vessel < MOST * vessel[0])
    # A vessel that merely carries one is kept up to where it begins.
    starts &= at_root | (likeness > NEEDED.min())
    gone = sum_from_root(parent, starts) > 0
    if (bulk * (1 - likeness))[gone].sum() >= MOST * vessel[0]:
        return graph, root
    if seek_mouth and (starts & at_root).any():
        mouth = _mouth(sum_below(parent, bulk * ~gone), radius, gone_by)
        gone |= sum_from_root(parent, np.arange(len(points)) == mouth) == 0
        root = int(points[mouth])
    removed: Bools = np.zeros(len(graph.xyz), bool)
    removed[points] = gone
    return graph.keeping(~removed[graph.pairs].max(axis=1)), root


def _mouth(limb: Floats, radius: Floats, gone_by: Floats) -> int:
    """Return the first point of the trunk that has its full calibre."""
    trunk = np.flatnonzero((limb > (1 - MAJOR) * limb[0]) & (gone_by < MOUTH))
    if not len(trunk):
        return 0
    return int(trunk[np.argmax(radius[trunk] >= FULL_CALIBRE * radius[trunk].max())])
