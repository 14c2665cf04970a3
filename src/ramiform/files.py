"""Write results so that no file is lost: whole or not at all, and only over a command's own.

A command writes its results into a hidden draft folder, from which they move into place together.
A record holds the digest of each file. By it, the next run tells the files that it may replace
from those that somebody else wrote or has edited since. Content that merely looks like a result
proves nothing: one cell of it may have been corrected.
"""

import filecmp
import hashlib
import json
import os
import re
import shutil
import stat
import time
from codecs import BOM_UTF8
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import KW_ONLY, dataclass
from pathlib import Path

import xxhash

from ramiform.errors import OutputError, RamiformError, UsageError
from ramiform.wording import listed

RECORD_VERSION = 1
DRAFT_PREFIX = ".ramiform-draft-"
# Polars reports a full disk in errors of its own, and XlsxWriter likewise.
SYSTEM_ERROR = re.compile(r"\(os error (\d+)\)|\[Errno (\d+)\]")
RETRY_SECONDS = (0.01, 0.05, 0.2, 0.5)
LONGEST_WINDOWS_PATH = 247  # of a folder, unless long paths are switched on

Paths = Iterable[str | os.PathLike[str]]


@dataclass(frozen=True)
class OutputFolder:
    """The files that one command writes into a folder, which may hold other files too.

    Example::

        output = OutputFolder(out, "study", overwrite=overwrite)
        output.check(["report.html"])  # before the long work
        with output.writing() as draft:
            (draft / "report.html").write_text(page, "utf-8")

    path: the folder. It is made if need be.
    command: whose results these are. One command never replaces another's.
    overwrite: also replace files that the command did not write. An input is never replaced.
    is_replaceable: says of a file that the record lacks whether replacing it loses nothing.
    recorded: False keeps no record, so only such files and identical ones are replaced.
    """

    path: Path
    command: str
    _: KW_ONLY
    overwrite: bool = False
    is_replaceable: Callable[[Path], bool] = lambda path: False
    recorded: bool = True

    def check(self, names: Iterable[str] = (), inputs: Paths = ()) -> None:
        """Raise ``UsageError`` unless files of these names may be written. Changes nothing."""
        _check_folder(self.path)
        self._refuse_losses(list(names), inputs)

    @contextmanager
    def writing(self, inputs: Paths = ()) -> Iterator[Path]:
        """Yield an empty folder, whose files move into place when the block ends without error.

        The command's earlier, unedited files that are not written again are deleted, lest they be
        taken for this run's. ``inputs``, the files that the results were made from, always stay.
        """
        _check_folder(self.path)
        inputs = list(inputs)
        with _failures_explained(self.path), draft_folder(self.path) as draft:
            yield draft
            drafted = (path for path in draft.rglob("*") if path.is_file())
            names = sorted(path.relative_to(draft).as_posix() for path in drafted)
            self._refuse_losses(names, inputs, draft)
            stale = self._stale(names, inputs)
            digests = {name: _digest(draft / name) for name in names if self.recorded}
            # Recorded first: wherever a crash stops the moves, every file there is known.
            if digests:
                self._add_to_record(digests)
            _move_into_place(draft, self.path, names, stale)
        if digests:
            with suppress(OSError):  # the longer record is as good
                write_durably(self._record_path, _record_lines(digests))

    @property
    def _record_path(self) -> Path:
        return self.path / f".ramiform-{self.command}.written"

    def _add_to_record(self, digests: Mapping[str, str]) -> None:
        with suppress(OSError):  # the next run then asks for --overwrite
            self._record_path.parent.mkdir(parents=True, exist_ok=True)
            with self._record_path.open("ab") as record:
                record.write(b"\n" + _record_lines(digests))

    def _read_record(self) -> dict[str, set[str]]:
        """Return the digests that each name was written with. A damaged line loses only itself."""
        digests = defaultdict(set)
        with suppress(OSError), self._record_path.open("rb") as record:
            for line in record:
                with suppress(ValueError, TypeError):
                    version, name, digest = json.loads(line)
                    if version == RECORD_VERSION and isinstance(name, str):
                        digests[name].add(digest)
        return dict(digests)

    def _own(self, names: Iterable[str], record: Mapping[str, set[str]]) -> set[str]:
        """Return those of the names whose files are as the command wrote them."""

        def is_own(name: str) -> bool:
            if _is_read_only(self.path / name):
                return False
            if name in record:
                return _digest(self.path / name) in record[name]
            return self.is_replaceable(self.path / name)

        return {name for name in names if (self.path / name).is_file() and is_own(name)}

    def _refuse_losses(
        self, names: Sequence[str], inputs: Paths, draft: Path | None = None
    ) -> None:
        for folder in {(self.path / name).parent for name in names}:
            _check_folder(folder)
        present = [name for name in names if os.path.lexists(self.path / name)]
        for path in (self.path / name for name in present):
            if path.exists() and not path.is_file():
                kind = "a folder" if path.is_dir() else "not an ordinary file"
                raise UsageError(f"{path} is {kind}. Choose another place with -o.")
        if read := self._among(present, inputs):
            raise UsageError(
                f"That would replace the input {self._listed(read)}. Choose another place with -o."
            )
        if self.overwrite or not present:
            return

        record = self._read_record()
        own = self._own(present, record)
        lost = [n for n in present if n not in own and _would_be_lost(self.path, n, draft)]
        if not lost:
            return
        if all(_is_read_only(self.path / name) for name in lost):
            why = "marked as read-only"
        elif all(name in record for name in lost):
            why = f"changed since `ramiform {self.command}` last ran"
        else:
            state = "it is" if len(lost) == 1 else "they are"
            why = f"which `ramiform {self.command}` has no record of writing as {state} now"
        raise UsageError(
            f"That would replace {self._listed(lost)}, {why}. "
            "Choose another place with -o, or pass --overwrite."
        )

    def _stale(self, names: Sequence[str], inputs: Paths) -> list[str]:
        record = self._read_record()
        earlier = set(record).difference(names)
        # A record is only a file in the folder, so it has no say outside it.
        root = self.path.resolve()
        inside = [name for name in earlier if root in (root / name).resolve().parents]
        own = sorted(self._own(inside, record))
        # Where letter case is ignored, an old name and a new one may be one file.
        kept = set(self._among(own, [*inputs, *(self.path / name for name in names)]))
        return [name for name in own if name not in kept]

    def _among(self, names: Sequence[str], paths: Paths) -> list[str]:
        """Return the names whose files are among ``paths``, however those are spelled."""
        if not names:
            return []
        ids = set(map(_file_id, paths)) - {None}
        return [name for name in names if _file_id(self.path / name) in ids]

    def _listed(self, names: Sequence[str]) -> str:
        return listed([str(self.path / name) for name in names])


