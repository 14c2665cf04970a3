"""Find the corrections that were made to an image in the workbench, so that tracing keeps them."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, count
from pathlib import Path
from typing import TYPE_CHECKING

from ramiform.corrections.history import History
from ramiform.corrections.journal import SUFFIX, read_header
from ramiform.errors import InputError
from ramiform.tree.tree import Tree
from ramiform.wording import counted

if TYPE_CHECKING:
    from ramiform.images.image import Grid

RESULTS = "ramiform-results"  # all that the workbench writes is in this subfolder
EDITS = "edits"


@dataclass(frozen=True, eq=False)
class Correction:
    """A person's tree in pixels, or None if nobody has changed or checked the automatic one."""

    tree: Tree | None
    checked: bool
    n_edits: int
    doubtful: bool = False

    @property
    def note(self) -> str:
        done = "checked" if self.checked else "corrected"
        return (
            f"This is the tree that was {done} in the workbench ({counted(self.n_edits, 'edit')}); "
            "the tracing options did not change it."
        )

    def placed(self, grid: "Grid") -> Tree:
        """Return the tree in the image's frame and unit."""
        assert self.tree is not None
        return place_pixels(self.tree, grid)


def place_pixels(tree: Tree, grid: "Grid") -> Tree:
    """Move a tree from pixels, with radii in pixel widths, into a grid's frame and unit."""
    assert tree.xyz is not None
    radius = None if tree.radius is None else tree.radius * grid.spacing[0]
    return grid.place(replace(tree, xyz=tree.xyz * grid.spacing, radius=radius))


def read_correction(path: Path) -> Correction:
    """Replay a record."""
    history = History(path)
    by_hand = history.checked or history.n_edits > 0
    tree = history.tree if by_hand else None
    return Correction(tree, history.checked, history.n_edits, history.is_doubtful)


def digest_of(files: Iterable[Path | bytes]) -> str:
    """Identify a source by its bytes, whatever its files are called."""
    digests = []
    for file in files:
        if isinstance(file, bytes):
            digests.append(hashlib.sha256(file).digest())
        else:
            with file.open("rb") as stream:
                digests.append(hashlib.file_digest(stream, "sha256").digest())
    return hashlib.sha256(b"".join(sorted(digests))).hexdigest()[:20]


class Records:
    """The records in one results folder. Each is named ``<stem>.<digest>.edits.jsonl``."""

    def __init__(self, results: Path) -> None:
        self.base = results.parent
        self.folder = results / EDITS
        self._named: dict[str, list[Path]] = {}
        for name in sorted(os.listdir(self.folder)) if self.folder.is_dir() else ():  # noqa: PTH208
            if name.endswith(SUFFIX):
                digest = name.removesuffix(SUFFIX).rpartition(".")[2]
                self._named.setdefault(digest, []).append(self.folder / name)

    def __bool__(self) -> bool:
        return bool(self._named)

    def find(self, digest: str, files: Sequence[str]) -> Path | None:
        """Return the record of a source whose ``files`` are spelled from the served folder.

        A copy under another name has its own record, but a renamed source keeps the one it had.
        """
        owners = {p: read_header(p)["file"] for p in self._named.get(digest, ()) if p.exists()}
        own = [path for path, file in owners.items() if file in files]
        if own or not files:  # a source from elsewhere is no copy of one that is still here
            return next(iter(own or owners), None)
        left = [path for path, file in owners.items() if not (self.base / file).exists()]
        names = {Path(file).name for file in files}
        return min(left, key=lambda path: Path(owners[path]).name not in names, default=None)

    def reserve(self, digest: str, file: str) -> Path:
        """Return an unused name for a new record."""
        taken = self._named.setdefault(digest, [])
        names = {path.name.casefold() for path in taken}
        stems = (f"{_stem(file)}-{n}" if n > 1 else _stem(file) for n in count(1))
        options = (f"{stem}.{digest}{SUFFIX}" for stem in stems)
        taken.append(self.folder / next(name for name in options if name.casefold() not in names))
        return taken[-1]

    def outdated(self, digest: str, file: str) -> Path | None:
        """Return a person's record for this file as it was before its content changed."""
        content, stem = digest.partition("-")[0], _stem(file)  # "-2" marks a file's second tree
        others = (paths for key, paths in self._named.items() if not key.startswith(content))
        for path in chain.from_iterable(others):
            with suppress(InputError, OSError):
                if path.name.startswith(stem) and read_header(path)["file"] == file:
                    history = History(path)
                    if history.checked or history.n_edits:
                        return path
        return None


def find_record(files: Sequence[Path | bytes], out: Path | None = None) -> Path | None:
    """Return the record for an image, or a series, in ``out`` or in a folder above the image."""
    digest = None
    for records, names in _searched(files, out):
        digest = digest or digest_of(files)
        if found := records.find(digest, names):
            return found
    return None


def stale_record(path: Path, out: Path | None = None) -> str | None:
    """Return a warning if an image without a record has changed since it was corrected."""
    for records, names in _searched([path], out):
        if names and (found := records.outdated(digest_of([path]), names[0])):
            return (
                "The file has changed since it was corrected in the workbench, so the corrections "
                f"in {found.name} were not applied."
            )
    return None


def _searched(
    files: Sequence[Path | bytes], out: Path | None
) -> Iterator[tuple[Records, list[str]]]:
    paths = [file.resolve() for file in files if isinstance(file, Path)]
    above = [folder / RESULTS for folder in paths[0].parents] if paths else []
    for results in [*above, *([] if out is None else [out.resolve()])]:
        if records := Records(results):
            inside = [path for path in paths if path.is_relative_to(records.base)]
            yield records, [path.relative_to(records.base).as_posix() for path in inside]


def _stem(file: str) -> str:
    return re.sub(r"[^\w-]+", "_", Path(file).stem, flags=re.ASCII)[:60]
