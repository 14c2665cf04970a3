"""What our scikit-learn estimators share: their seeds, and telling trees from vectors."""

from collections.abc import Iterable, Iterator
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import Tags, check_random_state

from ramiform.errors import UsageError
from ramiform.tree.cohort import Cohort
from ramiform.tree.forest import Forest
from ramiform.tree.tree import Tree
from ramiform.wording import counted

RandomState = int | np.random.RandomState | np.random.Generator | None
MAX_SEED = 2**31 - 1


class TakesTrees:
    """Tells scikit-learn that ``X`` holds trees, and is no matrix."""

    def __sklearn_tags__(self) -> Tags:
        tags: Tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.input_tags.two_d_array = False
        return tags


def seed_of(random_state: RandomState) -> int:
    """Return the seed for one fit. As in scikit-learn, None gives another each time."""
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(MAX_SEED))
    if isinstance(random_state, Integral):
        return int(random_state)
    return int(check_random_state(random_state).randint(MAX_SEED))


def holds_trees(X: Any) -> bool:
    """Tell whether an estimator was given trees, or their profiles, rather than vectors."""
    from ramiform.describe.words.profiles import Profile

    if isinstance(X, Cohort | Forest | Tree | Iterator):
        return True
    X = _column_of(X)
    if not isinstance(X, Iterable) or not hasattr(X, "__len__") or getattr(X, "ndim", 1) != 1:
        return False
    return isinstance(next(iter(X), None), Tree | Profile)


def trees_in(X: Any) -> Iterable[Tree]:
    """Return the trees of an estimator's input, or say what it should have been."""
    if isinstance(X, Tree):
        raise UsageError("An estimator takes many trees. Put a single one in a list.")
    if isinstance(X, Cohort | Forest):
        return X
    trees = list(_column_of(X))
    for item in trees:
        if not isinstance(item, Tree):
            raise UsageError(f"This estimator describes trees, but got a {type(item).__name__}.")
    return trees


def _column_of(X: Any) -> Any:
    """Return the only column of a table, as a ``ColumnTransformer`` hands it over, or else X."""
    is_dense = hasattr(X, "__array__") and getattr(X, "shape", ())[1:] == (1,)
    return np.asarray(X).ravel() if is_dense else X


def check_labels(y: Any) -> None:
    """Refuse the labels of a cohort in which some cases have none."""
    if isinstance(y, list | tuple) and (n_missing := sum(label is None for label in y)):
        raise UsageError(
            f"There is no label for {counted(n_missing, 'tree')}. Leave those out, as with "
            "cohort[[label is not None for label in cohort.labels]]."
        )


def fitted_to_trees(X: Any, description: Any) -> None:
    """Refuse trees where the estimator was fitted to vectors, and the other way round."""
    if holds_trees(X) != (description is not None):
        kind = "vectors" if description is None else "trees"
        raise UsageError(f"This estimator was fitted to {kind}, so it needs {kind} to predict.")