@dataclass(frozen=True)
class OutputFile:
    """A command's one file of results. The fields are those of :class:`OutputFolder`.

    The file may lie in any folder of the user's, such as the desktop, so the record is kept in the
    user's cache. It goes by the digest alone, and so still holds after the file is moved.
    """

    path: Path
    command: str
    _: KW_ONLY
    overwrite: bool = False
    is_replaceable: Callable[[Path], bool] = lambda path: False

    def check(self, inputs: Paths = ()) -> None:
        """Raise ``UsageError`` unless the file may be written. Changes nothing."""
        self._folder.check([self.path.name], inputs)

    @contextmanager
    def writing(self, inputs: Paths = ()) -> Iterator[Path]:
        """Yield a path to write to, which replaces the file when the block ends without error.

        Scratch files may go into folders made beside that path; delete them before the block ends.
        """
        folder = self._folder.writing(inputs)
        with folder as draft, _failures_explained(self.path):
            yield draft / self.path.name
            with suppress(OSError):  # the next run then asks for --overwrite
                record = self._record_of(draft / self.path.name)
                record.parent.mkdir(parents=True, exist_ok=True)
                record.touch()

    def _record_of(self, path: Path) -> Path:
        """Return the empty file whose presence says that the command wrote this content."""
        from platformdirs import user_cache_path  # most commands start without it

        records = user_cache_path("ramiform", appauthor=False) / "written"
        return records / f"{self.command}-{_digest(path)}"

    def _is_own(self, path: Path) -> bool:
        return self.is_replaceable(path) or os.path.lexists(self._record_of(path))

    @property
    def _folder(self) -> OutputFolder:
        return OutputFolder(
            self.path.parent,
            self.command,
            overwrite=self.overwrite,
            is_replaceable=self._is_own,
            recorded=False,
        )


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write to, which then replaces ``path`` whatever that holds.

    A crash or a power cut leaves either the old file or the new one.
    """
    with _failures_explained(path), draft_folder(path.parent) as aside:
        draft = aside / path.name
        yield draft
        _sync(draft)
        if path.is_file():
            shutil.copymode(path, draft)
        _replace(draft, path)
        if os.name == "posix":  # elsewhere a folder cannot be opened
            _sync(path.parent, os.O_RDONLY)


def write_durably(path: Path, data: bytes) -> None:
    """Replace a file with ``data``, as :func:`replacing` does."""
    with replacing(path) as draft:
        draft.write_bytes(data)


def _check_folder(folder: Path) -> None:
    existing = next((p for p in (folder, *folder.parents) if os.path.lexists(p)), folder)
    if not existing.is_dir():
        raise UsageError(f"{existing} is a file, not a folder. Choose another place with -o.")
    if not os.access(existing, os.W_OK):
        raise UsageError(f"You may not write in {existing}. Choose another place with -o.")


def _is_read_only(path: Path) -> bool:
    """Say whether the user has protected a file, which moving another over it would ignore."""
    return path.is_file() and not path.stat().st_mode & stat.S_IWUSR


def _would_be_lost(folder: Path, name: str, draft: Path | None) -> bool:
    path = folder / name
    if not path.is_file():  # a broken link
        return True
    return path.stat().st_size > 0 and not (draft and _say_the_same(draft / name, path))


def _say_the_same(new: Path, old: Path) -> bool:
    if new.stat().st_size == old.stat().st_size + len(BOM_UTF8):  # release 0.1 wrote no mark
        return new.read_bytes() == BOM_UTF8 + old.read_bytes()
    return filecmp.cmp(new, old, shallow=False)


def _file_id(path: str | os.PathLike[str]) -> object:
    """Return what is equal for every spelling of one file, or None if there is no such file."""
    try:
        status = Path(path).stat()
    except (OSError, ValueError):
        return None
    # Some network drives number no files.
    return (status.st_dev, status.st_ino) if status.st_ino else Path(path).resolve()


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()


def _record_lines(digests: Mapping[str, str]) -> bytes:
    lines = (json.dumps([RECORD_VERSION, name, digest]) for name, digest in digests.items())
    return "\n".join(lines).encode()


@contextmanager
def draft_folder(parent: Path, prefix: str = DRAFT_PREFIX) -> Iterator[Path]:
    """Yield a new folder in ``parent``, which is deleted with all that is left in it."""
    # Not `tempfile`: on Windows, files made in its folders stay closed to the user's colleagues.
    folder = parent / f"{prefix}{os.urandom(4).hex()}"
    folder.mkdir(parents=True)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _move_into_place(draft: Path, folder: Path, names: Sequence[str], stale: Sequence[str]) -> None:
    """Move all the files or, if one cannot be moved, put everything back as it was."""
    present = [name for name in names if os.path.lexists(folder / name)]
    for name in present:
        _sync(draft / name)  # or a power cut could leave neither the old file nor the new
        if (folder / name).is_file():
            shutil.copymode(folder / name, draft / name)  # a private file stays private
    if len(names) == 1 and not stale:
        (folder / names[0]).parent.mkdir(parents=True, exist_ok=True)
        _replace(draft / names[0], folder / names[0])
        return

    # Not inside the draft, which is deleted even if putting the files back fails.
    old = draft.with_name(f"{draft.name}-old")
    moves = [(folder / name, old / name) for name in (*present, *stale)]
    moves += [(draft / name, folder / name) for name in names]
    done = []
    try:
        for parent in {target.parent for _, target in moves}:
            parent.mkdir(parents=True, exist_ok=True)
        for source, target in moves:
            done.append((source, target))
            shutil.move(source, target)
    except BaseException:
        for source, target in reversed(done):
            if not os.path.lexists(source):
                shutil.move(target, source)
        shutil.rmtree(old, ignore_errors=True)
        raise
    shutil.rmtree(old, ignore_errors=True)


def _replace(new: Path, old: Path) -> None:
    """Windows replaces no file that is open, as a virus scanner or a reader has it for a moment."""
    for pause in RETRY_SECONDS:
        with suppress(PermissionError):
            new.replace(old)
            return
        time.sleep(pause)
    new.replace(old)


def _sync(path: Path, flags: int = os.O_RDWR) -> None:
    handle = os.open(path, flags)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)


@contextmanager
def _failures_explained(path: Path) -> Iterator[None]:
    """Turn a failure of the disk, whichever library met it, into an :class:`OutputError`."""
    try:
        yield
    except RamiformError:
        raise
    except Exception as error:
        code = SYSTEM_ERROR.search(str(error))
        if code is not None:
            cause = os.strerror(int(code[1] or code[2]))
        elif isinstance(error, OSError):
            cause = error.strerror or str(error)
        else:
            raise
        remedy = ""
        if isinstance(error, PermissionError):
            remedy = "If a file there is open in another program, close it."
        elif os.name == "nt" and len(_path_named_in(error)) > LONGEST_WINDOWS_PATH:
            remedy = "The path may be too long for Windows. Choose a folder nearer to the drive."
        raise OutputError(str(path), cause.rstrip("."), remedy) from error


def _path_named_in(error: Exception) -> str:
    return str(Path(str(getattr(error, "filename", ""))).absolute())
