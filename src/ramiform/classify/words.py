"""Classify trees, or predict a number, from their branch words: the scikit-learn estimators."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from ramiform.classify.calibration import log_priors, softmax
from ramiform.classify.learner import Learner, best_classes
from ramiform.describe.estimators import RandomState, TakesTrees, check_labels, seed_of
from ramiform.describe.methods import DEFAULT_METHOD
from ramiform.describe.words.profiles import Profile, Trees, profile_list
from ramiform.errors import UsageError
from ramiform.tree.tree import Floats

Groups = Iterable[Hashable] | None


class WordClassifier(TakesTrees, ClassifierMixin, BaseEstimator):
    """Classify trees, or their profiles, by their branch words.

    Parameters
    ----------
    method
        "topology" sees the links alone. "shape" adds lengths, angles, radii and SWC types,
        and is unchanged by rotation, mirroring and translation. "auto" adds orientation. Each
        uses only what nearly all training trees have.
    priors
        "equal" takes the classes to be equally common, as balanced accuracy does; "training"
        takes them to be as common as in the training set.
    random_state
        The seed of random choices; None draws another at each fit.
    """

    def __init__(
        self, method: str = DEFAULT_METHOD, *, priors: str = "equal", random_state: RandomState = 0
    ) -> None:
        self.method = method
        self.priors = priors
        self.random_state = random_state

    def fit(self, X: Trees, y: ArrayLike, groups: Groups = None) -> "WordClassifier":
        """Learn the classes. ``groups`` are subjects: inner validation holds each out whole."""
        check_labels(y)
        self.classes_, codes = np.unique(np.ravel(y), return_inverse=True)
        self.log_priors_ = log_priors(codes, self.priors)
        self.seed_ = seed_of(self.random_state)
        self.learner_ = Learner.fit(profile_list(X), codes, groups, self.method, self.seed_)
        return self

    def predict_proba(self, X: Trees) -> Floats:
        """Return (trees, classes) probabilities, calibrated on held-out subjects."""
        return softmax(self._log_odds(profile_list(X)))

    def predict(self, X: Trees) -> NDArray[Any]:
        """Return each tree's most probable class. A tie falls at random."""
        profiles = profile_list(X)
        best = best_classes(self._log_odds(profiles), profiles, self.seed_)
        return self.classes_[best]

    def _log_odds(self, profiles: list[Profile]) -> Floats:
        check_is_fitted(self)
        scores = self.learner_.scores(self.learner_.points(profiles))
        return self.learner_.calibration[0] * scores + self.log_priors_


class WordRegressor(TakesTrees, RegressorMixin, BaseEstimator):
    """Predict a number from trees, or their profiles, by their branch words.

    Parameters
    ----------
    method, random_state
        As in :class:`WordClassifier`.
    """

    def __init__(self, method: str = DEFAULT_METHOD, *, random_state: RandomState = 0) -> None:
        self.method = method
        self.random_state = random_state

    def fit(self, X: Trees, y: ArrayLike, groups: Groups = None) -> "WordRegressor":
        """Learn the numbers. ``groups`` are subjects: inner validation holds each out whole."""
        values = np.ravel(y).astype(np.float64)
        if not np.isfinite(values).all():
            raise UsageError("Every tree needs a finite number. Leave out those without one.")
        self.seed_ = seed_of(self.random_state)
        self.learner_ = Learner.fit(profile_list(X), values, groups, self.method, self.seed_)
        return self

    def predict(self, X: Trees) -> Floats:
        """Return each tree's predicted number."""
        check_is_fitted(self)
        return self.learner_.scores(self.learner_.points(profile_list(X)))[:, 0]
