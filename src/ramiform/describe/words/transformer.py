"""Branch words as a scikit-learn transformer."""

from collections.abc import Mapping
from typing import Any

from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from ramiform.describe.words.embedding import Embedding
from ramiform.describe.words.profiles import Trees, profile_trees
from ramiform.describe.words.vocabulary import Arrays
from ramiform.tree.tree import Floats


class BranchWords(TransformerMixin, BaseEstimator):
    """Turn trees, or their profiles, into unit vectors whose dot product is their similarity.

    method: "topology" sees the links alone. "shape" adds lengths, angles, radii and SWC types, and
        is unchanged by rotation, mirroring and translation. "auto" adds orientation. Each uses
        only what nearly all trees given to :meth:`fit` have.
    random_state: the seed from which the words are drawn.
    """

    def __init__(self, method: str = "shape", *, random_state: int = 0) -> None:
        self.method = method
        self.random_state = random_state

    def fit(self, X: Trees, y: object = None) -> "BranchWords":
        """Learn the vocabulary. Labels are never looked at."""
        self.embedding_ = Embedding.fit(X, self.method, self.random_state)
        return self

    def transform(self, X: Trees) -> Floats:
        """Return (trees, ``embedding.WIDTH``) single-precision rows of unit length."""
        check_is_fitted(self)
        return self.embedding_.transform(X)

    def fit_transform(self, X: Trees, y: object = None) -> Floats:
        profiles = profile_trees(X)
        return self.fit(profiles).transform(profiles)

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
