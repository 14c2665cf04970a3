"""Prüfer strings as packed bits, and their exact search by the paper's tf-idf cosine.

By term, a Prüfer string's vector is its nodes' child counts in breadth-first order, times the idf.
Nearly every count is 0 or the usual one (1 for the root, 2 for a fork), so a bit holds it. What
is stored does not depend on the idf, and stays right however the collection changes.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ramiform.kernel import kernel
from ramiform.search.best import Best, Candidates
from ramiform.search.scan import FAN, Bundle, invert_norms, offer_planes, offer_strings
from ramiform.search.simd import SIMD_WIDTH, aligned
from ramiform.tree.canonical import Forms, canonical_forms
from ramiform.tree.forest import Forest, offsets_of
from ramiform.tree.ragged import Ragged
from ramiform.tree.tree import Bools, Floats, Ints, frozen

MOST_BYTES = 512  # bounds the tables of a query, whatever its size
MOST_BITS = 8 * MOST_BYTES
COUNT_MASK = 0xFFFFFFFF
BITS_OF = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1, bitorder="little")


@dataclass(frozen=True, eq=False)
class PackedStrings:
    """The child counts of many forms.

    bits: bit t of a row, lowest first, says that node t has children. Rows end at their last fork,
        or after MOST_BITS nodes.
    extras: ``t << 32 | count`` for each node whose count is not what the bits imply.
    """

    bits: Ragged
    extras: Ragged

    @classmethod
    def of(cls, forms: Forms) -> "PackedStrings":
        nodes = Ragged(forms.parent, forms.offsets)
        row = nodes.rows()
        counts = np.bincount((forms.parent + forms.offsets[row])[forms.parent >= 0])
        forks = np.flatnonzero(counts)
        counts, row = counts[forks], row[forks]
        term = forks - forms.offsets[row]
        packed = term < MOST_BITS
        sizes = np.zeros(len(forms), np.int64)
        np.maximum.at(sizes, row[packed], term[packed] // 8 + 1)
        offsets = offsets_of(sizes)
        flags = np.zeros(8 * offsets[-1], bool)
        flags[(8 * offsets[row] + term)[packed]] = True
        extra = counts != _usual(term)
        extra_offsets = offsets_of(np.bincount(row[extra], minlength=len(forms)))
        return cls(
            Ragged(np.packbits(flags, bitorder="little"), offsets),
            Ragged((term << 32 | counts)[extra], extra_offsets),
        )

    def __len__(self) -> int:
        return len(self.bits)

    def take(self, rows: Ints) -> "PackedStrings":
        return PackedStrings(_take(self.bits, rows), _take(self.extras, rows))

    def sort_keys(self) -> list[Ints]:
        """Return keys for ``numpy.lexsort`` that put rows with equal ends side by side.

        Late terms are rare and weigh most, so such rows share a tight bound on their scores.
        """
        ends, sizes = self.bits.offsets[1:].astype(np.int64), self.bits.sizes
        tail = np.zeros(len(self), np.uint64)
        for back in range(1, 9):
            tail <<= np.uint64(8)
            tail[sizes >= back] |= self.bits.values[ends[sizes >= back] - back]
        return [tail, sizes]

    def counts(self) -> Ragged:
        """Return each row's child counts, up to its last fork."""
        extra_row, extra_term = self.extras.rows(), self.extras.values >> 32
        sizes = 8 * self.bits.sizes.astype(np.int64)
        np.maximum.at(sizes, extra_row, extra_term + 1)
        offsets = offsets_of(sizes)
        byte, bit = np.nonzero(BITS_OF[self.bits.values])
        term = 8 * self.bits.columns()[byte] + bit
        counts = np.zeros(offsets[-1], np.int64)
        counts[offsets[self.bits.rows()[byte]] + term] = _usual(term)
        counts[offsets[extra_row] + extra_term] = self.extras.values & COUNT_MASK
        return Ragged(counts, offsets)

    def forms(self) -> Forms:
        """Return the forms that were packed."""
        counts = self.counts()
        below = np.bincount(counts.rows(), counts.values, len(self)).astype(np.int64)
        links = np.repeat(counts.columns(), counts.values)
        parent = np.insert(links, offsets_of(below)[:-1], -1)
        forest = Forest(frozen(parent, np.int32), offsets_of(below + 1))
        return canonical_forms(forest, as_given=True)

    def frequencies(self, live: Bools) -> Ints:
        """Return, for each term, the number of live rows that have it."""
        width = int(self.bits.sizes.max(initial=0))
        seen = np.zeros((width, 256), np.int64)
        bits, offsets, *_ = self.bundle()
        _count_bytes(bits, offsets, frozen(live), seen)
        term = self.extras.values >> 32
        late = term[(term >= MOST_BITS) & live[self.extras.rows()]]
        found = np.bincount(late, minlength=8 * width)
        found[: 8 * width] += (seen @ BITS_OF).ravel()
        return found

    def bundle(self) -> Bundle:
        return (
            frozen(self.bits.values, np.uint8),
            frozen(self.bits.offsets, np.uint32),
            frozen(self.extras.values, np.int64),
            frozen(self.extras.offsets, np.uint32),
        )


