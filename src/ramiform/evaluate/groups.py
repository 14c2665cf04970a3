"""Compare groups of trees on many measures, with the subject as the unit of analysis."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.stats import false_discovery_control

from ramiform.display import Tabular
from ramiform.errors import UsageError
from ramiform.evaluate.covariates import Covariate, complete_rows, covariates_of, is_missing
from ramiform.evaluate.effects import (
    MIN_SUBJECTS,
    Statistics,
    correlation,
    difference,
    within_correlation,
)
from ramiform.evaluate.folds import group_means
from ramiform.evaluate.permutation import holm
from ramiform.evaluate.target import class_order
from ramiform.evaluate.terms import MAX_PAIRWISE_CLASSES, REST, Regression
from ramiform.tree.tree import Bools, Floats, Ints
from ramiform.wording import listed

Pairing = Literal["between", "paired", "mixed", "correlation", "within"]


@dataclass(frozen=True, eq=False, repr=False)
class GroupComparison(Tabular):
    """The tests of all measures, and the subject means on which they rest.

    Attributes
    ----------
    tests
        One row for each measure and contrast that could be tested, by rising p.
    means
        ``subject``, ``target``, ``n_trees`` and the measures, for each subject and class. For a
        numeric target, one row for each subject, or each of its values if ``design`` is "within".
    design
        How subjects relate to the target, which decides the test.
    too_small
        The classes that have too few subjects to be tested.
    adjusted_for
        The covariates, and then the second factor.
    factor_tests
        One row for each measure and contrast of the second factor and of the interaction.
    """

    tests: pl.DataFrame
    means: pl.DataFrame
    design: Pairing
    too_small: tuple[str, ...] = ()
    adjusted_for: tuple[str, ...] = ()
    factor_tests: pl.DataFrame = field(default_factory=lambda: _corrected([], []))

    def to_table(self) -> pl.DataFrame:
        """Return ``tests``."""
        return self.tests

    def __repr__(self) -> str:
        passed = int((self.tests["p_holm"] < 0.05).sum())
        return f"<GroupComparison of {self.tests.height} tests; {passed} pass Holm's correction>"


def compare_groups(
    measures: Any,
    target: str | Sequence[Any] | Floats,
    subjects: str | Sequence[Any] | None = None,
    *,
    covariates: Any = None,
    factor: str | Sequence[Any] | Covariate | None = None,
) -> GroupComparison:
    """Test every numeric column of a table against a target, with the subject as the unit.

    ``target``, ``subjects``, ``covariates`` and ``factor`` may name columns of the table, which are
    then not tested themselves.

    Parameters
    ----------
    measures
        A Polars or pandas table, or a mapping of names to columns, with a row for each tree.
    target
        Text for classes, or numbers to correlate with. A missing value leaves its tree out.
    subjects
        Trees of one subject are averaged. A tree without one is a subject by itself.
    covariates
        A table or mapping of columns to adjust for, such as ``{"age": ages, "site": sites}``. A
        missing value here, or in ``factor``, leaves its tree out.
    factor
        A second factor, such as the stage or the visit. It is adjusted for, and it and its
        interaction with the target are tested too.

    Returns
    -------
    GroupComparison

    Examples
    --------
    >>> result = ramiform.compare_groups({"length": [1, 2, 3, 7, 8, 9]}, list("aaabbb"))
    >>> result.tests["difference"].to_list()
    [6.0]
    """
    taken_out: list[str] = []  # the columns that describe the design

    def resolved(given: Any) -> Any:
        if not isinstance(given, str):
            return given
        taken_out.append(given)
        return _column(measures, given)

    covariates = [covariates] if isinstance(covariates, str) else covariates
    if isinstance(covariates, list | tuple) and all(isinstance(each, str) for each in covariates):
        covariates = {name: resolved(name) for name in covariates}
    factor_name = factor if isinstance(factor, str) else "factor"
    target, subjects, factor = list(resolved(target)), resolved(subjects), resolved(factor)
    measures = _numeric_columns(measures).drop(taken_out, strict=False)
    subjects = [None] * len(target) if subjects is None else list(subjects)
    if not (len(target) == len(subjects) == measures.height or measures.width == 0):
        raise UsageError("Give one target, and one subject if any, for each row of measures.")
    others = covariates_of(covariates, len(target))
    if factor is not None:
        named = [factor] if isinstance(factor, Covariate) else {factor_name: factor}
        others += covariates_of(named, len(target))
    complete = complete_rows(others, len(target))
    known = [i for i, value in enumerate(target) if complete[i] and not is_missing(value)]
    values = measures.cast(pl.Float64).to_numpy().reshape(len(target), measures.width)[known]
    # Equal but for rounding, as the tortuosity of straight branches is: nothing to test.
    high, low = (f.reduce(values, initial=np.nan) for f in (np.fmax, np.fmin))
    varies = high - low > 1e-9 * np.maximum(abs(high), abs(low))
    names = [name for name, kept in zip(measures.columns, varies, strict=True) if kept]
    values = values[:, varies]

    keys = [f"tree {i + 1}" if is_missing(subjects[i]) else f" {subjects[i]}" for i in known]
    subject_names, subject = np.unique(np.array(keys, str), return_inverse=True)
    levels, level = np.unique(np.array([target[i] for i in known]), return_inverse=True)
    cells, cell = np.unique(subject * len(levels) + level, return_inverse=True)
    cell_subject, cell_level = np.divmod(cells, max(len(levels), 1))

    too_small: tuple[str, ...] = ()
    design: Pairing
    with np.errstate(divide="ignore", invalid="ignore"):
        means, shown, n_trees = group_means(values, cell), levels[cell_level], np.bincount(cell)
        if levels.dtype.kind not in "fiu" or not len(levels):
            large = np.bincount(cell_level) >= MIN_SUBJECTS
            too_small = tuple(map(str, levels[~large]))
            classes_each = np.bincount(cell_subject)
            crossed = (classes_each == len(levels)).all()
            design = "between" if (classes_each == 1).all() else "paired" if crossed else "mixed"
            results = list(_contrasts(values, subject, level, levels, large))
        elif _varies_within(shown.astype(float), cell_subject):
            design = "within"
            results = [within_correlation(means, shown.astype(float), cell_subject)]
        else:
            design = "correlation"
            means, shown = (
                group_means(values, subject),
                group_means(levels[level, None], subject)[:, 0],
            )
            cell_subject, n_trees = np.arange(len(means)), np.bincount(subject)
            results = [correlation(means, shown)]

        by_term: dict[str, list[Statistics]] = {}
        if others and names:
            taken = [covariate.take(np.array(known)) for covariate in others]
            second = None if factor is None else taken.pop()
            regression = Regression(values, subject, _as_covariate(levels, level), taken, second)
            results = list(regression.target_tests())
            for row in regression.factor_tests():
                by_term.setdefault(row["term"][0], []).append(row)

    table = pl.DataFrame(
        {
            "subject": pl.Series(subject_names[cell_subject], dtype=pl.String).str.strip_prefix(
                " "
            ),
            "target": shown,
            "n_trees": n_trees,
        }
        | {name: pl.Series(means[:, k], nan_to_null=True) for k, name in enumerate(names)}
    )
    factor_tests = pl.concat([_corrected(rows, names) for rows in by_term.values() or [[]]])
    adjusted_for = tuple(covariate.name for covariate in others)
    tests = _corrected(results, names)
    return GroupComparison(tests, table, design, too_small, adjusted_for, factor_tests)


def _column(table: Any, name: str) -> list[Any]:
    """Return a column of a Polars or pandas table, or of a mapping."""
    names = list(getattr(table, "columns", table))
    if name not in names:
        choices = listed([str(each) for each in names], limit=10)
        raise UsageError(f"The table has no column {name!r}. It has {choices}.")
    return list(table[name])


def _numeric_columns(table: Any) -> pl.DataFrame:
    """Return the columns of numbers in a Polars or pandas table, or in a mapping."""
    if hasattr(table, "select_dtypes"):  # pandas, whose conversion would need PyArrow
        numbers = table.select_dtypes("number")
        table = {str(name): numbers[name].to_numpy(float, na_value=np.nan) for name in numbers}
    if not isinstance(table, pl.DataFrame):
        table = pl.DataFrame(table, strict=False)
    return table.select(pl.selectors.numeric())


def _as_covariate(levels: NDArray[Any], level: Ints) -> Covariate:
    """Return the target as numbers, or as classes in their natural order."""
    if levels.dtype.kind in "fiu":
        return Covariate("target", levels[level].astype(float))
    order = sorted(range(len(levels)), key=lambda k: class_order(str(levels[k])))
    return Covariate("target", np.argsort(order)[level], tuple(map(str, levels[order])))


def _varies_within(target: Floats, subject: Ints) -> bool:
    """Say whether most of the target's variance lies within subjects, as with repeated visits."""
    within = target - group_means(target[:, None], subject)[subject, 0]
    return bool(within.var() > target.var() / 2 > 0) and bool(np.ptp(target))


