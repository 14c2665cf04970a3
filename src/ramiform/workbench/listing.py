"""A served folder's cases, from the one lister. Nothing outside the folder is ever read."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from ramiform.errors import InputError, UsageError
from ramiform.images.kinds import image_suffix
from ramiform.sources.containers import Folder, is_archive
from ramiform.sources.entries import Entry
from ramiform.sources.listing import DECLINED, Listing, list_for_page
from ramiform.wording import counted, kind_of_note, listed

MAX_FILES = 500_000
DETACHED = (".mhd", ".nhdr")


def is_inside(folder: Path, path: Path) -> bool:
    """Tell whether ``path`` lies in the resolved ``folder`` once every link is followed."""
    return Path(os.path.realpath(path)).is_relative_to(folder)


def outside_error() -> InputError:
    return InputError("it is a link to a file outside the folder", "copy the file itself in")


def archive_error() -> InputError:
    return InputError("the workbench does not open archives", "unpack it, and add its files")


class ConfinedFolder(Folder):
    """A folder that spells its files from itself, and follows no link out of itself."""

    def __init__(self, folder: Path) -> None:
        super().__init__(str(folder))
        self.spelled = os.curdir
        self.outside: list[str] = []  # the links to folders that were not entered

    def enters(self, name: str) -> bool:
        if len(self.names) > MAX_FILES:
            raise InputError(
                f"the folder holds more than {MAX_FILES:,} files", "serve one study's folder"
            )
        if not self.holds(name):
            self.outside.append(name)
        return self.holds(name)

    def holds(self, name: str) -> bool:
        return name in self._plain or is_inside(self.path, self.path / name)

    def entry(self, name: str) -> Entry:
        entry = super().entry(name)
        return entry if self.holds(name) else replace(entry, error=outside_error())

    def head(self, name: str) -> bytes:
        return super().head(name) if self.holds(name) else b""


@dataclass(frozen=True)
class Scan:
    """Each file's stamp by its relative name; that of a link to the outside is empty."""

    stamps: Mapping[str, str] = field(default_factory=dict)
    container: ConfinedFolder | None = field(default=None, compare=False)


def scan_folder(folder: Path) -> Scan:
    container, stamps = ConfinedFolder(folder), {}
    for name in container.scan().names:
        stamps[name] = Entry(name, folder / name).stamp() if container.holds(name) else ""
    return Scan(stamps, container)


def folder_of(folder: Path, scan: Scan) -> ConfinedFolder:
    """Return the container in which a sheet's cells are looked up."""
    return scan.container or ConfinedFolder(folder)


def files_of(entry: Entry, folder: Path) -> list[Path]:
    """Return an entry's files, having checked just now that each is inside the folder."""
    if entry.error is not None:
        raise entry.error
    paths = [part.path for part in entry.parts or [entry] if part.path is not None]
    if not all(is_inside(folder, path) for path in paths):
        raise outside_error()
    if image_suffix(entry.file) in DETACHED:
        from ramiform.images.volumes import data_file

        pixels = data_file(paths[0])
        if pixels is not None and not is_inside(folder, pixels):
            raise outside_error()
    return paths


def list_cases(folder: Path, scan: Scan) -> tuple[list[Entry], list[str]]:
    """Return an entry for each tree file, image and DICOM series, and notes on the choices made.

    An entry's ``file`` is its name within the folder. Only a tree's entry has a ``format``.
    """
    container = folder_of(folder, scan)
    listing, notes = _listing(container)
    entries: dict[str, Entry] = {}
    absent = []
    for entry in listing.entries:
        parts = [_named(part, folder) for part in entry.parts]
        own = _named(replace(entry, parts=(*parts,)) if parts else entry, folder)
        if entry.path is not None and all(one.file in scan.stamps for one in parts or [own]):
            entries.setdefault(own.file, own)
        elif scan.stamps:
            absent.append(entry.file)
    for name in scan.stamps:
        if is_archive(name):
            entries[name] = replace(container.entry(name), error=archive_error())
        elif not container.holds(name):
            entries.setdefault(name, container.entry(name))
    notes += [note for note in listing.notes if kind_of_note(note) != "no roles"]
    if absent:
        notes.append(f"Could not open {counted(len(absent), 'input')}: {listed(absent)}.")
    if container.outside:
        notes.append(f"Did not follow the links out of the folder: {listed(container.outside)}.")
    return [entries[name] for name in sorted(entries)], notes


def _listing(container: ConfinedFolder) -> tuple[Listing, list[str]]:
    """Where a command would ask which column is meant, the page goes on without that column."""
    notes: list[str] = []
    for declined in DECLINED:
        try:
            return list_for_page(container, **dict.fromkeys(declined, "none")), notes
        except InputError:  # the folder holds no case
            break
        except UsageError:
            notes = ["Several columns of the sheet could be meant. Choose with Import sheet."]
    return Listing(iter(()), 0), notes


def _named(entry: Entry, folder: Path) -> Entry:
    """Name an entry by its place in the folder, however a sheet spelled it."""
    if entry.path is None:
        return entry
    name = os.path.normpath(entry.path).removeprefix(f"{folder}{os.sep}")
    if os.path.isabs(name):  # noqa: PTH117
        with suppress(ValueError):  # on another drive
            name = os.path.relpath(name, folder)  # too slow to use on each file of a large folder
    name = name.replace(os.sep, "/")
    if entry.parts and name == os.curdir:
        name = entry.parts[0].file
    return replace(entry, file=name, origin=name)
