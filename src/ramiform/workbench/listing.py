"""Which cases a served folder holds. Nothing outside the folder is ever listed or read."""

import os
import posixpath
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import takewhile
from pathlib import Path

from ramiform.content import read_bytes
from ramiform.errors import InputError, RamiformError
from ramiform.formats.bundles import bundles
from ramiform.formats.kinds import format_of, suffix_of
from ramiform.images.kinds import HEAD_BYTES, image_kind, image_suffix
from ramiform.sheets.read import SHEET_SUFFIXES, parse_sheet
from ramiform.sources.containers import Folder, is_archive, is_clutter
from ramiform.sources.entries import Entry
from ramiform.sources.rows import Table, locate_rows
from ramiform.wording import counted, listed

MAX_FILES = 500_000
MAX_SHEETS = 20
DETACHED = (".mhd", ".nhdr")


@dataclass(frozen=True)
class Scan:
    """Each file's stamp by its relative name, and what was passed over on the way."""

    stamps: dict[str, str]
    outside: frozenset[str]
    notes: tuple[str, ...]


def is_inside(folder: Path, path: Path) -> bool:
    """Tell whether ``path`` lies in the resolved ``folder`` once every link is followed."""
    return Path(os.path.realpath(path)).is_relative_to(folder)


def outside_error() -> InputError:
    return InputError("it is a link to a file outside the folder", "copy the file itself in")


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


def scan_folder(folder: Path) -> Scan:
    stamps, outside, notes, pending = {}, set(), [], [""]
    while pending:
        place = pending.pop()
        try:
            with os.scandir(folder / place) as found:
                items = [item for item in found if not is_clutter(item.name)]
        except OSError as error:
            notes.append(f"Could not open the folder {place!r}: {error.strerror}.")
            continue
        if place and {"review.html", "cohort.csv"} <= {item.name for item in items}:
            notes.append(f"Skipped {place!r}, which holds the results of `ramiform trace`.")
            continue
        for item in items:
            name = f"{place}/{item.name}" if place else item.name
            if item.is_dir(follow_symlinks=False):
                pending.append(name)
            elif item.is_symlink() and not os.path.exists(item):  # noqa: PTH110
                notes.append(f"Skipped {name!r}, which is a link to nothing.")
            elif item.is_dir():
                notes.append(f"Skipped {name!r}, which is a link to a folder.")
            elif item.is_symlink() and not is_inside(folder, Path(item)):
                stamps[name] = ""
                outside.add(name)
            elif item.is_file():
                status = item.stat()
                stamps[name] = f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"
        if len(stamps) > MAX_FILES:
            raise InputError(
                f"the folder holds more than {MAX_FILES:,} files", "serve one study's folder"
            )
    return Scan(dict(sorted(stamps.items())), frozenset(outside), tuple(sorted(notes)))


