"""The folder that `trace` writes: its names, what lets it resume, and what it must not destroy."""

import hashlib
import json
import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

from ramiform.errors import UsageError
from ramiform.files import write_durably
from ramiform.images.kinds import image_suffix
from ramiform.images.write import MASK_SUFFIXES
from ramiform.sources.entries import Entry
from ramiform.sources.listing import TRACE_RECORDS as RECORDS

VERSION = 1
BATCH, MODEL = "_batch", "_model"  # the records of the files that belong to no one image
LONGEST_STEM = 180  # bytes, which leaves room for suffixes on every file system


@dataclass(frozen=True)
class Record:
    """What was last written for one image.

    source: where the image is, from the results folder.
    fingerprint: all that the result depends on.
    digests: of each file written, to tell it from one that a person has changed since.
    summary: the image's line in the tables and the review.
    """

    source: str = ""
    fingerprint: str = ""
    digests: dict[str, str] = field(default_factory=dict)
    summary: dict[str, Any] = field(default_factory=dict)


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


class ResultsFolder:
    """A results folder. Files appear whole or not at all, so a batch can be stopped at any time."""

    def __init__(self, folder: Path) -> None:
        if folder.exists() and not folder.is_dir():
            raise UsageError(f"{folder} is a file. Give a folder for the results.")
        self.folder = folder
        self.set_aside: list[str] = []
        self.records = {
            path.stem: record
            for path in sorted((folder / RECORDS).glob("*.json"))
            if (record := _read_record(path)) is not None
        }

    def source_of(self, entry: Entry) -> str:
        """Return a name for the image that stays true if it moves together with the results."""
        if entry.path is None:
            return entry.origin or entry.file
        try:
            return Path(os.path.relpath(entry.path.resolve(), self.folder.resolve())).as_posix()
        except ValueError:  # on another drive
            return entry.path.as_posix()

    def stems(self, entries: Sequence[Entry]) -> list[str]:
        """Return a different stem for each entry, whatever their order.

        An image keeps the stem that it had. A stem that two images share, or that belongs to an
        image of an earlier run, is lengthened by the folder, then the suffix, then a digest.
        """
        sources = [self.source_of(entry) for entry in entries]
        repeats = Counter(sources)
        taken = {BATCH, MODEL, *self._stems_of_input_masks(entries)}
        earlier = {
            record.source: stem
            for stem, record in self.records.items()
            if stem.casefold() not in taken
        }
        stems = [earlier.get(source, "") if repeats[source] == 1 else "" for source in sources]
        taken.update(stem.casefold() for stem in stems)
        taken.update(
            stem.casefold()
            for stem, record in self.records.items()
            if record.source not in repeats and self._still_there(record.source)
        )
        waiting = {i: _names(entries[i]) for i, stem in enumerate(stems) if not stem}
        while waiting:
            offers = {i: next(names) for i, names in waiting.items()}
            wanted = Counter(offer.casefold() for offer in offers.values())
            for i, offer in offers.items():
                # Rows that are alike in everything are numbered in order.
                alone = wanted[offer.casefold()] == 1 or re.search(r"-[0-9a-f]{8}-\d+$", offer)
                if alone and offer.casefold() not in taken:
                    stems[i] = offer
                    taken.add(offer.casefold())
                    del waiting[i]
        return stems

    def finished(self, stem: str, fingerprint: str, with_mask: bool) -> Record | None:
        """Return the record of a result that is up to date and untouched."""
        record = self.records.get(stem)
        if record is None or record.fingerprint != fingerprint or not self.picture(stem).is_file():
            return None
        if with_mask and all(name.endswith(".swc") for name in record.digests):
            return None
        return record if all(self._is_ours(stem, name) for name in record.digests) else None

    def picture(self, stem: str) -> Path:
        return self.folder / RECORDS / f"{stem}.jpg"

    def publish(self, stem: str, files: Mapping[str, bytes], record: Record) -> None:
        """Write an image's files in place of its earlier ones, and then its record."""
        (self.folder / RECORDS).mkdir(parents=True, exist_ok=True)
        for name in {*files, *self.records.get(stem, Record()).digests}:
            path = self.folder / name
            if not path.is_file() or (name in files and path.read_bytes() == files[name]):
                continue
            if not self._is_ours(stem, name):
                self._set_aside(path)
            elif name not in files:
                path.unlink()
        for name, data in files.items():
            self.write(self.folder / name, data)
        record.digests.update({name: digest(data) for name, data in files.items()})
        self.records[stem] = record
        content = json.dumps({"version": VERSION, **vars(record)}, indent=1)
        self.write(self.folder / RECORDS / f"{stem}.json", content.encode())

    def write(self, path: Path, data: bytes) -> None:
        write_durably(path, data)

    def _stems_of_input_masks(self, entries: Sequence[Entry]) -> Iterator[str]:
        """Yield the stems whose saved masks would take the place of an input."""
        for path in (entry.path for entry in entries if entry.path):
            for suffix in MASK_SUFFIXES.values():
                if path.name.endswith(suffix) and path.parent.resolve() == self.folder.resolve():
                    yield path.name.removesuffix(suffix).casefold()

    def _is_ours(self, stem: str, name: str) -> bool:
        path, known = self.folder / name, self.records.get(stem, Record()).digests
        return path.is_file() and digest(path.read_bytes()) == known.get(name)

    def _set_aside(self, path: Path) -> None:
        names = (path.with_name(path.name + (f".{n}.bak" if n > 1 else ".bak")) for n in count(1))
        self.set_aside.append(path.rename(next(name for name in names if not name.exists())).name)

    def _still_there(self, source: str) -> bool:
        """Tell whether an image exists, or the archive that held it."""
        path = self.folder / source
        return path.exists() or any(parent.is_file() for parent in path.parents)


def _read_record(path: Path) -> Record | None:
    """Return a record, or None if it is damaged or newer: its image is then simply traced again."""
    try:
        content = json.loads(path.read_bytes())
        record = Record(**content) if content.pop("version") == VERSION else None
        return record if record and all(Path(n).name == n for n in record.digests) else None
    except (OSError, ValueError, TypeError, LookupError, AttributeError):
        return None


def _names(entry: Entry) -> Iterator[str]:
    """Yield ever more particular stems."""
    *folders, name = [part for part in re.split(r"[/\\]", entry.file) if part.strip(".")] or [
        "image"
    ]
    suffix = image_suffix(name)
    stem = name[: len(name) - len(suffix)]
    nearest = [f"{folder}_" for folder in folders[-1:]]
    yield _safe(stem)
    yield _safe("".join([*nearest, stem]))
    yield _safe(stem + suffix.replace(".", "_"))
    yield _safe("_".join([*folders[-3:], stem]))
    marked = (
        f"{_safe(stem)}-{digest(repr((entry.file, sorted(entry.columns.items()))).encode())[:8]}"
    )
    yield marked
    yield from (f"{marked}-{n}" for n in count(1))


def _safe(stem: str) -> str:
    """Return a stem that is neither hidden nor too long, and that every system allows."""
    stem = re.sub(r'[\x00-\x1f<>:"|?*\ud800-\udfff]|^\.', "_", stem) or "image"
    return stem.encode()[:LONGEST_STEM].decode(errors="ignore")
