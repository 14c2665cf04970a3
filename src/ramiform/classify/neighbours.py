"""k nearest neighbours by cosine, with the paper's tie rule."""

from collections.abc import Iterable
from typing import Any, Self
from zlib import crc32

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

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


class _Neighbours(BaseEstimator):
    """What classifying and regressing share: the neighbours, and the choice of k."""

    def __init__(
        self, *, k: int | None = None, method: str = "prufer", random_state: RandomState = 0
    ) -> None:
        self.method = method
        self.k = k
        self.random_state = random_state

    def predict_relabelled(
        self, X_train: Vectors, Y: NDArray[Any], X_test: Vectors, groups: ArrayLike | None = None
    ) -> NDArray[Any]:
        """Fit to each row of ``Y`` (P, n) in turn, and return the (P, n_test) predictions."""
        self._index(self._learn(X_train, Y[0])[0], groups, np.zeros(Y.shape[1]))
        best, found = self._best_choice(Y), self._find(X_test)
        return self._predictions(found, Y)[np.arange(len(Y)), best]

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

    def _fit(self, X: Ragged, y: NDArray[Any], groups: ArrayLike | None) -> Self:
        self._index(X, groups, y)
        self.y_ = y
        self.choice_ = int(self._best_choice(y[None])[0])
        self.k_ = int(self.choices_[self.choice_])
        return self

    def _index(self, X: Ragged, groups: ArrayLike | None, y: NDArray[Any]) -> None:
        if self.k is not None and self.k < 1:
            raise UsageError("The number of neighbours must be at least 1.")
        self.vectors_ = X
        self.keys_ = self._keys(self.vectors_, y)
        groups = np.arange(len(y)) if groups is None else groups
        self.groups_ = np.unique(np.asarray(groups), return_inverse=True)[1]
        self.choices_ = np.array(K_CHOICES if self.k is None else [self.k])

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
        return nearest(queries, self.vectors_, self.choices_[-1] + TIE_BREAKERS, keys)

    def _best_choice(self, Y: NDArray[Any]) -> Ints:
        if len(self.choices_) == 1:
            return np.zeros(len(Y), int)
        probes = np.argsort(self.keys_)[:: -(-len(self.keys_) // MAX_PROBES)]
        found = nearest(
            self.vectors_.take(probes),
            self.vectors_,
            self.choices_[-1] + TIE_BREAKERS,
            (self.keys_[probes], self.keys_),
            (self.groups_[probes], self.groups_),
        )
        return self._merit(self._predictions(found, Y), Y, probes).round(9).argmax(axis=1)

    def _predictions(self, found: Ints, Y: NDArray[Any]) -> NDArray[Any]:
        """Return (P, choices, queries)."""
        raise NotImplementedError

    def _merit(self, predicted: NDArray[Any], Y: NDArray[Any], probes: Ints) -> Floats:
        """Return (P, choices)."""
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

    def fit(self, X: Vectors, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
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
        winner = self._predictions(found, self.y_[None])[0, self.choice_]
        voters = self.y_[found[:, : min(self.k_, len(self.y_))]]
        votes = np.zeros((len(found), len(self.classes_)))
        np.add.at(votes, (np.arange(len(found))[:, None], voters), 1 / np.bincount(self.y_)[voters])
        votes[np.arange(len(found)), winner] *= 1 + 1e-6
        return votes / votes.sum(axis=1, keepdims=True)

    def _predictions(self, found: Ints, Y: NDArray[Any]) -> Ints:
        return vote(found, Y, self.choices_)

    def _merit(self, predicted: NDArray[Any], Y: NDArray[Any], probes: Ints) -> Floats:
        truth = Y[:, probes]
        weight = np.array([1 / np.bincount(row)[row] for row in truth])
        return np.einsum("pkn,pn->pk", predicted == truth[:, None], weight)


class NeighbourRegressor(RegressorMixin, _Neighbours):
    """Predict the mean target of the k most similar training trees or vectors.

    Parameters
    ----------
    k, method, random_state
        As in :class:`NeighbourClassifier`.
    """

    def fit(self, X: Vectors, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Store the training trees or vectors. ``groups`` are their subjects."""
        vectors, targets = self._learn(X, y)
        return self._fit(vectors, targets.astype(float), groups)

    def predict(self, X: Vectors) -> Floats:
        """Return the mean target of each one's neighbours."""
        check_is_fitted(self)
        return self._predictions(self._find(X), self.y_[None])[0, self.choice_]

    def _predictions(self, found: Ints, Y: NDArray[Any]) -> Floats:
        total, count = np.zeros((len(Y), len(found))), np.zeros(len(found))
        means = []
        for k, column in enumerate(found.T[: self.choices_[-1]], 1):
            total += Y[:, column] * (column >= 0)
            count += column >= 0
            if k in self.choices_:
                means.append(total / np.maximum(count, 1))
        return np.stack(means, axis=1)

    def _merit(self, predicted: NDArray[Any], Y: NDArray[Any], probes: Ints) -> Floats:
        return -((predicted - Y[:, None, probes]) ** 2).mean(axis=2) / (Y.var() or 1)


def vote(found: Ints, Y: Ints, ks: Ints) -> Ints:
    """Return the (P, len(ks), queries) winners for each row of class codes ``Y`` (P, n).

    found: (queries, K) neighbours, nearest first, -1 where they run out. ``ks`` ascends.
    """
    winners = np.full((len(Y), len(ks), len(found)), -1, np.int32)
    _vote(found, np.array(Y, np.int32, order="C"), ks, np.zeros((2, int(Y.max()) + 1)), winners)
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
def _vote(found: Ints, Y: Ints, ks: Ints, tallies: Floats, winners: Ints) -> None:
    size, votes = tallies[0], tallies[1]
    for p in range(len(Y)):
        y = Y[p]
        for c in range(len(size)):
            size[c] = 0
        for c in y:
            size[c] += 1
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
                winners[p, choice, query] = winner
            for j in range(counted):
                votes[y[near[j]]] = 0
