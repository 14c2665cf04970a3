"""Which of a tree's measures a study compares, and the comparison."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from ramiform.describe.measures.catalogue import Measure, find_measure
from ramiform.evaluate.covariates import Covariate
from ramiform.evaluate.groups import GroupComparison, compare_groups
from ramiform.evaluate.significance import ALPHA
from ramiform.tree.tree import Floats


@dataclass(frozen=True, eq=False)
class MeasureTests:
    """The table from ``measure_table``, the columns that were compared, and their tests.

    units: those that the trees state. mixed_scales: whether the lengths were left out.
    """

    table: pl.DataFrame
    compared: dict[str, Measure]
    comparison: GroupComparison
    units: list[str]
    mixed_scales: bool

    @property
    def n_tested(self) -> int:
        return self.comparison.tests["measure"].n_unique()

    def found(self, term: str | None = None) -> list[str]:
        """Return the measures that pass Holm's correction, for the target or a factor's term."""
        tests = self.comparison.tests
        if term is not None:
            tests = self.comparison.factor_tests
            tests = tests.filter(term=term) if tests.height else tests
        passed = tests.filter(pl.col("p_holm") < ALPHA)
        return passed["measure"].unique(maintain_order=True).to_list()

    def detectable_effect(self) -> float | None:
        """Return the median over tests of the effect that would be found four times in five."""
        tests = self.comparison.tests
        return tests.select(pl.median("detectable_effect")).item() if tests.height else None


def compare_measures(
    table: pl.DataFrame,
    target: Sequence[Any] | Floats,
    subjects: Sequence[str | None] | None = None,
    *,
    covariates: Sequence[Covariate] = (),
    factor: Covariate | None = None,
    mixed_scales: bool = False,
    pose: bool = False,
) -> MeasureTests:
    """Compare the measures of anatomy.

    mixed_scales: some trees seem to be in another unit, though they do not say so.
    pose: also compare the measures that change when a tree is turned.
    """
    units = table["unit"].drop_nulls().unique().sort().to_list()
    mixed_scales = mixed_scales or len(units) > 1
    entries = {column: find_measure(column) for column in table.columns}
    compared = {
        column: entry
        for column, entry in entries.items()
        if entry is not None and entry.compared
        if not (mixed_scales and entry.needs_unit)
        if pose or not entry.needs_pose
    }
    comparison = compare_groups(
        table.select(list(compared)), target, subjects, covariates=covariates, factor=factor
    )
    return MeasureTests(table, compared, comparison, units, mixed_scales)
