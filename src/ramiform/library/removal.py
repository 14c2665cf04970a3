"""Which stored files the user means to erase. Where there is doubt, a file stays."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from ramiform.errors import InputError
from ramiform.formats.kinds import suffix_of
from ramiform.library.catalogue import StoredFile
from ramiform.library.snapshot import former_origins
from ramiform.library.writer import Writer
from ramiform.search.filters import Where, select
from ramiform.sheets.read import SHEET_SUFFIXES
from ramiform.sources.amendments import Originals
from ramiform.sources.containers import identity
from ramiform.sources.listing import list_source
from ramiform.tree.cohort import Case
from ramiform.tree.tree import Ints
from ramiform.wording import listed


def files_meeting(
    writer: Writer, files: Iterable[StoredFile], where: Where
) -> tuple[list[StoredFile], list[str]]:
    """Return the files all of whose trees meet the conditions exactly, and notes for the user."""
    snapshot = writer.snapshot()

    def cases(ids: Ints) -> Iterator[Case]:
        return (snapshot.cases[place] for place in snapshot.places(ids).tolist())

    masks, notes = select(snapshot.parts, where, cases, to_erase=True)
    met = np.zeros(writer.manifest.next_id, bool)
    for part, mask in zip(snapshot.parts, masks, strict=True):
        met[part["id"][mask]] = True
    chosen, mixed = [], []
    for file in files:
        own = met[file.first_id : file.first_id + file.n_trees].tolist()
        if all(own):
            chosen.append(file)
        elif any(own):
            mixed.append(file.file)
    if mixed:
        notes.append(
            f"Kept {listed(mixed)}, of whose trees only some meet the conditions. "
            "Name a file to erase all of it."
        )
    return chosen, notes


def files_named(writer: Writer, name: str) -> Iterator[StoredFile]:
    """Yield the stored files that a path or a printed name stands for."""
    if not name:  # as an unset variable gives it; as a path, it would be the working folder
        raise InputError("the name is empty", "name the file or folder to remove", '""')
    catalogue, origins = writer.catalogue, [identity(name)]
    is_table = suffix_of(name, SHEET_SUFFIXES) and Path(name).is_file()
    is_sheet = is_table and not catalogue.file(origins[0])
    if is_sheet:
        rows = list_source(Originals(name), label="none", subject="none").entries
        # A row's file may be gone by now.
        origins = [row.origin or identity(Path(name).parent / row.file) for row in rows]
    found = []
    for origin in filter(None, origins):
        former = former_origins(origin, writer.here, writer.manifest.homes)
        for own in (origin, *(other for other in former if not os.path.lexists(other))):
            # A row stands for one file, even if its cell has lost all but the folder.
            below = () if is_sheet else catalogue.files_under(own)
            if files := [*filter(None, [catalogue.file(own)]), *below]:
                found += files
                break
    if not found:
        found = catalogue.files_spelled(name)
        if len(found) > 1:
            raise InputError(
                f"the library holds {len(found)} files of this name",
                f"name one in full: {listed([file.origin for file in found], 'or')}",
                name,
            )
    if not found:
        raise InputError("the library holds no such file", "name it as a search does", name)
    yield from found
