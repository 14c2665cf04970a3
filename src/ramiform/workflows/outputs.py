"""Which files a command has read, so that its results never replace them."""

from collections.abc import Iterator
from os import PathLike
from pathlib import Path

from ramiform.sources.own_sheet import OWN_SHEET
from ramiform.tree.cohort import Cohort


def input_files(source: object, cohort: Cohort | None = None) -> Iterator[str | Path]:
    """Yield the paths that a source names and, once it is read as ``cohort``, those behind it."""
    given = source if isinstance(source, list | tuple) else [source]
    paths = [Path(item) for item in given if isinstance(item, str | PathLike)]
    yield from paths
    yield from (path / OWN_SHEET for path in paths)
    if cohort is None:
        return
    yield from {case.origin for case in cohort.cases if case.origin}
    yield from cohort.sheets
    for record in cohort.refused:
        yield record.file
        yield from (path.parent / record.file for path in paths)  # as a sheet spells it
