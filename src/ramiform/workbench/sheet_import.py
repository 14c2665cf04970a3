"""Take labels, subjects and other columns from a sheet, having shown what that will change."""

import posixpath
from collections import defaultdict
from collections.abc import Container, Mapping
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Any

from ramiform.errors import InputError, UsageError
from ramiform.sheets.cells import candidates
from ramiform.sheets.read import Sheet, parse_sheet
from ramiform.sources.annotations import ROLES, sheet_digest
from ramiform.sources.rows import Row, locate_rows
from ramiform.wording import counted, listed
from ramiform.workbench.bench import Workbench
from ramiform.workbench.item import Item
from ramiform.workbench.listing import folder_of
from ramiform.workbench.remedies import for_page

OLD_WORKBOOKS = (".xls", ".xlsb", ".ods", ".numbers")
MAX_LISTED = 200


def refuse_old_workbook(name: str) -> None:
    if name.lower().endswith(OLD_WORKBOOKS):
        raise InputError(
            "this kind of workbook cannot be read",
            "open it in your spreadsheet program, and save it as .xlsx or .csv",
        )


def import_sheet(
    bench: Workbench, data: bytes, name: str, chosen: Mapping[str, str | None], *, apply: bool
) -> dict[str, Any]:
    """Return what a sheet would change; with ``apply``, change it.

    chosen: the columns for "file", "label" and "subject": "" for none, and None for the usual one.
    Typed values stay. So does what there is, for an empty cell or a case without a row.
    """
    bench.require_sight()
    refuse_old_workbook(name)
    names = CaseFinder(bench.read_all())
    sheet = _parsed(data, name, chosen["file"], names)
    headings = [heading for heading in sheet.columns if heading != sheet.file_column]
    usual = {role: candidates(headings, role) for role in ROLES}
    roles = {role: found[0] if len(found) == 1 else "" for role, found in usual.items()}
    roles |= {role: heading for role in ROLES if (heading := chosen[role]) is not None}
    wanted = [roles[role] or "none" for role in ROLES]
    link = _link(bench, data, sheet, roles)
    place = link["sheet"] if link else name  # where its paths start from
    table = locate_rows(sheet, folder_of(bench.folder, bench.scan), place, *wanted)

    rows: dict[Item, Row] = {}
    unmatched, notes = [], [*map(for_page, table.notes[any(roles.values()) :])]
    for number, row in enumerate(table.rows):
        found = names.find(posixpath.normpath(row.name) if row.name else row.entry.file)
        if number in sheet.faults:
            notes.append(f"Did not use a row: {sheet.faults[number]}")
        if not found or number in sheet.faults:
            unmatched.append(row.entry.file)
            continue
        for item in found:
            first = rows.setdefault(item, row).entry
            if any(getattr(first, role) != getattr(row.entry, role) for role in ROLES):
                raise UsageError(f"The sheet's rows for {item.name!r} disagree. Keep one of them.")

    with bench.lock:
        changes, typed = _differences(bench, rows, {sheet.file_column, *roles.values()})
        if apply:
            stored = {
                item: _with_row(bench, item, row, sheet.file_column, link)
                for item, row in rows.items()
            }
            bench.store(f"importing {counted(len(rows), 'row')}", stored)
    return {
        "rows": len(table.rows),
        "matched": len(table.rows) - len(unmatched),
        "unmatched": listed(unmatched) if unmatched else "",
        "notes": [note for note in notes if note][:MAX_LISTED],
        "changes": changes[:MAX_LISTED],
        "nChanges": len(changes),
        "typed": typed[:MAX_LISTED],
        "nTyped": len(typed),
        "columns": sheet.columns,
        "file": sheet.file_column,
        **roles,
    }


class CaseFinder:
    """Finds cases by the ways in which people name their files."""

    def __init__(self, items: list[Item]) -> None:
        self._whole: dict[str, list[Item]] = defaultdict(list)
        self._endings: dict[str, list[Item]] = defaultdict(list)
        for item in items:
            for name in {item.name, item.entry.file, *(part.file for part in item.entry.parts[:1])}:
                self._whole[name].append(item)
            path = PurePosixPath(item.entry.file.casefold())
            for start in range(len(path.parts)):
                ending = "/".join(path.parts[start:])
                for key in {ending, ending.removesuffix(path.suffix)}:
                    self._endings[key].append(item)

    def find(self, text: str) -> list[Item]:
        """A dropped sheet has lost its place, so a name counts if it ends just one file's."""
        if text in self._whole:
            return self._whole[text]
        found = self._endings.get(text.replace("\\", "/").casefold(), [])
        return found if len({item.entry.file for item in found}) == 1 else []


def _parsed(data: bytes, name: str, file_column: str | None, names: CaseFinder) -> Sheet:
    """Without a usual heading for the files, take the column that names the most cases."""
    if file_column:
        return parse_sheet(data, name, file_column)
    with suppress(InputError):
        return parse_sheet(data, name)
    sheet = parse_sheet(data, name, "")

    def n_named(heading: str) -> int:
        return sum(bool(names.find(text)) for text in {row.get(heading, "") for row in sheet.rows})

    return parse_sheet(data, name, max(sheet.columns, key=n_named))


def _differences(
    bench: Workbench, rows: Mapping[Item, Row], chosen: Container[str]
) -> tuple[list[Any], list[Any]]:
    """Return the values that would change, and the typed ones that stay though the sheet differs.

    Each is the case's name, the column, the present value and the sheet's.
    chosen: the columns of files, labels and subjects, which are not listed under their headings.
    """
    changes: list[Any] = []
    typed: list[Any] = []
    for item, row in rows.items():
        case, stored = bench.case(item), bench.stored(item)
        for role in ROLES:
            old, new = getattr(case, role), getattr(row.entry, role)
            if new is not None and new != old:
                (typed if role in stored else changes).append([item.name, role, old, new])
        for heading, new in row.entry.columns.items():
            old = case.columns.get(heading)
            is_role = any(candidates([heading], role) for role in ROLES)
            if old != new and heading not in chosen and not is_role:
                is_typed = heading in stored.get("columns", ())
                (typed if is_typed else changes).append([item.name, heading, old, new])
    # Only so many are listed, so the labels, and then the values that are replaced, come first.
    changes.sort(key=lambda change: (change[1] not in ROLES, change[2] is None))
    return changes, typed


def _link(
    bench: Workbench, data: bytes, sheet: Sheet, roles: Mapping[str, str]
) -> dict[str, Any] | None:
    """Describe the sheet's place, if it is a file of the folder."""
    for name, stamp in bench.scan.stamps.items():
        if stamp.startswith(f"{len(data)}:") and (bench.folder / name).read_bytes() == data:
            return {
                "sheet": name,
                "digest": sheet_digest(data),
                "file_column": sheet.file_column,
                "headings": sheet.columns,
                "roles": {role: heading for role, heading in roles.items() if heading},
            }
    return None


def _with_row(
    bench: Workbench, item: Item, row: Row, file_column: str, link: dict[str, Any] | None
) -> dict[str, Any]:
    """Return what is kept of a case, with a row of the sheet among its imported values."""
    stored = bench.stored(item)
    imported = dict(bench.settings.up_to_date(stored.get("imported", {})))
    imported |= {role: text for role in ROLES if (text := getattr(row.entry, role))}
    cells = {heading: text for heading, text in row.entry.columns.items() if heading != file_column}
    imported["columns"] = {**imported.get("columns", {}), **cells}
    imported["link"] = link and link | {"row": row.entry.file}
    return stored | {"imported": imported}
