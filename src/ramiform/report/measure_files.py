"""Save a table of measures in the format that its file name asks for."""

from pathlib import Path

import polars as pl

from ramiform.describe.measures.catalogue import CATALOGUE, Per
from ramiform.errors import UsageError
from ramiform.report.tables import write_csv

SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet")
EXCEL_ROWS = 1_048_575  # below the heading
EXCEL_BATCH = 10_000


def table_format(path: Path) -> str:
    """Return the path's suffix in lower case, if it is one that we write."""
    if path.suffix.lower() not in SUFFIXES:
        raise UsageError(
            f"Cannot tell a format from {str(path)!r}. End it in {', '.join(SUFFIXES)}."
        )
    return path.suffix.lower()


def save_measures(table: pl.LazyFrame, path: Path, per: Per) -> None:
    """Write the table without holding all of it in memory."""
    suffix = table_format(path)
    if suffix == ".parquet":
        table.sink_parquet(path)
    elif suffix == ".xlsx":
        _save_workbook(table, path, per)
    else:
        write_csv(table, path, "\t" if suffix == ".tsv" else ",")


def _save_workbook(table: pl.LazyFrame, path: Path, per: Per) -> None:
    """Write the measures, and a second sheet that defines them."""
    from xlsxwriter import Workbook

    n_rows = table.select(pl.len()).collect().item()
    if n_rows > EXCEL_ROWS:
        raise UsageError(
            f"The table has {n_rows:,} rows, and Excel takes at most {EXCEL_ROWS:,}. "
            "Save it as .csv or .parquet."
        )
    definitions = pl.LazyFrame(
        [(measure.name, measure.unit, measure.definition) for measure in CATALOGUE[per]],
        ["column", "unit", "definition"],
        orient="row",
    )
    options = {"constant_memory": True, "use_zip64": True, "nan_inf_to_errors": True}
    with Workbook(path, options) as book:
        bold = book.add_format({"bold": True})
        for title, frame in (("measures", table), ("definitions", definitions)):
            sheet, schema = book.add_worksheet(title), frame.collect_schema()
            sheet.freeze_panes(1, 1)
            for column, name in enumerate(schema):
                sheet.set_column(column, column, max(len(name), 22 if column == 0 else 8) + 2)
                sheet.write_string(0, column, name, bold)
            # Never the generic write(), which would take some text for a formula or a link.
            writers = [
                sheet.write_string if kind == pl.String else sheet.write_number
                for kind in schema.dtypes()
            ]
            height = frame.select(pl.len()).collect().item()
            rows = (
                row
                for start in range(0, height, EXCEL_BATCH)
                for row in frame.slice(start, EXCEL_BATCH).collect().iter_rows()
            )
            for number, row in enumerate(rows, 1):
                for column, value in enumerate(row):
                    if value is not None:
                        writers[column](number, column, value)
