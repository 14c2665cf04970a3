"""One input, ready to be read here or on a worker, and what comes of reading it."""

import os
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ramiform.content import MEGABYTE, gunzipped, read_bytes
from ramiform.corrections.history import History
from ramiform.errors import InputError
from ramiform.formats.kinds import parse_trees
from ramiform.sources.annotations import annotated
from ramiform.tree.assembly import Assembly
from ramiform.tree.cohort import Case, InputRecord, Provenance
from ramiform.tree.tree import Tree

BYTES_AT_ONCE = MEGABYTE  # trees that are parsed together share their arrays


@dataclass(frozen=True, slots=True)
class Entry:
    """A file on disk (``path``), a member of an archive (``data``), or a fault (``error``).

    file, origin, label, subject, columns: as in :class:`Case`.
    format: the tree format, or "" for anything else.
    base: the folder from which other files in ``columns`` are named.
    repairs: what listing had to put right, such as the case of the file's name.
    parts: the files that make up one tree, if there are several: curves, or edges and positions.
    member: for a file that a sheet in an archive names, its name with the archive's before it.
    records, said_of_parts: from the workbench, by the tree's number as in :class:`Case`.
    """

    file: str
    path: Path | None = None
    data: bytes | None = field(default=None, repr=False)
    origin: str = ""
    format: str = ""
    label: str | None = None
    subject: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    base: Path | None = None
    error: InputError | None = None
    repairs: tuple[str, ...] = ()
    parts: tuple["Entry", ...] = ()
    member: str = ""
    records: Mapping[int | None, Path] = field(default_factory=dict)
    said_of_parts: Mapping[int | None, Mapping[str, Any]] = field(default_factory=dict)

    @property
    def place(self) -> str:
        """The name by which the user can find the file, for messages."""
        return self.member or self.file

    @property
    def record(self) -> Path | None:
        """The record of edits of an image, or of a file's only tree."""
        return self.records.get(None)

    def contents(self) -> list[Path | bytes]:
        """Return the paths, or the bytes from an archive, that make up the entry."""
        if self.error is not None:
            raise self.error
        return [part.path or part.read() for part in self.parts or [self]]

    def read(self) -> bytes:
        """Return the file's bytes, or raise :class:`InputError`."""
        if self.error is not None:
            raise self.error
        if self.data is not None:
            return self.data
        if self.path is None:
            raise InputError("it is a folder, not a file", "name a file")
        return read_bytes(self.path)

    def stamp(self) -> str:
        """Return a text that changes when the content does, without reading a file on disk."""
        if self.parts:
            return " ".join(part.stamp() for part in self.parts)
        if self.data is not None:
            return f"{len(self.data)}:{zlib.crc32(self.data)}"
        try:
            status = os.stat(self.path or "")  # noqa: PTH116
        except (OSError, ValueError):
            return ""
        return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


@dataclass(frozen=True, slots=True)
class Reading:
    """An entry's trees, a case for each, and its line of the log."""

    trees: Sequence[Tree]
    cases: Sequence[Case]
    record: InputRecord


def read_entry(entry: Entry) -> Reading:
    """Read an entry. Bad input gives a refused record, never an exception."""
    try:
        if entry.parts and entry.error is None:
            data = {part.file: part.read() for part in entry.parts}
            return reading_of(entry, parse_trees(data, entry.format))
        return reading_of(entry, parse_trees(entry.read(), entry.format or None))
    except InputError as error:
        return refusal(entry, error)


def read_swc_entries(entries: Sequence[Entry]) -> list[Reading]:
    """Return what :func:`read_entry` would for each of some SWC files, in less time."""
    from ramiform.formats.swc import parse_many

    readings: dict[int, Reading] = {}
    held: dict[int, bytes] = {}
    for i, entry in enumerate(entries):
        try:
            held[i] = gunzipped(entry.read())
        except InputError as error:
            readings[i] = refusal(entry, error)
        if i == len(entries) - 1 or sum(map(len, held.values())) >= BYTES_AT_ONCE:
            for j, made in zip(held, parse_many(list(held.values())), strict=True):
                readings[j] = (
                    refusal(entries[j], made)
                    if isinstance(made, InputError)
                    else reading_of(entries[j], [made])
                )
            held = {}
    return [readings[i] for i in range(len(entries))]


def refusal(entry: Entry, error: InputError) -> Reading:
    """Return the reading of an entry that is refused."""
    error = error.in_file(error.file or entry.place)
    return Reading((), (), InputRecord(entry.file, "refused", label=entry.label, error=error))


def reading_of(entry: Entry, made: Sequence[Assembly], traced: Provenance | None = None) -> Reading:
    """Return the reading of an entry from which these trees were made.

    traced: how an image's tree came about. A tree file's corrections are applied here.
    """
    trees, cases, repairs = [], [], list(entry.repairs)
    length = joined = omitted = 0.0
    provenance = traced or "file"
    for number, one in enumerate(made, 1):
        part = number if len(made) > 1 else None
        said = entry.said_of_parts.get(part, {})
        if said.get("excluded") is not None:
            continue
        if traced is None and part in entry.records:
            try:
                one, provenance = _corrected(one, History(entry.records[part]), provenance)
            except InputError as error:
                return refusal(entry, error)
        case = Case(
            entry.file, part, entry.origin, "image" if traced else entry.format,
            entry.label, entry.subject, entry.columns,
        )  # fmt: skip
        trees.append(one.tree)
        cases.append(annotated(case, said))
        repairs += [f"tree {part}: {repair}" if part else repair for repair in one.repairs]
        if one.cable is not None:
            length += one.cable
        elif (lengths := one.tree.edge_lengths()) is not None:
            length += float(lengths.sum())
        joined += one.joined_length
        omitted += one.omitted_length
    record = InputRecord(
        entry.file, "repaired" if repairs else "read", len(trees), entry.label,
        tuple(repairs), None, length, joined, omitted, provenance,
    )  # fmt: skip
    return Reading(trees, cases, record)


def _corrected(made: Assembly, history: History, so_far: Provenance) -> tuple[Assembly, Provenance]:
    if history.n_edits:
        made = replace(made, tree=history.tree_after(history.n_done), cable=None)
    if history.checked and so_far != "corrected":
        return made, "checked"
    return made, "corrected" if history.n_edits else so_far
