"""Notice a tree unlike any that a model was trained on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ramiform.classify.learner import Learner
from ramiform.classify.ridge import Points, distances
from ramiform.describe.words.attributes import STATISTIC, Has
from ramiform.describe.words.profiles import Profile
from ramiform.describe.words.vocabulary import Arrays, statistics_of
from ramiform.tree.tree import Floats, Ints
from ramiform.tree.units import unit_factor

FENCE = 3.0  # Tukey's fence for "far out", in interquartile ranges above the upper quartile
LEAST_MARGIN = 1.25  # and never less than this multiple of the upper quartile
SIZE_MARGIN = 2.0  # how many times beyond the training trees' range a size may lie
SIZES = {"all mean length": "branches are {} long", "all mean radius": "radii are {} large"}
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
    """

    farthest: float
    sizes: Floats

    @classmethod
    def fit(cls, learner: Learner, profiles: Sequence[Profile], subjects: Ints) -> "Novelty":
        """Find the limits, from all training trees and the subjects of ``learner.marks``."""
        ((_, squares),) = distances(learner.marks, learner.marks, learner.metrics[0])
        others = (
            subjects[:, None] != subjects
            if np.ptp(subjects)
            else ~np.eye(len(subjects), dtype=bool)
        )
        nearest = np.sqrt(np.where(others, squares, np.inf).min(axis=1))
        low, high = np.quantile(nearest, [0.25, 0.75])
        sizes = _sizes(profiles, learner)
        limits = np.array([np.fmin.reduce(sizes), np.fmax.reduce(sizes)])
        return cls(float(max(high + FENCE * (high - low), LEAST_MARGIN * high, 0.01)), limits)

    def reasons(
        self, learner: Learner, profiles: Sequence[Profile], points: Points
    ) -> list[list[str]]:
        """Return, for each tree, the ways in which it is unlike the training trees."""
        nearest = np.empty(len(points))
        for lacking in np.unique(points.lacking):
            rows = np.flatnonzero(points.lacking == lacking)
            known = learner.metrics[0] * ((points.needs & lacking) == 0)
            for part, squares in distances(points[rows], learner.marks, known):
                nearest[rows[part]] = np.sqrt(squares.min(axis=1))
        sizes, unit = _sizes(profiles, learner), learner.vocabulary.unit
        found = []
        for i, profile in enumerate(profiles):
            reasons = list(self._odd_sizes(sizes[i]))
            if unit and profile.unit and unit_factor(profile.unit, unit) is None:
                reasons.insert(0, f"its unit is {profile.unit}, but the model's is {unit}")
            if points.lacking[i] & (Has.LENGTHS | Has.COORDINATES):
                reasons.append("it lacks the geometry on which the model rests")
            if nearest[i] > self.farthest and not reasons:
                reasons.append("it is far from every training tree")
            found.append(reasons)
        return found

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
        return {"farthest": np.array(self.farthest), "sizes": self.sizes}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> "Novelty":
        return cls(float(arrays["farthest"]), arrays["sizes"].reshape(2, len(SIZES)))


def lacks(bits: int) -> str:
    """Name the things that ``bits`` of ``Has`` stand for, as in "radii or branch types"."""
    return " or ".join(name for bit, name in LACKS.items() if bits & bit)


def _sizes(profiles: Sequence[Profile], learner: Learner) -> Floats:
    """Return the trees' SIZES, NaN where the tree or the model does without."""
    sizes = statistics_of(profiles, learner.vocabulary.unit)[:, [STATISTIC[n] for n in SIZES]]
    has = np.array([p.has for p in profiles], np.int64) & learner.vocabulary.uses
    return np.where((has[:, None] & [Has.LENGTHS, Has.RADII] != 0) & (sizes > 0), sizes, np.nan)
