"""Folds that keep each group (a subject, or copies of one tracing) on one side."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import connected_components

from ramiform.tree.tree import Floats, Ints


@dataclass(frozen=True, eq=False)
class Split:
    """One fold of one repeat, both counted from 0."""

    repeat: int
    fold: int
    train: Ints
    test: Ints


def codes_of(values: Sequence[Hashable]) -> Ints:
    """Number the values by first appearance. Each None gets a number of its own."""
    seen: dict[Hashable, int] = {}
    keys = (object() if value is None else value for value in values)
    return np.array([seen.setdefault(key, len(seen)) for key in keys], np.int64)


def linked(n: int, pairs: Ints) -> Ints:
    """Number n items so that the two of each pair, and so whole chains, share a number."""
    graph = coo_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(n, n))
    return codes_of(connected_components(graph, directed=False)[1].tolist())


def join_groups(*partitions: Ints) -> Ints:
    """Return the finest groups that split no part of any of the partitions."""
    pairs = []
    for partition in partitions:
        _, first, part = np.unique(partition, return_index=True, return_inverse=True)
        pairs.append(np.column_stack([np.arange(len(part)), first[part]]))
    return linked(len(partitions[0]), np.concatenate(pairs))


def class_counts(y: Ints, groups: Ints) -> Floats:
    """Return (groups, classes): how many trees of each class each group holds."""
    counts = np.zeros((groups.max() + 1, y.max() + 1))
    np.add.at(counts, (groups, y), 1)
    return counts


def group_means(values: Floats, group: Ints, size: int | None = None) -> Floats:
    """Average the rows of each group, skipping NaN; NaN where that leaves nothing."""
    shape = (int(group.max(initial=-1)) + 1 if size is None else size, len(group))
    member = csr_array((np.ones(len(group)), (group, np.arange(len(group)))), shape=shape)
    known = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return (member @ np.where(known, values, 0)) / (member @ known)


def stratified_folds(y: Ints, groups: Ints, n_folds: int, rng: np.random.Generator) -> Ints:
    """Return each tree's fold. Groups go, in random order, where their classes are scarcest.

    With one class throughout, the folds know nothing of the labels.
    """
    counts = class_counts(y, groups)
    shares = counts / np.maximum(counts.sum(axis=0), 1)
    held = np.zeros((n_folds, counts.shape[1]))
    fold = np.empty(len(counts), np.int64)
    # Large groups go first, loosely, so that small ones can even out the folds.
    for group in np.argsort(-counts.sum(axis=1) * rng.uniform(0.25, 1, len(counts))):
        crowding = (held @ shares[group]).round(12)
        fold[group] = np.lexsort([held.sum(axis=1).round(12), crowding])[0]
        held[fold[group]] += shares[group]
    return fold[groups]


def splits(folds: Ints, groups: Ints) -> Iterator[Split]:
    """Yield the splits of (repeats, n) folds.

    Folds that the user gives may cut through a group. Its other trees then sit that fold out.
    """
    for repeat, fold_of in enumerate(folds):
        for fold in np.unique(fold_of):
            tested = fold_of == fold
            train = np.flatnonzero(~np.isin(groups, groups[tested]))
            yield Split(repeat, int(fold), train, np.flatnonzero(tested))
