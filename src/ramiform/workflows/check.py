"""What becomes of each input."""

from dataclasses import dataclass
from typing import Any

from ramiform.runner import Runner
from ramiform.sources.cohorts import in_one_unit
from ramiform.sources.log import label_rows, log_rows, totals
from ramiform.wording import listed
from ramiform.workflows.sources import Source, open_source


@dataclass(frozen=True)
class InputReport:
    """Plain rows, ready for a data frame.

    inputs: a row for each input, which was read, repaired or refused.
    labels, total: the counts and lengths for each label, and for all inputs.
    skipped: files in folders and archives that were not taken for inputs.
    """

    inputs: list[dict[str, Any]]
    labels: list[dict[str, Any]]
    total: dict[str, Any]
    notes: list[str]
    skipped: list[str]


def check_inputs(
    source: Source,
    *,
    label: str | None = None,
    subject: str | None = None,
    runner: Runner | None = None,
) -> InputReport:
    """Read a source, and report on every input. Lengths are in one unit where that can be."""
    cohort = open_source(source, label=label, subject=subject, runner=runner, one_unit=False)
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
        log_rows(log), label_rows(log), totals(log), [*cohort.notes, *notes], list(cohort.skipped)
    )
