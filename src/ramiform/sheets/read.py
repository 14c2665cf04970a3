"""Sheets in CSV, TSV and xlsx: a column of files, and any others."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from ramiform.content import as_text, gunzipped
from ramiform.errors import InputError
from ramiform.sheets.cells import heading_key
from ramiform.wording import listed

TEXT_SUFFIXES = (".csv", ".tsv", ".tab", ".txt")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
SHEET_SUFFIXES = (*TEXT_SUFFIXES, *WORKBOOK_SUFFIXES)
SEPARATORS = ",;\t|"
MAX_TITLE_ROWS = 50
MAX_COLUMNS = 16_384  # as in Excel
# Headings of the file column, best first.
FILE_HEADINGS = (
    r"file",
    r"files|filenames?|(file)?paths?",
    r"(swc|tree|tracing|image|dicom)(file|filename|path)",
    r"swc|tracing|image",
)
SUMMARY = re.compile(r"((grand )?totals?|sum|mean|average|count|notes?)\b(:.*)?", re.I | re.S)
UNIT_CELL = re.compile(r"\(.*\)|\[.*\]|years?|months?|days?|[µμumnc]m|px|kg|%|-", re.IGNORECASE)
GUARDED = re.compile(r"^'(?=[=+\-@\t\r])")  # the apostrophe that keeps a formula as text

Rows = Iterable[tuple[int, Sequence[str]]]  # each row's line, and its cells


@dataclass(frozen=True)
class Sheet:
    """A table of text. Each row maps headings to its cells that are not empty.

    lines: each row's line in the file.
    faults: by row index, why a row cannot be trusted.
    """

    columns: tuple[str, ...]
    file_column: str
    rows: list[dict[str, str]]
    lines: list[int]
    faults: dict[int, InputError]
    notes: list[str]


def parse_sheet(data: bytes, name: str, file_column: str | None = None) -> Sheet:
    """Return the sheet in a file's bytes.

    file_column: its heading, if it is not a usual one. "" takes the first column, whatever it is.
    """
    wanted = FILE_HEADINGS if file_column is None else [re.escape(heading_key(file_column)) or ".+"]
    if name.lower().endswith(WORKBOOK_SUFFIXES):
        from ramiform.sheets.workbooks import worksheets

        tabs = {tab: list(enumerate(rows, 1)) for tab, rows in worksheets(data).items()}
        usable = [tab for tab, rows in tabs.items() if _header(rows, wanted)]
        if not usable:
            raise _no_header([row for rows in tabs.values() for _, row in rows[:MAX_TITLE_ROWS]])
        note = f"Read only the worksheet '{usable[0]}' of {name}, not {listed(usable[1:])}."
        return _table(tabs[usable[0]], [note] if usable[1:] else [], wanted)
    text = as_text(gunzipped(data))
    top = "\n".join(text[: 1 << 20].split("\n", MAX_TITLE_ROWS)[:MAX_TITLE_ROWS])
    tries = {mark: list(_rows(top, mark)) for mark in SEPARATORS}
    headers = {mark: header for mark, rows in tries.items() if (header := _header(rows, wanted))}
    if not headers:
        raise _no_header([row for rows in tries.values() for _, row in rows])
    separator = max(headers, key=lambda mark: len(headers[mark][1]))
    if len(headers[separator][1]) == 1 and '"' not in text:
        separator = "\0"  # a plain list of files, whose names may hold commas
    return _table(list(_rows(text, separator)), [], wanted)


def _rows(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for row in reader:
            yield line, row
            line = reader.line_num + 1
    except csv.Error:
        raise InputError("a cell is far too long", "close its quotation marks", line=line) from None


def _header(
    rows: Rows, wanted: Sequence[str] = FILE_HEADINGS
) -> tuple[int, Sequence[str], int] | None:
    """Return the header's line, its cells and the file column's index."""
    found = []
    for line, row in islice(rows, MAX_TITLE_ROWS):
        keys = [heading_key(text) for text in row]
        matches = (i for p in wanted for i, key in enumerate(keys) if re.fullmatch(p, key))
        if (index := next(matches, None)) is not None:
            found.append((line, row, index))
    # A title such as "File: list.csv" is narrower than the header below it.
    return max(found, key=lambda header: sum(map(bool, header[1])), default=None)


def _no_header(rows: list[Sequence[str]]) -> InputError:
    widest = [text[:40] for text in max(rows, key=lambda r: sum(map(bool, r)), default=()) if text]
    if not widest:
        return InputError("the sheet is empty", "give it a 'file' column, with a row for each tree")
    return InputError(
        f"the sheet has no 'file' column, only {listed(widest)}",
        "put the heading 'file' above the files' names",
    )


def _clean(text: str) -> str:
    text = text.strip().strip("\u200b\ufeff")
    return GUARDED.sub("", text) if text.startswith("'") else text


def _table(
    rows: Sequence[tuple[int, Sequence[str]]],
    notes: list[str],
    wanted: Sequence[str] = FILE_HEADINGS,
) -> Sheet:
    header = _header(rows, wanted)
    assert header is not None
    start, cells, file_index = header
    if len(cells) > MAX_COLUMNS:
        raise InputError(f"the sheet has more columns than the limit of {MAX_COLUMNS:,}")
    headings = [" ".join(_clean(text).split()) for text in cells]
    seen: dict[str, int] = {}
    names = []
    for heading in headings:
        seen[heading] = seen.get(heading, 0) + 1
        names.append(f"{heading} ({seen[heading]})" if heading and seen[heading] > 1 else heading)
    sheet = Sheet(tuple(filter(None, names)), names[file_index], [], [], {}, notes)
    for line, row in rows:
        texts = [_clean(text) for text in row]
        filled = [text for text in texts if text]
        remark = len(filled) == 1 and filled[0].startswith(("# ", "```"))
        if line <= start or not filled or remark or filled == [h for h in headings if h]:
            continue
        name = texts[file_index] if file_index < len(texts) else ""
        units = not sheet.rows and all(map(UNIT_CELL.fullmatch, filled))
        if units or (SUMMARY.fullmatch(name) if name else SUMMARY.match(filled[0])):
            sheet.notes.append(f"Passed over line {line} of the sheet: {listed(filled, limit=3)}.")
            continue
        if any(texts[len(names) :]):
            sheet.faults[len(sheet.rows)] = InputError(
                f"line {line} of the sheet has more cells than there are headings",
                "put quotation marks around a cell that holds the separator",
            )
        if any(_swallows_rows(text, len(names)) for text in filled):
            raise InputError("a quotation mark is never closed", "close or remove it", line=line)
        sheet.rows.append({n: text for n, text in zip(names, texts, strict=False) if n and text})
        sheet.lines.append(line)
    if not sheet.rows:
        raise InputError("the sheet has headings but no rows", "add a row for each tree")
    return sheet


def _swallows_rows(text: str, width: int) -> bool:
    """Tell a cell that ran on over later rows from a remark of several lines."""
    if "\n" not in text:
        return False
    later = [line for line in text.split("\n")[1:] if re.search(r"\w\.[a-z]{2,}", line, re.I)]
    return any(line.count(mark) >= width - 1 for line in later for mark in SEPARATORS)


def is_frame(source: object) -> bool:
    """Tell a pandas or Polars table, without importing either."""
    return hasattr(type(source), "columns") and hasattr(type(source), "dtypes")


def frame_columns(frame: Any) -> dict[str, list[Any]]:
    """Return a table's values by heading, with None for missing ones. A named index is a column."""
    if hasattr(type(frame), "collect"):  # a lazy Polars table
        frame = frame.collect()
    if hasattr(frame, "reset_index"):  # pandas
        named = [name for name in frame.index.names if name and name not in frame.columns]
        frame = frame.reset_index(named) if named else frame
        frame = frame.astype(object).where(frame.notna(), None)
    return {str(heading): frame[heading].to_list() for heading in frame.columns}


def sheet_of(columns: Mapping[str, Sequence[Any]]) -> Sheet:
    """Return the sheet that these columns would be if they were saved."""
    rows: list[Sequence[str]] = [list(columns)]
    rows += [*zip(*(map(as_cell, cells) for cells in columns.values()), strict=True)]
    if _header([(1, rows[0])]) is None:
        raise _no_header(rows[:1])
    return _table(list(enumerate(rows, 1)), [])


def is_missing(value: Any) -> bool:
    """Tell None, NaN and pandas' NA."""
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def as_cell(value: Any) -> str:
    """Return a value as the text that a sheet would hold."""
    if is_missing(value):
        return ""
    # One missing value makes pandas keep a column of whole numbers as floats.
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
