"""Each method without its tuning: predictions that are weighted sums of the training labels.

The weights owe nothing to the labels, so one set of them serves every relabelling.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from ramiform.classify import ridge
from ramiform.describe.cosine import nearest
from ramiform.describe.paper.tfidf import Documents
from ramiform.describe.words.attributes import STATISTICS, TOTALS
from ramiform.describe.words.vocabulary import Vocabulary
from ramiform.evaluate.methods import Method
from ramiform.tree.ragged import Ragged
from ramiform.tree.tree import Floats, Ints

WORD_PENALTY = 0.3
LINE_PENALTY = 0.1  # for each tree, on standardised numbers
NEIGHBOURS = 5
MEANS = ("all mean ", "terminal mean ", "cable mean ")

Smoother = Callable[[Floats], Floats]  # from (training trees, k) values to (test trees, k)


class Features(ABC):
    """What a method sees of some trees."""

    @abstractmethod
    def adjusted(self, regressors: Floats, train: Ints) -> "Features":
        """Return the features less what the regressors predict of them, as fitted on ``train``."""

    @abstractmethod
    def smoother(self, train: Ints, test: Ints) -> Smoother:
        """Return the function that predicts ``test`` from values on ``train``."""

    def predict(self, train: Ints, test: Ints, values: Floats) -> Floats:
        """Predict ``test`` from one set of values, which may decide what the features weigh."""
        return self.smoother(train, test)(values)

    def singles(self) -> Floats | None:
        """Return (trees, k) features of which any one could carry a difference alone."""
        return None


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
    return _Words(
        ridge.TreeFeatures.of(vocabulary, list(data[rows])),
        vocabulary.weights,
        _averages(vocabulary),
    )


def _averages(vocabulary: Vocabulary) -> Ints:
    """Return the features that are a tree's totals, or a mean over its branches or its cable."""
    chosen = [
        i < len(TOTALS) or STATISTICS[i].name.startswith(MEANS) for i in vocabulary.statistics
    ]
    # The statistics are the last features, once for each view of the tree.
    in_all_views = np.tile(chosen, len(vocabulary.typical))
    return len(vocabulary.weights) - len(in_all_views) + np.flatnonzero(in_all_views)


@dataclass(frozen=True, eq=False)
class _Words(Features):
    """Kernel ridge regression in which all branch words weigh alike."""

    points: ridge.TreeFeatures
    weights: Floats
    averages: Ints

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

    def predict(self, train: Ints, test: Ints, values: Floats) -> Floats:
        focus = ridge.focused(self.points[train], self.weights, values, np.ones(len(train)))
        both = (features.smoother(train, test) for features in (self, replace(self, weights=focus)))
        return np.mean([smoother(values) for smoother in both], axis=0)

    def singles(self) -> Floats:
        return self.points.features[:, self.averages].astype(np.float32)


@dataclass(frozen=True, eq=False)
class _Vectors(Features):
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
class _Numbers(Features):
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
