"""Covariates: what else is known of each tree, such as its site or its subject's age."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ramiform.errors import UsageError
from ramiform.evaluate.folds import codes_of
from ramiform.evaluate.target import class_order, mostly_numbers
from ramiform.sheets.cells import parse_numbers
from ramiform.sheets.names import stated_in_column, unified
from ramiform.tree.tree import Bools, Floats, Ints

EMPTY = "(empty)"
MAX_LEVELS = 50
MAX_CODES = 5  # up to so many distinct numbers are categories, such as sites 1, 2 and 3
MIN_PER_CODE = 3
SUBJECTS_PER_TERM = 10  # a number gets a further term of its curve for each so many subjects
MAX_TERMS = 3
MIN_BLOCK = 6  # subjects with neighbouring numbers, who may swap labels


@dataclass(frozen=True, eq=False)
class Covariate:
    """One column. ``values`` index ``levels`` or, if there are none, are numbers or NaN."""

    name: str
    values: NDArray[Any]
    levels: tuple[str, ...] = ()

    @classmethod
    def of(cls, name: str, cells: Sequence[Any], *, categories: bool = False) -> "Covariate":
        """Read text or numbers. With ``categories``, numbers are only names, however many."""
        cells = [None if is_missing(cell) else cell for cell in cells]
        known = [cell for cell in cells if cell is not None]
        texts = stated_in_column([None if cell is None else str(cell) for cell in cells])
        numbers = None
        if known and all(isinstance(cell, Real) for cell in known):
            numbers = np.array(cells, float)
        elif not categories and mostly_numbers([text for text in texts if text is not None]):
            numbers = parse_numbers(texts, name)
        if numbers is not None:
            n_codes = len(np.unique(numbers[~np.isnan(numbers)]))
            if not categories and n_codes > min(MAX_CODES, len(known) // MIN_PER_CODE):
                return cls(name, numbers)
            texts = [None if np.isnan(number) else f"{number:.12g}" for number in numbers]
        names = [text or EMPTY for text in unified(texts)]
        levels = sorted(set(names), key=lambda level: (level == EMPTY, class_order(level)))
        code = {level: number for number, level in enumerate(levels)}
        return cls(name, np.array([code[level] for level in names], np.int64), tuple(levels))

    def take(self, rows: Ints) -> "Covariate":
        """Return the values at ``rows``, with only the levels that they have."""
        if not self.levels:
            return replace(self, values=self.values[rows])
        present, values = np.unique(self.values[rows], return_inverse=True)
        return Covariate(self.name, values, tuple(self.levels[code] for code in present))

    @property
    def varies(self) -> bool:
        return len(np.unique(self.values)) > 1

    @property
    def missing(self) -> Bools:
        """Say of each tree whether its cell is empty."""
        if self.levels:
            return (np.array(self.levels) == EMPTY)[self.values]
        return np.isnan(self.values)

    def check_size(self) -> None:
        """Refuse a column of so many words that it names the trees and describes none."""
        if len(self.levels) > MAX_LEVELS:
            raise UsageError(
                f"The column {self.name!r} has {len(self.levels)} different words. "
                f"Give a column of numbers, or one of at most {MAX_LEVELS} categories."
            )

    def columns(self) -> Floats:
        """Return (trees, k): an indicator of each level, or the number itself."""
        if self.levels:
            return np.eye(len(self.levels))[self.values]
        return self.values[:, None]

    def curve(self, n_terms: int) -> Floats:
        """Return regression terms. A number gets a natural cubic spline, and a mark if missing."""
        if self.levels:
            return self.columns()
        missing = np.isnan(self.values)
        if missing.all():
            return missing[:, None].astype(float)
        known = self.values[~missing]
        x = np.nan_to_num((self.values - known.mean()) / (known.std() or 1))
        knots = np.unique(np.quantile(x[~missing], np.linspace(0.05, 0.95, n_terms + 1)))
        cubes = np.maximum(x[:, None] - knots, 0) ** 3
        slopes = (cubes[:, :-1] - cubes[:, -1:]) / (knots[-1] - knots[:-1])
        return np.column_stack([x, slopes[:, :-1] - slopes[:, -1:], missing])


def is_missing(value: Any) -> bool:
    """Say whether a value is None, NaN, or pandas' NA or NaT."""
    try:
        return value is None or bool(value != value)
    except TypeError:  # pandas' NA is neither equal nor unequal to itself
        return True


