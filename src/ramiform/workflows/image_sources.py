"""List the images of a source, with the slices of each DICOM series as one entry."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ramiform.errors import InputError
from ramiform.formats.kinds import TREE_SUFFIXES
from ramiform.images.kinds import HEAD_BYTES, image_kind, is_image
from ramiform.sources.containers import identity
from ramiform.sources.entries import Entry, Reading, read_entry
from ramiform.sources.listing import Listing, list_source

RECORDS = ".ramiform"  # beside the results: what lets a batch resume


def list_inputs(
    source: str | Path,
    *,
    label: str | None = None,
    subject: str | None = None,
    suffixes: Sequence[str] = TREE_SUFFIXES,
) -> Listing:
    """Like ``list_source``, with images too; ``suffixes=()`` lists images alone."""
    listing = list_source(source, label=label, subject=subject, suffixes=suffixes, accept=is_image)
    entries = listing.entries
    if os.path.isdir(source):  # noqa: PTH112
        entries = (entry for entry in entries if not _is_saved_mask(entry))
    listing.entries = with_series(entries)
    return listing


def read_input(entry: Entry) -> Reading:
    """Like ``read_entry``, but an image is traced with the defaults and its row's root."""
    if kind_of(entry) is None:
        return read_entry(entry)
    from ramiform.workflows.trace.case import read_traced

    return read_traced(entry)


def kind_of(entry: Entry) -> str | None:
    """Return the kind of image that an entry is, or None for anything else."""
    if entry.format or entry.error:
        return None
    if entry.parts:
        return "dicom"
    if entry.path is None:
        return image_kind(entry.file, (entry.data or b"")[:HEAD_BYTES])
    try:
        with entry.path.open("rb") as stream:
            return image_kind(entry.path.name, stream.read(HEAD_BYTES))
    except (OSError, ValueError):
        return image_kind(entry.path.name)


def contents_of(entry: Entry) -> list[Path | bytes]:
    """Return the paths, or the bytes from an archive, that make up an entry's image."""
    if entry.error is not None:
        raise entry.error
    return [part.path or part.read() for part in entry.parts or [entry]]


def with_series(entries: Iterable[Entry]) -> Iterator[Entry]:
    """Yield the entries, then the series that their slices form."""
    slices: dict[tuple[Any, ...], list[Entry]] = defaultdict(list)
    for entry in entries:
        if entry.parts or entry.format or entry.error:
            yield entry
        elif entry.path is not None and os.path.isdir(entry.path):  # noqa: PTH112
            yield _series_in(entry)
        elif key := _series_key(entry):
            folder = os.path.dirname(entry.file)  # noqa: PTH120
            slices[folder, key, *sorted(entry.columns.items())].append(entry)
        else:
            yield entry
    per_folder = Counter(folder for folder, *_ in slices)
    for (folder, *_), parts in slices.items():
        parts.sort(key=lambda part: part.file)
        yield _series(parts, folder if per_folder[folder] == 1 else "") if parts[1:] else parts[0]


def _series_key(entry: Entry) -> tuple[Any, ...] | None:
    if kind_of(entry) != "dicom":
        return None
    from ramiform.images.dicom import series_key

    return series_key(contents_of(entry)[0])


def _series(parts: list[Entry], folder: str) -> Entry:
    """Name a series after its folder if it has one to itself, and else after its first file."""
    series = replace(parts[0], data=None, parts=(*parts,))
    if not folder:
        return series
    series = replace(series, file=folder)
    if series.path is not None:
        series = replace(series, path=series.path.parent, origin=identity(str(series.path.parent)))
    # That folder is a case, and no class.
    levels = [name for name in series.columns if name.removeprefix("folder").isdigit()]
    columns = {name: text for name, text in series.columns.items() if name not in levels[-1:]}
    own_class = len(levels) == 1 and not columns
    return replace(series, columns=columns, label=None if own_class else series.label)


def _series_in(entry: Entry) -> Entry:
    """Return the entry of a sheet's row that names a folder."""
    inner = list_inputs(entry.path or "", label="none", subject="none", suffixes=())
    found = [series for series in inner.entries if series.parts]
    if len(found) == 1:
        return replace(entry, parts=found[0].parts)
    held = f"{len(found)} DICOM series" if found else "no DICOM series"
    remedy = "name a file, or a folder that holds one series"
    return replace(entry, error=InputError(f"it is a folder that holds {held}", remedy))


def _is_saved_mask(entry: Entry) -> bool:
    if entry.path is None or ".mask." not in entry.path.name:
        return False
    stem = entry.path.name.rpartition(".mask.")[0]
    return (entry.path.parent / RECORDS / f"{stem}.json").is_file()
