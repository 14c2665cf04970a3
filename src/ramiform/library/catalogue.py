"""The SQLite catalogue: which segments make up a library, and which files were added.

One transaction changes both, and that is the only step by which a library ever changes. SQLite
does not check what it reads, so every row carries a checksum.
"""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ramiform.errors import InputError
from ramiform.library.layout import CATALOGUE, is_library, segment_files
from ramiform.library.segment import Damage, Seal
from ramiform.search.best import key_of

VERSION = 1
BUSY_SECONDS = 120  # a commit takes far less
SCHEMA = (
    "CREATE TABLE manifest (body TEXT NOT NULL, checksum INTEGER NOT NULL)",
    "CREATE TABLE files (origin BLOB PRIMARY KEY, file BLOB NOT NULL, body TEXT NOT NULL, "
    "checksum INTEGER NOT NULL) WITHOUT ROWID",
    f"PRAGMA user_version = {VERSION}",
)
# The start of a file's digest. Its index is made on first need, and any release keeps it up.
DIGEST_START = "substr(body, 3, 12)"
# Faults of the surroundings. Any other error means that the file is not what was written.
OUTSIDE = ("FULL", "IOERR", "READONLY", "CANTOPEN", "BUSY", "LOCKED", "PERM", "NOLFS")


@dataclass
class Run:
    """A segment of ``rows`` trees whose ids lie in ``first:stop``, of which ``dead`` are removed.

    words: for signatures, the segment of vectors under each vocabulary.
    """

    seal: Seal
    first: int
    stop: int
    rows: int
    dead: list[int] = field(default_factory=list)
    words: dict[str, Seal] = field(default_factory=dict)

    @property
    def live(self) -> int:
        return self.rows - len(self.dead)


@dataclass
class Manifest:
    """One state of a library. ``packs`` and ``parts`` each cover every live id once, in order.

    methods: the word methods to keep vectors for, or None for the default one.
    homes: where the library has been when it was written to.
    """

    next_id: int = 0
    packs: list[Run] = field(default_factory=list)
    parts: list[Run] = field(default_factory=list)
    vocabularies: dict[str, Seal] = field(default_factory=dict)
    methods: list[str] | None = None
    homes: list[str] = field(default_factory=list)

    @classmethod
    def parse(cls, text: str) -> "Manifest":
        def seals(named: dict[str, Any]) -> dict[str, Seal]:
            return {name: Seal(**seal) for name, seal in named.items()}

        if not text:
            return cls()
        fields = json.loads(text)
        for kind in ("packs", "parts"):
            fields[kind] = [
                Run(**run | {"seal": Seal(**run["seal"]), "words": seals(run["words"])})
                for run in fields[kind]
            ]
        return cls(**fields | {"vocabularies": seals(fields["vocabularies"])})

    def text(self) -> str:
        return json.dumps(self, default=vars, separators=(",", ":"))

    def seals(self) -> Iterator[Seal]:
        for run in (*self.packs, *self.parts):
            yield run.seal
            yield from run.words.values()
        yield from self.vocabularies.values()


@dataclass(frozen=True, slots=True)
class StoredFile:
    """A file that was added. Its trees have the ids from ``first_id`` on.

    content: a digest of its bytes.
    details: its label, subject and columns.
    """

    origin: str
    file: str
    content: str
    details: tuple[str | None, str | None, dict[str, str]]
    first_id: int = 0
    n_trees: int = 0