def list_cases(folder: Path, scan: Scan) -> tuple[list[Entry], list[str]]:
    """Return an entry for each tree file, image and DICOM series, and notes on the choices made.

    An entry's ``file`` is its name within the folder. Only a tree's entry has a ``format``.
    """
    table, notes = _own_sheet(folder, scan)
    rows = {row.name: row.entry for row in table.rows if row.name} if table else {}
    masks = {entry.columns.get("mask") for entry in rows.values()}

    def entry(name: str) -> Entry:
        error = outside_error() if name in scan.outside else None
        return Entry(name, folder / name, None, name, format_of(name) or "", error=error)

    several = bundles(scan.stamps)
    entries = [
        Entry(b.name or b.files[0], None, None, b.name, b.format, parts=(*map(entry, b.files),))
        for b in several
    ]
    used = {name for bundle in several for name in bundle.files}
    series, skipped = defaultdict(list), []
    for name, stamp in scan.stamps.items():
        if name in used or name in masks:
            continue
        one = entry(name)
        kind, key = ("tree", None) if one.format else _kind(folder / name, stamp)
        if key is not None:
            series[posixpath.dirname(name), key].append(one)
        elif kind is not None or one.error:
            entries.append(one)
        elif is_archive(name):
            entries.append(replace(one, error=archive_error()))
        elif not suffix_of(name, (*SHEET_SUFFIXES, ".raw", ".zraw")):
            skipped.append(name)
    crowd = Counter([*(posixpath.dirname(e.file) for e in entries), *(p for p, _ in series)])
    for (place, _), slices in series.items():
        name = place if place and slices[1:] and crowd[place] == 1 else slices[0].file
        entries.append(replace(slices[0], file=name, parts=(*slices,) if slices[1:] else ()))
    entries.sort(key=lambda one: one.file)

    notes = [*scan.notes, *notes]
    if skipped:
        notes.append(f"Skipped {counted(len(skipped), 'other file')}: {listed(skipped, limit=3)}.")
    classes = {} if table and table.label_column else _classes([one.file for one in entries])
    if classes:
        notes.append("Cases without a label of their own take that of their subfolder.")
    for i, one in enumerate(entries):
        row = rows.get(one.file) or (rows.get(one.parts[0].file) if one.parts else None) or one
        label = row.label or classes.get(one.file)
        if row is not one or label:
            entries[i] = replace(
                one, label=label, subject=row.subject, columns=row.columns, base=row.base
            )
    return entries, notes


def archive_error() -> InputError:
    return InputError("the workbench does not open archives", "unpack it, and add its files")


def folder_of(folder: Path, scan: Scan) -> Folder:
    """Return the container in which a sheet's cells are looked up."""
    container = Folder(str(folder))
    container.spelled, container.names = os.curdir, list(scan.stamps)
    return container


@lru_cache(maxsize=100_000)
def _kind(path: Path, stamp: str) -> tuple[str | None, tuple[object, ...] | None]:
    """Return an image's kind, and what it shares with the other slices of its series."""
    try:
        if not stamp:
            return None, None
        with path.open("rb") as stream:
            kind = image_kind(path.name, stream.read(HEAD_BYTES))
        if kind != "dicom":
            return kind, None
        from ramiform.images.dicom import series_key

        return kind, series_key(path)
    except OSError:  # it is refused, with the reason, when it is read
        return image_kind(path.name), None


def _classes(names: list[str]) -> dict[str, str]:
    """Return each case's subfolder, at the first level where these differ."""
    places = [name.split("/")[:-1] for name in names]
    levels = zip(*filter(None, places), strict=False)
    level = len(list(takewhile(lambda steps: len(set(steps)) == 1, levels)))
    found = {n: place[level] for n, place in zip(names, places, strict=True) if place[level:]}
    # Folders that hold one case each are subjects or visits, not classes.
    return found if len(set(found.values())) < len(found) else {}


def _own_sheet(folder: Path, scan: Scan) -> tuple[Table | None, list[str]]:
    """Return the one sheet at the top of the folder that names its files."""
    names = [
        name
        for name, stamp in scan.stamps.items()
        if "/" not in name and stamp and suffix_of(name, SHEET_SUFFIXES) and not format_of(name)
    ]
    tables, notes = {}, []
    for name in names[:MAX_SHEETS]:
        try:
            sheet = parse_sheet(read_bytes(folder / name), name)
            table = locate_rows(sheet, folder_of(folder, scan), name, None, None)
        except RamiformError as error:
            notes.append(f"Did not use the sheet {name!r}. {error} Try Import sheet.")
            continue
        found = [row.name for row in table.rows if row.name]
        if 2 * len(set(found)) > len(found):  # a table of results names each file many times
            tables[name] = table
    if len(tables) > 1 and "cohort.csv" not in tables:
        return None, [
            *notes,
            f"Used none of the sheets {listed(list(tables))}. Import the right one.",
        ]
    chosen = tables.get("cohort.csv") or next(iter(tables.values()), None)
    if chosen and (missing := [row.entry.file for row in chosen.rows if not row.name]):
        notes.append(f"No file for {counted(len(missing), 'row')} of the sheet: {listed(missing)}.")
    return chosen, [*notes, *(chosen.notes if chosen else ())]
