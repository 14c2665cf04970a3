"""A vocabulary: the words drawn from some training trees, and the features that they give."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ramiform.describe.words.attributes import DISTANCE, STATISTIC, STATISTICS, TABLES, Has
from ramiform.describe.words.profiles import IS_DISTANCE, TYPE_COUNTS, Profile
from ramiform.describe.words.wordlist import CONDITIONS, LEVELS, WordList
from ramiform.errors import InputError, UsageError
from ramiform.tree.forest import offsets_of
from ramiform.tree.tree import Floats, Ints
from ramiform.tree.units import unit_factor

VERSION = 1
METHODS = {
    "auto": Has.LENGTHS | Has.COORDINATES | Has.RADII | Has.TYPES | Has.AXES,
    "shape": Has.LENGTHS | Has.COORDINATES | Has.RADII | Has.TYPES,
    "topology": Has.LINKS,
}
MAY_LACK = 0.1  # the share of training trees that may lack something without it being left out
MOST_TREES = 300  # enough to place thresholds and to scale features
BATCH_TREES = 32
LIMIT, STEP = 2.5, 0.02  # features are standard scores, clipped and stored as multiples of STEP
SOURCE_WEIGHTS = (1.0, 1.5, 0.7)  # of branch words, spot words and statistics, each as a whole
TOPOLOGY_WEIGHT = (
    0.4  # of a feature that sees links alone: there are many, and they say much the same
)

STATISTIC_NEEDS = np.array([a.needs for a in STATISTICS])
# The extremes of angles and ratios come from single, tiny branches.
STEADY = np.array([a.unit in (DISTANCE, "") or "imum " not in a.name for a in STATISTICS])

Arrays = dict[str, NDArray[Any]]


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """Words, and the scaling that turns their shares and the trees' statistics into features.

    uses: what the features rest on: what the method allows and nearly all training trees have.
    unit: the unit of the thresholds, or "" if it is unknown.
    lists: words on the whole tree's branches and spots; then, if in use, on the dendrites'.
    statistics: the indices of the statistics in use; typical: (views, statistics) their magnitudes.
    mean, deviation: of each feature. An infinite deviation silences a feature that never varied.
    """

    method: str
    seed: int
    uses: int
    unit: str
    lists: tuple[WordList, ...]
    statistics: Ints
    typical: Floats
    mean: Floats
    deviation: Floats

    @classmethod
    def learn(
        cls, profiles: Sequence[Profile], method: str, seed: int = 0, richness: int = 1
    ) -> "Vocabulary":
        """Draw words from these trees, whatever their order; more of them with ``richness``."""
        uses = usable(profiles, method)
        unit = commonest_unit(profiles) if uses else ""
        whole = [p for p in profiles if not uses & ~p.has]
        sample = [whole[i] for i in evenly(fixed_order(whole, uses), MOST_TREES)]
        split = uses & Has.TYPES and any(p.dendrites for p in sample)
        views = [view_of(sample, view) for view in range(2 if split else 1)]
        lists = tuple(
            WordList.draw(rows_of(view, table, unit)[0], table, uses, (seed, v, table), richness)
            for v, view in enumerate(views)
            for table in range(len(TABLES))
        )
        statistics = np.flatnonzero(STEADY & ((STATISTIC_NEEDS & ~uses) == 0))
        sizes = abs(np.array([statistics_of(view, unit)[:, statistics] for view in views]))
        typical = _mean_known(sizes, axis=1)
        typical[typical == 0] = 1
        empty = np.empty(0, np.float32)
        draft = cls(method, seed, uses, unit, lists, statistics, typical, empty, empty)

        raw = np.concatenate([draft.raw(batch) for batch in _batches(sample)])
        mean = _mean_known(raw, axis=0)
        deviation = np.sqrt(_mean_known((raw - mean) ** 2, axis=0))
        # A handful of trees says little of how much a feature varies, or whether it does.
        deviation[(deviation < 1e-4) & (len(sample) >= 10)] = np.inf
        return replace(draft, mean=mean, deviation=deviation + 0.002 + 0.1 / len(sample))

    @cached_property
    def _layout(self) -> tuple[Ints, Ints]:
        """What each feature needs, and which list or block of statistics it comes from."""
        needs = [words.needs(i % len(TABLES)) for i, words in enumerate(self.lists)]
        needs += [STATISTIC_NEEDS[self.statistics]] * len(self.typical)
        return np.concatenate(needs), np.repeat(np.arange(len(needs)), [len(n) for n in needs])

    @property
    def needs(self) -> Ints:
        """What each feature needs of a tree."""
        return self._layout[0]

    @cached_property
    def weights(self) -> Floats:
        """Each feature's share in a squared distance, before any label is seen. They sum to 1."""
        needs, block = self._layout
        weights = np.where(needs == Has.LINKS, TOPOLOGY_WEIGHT, 1) * np.isfinite(self.deviation)
        views = len(self.typical)
        wanted = np.array([*SOURCE_WEIGHTS[:-1] * views, *SOURCE_WEIGHTS[-1:] * views])
        weights *= (wanted / np.bincount(block, weights).clip(1))[block]
        return (weights / max(weights.sum(), 1e-9)).astype(np.float32)

    def raw(self, profiles: Sequence[Profile]) -> Floats:
        """Return a few trees' features before scaling, with NaN for what a tree lacks."""
        views = [view_of(profiles, view) for view in range(len(self.typical))]
        blocks = []
        for i, words in enumerate(self.lists):
            if len(words):
                view, table = divmod(i, len(TABLES))
                blocks.append(np.sqrt(words.shares(*rows_of(views[view], table, self.unit))))
        for trees, typical in zip(views, self.typical, strict=True):
            values = statistics_of(trees, self.unit).take(self.statistics, axis=1)
            blocks.append(np.arcsinh(values * (4 / typical)))
        raw = np.hstack(blocks)
        for i, profile in enumerate(profiles):
            if self.uses & ~profile.has:
                raw[i, (self.needs & ~profile.has) != 0] = np.nan
        return raw

    def features(self, profiles: Sequence[Profile]) -> Ints:
        """Return (trees, features) bytes: standard scores in STEPs. What is unknown is average."""
        out = np.empty((len(profiles), len(self.mean)), np.int8)
        gain = 1 / (STEP * self.deviation)
        for i, batch in enumerate(_batches(profiles)):
            scores = self.raw(batch)
            scores -= self.mean
            scores *= gain
            scores[np.isnan(scores)] = 0
            np.rint(scores.clip(-LIMIT / STEP, LIMIT / STEP, scores), scores)
            out[i * BATCH_TREES : (i + 1) * BATCH_TREES] = scores
        return out

    def to_arrays(self) -> Arrays:
        """Return the vocabulary as plain arrays."""
        names = ("method", "seed", "uses", "unit", "statistics", "typical", "mean", "deviation")
        arrays = {"version": np.array(VERSION)} | {n: np.asarray(getattr(self, n)) for n in names}
        for i, words in enumerate(self.lists):
            arrays |= {
                f"thresholds{i}": words.thresholds,
                f"words{i}": words.words.astype(np.uint16),
            }
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> "Vocabulary":
        """Return the vocabulary that :meth:`to_arrays` described."""
        if int(arrays["version"]) > VERSION:
            raise InputError("its words are from a newer release of Ramiform", "upgrade Ramiform")
        typical, mean, deviation = (
            np.array(arrays[name], np.float32) for name in ("typical", "mean", "deviation")
        )
        lists = []
        for i, table in enumerate(TABLES * len(typical)):
            thresholds = np.array(arrays[f"thresholds{i}"], np.float32).reshape(LEVELS, len(table))
            words = np.array(arrays[f"words{i}"], np.int64).reshape(-1, CONDITIONS)
            # The counting kernel does not check its indices.
            if ((words < 0) | (words >= 2 * thresholds.size)).any():
                raise InputError("its words are damaged", "make it again")
            lists.append(WordList(thresholds, words))
        settings = str(arrays["method"]), int(arrays["seed"]), int(arrays["uses"])
        statistics = np.array(arrays["statistics"], np.int64)
        return cls(
            *settings, str(arrays["unit"]), tuple(lists), statistics, typical, mean, deviation
        )


