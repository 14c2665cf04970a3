"""A segment: named arrays in one file that never changes, checked page by page as it is read.

The file is the arrays, a checksum for each page of them, a JSON footer, and the footer's length.
The catalogue holds the footer's checksum, and the footer holds the seed of the pages' checksums.
"""

import json
import mmap
import os
import secrets
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from ramiform.errors import InputError
from ramiform.library.layout import SEGMENTS, SUFFIX

PAGE = 1 << 14
ALIGNMENT = 64
CHUNK = 1 << 23
MOST_RESIDENT = 1 << 25  # bytes that a streamed segment keeps mapped
SUM = np.dtype("<u8")

Content = NDArray[Any] | Iterable[bytes | NDArray[np.uint8]]


class Damage(InputError):
    """A library's file is not as it was written."""


def damage(file: Path, what: str) -> Damage:
    return Damage(
        f"the library is damaged: {what}",
        "restore it from a backup, or run `ramiform library check --repair` on it",
        str(file),
    )


@dataclass(frozen=True)
class Seal:
    """What the catalogue knows of a segment."""

    name: str
    size: int
    checksum: int


def write_segment(library: Path, kind: str, arrays: Mapping[str, Content]) -> Seal:
    """Write a new segment through to the disk. An array may be a stream of bytes."""
    seed = secrets.randbits(60)
    path = library / SEGMENTS / f"{kind}-{seed:015x}{SUFFIX}"
    layout = {}
    with path.open("xb") as file:
        pages = _Pages(file, seed)
        for name, content in arrays.items():
            pages.write(bytes(-pages.size % ALIGNMENT))
            start = pages.size
            if isinstance(content, np.ndarray):
                dtype = content.dtype.newbyteorder("<")
                pages.write(np.ascontiguousarray(content, dtype).reshape(-1).view(np.uint8))
                layout[name] = dtype.str, content.shape, start
            else:
                for chunk in content:
                    pages.write(chunk)
                layout[name] = "|u1", (pages.size - start,), start
        pages.write(bytes(-pages.size % SUM.itemsize))
        footer = json.dumps({"seed": seed, "body": pages.size, "arrays": layout}).encode()
        footer += len(footer).to_bytes(8, "little")
        file.write(pages.checksums() + footer)
        file.flush()
        os.fsync(file.fileno())
        size = file.tell()
    sync_folder(path.parent)
    return Seal(path.name, size, xxh3_64_intdigest(footer))


def sync_folder(folder: Path) -> None:
    """Make the names in a folder survive a power cut, where the system has a way to."""
    if os.name == "posix":
        handle = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)


class _Pages:
    """Writes bytes, and keeps the checksum of each page."""

    def __init__(self, file: IO[bytes], seed: int) -> None:
        self.file, self.seed, self.size = file, seed, 0
        self.sums: list[int] = []
        self.rest = b""

    def write(self, content: Any) -> None:
        data = memoryview(content)
        for start in range(0, len(data), CHUNK):
            chunk = data[start : start + CHUNK]
            self.size += self.file.write(chunk)
            held = memoryview(self.rest + chunk)
            whole = len(held) - len(held) % PAGE
            for at in range(0, whole, PAGE):
                self.sums.append(
                    xxh3_64_intdigest(held[at : at + PAGE], self.seed + len(self.sums))
                )
            self.rest = bytes(held[whole:])

    def checksums(self) -> bytes:
        last = [xxh3_64_intdigest(self.rest, self.seed + len(self.sums))] if self.rest else []
        return np.array(self.sums + last, SUM).tobytes()


