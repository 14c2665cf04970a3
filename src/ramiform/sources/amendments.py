"""Make entries say what the workbench shows: corrections, typed values and excluded cases.

These belong to the folder, so they hold however its files are reached: through the folder, a
folder above or below it, a sheet, or one file's name.
"""

import logging
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ramiform.corrections.history import History
from ramiform.errors import InputError
from ramiform.sheets.cells import candidates, cell, find_column
from ramiform.sheets.names import ColumnChoice, read_names
from ramiform.sources.annotations import ROLES, annotated
from ramiform.sources.containers import Folder
from ramiform.sources.entries import Entry
from ramiform.sources.own_sheet import own_sheet
from ramiform.sources.served import PageLister, Saved, ServedFolder, ServedFolders
from ramiform.wording import Note, counted, listed

log = logging.getLogger("ramiform")
NOTHING = Saved()


class Originals(str):
    """A path whose files are to be read alone, without what was done in the workbench."""


@dataclass(frozen=True)
class Columns:
    """Where a listing's labels and subjects come from. Both mappings are by role.

    asked: the column that the caller named, or "none".
    used: the column that was taken from the sheet, whose identity is ``sheet``.
    unsaid: the roles that neither the caller nor the source says anything of.
    """

    asked: Mapping[str, str | None] = field(default_factory=dict)
    used: Mapping[str, str | None] = field(default_factory=dict)
    sheet: str = ""
    unsaid: Sequence[str] = ()