def inverse_frequencies(frequencies: Sequence[Ints], total: int) -> Floats:
    """Add up the parts' frequencies, and return log2(N / df); 0 where df is 0."""
    df = np.zeros(max(map(len, frequencies), default=0))
    for part in frequencies:
        df[: len(part)] += part
    return np.log2(total / df.clip(1), out=np.zeros(len(df)), where=df > 0)


def unit_weights(strings: PackedStrings, idf: Floats) -> Ragged:
    """Return the strings' tf-idf vectors, scaled to unit norm unless they are all zero."""
    counts = strings.counts()
    row, term = counts.rows(), counts.columns()
    known = term < len(idf)
    weights = counts.values[known] * idf[term[known]]
    norms = np.sqrt(np.bincount(row[known], weights**2, len(counts)))[row[known]]
    offsets = offsets_of(np.minimum(counts.sizes, len(idf)))
    return Ragged(weights / np.where(norms > 0, norms, 1), offsets)


def side_by_side(weights: Ragged) -> Floats:
    """Return up to SIMD_WIDTH vectors as a matrix's columns, with rows for whole bytes of terms."""
    matrix = np.zeros((-(-int(weights.sizes.max()) // 8) * 8, SIMD_WIDTH))
    matrix[weights.columns(), weights.rows()] = weights.values
    return matrix


class StringIndex:
    """Packed strings under one idf, with a summary of each block of rows and group of blocks."""

    def __init__(self, strings: PackedStrings, idf: Floats) -> None:
        self.strings = strings.bundle()
        # Terms of removed rows may be unknown to the idf; they weigh nothing.
        last = int((strings.extras.values >> 32).max(initial=0))
        padded = np.zeros(max(len(idf) + 8, MOST_BITS, last + 1))
        padded[: len(idf)] = idf
        squares = (padded[:MOST_BITS] * _usual(np.arange(MOST_BITS))) ** 2
        mass = squares.reshape(-1, 8) @ BITS_OF.T
        shrink = np.empty(len(strings), np.float32)
        invert_norms(self.strings, padded, mass, shrink)
        self.weights = padded, mass, shrink
        self.blocks = self._summarise(strings, FAN, padded[0])
        self.groups = self._summarise(strings, FAN * FAN, padded[0])
        self._single_queries = 0

    @property
    def nbytes(self) -> int:
        parts = *self.strings, *self.weights, *self.blocks, *self.groups, self._planes
        return sum(a.nbytes for a in parts)

    @cached_property
    def _planes(self) -> Ints:
        planes = np.zeros(8 * len(self.blocks[0]), np.uint16)
        _turn(self.strings, self.blocks[2], planes)
        return planes

    def offer(self, best: Best, queries: Floats, candidates: Candidates) -> None:
        """Offer the rows to at most SIMD_WIDTH queries, given by :func:`side_by_side`."""
        self._single_queries += len(best) == 1
        # Planes take longer to make than one scan, so a command's only query does without them.
        if len(best) == 1 and self._single_queries > 1:
            terms = np.flatnonzero(queries[:MOST_BITS, 0])
            gains = queries[terms, 0] * self.weights[0][terms] * _usual(terms)
            offer_planes(
                *best.bundles(), candidates.bundle(), queries, self.strings, self.weights,
                (self._planes, self.blocks[2]),
                (terms.astype(np.uint16), gains.astype(np.float32), aligned(SIMD_WIDTH)),
            )  # fmt: skip
            return
        tables = aligned(3, min(len(queries) // 8, MOST_BYTES), 256, SIMD_WIDTH)
        promise, limits = aligned(len(self.groups[3]), SIMD_WIDTH), aligned(3, SIMD_WIDTH)
        offer_strings(
            *best.bundles(), candidates.bundle(), queries, self.strings, self.weights,
            self.groups, self.blocks, (tables, queries.astype(np.float32), promise, limits),
        )  # fmt: skip

    def _summarise(self, strings: PackedStrings, size: int, root_idf: float) -> Bundle:
        """Return what ``scan._bound`` needs to know of each ``size`` rows.

        That is the bits that some row has, those that every row has, their offsets, the largest
        (count / usual count)² among forks (0 if a row has late terms), and the roots' most mass.
        """
        starts = np.arange(0, len(strings), size)
        offsets = offsets_of(np.maximum.reduceat(strings.bits.sizes, starts))
        some, every = np.zeros(offsets[-1], np.uint8), np.full(offsets[-1], 255, np.uint8)
        widest, root = np.full(len(starts), 2, np.float32), np.ones(len(starts), np.float32)
        _gather(self.strings, size, offsets, some, every, widest, root)
        return some, every, offsets, (widest / 2) ** 2, (root * np.float32(root_idf)) ** 2


def _usual(term: Ints) -> Ints:
    """Return the child count that a set bit stands for, or 0 where there are no bits."""
    return np.where(term < MOST_BITS, 1 + (term > 0), 0)


def _take(ragged: Ragged, rows: Ints) -> Ragged:
    starts = ragged.offsets[rows].astype(np.int64)
    sizes = ragged.offsets[rows + 1] - starts
    offsets = offsets_of(sizes)
    places = np.repeat(starts - offsets[:-1], sizes)
    places += np.arange(offsets[-1])
    return Ragged(ragged.values[places], offsets)


@kernel
def _count_bytes(bits: Ints, offsets: Ints, live: Bools, seen: Ints) -> None:
    for row in range(len(live)):
        if live[row]:
            own = bits[offsets[row] : offsets[row + 1]]
            for j in range(len(own)):
                seen[j, own[j]] += 1


@kernel
def _turn(strings: Bundle, offsets: Ints, planes: Ints) -> None:
    """Set bit i of a block's t-th plane if its i-th row has bit t."""
    bits, bit_offsets, _, _ = strings
    for row in range(len(bit_offsets) - 1):
        own, start = bits[bit_offsets[row] : bit_offsets[row + 1]], 8 * offsets[row // FAN]
        for term in range(8 * len(own)):
            planes[np.uint64(start + term)] |= (own[term >> 3] >> (term & 7) & 1) << row % FAN


@kernel
def _gather(
    strings: Bundle, size: int, offsets: Ints, some: Ints, every: Ints, widest: Floats, root: Floats
) -> None:
    bits, bit_offsets, extras, extra_offsets = strings
    for block in range(len(widest)):
        own_some = some[offsets[block] : offsets[block + 1]]
        own_every = every[offsets[block] : offsets[block + 1]]
        stop = min(size * block + size, len(bit_offsets) - 1)
        for row in range(size * block, stop):
            start = np.int64(bit_offsets[row])
            length = np.int64(bit_offsets[row + 1]) - start
            for j in range(len(own_some)):
                byte = bits[start + j] if j < length else np.uint8(0)
                own_some[j] |= byte
                own_every[j] &= byte
        late = False
        for e in range(extra_offsets[size * block], extra_offsets[stop]):
            term, count = extras[e] >> 32, extras[e] & COUNT_MASK
            late |= term >= MOST_BITS
            if term:
                widest[block] = max(widest[block], count)
            else:
                root[block] = max(root[block], count)
        if late:
            widest[block] = 0