class Catalogue:
    """An open catalogue, for use in one thread."""

    def __init__(self, library: Path, *, create: bool = False) -> None:
        self.path = library / CATALOGUE
        if not create and not is_library(library):
            raise InputError(
                "there is no library here", "make one with `ramiform library add`", str(library)
            )
        self._has_segments = lambda: bool(segment_files(library))
        if not self.path.exists() and self._has_segments():
            raise self._damage("it is missing")
        with self._guarded():
            # A plain path, since SQLite rejects the URI of one on a Windows share.
            self._db = sqlite3.connect(
                self.path.absolute(), timeout=BUSY_SECONDS, isolation_level=None
            )
            self._db.text_factory = bytes

    def close(self) -> None:
        self._db.close()

    def manifest_text(self) -> str:
        """Return the present state, or "" for a library that nothing was ever committed to."""
        with self._guarded(), self._db:
            self._db.execute("BEGIN")
            return self._manifest_text()

    def _manifest_text(self) -> str:
        (version,) = self._db.execute("PRAGMA user_version").fetchone()
        if version > VERSION:
            raise InputError(
                f"this library has format {version}, and this release reads up to {VERSION}",
                "upgrade Ramiform",
                str(self.path.parent),
            )
        if not self._db.execute("SELECT 1 FROM sqlite_master").fetchone():
            if self._has_segments():
                raise self._damage("it is empty")
            return ""
        rows = self._db.execute("SELECT body, checksum FROM manifest").fetchall()
        if len(rows) != 1 or not _intact(rows[0]):
            raise self._damage("its list of segments fails its checksum")
        return str(rows[0][0].decode())

    def manifest(self) -> Manifest:
        return Manifest.parse(self.manifest_text())

    def prepare(self) -> None:
        """Get ready to write, making the tables if this is the first time."""
        fresh = not self.manifest_text()
        with self._guarded(), self._db:
            self._db.execute("PRAGMA synchronous = EXTRA")
            self._db.execute("PRAGMA secure_delete = ON")  # names may identify people
            if fresh:
                self._db.execute("BEGIN IMMEDIATE")
                for statement in SCHEMA:
                    self._db.execute(statement)
                self._put(Manifest())

    def commit(
        self, manifest: Manifest, added: Iterable[StoredFile] = (), removed: Iterable[str] = ()
    ) -> None:
        with self._guarded(), self._db:
            self._db.execute("BEGIN IMMEDIATE")
            self._db.executemany("DELETE FROM files WHERE origin = ?", ([_raw(o)] for o in removed))
            self._db.executemany("INSERT INTO files VALUES (?, ?, ?, ?)", map(_row, added))
            self._put(manifest)

    def file(self, origin: str) -> StoredFile | None:
        return next(iter(self._files("origin = ?", _raw(origin))), None)

    def files_under(self, origin: str) -> list[StoredFile]:
        """Return the files in a folder or archive."""
        start = _raw(origin.rstrip("/\\"))
        return [
            file
            for separator in b"/\\"
            for file in self._files(
                "origin > ? AND origin < ?",
                start + bytes([separator]),
                start + bytes([separator + 1]),
            )
        ]

    def index_contents(self) -> None:
        """Make :meth:`files_holding` quick."""
        with self._guarded():
            self._db.execute(f"CREATE INDEX IF NOT EXISTS contents ON files ({DIGEST_START})")

    def files_holding(self, content: str) -> list[StoredFile]:
        """Return the files that have this digest."""
        found = self._files(f"{DIGEST_START} = ?", content[:12])
        return [file for file in found if file.content == content]

    def files_spelled(self, file: str) -> list[StoredFile]:
        return self._files("file = ?", _raw(file))

    def checked_manifest(self) -> Manifest:
        """Return the manifest, once the whole database has proved sound and agrees with it."""
        with self._guarded(), self._db:
            self._db.execute("BEGIN")
            text = self._manifest_text()
            if not text:
                return Manifest()
            if self._db.execute("PRAGMA integrity_check(1)").fetchone() != (b"ok",):
                raise self._damage("it fails SQLite's own check")
            listed, manifest = sum(file.n_trees for file in self.all_files()), Manifest.parse(text)
        if listed != (held := sum(run.live for run in manifest.packs)):
            raise self._damage(f"it lists {listed:,} trees, but {held:,} are stored")
        return manifest

    def all_files(self) -> Iterator[StoredFile]:
        with self._guarded():
            yield from map(self._stored, self._db.execute("SELECT * FROM files"))

    def _files(self, condition: str, *values: bytes | str) -> list[StoredFile]:
        with self._guarded():
            rows = self._db.execute(f"SELECT * FROM files WHERE {condition}", values).fetchall()
        return [self._stored(row) for row in rows]

    def _stored(self, row: tuple[Any, ...]) -> StoredFile:
        if not _intact(row):
            raise self._damage("the entry of a file fails its checksum")
        content, details, first_id, n_trees = json.loads(row[2])
        origin, file = (raw.decode(errors="surrogatepass") for raw in row[:2])
        return StoredFile(origin, file, content, tuple(details), first_id, n_trees)

    def _put(self, manifest: Manifest) -> None:
        body = manifest.text()
        self._db.execute("DELETE FROM manifest")
        self._db.execute("INSERT INTO manifest VALUES (?, ?)", (body, key_of(body)))

    def _damage(self, what: str) -> Damage:
        return Damage(
            f"the library's catalogue is damaged: {what}",
            "restore the library from a backup, or add its sources to a new one",
            str(self.path),
        )

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
            if getattr(error, "sqlite_errorname", "_").split("_")[1] in OUTSIDE:
                raise OSError(f"{self.path}: {error}") from None
            raise self._damage(str(error)[:80]) from None


def _raw(text: str) -> bytes:
    """File names need not be valid Unicode, which SQLite's text must be."""
    return text.encode(errors="surrogatepass")


def _row(file: StoredFile) -> tuple[bytes, bytes, str, int]:
    body = json.dumps([file.content, file.details, file.first_id, file.n_trees])
    origin, name = _raw(file.origin), _raw(file.file)
    return origin, name, body, key_of(b"\0".join([origin, name, body.encode()]))


def _intact(row: tuple[Any, ...]) -> bool:
    *values, checksum = row
    return all(isinstance(v, bytes) for v in values) and key_of(b"\0".join(values)) == checksum