def check_method(method: str) -> None:
    if method not in METHODS:
        raise UsageError(f"Unknown method {method!r}. Choose from {', '.join(METHODS)}.")


def usable(profiles: Sequence[Profile], method: str) -> int:
    """Return what ``method`` may use of these trees.

    What many of them lack is left out, or its mere presence could become the signal. So are SWC
    types that never differ within a tree, which tell only what wrote the file.
    """
    check_method(method)
    if not len(profiles):
        raise InputError("there are no trees to learn words from")
    has = np.array([p.has for p in profiles])
    uses = sum(int(bit) for bit in METHODS[method] if np.mean((has & bit) == 0) <= MAY_LACK)
    if not any(np.count_nonzero(p.statistics[TYPE_COUNTS]) > 1 for p in profiles):
        uses &= ~int(Has.TYPES)
    # Radii are averaged along the cable, so they would betray which trees have coordinates.
    if not uses & Has.COORDINATES and (has & Has.COORDINATES).any():
        uses &= ~int(Has.RADII)
    return uses


def commonest_unit(profiles: Sequence[Profile]) -> str:
    """Return the unit that most of the trees state, or "" if none does."""
    units = Counter(p.unit for p in profiles if p.unit)
    return max(sorted(units), key=units.__getitem__, default="")


