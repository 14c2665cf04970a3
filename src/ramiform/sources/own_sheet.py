"""Find the sheet, if there is one, that belongs to a folder or an archive."""

import posixpath

from ramiform.errors import InputError
from ramiform.formats.kinds import format_of, suffix_of
from ramiform.sheets.read import SHEET_SUFFIXES, parse_sheet
from ramiform.sources.containers import Container
from ramiform.sources.rows import Table, locate_rows
from ramiform.sources.subfolders import is_level
from ramiform.wording import listed

MAX_SHEETS_TRIED = 20
OWN_SHEET = "cohort.csv"  # what `trace`, `simulate` and `convert` write beside their trees
COPIES_MARK = "COPIES.md"  # what `convert` adds when it writes inside the folder that it read
TRACED_HEADINGS = {"read_as", "n_bridges", "pruned_length"}
RESULT_HEADINGS = {"n_multiway_forks", "murray_ratio", "predicted", "omitted_length"}  # ours


def own_sheet(
    container: Container, label: str | None, subject: str | None, *, trees: bool = True
) -> tuple[Table | None, str, list[str]]:
    """Return the one sheet at the top that lists the container's files, its name, and notes.

    trees: False if only images are wanted, so that the sheet of their traced trees is none.
    """
    top = posixpath.commonpath(container.names) if container.names[1:] else ""
    names = [
        name
        for name in container.names
        if posixpath.dirname(name) == top
        and suffix_of(name, SHEET_SUFFIXES)
        and not format_of(name)
    ]
    names.sort(key=lambda name: posixpath.basename(name).lower() != OWN_SHEET)
    sheets, notes = {}, []
    for name in names[:MAX_SHEETS_TRIED]:
        try:
            sheet = parse_sheet(container.entry(name).read(), name)
        except InputError as error:
            if error.line or posixpath.basename(name).lower() == OWN_SHEET:
                notes.append(f"Did not use the sheet {error.in_file(container.spell(name))}")
            continue
        is_traced = not trees and TRACED_HEADINGS.issubset(sheet.columns)
        if is_traced or RESULT_HEADINGS.intersection(sheet.columns):
            continue
        # Other tables name files too: many times each, or from another folder.
        found = [row.name for row in locate_rows(sheet, container, name, "none", "none").rows]
        if 2 * len(set(found) - {None}) > sum(n is not None for n in found):
            sheets[name] = sheet
            if posixpath.basename(name).lower() == OWN_SHEET:
                break
    if len(sheets) > 1:
        spelled = [container.spell(name) for name in sheets]
        notes.append(
            f"Used none of the sheets {listed(spelled)}. Give one as the source to use it."
        )
    if len(sheets) != 1:
        return None, "", notes
    ((name, sheet),) = sheets.items()
    wanted = [None if is_level(c) else c for c in (label, subject)]
    return locate_rows(sheet, container, name, *wanted), name, notes
