"""Keep a served folder's sheets in force as they gain rows, and as their files are renamed."""

import json
import posixpath
from collections import Counter, defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ramiform.content import MAX_TEXT_BYTES, read_bytes
from ramiform.errors import InputError, UsageError
from ramiform.files import write_durably
from ramiform.sheets.cells import candidates
from ramiform.sheets.read import parse_sheet
from ramiform.sources.annotations import ROLES, Annotations
from ramiform.sources.containers import Folder
from ramiform.sources.own_sheet import own_sheet
from ramiform.sources.rows import locate_rows

FILE = "sheet_files.json"
FORMAT = "ramiform-sheet-files"
VERSION = 1
RESET: dict[str, Any] = {}  # as a case's imported values: it takes no row of an imported sheet

Values = Mapping[str, Any]  # any of "label", "subject" and "columns"


@dataclass(frozen=True)
class FollowedSheet:
    """A sheet in the folder. ``roles`` are its label and subject columns, if it was imported."""

    name: str
    file_column: str | None = None
    roles: tuple[str, ...] | None = None


@dataclass
class SheetRows:
    """What a sheet says now. Rows are known by the text that names their file.

    values: empty for a row that is faulty, or that another row of its file contradicts.
    row_of_file: by the file's name in the folder.
    row_of_content: the rows whose files have gone, by the digests that these had.
    """

    values: dict[str, Values] = field(default_factory=dict)
    row_of_file: dict[str, str] = field(default_factory=dict)
    row_of_content: dict[str, str] = field(default_factory=dict)


class FolderAnnotations(Annotations):
    """Annotations, and beneath them the rows that no import or listing has tied to a case.

    These are an imported sheet's new rows, and rows that still have a file's former name. To find
    the latter, the digest of each row's file is kept in a file of its own.
    """

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._folder = path.parents[1].resolve()
        self._own: str = ""
        self._digests: dict[str, dict[str, str]] = {}  # by sheet, then by row
        self._followed: list[FollowedSheet] | None = None
        self._rows: dict[FollowedSheet, SheetRows] = {}
        self._remembered: list[FollowedSheet] | None = None
        # Without it, a renamed file is only named as missing from its sheet.
        with suppress(OSError, AttributeError, LookupError, TypeError, ValueError):
            saved = json.loads(path.with_name(FILE).read_bytes())
            if (saved["format"], saved["version"]) == (FORMAT, VERSION):
                self._digests = {name: dict(rows) for name, rows in saved["digests"].items()}
                self._own = str(saved["own"])

    def said(self, name: str, digest: str | None = None) -> Mapping[str, Any]:
        said = super().said(name, digest)
        content, is_part, _ = (digest or "").partition("-")
        file = name.rpartition("#")[0] if is_part else name
        for sheet in self._sheets():
            rows, is_imported = self._rows_of(sheet), sheet.roles is not None
            row = rows.row_of_file.get(file)
            if row is None:
                row = rows.row_of_content.get(content)
            elif not is_imported:
                continue  # the listing has it
            if row is None or (is_imported and said.get("imported") == RESET):
                continue
            link = said.get("imported", {}).get("link")
            if not (is_imported and link and link["sheet"] == sheet.name):
                said = _over(said, rows.values[row])
            elif link["row"] not in rows.values:  # the row was given the file's new name
                typed = self.cases[self.key(name, digest)]
                said = _over(typed, _over(rows.values[row], said))
        return said

    def has_imported_row(self, file: str) -> bool:
        """Tell whether an imported sheet in the folder names a file."""
        imported = (sheet for sheet in self._sheets() if sheet.roles is not None)
        return any(file in self._rows_of(sheet).row_of_file for sheet in imported)

    def misses_files(self) -> bool:
        """Tell whether a row's file has gone, and may be there under another name."""
        return any(self._rows_of(sheet).row_of_content for sheet in self._sheets())

    def look_again(self) -> None:
        super().look_again()
        self._rows, self._remembered = {}, None

    def put(self, cases: Mapping[str, dict[str, Any] | None], blind: bool | None = None) -> None:
        super().put(cases, blind)
        self._followed = None

    def remember_files(self, container: Folder, digests: Mapping[str, str]) -> None:
        """Save the digest of each row's file, given those of all present files by name."""
        if self._remembered == self._sheets():
            return
        before = self._own, self._digests
        # A sheet all of whose files were renamed is no longer recognised as the folder's.
        self._own = own_sheet(container, "none", "none")[1] or self._own
        self._followed, kept = None, {}
        for sheet in self._sheets():
            rows = self._rows_of(sheet)
            present = {row: digests[f] for f, row in rows.row_of_file.items() if digests.get(f)}
            kept[sheet.name] = self._digests.get(sheet.name, {}) | present
        self._digests = kept
        if (self._own, kept) != before:
            saved = {"format": FORMAT, "version": VERSION, "own": self._own, "digests": kept}
            write_durably(self.path.with_name(FILE), json.dumps(saved).encode())
        self._remembered = self._sheets()

    def _sheets(self) -> list[FollowedSheet]:
        """Return the imported sheets, with the columns that most cases took, then the own one."""
        if (followed := self._followed) is None:
            links = (case.get("imported", {}).get("link") for case in self.cases.values())
            imports: dict[str, FollowedSheet] = {}
            for sheet, _ in Counter(map(_linked_sheet, filter(None, links))).most_common():
                imports.setdefault(sheet.name, sheet)
            own = [FollowedSheet(self._own)] if self._own else []
            followed = self._followed = [*imports.values(), *own]
        return followed

    def _rows_of(self, sheet: FollowedSheet) -> SheetRows:
        if (rows := self._rows.get(sheet)) is None:
            try:
                rows = _read_rows(self._folder, sheet, self._digests.get(sheet.name, {}))
            except (InputError, UsageError, OSError):
                rows = SheetRows()
            self._rows[sheet] = rows
        return rows


