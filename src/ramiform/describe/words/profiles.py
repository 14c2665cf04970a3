"""A tree's profile: all that words need to know of it, computed once and of bounded size."""

from collections.abc import Iterable, Iterator, Sequence, Sized
from dataclasses import dataclass
from itertools import chain, groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ramiform.describe.words.attributes import (
    BRANCH,
    DISTANCE,
    MOMENTS,
    STATISTIC,
    STATISTICS,
    SWC_TYPES,
    TABLES,
    Has,
)
from ramiform.describe.words.branches import Branches
from ramiform.describe.words.tables import Tables
from ramiform.errors import UsageError
from ramiform.kernel import kernel
from ramiform.runner import Runner
from ramiform.tree.forest import batches
from ramiform.tree.sums import sum_below
from ramiform.tree.tree import SOMA, Bools, Floats, Ints, Tree

MOST_BRANCHES = 384
BATCH_POINTS = 400_000
BATCH_TIPS = 6_000  # keeps the many temporary columns in the processor's cache
BATCH_TREES = 256  # even the smallest tree has many spots
SOMA_RATIO = 1.3  # a soma is wider than what leaves it; a vessel's first point is not
LARGEST_HALF = 60_000
IS_DISTANCE = tuple(
    np.array([a.unit == DISTANCE for a in table]) for table in (*TABLES, STATISTICS)
)
TOPOLOGICAL = [i for i, a in enumerate(BRANCH) if a.needs == Has.LINKS]
TYPE_COUNTS = slice(STATISTIC["axon count"], STATISTIC["apical count"] + 1)
TIPS = [a.name for a in BRANCH].index("tips")


@dataclass(eq=False, slots=True)
class Profile:
    """One tree, described without labels and without reference to other trees.

    tables: the attributes of its branches (an even sample, if there are many) and of its spots, in
        half precision. Distances are multiples of ``scale``.
    statistics: one value for each of ``attributes.STATISTICS``.
    has: the bits of ``attributes.Has``.
    dendrites: the profile of the dendrites alone, if the tree has an axon too. Axons are often cut
        short or left out, and where they are whole they outweigh all else.
    neuron: whether its SWC types can be taken to mean axon and dendrites.
    """

    tables: tuple[Floats, Floats]
    scale: float
    statistics: Floats
    has: int
    unit: str | None
    dendrites: "Profile | None" = None
    neuron: bool = False


Trees = Iterable[Tree | Profile]


def profile_trees(trees: Trees, *, runner: Runner | None = None) -> NDArray[Any]:
    """Do the slow part of branch words once, for estimators to take in place of the trees.

    It looks at one tree at a time, so nothing can leak between folds.

    Parameters
    ----------
    trees
        Trees or a cohort, read once and a few at a time. Profiles among them are passed
        through.
    runner
        Where the work runs, and who hears of its progress.

    Returns
    -------
    ndarray of object
        A profile for each tree.
    """
    runner = runner or Runner()
    if isinstance(trees, Tree):
        raise UsageError("Branch words describe many trees. Put a single one in a list.")
    if hasattr(trees, "shape"):  # an array, or a table's column
        trees = np.asarray(trees).ravel()
    total = len(trees) if isinstance(trees, Sized) else None

    def each() -> Iterator[Profile]:
        for kind, run in groupby(trees, type):
            items: Any = run
            if kind is Profile:
                yield from items
            elif issubclass(kind, Tree):
                mapper = Runner(jobs=1) if total == 1 else runner.local()
                yield from chain.from_iterable(mapper.map(_profile_views, _batches(items)))
            else:
                raise UsageError(f"Branch words describe trees, but got a {kind.__name__}.")

    return np.fromiter(runner.track(each(), "Describing branches", total), object)


def profile_list(trees: Trees) -> list[Profile]:
    """Return the trees' profiles as a list."""
    return list(profile_trees(trees))


def _batches(trees: Iterable[Tree]) -> Iterator[list[Tree]]:
    for batch in batches(trees, BATCH_POINTS):
        start = tips = 0
        for stop, tree in enumerate(batch, 1):
            tips += tree.n_points - int(np.count_nonzero(tree.n_children()))
            if tips >= BATCH_TIPS or stop - start == BATCH_TREES or stop == len(batch):
                yield batch[start:stop]
                start, tips = stop, 0


def _profile_views(trees: Sequence[Tree]) -> list[Profile]:
    profiles = profile_batch(trees)
    for tree, profile in zip(trees, profiles, strict=True):
        profile.neuron = _is_neuron(tree)
    counts = np.array([p.statistics[TYPE_COUNTS] for p in profiles])
    mixed = np.flatnonzero((counts[:, 0] > 0) & counts[:, 1:].any(axis=1)).tolist()
    if mixed:
        parts = [trees[i].subset(dendrite_points(trees[i])) for i in mixed]
        for i, profile in zip(mixed, profile_batch(parts), strict=True):
            profiles[i].dendrites = profile
    return profiles


def _is_neuron(tree: Tree) -> bool:
    """Say whether a tree has a soma at its root, and only the types of a neuron.

    Tracers of vessels and ducts use the same numbers for other things, even 1 for the root.
    """
    if tree.kind is None or tree.kind[0] != SOMA or tree.kind.max() > max(SWC_TYPES.values()):
        return False
    if tree.radius is None or not np.ptp(tree.radius) or tree.n_points == 1:
        return True
    return bool(tree.radius[0] > SOMA_RATIO * np.median(tree.radius[tree.parent == 0]))


