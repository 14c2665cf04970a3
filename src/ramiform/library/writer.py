"""The one writer that a library has at a time, and the changes that it commits.

A change writes new segments through to the disk, then commits a catalogue that names them, then
deletes the segments that are no longer named. Stopped at any point, it leaves the state before or
after, and at worst some unnamed segments, which the next writer deletes.
"""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from ramiform.errors import InputError
from ramiform.library.catalogue import Catalogue, Run, StoredFile
from ramiform.library.layout import LOCK, SEGMENTS, is_library, segment_files
from ramiform.library.packs import pack_arrays
from ramiform.library.segment import Content, Seal, sync_folder, write_segment
from ramiform.library.snapshot import Snapshot
from ramiform.runner import Runner
from ramiform.search.signatures import Signatures
from ramiform.sources.containers import identity, is_clutter

WAIT_SECONDS = 0.5


@dataclass
class Batch:
    """Whole files, ready to be stored: their records, and their signatures in the same order.

    replaced: the stored files that these take the place of.
    """

    files: list[StoredFile] = field(default_factory=list)
    replaced: list[StoredFile] = field(default_factory=list)
    trees: list[bytes] = field(default_factory=list)
    cases: list[bytes] = field(default_factory=list)
    signatures: list[Signatures] = field(default_factory=list)
    size: int = 0

    def extend(self, other: "Batch") -> None:
        for name, value in vars(other).items():
            vars(self)[name] += value


class Writer:
    """``manifest`` is changed in place and then committed. After a failure, start anew."""

    def __init__(self, path: Path, catalogue: Catalogue, runner: Runner) -> None:
        self.path, self.catalogue, self.runner = path, catalogue, runner
        self.manifest = catalogue.manifest()
        self.here = identity(path)
        if self.here not in self.manifest.homes:
            self.manifest.homes.append(self.here)

    def snapshot(self) -> Snapshot:
        return Snapshot(self.path, self.manifest.text())

    def write(self, kind: str, arrays: Mapping[str, Content]) -> Seal:
        return write_segment(self.path, kind, arrays)

    def write_signatures(self, signatures: Signatures, first: int, stop: int) -> Run:
        seal = self.write("signatures", {name: signatures[name] for name in signatures.arrays})
        return Run(seal, first, stop, len(signatures))

    def commit(self, added: Iterable[StoredFile] = (), removed: Sequence[StoredFile] = ()) -> None:
        """Commit the manifest, with the removed files' trees marked as dead."""
        for runs in (self.manifest.packs, self.manifest.parts):
            stops = [run.stop for run in runs]
            for file in removed:
                for id_ in range(file.first_id, file.first_id + file.n_trees):
                    runs[bisect_right(stops, id_)].dead.append(id_)
            runs[:] = [run for run in runs if run.live]
        if not self.manifest.packs:
            self.manifest.vocabularies.clear()
        self.catalogue.commit(self.manifest, added, [file.origin for file in removed])
        self.sweep()

    def append(self, batch: Batch) -> None:
        """Store a batch, in one transaction."""
        if not batch.trees:
            return
        first = start = self.manifest.next_id
        stop = self.manifest.next_id = first + len(batch.trees)
        files, parts = [], []
        for file in batch.files:
            files.append(replace(file, first_id=start))
            start += file.n_trees
        start = first
        for part in batch.signatures:
            parts.append(part.renumbered(np.arange(start, start + len(part))))
            start += len(part)
        pack = self.write("trees", pack_arrays(np.arange(first, stop), batch.trees, batch.cases))
        self.manifest.packs.append(Run(pack, first, stop, stop - first))
        self.manifest.parts.append(self.write_signatures(Signatures.merged(parts), first, stop))
        # Two inputs can claim one stored file, if it has moved and its old place is in use again.
        replaced = {file.origin: file for file in batch.replaced}.values()
        self.commit(files, [file for file in replaced if self.catalogue.file(file.origin) == file])

    def sweep(self) -> None:
        """Delete the segments that the committed catalogue does not name."""
        named = {seal.name for seal in self.catalogue.manifest().seals()}
        for path in segment_files(self.path):
            if path.name not in named:
                with suppress(OSError):  # Windows keeps a file while a reader has it open
                    path.unlink()


@contextmanager
def writing(path: Path, runner: Runner, *, create: bool = False) -> Iterator[Writer]:
    """Wait for any other writer, then yield this one. The system frees the lock of a dead one."""
    if not create:
        Catalogue(path).close()
    elif path.exists() and not _may_become_library(path):
        raise InputError(
            "this is neither a library nor an empty folder",
            "name the library first, and then the sources",
            str(path),
        )
    try:
        with ExitStack() as stack:
            path.mkdir(parents=True, exist_ok=True)
            # The catalogue comes first, because it is what marks the folder as a library.
            catalogue = stack.enter_context(closing(Catalogue(path, create=create)))
            stack.enter_context(_locked(path, runner))
            catalogue.prepare()
            (path / SEGMENTS).mkdir(exist_ok=True)
            sync_folder(path)
            sync_folder(path.absolute().parent)
            writer = Writer(path, catalogue, runner)
            writer.sweep()
            try:
                yield writer
            finally:
                with suppress(OSError, InputError):
                    writer.sweep()
    except OSError as error:
        raise InputError(
            f"the library could not be written ({error.strerror or error})",
            "free some space or check the permissions, then run the command again; "
            "all that was stored before is kept",
            str(path),
        ) from None


def _may_become_library(path: Path) -> bool:
    # In this order, another writer that is just making the library cannot confuse the answer.
    return path.is_dir() and (all(is_clutter(p.name) for p in path.iterdir()) or is_library(path))


@contextmanager
def _locked(path: Path, runner: Runner) -> Iterator[None]:
    lock = FileLock(path / LOCK)
    while not lock.is_locked:
        try:
            lock.acquire(WAIT_SECONDS)
        except Timeout:
            if runner.progress is not None:
                runner.progress("Waiting for another writer to finish", 0, None)
    try:
        yield
    finally:
        lock.release()
