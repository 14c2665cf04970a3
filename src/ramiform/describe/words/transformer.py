"""Branch words as a scikit-learn transformer."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from ramiform.describe.estimators import RandomState, TakesTrees, seed_of
from ramiform.describe.words.embedding import WIDTH, Embedding
from ramiform.describe.words.profiles import Trees, profile_trees
from ramiform.describe.words.vocabulary import Arrays
from ramiform.tree.tree import Floats


class BranchWords(TakesTrees, TransformerMixin, BaseEstimator):
    """Turn trees, or their profiles, into unit vectors whose dot product is their similarity.

    Parameters
    ----------
    method
        "topology" sees the links alone. "shape" adds lengths, angles, radii and SWC types,
        and is unchanged by rotation, mirroring and translation. "auto" adds orientation. Each
        uses only what nearly all training trees have.
    random_state
        The seed of random choices; None draws another at each fit.

    Examples
    --------
    >>> trees = [ramiform.Tree([-1, 0, 0]), ramiform.Tree([-1, 0, 1, 1, 2, 2, 3, 3])]
    >>> ramiform.BranchWords().fit_transform(trees).shape
    (2, 256)
    """

    def __init__(self, method: str = "shape", *, random_state: RandomState = 0) -> None:
        self.method = method
        self.random_state = random_state

    def fit(self, X: Trees, y: object = None) -> "BranchWords":
        """Learn the vocabulary. Labels are never looked at."""
        self.embedding_ = Embedding.fit(X, self.method, seed_of(self.random_state))
        return self

    def transform(self, X: Trees) -> Floats:
        """Return (trees, 256) single-precision rows of unit length."""
        check_is_fitted(self)
        return self.embedding_.transform(X)

    def fit_transform(self, X: Trees, y: object = None) -> Floats:
        """Fit and transform, describing each tree just once."""
        profiles = profile_trees(X)
        return self.fit(profiles).transform(profiles)

    def get_feature_names_out(self, input_features: object = None) -> NDArray[Any]:
        """Return the columns' names. Each column mixes many words."""
        check_is_fitted(self)
        return np.array([f"branchwords{column}" for column in range(WIDTH)], object)

    def to_arrays(self) -> Arrays:
        """Return the fitted state as plain arrays, which ``numpy.savez`` stores without pickle."""
        check_is_fitted(self)
        return self.embedding_.to_arrays()

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> "BranchWords":
        """Return the fitted transformer that :meth:`to_arrays` described."""
        embedding = Embedding.from_arrays(arrays)
        words = cls(embedding.vocabulary.method, random_state=embedding.vocabulary.seed)
        words.embedding_ = embedding
        return words
