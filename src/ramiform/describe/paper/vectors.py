"""The paper's descriptors as scikit-learn transformers of trees."""

from collections.abc import Iterable
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from ramiform.describe.paper.ramification import r_vector
from ramiform.describe.paper.strings import Encoding, encode_strings
from ramiform.describe.paper.tfidf import Documents, Layout
from ramiform.tree.canonical import canonical_forms
from ramiform.tree.tree import Floats, Tree

PADDING = 1e-13  # the paper's filler at the end of a short string


class StringVectors(TransformerMixin, BaseEstimator):
    """Turn trees into tf-idf vectors of their strings: w = f / max f * log2(N / df).

    layout: "term" gives a column for each label; "position" one for each place in the string.
    Labels and places that no training tree has are left out.
    """

    def __init__(self, *, encoding: Encoding = "prufer", layout: Layout = "term") -> None:
        self.encoding = encoding
        self.layout = layout

    def fit(self, X: Iterable[Tree], y: object = None) -> Self:
        documents = self._documents(X)
        self.idf_ = documents.idf()
        self.width_ = int(documents.slots.sizes.max(initial=1))
        return self

    def transform(self, X: Iterable[Tree]) -> Floats:
        check_is_fitted(self)
        fill = PADDING if self.layout == "position" else 0.0
        return self._documents(X).weigh(self.idf_).dense(self.width_, fill)

    def _documents(self, trees: Iterable[Tree]) -> Documents:
        return Documents.of(encode_strings(trees, self.encoding), self.layout)


class RMatrixVectors(TransformerMixin, BaseEstimator):
    """Turn trees into the elements of their ramification matrices, row after row."""

    def fit(self, X: Iterable[Tree], y: object = None) -> Self:
        self.fitted_ = True  # there is nothing to learn
        return self

    def transform(self, X: Iterable[Tree]) -> Floats:
        return np.array([r_vector(form) for form in canonical_forms(X)])
