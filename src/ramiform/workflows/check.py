"""What becomes of each input."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, get_args

from ramiform.display import Tabular, table_of
from ramiform.runner import Runner
from ramiform.sources.cohorts import in_one_unit
from ramiform.sources.log import label_rows, log_rows, totals
from ramiform.tree.cohort import InputRecord, Status
from ramiform.tree.cuts import Cut
from ramiform.wording import listed
from ramiform.workflows.sources import Source, open_source

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True, repr=False)
class InputReport(Tabular):
    """What :func:`check_inputs` found, as plain rows.

    Attributes
    ----------
    inputs
        A row for each input, which was read, repaired or refused.
    labels, total
        The counts and lengths for each label, and for all inputs.
    notes, skipped, excluded
        As in :class:`Cohort`.
    """

    inputs: list[dict[str, Any]]
    labels: list[dict[str, Any]]
    total: dict[str, Any]
    notes: list[str]
    skipped: list[str]
    excluded: dict[str, str]

    def __repr__(self) -> str:
        counts = (f"{self.total[status]:,} {status}" for status in get_args(Status))
        return f"<InputReport: {', '.join(counts)}>"

    def to_table(self) -> "pl.DataFrame":
        """Return a row for each input."""
        return table_of(self.inputs, "file", "label", "status")


def check_inputs(
    source: Source,
    *,
    label: str | None = None,
    subject: str | None = None,
    cut: Cut | None = None,
    runner: Runner | None = None,
) -> InputReport:
    """Read a source, and report on every input.

    Parameters
    ----------
    source
        Anything that :func:`open_source` takes.
    label, subject
        The columns to use, or "none". By default they are found by their usual names.
    cut
        The part of each tree to keep, as other commands would.
    runner
        Where the work runs, and who hears of its progress.

    Returns
    -------
    InputReport
        Lengths are in one unit, where they can be converted.
    """
    cohort = open_source(
        source, label=label, subject=subject, cut=cut, runner=runner, one_unit=False
    )
    if not cohort.log:  # trees that came from no file
        lengths = (tree.edge_lengths() for tree in cohort)
        records = [
            InputRecord(case.name, "read", 1, case.label, length=0 if own is None else own.sum())
            for case, own in zip(cohort.cases, lengths, strict=True)
        ]
        cohort = replace(cohort, log=records)
    notes: list[str] = []
    if sum(record.n_trees for record in cohort.log) == len(cohort):
        pooled = in_one_unit(cohort, [tree.unit for tree in cohort.trees])
        apart = [
            a.file for a, b in zip(cohort.log, pooled.log, strict=True) if b.error and not a.error
        ]
        if apart:
            notes.append(
                "Some trees are in pixels and some are not, so lengths are each in their own unit. "
                f"A study of them all would refuse {listed(apart)}."
            )
        else:
            cohort = pooled
    log = cohort.log
    return InputReport(
        log_rows(log),
        label_rows(log),
        totals(log),
        [*cohort.notes, *notes],
        list(cohort.skipped),
        dict(cohort.excluded),
    )
