"""Open whatever the user calls a source as a cohort."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial, reduce
from itertools import chain, groupby
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from ramiform.errors import InputError, UsageError
from ramiform.library.layout import is_library
from ramiform.runner import Runner
from ramiform.sheets.cells import choose_column
from ramiform.sheets.read import Sheet, as_cell, frame_columns, is_frame, sheet_of
from ramiform.sources.annotations import ROLES
from ramiform.sources.cohorts import read_cohort
from ramiform.sources.entries import Entry, Reading, read_entry
from ramiform.sources.listing import list_source
from ramiform.sources.roles import in_one_spelling, with_columns
from ramiform.sources.series import kind_of
from ramiform.tree.cohort import Case, Cohort
from ramiform.tree.cuts import Cut, cut_cohort
from ramiform.tree.store import TreeStore
from ramiform.tree.tree import Tree, check_tree
from ramiform.tree.units import unit_factor

if TYPE_CHECKING:
    from ramiform.workflows.trace.options import TraceOptions


class DataFrame(Protocol):
    """A pandas or Polars table."""

    @property
    def dtypes(self) -> Any: ...


OneSource = str | PathLike[str] | Cohort | Tree | DataFrame
Source = OneSource | Sequence[OneSource]


def open_source(
    source: Source,
    *,
    label: str | None = None,
    subject: str | None = None,
    runner: Runner | None = None,
    one_unit: bool = True,
    originals: bool = False,
    cut: Cut | None = None,
) -> Cohort:
    """Read any source of trees as a cohort. Every function that takes a source calls this.

    A bad input raises nothing: it is refused in the cohort's log, and the rest is read.

    Parameters
    ----------
    source
        The path of a tree file, an image, a folder, an archive, a sheet or a library; a
        pandas or Polars table with a ``file`` column or a column of trees; a tree; a cohort;
        or a list of these. A table names its files from the working folder.
    label, subject
        The columns to use, or "none". By default they are found by their usual names, and a
        cohort keeps its own. "COLUMN:exact" takes every cell as it is typed, and
        "COLUMN:AA,Aa,aa" lists the classes.
    runner
        Where the work runs, and who hears of its progress.
    one_unit
        Convert all trees to the commonest unit, as anything that pools them needs.
    originals
        Read the files alone. By default a folder is read as its workbench shows it, with its
        corrections, typed labels and subjects, and without its excluded cases.
    cut
        Keep only a part of each tree.

    Returns
    -------
    Cohort
        The trees, their cases, and the log of reading them.

    Examples
    --------
    >>> import polars as pl
    >>> ramiform.write_tree(ramiform.Tree([-1, 0, 0]), "fork.nwk")
    >>> ramiform.open_source(pl.DataFrame({"file": ["fork.nwk"], "group": ["control"]})).labels
    ['control']
    """
    options: dict[str, Any] = {"label": label, "subject": subject, "one_unit": one_unit}
    cohorts: list[Cohort] = []
    for kind, run in groupby(sources_in(source, label, subject), _kind_of_source):
        items = list(run)
        if kind == "cohort":
            cohorts += items
        elif kind == "library":
            from ramiform.library.source import read_library

            cohorts += [read_library(path, **options) for path in items]
        else:
            cohorts.append(
                read_cohort(
                    items, runner=runner, reader=InputReader(items), originals=originals, **options
                )
            )
    cohort = reduce(partial(joined, one_unit=one_unit), cohorts)
    return cut_cohort(in_one_spelling(cohort, label, subject) if cohorts[1:] else cohort, cut)


def sources_in(source: Source, label: str | None = None, subject: str | None = None) -> list[Any]:
    """Return what a source is made of: paths, sheets, and cohorts for trees in memory."""
    is_one = isinstance(source, str | PathLike | Tree | Cohort | Mapping) or is_frame(source)
    given: list[Any] = list(source) if isinstance(source, Iterable) and not is_one else [source]
    if all(isinstance(item, Tree) for item in given):
        return [with_columns(cohort_of(given), label, subject)]
    return [_plain_source(item, label, subject) for item in given]


def _plain_source(item: Any, label: str | None, subject: str | None) -> str | Sheet | Cohort:
    if isinstance(item, Cohort):
        return with_columns(item, label, subject)
    if isinstance(item, str | PathLike):
        return fspath(item)
    if isinstance(item, Tree):
        return with_columns(cohort_of([item]), label, subject)
    if not is_frame(item):
        if hasattr(item, "tree"):
            check_tree(item)
        raise UsageError(
            f"A {type(item).__name__} is no source of trees. Give a path, a tree, a cohort, a "
            "table with a 'file' column, or a list of these."
        )
    columns = frame_columns(item)
    held = [name for name, values in columns.items() if values and isinstance(values[0], Tree)]
    if not held:
        return sheet_of(columns)
    trees = columns.pop(held[0])
    if not all(isinstance(tree, Tree) for tree in trees):
        raise UsageError(f"The column {held[0]!r} must hold a tree in every row.")
    columns.setdefault("file", [f"tree {number}" for number in range(1, len(trees) + 1)])
    return _with_rows(trees, sheet_of(columns), label, subject)


def _with_rows(trees: list[Tree], sheet: Sheet, label: str | None, subject: str | None) -> Cohort:
    """Return the cohort of a table that holds its trees."""
    headings = [
        choose_column(sheet.columns, *asked) for asked in zip(ROLES, (label, subject), strict=True)
    ]
    cohort = cohort_of(trees, names=[row.get(sheet.file_column, "") for row in sheet.rows])
    cases = [replace(case, columns=row) for case, row in zip(cohort.cases, sheet.rows, strict=True)]
    return with_columns(replace(cohort, cases=cases), label or headings[0], subject or headings[1])


def _kind_of_source(item: str | Sheet | Cohort) -> str:
    if isinstance(item, Cohort):
        return "cohort"
    return "library" if isinstance(item, str) and is_library(item) else "files"


class InputReader:
    """Reads entries like ``read_entry``, but traces an image as `trace` would in these sources."""

    def __init__(self, sources: Sequence[str | Sheet] = ()) -> None:
        self.sources = sources

    def __call__(self, entry: Entry) -> Reading:
        if kind_of(entry) is None:
            return read_entry(entry)
        from ramiform.workflows.trace.case import read_traced

        return read_traced(entry, self._options)

    @cached_property
    def _options(self) -> "TraceOptions":
        from ramiform.workflows.trace.options import TraceOptions
        from ramiform.workflows.trace.views import shared_views

        listings = (list_source(one, label="none", subject="none") for one in self.sources)
        return TraceOptions(views=shared_views(chain.from_iterable(x.entries for x in listings)))


def cohort_of(
    trees: Iterable[Tree],
    labels: Iterable[object] | None = None,
    subjects: Iterable[object] | None = None,
    names: Iterable[str] | None = None,
) -> Cohort:
    """Return a cohort of trees that are in memory.

    Parameters
    ----------
    trees
        The trees.
    labels, subjects
        A value for each tree, which is kept as text; None or NaN where it is missing.
    names
        A name for each tree. By default they are "tree 1", "tree 2" and so on.

    Returns
    -------
    Cohort
        Its log is empty.
    """
    trees = [trees] if isinstance(trees, Tree) else list(trees)
    for tree in trees:
        check_tree(tree)

    def texts(values: Iterable[object] | None, what: str) -> list[str | None]:
        given = [None] * len(trees) if values is None else list(values)
        if len(given) != len(trees):
            raise UsageError(f"There are {len(trees)} trees but {len(given)} {what}.")
        return [as_cell(value) or None for value in given]

    columns = texts(names, "names"), texts(labels, "labels"), texts(subjects, "subjects")
    cases = [
        Case(name or f"tree {number}", label=label, subject=subject)
        for number, (name, label, subject) in enumerate(zip(*columns, strict=True), 1)
    ]
    return in_one_spelling(Cohort(trees, cases), None, None)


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
        sheets=[*first.sheets, *second.sheets],
        skipped=[*first.skipped, *second.skipped],
        excluded={**first.excluded, **second.excluded},
        excluded_origins=[*first.excluded_origins, *second.excluded_origins],
    )


def with_trees(cohort: Cohort, name: str) -> Cohort:
    """Return the cohort, or refuse the source of that name if none of its trees could be read."""
    if not len(cohort):
        first = f" The first refusal: {cohort.refused[0].error}" if cohort.refused else ""
        remedy = f"run `ramiform check` on it to see why.{first}".removesuffix(".")
        raise InputError("no tree could be read", remedy, name)
    return cohort


def source_name(source: Source) -> str:
    """Return what to call a source in a report: no folder above its own, as reports get shared."""
    if isinstance(source, str | PathLike):
        path = Path(source).absolute()
        return path.resolve().name if path.is_dir() else f"{path.parent.name}/{path.name}"
    return "the given trees"
