"""The links of many trees in one array, so that one kernel call serves them all."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ramiform.errors import InputError
from ramiform.tree.tree import Ints, Tree, check_tree, frozen

BATCH_POINTS = 200_000  # large enough to hide call overhead, small enough to stay in cache


def offsets_of(sizes: ArrayLike) -> Ints:
    """Return the (n + 1,) boundaries of n consecutive runs of the given sizes."""
    sizes = np.asarray(sizes, np.int64)
    offsets = np.zeros(len(sizes) + 1, np.int64)
    np.add.accumulate(sizes, out=offsets[1:])
    offsets.flags.writeable = False
    return offsets


@dataclass(frozen=True, eq=False, repr=False)
class Forest:
    """The links of many trees in one array, so that one call serves them all.

    Build one with :meth:`of` or :meth:`from_arrays`; the constructor trusts its arguments.

    Attributes
    ----------
    parent, offsets
        Tree i's parent array is ``parent[offsets[i]:offsets[i + 1]]``, indexed from its own
        root.
    """

    parent: Ints
    offsets: Ints

    @classmethod
    def of(cls, trees: Iterable[Tree] | Tree) -> "Forest":
        """Join the links of some trees."""
        trees = [trees] if isinstance(trees, Tree) else trees
        # A tree that was read from a store is one buffer, which its links would keep alive.
        held = isinstance(trees, list | tuple)
        try:
            parents = [tree.parent if held else tree.parent.copy() for tree in trees]
        except AttributeError as error:
            check_tree(error.obj)
            raise
        joined = np.concatenate(parents) if parents else np.empty(0)
        return cls(frozen(joined, np.int32), offsets_of([len(parent) for parent in parents]))

    @classmethod
    def from_arrays(cls, parent: ArrayLike, offsets: ArrayLike) -> "Forest":
        """Check and copy concatenated parent arrays."""
        links, bounds = np.array(parent, np.int32), np.array(offsets, np.int64)
        sizes = np.diff(bounds)
        if bounds[:1].tolist() != [0] or bounds[-1] != len(links) or (sizes < 1).any():
            raise InputError("offsets must rise from 0 to the number of points")
        index = np.arange(len(links)) - np.repeat(bounds[:-1], sizes)
        if not np.where(index == 0, links == -1, (links >= 0) & (links < index)).all():
            raise InputError("each tree needs its root first and parents before their children")
        return cls(frozen(links), frozen(bounds))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __repr__(self) -> str:
        return f"<Forest of {len(self):,} trees and {len(self.parent):,} points>"

    def __iter__(self) -> Iterator[Tree]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, index: int) -> Tree:
        index = range(len(self))[index]
        return Tree.trusted(self.parent[self.offsets[index] : self.offsets[index + 1]])


def batches(trees: Iterable[Tree], points: int = BATCH_POINTS) -> Iterator[list[Tree]]:
    """Group consecutive trees into lists of about ``points`` points, to bound memory."""
    batch: list[Tree] = []
    held = 0
    for tree in trees:
        check_tree(tree)
        batch.append(tree)
        held += tree.n_points
        if held >= points:
            yield batch
            batch, held = [], 0
    if batch:
        yield batch