class Segment(Mapping[str, "CheckedArray"]):
    """An open segment. It stays readable even if a writer deletes its file."""

    def __init__(self, library: Path, seal: Seal) -> None:
        self.path = library / SEGMENTS / Path(seal.name).name
        try:
            with self.path.open("rb") as file:
                if (size := os.fstat(file.fileno()).st_size) != seal.size:
                    raise damage(self.path, f"this file has {size:,} bytes, not {seal.size:,}")
                self.map = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        except FileNotFoundError:
            raise damage(self.path, "this file is missing") from None
        length = int.from_bytes(self.map[-8:], "little")
        footer = self.map[-8 - min(length, CHUNK) :]
        if xxh3_64_intdigest(footer) != seal.checksum:
            raise damage(self.path, "this file's table of contents fails its checksum")
        contents = json.loads(footer[:-8])
        self._seed, self._layout, body = contents["seed"], contents["arrays"], contents["body"]
        self.body = memoryview(self.map)[:body]
        self._sums = np.frombuffer(self.map, SUM, -(-body // PAGE), body)
        self.unchecked = bytearray(b"\1" * len(self._sums))
        self._streamed = 0

    def __iter__(self) -> Iterator[str]:
        return iter(self._layout)

    def __len__(self) -> int:
        return len(self._layout)

    def __getitem__(self, name: str) -> "CheckedArray":
        return CheckedArray(self, name, *self._layout[name])

    def __contains__(self, name: object) -> bool:
        return name in self._layout

    def check(self, start: int, stop: int, name: str) -> None:
        """Check the pages that hold these bytes of an array, unless that has been done."""
        end = -(-stop // PAGE)
        page = self.unchecked.find(1, start // PAGE, end)
        while page >= 0:
            self.check_page(page, name)
            page = self.unchecked.find(1, page + 1, end)

    def check_page(self, page: int, name: str) -> None:
        data = self.body[page * PAGE : page * PAGE + PAGE]
        if xxh3_64_intdigest(data, self._seed + page) != self._sums.item(page):
            raise damage(self.path, f"page {page} fails its checksum, in reading {name!r}")
        self.unchecked[page] = 0

    def check_all(self) -> None:
        for name in self:
            array = self[name]
            for start in range(array.start, array.start + array.values.nbytes, CHUNK):
                self.check(start, min(start + CHUNK, array.start + array.values.nbytes), name)
                self.streamed(CHUNK)

    def streamed(self, size: int) -> None:
        """Note bytes that were read only once, so that they do not pile up in this process."""
        self._streamed += size
        if self._streamed > MOST_RESIDENT and hasattr(mmap, "MADV_DONTNEED"):
            self._streamed = 0
            self.map.madvise(mmap.MADV_DONTNEED)


class CheckedArray:
    """An array in a segment. Indexing it, by a slice or by rows, checks the pages first."""

    def __init__(self, segment: Segment, name: str, dtype: str, shape: Any, start: int) -> None:
        self._segment, self._name, self.start = segment, name, start
        self.values = np.frombuffer(segment.body, dtype, prod(shape), start).reshape(shape)
        self._width = prod(shape[1:]) * self.values.itemsize

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Any, /) -> NDArray[Any]:
        return self.checked(rows)[rows]

    def bytes_of(self, first: int, stop: int) -> bytes:
        """Return a run of rows as they are stored. This is quicker than a slice."""
        low, high = self.start + first * self._width, self.start + stop * self._width
        self._segment.check(low, high, self._name)
        return self._segment.map[low:high]

    def checked(self, rows: Any) -> NDArray[Any]:
        """Check these rows, and return the whole array, of which only they may be read."""
        segment, start, width = self._segment, self.start, self._width
        stop = start + self.values.nbytes
        if rows is ...:
            segment.check(start, stop, self._name)
        elif isinstance(rows, slice):
            low, high, _ = rows.indices(len(self.values))
            segment.check(start + low * width, start + high * width, self._name)
        elif segment.unchecked.find(1, start // PAGE, -(-stop // PAGE)) >= 0:
            reach = np.array([*range(start, start + width, PAGE), start + max(width - 1, 0)])
            pages = (reach[:, None] + np.asarray(rows, np.int64).ravel() * width) // PAGE
            for page in set(pages[np.frombuffer(segment.unchecked, bool)[pages]].tolist()):
                segment.check_page(page, self._name)
        return self.values
