"""The difference between two trees, from which the second is rebuilt bit for bit.

A record of edits stores these, so its replay depends on neither the tracer nor the editing tools
of the release that wrote it. Stored patches fix what :func:`apply_patch` does for good.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ramiform.tree.tree import POINT_ARRAYS, Ints, Tree

Patch = Mapping[str, NDArray[Any]]
MIXER = np.uint64(0x9E3779B97F4A7C15)


def make_patch(old: Tree | None, new: Tree) -> Patch:
    """Return arrays that are mostly ones, and so compress well, and the new points' values.

    back: each point's index less its parent's.
    copy: the differences of each point's index in ``old``, which is -1 for a new point.
    """
    source = _sources(old, new)
    fresh = np.flatnonzero(source < 0)
    return {
        "back": np.arange(new.n_points, dtype=np.int32) - new.parent,
        "copy": np.diff(source, prepend=0).astype(np.int32),
        **{name: getattr(new, name)[fresh] for name in _names(new)},
    }


def apply_patch(old: Tree | None, patch: Patch, unit: str | None) -> Tree:
    """Return the tree that ``patch`` was made for."""
    source = np.cumsum(patch["copy"])
    fresh = source < 0
    arrays = {}
    for name, (dtype, trailing) in POINT_ARRAYS.items():
        if name in patch:
            if fresh.all():
                values: NDArray[Any] = np.empty((len(source), *trailing), dtype)
            else:
                values = getattr(old, name).take(source, axis=0)
            values[fresh] = patch[name].reshape(-1, *trailing)
            arrays[name] = values
    return Tree(np.arange(len(source)) - patch["back"], **arrays, unit=unit)


def _names(tree: Tree) -> list[str]:
    return [name for name in POINT_ARRAYS if getattr(tree, name) is not None]


def _sources(old: Tree | None, new: Tree) -> Ints:
    """Return, for each new point, an old point with the very same values, or -1."""
    if old is None or not _names(new) or _names(old) != _names(new):
        return np.full(new.n_points, -1)
    before, after = _bits(old), _bits(new)
    known, wanted = _hashed(before), _hashed(after)
    order, asked = np.argsort(known), np.argsort(wanted)  # a search in order stays in the cache
    source = np.empty(new.n_points, np.int64)
    source[asked] = order[np.searchsorted(known[order], wanted[asked]).clip(max=len(order) - 1)]
    same = np.logical_and.reduce([a[source] == b for a, b in zip(before, after, strict=True)])
    return np.where(same, source, -1)


def _bits(tree: Tree) -> list[NDArray[np.uint64]]:
    """Return each column of values as integers, so that an unknown radius equals itself."""
    arrays = [np.asarray(getattr(tree, name), np.float64) for name in _names(tree)]
    return [row for a in arrays for row in a.view(np.uint64).reshape(tree.n_points, -1).T]


def _hashed(columns: list[NDArray[np.uint64]]) -> NDArray[np.uint64]:
    key = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        key ^= column
        key = (key ^ (key >> np.uint64(32))) * MIXER
    return key
