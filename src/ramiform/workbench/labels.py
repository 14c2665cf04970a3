"""Set cases' labels and subjects, by typing or from a sheet."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any

from ramiform.errors import UsageError
from ramiform.sheets.cells import choose_column
from ramiform.sheets.names import find_name, tidy
from ramiform.sheets.read import parse_sheet
from ramiform.sources.rows import locate_rows
from ramiform.wording import listed
from ramiform.workbench.bench import ConflictError, Item, Workbench
from ramiform.workbench.listing import folder_of

ROLES = ("label", "subject")


def set_values(bench: Workbench, role: str, value: str, was: Mapping[str, str | None]) -> None:
    """Give each case in ``was`` the value, unless any has changed from what the page showed."""
    bench.require_sight()
    with bench.lock:
        items = [bench.item(case_id) for case_id in was]
        text = tidy(value) or None
        if text is not None:  # another spelling of a class or a subject is that class or subject
            others = (bench.case(item) for item in bench.items.values() if item.id not in was)
            known = {getattr(case, role) for case in others} - {None}
            text = find_name(text, known) or text
        if any(getattr(bench.case(item), role) not in (was[item.id], text) for item in items):
            raise ConflictError(
                f"The {role} was changed in another tab, and is left as it is there."
            )
        bench.change({item.name: {role: text} for item in items})


def import_sheet(
    bench: Workbench, data: bytes, name: str, chosen: Mapping[str, str] | None = None
) -> dict[str, Any]:
    """Match a sheet's rows to cases. With ``chosen`` columns by role, also take their values.

    Empty cells, and cases without a row, leave what there is.
    """
    bench.require_sight()
    sheet = parse_sheet(data, name)
    wanted = [(chosen or {}).get(role) or "none" for role in ROLES]
    items = bench.read_all()
    table = locate_rows(sheet, folder_of(bench.folder, bench.scan), "sheet", *wanted)
    exact, loose = _by_names(items)
    values: dict[str, dict[str, Any]] = {}
    unmatched = []
    for number, row in enumerate(table.rows):
        found = exact.get(row.name or row.entry.file) or _loosely(loose, row.entry.file)
        if not found or number in sheet.faults:
            unmatched.append(row.entry.file)
            continue
        said = {role: text for role in ROLES if (text := getattr(row.entry, role))}
        for item in found:
            earlier = values.get(item.name, {})
            if any(earlier.get(role, text) != text for role, text in said.items()):
                raise UsageError(f"The sheet's rows for {item.name!r} disagree. Keep one of them.")
            columns = bench.settings.cases.get(item.name, {}).get("columns", {})
            values[item.name] = earlier | said | {"columns": {**columns, **row.entry.columns}}
    if chosen is not None:
        bench.change(values)
    headings = [heading for heading in sheet.columns if heading != sheet.file_column]
    return {
        "rows": len(table.rows),
        "matched": len(table.rows) - len(unmatched),
        "unmatched": listed(unmatched) if unmatched else "",
        "columns": headings,
        **{role: _usual_column(headings, role) for role in ROLES},
    }


def _usual_column(headings: list[str], role: str) -> str | None:
    try:
        return choose_column(headings, role, None)
    except UsageError:  # two candidates: the user chooses
        return None


def _by_names(items: list[Item]) -> tuple[dict[str, list[Item]], dict[str, list[Item]]]:
    """Index the cases by their whole names, and by each ending of these."""
    exact, loose = defaultdict(list), defaultdict(list)
    for item in items:
        for name in {item.name, item.entry.file, *(part.file for part in item.entry.parts[:1])}:
            exact[name].append(item)
        path = PurePosixPath(item.entry.file.casefold())
        for start in range(len(path.parts)):
            ending = "/".join(path.parts[start:])
            for key in {ending, ending.removesuffix(path.suffix)}:
                loose[key].append(item)
    return exact, loose


def _loosely(loose: dict[str, list[Item]], text: str) -> list[Item]:
    """A dropped sheet has lost its place, so a name counts if it ends just one file's."""
    found = loose.get(text.replace("\\", "/").casefold(), [])
    return found if len({item.entry.file for item in found}) == 1 else []
