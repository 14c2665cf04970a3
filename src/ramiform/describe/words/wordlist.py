"""Branch words: conjunctions of conditions on a branch, or on a spot of cable.

A word such as "one tip carried, and length under 12 µm" either fits a row of a profile's table or
not. A tree is described by the share of its rows that each word fits.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ramiform.describe.words.attributes import TABLES, Has
from ramiform.kernel import kernel
from ramiform.tree.tree import Bools, Floats, Ints

LEVELS = 15  # thresholds for each attribute
CONDITIONS = 3
LENGTH_ODDS = (1, 0.85, 0.55)  # that a word has a first, a second and a third condition
# How many words are drawn about each kind of attribute, for branches and for spots.
DRAWN = {
    Has.LINKS: (400, 0),
    Has.LENGTHS: (300, 150),
    Has.COORDINATES: (500, 550),
    Has.RADII: (150, 100),
    Has.TYPES: (300, 300),
    Has.AXES: (250, 450),
}
SLACK = 6e-4  # half precision may round a value that equals a threshold down by this share
NEEDS = tuple(np.array([a.needs for a in table]) for table in TABLES)


@dataclass(frozen=True, eq=False)
class WordList:
    """Words about the rows of one table.

    thresholds: (LEVELS, attributes).
    words: (w, CONDITIONS) flat indices into (side, level, attribute). Side 0 is "at least" and
        side 1 is "under". A shorter word repeats a condition.
    """

    thresholds: Floats
    words: Ints

    @classmethod
    def draw(
        cls, rows: Floats, table: int, uses: int, seed: Sequence[int], richness: int
    ) -> "WordList":
        """Draw words at random, with thresholds at the quantiles of ``rows``.

        The numbers in DRAWN are multiplied by ``richness``.
        """
        wanted = ((NEEDS[table] | table * Has.LENGTHS) & ~uses) == 0  # spots are placed by length
        thresholds, useful = place_thresholds(rows, wanted)
        return cls(thresholds, _draw_words(useful, table, seed, richness))

    def __len__(self) -> int:
        return len(self.words)

    def needs(self, table: int) -> Ints:
        """Return what each word needs of a tree."""
        each = NEEDS[table][self.words % len(NEEDS[table])]
        return np.bitwise_or.reduce(each, axis=1) | table * int(Has.LENGTHS)

    def shares(self, rows: Floats, offsets: Ints) -> Floats:
        """Return the (trees, words) shares of each tree's span of ``rows`` that each word fits."""
        out = np.zeros((len(offsets) - 1, len(self)), np.float32)
        levels = with_slack(self.thresholds)
        bits = np.empty((2, *levels.shape), np.uint64)
        _count(rows, offsets, levels, self.words.astype(np.uint32), bits, bits.reshape(-1), out)
        return out


def with_slack(thresholds: Floats) -> Floats:
    """Return the thresholds as they are applied to half-precision values."""
    return thresholds - SLACK * abs(thresholds)


def place_thresholds(rows: Floats, wanted: Bools) -> tuple[Floats, Bools]:
    """Return (LEVELS, attributes) thresholds that are round numbers, and which of them divide."""
    levels = np.zeros((LEVELS, len(wanted)), np.float32)
    useful = np.zeros(levels.shape, bool)
    for attribute in np.flatnonzero(wanted):
        values = np.sort(rows[:, attribute])
        values = values[: np.searchsorted(values, np.nan)]
        if not len(values) or values[0] == values[-1]:
            continue
        marks = values[np.linspace(0, len(values) - 1, LEVELS + 2).astype(int)].astype(np.float64)
        # A quantile that equals the minimum would divide nothing.
        marks[1:] = np.maximum(marks[1:], values[np.searchsorted(values, values[0], "right")])
        gaps = np.minimum(np.diff(marks)[1:], np.diff(marks)[:-1]).clip(
            abs(marks[1:-1]) / 50 + 1e-30
        )
        step = 10 ** np.floor(np.log10(gaps))
        levels[:, attribute] = np.round(marks[1:-1] / step) * step
        useful[np.unique(levels[:, attribute], return_index=True)[1], attribute] = True
    return levels, useful


def _draw_words(useful: Bools, table: int, seed: Sequence[int], richness: int) -> Ints:
    """Draw words about each kind of attribute: one condition of that kind, and others on shape."""
    needs, usable = NEEDS[table], useful.any(0)
    choices = np.argsort(~useful, axis=0, kind="stable")
    drawn = [np.empty((0, CONDITIONS), np.int64)]
    for kind, counts in DRAWN.items():
        own = np.flatnonzero(usable & (needs == kind))
        if not len(own):
            continue
        others = np.flatnonzero(usable & ((needs == kind) | (needs <= min(kind, Has.COORDINATES))))
        rng = np.random.default_rng([*seed, int(kind)])
        pick, level, side, size = rng.random((4, richness * counts[table], CONDITIONS))
        attribute = others[(pick * len(others)).astype(int)]
        attribute[:, 0] = own[(pick[:, 0] * len(own)).astype(int)]
        level = choices[(level * useful.sum(0)[attribute]).astype(int), attribute]
        words = np.ravel_multi_index((side < 0.5, level, attribute), (2, *useful.shape))
        drawn.append(np.where(size[:, :1] < LENGTH_ODDS, words, words[:, :1]))
    return np.unique(np.sort(np.concatenate(drawn), axis=1), axis=0)


@kernel
def _count(
    rows: Floats, offsets: Ints, levels: Floats, words: Ints, bits: Ints, flat: Ints, out: Floats
) -> None:
    """Take 64 rows at a time, with a bit for each row that meets each condition."""
    u = np.uint64
    width = rows.shape[1]
    for tree in range(len(out)):
        first, last = offsets[tree], offsets[tree + 1]
        total = out[tree]
        for start in range(first, last, 64):
            for j in range(len(flat)):
                flat[j] = 0
            for i in range(64 if start + 64 < last else last - start):
                row, bit = rows[start + i], u(1) << u(i)
                for level in range(len(levels)):
                    limit, over, under = levels[level], bits[0, level], bits[1, level]
                    for j in range(width):
                        over[j] |= bit if row[j] >= limit[j] else u(0)
                        under[j] |= bit if row[j] < limit[j] else u(0)
            for word in range(len(words)):
                x = flat[words[word, 0]] & flat[words[word, 1]] & flat[words[word, 2]]
                # The compiler knows this idiom, and counts the bits in one instruction.
                x -= (x >> u(1)) & u(0x5555555555555555)
                x = (x & u(0x3333333333333333)) + ((x >> u(2)) & u(0x3333333333333333))
                x = (x + (x >> u(4))) & u(0x0F0F0F0F0F0F0F0F)
                total[word] += np.float32(np.int32((x * u(0x0101010101010101)) >> u(56)))
        if last > first:
            for word in range(len(words)):
                total[word] /= np.float32(last - first)
