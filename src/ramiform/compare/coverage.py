"""How much of two tracings in the same coordinates lies on the other, whatever their roots."""

import numpy as np
from scipy.spatial import KDTree

from ramiform.tree.tree import Floats, Tree

TOLERANCE = 0.01  # of the diagonal of the larger tree's bounding box
SAMPLES = 2  # in each length of the tolerance


def coverage(a: Tree, b: Tree) -> tuple[float, float] | None:
    """Return the share of each tree's length that is near the other, or None without positions."""
    if (
        a.xyz is None
        or b.xyz is None
        or not (np.ptp(a.xyz, axis=0).any() and np.ptp(b.xyz, 0).any())
    ):
        return None
    near = TOLERANCE * max(float(np.linalg.norm(np.ptp(xyz, axis=0))) for xyz in (a.xyz, b.xyz))
    (at_a, lengths_a), (at_b, lengths_b) = (_samples(t, near / SAMPLES) for t in (a, b))

    def share(points: Floats, lengths: Floats, others: Floats) -> float:
        distances = KDTree(others).query(points, distance_upper_bound=near)[0]
        return float(np.average(np.isfinite(distances), weights=lengths))

    return share(at_a, lengths_a, at_b), share(at_b, lengths_b, at_a)


def _samples(tree: Tree, step: float) -> tuple[Floats, Floats]:
    """Return the middles and lengths of pieces of the edges, none longer than ``step``."""
    assert tree.xyz is not None
    edges = tree.xyz[tree.parent[1:]] - tree.xyz[1:]
    lengths = np.linalg.norm(edges, axis=1)
    pieces = np.ceil(lengths / step).astype(int)
    edge = np.repeat(np.arange(len(edges)), pieces)
    place = np.arange(len(edge)) - (np.cumsum(pieces) - pieces)[edge] + 0.5
    points = tree.xyz[1:][edge] + (place / pieces[edge])[:, None] * edges[edge]
    return points, lengths[edge] / pieces[edge]
