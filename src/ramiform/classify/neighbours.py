"""k nearest neighbours by cosine, with the paper's tie rule."""

from collections.abc import Hashable, Iterable
from typing import Any, Self
from zlib import crc32

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from ramiform.classify.learner import subject_codes
from ramiform.describe.cosine import nearest
from ramiform.describe.estimators import (
    RandomState,
    check_labels,
    fitted_to_trees,
    holds_trees,
    seed_of,
)
from ramiform.describe.methods import COSINE_METHODS, WORD_METHODS
from ramiform.describe.paper.vectors import RMatrixVectors, StringVectors
from ramiform.describe.words.transformer import BranchWords
from ramiform.errors import UsageError
from ramiform.kernel import kernel
from ramiform.tree.ragged import Ragged
from ramiform.tree.tree import Floats, Ints, Tree

K_CHOICES = (1, 3, 5, 7, 9, 15)
TIE_BREAKERS = 15  # neighbours kept beyond the k-th
MAX_PROBES = 1_000  # training trees on which k is chosen

Vectors = Ragged | NDArray[Any] | Iterable[Tree]
Subjects = Iterable[Hashable] | None


class _Neighbours(BaseEstimator):
    """What classifying and regressing share: the neighbours, and the choice of k."""

    def __init__(
        self, *, k: int | None = None, method: str = "prufer", random_state: RandomState = 0
    ) -> None:
        self.method = method
        self.k = k
        self.random_state = random_state

    def _learn(self, X: Any, y: Any) -> tuple[Ragged, NDArray[Any]]:
        """Return the training vectors and targets, having fitted a description to any trees."""
        check_labels(y)
        self.seed_ = seed_of(self.random_state)
        self.description_ = _description(self.method, self.seed_) if holds_trees(X) else None
        if self.description_ is not None:
            X = self.description_.fit_transform(X)
        elif not _is_ragged(X):
            X, y = validate_data(self, X, y)
        check_consistent_length(range(len(X)), y)
        return _ragged(X), np.ravel(y)

    def _fit(self, X: Ragged, y: NDArray[Any], groups: Subjects) -> Self:
        if self.k is not None and self.k < 1:
            raise UsageError("The number of neighbours must be at least 1.")
        self.vectors_, self.y_, self.keys_ = X, y, self._keys(X, y)
        choices = np.array(K_CHOICES if self.k is None else [self.k])
        self.k_ = int(choices[self._best_choice(choices, subject_codes(groups, len(y)))])
        return self

    def _keys(self, vectors: Ragged, y: NDArray[Any]) -> Ints:
        """Name rows by their content, so that the order of rows cannot decide a tie."""
        content = np.array([crc32(row.tobytes(), self.seed_) for row in vectors], np.int64)
        order = np.lexsort([y, content])
        twin = np.empty(len(y), np.int64)
        twin[order] = np.arange(len(y)) - np.searchsorted(content[order], content[order])
        return content << 24 | twin

    def _find(self, X: Vectors) -> Ints:
        fitted_to_trees(X, self.description_)
        if self.description_ is not None:
            X = self.description_.transform(X)
        elif not _is_ragged(X):
            X = validate_data(self, X, reset=False)
        queries = _ragged(X)
        keys = self._keys(queries, np.zeros(len(queries))), self.keys_
        return nearest(queries, self.vectors_, (self.k or K_CHOICES[-1]) + TIE_BREAKERS, keys)

    def _best_choice(self, choices: Ints, subjects: Ints) -> int:
        """Return the place of the best k, with each probe's own subject left out."""
        if len(choices) == 1:
            return 0
        probes = np.argsort(self.keys_)[:: -(-len(self.keys_) // MAX_PROBES)]
        found = nearest(
            self.vectors_.take(probes),
            self.vectors_,
            choices[-1] + TIE_BREAKERS,
            (self.keys_[probes], self.keys_),
            (subjects[probes], subjects),
        )
        merits = self._merits(self._predictions(found, choices), self.y_[probes])
        return int(merits.round(9).argmax())

    def _predictions(self, found: Ints, ks: Ints) -> NDArray[Any]:
        """Return (len(ks), queries) predictions from each query's neighbours."""
        raise NotImplementedError

    def _merits(self, predicted: NDArray[Any], truth: NDArray[Any]) -> Floats:
        """Return how good each row of predictions is."""
        raise NotImplementedError


class NeighbourClassifier(ClassifierMixin, _Neighbours):
    """Let the k most similar training trees vote, each with weight 1 / (size of its class).

    It takes trees, or any vectors, and compares by cosine. A tied vote goes to the tied class
    of the next neighbour, k + 1 onwards. Equally similar neighbours are put in a seeded
    random order that ignores their class and row.

    Parameters
    ----------
    k
        The number of neighbours. By default, the best of 1, 3, 5, 7, 9 and 15 when each
        training subject is left out in turn.
    method
        How trees become vectors: "prufer", "dfse", "prufer-position", "dfse-position",
        "rmatrix", or the branch words "topology", "shape" or "auto".
    random_state
        The seed of random choices; None draws another at each fit.

    Examples
    --------
    >>> trees = [ramiform.Tree([-1, 0, 0]), ramiform.Tree([-1, 0, 1, 1, 2, 2, 3, 3])]
    >>> model = ramiform.NeighbourClassifier(k=1, method="rmatrix").fit(trees, ["fork", "bush"])
    >>> model.predict(trees).tolist()
    ['fork', 'bush']
    """

    def fit(self, X: Vectors, y: ArrayLike, groups: Subjects = None) -> Self:
        """Store the training trees or vectors. ``groups`` are their subjects."""
        vectors, labels = self._learn(X, y)
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        return self._fit(vectors, codes, groups)

    def predict(self, X: Vectors) -> NDArray[Any]:
        """Return the class that wins each vote."""
        winners = self.predict_proba(X).argmax(axis=1)
        return self.classes_.take(winners)

    def predict_proba(self, X: Vectors) -> Floats:
        """Return each class's share of the weighted vote; the winner of a tie is just ahead."""
        check_is_fitted(self)
        found = self._find(X)
        winner = self._predictions(found, np.array([self.k_]))[0]
        voters = self.y_[found[:, : min(self.k_, len(self.y_))]]
        votes = np.zeros((len(found), len(self.classes_)))
        np.add.at(votes, (np.arange(len(found))[:, None], voters), 1 / np.bincount(self.y_)[voters])
        votes[np.arange(len(found)), winner] *= 1 + 1e-6
        return votes / votes.sum(axis=1, keepdims=True)

    def _predictions(self, found: Ints, ks: Ints) -> Ints:
        return vote(found, self.y_, ks)

    def _merits(self, predicted: NDArray[Any], truth: NDArray[Any]) -> Floats:
        return (predicted == truth) @ (1 / np.bincount(truth)[truth])


class NeighbourRegressor(RegressorMixin, _Neighbours):
    """Predict the mean target of the k most similar training trees or vectors.

    Parameters
    ----------
    k, method, random_state
        As in :class:`NeighbourClassifier`.
    """

    def fit(self, X: Vectors, y: ArrayLike, groups: Subjects = None) -> Self:
        """Store the training trees or vectors. ``groups`` are their subjects."""
        vectors, targets = self._learn(X, y)
        return self._fit(vectors, targets.astype(float), groups)

    def predict(self, X: Vectors) -> Floats:
        """Return the mean target of each one's neighbours."""
        check_is_fitted(self)
        return self._predictions(self._find(X), np.array([self.k_]))[0]

    def _predictions(self, found: Ints, ks: Ints) -> Floats:
        is_found = found >= 0
        totals, counts = (self.y_[found] * is_found).cumsum(axis=1), is_found.cumsum(axis=1)
        return (totals / np.maximum(counts, 1))[:, ks - 1].T

    def _merits(self, predicted: NDArray[Any], truth: NDArray[Any]) -> Floats:
        return -((predicted - truth) ** 2).mean(axis=1) / (self.y_.var() or 1)


def vote(found: Ints, y: Ints, ks: Ints) -> Ints:
    """Return the (len(ks), queries) winners, given the training trees' class codes ``y``.

    found: (queries, K) neighbours, nearest first, -1 where they run out. ``ks`` ascends.
    """
    winners = np.full((len(ks), len(found)), -1, np.int32)
    sizes = np.bincount(y).astype(float)
    _vote(found, np.array(y, np.int32), ks, sizes, np.zeros_like(sizes), winners)
    return winners


def _description(method: str, seed: int) -> Any:
    """Return the transformer that turns trees into a method's vectors."""
    if method in WORD_METHODS:
        return BranchWords(method, random_state=seed)
    if method not in COSINE_METHODS:
        choices = ", ".join([*COSINE_METHODS, *WORD_METHODS])
        raise UsageError(f"Unknown method {method!r}. Choose from {choices}.")
    if method == "rmatrix":
        return RMatrixVectors()
    return StringVectors(
        encoding="prufer" if method.startswith("prufer") else "dfse",
        layout="position" if method.endswith("position") else "term",
    )


def _is_ragged(X: Any) -> bool:
    """Tell rows that may differ in length, such as a list of strings, from a matrix."""
    is_list_of_arrays = isinstance(X, list) and X and isinstance(X[0], np.ndarray)
    return isinstance(X, Ragged) or bool(is_list_of_arrays)


def _ragged(X: Any) -> Ragged:
    return X if isinstance(X, Ragged) else Ragged.of(X)


@kernel
def _vote(found: Ints, y: Ints, ks: Ints, size: Floats, votes: Floats, winners: Ints) -> None:
    for query in range(len(found)):
        near = found[query]
        known = len(near)
        while known and near[known - 1] < 0:
            known -= 1
        counted, most, leader, tied = 0, 0.0, -1, False
        for choice, k in enumerate(ks):
            while counted < min(k, known):
                c = y[near[counted]]
                counted += 1
                votes[c] += 1
                share = votes[c] / size[c]
                if share >= most:
                    tied, most, leader = share == most, share, c
            winner = leader
            if tied:
                # Go on from neighbour k + 1; if the rest cannot decide, the nearest does.
                for step in range(known):
                    winner = y[near[(counted + step) % known]]
                    if votes[winner] / size[winner] == most:
                        break
            winners[choice, query] = winner
        for j in range(counted):
            votes[y[near[j]]] = 0
