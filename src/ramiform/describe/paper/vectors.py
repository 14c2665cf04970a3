"""The paper's descriptors as scikit-learn transformers of trees."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from ramiform.describe.estimators import TakesTrees, trees_in
from ramiform.describe.paper.ramification import ELEMENTS, r_vector
from ramiform.describe.paper.strings import Encoding, encode_strings
from ramiform.describe.paper.tfidf import Documents, Layout
from ramiform.tree.canonical import canonical_forms
from ramiform.tree.tree import Floats, Tree

PADDING = 1e-13  # the paper's filler at the end of a short string


class StringVectors(TakesTrees, TransformerMixin, BaseEstimator):
    """Turn trees into tf-idf vectors of their strings: w = f / max f * log2(N / df).

    Labels and places that no training tree has are left out.

    Parameters
    ----------
    encoding
        "prufer" or "dfse".
    layout
        "term" gives a column for each label; "position" one for each place in the string.

    Examples
    --------
    >>> trees = [ramiform.Tree([-1, 0, 0]), ramiform.Tree([-1, 0, 1, 1])]
    >>> vectors = ramiform.StringVectors().fit(trees)
    >>> vectors.transform(trees).tolist(), list(vectors.get_feature_names_out())
    ([[0.0, 0.0], [0.0, 1.0]], ['prufer_term_1', 'prufer_term_2'])
    """

    def __init__(self, *, encoding: Encoding = "prufer", layout: Layout = "term") -> None:
        self.encoding = encoding
        self.layout = layout

    def fit(self, X: Iterable[Tree], y: object = None) -> Self:
        """Learn each term's inverse document frequency. Labels are never looked at."""
        documents = self._documents(X)
        self.idf_ = documents.idf()
        self.width_ = int(documents.slots.sizes.max(initial=1))
        return self

    def transform(self, X: Iterable[Tree]) -> Floats:
        """Return a row of weights for each tree."""
        check_is_fitted(self)
        fill = PADDING if self.layout == "position" else 0.0
        return self._documents(X).weigh(self.idf_).dense(self.width_, fill)

    def fit_transform(self, X: Iterable[Tree], y: object = None) -> Floats:
        """Fit and transform, even if the trees can be gone through only once."""
        trees = trees_in(X)
        return self.fit(trees).transform(trees)

    def get_feature_names_out(self, input_features: object = None) -> NDArray[Any]:
        """Return the columns' names."""
        check_is_fitted(self)
        numbers = range(1, self.width_ + 1)
        return np.array([f"{self.encoding}_{self.layout}_{n}" for n in numbers], object)

    def _documents(self, trees: Iterable[Tree]) -> Documents:
        return Documents.of(encode_strings(trees_in(trees), self.encoding), self.layout)


class RMatrixVectors(TakesTrees, TransformerMixin, BaseEstimator):
    """Turn trees into the elements of their ramification matrices, row after row.

    There are 77 columns, for the Strahler orders 2 to 12. Orders that a tree lacks are zeros.
    """

    def fit(self, X: Iterable[Tree], y: object = None) -> Self:
        """Do nothing, as there is nothing to learn."""
        self.fitted_ = True
        return self

    def transform(self, X: Iterable[Tree]) -> Floats:
        """Return a row of elements for each tree."""
        rows = [r_vector(form) for form in canonical_forms(trees_in(X))]
        return np.reshape(rows, (len(rows), len(ELEMENTS)))

    def get_feature_names_out(self, input_features: object = None) -> NDArray[Any]:
        """Return the columns' names: ``r_3_1`` is the matrix's element for order 3, column 1."""
        return np.array([f"r_{order}_{column}" for order, column in ELEMENTS], object)
