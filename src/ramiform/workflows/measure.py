"""Measure a source's trees, beside what its sheet says of them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from warnings import warn

import polars as pl

from ramiform.describe.measures.catalogue import CATALOGUE, Per, find_measure
from ramiform.describe.measures.morphometry import branch_tables, check_step, measure_table
from ramiform.errors import UsageError
from ramiform.files import OutputFile
from ramiform.report.measure_files import is_measure_table, save_measures, table_format
from ramiform.runner import Runner
from ramiform.sheets.cells import column, heading_key
from ramiform.sheets.names import name_key, stated, unified
from ramiform.tree.cohort import Case, Cohort
from ramiform.wording import listed
from ramiform.workflows.outputs import input_files
from ramiform.workflows.sources import Source, open_source

# Short enough to survive as a float, and without the leading zero of an identifier.
PLAIN_NUMBER = r"^-?(0|[1-9]\d{0,14})(\.\d+)?$"


def measure_trees(
    source: Source,
    *,
    per: Per = "tree",
    by: str | Sequence[str] = (),
    sholl_step: float | None = None,
    label: str | None = None,
    subject: str | None = None,
    runner: Runner | None = None,
) -> pl.DataFrame:
    """Return a Polars table with a row for each tree, or for each branch.

    The first columns are ``file`` and, where known, ``part``, ``label``, ``subject`` and the rest
    of the sheet's. Refused files raise a warning; pass a ``Cohort`` to see its log instead.

    by: columns, or "label", that make groups. Each row then sums up one measure in one group.
    sholl_step: also count Sholl crossings at the multiples of this radius, in the trees' unit.
    """
    _check(per, by, sholl_step)
    cohort = open_source(source, label=label, subject=subject, runner=runner)
    if cohort is not source and cohort.refused:
        warn("\n".join(f"Refused {record.error}" for record in cohort.refused), stacklevel=2)
    table = pl.concat(_tables(cohort, per, sholl_step, runner))
    return _summary(table, _groups(cohort.cases, by), cohort) if by and len(cohort) else table


def write_measures(
    source: Source,
    out: str | Path,
    *,
    per: Per = "tree",
    by: str | Sequence[str] = (),
    sholl_step: float | None = None,
    label: str | None = None,
    subject: str | None = None,
    overwrite: bool = False,
    runner: Runner | None = None,
) -> Cohort:
    """Save :func:`measure_trees`' table as .csv, .tsv, .xlsx or .parquet, in bounded memory.

    Returns the cohort, whose ``log`` and ``notes`` say what became of each input.
    """
    out = Path(out)
    table_format(out)
    _check(per, by, sholl_step)
    output = OutputFile(out, "measure", overwrite=overwrite, recognise=is_measure_table)
    output.check(input_files(source))
    cohort = open_source(source, label=label, subject=subject, runner=runner)
    if not len(cohort):
        return cohort
    groups = _groups(cohort.cases, by)
    with (
        output.writing(input_files(source, cohort)) as draft,
        TemporaryDirectory(dir=draft.parent) as folder,
    ):
        parts: list[Path] = []
        inconsistent: list[str] = []
        for table in _tables(cohort, per, sholl_step, runner):
            parts.append(Path(folder, f"{len(parts)}.arrow"))
            table.write_ipc(parts[-1], compression="lz4")
            if per == "tree":
                inconsistent += table.filter(positions="inconsistent")["file"].to_list()
        rows = pl.scan_ipc(parts, glob=False)
        save_measures(_summary(rows.collect(), groups, cohort).lazy() if by else rows, draft, per)
    if not inconsistent:
        return cohort
    note = f"Positions contradict the stated lengths, and were not used, in {listed(inconsistent)}."
    return replace(cohort, notes=(*cohort.notes, note))


def _groups(cases: Sequence[Case], by: str | Sequence[str]) -> dict[str, list[str | None]]:
    roles = {"label": [c.label for c in cases], "subject": [c.subject for c in cases]}
    return {
        name: roles[name] if any(roles.get(name, ())) else unified(column(cases, name))
        for name in ([by] if isinstance(by, str) else by)
    }


def _summary(
    table: pl.DataFrame, groups: dict[str, list[str | None]], cohort: Cohort
) -> pl.DataFrame:
    from ramiform.evaluate.summary import summarise_groups  # brings SciPy

    return summarise_groups(table, groups, [case.subject for case in cohort.cases])


def _check(per: str, by: str | Sequence[str], sholl_step: float | None) -> None:
    if per == "branch" and by:
        raise UsageError("Groups are summed up from trees. Leave out --by or --per branch.")
    if per not in CATALOGUE:
        raise UsageError(f"Measures are per tree or per branch, not per {per!r}.")
    if per == "branch" and sholl_step is not None:
        raise UsageError(
            "Sholl crossings are counted per tree. Leave out the step or --per branch."
        )
    check_step(sholl_step)


def _tables(
    cohort: Cohort, per: Per, sholl_step: float | None, runner: Runner | None
) -> Iterator[pl.DataFrame]:
    known = _known(cohort.cases, per)
    if per == "tree":
        yield known.hstack(measure_table(cohort.trees, sholl_step=sholl_step, runner=runner))
    else:
        for table in branch_tables(cohort.trees, runner=runner):
            yield known[table["tree"]].hstack(table.drop("tree"))


def _known(cases: Sequence[Case], per: Per) -> pl.DataFrame:
    """Tabulate the cases. A sheet's column whose name is taken gets ``sheet_`` before it."""
    columns = {"file": pl.Series([case.file for case in cases], dtype=pl.String)}
    for name, kind in (("part", pl.Int64), ("label", pl.String), ("subject", pl.String)):
        values = pl.Series([getattr(case, name) for case in cases], dtype=kind)
        if values.count():
            columns[name] = values
    ours = dict(columns)
    # Rows lack their empty cells, so the fullest ones show the sheet's order best.
    rows = sorted({tuple(case.columns) for case in cases}, key=lambda row: (-len(row), row))
    headings = {heading: None for row in rows for heading in row}
    for heading in headings:
        values = pl.Series([case.columns.get(heading) for case in cases], dtype=pl.String)
        same = ours.get(heading_key(heading))
        if same is not None and same.dtype == pl.String and _says_the_same(values, same):
            continue
        name = heading
        while name in columns or find_measure(name, per) or (name != heading and name in headings):
            name = f"sheet_{name}"
        columns[name] = _typed(values)
    return pl.DataFrame(columns)


def _says_the_same(cells: pl.Series, values: pl.Series) -> bool:
    """Say whether a sheet's column is the one that we already give, spelling aside."""
    pairs = pl.DataFrame({"cell": cells, "value": values}).unique().iter_rows()
    return all(
        name_key(stated(cell) or "") == name_key(stated(value) or "") for cell, value in pairs
    )


def _typed(text: pl.Series) -> pl.Series:
    """Make numbers of a column if that loses nothing."""
    blanks = [cell for cell in text.drop_nulls().unique() if stated(cell) is None]
    filled = text.replace(blanks, None) if blanks else text
    if not filled.count() or not filled.str.contains(PLAIN_NUMBER).all():
        return text
    numbers = filled.cast(pl.Float64 if filled.str.contains(".", literal=True).any() else pl.Int64)
    return numbers if numbers.n_unique() == filled.n_unique() else text
