"""What the workbench has saved about one folder, looked up for one file at a time."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from ramiform.corrections.journal import SUFFIX, read_header
from ramiform.corrections.records import EDITS, RESULTS, Records, digest_of
from ramiform.errors import InputError, UsageError
from ramiform.sources.annotations import FILE
from ramiform.sources.containers import Folder
from ramiform.sources.entries import Entry
from ramiform.sources.followed_sheets import RESET, FolderAnnotations

Part = int | None  # a tree's number within a file that holds several
PageLister = Callable[[Folder], Iterable[Entry]]


@dataclass(frozen=True)
class Saved:
    """What is saved about one file: what the user said of its trees, and their records of edits.

    outdated: the file was corrected, but has changed since.
    """

    said: Mapping[Part, Mapping[str, Any]] = field(default_factory=dict)
    records: Mapping[Part, Path] = field(default_factory=dict)
    outdated: bool = False

    def __bool__(self) -> bool:
        return bool(self.said or self.records or self.outdated)


class ServedFolder:
    """A folder's annotations and records, for reading. Nothing is written, and no lock is taken."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.annotations = FolderAnnotations(path / RESULTS / FILE)
        self._records = Records(path / RESULTS)
        self._listed: dict[str, Entry] | None = None
        # Digesting every file would double the time of reading, so names narrow them down.
        self._parts: dict[str, set[Part]] = defaultdict(set)
        self._parts_by_digest: dict[str, set[Part]] = defaultdict(set)
        self._corrected: set[str | None] = set()
        for name in self.annotations.cases:
            file, mark, number = name.rpartition("#")
            self._parts[name].add(None)
            if mark and number.isdecimal():
                self._parts[file].add(int(number))
            if digest := self.annotations.cases[name].get("digest"):
                self._note_digest(digest)
        for record in self._records.folder.glob(f"*{SUFFIX}"):
            self._note_digest(record.name.removesuffix(SUFFIX).rpartition(".")[2])
            try:
                self._corrected.add(read_header(record)["file"])
            except (InputError, OSError):
                self._corrected.add(None)  # whose it is shows only in the digest

    def __bool__(self) -> bool:
        return bool(self._parts or self._corrected or self.annotations.misses_files())

    def saved(self, entry: Entry, name: str, files: list[str]) -> Saved:
        """Return what is saved about an entry, whose name and files are spelled from the folder.

        A damaged record raises :class:`InputError`.
        """
        was_corrected = not self._corrected.isdisjoint(files)
        content = ""
        if was_corrected or self._has_strays:
            with suppress(OSError):  # it is refused, with the reason, when it is read
                content = digest_of(entry.contents())
        said, records = {}, {}
        for part in {None, *self._parts.get(name, ()), *self._parts_by_digest.get(content, ())}:
            case = name if part is None else f"{name}#{part}"
            digest = content if part is None or not content else f"{content}-{part}"
            if values := self.annotations.said(case, digest or None):
                said[part] = values
            if content and (record := self._records.find(digest, files)):
                records[part] = record
        if name not in self.annotations.cases and any(
            values.get("imported") == RESET for part, values in said.items() if part is not None
        ):
            said.pop(None, None)  # the file's row must not come back to a tree that was reset
        may_be_outdated = was_corrected and content and not records
        outdated = may_be_outdated and self._records.outdated(content, files[0])
        return Saved(said, records, bool(outdated))

    def listed(self, origin: str, lister: PageLister) -> Entry | None:
        """Return a file's entry as the page lists it, before anything is typed."""
        if self._listed is None:
            self._listed = {}
            with suppress(InputError, UsageError):  # then the page has no such values either
                for entry in lister(Folder(str(self.path)).scan()):
                    self._listed.setdefault(entry.origin, entry)
        return self._listed.get(origin)

    @cached_property
    def _has_strays(self) -> bool:
        """Whether anything saved has lost its file, which may now have another name."""
        if None in self._corrected or self.annotations.misses_files():
            return True
        names = filter(None, self._corrected)
        return bool(self.annotations.strays()) or not all((self.path / n).exists() for n in names)

    def _note_digest(self, digest: str) -> None:
        content, _, number = digest.partition("-")
        self._parts_by_digest[content].add(int(number) if number.isdecimal() else None)


class ServedFolders:
    """Finds served folders, and opens each just once for all the sources of one call."""

    def __init__(self) -> None:
        self._at: dict[str, ServedFolder | None] = {}
        self._above: dict[str, list[ServedFolder]] = {}
        self.announced: set[str] = set()  # the folders of whose labels the user has been told

    def at(self, folder: str) -> ServedFolder | None:
        if folder not in self._at:
            marks = (Path(folder, RESULTS, name) for name in (FILE, EDITS))
            was_served = any(map(os.path.exists, marks))
            self._at[folder] = ServedFolder(Path(folder)) if was_served else None
        return self._at[folder]

    def above(self, folder: str) -> list[ServedFolder]:
        """Return the served folders that have saved anything, from ``folder`` upwards."""
        if folder not in self._above:
            chain = (folder, *map(str, Path(folder).parents))
            self._above[folder] = list(filter(None, map(self.at, chain)))
        return self._above[folder]
