"""Write tables whose text stays text in a spreadsheet."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from shutil import copyfileobj
from tempfile import TemporaryFile
from typing import Any

import polars as pl

# A spreadsheet would run such a cell as a formula. Plain signed numbers are harmless.
FORMULA = r"^[=+\-@\t\r]"
NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"

Table = pl.DataFrame | pl.LazyFrame | Sequence[Mapping[str, Any]]


def write_csv(table: Table, path: Path, separator: str = ",") -> None:
    """Write a table, with an apostrophe before any text that looks like a formula.

    A table with text beyond ASCII starts with a byte-order mark, without which Excel garbles it.
    """
    if not isinstance(table, pl.DataFrame | pl.LazyFrame):
        table = pl.DataFrame(table, infer_schema_length=None)
    guarded = _guarded_table(table.lazy())
    guarded.sink_csv(path, separator=separator, include_bom=not _is_ascii(guarded))


def write_csv_blocks(headings: Sequence[str], blocks: Iterable[pl.DataFrame], path: Path) -> None:
    """Write one table as :func:`write_csv` does, with only a block of its rows in memory."""
    is_ascii = True
    with TemporaryFile(dir=path.parent) as rows:
        for block in blocks:
            text = _guarded_table(block.lazy()).collect().write_csv(include_header=False)
            is_ascii &= text.isascii()
            rows.write(text.encode())
        rows.seek(0)
        with path.open("wb") as file:
            file.write(",".join(headings).encode("utf-8" if is_ascii else "utf-8-sig") + b"\n")
            copyfileobj(rows, file)


def _is_ascii(table: pl.LazyFrame) -> bool:
    schema = table.collect_schema()
    if not "".join(schema).isascii():
        return False
    if pl.String not in schema.dtypes():
        return True
    text = pl.col(pl.String)
    wide = table.select((text.str.len_bytes() != text.str.len_chars()).any())
    return not any(wide.collect(engine="streaming").row(0))


def _guarded_table(table: pl.LazyFrame) -> pl.LazyFrame:
    columns = table.collect_schema().names()
    names = pl.select(_guarded(pl.lit(pl.Series(columns, dtype=pl.String)))).to_series()
    guarded = table.with_columns(_guarded(pl.col(pl.String)).name.keep())
    return guarded.rename(dict(zip(columns, names, strict=True)))


def _guarded(text: pl.Expr) -> pl.Expr:
    risky = text.str.contains(FORMULA) & ~text.str.contains(NUMBER)
    return pl.when(risky).then("'" + text).otherwise(text)