def _contrasts(
    values: Floats, subject: Ints, level: Ints, levels: NDArray[Any], large: Bools
) -> Iterator[Statistics]:
    """Compare every two classes or, where there are many, each class with all the others."""

    def side(chosen: Bools) -> Floats:
        return group_means(values[chosen], subject[chosen], int(subject.max()) + 1)

    def named(a: Any, b: Any, results: Statistics) -> Statistics:
        n = values.shape[1]
        return {"group": np.full(n, str(a)), "versus": np.full(n, str(b)), **results}

    tested = sorted(np.flatnonzero(large), key=lambda k: class_order(str(levels[k])))
    if len(tested) <= MAX_PAIRWISE_CLASSES:
        for b, a in combinations(tested, 2):
            yield named(levels[a], levels[b], difference(side(level == a), side(level == b)))
    else:
        for a in tested:
            yield named(levels[a], REST, difference(side(level == a), side(level != a)))


def _corrected(results: list[Statistics], names: list[str]) -> pl.DataFrame:
    """Join the tests, and adjust for their number: Holm's p and Benjamini and Hochberg's q."""
    frames = [pl.DataFrame({"measure": names, **columns}) for columns in results if names]
    empty = pl.DataFrame(schema={"measure": pl.String, "p": pl.Float64})
    tests = pl.concat(frames or [empty]).fill_nan(None).drop_nulls("p")
    # Measures that are the same but for a constant tie, and rounding must not order them.
    tests = tests.sort(pl.col("p").round_sig_figs(8), maintain_order=True)
    p = tests["p"].to_numpy()
    return tests.with_columns(p_holm=pl.Series(holm(p)), q=pl.Series(false_discovery_control(p)))
