"""Tell images from other files, and join the slices of each DICOM series into one entry."""

import os
import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from ramiform.corrections.records import find_record
from ramiform.formats.bundles import Bundle
from ramiform.images.kinds import HEAD_BYTES, image_kind
from ramiform.sources.containers import Container, identity
from ramiform.sources.entries import Entry

SeriesKey = tuple[Any, ...]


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


def find_images(container: Container, names: Iterable[str]) -> tuple[list[str], list[Bundle]]:
    """Return the files among ``names`` that are an image each, and the series that others form.

    A series is named after its folder if it is alone there, and else after its first file.
    """
    singles: list[str] = []
    slices: dict[tuple[str, SeriesKey], list[str]] = defaultdict(list)
    for name in names:
        kind = image_kind(name, container.head(name))
        if kind == "dicom" and (key := _series_key(container.entry(name))):
            slices[posixpath.dirname(name), key].append(name)
        elif kind is not None:
            singles.append(name)
    n_images = Counter([*map(posixpath.dirname, singles), *(folder for folder, _ in slices)])
    series = []
    for (folder, _), files in slices.items():
        if len(files) == 1:
            singles += files
        else:
            name = folder if n_images[folder] == 1 else min(files)
            series.append(Bundle(name, tuple(sorted(files)), ""))
    return singles, series


def with_series(entries: Iterable[Entry], *, originals: bool = False) -> Iterator[Entry]:
    """Yield the entries, then the series among them: a shell pattern names slices one by one."""
    slices: dict[tuple[Any, ...], list[Entry]] = defaultdict(list)
    for entry in entries:
        if not entry.parts and kind_of(entry) == "dicom" and (key := _series_key(entry)):
            folder = os.path.dirname(entry.file)  # noqa: PTH120
            slices[folder, key, *sorted(entry.columns.items())].append(entry)
        else:
            yield entry
    n_series = Counter(folder for folder, *_ in slices)
    for (folder, *_), parts in slices.items():
        parts.sort(key=lambda part: part.file)
        if len(parts) == 1:
            yield parts[0]
            continue
        series = _series(parts, folder if n_series[folder] == 1 else "")
        record = None if originals else find_record(series.contents())
        yield replace(series, records={None: record}) if record else series


def _series(parts: Sequence[Entry], folder: str) -> Entry:
    series = replace(parts[0], data=None, parts=(*parts,))
    if not folder or series.path is None:
        return series
    return replace(series, file=folder, path=series.path.parent, origin=identity(folder))


def _series_key(entry: Entry) -> SeriesKey | None:
    from ramiform.images.dicom import series_key

    if entry.error is not None:
        return None
    return _key_on_disk(entry.path, entry.stamp()) if entry.path else series_key(entry.read())


@lru_cache(maxsize=100_000)  # the workbench lists its folder again at every change
def _key_on_disk(path: Path, stamp: str) -> SeriesKey | None:
    from ramiform.images.dicom import series_key

    return series_key(path)
