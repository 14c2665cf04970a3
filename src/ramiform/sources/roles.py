"""The labels and subjects of a whole cohort: taken from its columns, and spelled in one way."""

from dataclasses import replace

from ramiform.errors import UsageError
from ramiform.sheets.cells import cells_of, find_column, heading_of, need_column
from ramiform.sheets.names import ColumnChoice, read_names
from ramiform.sheets.subjects import alike_subjects_note
from ramiform.tree.cohort import Cohort


def with_columns(cohort: Cohort, label: str | None, subject: str | None) -> Cohort:
    """Return the cohort with its labels and subjects from the named columns, or from "none".

    A role for which no column is named stays as it is.
    """
    for role, wanted in (("label", label), ("subject", subject)):
        if wanted is None or not len(cohort):
            continue
        if wanted.lower() == "none":
            if any(getattr(case, role) for case in cohort.cases):
                cohort = _assigned(cohort, role, [None] * len(cohort), [f"Using no {role}s."])
            continue
        headings = list({name: None for case in cohort.cases for name in case.columns})
        own = [getattr(case, role) for case in cohort.cases]
        # Trees from Python have labels and subjects, but no sheet that holds them.
        if any(own) and find_column([role], wanted) and not find_column(headings, wanted):
            cohort = _respelled(cohort, role, wanted)
            continue
        heading = need_column(headings, wanted)
        cells = cells_of(cohort.cases, heading)
        names = read_names(cells, role, wanted, heading)
        values = [names.of[cell] for cell in cells]
        if not any(values):
            raise no_such_column(role, wanted)
        notes = [f"Using the {role}s in column {heading!r}.", *names.notes]
        if role == "subject":
            notes += alike_subjects_note(values, wanted, heading)
        cohort = _assigned(cohort, role, values, notes)
    return cohort


def in_one_spelling(cohort: Cohort, label: str | None, subject: str | None) -> Cohort:
    """Spell alike the names that came from several sheets, folders or adds to a library.

    label, subject: what the user asked for, which may overrule that.
    """
    return _respelled(_respelled(cohort, "label", label), "subject", subject)


def no_such_column(role: str, wanted: str) -> UsageError:
    choice = ColumnChoice.parse(wanted)
    remedy = (
        "Check the names after the colon." if choice.names else "Give a sheet with that column."
    )
    return UsageError(f"No tree has a {role} in a column {wanted!r}. {remedy}")


def _respelled(cohort: Cohort, role: str, wanted: str | None) -> Cohort:
    own = [getattr(case, role) for case in cohort.cases]
    heading = heading_of(cohort.cases, role, wanted)
    names = read_names(own, role, wanted, heading, are_names=True)
    values, notes = [names.of[name] for name in own], names.notes
    if role == "subject":
        notes = notes + alike_subjects_note(values, wanted, heading or "COLUMN")
    return _assigned(cohort, role, values, notes)


def _assigned(cohort: Cohort, role: str, values: list[str | None], notes: list[str]) -> Cohort:
    cohort = replace(cohort, notes=tuple(dict.fromkeys([*cohort.notes, *notes])))
    if all(getattr(case, role) == value for case, value in zip(cohort.cases, values, strict=True)):
        return cohort
    cases = [
        replace(case, label=value) if role == "label" else replace(case, subject=value)
        for case, value in zip(cohort.cases, values, strict=True)
    ]
    # A refused input has no case, so its label follows the cases that had the same one.
    by_file = {case.file: case.label for case in reversed(cases)}
    by_label: dict[str | None, str | None] = {}
    for old, new in zip(cohort.labels, (case.label for case in cases), strict=True):
        by_label[old] = new if by_label.get(old, new) == new else None
    log = [
        replace(record, label=by_file.get(record.file, by_label.get(record.label, record.label)))
        for record in cohort.log
    ]
    return replace(cohort, cases=cases, log=log)
