"""Linear rules on a few numbers: size, a covariate, or elements of the R-matrix.

Both estimators fit many relabellings at once, which makes a permutation test cheap.
"""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from ramiform.describe.estimators import (
    RandomState,
    check_labels,
    fitted_to_trees,
    holds_trees,
    seed_of,
)
from ramiform.describe.paper.vectors import RMatrixVectors
from ramiform.tree.tree import Floats, Ints

RIDGE = 1e-6  # keeps constant or duplicate columns solvable
BATCH_CELLS = 4_000_000


class _Linear(BaseEstimator):
    def _standardise(self, X: ArrayLike, *, fit: bool = False) -> Floats:
        """Return z-scores. A missing value (NaN) becomes the training mean."""
        values = np.asarray(X, float)
        if fit:
            known = np.ma.masked_invalid(values)
            self.mean_, spread = known.mean(axis=0).filled(0), known.std(axis=0).filled(0)
            self.scale_ = np.where(spread > 1e-9 * np.abs(self.mean_), spread, np.inf)
        return np.nan_to_num((values - self.mean_) / self.scale_)


class BayesClassifier(ClassifierMixin, _Linear):
    """Bayes' rule for Gaussian classes with one covariance and equal priors.

    It takes trees, which it describes by their ramification matrices, or any columns of
    numbers. A missing value (NaN) counts as the training mean.

    Parameters
    ----------
    n_features
        Keep only so many columns, those with the largest share of variance between classes.
        The paper keeps two.
    random_state
        The seed of random choices; None draws another at each fit.

    Examples
    --------
    >>> trees = [ramiform.Tree([-1, 0, 0]), ramiform.Tree([-1, 0, 1, 1, 2, 2, 3, 3])]
    >>> ramiform.BayesClassifier().fit(trees, ["fork", "bush"]).predict(trees).tolist()
    ['fork', 'bush']
    """

    def __init__(self, *, n_features: int | None = None, random_state: RandomState = 0) -> None:
        self.n_features = n_features
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags: Tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: Any, y: ArrayLike, groups: object = None) -> Self:
        """Learn each class's mean, and the covariance. Nothing is tuned, so ``groups`` is idle."""
        self.seed_ = seed_of(self.random_state)
        check_labels(y)
        self.description_ = RMatrixVectors() if holds_trees(X) else None
        X, y = validate_data(self, self._numbers(X), y, ensure_all_finite="allow-nan")
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        self.rule_ = self._rules(self._standardise(X, fit=True), codes[None])
        return self

    def predict_proba(self, X: Any) -> Floats:
        """Return each class's posterior probability."""
        check_is_fitted(self)
        fitted_to_trees(X, self.description_)
        X = validate_data(self, self._numbers(X), reset=False, ensure_all_finite="allow-nan")
        return softmax(self._scores(self._standardise(X), *self.rule_)[0], axis=1)

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the most probable class. A tie falls at random."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_.take(best)

    def _numbers(self, X: Any) -> Any:
        return X if self.description_ is None else self.description_.transform(X)

    def predict_relabelled(
        self, X_train: ArrayLike, Y: Ints, X_test: ArrayLike, groups: object = None
    ) -> Ints:
        """Fit to each row of ``Y`` (P, n) in turn, and return the (P, n_test) predictions."""
        self.seed_ = seed_of(self.random_state)
        train, test = self._standardise(X_train, fit=True), self._standardise(X_test)
        step = max(BATCH_CELLS // (len(train) * (int(Y.max()) + 1)), 1)
        rules = (self._rules(train, Y[start : start + step]) for start in range(0, len(Y), step))
        return np.concatenate([self._scores(test, *rule).argmax(axis=2) for rule in rules])

    def _rules(self, Z: Floats, Y: Ints) -> tuple[Floats, Floats]:
        """Return weights (P, columns, classes) and offsets (P, 1, classes)."""
        member = (Y[:, None, :] == np.arange(Y.max() + 1)[:, None]).astype(float)
        sizes = member.sum(axis=2, keepdims=True)
        means = member @ Z / np.maximum(sizes, 1)
        between = (sizes * means**2).sum(axis=1).round(9)
        kept = np.argsort(-between, axis=1, kind="stable")[:, : self.n_features]
        means = np.take_along_axis(means, kept[:, None], axis=2)
        scatter = (Z.T @ Z)[kept[:, :, None], kept[:, None]] - (sizes * means).mT @ means
        covariance = scatter / len(Z) + RIDGE * np.eye(kept.shape[1])
        solved = np.linalg.solve(covariance, means.mT)
        weights = np.zeros((len(Y), Z.shape[1], means.shape[1]))
        np.put_along_axis(weights, kept[:, :, None], solved, axis=1)
        offsets = -(means.mT * solved).sum(axis=1, keepdims=True) / 2
        return weights, np.where(sizes.mT > 0, offsets, -np.inf)

    def _scores(self, Z: Floats, weights: Floats, offsets: Floats) -> Floats:
        # Without this, every tie would go to the class whose name sorts first.
        nudge = np.random.default_rng(self.seed_).random((len(Z), weights.shape[2]))
        return Z @ weights + offsets + 1e-9 * nudge


class LineRegressor(RegressorMixin, _Linear):
    """Least squares with an intercept."""

    def fit(self, X: ArrayLike, y: ArrayLike, groups: object = None) -> Self:
        Z, target = self._standardise(X, fit=True), np.asarray(y, float)
        self.intercept_ = target.mean(axis=0)
        gram = Z.T @ Z + RIDGE * len(Z) * np.eye(Z.shape[1])
        self.coef_ = np.linalg.solve(gram, Z.T @ target)
        return self

    def predict(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        return self._standardise(X) @ self.coef_ + self.intercept_

    def predict_relabelled(
        self, X_train: ArrayLike, Y: Floats, X_test: ArrayLike, groups: object = None
    ) -> Floats:
        """Fit to each row of ``Y`` (P, n) in turn, and return the (P, n_test) predictions."""
        return self.fit(X_train, Y.T).predict(X_test).T
