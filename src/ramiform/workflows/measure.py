"""Measure a source's trees, beside what its sheet says of them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from warnings import warn

import numpy as np
import polars as pl

from ramiform.describe.measures.catalogue import CATALOGUE, ORDERS, Per, find_measure
from ramiform.describe.measures.morphometry import (
    branch_tables,
    check_step,
    measure_table,
    ring_table,
)
from ramiform.describe.measures.points import point_tables
from ramiform.errors import UsageError
from ramiform.evaluate.target import NUMBER_LIKE
from ramiform.files import OutputFile
from ramiform.report.measure_files import save_measures, table_format
from ramiform.runner import Runner
from ramiform.sheets.cells import column, heading_key, parse_numbers
from ramiform.sheets.names import name_key, stated, unified
from ramiform.tree.cohort import Case, Cohort
from ramiform.tree.cuts import Cut
from ramiform.tree.tree import Floats
from ramiform.wording import listed
from ramiform.workflows.outputs import input_files
from ramiform.workflows.sources import Source, open_source

# Short enough to survive as a float, and without the leading zero of an identifier.
PLAIN_NUMBER = r"^-?(0|[1-9]\d{0,14})(\.\d+)?$"
PLOT_SUFFIXES = (".svg", ".png", ".pdf")
BRANCH_KEYS = {name: name for name in (*ORDERS, "kind")} | {"strahlerorder": "strahler"}


def measure_trees(
    source: Source,
    *,
    per: Per = "tree",
    by: str | Sequence[str] = (),
    sholl_step: float | None = None,
    disc_radius: float | str | None = None,
    cut: Cut | None = None,
    label: str | None = None,
    subject: str | None = None,
    runner: Runner | None = None,
) -> pl.DataFrame:
    """Return a table of measures with a row for each tree, each branch or each point.

    Refused files raise a warning; pass a :class:`Cohort` to see its log instead.

    Parameters
    ----------
    source
        Anything that :func:`open_source` reads.
    per
        What a row describes: "tree", "branch" or "point".
    by
        Columns, or "label", that make groups. Each row then sums up one measure in one group.
        Branches can also be grouped by "generation", "strahler" or "kind".
    sholl_step
        Also count Sholl crossings at the multiples of this radius, in the trees' unit.
    disc_radius
        Also measure the rings around a disc of this radius at the root, in the trees' unit. Text
        names the column that holds each tree's.
    cut
        The part of each tree to measure.
    label, subject
        The sheet's columns, or "none". By default they are found by their usual names.
    runner
        Where the work runs, and who hears of its progress.

    Returns
    -------
    polars.DataFrame
        It starts with ``file`` and, where known, ``part``, ``label``, ``subject`` and the rest of
        the sheet's columns.
    """
    by = [by] if isinstance(by, str) else list(by)
    _check(per, by, sholl_step, disc_radius)
    cohort = open_source(source, label=label, subject=subject, cut=cut, runner=runner)
    if cohort is not source and cohort.refused:
        warn("\n".join(f"Refused {record.error}" for record in cohort.refused), stacklevel=2)
    if by and len(cohort):
        return summary_table(cohort, by, per, sholl_step, disc_radius, runner)
    return pl.concat(_tables(cohort, per, sholl_step, disc_radius, runner))


def write_measures(
    source: Source,
    out: str | Path,
    *,
    per: Per = "tree",
    by: str | Sequence[str] = (),
    sholl_step: float | None = None,
    disc_radius: float | str | None = None,
    plot: str | Path | None = None,
    cut: Cut | None = None,
    label: str | None = None,
    subject: str | None = None,
    overwrite: bool = False,
    runner: Runner | None = None,
) -> Cohort:
    """Save the table of :func:`measure_trees`, in bounded memory.

    Parameters
    ----------
    source, per, by, sholl_step, disc_radius, cut, label, subject, runner
        As for :func:`measure_trees`.
    out
        A .csv, .tsv, .xlsx or .parquet file.
    plot
        An .svg, .png or .pdf file, for the branches by generation or Strahler order, or for the
        Sholl curves.
    overwrite
        Replace files that this function did not write.

    Returns
    -------
    Cohort
        Its ``log`` and ``notes`` say what became of each input.
    """
    out, by = Path(out), [by] if isinstance(by, str) else list(by)
    table_format(out)
    _check(per, by, sholl_step, disc_radius)
    output = OutputFile(out, "measure", overwrite=overwrite)
    output.check(input_files(source))
    picture = None if plot is None else _plot_file(Path(plot), per, by, sholl_step, overwrite)
    if picture is not None:
        picture.check(input_files(source))
    cohort = open_source(source, label=label, subject=subject, cut=cut, runner=runner)
    if not len(cohort):
        return cohort

    inputs, summary, inconsistent = list(input_files(source, cohort)), None, []
    if by or picture is not None:
        groups = by or (["label"] if any(cohort.labels) else [])
        summary = summary_table(cohort, groups, per, sholl_step, disc_radius, runner)
    with output.writing(inputs) as draft:
        if summary is not None and by:
            save_measures(summary.lazy(), draft, per)
        else:
            tables = _tables(cohort, per, sholl_step, disc_radius, runner)
            inconsistent = _save_rows(tables, draft, per)
    if picture is not None and summary is not None:
        from ramiform.report.summary_plots import save_plot

        with picture.writing(inputs) as draft:
            save_plot(summary, draft, by_order=per == "branch")
    if not inconsistent:
        return cohort
    note = f"Positions contradict the stated lengths, and were not used, in {listed(inconsistent)}."
    return replace(cohort, notes=(*cohort.notes, note))


def summary_table(
    cohort: Cohort,
    by: Sequence[str],
    per: Per = "tree",
    sholl_step: float | None = None,
    disc_radius: float | str | None = None,
    runner: Runner | None = None,
) -> pl.DataFrame:
    """Return a row for each measure in each group; without ``by``, all trees are one group."""
    from ramiform.evaluate.summary import by_order, summarise_groups, with_absent_orders  # SciPy

    wanted = {name: BRANCH_KEYS.get(heading_key(name)) if per == "branch" else None for name in by}
    keys = list(dict.fromkeys(filter(None, wanted.values())))
    groups = _groups(cohort.cases, [name for name, key in wanted.items() if key is None])
    if per == "tree":
        table = _tree_table(cohort, sholl_step, disc_radius, runner)
        return summarise_groups(table, groups, cohort.subjects)

    parts = (by_order(table, keys) for table in branch_tables(cohort.trees, runner=runner))
    table = with_absent_orders(pl.concat(parts), keys, len(cohort))
    trees = table["tree"].to_list()
    groups = {name: [values[tree] for tree in trees] for name, values in groups.items()}
    groups |= {key: table[key].cast(pl.String).to_list() for key in keys}
    # A tree without a subject is one, however many rows it has.
    owners = [f"#{i}" if name is None else f" {name}" for i, name in enumerate(cohort.subjects)]
    summary = summarise_groups(table.drop(keys), groups, [owners[tree] for tree in trees], per)
    return summary.with_columns(pl.col(keys).cast(pl.Int64))


def _save_rows(tables: Iterator[pl.DataFrame], path: Path, per: Per) -> list[str]:
    """Save the tables as one, and return the files whose positions contradict their lengths."""
    parts: list[Path] = []
    inconsistent: list[str] = []
    with TemporaryDirectory(dir=path.parent) as folder:
        for table in tables:
            parts.append(Path(folder, f"{len(parts)}.arrow"))
            table.write_ipc(parts[-1], compression="lz4")
            if per == "tree":
                inconsistent += table.filter(positions="inconsistent")["file"].to_list()
        save_measures(pl.scan_ipc(parts, glob=False), path, per)
    return inconsistent


def _groups(cases: Sequence[Case], by: Sequence[str]) -> dict[str, list[str | None]]:
    roles = {"label": [c.label for c in cases], "subject": [c.subject for c in cases]}
    groups = {}
    for name in by:
        try:
            groups[name] = roles[name] if any(roles.get(name, ())) else unified(column(cases, name))
        except UsageError as error:
            if heading_key(name) not in BRANCH_KEYS:
                raise
            raise UsageError(f"{error} To group branches by it, add --per branch.") from None
    return groups


def _check(
    per: str, by: Sequence[str], sholl_step: float | None, disc_radius: float | str | None
) -> None:
    if per not in CATALOGUE:
        raise UsageError(f"Measures are per tree, per branch or per point, not per {per!r}.")
    if per == "point" and by:
        raise UsageError("Groups are summed up from trees or branches. Leave out --per point.")
    if per == "branch" and by and not any(heading_key(name) in BRANCH_KEYS for name in by):
        raise UsageError(
            "Branches are grouped by generation, strahler or kind. Add one of them with --by, or "
            "leave out --per branch."
        )
    if per != "tree" and (sholl_step is not None or disc_radius is not None):
        raise UsageError(f"Sholl crossings and rings are measured per tree. Leave out --per {per}.")
    check_step(sholl_step)


def _plot_file(
    path: Path, per: Per, by: Sequence[str], sholl_step: float | None, overwrite: bool
) -> OutputFile:
    if path.suffix.lower() not in PLOT_SUFFIXES:
        raise UsageError(f"End the plot's name, {str(path)!r}, in {', '.join(PLOT_SUFFIXES)}.")
    by_order = per == "branch" and any(BRANCH_KEYS.get(heading_key(n)) in ORDERS for n in by)
    if not by_order and sholl_step is None:
        raise UsageError(
            "There is nothing to plot. Add --sholl-step, or --per branch with --by generation or "
            "--by strahler."
        )
    return OutputFile(path, "measure", overwrite=overwrite)


def _tables(
    cohort: Cohort,
    per: Per,
    sholl_step: float | None,
    disc_radius: float | str | None,
    runner: Runner | None,
) -> Iterator[pl.DataFrame]:
    known = _known(cohort.cases, per)
    if per == "tree":
        yield known.hstack(_tree_table(cohort, sholl_step, disc_radius, runner))
    else:
        tables = branch_tables if per == "branch" else point_tables
        for table in tables(cohort.trees, runner=runner):
            yield known[table["tree"]].hstack(table.drop("tree"))


def _tree_table(
    cohort: Cohort, sholl_step: float | None, disc_radius: float | str | None, runner: Runner | None
) -> pl.DataFrame:
    radii = None if disc_radius is None else _disc_radii(cohort.cases, disc_radius)
    table = measure_table(cohort.trees, sholl_step=sholl_step, runner=runner)
    return table if radii is None else table.hstack(ring_table(cohort.trees, radii))


def _disc_radii(cases: Sequence[Case], given: float | str) -> Floats:
    """Return each tree's disc radius, from one number or from a column; NaN for an empty cell."""
    if isinstance(given, str) and not NUMBER_LIKE.fullmatch(given):
        radii = parse_numbers(column(cases, given), given)
    else:
        number = parse_numbers([given], "--disc-radius")[0] if isinstance(given, str) else given
        radii = np.full(len(cases), number, float)
    if len(cases) and ((radii <= 0).any() or not np.isfinite(radii).any()):
        raise UsageError(f"The disc radius must be a positive length, which {given!r} is not.")
    return radii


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
