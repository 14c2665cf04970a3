"""A library as a source of trees."""

from dataclasses import replace
from pathlib import Path

from ramiform.library.snapshot import Snapshot
from ramiform.sources.cohorts import in_one_unit
from ramiform.sources.roles import in_one_spelling, with_columns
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
    as_added = [
        f"{role}s as added" if any(getattr(c, role) for c in cohort.cases) else f"no {role}s"
        for role, wanted in (("label", label), ("subject", subject))
        if wanted is None
    ]
    cohort = replace(cohort, notes=("; ".join([f"{path}: a library", *as_added]) + ".",))
    cohort = in_one_spelling(with_columns(cohort, label, subject), label, subject)
    return in_one_unit(cohort, snapshot.units()) if one_unit else cohort
