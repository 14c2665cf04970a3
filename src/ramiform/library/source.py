"""A library as a source of trees."""

from dataclasses import replace
from pathlib import Path

from ramiform.library.snapshot import Snapshot
from ramiform.sheets.cells import column, need_column, unified
from ramiform.sources.cohorts import in_one_unit
from ramiform.tree.cohort import Cohort


def read_library(
    path: str | Path, *, label: str | None = None, subject: str | None = None, one_unit: bool = True
) -> Cohort:
    """Return a library's trees as a cohort, which reads each from disk when it is needed.

    label, subject: columns to use in place of those that the trees were added with, or "none".
    one_unit: convert trees to the commonest unit, and refuse those that cannot be converted.
    """
    snapshot = Snapshot.open(Path(path))
    cohort = snapshot.cohort()
    labels, said_label = _role(cohort, "label", label)
    subjects, said_subject = _role(cohort, "subject", subject)
    cases = [
        case if (case.label, case.subject) == own else replace(case, label=own[0], subject=own[1])
        for case, own in zip(cohort.cases, zip(labels, subjects, strict=True), strict=True)
    ]
    log, first = [], 0
    for record in cohort.log:
        log.append(
            record if record.label == labels[first] else replace(record, label=labels[first])
        )
        first += record.n_trees
    notes = (f"{path}: a library; {said_label}; {said_subject}.",)
    cohort = Cohort(cohort.trees, cases, log, notes)
    return in_one_unit(cohort, snapshot.units()) if one_unit else cohort


def _role(cohort: Cohort, role: str, wanted: str | None) -> tuple[list[str | None], str]:
    """Return each case's label or subject, in one spelling, and where they come from."""
    if wanted is None:
        names = [getattr(case, role) for case in cohort.cases]
        return unified(names), f"{role}s as added" if any(names) else f"no {role}s"
    if wanted.lower() == "none":
        return [None] * len(cohort), f"no {role}s"
    headings = dict.fromkeys(name for case in cohort.cases for name in case.columns)
    heading = wanted if wanted in headings else need_column(headings, wanted)
    return unified(column(cohort.cases, wanted)), f"{role}s from column {heading!r}"
