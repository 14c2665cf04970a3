"""The paper's tf-idf weights: w = f / max f * log2(N / df)."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ramiform.errors import UsageError
from ramiform.kernel import kernel
from ramiform.tree.forest import offsets_of
from ramiform.tree.ragged import Ragged
from ramiform.tree.tree import Floats, Ints

Layout = Literal["term", "position"]


@dataclass(frozen=True, eq=False)
class Documents:
    """Strings with their term frequencies, ready to be weighed by the idf of any subset.

    by_term: row i holds f / max f of the terms 1, 2, ... in string i.
    slots: the same, in the vectors' layout. ``slot_term`` is each slot's term minus 1.
    """

    by_term: Ragged
    slots: Ragged
    slot_term: Ints

    @classmethod
    def of(cls, strings: Ragged, layout: Layout = "term") -> "Documents":
        """Count the terms of strings, which are labels from 1."""
        if layout not in ("term", "position"):
            raise UsageError(f"Unknown layout {layout!r}. Choose term or position.")
        row, term = strings.rows(), strings.values - 1
        widths = np.zeros(len(strings), term.dtype)
        np.maximum.at(widths, row, strings.values)
        offsets = offsets_of(widths)
        cell = offsets[row] + term
        counts = np.bincount(cell, minlength=offsets[-1])
        most = np.ones(len(strings), counts.dtype)
        np.maximum.at(most, row, counts[cell])
        by_term = Ragged(counts / np.repeat(most, widths), offsets)
        if layout == "term":
            return cls(by_term, by_term, by_term.columns().astype(np.int32))
        return cls(by_term, Ragged(by_term.values[cell], strings.offsets), term.astype(np.int32))

    def __len__(self) -> int:
        return len(self.slots)

    def idf(self, rows: Ints | None = None) -> Floats:
        """Return log2(N / df) over the given strings, for the terms 1, 2, ...; 0 where df is 0."""
        rows = np.arange(len(self)) if rows is None else rows
        return _idf(self.by_term.values, self.by_term.offsets, rows)

    def weigh(self, idf: Floats, rows: Ints | None = None) -> Ragged:
        """Return the given strings' vectors. A term that ``idf`` does not know weighs nothing."""
        rows = np.arange(len(self)) if rows is None else rows
        return Ragged(*_weigh(self.slots.values, self.slot_term, self.slots.offsets, rows, idf))


@kernel
def _idf(tf: Floats, offsets: Ints, rows: Ints) -> Floats:
    width = 0
    for row in rows:
        width = max(width, offsets[row + 1] - offsets[row])
    idf = np.zeros(width)
    for row in rows:
        own = tf[offsets[row] : offsets[row + 1]]
        for term in range(len(own)):
            idf[term] += own[term] > 0
    for term in range(width):
        if idf[term]:
            idf[term] = np.log2(len(rows) / idf[term])
    return idf


@kernel
def _weigh(tf: Floats, term: Ints, offsets: Ints, rows: Ints, idf: Floats) -> tuple[Floats, Ints]:
    bounds = np.zeros(len(rows) + 1, np.int64)
    for i, row in enumerate(rows):
        bounds[i + 1] = bounds[i] + offsets[row + 1] - offsets[row]
    weights = np.zeros(bounds[-1])
    for i, row in enumerate(rows):
        own_tf, own_term, out = tf[offsets[row] :], term[offsets[row] :], weights[bounds[i] :]
        for slot in range(bounds[i + 1] - bounds[i]):
            if own_term[slot] < len(idf):
                out[slot] = own_tf[slot] * idf[np.uint32(own_term[slot])]
    return weights, bounds