def fixed_order(profiles: Sequence[Profile], uses: int) -> Ints:
    """Return an order of the trees, by size, that depends only on what ``uses`` sees of them."""
    names = ("all count", "all mean depth", "all deviation tips", "all mean sibling_tips")
    columns = [STATISTIC[name] for name in (*names, "all cable", "all deviation radial")]
    columns = [i for i in columns if not STATISTIC_NEEDS[i] & ~uses]
    return np.lexsort(np.array([p.statistics for p in profiles])[:, columns[::-1]].T)


def evenly(items: Ints, most: int) -> Ints:
    """Return at most ``most`` of the items, evenly spaced."""
    count = min(len(items), most)
    return items[(2 * np.arange(count) + 1) * len(items) // max(2 * count, 1)]


def view_of(profiles: Sequence[Profile], view: int) -> Sequence[Profile]:
    """Return the profiles of the whole trees (view 0) or of their dendrites (view 1)."""
    return [p.dendrites or p for p in profiles] if view else profiles


def rows_of(profiles: Sequence[Profile], table: int, unit: str) -> tuple[Floats, Ints]:
    """Return the trees' rows of one table, with distances in ``unit``, and the trees' offsets."""
    parts = [p.tables[table] for p in profiles]
    sizes = [len(part) for part in parts]
    scale = _factors(profiles, unit) * [p.scale for p in profiles]
    rows = np.concatenate(parts, dtype=np.float32)
    rows *= np.repeat(np.where(IS_DISTANCE[table], scale[:, None], 1).astype(np.float32), sizes, 0)
    return rows, offsets_of(sizes)


def statistics_of(profiles: Sequence[Profile], unit: str) -> Floats:
    """Return the trees' statistics, with distances in ``unit``."""
    values = np.array([p.statistics for p in profiles], np.float32).reshape(-1, len(STATISTICS))
    factors = _factors(profiles, unit)
    if (factors != 1).any():
        values[:, IS_DISTANCE[-1]] *= factors[:, None]
    return values


def _factors(profiles: Sequence[Profile], unit: str) -> Floats:
    """Return what takes each tree's distances to ``unit``: 1 unless both units are known."""
    return np.array([unit_factor(p.unit, unit) or 1.0 for p in profiles])


def _batches(profiles: Sequence[Profile]) -> Iterator[Sequence[Profile]]:
    return (profiles[i : i + BATCH_TREES] for i in range(0, len(profiles), BATCH_TREES))


def _mean_known(values: Floats, axis: int) -> Floats:
    """Return the mean of what is not NaN, or 0."""
    known = np.isfinite(values)
    total = np.where(known, values, 0).sum(axis, np.float64)
    return (total / known.sum(axis).clip(1)).astype(np.float32)
