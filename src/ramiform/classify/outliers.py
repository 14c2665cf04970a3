"""How far a tree's statistics lie from those of the training trees.

The distance is Mahalanobis', with a ridge on the covariance since there are more statistics than
trees. It is short in the directions in which the training trees vary together, so a large tree of
the familiar kind is near, and one with unfamiliar proportions is far.
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from ramiform.describe.words.vocabulary import Arrays
from ramiform.tree.tree import Bools, Floats, Ints

RIDGE = 0.3  # added to the variance of each standardised statistic
LEAST_DEVIATION = 0.02  # lets a statistic count that never varied in training
LARGEST_SCORE = 8.0  # no single statistic decides
FOLDS = 10
# The limit holds 98% of held-out trees, unless a few odd ones would stretch it far beyond 95%.
MOST_MARGIN = 1.2  # over the distance that holds 95%
LEAST_MARGIN = 1.5  # over their median


@dataclass(frozen=True, eq=False)
class OutlierTest:
    """The training trees' statistics, and the distance that other subjects' trees stay within.

    typical, mean, deviation: (statistics,) turn values into standard scores.
    scores: (trees, statistics) those of the training trees.
    subsets: (k, statistics) the statistics that a tree may have; limits: (k,) for each of them.
    """

    typical: Floats
    mean: Floats
    deviation: Floats
    scores: Floats
    subsets: Bools
    limits: Floats

    @classmethod
    def fit(cls, values: Floats, subjects: Ints, subsets: Bools) -> tuple["OutlierTest", Floats]:
        """Learn from (trees, statistics) values, with NaN for what does not apply to a tree.

        Also returns each tree's distance by the fullest subset, when its subject is held out.
        """
        if not np.ptp(subjects):
            subjects = np.arange(len(subjects))
        folds = np.unique(subjects, return_inverse=True)[1] % FOLDS
        subsets = np.unique(subsets, axis=0)
        held_out = np.empty((len(subsets), len(values)))
        for fold in np.unique(folds):
            # Each fold is scaled anew, or held-out trees would seem nearer than new ones will be.
            others = cls._of(values[folds != fold])
            for distances, known in zip(held_out, subsets, strict=True):
                distances[folds == fold] = others.distances(values[folds == fold], known)
        # A tree that lacks something is judged on less evidence, so it gets no margin.
        is_whole = subsets.all(axis=1)
        margins = np.where(is_whole, MOST_MARGIN, 1.0)
        limits = np.array(list(map(usual_limit, held_out, margins)))
        fullest = subsets.sum(axis=1).argmax()
        return replace(cls._of(values), subsets=subsets, limits=limits), held_out[fullest]

    def limit(self, known: Bools) -> float:
        """Return the greatest usual distance, or infinity if ``known`` is none of the subsets."""
        return float(self.limits[(self.subsets == known).all(axis=1)].min(initial=np.inf))

    @classmethod
    def _of(cls, values: Floats) -> "OutlierTest":
        typical = np.ma.masked_invalid(abs(values)).mean(axis=0).filled(0)
        typical[typical == 0] = 1
        compressed = np.ma.masked_invalid(_compressed(values, typical))
        mean = compressed.mean(axis=0).filled(np.nan)
        deviation = compressed.std(axis=0).filled(0) + LEAST_DEVIATION
        draft = cls(typical, mean, deviation, np.empty(0), np.empty(0, bool), np.empty(0))
        return replace(draft, scores=draft._standardised(values).astype(np.float16))

    def _standardised(self, values: Floats) -> Floats:
        scores = (_compressed(values, self.typical) - self.mean) / self.deviation
        return np.nan_to_num(scores).clip(-LARGEST_SCORE, LARGEST_SCORE)

    def distances(self, values: Floats, known: Bools) -> Floats:
        """Return each tree's distance, by the statistics that are ``known`` of all of them."""
        training = self.scores[:, known].astype(np.float64)
        trees = self._standardised(values)[:, known].astype(np.float64)
        # Woodbury's identity: a system of one row for each tree, not for each statistic.
        system = training @ training.T + RIDGE * len(training) * np.eye(len(training))
        products = training @ trees.T
        explained = (products * np.linalg.solve(system, products)).sum(axis=0)
        return np.sqrt(((trees**2).sum(axis=1) - explained).clip(0) / max(trees.shape[1], 1))

    def to_arrays(self) -> Arrays:
        return {name: np.asarray(value) for name, value in vars(self).items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> "OutlierTest":
        return cls(*(arrays[field.name] for field in fields(cls)))


def usual_limit(distances: Floats, margin: float = MOST_MARGIN) -> float:
    """Return the distance that nearly all of these held-out trees stay within."""
    median, most = np.quantile(distances, [0.5, 0.95])
    nearly_all = np.quantile(distances, 0.98, method="weibull")
    return float(max(min(nearly_all, margin * most), LEAST_MARGIN * median, LEAST_DEVIATION))


def _compressed(values: Floats, typical: Floats) -> Floats:
    """Return about the logarithm of each value, but finite at 0 and below."""
    return np.arcsinh(values * (4 / typical))
