"""Each method without its tuning: predictions that are weighted sums of the training labels.

The weights owe nothing to the labels, so one set of them serves every relabelling.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from scipy.sparse import csr_array

from ramiform.classify import ridge
from ramiform.describe.cosine import nearest
from ramiform.describe.paper.tfidf import Documents
from ramiform.describe.words.vocabulary import Vocabulary
from ramiform.evaluate.methods import Method
from ramiform.tree.ragged import Ragged
from ramiform.tree.tree import Floats, Ints

WORD_PENALTY = 0.3
LINE_PENALTY = 0.1  # for each tree, on standardised numbers
NEIGHBOURS = 5

Smoother = Callable[[Floats], Floats]  # from (training trees, k) values to (test trees, k)


class Features(Protocol):
    """What a method sees of some trees."""

    def adjusted(self, regressors: Floats, train: Ints) -> "Features":
        """Return the features less what the regressors predict of them, as fitted on ``train``."""

    def smoother(self, train: Ints, test: Ints) -> Smoother:
        """Return the function that predicts ``test`` from values on ``train``."""


def features_of(method: Method, rows: Ints, train: Ints, seed: int) -> Features:
    """Describe the cohort's trees at ``rows``. Words and idf come from ``rows[train]``."""
    data = method.data
    if isinstance(data, Documents | Ragged):
        vectors = method.inputs(rows[train], rows)[1]
        keys = np.random.default_rng(seed).integers(2**62, size=len(rows))
        return _Vectors(vectors, keys, method.estimator.get_params()["k"] or NEIGHBOURS)
    if data.dtype != object:
        return _Numbers(data[rows])
    vocabulary = Vocabulary.learn(list(data[rows[train]]), method.name, seed)
    return _Words(ridge.Points.of(vocabulary, list(data[rows])), vocabulary.weights)


@dataclass(frozen=True, eq=False)
class _Words:
    """Kernel ridge regression in which all branch words weigh alike."""

    points: ridge.Points
    weights: Floats

    def adjusted(self, regressors: Floats, train: Ints) -> "_Words":
        solver = np.linalg.pinv(regressors[train]).astype(np.float32)
        blocks = self.points[train].blocks()
        slopes = sum(solver[:, part] @ block.features for part, block in blocks)
        features = np.empty_like(self.points.features)
        for part, block in self.points.blocks():
            left = block.features - regressors[part].astype(np.float32) @ slopes
            features[part] = np.rint(left).clip(-127, 127)
        return replace(self, points=replace(self.points, features=features))

    def smoother(self, train: Ints, test: Ints) -> Smoother:
        known = self.points[train]
        metric = ridge.scaled(known, self.weights)
        outer, inner = ridge.smoother(self.points[test], known, metric, WORD_PENALTY)
        return lambda values: outer @ (values if inner is None else inner @ values)


@dataclass(frozen=True, eq=False)
class _Vectors:
    """The mean of the k nearest trees by cosine."""

    vectors: Ragged
    keys: Ints
    k: int

    def adjusted(self, regressors: Floats, train: Ints) -> "_Vectors":
        return self  # a cosine needs the vectors whole; adjusting the labels keeps the test valid

    def smoother(self, train: Ints, test: Ints) -> Smoother:
        k, keys = min(self.k, len(train)), (self.keys[test], self.keys[train])
        found = nearest(self.vectors.take(test), self.vectors.take(train), k, keys)
        shares = np.full(found.size, 1 / k, np.float32)
        starts = np.arange(len(test) + 1) * k
        matrix = csr_array((shares, found.ravel(), starts), shape=(len(test), len(train)))
        return lambda values: matrix @ values


@dataclass(frozen=True, eq=False)
class _Numbers:
    """Ridge regression on a few numbers, of which NaN stands for the mean."""

    numbers: Floats

    def adjusted(self, regressors: Floats, train: Ints) -> "_Numbers":
        scores = self._standard(train)
        left = scores - regressors @ (np.linalg.pinv(regressors[train]) @ scores[train])
        return _Numbers(left.round(9))

    def smoother(self, train: Ints, test: Ints) -> Smoother:
        scores = self._standard(train)
        known = scores[train]
        gram = known.T @ known + LINE_PENALTY * len(train) * np.eye(known.shape[1])
        inner = np.linalg.solve(gram, known.T).astype(np.float32)
        outer = scores[test].astype(np.float32)
        return lambda values: outer @ (inner @ values)

    def _standard(self, train: Ints) -> Floats:
        known = np.ma.masked_invalid(self.numbers[train])
        mean, spread = known.mean(axis=0).filled(0), known.std(axis=0).filled(0)
        scale = np.where(spread > 1e-9 * np.abs(mean), spread, np.inf)
        return np.nan_to_num((self.numbers - mean) / scale)