def _linked_sheet(link: Mapping[str, Any]) -> FollowedSheet:
    roles = tuple(link["roles"].get(role, "none") for role in ROLES)
    return FollowedSheet(link["sheet"], link["file_column"], roles)


def _over(upper: Values, lower: Values) -> Values:
    if not lower:
        return upper
    return {**lower, **upper, "columns": {**lower.get("columns", {}), **upper.get("columns", {})}}


def _read_rows(folder: Path, followed: FollowedSheet, digests: Mapping[str, str]) -> SheetRows:
    rows, path = SheetRows(), (folder / followed.name).resolve()
    if not path.is_relative_to(folder):
        return rows
    sheet = parse_sheet(read_bytes(path, MAX_TEXT_BYTES), followed.name, followed.file_column)
    headings = [heading for heading in sheet.columns if heading != sheet.file_column]
    usual = (candidates(headings, role) for role in ROLES)
    roles = followed.roles or [found[0] if len(found) == 1 else "none" for found in usual]
    table = locate_rows(sheet, Folder(str(folder)), followed.name, *roles)
    if followed.roles and not any(row.name for row in table.rows):
        # An import also takes paths that start from the top of the folder.
        table = locate_rows(sheet, Folder(str(folder)), path.name, *roles)

    claims: dict[str, list[Values]] = defaultdict(list)  # by file, or by the digest that it had
    for number, row in enumerate(table.rows):
        text = row.entry.file
        values = {role: value for role in ROLES if (value := getattr(row.entry, role))}
        values["columns"] = {h: c for h, c in row.entry.columns.items() if h != sheet.file_column}
        rows.values[text] = {} if number in sheet.faults else values
        if row.name is not None:
            file = posixpath.normpath(row.name).removeprefix(f"{folder.as_posix()}/")
            rows.row_of_file[file] = text
            claims[file].append(rows.values[text])
        elif text in digests:
            rows.row_of_content[digests[text]] = text
            claims[digests[text]].append(rows.values[text])
    for key, text in (rows.row_of_file | rows.row_of_content).items():
        if any(len({one.get(role) for one in claims[key]}) > 1 for role in ROLES):
            rows.values[text] = {}
    return rows
