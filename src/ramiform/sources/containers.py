"""Folders and archives as one thing: named files that are read one at a time, never unpacked."""

import bz2
import gzip
import lzma
import os
import posixpath
import sys
import tarfile
import unicodedata
import zipfile
import zlib
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import IO, Any

from ramiform.content import (
    MAX_BYTES,
    MAX_INFLATION,
    MEGABYTE,
    inflation_limit,
    overinflated,
    printable,
    too_large,
    unreadable,
)
from ramiform.errors import InputError
from ramiform.formats.kinds import format_of
from ramiform.images.kinds import HEAD_BYTES
from ramiform.sources.entries import Entry

ARCHIVE_SUFFIXES = (".zip", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tbz2", ".tar.xz", ".txz")
MAX_MEMBERS = 5_000_000
FREE_ARCHIVE_BYTES = 1024 * MEGABYTE  # below this unpacked size, any ratio is allowed
MAX_TAR_HEADER = MEGABYTE
# The last is where the workbench keeps its own copies of a folder's trees.
CLUTTER = {"__macosx", "thumbs.db", "desktop.ini", "__pycache__", "ramiform-results"}
LIBRARY_MARK = "catalogue.sqlite"  # a library inside a folder is not part of its inputs
TRACED_MARK = "review.html"  # such a folder repeats the names of the images, as trees
DAMAGE = (
    OSError, EOFError, ValueError, RuntimeError, OverflowError,
    zlib.error, lzma.LZMAError, tarfile.TarError, zipfile.BadZipFile,
)  # fmt: skip
DECOMPRESSORS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZ": bz2.open, b"\xfd7": lzma.open}


def is_archive(name: str) -> bool:
    return name.lower().endswith(ARCHIVE_SUFFIXES)


def is_clutter(name: str) -> bool:
    """Tell whether a file or folder is hidden, or one that a system or Excel leaves behind."""
    return name.startswith((".", "~$")) or name.lower() in CLUTTER


def identity(path: str | Path) -> str:
    """Return a text that is equal for every spelling of a path."""
    try:
        real = os.path.realpath(path)
    except ValueError:
        return str(path)
    # A Mac opens a file under any letter case, but Python there resolves only the links.
    return printable(as_stored(real) if sys.platform == "darwin" else os.path.normcase(real))


def as_stored(path: str) -> str:
    """Return an absolute path in the letter case and Unicode form that its folders list."""
    folder, name = os.path.split(path)
    if not name:
        return path
    folder = as_stored(folder)
    if os.path.lexists(path):
        with suppress(OSError):
            spellings = _spellings(folder, Path(folder).stat().st_mtime_ns).get(_caseless(name))
            if spellings and name not in spellings:
                name = spellings[0]
    return str(Path(folder, name))


@lru_cache(maxsize=64)
def _spellings(folder: str, changed_at: int) -> dict[str, list[str]]:
    """Return a folder's names by their caseless form. The time only expires the cache."""
    names: dict[str, list[str]] = {}
    for name in os.listdir(folder):  # noqa: PTH208
        names.setdefault(_caseless(name), []).append(name)
    return names


def _caseless(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


class Container:
    """Files named by relative paths with "/". ``names`` is the order in which reading is quick."""

    path: Path | None = None  # the folder, if the files are on disk

    def __init__(self, spelled: str) -> None:
        self.spelled = spelled
        self.identity = identity(spelled)
        self.names: list[str] = []
        self.faults: list[Entry] = []

    def spell(self, name: str) -> str:
        """Return a file's name as the user would go on from the container's."""
        if not name or self.spelled == os.curdir:
            return printable(name or self.spelled)
        slash = "" if self.spelled.endswith(("/", os.sep)) else "/"
        return printable(self.spelled + slash + name)

    def origin(self, name: str) -> str:
        return f"{self.identity}/{printable(name)}" if name else self.identity

    def entry(self, name: str) -> Entry:
        raise NotImplementedError

    def head(self, name: str) -> bytes:
        raise NotImplementedError

    def close(self) -> None:
        """Let go of any open file."""


class Folder(Container):
    """A folder. Links are followed, but no folder is entered twice."""

    path: Path

    def __init__(self, spelled: str) -> None:
        super().__init__(spelled)
        self.path = Path(spelled).absolute()
        self._real: dict[str, str] = {}
        self._plain: set[str] = set()  # files that a scan found not to be links

    def scan(self, *, deep: bool = True) -> "Folder":
        pending = [("", frozenset([self.identity]))]
        while pending:
            folder, seen = pending.pop()
            try:
                with os.scandir(self.path / folder) as found:
                    items = [item for item in found if not is_clutter(item.name)]
            except OSError as error:
                self.faults.append(Entry(self.spell(folder), error=unreadable(error)))
                continue
            if folder and any(item.name == LIBRARY_MARK for item in items):
                continue
            for item in items:
                name, is_folder = posixpath.join(folder, item.name), False
                with suppress(OSError):
                    is_folder = item.is_dir()
                if not is_folder:
                    self.names.append(name)
                    if not item.is_symlink():
                        self._plain.add(name)
                elif deep and (real := identity(item.path)) not in seen and self.enters(name):
                    pending.append((name, seen | {real}))
        self.names.sort()
        return self

    def enters(self, name: str) -> bool:
        """Tell whether a scan goes into a subfolder."""
        return True

    def origin(self, name: str) -> str:
        folder, _, last = name.rpartition("/")
        if name not in self._plain:
            return identity(self.path / name)
        if folder not in self._real:
            self._real[folder] = identity(self.path / folder)
        return os.path.normcase(self._real[folder].rstrip(os.sep) + os.sep + printable(last))

    def entry(self, name: str) -> Entry:
        return Entry(
            self.spell(name), self.path / name, None, self.origin(name), format_of(name) or ""
        )

    def head(self, name: str) -> bytes:
        with suppress(OSError):
            if (self.path / name).is_file():
                with (self.path / name).open("rb") as file:
                    return file.read(HEAD_BYTES)
        return b""


class Archive(Container):
    """What zip and tar share. A member's name is only ever text, so none can escape."""

    def __init__(self, spelled: str) -> None:
        super().__init__(spelled)
        self._size = Path(spelled).stat().st_size
        self._room = max(MAX_INFLATION * self._size, FREE_ARCHIVE_BYTES)
        self._members: dict[str, Any] = {}
        self._count = 0

    def _add(self, raw_name: str, size: int, member: Any) -> str:
        self._room -= size
        self._count += 1
        if self._room < 0:
            raise overinflated(max(MAX_INFLATION * self._size, FREE_ARCHIVE_BYTES))
        if self._count > MAX_MEMBERS:
            raise InputError(f"it holds more than the limit of {MAX_MEMBERS:,} files", "split it")
        name = posixpath.normpath(raw_name.replace("\\", "/")).lstrip("/")
        if member is not None and not any(is_clutter(p) and p != ".." for p in name.split("/")):
            if self._members.pop(name, None) is not None:
                error = InputError("a later file in the archive has the same name", "rename one")
                self.faults.append(Entry(self.spell(name), error=error))
            self._members[name] = member
        return name

    def _read(self, member: Any) -> bytes:
        raise NotImplementedError

    def entry(self, name: str) -> Entry:
        data, error = None, None
        try:
            data = self._read(self._members[name])
        except InputError as refused:
            error = refused
        except DAMAGE as damage:
            error = _damaged(damage)
        kind = format_of(name) or ""
        return Entry(self.spell(name), None, data, self.origin(name), kind, error=error)


class Zip(Archive):
    def __init__(self, spelled: str) -> None:
        super().__init__(spelled)
        self._zip = zipfile.ZipFile(spelled)
        try:
            for member in sorted(self._zip.infolist(), key=lambda member: member.filename):
                if not member.filename.endswith(("/", "\\")):
                    allowed = member.file_size <= inflation_limit(member.compress_size)
                    self._add(member.filename, member.file_size * allowed, member)
        except InputError:
            self.close()
            raise
        self.names = list(self._members)

    def _read(self, member: zipfile.ZipInfo) -> bytes:
        if member.flag_bits & 1:
            raise InputError("it is protected by a password", "unpack the archive first")
        if member.file_size > (limit := inflation_limit(member.compress_size)):
            raise overinflated(limit)
        with self._zip.open(member) as stream:
            return stream.read(member.file_size + 1)

    def head(self, name: str) -> bytes:
        with suppress(*DAMAGE), self._zip.open(self._members[name]) as stream:
            return stream.read(HEAD_BYTES)
        return b""

    def close(self) -> None:
        self._zip.close()


class _Headers:
    """A stream for tarfile, which would otherwise read a header of any stated size."""

    def __init__(self, stream: IO[bytes]) -> None:
        self.seek, self.tell, self._read = stream.seek, stream.tell, stream.read

    def read(self, size: int) -> bytes:
        if not 0 <= size <= MAX_TAR_HEADER:
            raise tarfile.ReadError("a header is too long")
        return self._read(size)


class Tar(Archive):
    """A tar file, passed through once for its names and once for its contents."""

    def __init__(self, spelled: str) -> None:
        super().__init__(spelled)
        with Path(spelled).open("rb") as file:
            self._stream: IO[bytes] = DECOMPRESSORS.get(file.read(2), open)(spelled, "rb")
        self._heads: dict[str, bytes] = {}
        try:
            self._index()
        except DAMAGE as damage:
            if isinstance(damage, InputError) or not self._members:
                self.close()
                raise
            # What came before the damage is still good.
            self.faults.append(Entry(spelled, error=_damaged(damage)))
        self.names = list(self._members)

    def _index(self) -> None:
        tar: Any = tarfile.TarFile(fileobj=_Headers(self._stream))  # type: ignore[arg-type]
        while member := tar.next():
            tar.members.clear()
            place = (member.offset_data, member.size) if member.isreg() else None
            if member.islnk():
                place = self._members.get(posixpath.normpath(member.linkname))
            if (place is None and not member.isdir()) or member.issparse():
                place = ()  # type: ignore[assignment]
            name = self._add(member.name, member.size, place)
            if member.isreg() and not format_of(name):
                self._heads[name] = self._stream.read(min(member.size, HEAD_BYTES))
        # tarfile takes a cut or a broken header for the end, which is truly marked by zeros.
        if self._stream.tell() != tar.offset + tarfile.BLOCKSIZE:
            raise EOFError("it ends too soon")
        rest = self._stream.read(64 * MEGABYTE)  # reaching the end also checks a gzip's sum
        if rest.strip(b"\0"):
            raise tarfile.ReadError("a header is broken")

    def _read(self, member: tuple[int, ...]) -> bytes:
        if not member:
            raise InputError("it is a link or a special file", "pack the file itself")
        start, size = member
        if size > MAX_BYTES:
            raise too_large(MAX_BYTES)
        if size > (limit := inflation_limit(self._size)):
            raise overinflated(limit)
        self._stream.seek(start)
        data = self._stream.read(size)
        if len(data) < size:
            raise EOFError("it ends too soon")
        return data

    def head(self, name: str) -> bytes:
        return self._heads.get(name, b"")

    def close(self) -> None:
        self._stream.close()


def _damaged(damage: BaseException) -> InputError:
    return InputError(f"the archive is damaged ({str(damage)[:80]})", "copy or pack it again")


def open_archive(spelled: str) -> Archive:
    """Return the archive with its names listed, or raise :class:`InputError`."""
    try:
        return Zip(spelled) if spelled.lower().endswith(".zip") else Tar(spelled)
    except InputError:
        raise
    except (FileNotFoundError, PermissionError) as error:
        raise unreadable(error) from None
    except DAMAGE as damage:
        raise _damaged(damage) from None
