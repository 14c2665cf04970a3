"""Notice a tree unlike any that a model was trained on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ramiform.classify.learner import Learner, first_seen
from ramiform.classify.outliers import OutlierTest, usual_limit
from ramiform.classify.ridge import TreeFeatures, distances, landmark_rows
from ramiform.describe.words.attributes import STATISTIC, Has
from ramiform.describe.words.profiles import Profile
from ramiform.describe.words.vocabulary import (
    STATISTIC_NEEDS,
    STEP,
    Arrays,
    Vocabulary,
    evenly,
    fixed_order,
    statistics_of,
)
from ramiform.tree.tree import Bools, Floats, Ints
from ramiform.tree.units import unit_factor

FENCE = 3.0  # Tukey's fence for "far out", in interquartile ranges above the upper quartile
LEAST_MARGIN = 1.25  # and never less than this multiple of the upper quartile
SIZE_MARGIN = 2.0  # how many times beyond the training trees' range a size may lie
SIZES = {"all mean length": "branches are {} long", "all mean radius": "radii are {} large"}
THICKNESS = STATISTIC["spread 3 ratio"]  # across the flattest direction, in % of the widest
FLAT, SOLID = 0.1, 1.0  # thicknesses
THICKNESS_MARGIN = 4.0
MOST_TREES = 500  # enough for the test of outliers
MAY_LACK = (0, Has.RADII, Has.TYPES, Has.RADII | Has.TYPES)  # without being unusual for it
LACKS = {
    Has.LENGTHS: "lengths",
    Has.COORDINATES: "coordinates",
    Has.RADII: "radii",
    Has.TYPES: "branch types",
}


@dataclass(frozen=True, eq=False)
class Novelty:
    """The limits of the familiar.

    farthest: the greatest usual distance to the nearest training tree of another subject.
    sizes: (2, len(SIZES)) the training trees' least and greatest sizes.
    outliers: the test of whole-tree statistics. Models of format 1 have none.
    farthest_jointly: the greatest usual geometric mean of those two distances. It catches a tree
        that is rather far in both, though within each limit. Infinite if a model has none.
    """

    farthest: float
    sizes: Floats
    outliers: OutlierTest | None
    farthest_jointly: float

    @classmethod
    def fit(cls, learner: Learner, profiles: Sequence[Profile], subjects: Ints) -> "Novelty":
        """Find the limits from the training trees, and the code of each one's subject."""
        vocabulary = learner.vocabulary
        order = fixed_order(profiles, vocabulary.uses)
        sizes = _sizes(profiles, learner)
        marks = order[landmark_rows(len(order))]
        whole = np.flatnonzero([not vocabulary.uses & ~profiles[i].has for i in marks])
        among_marks = evenly(whole, MOST_TREES)
        sample = marks[among_marks]
        values = statistics_of([profiles[i] for i in sample], vocabulary.unit)
        by_words = _nearest_other(learner, subjects[marks])
        outliers, jointly = None, np.inf
        if len(sample) > 1:
            in_order = first_seen(subjects[sample].tolist())
            subsets = np.array([_known(vocabulary, lacking) for lacking in MAY_LACK])
            values = values[:, vocabulary.statistics]
            outliers, by_statistics = OutlierTest.fit(values, in_order, subsets)
            jointly = usual_limit(np.sqrt(by_words[among_marks] * by_statistics))
        extremes = np.array([np.fmin.reduce(sizes), np.fmax.reduce(sizes)])
        return cls(_fence(by_words), extremes, outliers, jointly)

    def reasons(
        self, learner: Learner, profiles: Sequence[Profile], points: TreeFeatures
    ) -> list[list[str]]:
        """Return, for each tree, the ways in which it is unlike the training trees."""
        sizes, unit = _sizes(profiles, learner), learner.vocabulary.unit
        far = self._far(learner, profiles, points)
        thinnest, thickest = _usual_thickness(learner)
        found = []
        for i, profile in enumerate(profiles):
            reasons = self._odd_sizes(sizes[i])
            if unit and profile.unit and unit_factor(profile.unit, unit) is None:
                reasons.insert(0, f"its unit is {profile.unit}, but the model's is {unit}")
            thickness = profile.statistics[THICKNESS]
            if points.lacking[i] & (Has.LENGTHS | Has.COORDINATES):
                reasons.append("it lacks the geometry on which the model rests")
            elif thinnest > FLAT and thickness < min(thinnest / THICKNESS_MARGIN, SOLID):
                reasons.append("it is flat, and the training trees are three-dimensional")
            elif thickest < FLAT and thickness > FLAT * THICKNESS_MARGIN:
                reasons.append("it is three-dimensional, and the training trees are flat")
            if far[i] and not reasons:
                reasons.append("it is far from every training tree")
            found.append(reasons)
        return found

    def _far(self, learner: Learner, profiles: Sequence[Profile], points: TreeFeatures) -> Bools:
        """Say which trees are far in their words or their statistics, by what each one has."""
        vocabulary = learner.vocabulary
        values = statistics_of(profiles, vocabulary.unit)[:, vocabulary.statistics]
        far = np.zeros(len(points), bool)
        for lacking in np.unique(points.lacking):
            rows = np.flatnonzero(points.lacking == lacking)
            metric = learner.metrics[0] * ((points.needs & lacking) == 0)
            by_words = np.empty(len(rows))
            for part, squares in distances(points[rows], learner.marks, metric):
                by_words[part] = np.sqrt(squares.min(axis=1))
            far[rows] = by_words > self.farthest
            if self.outliers is None:
                continue
            known = _known(vocabulary, lacking)
            by_statistics = self.outliers.distances(values[rows], known)
            far[rows] |= by_statistics > self.outliers.limit(known)
            if known.all():
                far[rows] |= np.sqrt(by_words * by_statistics) > self.farthest_jointly
        return far

    def _odd_sizes(self, sizes: Floats) -> list[str]:
        for text, size, least, most in zip(SIZES.values(), sizes, *self.sizes, strict=True):
            if size > SIZE_MARGIN * most:
                how = f"{size / most:,.0f} times as", "the largest"
            elif size < least / SIZE_MARGIN:
                how = f"1/{least / size:,.0f} as", "the smallest"
            else:
                continue
            return [f"its {text.format(how[0])} as {how[1]} training tree's; check its unit"]
        return []

    def to_arrays(self) -> Arrays:
        outliers = {} if self.outliers is None else self.outliers.to_arrays()
        return {
            "farthest": np.array(self.farthest),
            "farthest_jointly": np.array(self.farthest_jointly),
            "sizes": self.sizes,
            **outliers,
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> "Novelty":
        outliers = OutlierTest.from_arrays(arrays) if "limits" in arrays else None
        sizes = arrays["sizes"].reshape(2, len(SIZES))
        jointly = float(arrays.get("farthest_jointly", np.inf))
        return cls(float(arrays["farthest"]), sizes, outliers, jointly)


def lacks(bits: int) -> str:
    """Name the things that ``bits`` of ``Has`` stand for, as in "radii or branch types"."""
    return " or ".join(name for bit, name in LACKS.items() if bits & bit)


def _known(vocabulary: Vocabulary, lacking: int) -> Bools:
    """Say which of the vocabulary's statistics a tree has, if it lacks these things."""
    return (STATISTIC_NEEDS[vocabulary.statistics] & lacking) == 0


def _nearest_other(learner: Learner, subjects: Ints) -> Floats:
    """Return how far each of ``learner.marks`` is from the nearest of another subject."""
    ((_, squares),) = distances(learner.marks, learner.marks, learner.metrics[0])
    if not np.ptp(subjects):
        subjects = np.arange(len(subjects))
    return np.sqrt(np.where(subjects[:, None] != subjects, squares, np.inf).min(axis=1))


def _fence(nearest: Floats) -> float:
    low, high = np.quantile(nearest, [0.25, 0.75])
    return float(max(high + FENCE * (high - low), LEAST_MARGIN * high, 0.01))


def _usual_thickness(learner: Learner) -> tuple[float, float]:
    """Return the range that holds nearly all training trees, or NaN if coordinates are unused.

    It is worked back from the learner's features, so that models of every format have it.
    """
    vocabulary = learner.vocabulary
    if THICKNESS not in vocabulary.statistics:
        return np.nan, np.nan
    place = int(np.flatnonzero(vocabulary.statistics == THICKNESS)[0])
    feature = len(vocabulary.mean) - vocabulary.typical.size + place
    # An infinite deviation marks a feature that never varied.
    deviation = np.nan_to_num(vocabulary.deviation[feature], posinf=0)
    scores = STEP * np.quantile(learner.marks.features[:, feature], [0.02, 0.98])
    low, high = np.sinh(vocabulary.mean[feature] + deviation * scores)
    scale = vocabulary.typical[0, place] / 4
    return float(low * scale), float(high * scale)


def _sizes(profiles: Sequence[Profile], learner: Learner) -> Floats:
    """Return the trees' SIZES, NaN where the tree or the model does without."""
    sizes = statistics_of(profiles, learner.vocabulary.unit)[:, [STATISTIC[n] for n in SIZES]]
    has = np.array([p.has for p in profiles], np.int64) & learner.vocabulary.uses
    return np.where((has[:, None] & [Has.LENGTHS, Has.RADII] != 0) & (sizes > 0), sizes, np.nan)
