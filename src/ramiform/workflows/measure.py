"""Measure a source's trees, beside what its sheet says of them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from warnings import warn

import polars as pl

from ramiform.describe.measures.catalogue import CATALOGUE, Per, find_measure
from ramiform.describe.measures.morphometry import branch_tables, check_step, measure_table
from ramiform.errors import InputError, UsageError
from ramiform.report.measure_files import save_measures, table_format
from ramiform.runner import Runner
from ramiform.sheets.cells import column, heading_key, name_key, stated, unified
from ramiform.sheets.read import read_sheet
from ramiform.sources.containers import identity
from ramiform.tree.cohort import Case, Cohort
from ramiform.wording import listed
from ramiform.workflows.sources import Source, open_source

# Short enough to survive as a float, and without the leading zero of an identifier.
PLAIN_NUMBER = r"^-?(0|[1-9]\d{0,14})(\.\d+)?$"
OWN_HEADINGS = {"n_multiway_forks", "murray_ratio"}
SUMMARY_HEADINGS = "measure,unit,n_trees,n_subjects,mean,sd,median,low,high"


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
    runner: Runner | None = None,
) -> Cohort:
    """Save :func:`measure_trees`' table as .csv, .tsv, .xlsx or .parquet, in bounded memory.

    Returns the cohort, whose ``log`` and ``notes`` say what became of each input.
    """
    out = Path(out)
    suffix = table_format(out)
    _check(per, by, sholl_step)
    _protect(out, source)
    cohort = open_source(source, label=label, subject=subject, runner=runner)
    _protect(out, source, cohort)
    if not len(cohort):
        return cohort
    groups = _groups(cohort.cases, by)
    out.parent.mkdir(parents=True, exist_ok=True)
    # Beside the output: an interrupted run then leaves an earlier table whole.
    with TemporaryDirectory(dir=out.parent, prefix=".measure") as folder:
        parts: list[Path] = []
        inconsistent: list[str] = []
        for table in _tables(cohort, per, sholl_step, runner):
            parts.append(Path(folder, f"{len(parts)}.arrow"))
            table.write_ipc(parts[-1], compression="lz4")
            if per == "tree":
                inconsistent += table.filter(positions="inconsistent")["file"].to_list()
        draft = Path(folder, f"table{suffix}")
        rows = pl.scan_ipc(parts, glob=False)
        save_measures(_summary(rows.collect(), groups, cohort).lazy() if by else rows, draft, per)
        draft.replace(out)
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


def _protect(out: Path, source: Source, cohort: Cohort | None = None) -> None:
    """Refuse to replace an input. In a source folder, that is all but our own earlier table."""
    if out.is_dir():
        raise UsageError(f"{out} is a folder. Name a file for the table.")
    if not out.exists():
        return
    inputs = set() if cohort is None else {case.origin for case in cohort.cases}
    refused = [] if cohort is None else cohort.refused
    given = source if isinstance(source, list | tuple) else [source]
    for path in (Path(item) for item in given if isinstance(item, str | Path)):
        inputs |= {identity(path), *(identity(path.parent / record.file) for record in refused)}
        if Path(identity(path)) in Path(identity(out)).parents and not _is_ours(out):
            inputs.add(identity(out))
    if identity(out) in inputs:
        raise UsageError(f"{out} is one of the inputs. Choose another name for the table.")


def _is_ours(path: Path) -> bool:
    if path.suffix.lower() == ".parquet":
        return True
    if path.suffix.lower() != ".xlsx":
        with path.open(errors="replace") as file:
            heading = file.readline(1 << 20)
        is_summary = heading.replace("\t", ",").rstrip().endswith(SUMMARY_HEADINGS)
        return is_summary or any(name in heading for name in OWN_HEADINGS)
    try:
        return not OWN_HEADINGS.isdisjoint(read_sheet(path).columns)
    except InputError:
        return False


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
