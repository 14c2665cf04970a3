"""Open whatever the user calls a source as a cohort."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial, reduce
from itertools import chain, groupby
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from ramiform.errors import InputError, UsageError
from ramiform.library.layout import is_library
from ramiform.runner import Runner
from ramiform.sheets.cells import unified
from ramiform.sources.amendments import Originals
from ramiform.sources.cohorts import read_cohort
from ramiform.sources.entries import Entry, Reading, read_entry
from ramiform.sources.series import kind_of
from ramiform.tree.cohort import Case, Cohort
from ramiform.tree.store import TreeStore
from ramiform.tree.tree import Tree
from ramiform.tree.units import unit_factor

Source = str | PathLike[str] | Cohort | Tree | Sequence[str | PathLike[str]] | Sequence[Tree]


def open_source(
    source: Source,
    *,
    label: str | None = None,
    subject: str | None = None,
    runner: Runner | None = None,
    one_unit: bool = True,
    originals: bool = False,
) -> Cohort:
    """Read tree files, images, folders, archives, sheets and libraries; pass a cohort through.

    label, subject: the columns to use, or "none". By default they are found by their usual names.
    one_unit: convert all trees to the commonest unit, as anything that pools them needs.
    """
    if isinstance(source, Cohort):
        return source
    given: list[Any] = [source] if isinstance(source, str | PathLike | Tree) else list(source)
    if all(isinstance(item, Tree) for item in given):
        return cohort_of(given)
    if originals:
        given = [Originals(fspath(path)) for path in given]
    options: dict[str, Any] = {"label": label, "subject": subject, "one_unit": one_unit}
    cohorts = []
    for stored, paths in groupby(map(fspath, given), is_library):
        if stored:
            from ramiform.library.source import read_library

            cohorts += [read_library(path, **options) for path in paths]
        else:
            cohorts.append(read_cohort(paths, runner=runner, reader=read_input, **options))
    return reduce(partial(joined, one_unit=one_unit), cohorts)


def read_input(entry: Entry) -> Reading:
    """Like ``read_entry``, but an image is traced with the defaults and its row's root."""
    if kind_of(entry) is None:
        return read_entry(entry)
    from ramiform.workflows.trace.case import read_traced

    return read_traced(entry)


def cohort_of(
    trees: Iterable[Tree],
    labels: Iterable[object] | None = None,
    subjects: Iterable[object] | None = None,
    names: Iterable[str] | None = None,
) -> Cohort:
    """Return a cohort of trees in memory. Without names they are "tree 1", "tree 2" and so on."""
    trees = list(trees)

    def texts(values: Iterable[object] | None, what: str) -> list[str | None]:
        given = [None] * len(trees) if values is None else list(values)
        if len(given) != len(trees):
            raise UsageError(f"There are {len(trees)} trees but {len(given)} {what}.")
        return [None if value is None or value != value else str(value) for value in given]

    columns = texts(names, "names"), unified(texts(labels, "labels")), texts(subjects, "subjects")
    cases = [
        Case(name or f"tree {number}", label=label, subject=subject)
        for number, (name, label, subject) in enumerate(zip(*columns, strict=True), 1)
    ]
    return Cohort(trees, cases)


def joined(first: Cohort, second: Cohort, *, one_unit: bool = True) -> Cohort:
    """Return one cohort after the other, the second converted to the first one's unit."""
    units = Counter(tree.unit for tree in first.trees if tree.unit is not None)
    unit = units.most_common(1)[0][0] if units and one_unit else None
    trees = TreeStore()
    cases = [*first.cases, *second.cases]
    for tree, case in zip(chain(first.trees, second.trees), cases, strict=True):
        factor = 1.0 if unit is None or tree.unit in (None, unit) else unit_factor(tree.unit, unit)
        if factor is None:
            raise InputError(
                f"its unit is {tree.unit}, which cannot be pooled with the first source's {unit}",
                "calibrate the images that are in pixels",
                case.file,
            )
        trees.append(tree if factor == 1 else tree.scaled(factor, unit))
    return replace(
        first,
        trees=trees,
        cases=cases,
        log=[*first.log, *second.log],
        notes=tuple(dict.fromkeys(first.notes + second.notes)),
        skipped=[*first.skipped, *second.skipped],
        excluded={**first.excluded, **second.excluded},
    )


def source_name(source: Source) -> str:
    """Return what to call a source in a report: no folder above its own, as reports get shared."""
    if isinstance(source, str | PathLike):
        path = Path(source).absolute()
        return path.resolve().name if path.is_dir() else f"{path.parent.name}/{path.name}"
    return "the given trees"
