"""Grow random ductal trees: the branching from an R-matrix, then a course through space."""

from collections.abc import Sequence

import numpy as np

from ramiform.errors import UsageError
from ramiform.tree.sums import sum_below
from ramiform.tree.tree import Floats, Ints, Tree

Matrix = Sequence[Sequence[float]]

# Illustrative, not clinical. At order 4 it gives about 67 nodes.
DUCTS: Matrix = (
    (0.50, 0.50),
    (0.40, 0.25, 0.35),
    (0.32, 0.25, 0.23, 0.20),
    (0.25, 0.20, 0.15, 0.15, 0.25),
    (0.20, 0.15, 0.15, 0.10, 0.10, 0.30),
)
MAX_NODES = 20_000
MAX_TRIES = 2_000
STEPS = np.linspace(0, 1, 5)[1:, None]  # the points along one branch
TURNS = np.linspace(0, 2 * np.pi, 12, endpoint=False)[:, None]  # the planes tried for a fork


def grow_topology(
    rng: np.random.Generator,
    matrix: Matrix | None = None,
    order: int = 4,
    nodes: tuple[int, int] = (2, MAX_NODES),
) -> Ints:
    """Return the breadth-first parent array of a stem and a binary tree of Strahler ``order``.

    A node of order k draws column j of the matrix's row for k: children (k, j) for j < k, and
    (k - 1, k - 1) for j = k. Trees are drawn until one has a size within ``nodes``.
    """
    thresholds = _thresholds(DUCTS if matrix is None else matrix, order)
    for _ in range(MAX_TRIES):
        parent, orders = [-1, 0], [order, order]
        node = 1
        while node < len(parent) <= nodes[1]:
            if (k := orders[node]) > 1:
                j = int(thresholds[k - 2].searchsorted(rng.random(), "right")) + 1
                orders += [j, k] if j < k else [k - 1, k - 1]
                parent += [node, node]
            node += 1
        if nodes[0] <= len(parent) <= nodes[1]:
            return np.array(parent)
    raise UsageError(
        f"This matrix hardly ever gives {nodes[0]} to {nodes[1]} nodes at order {order}. "
        "Change the order, or the last entry of each row: larger entries give smaller trees."
    )


def grow_tree(
    seed: int | np.random.Generator = 0,
    *,
    matrix: Matrix | None = None,
    order: int = 4,
    nodes: tuple[int, int] = (2, MAX_NODES),
    length: float = 6.0,
    radius: float = 0.25,
    angle: float = 70.0,
    bend: float = 0.06,
    flatness: float = 1.0,
) -> Tree:
    """Grow a random 3-D ductal tree, along +x from a root at the origin.

    Each fork takes the plane that leaves most room, so that branches seldom touch.

    Parameters
    ----------
    seed
        The seed of random choices, or a NumPy generator to draw them from.
    matrix, order
        The ramification matrix that the forks follow, or else the Strahler order of a typical
        one.
    nodes
        The fewest and the most nodes.
    length, radius
        Those of a typical terminal branch, in mm. Radii above it follow Murray's law.
    angle
        Between sibling branches, in degrees. The thinner one turns further.
    bend
        A branch's typical bow, as a share of its length.
    flatness
        How strongly forks keep to the x-y plane, as in a compressed breast; 0 for not at all.

    Returns
    -------
    Tree
        With positions and radii in mm.

    Examples
    --------
    >>> int(ramiform.canonical_form(ramiform.grow_tree(seed=1, order=3)).strahler[0])
    3
    """
    rng = np.random.default_rng(seed)
    parent = grow_topology(rng, matrix, order, nodes)
    n, per_branch = len(parent), len(STEPS)
    tips = sum_below(parent, np.bincount(parent[1:], minlength=n) == 0)
    radii = radius * np.cbrt(tips)
    lengths = length * tips**0.05 * rng.lognormal(0, 0.22, n)
    lengths[1] *= 1.5
    bows = rng.normal(0, bend, (n, 1, 3)) * np.sin(np.pi * STEPS)

    course = np.zeros((n, per_branch, 3))  # node i ends the course of branch i
    heading = np.zeros((n, 3))
    heading[1] = 1, 0, 0
    course[1] = lengths[1] * (STEPS * heading[1] + bows[1])
    for first in range(2, n, 2):
        fork, pair = parent[first], [first, first + 1]
        spread = np.radians(angle * rng.lognormal(0, 0.12))
        turns = spread * radii[pair[::-1]] ** 2 / (radii[pair] ** 2).sum() * [1, -1]
        headings = _fork_headings(heading[fork], turns, rng.uniform(0, 2 * np.pi))
        start = course[fork, -1]
        tried = start + lengths[pair, None, None] * (STEPS * headings[:, :, None] + bows[pair])
        others = np.delete(course[:first], fork, axis=0).reshape(-1, 3)
        best = np.argmax(_merit(tried, headings, others, tips[pair], length, flatness))
        course[pair], heading[pair] = tried[best], headings[best]

    links = np.arange((n - 1) * per_branch + 1) - 1
    links[1::per_branch] = parent[1:] * per_branch
    xyz = np.concatenate([course[0, :1], course[1:].reshape(-1, 3)])
    return Tree(links, xyz, np.r_[radii[0], np.repeat(radii[1:], per_branch)], unit="mm")


def _thresholds(matrix: Matrix, order: int) -> list[Floats]:
    if not 1 <= order <= len(matrix) + 1:
        raise UsageError(f"The order must be from 1 to {len(matrix) + 1} with this matrix.")
    rows = [np.asarray(row, float) for row in matrix[: order - 1]]
    for k, row in enumerate(rows, 2):
        if len(row) < k or (row < 0).any() or not row[k - 1] > 0 or abs(row[:k].sum() - 1) > 0.02:
            raise UsageError(
                f"The matrix row for order {k} needs {k} probabilities that add up to 1, "
                "the last of them above 0."
            )
    return [np.cumsum(row[: k - 1]) / row[:k].sum() for k, row in enumerate(rows, 2)]


def _fork_headings(ahead: Floats, turns: Floats, phase: float) -> Floats:
    """Return (planes, 2, 3) unit headings of two children that turn from ``ahead``."""
    across = np.linalg.svd(ahead[None])[2][1:]
    sideways = np.cos(TURNS + phase) * across[0] + np.sin(TURNS + phase) * across[1]
    return np.cos(turns)[:, None] * ahead + np.sin(turns)[:, None] * sideways[:, None]


def _merit(
    tried: Floats, headings: Floats, others: Floats, tips: Floats, length: float, flatness: float
) -> Floats:
    """Score each plane: first clearance, then room to grow on, going outwards and lying flat."""
    others = others[np.abs(others - tried[0, 0, 0]).max(axis=1) < 5 * length]
    onward = tried[:, :, -1] + headings * length * np.minimum(tips - 1, 1.5)[:, None]
    probes = np.concatenate([tried[:, :, 1:], onward[:, :, None]], axis=2)
    squares = (others**2).sum(axis=1) - 2 * probes @ others.T
    nearest = squares.min(axis=-1, initial=np.inf) + (probes**2).sum(axis=-1)
    gaps = np.minimum(np.sqrt(np.abs(nearest)) / length, 1.5)
    clearance = np.minimum(gaps[:, :, :-1].min(axis=(1, 2)), 0.45)
    outwards = headings[:, :, 0] @ np.sqrt(tips / tips.sum())
    height = np.abs(headings[:, :, 2]).sum(axis=1)
    merit: Floats = 12 * clearance + gaps[:, :, -1].sum(axis=1) + 0.8 * outwards
    return merit - flatness * height
