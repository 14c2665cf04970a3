"""How well do two or more tracings of the same cases agree?"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from itertools import combinations, product
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import polars as pl

from ramiform.describe.measures.morphometry import measure_table
from ramiform.display import table_of
from ramiform.errors import UsageError
from ramiform.evaluate.raters import (
    Agreement,
    branch_rows,
    case_keys,
    match_tracings,
    measure_agreement,
    unpadded,
)
from ramiform.evaluate.target import class_order
from ramiform.files import OutputFolder
from ramiform.runner import Runner
from ramiform.sheets.cells import column
from ramiform.sheets.names import unified
from ramiform.tree.cohort import Cohort
from ramiform.tree.cuts import Cut, cut_cohort, usual_unit
from ramiform.tree.tree import Tree
from ramiform.wording import counted, listed
from ramiform.workflows.outputs import input_files
from ramiform.workflows.sources import Source, joined, open_source, with_trees

MAX_RATERS = 12  # every two are compared
MAIN_FILES = ("report.html", "results.json")


def agree(
    *sources: Source,
    out: str | Path | None = None,
    rater: str | None = None,
    case: str | None = None,
    cut: Cut | None = None,
    overwrite: bool = False,
    runner: Runner | None = None,
) -> Agreement:
    """Compare tracings of the same cases: ICCs, limits of agreement and matched branches.

    Parameters
    ----------
    *sources
        One source for each rater; or a single sheet, with ``rater`` and ``case``.
    out
        The folder for the report and its tables. Without it, nothing is written.
    rater
        The column that says whose tracing each row is.
    case
        The column that says which case each row is. By default cases go by their file names.
    cut
        The part of each tree to compare, such as the branches above a calibre.
    overwrite
        Replace files in ``out`` that this function did not write.
    runner
        Where the work runs, and who hears of its progress.

    Returns
    -------
    Agreement
        Only the cases that every rater has are in it; the notes name the others.
    """
    if (len(sources) == 1) != (rater is not None) or not sources:
        raise UsageError("Give a source for each of two or more raters, or one sheet with --rater.")
    runner = runner or Runner()
    output = None if out is None else OutputFolder(Path(out), "agree", overwrite=overwrite)
    inputs = [path for source in sources for path in input_files(source)]
    if output is not None:
        output.check(MAIN_FILES, inputs)

    opened = [open_source(s, label="none", subject="none", runner=runner) for s in sources]
    unit = usual_unit(opened[0])
    names = _source_names(sources)
    opened = [
        with_trees(cut_cohort(own, cut, unit), n) for n, own in zip(names, opened, strict=True)
    ]
    cohort = reduce(joined, opened)
    owners: list[str | None] = [n for n, own in zip(names, opened, strict=True) for _ in own.cases]
    if rater is not None:
        owners = unified(column(cohort.cases, rater))
    raters, cases, cohort = _complete_cases(cohort, owners, case)

    table = measure_table(cohort.trees, runner=runner)
    names_of_rows = zip(product(cases, raters), cohort.cases, strict=True)
    values = table_of([{"case": c, "rater": r, "file": own.name} for (c, r), own in names_of_rows])
    matches = _matches(cohort, cases, raters, runner)
    result = Agreement(
        raters, *measure_agreement(table, raters), values.hstack(table), *matches, cohort
    )
    if output is not None:
        from ramiform.report.agreement import write_agreement

        write_agreement(result, output, inputs)
    return result


def _source_names(sources: Sequence[Source]) -> list[str]:
    """Name the raters by the nearest part of their paths that tells them apart, or by letters."""
    paths = [Path(fspath(s)).absolute().parts for s in sources if isinstance(s, str | PathLike)]
    if len(paths) == len(sources):
        for back in range(1, min(map(len, paths)) + 1):
            if len(set(names := [parts[-back] for parts in paths])) == len(sources):
                return names
    return [chr(ord("A") + number) for number in range(len(sources))]


def _complete_cases(
    cohort: Cohort, owners: Sequence[str | None], case: str | None
) -> tuple[tuple[str, ...], list[str], Cohort]:
    """Return the raters, the cases that all have, and their trees, case by case."""
    raters = tuple(dict.fromkeys(owner for owner in owners if owner is not None))
    if not 2 <= len(raters) <= MAX_RATERS:
        raise UsageError(f"Agreement takes 2 to {MAX_RATERS} raters, and there are {len(raters)}.")
    rows = [[i for i, owner in enumerate(owners) if owner == name] for name in raters]
    keys: list[list[Any]]
    if case is None:
        keys = case_keys([[cohort.cases[i] for i in own] for own in rows])
    else:
        cells = unified(column(cohort.cases, case))
        keys = unpadded([[cells[i] for i in own] for own in rows])
    places = []
    for name, own_keys, own_rows in zip(raters, keys, rows, strict=True):
        if twice := [key for key, n in Counter(own_keys).items() if n > 1 and key is not None]:
            raise UsageError(
                f"{name} has several tracings of {listed(twice)}. Keep one, or name a column that "
                "tells the cases apart with --case."
            )
        places.append(dict(zip(own_keys, own_rows, strict=True)))
    shared = (key for key in places[0] if key is not None and all(key in own for own in places))
    cases = sorted(shared, key=class_order)
    if not cases:
        examples = listed([cohort.cases[own[0]].name for own in rows])
        raise UsageError(
            f"No case was traced by every rater: their first files are {examples}. Give the files "
            "of one case the same name, or name a column of cases with --case."
        )
    used = [own[key] for key in cases for own in places]
    notes = cohort.notes
    if left := [cohort.cases[i].name for i in sorted(set(range(len(cohort))) - set(used))]:
        note = f"Left out {counted(len(left), 'tracing')} without a partner from every rater"
        notes = (*notes, f"{note}: {listed(left, limit=15)}.")
    return raters, cases, replace(cohort.subset(used), notes=notes)


def _matches(
    cohort: Cohort, cases: Sequence[str], raters: Sequence[str], runner: Runner
) -> tuple[pl.DataFrame, pl.DataFrame]:
    k = len(raters)
    pairs = [(c, a, b) for c in range(len(cases)) for a, b in combinations(range(k), 2)]
    tasks = ((cohort.trees[c * k + a], cohort.trees[c * k + b]) for c, a, b in pairs)
    done = runner.map(_match, tasks, "Matching branches", len(pairs))
    rows, branches = [], []
    for (c, a, b), (row, table) in zip(pairs, done, strict=True):
        names = {"case": cases[c], "first": raters[a], "second": raters[b]}
        rows.append(names | row)
        if table is not None:
            branches.append(table_of([names]).join(table, how="cross", maintain_order="right"))
    summary = table_of(rows, "case", "first", "second", "matched_share")
    return summary, pl.concat(branches or [table_of([], "case")])


def _match(trees: tuple[Tree, Tree]) -> tuple[dict[str, Any], pl.DataFrame | None]:
    row, matching = match_tracings(*trees)
    return row, None if matching is None else branch_rows(matching)