def dendrite_points(tree: Tree) -> Bools:
    """Return which points lie on a dendrite, or between one and the root."""
    dendritic = (tree.kind == SWC_TYPES["basal"]) | (tree.kind == SWC_TYPES["apical"])
    return sum_below(tree.parent, dendritic) > 0


def profile_batch(trees: Sequence[Tree], *, every_branch: bool = False) -> list[Profile]:
    """Profile a few trees at once. With ``every_branch``, no branch is left out or moved."""
    skeleton = Branches.of(trees)
    tables = Tables.of(skeleton)
    statistics = _statistics(skeleton, tables)
    # A power of two shifts the exponent alone, so that equal values stay equal across trees.
    scale = np.ldexp(1.0, np.frexp(skeleton.per_tree(skeleton.length, np.maximum))[1] + 3)
    branches = _halve(tables.branches, skeleton.offsets, scale, IS_DISTANCE[0])
    spots = _halve(tables.spots, tables.spot_offsets, scale, IS_DISTANCE[1])
    nodes, marks = skeleton.offsets.tolist(), tables.spot_offsets.tolist()
    profiles = []
    for i, (tree, size, has) in enumerate(
        zip(trees, scale.tolist(), skeleton.has.tolist(), strict=True)
    ):
        span = slice(nodes[i] + 1, nodes[i + 1])
        rows = branches[span]
        if len(rows) > MOST_BRANCHES and not every_branch:
            order = np.lexsort(
                [tables.rank[span], *rows[:, TOPOLOGICAL[::-1]].T.view(np.int16) & 0x7FFF]
            )
            rows = rows[
                order[(2 * np.arange(MOST_BRANCHES) + 1) * len(rows) // (2 * MOST_BRANCHES)]
            ]
        else:
            rows = rows.copy()  # a view would keep the whole batch alive
        both = rows, spots[marks[i] : marks[i + 1]]
        profiles.append(Profile(both, size, statistics[i], has, tree.unit))
    return profiles


def _halve(rows: Floats, offsets: Ints, scale: Floats, is_distance: Bools) -> Floats:
    rows /= np.repeat(
        np.where(is_distance, scale[:, None], 1).astype(np.float32), np.diff(offsets), 0
    )
    return rows.clip(-LARGEST_HALF, LARGEST_HALF, rows).astype(np.float16)


def _statistics(s: Branches, tables: Tables) -> Floats:
    is_branch = s.parent != np.arange(len(s.parent))
    kinds = [s.kind == code for code in SWC_TYPES.values()]
    groups = np.array([is_branch, is_branch & (tables.branches[:, TIPS] == 1), *kinds])
    offset = np.linalg.norm(tables.centre, axis=0)
    with np.errstate(all="ignore"):
        totals = [
            *s.per_tree(groups * 1.0),
            *s.per_tree(groups * s.length),
            s.over_children(is_branch * 1.0)[s.offsets[:-1]],
            *tables.spread,
            *100 * tables.spread[1:] / tables.spread[0],
            offset * (offset > 1e-6 * tables.spread[0]),
            s.root_radius,
        ]
        blocks = [np.array(totals, np.float32).T]
    everywhere = np.ones((1, len(tables.spots)), bool)
    for rows, offsets, member in (
        (tables.branches, s.offsets, groups),
        (tables.spots, tables.spot_offsets, everywhere),
    ):
        out = np.full((len(s.has), len(member), len(MOMENTS), rows.shape[1]), np.nan, np.float32)
        _moments(rows, offsets, member, out, np.empty((5, rows.shape[1])))
        blocks.append(out.reshape(len(out), -1))
    return np.hstack(blocks)


@kernel
def _moments(rows: Floats, offsets: Ints, member: Bools, out: Floats, scratch: Floats) -> None:
    """Fill ``out[tree, group]`` with the MOMENTS of each column, leaving out NaN."""
    count, total, squares, low, high = scratch[0], scratch[1], scratch[2], scratch[3], scratch[4]
    width = rows.shape[1]
    for tree in range(len(out)):
        for group in range(len(member)):
            for j in range(width):
                count[j] = total[j] = squares[j] = 0.0
                low[j], high[j] = np.inf, -np.inf
            for i in range(offsets[tree], offsets[tree + 1]):
                if not member[group, i]:
                    continue
                row = rows[i]
                for j in range(width):
                    value = np.float64(row[j])
                    known = value if value == value else 0.0
                    count[j] += 1.0 if value == value else 0.0
                    total[j] += known
                    squares[j] += known * known
                    low[j] = value if value < low[j] else low[j]
                    high[j] = value if value > high[j] else high[j]
            for j in range(width):
                if count[j] > 0:
                    mean = total[j] / count[j]
                    variance = squares[j] / count[j] - mean * mean
                    out[tree, group, 0, j] = mean
                    out[tree, group, 1, j] = (
                        np.sqrt(variance) if variance > 1e-9 * mean * mean else 0
                    )
                    out[tree, group, 2, j] = low[j]
                    out[tree, group, 3, j] = high[j]
