"""The places at which a mask can be read in more than one way."""

from dataclasses import dataclass

import numpy as np

from ramiform.trace.centreline.graph import Graph, norms, pieces
from ramiform.trace.centreline.roots import Root
from ramiform.trace.junctions.choice import Strands
from ramiform.tree.tree import Bools, Floats, Ints

ONE_SITE = 2.0  # junctions with fewer radii of clear vessel between them are judged together
NEAR_RADII, NEAR_PIXELS = 6.0, 15.0  # how far from a site a ruling may point


@dataclass(frozen=True, eq=False)
class Sites:
    """Junctions on loops, grouped with those that they touch.

    of_end, of_point: the site of each segment end and of each point, or -1.
    inner: (s,) the segments that lie within one site.
    """

    of_end: Ints
    of_point: Ints
    inner: Bools
    count: int

    @classmethod
    def find(cls, graph: Graph, root: Root, looped: Bools, joining: Bools) -> "Sites":
        """Group the junctions at the two ends of each ``joining`` segment."""
        segments = graph.segments
        points, node = np.unique(segments.node, return_inverse=True)
        sides = node.reshape(-1, 2)
        junction = (graph.degree[points] > 2) & ~root.inside[points]
        inner = joining & junction[sides].all(axis=1)
        group = pieces(len(points), sides[inner])
        doubtful = np.zeros(len(points), bool)
        doubtful[group[sides[looped][junction[sides[looped]]]]] = True
        of_end = np.where(doubtful, np.cumsum(doubtful) - 1, -1)[group[node]]
        inner &= of_end[::2] >= 0
        of_point = np.full(len(graph.xyz), -1)
        of_point[segments.path] = np.where(inner, of_end[::2], -1)[segments.owner]
        of_point[segments.node] = of_end
        return cls(of_end, of_point, inner, int(doubtful.sum()))

    def entries(self, strands: Strands) -> Ints:
        """Return, for each strand, the one by which its vessel came into the site that it is in."""
        entry = np.arange(len(strands.end))
        for i in np.flatnonzero(self.inner[strands.end >> 1] & (strands.parent >= 0)).tolist():
            entry[i] = entry[strands.parent[i]]
        return entry

    def passing(self, strands: Strands) -> Ints:
        """Return the strands that come into a site, and of which something leaves it again."""
        leaves = (self.of_end[strands.end] >= 0) & ~self.inner[strands.end >> 1]
        return np.unique(self.entries(strands)[strands.parent[leaves & (strands.parent >= 0)]])

    def counts(self, strands: Strands) -> tuple[Ints, Ints]:
        """Return how many vessels pass each site, and how many come in and get no further."""
        far = self.of_end[strands.end ^ 1]
        passing = np.bincount(far[self.passing(strands)], minlength=self.count)
        entering = np.bincount(
            far[(far >= 0) & ~self.inner[strands.end >> 1]], minlength=self.count
        )
        return passing, entering - passing

    def crossings(self, strands: Strands) -> Ints:
        """Return the (c, 2) strands that come into a site which exactly two vessels pass."""
        passing = self.passing(strands)
        site = self.of_end[strands.end[passing] ^ 1]
        two = np.bincount(site)[site] == 2
        return passing[two][np.argsort(site[two], kind="stable")].reshape(-1, 2)

    def nearest(self, graph: Graph, position: Floats, pixel: float) -> int:
        """Return the site at a position, or -1 if there is none near it."""
        points = np.flatnonzero(self.of_point >= 0)
        distance = norms(graph.xyz[points] - position)
        near = distance <= NEAR_RADII * graph.radius[points] + NEAR_PIXELS * pixel
        return int(self.of_point[points[near][distance[near].argmin()]]) if near.any() else -1
