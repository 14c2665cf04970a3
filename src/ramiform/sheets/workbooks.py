"""The cells of an Excel workbook, as text."""

import io
import re
import zipfile
import zlib

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from ramiform.content import inflation_limit, overinflated
from ramiform.errors import InputError

MAX_CELLS = 20_000_000  # rows times columns, since a worksheet is read as a full grid
FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\s[^<>]*?\br=["']([A-Za-z]+)(\d+)["'][^<>]*(?<!/)>""")


def worksheets(data: bytes) -> dict[str, list[list[str]]]:
    """Return the rows of each visible worksheet. A merged cell counts in each of its rows."""
    try:
        _check_size(data)
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        return {
            tab.name: _rows(book, tab.name)
            for tab in book.sheets_metadata
            if tab.typ == SheetTypeEnum.WorkSheet and tab.visible == SheetVisibleEnum.Visible
        }
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError):
        raise InputError(
            "it is not an xlsx workbook, or is damaged or protected by a password",
            "save it again as xlsx or CSV",
        ) from None


def _check_size(data: bytes) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as book:
        limit = inflation_limit(len(data))
        if sum(part.file_size for part in book.infolist()) > limit:
            raise overinflated(limit)
        for part in book.infolist():
            rows, letters = 0, b""
            for match in FILLED_CELL.finditer(book.read(part)):
                rows = max(rows, int(match[2][:12]))
                letters = max(letters, match[1][:8].upper(), key=lambda name: (len(name), name))
            columns = sum((code - 64) * 26**place for place, code in enumerate(letters[::-1]))
            if rows * columns > MAX_CELLS:
                raise InputError(
                    f"a worksheet reaches column {letters.decode()} and row {rows:,}, "
                    f"past the limit of {MAX_CELLS:,} cells",
                    "delete stray cells far from the table",
                )


def _rows(book: CalamineWorkbook, name: str) -> list[list[str]]:
    tab = book.get_sheet_by_name(name, load_merged_cells=True)
    cells = tab.to_python(skip_empty_area=False) if tab.start is not None else []
    rows = [[_text(value) for value in row] for row in cells]
    for (top, left), (bottom, _) in tab.merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1]:
            if left < len(row):
                row[left] = rows[top][left]
    return rows


def _text(value: object) -> str:
    # Excel keeps every number as a float, and shows 15 digits of it.
    return f"{value:.15g}" if isinstance(value, float) else str(value)
