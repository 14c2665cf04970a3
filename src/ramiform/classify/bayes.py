"""Linear rules on a few numbers: size, a covariate, or elements of the R-matrix."""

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
        self.weights_, self.offsets_ = self._rule(self._standardise(X, fit=True), codes)
        return self

    def predict_proba(self, X: Any) -> Floats:
        """Return each class's posterior probability."""
        check_is_fitted(self)
        fitted_to_trees(X, self.description_)
        X = validate_data(self, self._numbers(X), reset=False, ensure_all_finite="allow-nan")
        scores = self._standardise(X) @ self.weights_ + self.offsets_
        # Without this, every tie would go to the class whose name sorts first.
        nudge = np.random.default_rng(self.seed_).random(scores.shape)
        return softmax(scores + 1e-9 * nudge, axis=1)

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the most probable class. A tie falls at random."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_.take(best)

    def _numbers(self, X: Any) -> Any:
        return X if self.description_ is None else self.description_.transform(X)

    def _rule(self, Z: Floats, codes: Ints) -> tuple[Floats, Floats]:
        """Return (columns, classes) weights and (classes,) offsets, for z-scores."""
        member = codes == np.arange(len(self.classes_))[:, None]
        sizes = member.sum(axis=1, keepdims=True)
        means = member @ Z / sizes
        between = (sizes * means**2).sum(axis=0).round(9)
        kept = np.argsort(-between, kind="stable")[: self.n_features]
        residuals = (Z - means[codes])[:, kept]
        covariance = residuals.T @ residuals / len(Z) + RIDGE * np.eye(len(kept))
        weights = np.zeros_like(means.T)
        weights[kept] = np.linalg.solve(covariance, means.T[kept])
        return weights, -(means.T * weights).sum(axis=0) / 2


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