def covariates_of(table: Any, n_rows: int) -> list[Covariate]:
    """Read a mapping of names to columns, or a pandas or Polars table; pass covariates through."""
    if table is None:
        return []
    if isinstance(table, list | tuple) and all(isinstance(item, Covariate) for item in table):
        return list(table)
    names = getattr(table, "columns", table if hasattr(table, "keys") else None)
    if names is None:
        raise UsageError('Give covariates as a table, or as a mapping such as {"age": ages}.')
    covariates = [Covariate.of(str(name), list(table[name])) for name in names]
    for covariate in covariates:
        covariate.check_size()
        if len(covariate.values) != n_rows:
            raise UsageError(
                f"There are {n_rows} trees but {len(covariate.values)} values of "
                f"{covariate.name!r}. Give one for each."
            )
    return covariates


def complete_rows(covariates: Sequence[Covariate], n_rows: int) -> Bools:
    """Say of each tree whether all its covariates are known.

    Only such trees can be adjusted. Among those of an unknown site, the site still follows the
    label, and would pass for a finding.
    """
    complete = np.ones(n_rows, bool)
    for covariate in covariates:
        if n_rows and covariate.missing.all():
            raise UsageError(f"{covariate.name!r} has no values. Fill it in, or leave it out.")
        complete &= ~covariate.missing
    return complete


def regressors(covariates: Sequence[Covariate], subjects: Ints) -> Floats:
    """Return (trees, k) columns that span the covariates' effects, the constant first.

    Numbers get curves, since a straight line would leave a bent trend to pass for a finding.
    """
    n_numbers = max(sum(not covariate.levels for covariate in covariates), 1)
    affordable = len(np.unique(subjects)) // (SUBJECTS_PER_TERM * n_numbers)
    n_terms = min(max(affordable, 1), MAX_TERMS)
    return np.column_stack([np.ones(len(subjects)), *(each.curve(n_terms) for each in covariates)])


def matched_sets(covariates: Sequence[Covariate], subjects: Ints) -> Ints:
    """Number the trees so that subjects of equal categories and close numbers share a number."""
    _, first, subject = np.unique(subjects, return_index=True, return_inverse=True)
    keys, numbers = [np.zeros(len(first), np.int64)], []
    for covariate in covariates:
        values = covariate.values
        if covariate.levels:
            has_several = np.bincount(subject, values != values[first][subject]) > 0
            keys.append(np.where(has_several, -1, values[first]))
        else:
            filled = np.nan_to_num(values, nan=-np.inf)
            numbers.append(np.bincount(subject, filled) / np.bincount(subject))
    sets = codes_of(list(zip(*keys, strict=True)))
    waiting = [(np.flatnonzero(sets == code), 0) for code in np.unique(sets)] if numbers else []
    n_sets = int(sets.max()) + 1
    while waiting:
        members, depth = waiting.pop()
        if len(members) >= 2 * MIN_BLOCK:
            values = numbers[depth % len(numbers)][members]
            lower, upper = np.array_split(members[np.argsort(values, kind="stable")], 2)
            sets[upper], n_sets = n_sets, n_sets + 1
            waiting += [(lower, depth + 1), (upper, depth + 1)]
    return sets[subject]


def orthonormal(columns: Floats) -> Floats:
    """Return an orthonormal basis of what the columns span."""
    basis, sizes, _ = np.linalg.svd(columns, full_matrices=False)
    return basis[:, sizes > 1e-9 * sizes.max(initial=0)]
