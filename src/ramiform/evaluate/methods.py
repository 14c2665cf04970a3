"""The methods that a study compares: what each sees of a tree, and its estimator."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator

from ramiform.classify.bayes import BayesClassifier, LineRegressor
from ramiform.classify.neighbours import NeighbourClassifier, NeighbourRegressor
from ramiform.classify.words import WordClassifier, WordRegressor
from ramiform.describe.methods import COSINE_METHODS, METHODS, WORD_METHODS
from ramiform.describe.paper.ramification import r_vector
from ramiform.describe.paper.strings import encode_strings
from ramiform.describe.paper.tfidf import Documents
from ramiform.describe.size import log_sizes, tree_sizes
from ramiform.describe.words.profiles import profile_trees
from ramiform.errors import UsageError
from ramiform.runner import Runner
from ramiform.tree.canonical import Forms, canonical_forms
from ramiform.tree.ragged import Ragged
from ramiform.tree.tree import Floats, Ints, Tree

DEFAULT_METHODS = (*WORD_METHODS, "prufer", "dfse", "rmatrix", "rmatrix-bayes")
COVARIATE = "covariate:"  # the start of the name of a covariate's baseline


@dataclass(frozen=True, eq=False)
class Method:
    """``data`` has a row for each tree and owes nothing to any other tree or any label."""

    name: str
    data: Documents | Ragged | NDArray[Any]
    estimator: BaseEstimator

    def inputs(self, train: Ints, test: Ints) -> tuple[Any, Any]:
        """Return the estimator's inputs for two sets of trees; idf comes from ``train`` alone."""
        if isinstance(self.data, Documents):
            idf = self.data.idf(train)
            return self.data.weigh(idf, train), self.data.weigh(idf, test)
        if isinstance(self.data, Ragged):
            return self.data.take(train), self.data.take(test)
        return self.data[train], self.data[test]


class Descriptions:
    """The descriptions of some trees, each computed when it is first needed."""

    def __init__(self, trees: Sequence[Tree], runner: Runner | None = None) -> None:
        self.trees = trees
        self.runner = runner

    @cached_property
    def forms(self) -> Forms:
        return canonical_forms(self.trees, runner=self.runner)

    @cached_property
    def sizes(self) -> Floats:
        return tree_sizes(self.trees)

    @cached_property
    def profiles(self) -> NDArray[Any]:
        return profile_trees(self.trees, runner=self.runner)

    @cached_property
    def r_vectors(self) -> Floats:
        vectors = np.array([r_vector(form) for form in self.forms])
        # Orders that no tree reaches add zeros to every vector, and nothing else.
        return vectors[:, : np.flatnonzero(vectors.any(axis=0)).max(initial=1) + 1]

    def vectors(self, name: str) -> Documents | Ragged:
        """Return what one of ``COSINE_METHODS`` compares by cosine."""
        if name == "rmatrix":
            return Ragged.of(self.r_vectors)
        strings = encode_strings(self.forms, "prufer" if name.startswith("prufer") else "dfse")
        return Documents.of(strings, "position" if name.endswith("position") else "term")

    def method(self, name: str, *, regress: bool, k: int | None = None, seed: int = 0) -> Method:
        if name in WORD_METHODS:
            words = WordRegressor if regress else WordClassifier
            return Method(name, self.profiles, words(method=name, random_state=seed))
        if name in COSINE_METHODS:
            neighbours = NeighbourRegressor if regress else NeighbourClassifier
            return Method(name, self.vectors(name), neighbours(k=k, random_state=seed))
        if name == "size":
            return linear_method(name, log_sizes(self.sizes), regress=regress)
        if regress:
            raise UsageError(f"The method {name} predicts classes, not numbers. Leave it out.")
        return Method(name, self.r_vectors, BayesClassifier(n_features=2))


def linear_method(name: str, features: Floats, *, regress: bool) -> Method:
    return Method(name, features, LineRegressor() if regress else BayesClassifier())


def method_names(wanted: Sequence[str]) -> list[str]:
    """Check the names that the user gave, and add size, which every study shows."""
    names = [name.strip().lower().replace("ü", "u") for text in wanted for name in text.split(",")]
    for name in names:
        if name not in METHODS:
            raise UsageError(f"Unknown method {name!r}. Choose from: {', '.join(METHODS)}.")
    return list(dict.fromkeys([*names, "size"]))


def title(name: str) -> str:
    """Return a method's description in plain words."""
    return (
        METHODS[name].title
        if name in METHODS
        else f"No tree at all: only {name.removeprefix(COVARIATE)}"
    )


def is_baseline(name: str) -> bool:
    return name == "size" or name.startswith(COVARIATE)