class Amendments:
    """Amends the entries of one source, and keeps count for a note.

    A source that was itself served shows just what its page does. Otherwise each file follows the
    nearest served folder above it that knows it.
    """

    def __init__(self, source: str | Path, served: ServedFolders | None = None) -> None:
        self._served = served or ServedFolders()
        whole = os.path.abspath(source)  # noqa: PTH100
        parent, self._name = os.path.split(whole)
        is_folder = os.path.isdir(whole)  # noqa: PTH112
        self._own = self._served.at(whole if is_folder else parent)
        self._is_served = is_folder and self._own is not None
        self.lies_at_top = not is_folder and self._own is not None  # of a served folder
        self.gave_roles: set[str] = set()  # the served folders that did, by name
        self._own_sheets: dict[Path, str] = {}
        self._counts: dict[str, int] = defaultdict(int)
        self._outdated: list[str] = []
        self._hidden: set[str] = set()
        self.excluded: dict[str, str] = {}  # each case's reason, by its name
        self.excluded_origins: list[str] = []  # of the files that are excluded whole

    def supplies(self, role: str, asked: str | None) -> bool:
        """Tell whether the source's page has a role's values, or those of the column asked for."""
        if self._own is None:
            return False
        annotations, column = self._own.annotations, ColumnChoice.parse(asked).column
        said = map(annotations.said, annotations.cases)
        if column is None:
            return any(values.get(role) for values in said)
        return any(find_column(values.get("columns", ()), column) for values in said)

    def may_know(self, origin: str) -> bool:
        """Tell whether a file lies in a served folder."""
        return self._own is not None or bool(self._served.above(os.path.dirname(origin)))  # noqa: PTH120

    def has_tree(self, entry: Entry) -> bool:
        """Tell whether an image has been traced in the workbench."""
        try:
            return any(History(path).n_done for path in self._find(entry)[1].records.values())
        except InputError:
            return True  # so that it is refused, with the reason

    def corrected(self, entry: Entry) -> Entry:
        """Return one entry with its corrections alone, and log what that changed."""
        saved = self._find(entry)[1]
        entry = self._with_records(entry, saved)
        self.announce()
        if any(values.get("excluded") is not None for values in saved.said.values()):
            log.warning(f"{self._name}: read in full, although it is excluded in the workbench.")
        return entry

    def apply(
        self, entries: Iterable[Entry], columns: Columns, lister: PageLister
    ) -> Iterator[Entry]:
        """Yield the entries as the page shows them, without the excluded ones."""
        for entry in entries:
            try:
                if columns.unsaid and not self._is_served:
                    entry = self._as_listed(entry, columns, lister)
                folder, saved = self._find(entry)
                if folder is not None:
                    said = {
                        part: self._in_force(values, entry, folder, columns)
                        for part, values in saved.said.items()
                    }
                    self._note_exclusions(entry, said)
                    whole = said.pop(None, {})
                    if whole.get("excluded") is not None:
                        self.excluded_origins.append(entry.origin)
                        continue
                    entry = replace(annotated(entry, whole), said_of_parts=said)
                    entry = self._with_records(entry, saved)
            except InputError as error:
                entry = replace(entry, error=error)
            yield entry

    def announce(self) -> list[Note]:
        """Log and return what was amended, so that even a function without notes says so."""
        name, counts, lines = self._name, self._counts, []
        done = [counted(counts[what], what) for what in sorted(counts) if what not in ROLES]
        if self.excluded:
            names = listed(sorted(self.excluded), limit=3)
            done.append(f"{counted(len(self.excluded), 'case')} excluded ({names})")
        if done:
            lines.append(
                f"{name}: as in the workbench, with {', '.join(done)}. "
                "--originals reads the files alone."
            )
        lines += [
            f"{name}: did not use {counted(counts[role], role)} set in the workbench, since the "
            f"{role}s come from another column than the page's."
            for role in ROLES
            if role in counts
        ]
        if self._outdated:
            lines.append(
                "Changed since being corrected in the workbench, so read without the "
                f"corrections: {listed(self._outdated)}."
            )
        if self._hidden:
            lines.append(
                f"{name}: has a workbench of its own, so what was done in that of "
                f"{listed(sorted(self._hidden))} is not used. Give that folder to use it."
            )
        for folder in sorted(self.gave_roles - self._served.announced):  # not once for each file
            lines.append(f"{folder}: labels and subjects are those that its workbench shows.")
            self._served.announced.add(folder)
        for line in lines:
            log.warning(line)
        return [Note(line, "logged") for line in lines]

    def _find(self, entry: Entry) -> tuple[ServedFolder | None, Saved]:
        """Return the served folder that speaks for an entry, and what it has saved."""
        if entry.path is None or entry.error is not None:
            return None, NOTHING
        first = (entry.parts or [entry])[0]
        if not self.may_know(first.origin):
            return None, NOTHING
        others = self._served.above(os.path.dirname(first.origin))  # noqa: PTH120
        own = None if self._own is None else _saved(self._own, entry, os.path.abspath)
        if own:
            return self._own, own
        for folder in others:
            if self._own is not None and folder.path.samefile(self._own.path):
                continue
            if saved := _saved(folder, entry, os.path.realpath):
                if own is None:
                    return folder, saved
                self._hidden.add(folder.path.name)
        return None, NOTHING

    def _as_listed(self, entry: Entry, columns: Columns, lister: PageLister) -> Entry:
        """Add what a served folder's sheet and subfolders say of a file that was reached alone.

        Without this, only the cases with a typed label or subject would have one.
        """
        if entry.path is None or entry.error is not None:
            return entry
        above = self._served.above(os.path.dirname(entry.origin))  # noqa: PTH120
        shown = above[0].listed(entry.origin, lister) if above else None
        if shown is None:
            return entry
        roles = {role: getattr(shown, role) for role in columns.unsaid}
        if any(value != getattr(entry, role) for role, value in roles.items()):
            self.gave_roles.add(above[0].path.name)
        # An image's columns are settings for tracing it, whose paths start from the sheet.
        others = shown.columns if entry.format and not columns.sheet else {}
        return replace(entry, **roles, columns={**others, **entry.columns})

    def _with_records(self, entry: Entry, saved: Saved) -> Entry:
        records = {}
        for part, path in saved.records.items():
            history = History(path)
            if history.n_edits:
                self._counts["corrected tree"] += 1
            elif history.n_done and not entry.format:
                self._counts["traced image"] += 1
            if history.n_done:
                records[part] = path
        if saved.outdated:
            self._outdated.append(entry.file)
        return replace(entry, records=records)

    def _note_exclusions(self, entry: Entry, said: Mapping[Any, Mapping[str, Any]]) -> None:
        for part, values in said.items():
            if values.get("excluded") is not None:
                name = entry.file if part is None else f"{entry.file}#{part}"
                self.excluded[name] = values["excluded"]

    def _in_force(
        self, said: Mapping[str, Any], entry: Entry, folder: ServedFolder, columns: Columns
    ) -> dict[str, Any]:
        """Return what the user said, but for labels or subjects that mean something else here."""
        values, imported, chosen = dict(said), said.get("columns", {}), {}
        for role in ROLES:
            asked, own = columns.asked.get(role), getattr(entry, role)
            choice = ColumnChoice.parse(asked)
            if self._means_the_same(role, entry, said, folder, columns):
                if values.get(role, own) != own:
                    self._counts[f"typed or imported {role}"] += 1
                if choice.names and role in values:  # only these names count
                    chosen[role] = _read(values[role], role, asked)
                continue
            typed = values.pop(role, None)
            if choice.column and (heading := find_column(imported, choice.column)):
                chosen[role] = own = _read(imported[heading], role, asked)
            if typed not in (None, own) and (asked or "").lower() != "none":
                self._counts[role] += 1
        return values | {"chosen": chosen}

    def _means_the_same(
        self,
        role: str,
        entry: Entry,
        said: Mapping[str, Any],
        folder: ServedFolder,
        columns: Columns,
    ) -> bool:
        """Tell whether a listing's labels, or subjects, are the ones that the page shows."""
        asked, used = ColumnChoice.parse(columns.asked.get(role)).column, columns.used.get(role)
        imported = said.get("columns", {})
        if asked is not None:
            taken = said.get("imported", {})  # from the column that the user chose in the page
            if taken.get(role) and taken[role] == cell(taken.get("columns", {}), asked):
                return True
            headings = list({**entry.columns, **imported})
            usual = candidates(headings, role) or (["folder1"] if role == "label" else [])
            if usual != [used or find_column(headings, asked)]:
                return False
        if used is None or (used in imported and imported[used] == entry.columns.get(used)):
            return True
        return columns.sheet == self._own_sheet(folder)

    def _own_sheet(self, folder: ServedFolder) -> str:
        """Return the identity of the sheet that a folder's page reads, or ""."""
        if folder.path not in self._own_sheets:
            container = Folder(str(folder.path)).scan()
            name = own_sheet(container, "none", "none")[1]
            self._own_sheets[folder.path] = name and container.origin(name)
        return self._own_sheets[folder.path]


def _read(text: str | None, role: str, asked: str | None) -> str | None:
    return read_names([text], role, asked).of[text]


def _saved(folder: ServedFolder, entry: Entry, whole_path: Callable[[Any], str]) -> Saved | None:
    """Look an entry up under the name that the page has for it. None if it lies outside."""
    paths = [Path(whole_path(one.path)) for one in (entry, *entry.parts)]
    if not all(path.is_relative_to(folder.path) for path in paths):
        return None
    name, *files = (path.relative_to(folder.path).as_posix() for path in paths)
    return folder.saved(entry, files[0] if name == os.curdir else name, files or [name])
