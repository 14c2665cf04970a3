"""Recognise a file that the library already holds from another place."""

import os
from collections import defaultdict
from pathlib import Path, PurePath

from ramiform.library.catalogue import StoredFile
from ramiform.library.writer import Writer
from ramiform.sources.entries import Entry
from ramiform.wording import counted, listed

NAMES_SHOWN = 3


class Moves:
    """Tells, during one add, the files that have moved from those that are copies or new.

    A file has moved if a stored one has its name and content, and is gone from its old place.
    """

    def __init__(self, writer: Writer) -> None:
        self._catalogue = writer.catalogue
        self._earlier_ids = writer.manifest.next_id
        self.is_possible = bool(writer.manifest.packs)
        if self.is_possible:
            self._catalogue.index_contents()
        # Content that several files share is looked up once, however many they are.
        self._shared: dict[str, dict[str, list[StoredFile]] | None] = {}
        self._claimed: set[int] = set()
        self._copies: list[str] = []

    def former(self, entry: Entry, content: str) -> StoredFile | None:
        """Return the stored file that a new entry, with this digest, is after a move."""
        vanished = self._vanished(content)
        if vanished is None:
            return None
        alike = vanished.get(PurePath(entry.origin).name, [])
        fitting = (file for file in reversed(alike) if self._may_be(entry, file))
        found = next(fitting, None)
        if found is None:
            self._copies.append(entry.file)
            return None
        self._claimed.add(found.first_id)
        if found is alike[-1]:
            alike.pop()
        return found

    def notes(self) -> list[str]:
        notes = []
        if self._claimed:
            notes.append(
                f"Recognised {counted(len(self._claimed), 'file')} that had moved, "
                "and kept each once, under its new path."
            )
        if self._copies:
            notes.append(
                f"The library already held copies of {counted(len(self._copies), 'file')}, from "
                f"other places, and now holds both: {listed(self._copies, limit=NAMES_SHOWN)}. "
                "`ramiform library remove` takes out either."
            )
        return notes

    def _vanished(self, content: str) -> dict[str, list[StoredFile]] | None:
        """Return by name the files of this content that are gone, or None if none is stored."""
        if content in self._shared:
            return self._shared[content]
        stored = self._catalogue.files_holding(content)
        earlier = [file for file in stored if file.first_id < self._earlier_ids]
        by_name = defaultdict(list)
        # Last first, as they are taken from the end: a renamed folder keeps its files' order.
        for file in sorted(earlier, key=lambda file: -file.first_id):
            if _is_gone(file.origin):
                by_name[PurePath(file.origin).name].append(file)
        if len(stored) > 1:
            self._shared[content] = by_name if earlier else None
        return by_name if earlier else None

    def _may_be(self, entry: Entry, file: StoredFile) -> bool:
        """Say whether nothing known of a stored file tells it from the entry."""
        label, subject, _ = file.details
        if file.first_id in self._claimed or _differ(subject, entry.subject):
            return False
        # Trees without geometry can be equal by chance. Otherwise a class was only renamed.
        return entry.format != "newick" or not _differ(label, entry.label)


def _differ(one: str | None, other: str | None) -> bool:
    return one is not None and other is not None and one != other


def _is_gone(origin: str) -> bool:
    """Say whether a file, or the archive that held it, is no longer there."""
    path = Path(origin)
    if not path.is_absolute() or os.path.lexists(path):
        return False
    return not any(map(os.path.isfile, path.parents))
