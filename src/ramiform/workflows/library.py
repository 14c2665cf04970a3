"""A stored, searchable collection of trees."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from ramiform.describe.methods import WORD_METHODS
from ramiform.errors import InputError, UsageError
from ramiform.formats.kinds import suffix_of
from ramiform.library.catalogue import VERSION, StoredFile
from ramiform.library.check import find_damage, mend
from ramiform.library.layout import is_library
from ramiform.library.snapshot import Snapshot, former_origins
from ramiform.library.source import read_library
from ramiform.library.upkeep import finish
from ramiform.library.writer import Writer, writing
from ramiform.runner import Runner
from ramiform.search.filters import Where, select
from ramiform.search.results import Results
from ramiform.search.signatures import COLUMN, LABEL, SUBJECT, TEXT
from ramiform.sheets.read import SHEET_SUFFIXES
from ramiform.sources.amendments import Originals
from ramiform.sources.containers import identity
from ramiform.sources.listing import Listing, list_source
from ramiform.sources.served import ServedFolders
from ramiform.tree.cohort import Cohort, InputRecord
from ramiform.wording import listed
from ramiform.workflows.library_add import Job, jobs_of, store
from ramiform.workflows.search import (
    TreeIndex,
    find_duplicates,
    find_isomorphic,
    search_trees,
    write_graph,
)
from ramiform.workflows.sources import Source, sources_in


@dataclass(frozen=True)
class Change:
    """How many files were added, replaced and so on, and how many trees the library now holds.

    log: the inputs that were repaired or refused.
    """

    n_trees: int
    added: int = 0
    replaced: int = 0
    unchanged: int = 0
    removed: int = 0
    refused: int = 0
    log: Sequence[InputRecord] = field(default=(), repr=False)
    notes: tuple[str, ...] = field(default=(), repr=False)


@dataclass(frozen=True)
class Checkup:
    """The damage that was found and, after a repair, the files that must be added again."""

    faults: Sequence[InputError]
    lost: Sequence[str] = ()


class Library(os.PathLike[str]):
    """The library in the folder ``path``, which the first :meth:`add` makes.

    Any number of processes may read it while one writes. Each call sees the latest commit.
    """

    def __init__(self, path: str | os.PathLike[str], *, runner: Runner | None = None) -> None:
        self.path = Path(path)
        self.runner = runner or Runner()
        self._index: TreeIndex | None = None

    def __fspath__(self) -> str:
        return str(self.path)

    def __repr__(self) -> str:
        return f"Library({str(self.path)!r})"

    def __len__(self) -> int:
        return len(self.index())

    def add(
        self,
        source: Source,
        *,
        label: str | None = None,
        subject: str | None = None,
        words: Sequence[str] | None = None,
    ) -> Change:
        """Store new files and replace changed ones. An add that was stopped can be run again.

        label, subject: the sheet's columns, if they are not found by their usual names.
        words: the branch-word methods to keep vectors for from now on, or ["none"].
        """
        methods = _word_methods(words)
        sources = _opened(source, label, subject)
        listings = [own for own in sources if isinstance(own, Listing)]
        cohorts = [own for own in sources if isinstance(own, Cohort)]
        totals = [*(own.total for own in listings), *(len(own.log or own) for own in cohorts)]
        jobs = chain.from_iterable(
            jobs_of(own) if isinstance(own, Cohort) else map(Job, own.entries) for own in sources
        )
        with writing(self.path, self.runner, create=True) as writer:
            _choose_words(writer, methods)
            outcome = store(writer, jobs, None if None in totals else sum(filter(None, totals)))
            finish(writer)
            notes = tuple(dict.fromkeys(note for own in sources for note in own.notes))
            return Change(_size(writer), **outcome.counts, log=outcome.log, notes=notes)

    def remove(self, files: str | Path | Iterable[str | Path] = (), *, where: Where = ()) -> Change:
        """Erase files, or all that came from a folder, an archive or a sheet's rows.

        files: paths, which need not exist any more, or names as a search prints them.
        where: remove only what meets these conditions; without ``files``, all that does.
        """
        names = [files] if isinstance(files, str | Path) else list(files)
        where = [where] if isinstance(where, str) else list(where)
        if not names and not where:
            raise UsageError("Name the files to remove, or give a condition with --where.")
        with writing(self.path, self.runner) as writer:
            doomed: dict[str, StoredFile] = {}
            log = []
            for name in [os.fspath(path) for path in names]:
                try:
                    doomed |= {file.origin: file for file in _stored_as(writer, name)}
                except InputError as error:
                    log.append(InputRecord(name, "refused", error=error))
            chosen: Iterable[StoredFile] = (
                doomed.values() if names else writer.catalogue.all_files()
            )
            notes: list[str] = []
            if where and _size(writer):
                parts = writer.snapshot().parts
                masks, notes = select(parts, where)
                met = np.zeros(writer.manifest.next_id, bool)
                for part, mask in zip(parts, masks, strict=True):
                    met[part["id"][mask]] = True
                chosen = (file for file in chosen if met[file.first_id])
            chosen = list(chosen)
            writer.commit(removed=chosen)
            finish(writer, most_dead=0)
            return Change(_size(writer), 0, 0, 0, len(chosen), len(log), log, tuple(notes))

    def update(self, *, words: Sequence[str] | None = None) -> Change:
        """Finish interrupted upkeep, erase replaced trees, and bring stored words up to date."""
        methods = _word_methods(words)
        with writing(self.path, self.runner) as writer:
            _choose_words(writer, methods)
            finish(writer, most_dead=0)
            return Change(_size(writer))

    def check(self, *, repair: bool = False) -> Checkup:
        """Read every byte. With ``repair``, keep the files that are intact, and index anew."""
        if not repair:
            return Checkup(list(find_damage(self.path, self.runner).values()))
        with writing(self.path, self.runner) as writer:
            faults = find_damage(self.path, self.runner)
            return Checkup(list(faults.values()), mend(writer, faults) if faults else ())

    def info(self) -> dict[str, Any]:
        """Return what ``ramiform library info --json`` prints."""
        snapshot = self._snapshot()
        manifest, parts = snapshot.manifest, snapshot.parts

        def distinct(name: str) -> int:
            keys = np.concatenate([[0], *(part[name][part.live] for part in parts)])
            return len(np.unique(keys)) - 1

        fields = dict.fromkeys(name for part in parts for name in part.fields)
        words = [method for method in WORD_METHODS if snapshot.vocabulary(method) is not None]
        return {
            "n_trees": len(snapshot.cases),
            "n_files": distinct("file"),
            "n_labels": distinct(TEXT + LABEL),
            "n_subjects": distinct(TEXT + SUBJECT),
            "columns": sorted(n.removeprefix(COLUMN) for n in fields if n.startswith(COLUMN)),
            "words": [m for m in words if all(m in run.words for run in manifest.parts)],
            "bytes": sum(seal.size for seal in manifest.seals()),
            "format": VERSION,
        }

    def cohort(self, *, label: str | None = None, subject: str | None = None) -> Cohort:
        """Return all trees as a cohort, which reads each from disk when it is needed."""
        return read_library(self.path, label=label, subject=subject)

    def index(self) -> TreeIndex:
        """Return the index of the present state. It is kept until the library changes."""
        known: Any = None if self._index is None else self._index.corpus
        snapshot = Snapshot.open(self.path, known)
        if self._index is None or snapshot is not known:
            self._index = TreeIndex(snapshot, self.runner)
        return self._index

    def search(self, queries: Source, k: int = 10, **options: Any) -> Results:
        """Search this library, with the options of :func:`search_trees`."""
        own = options.get("label") is None and options.get("subject") is None
        source = self.index() if own else self.path
        return search_trees(queries, source, k, runner=self.runner, **options)

    def isomorphic(self, queries: Source, k: int = 100, *, where: Where = ()) -> Results:
        """Return up to ``k`` trees of other files that branch exactly as each query does."""
        return find_isomorphic(queries, self.index(), k, where=where, runner=self.runner)

    def duplicates(self, **options: Any) -> Results:
        """Return the trees that have near-duplicates, as :func:`find_duplicates` does."""
        return find_duplicates(self.index(), **options)

    def graph(self, out: str | Path, k: int = 10, **options: Any) -> Results:
        """Write the k-nearest-neighbour graph, as :func:`write_graph` does."""
        return write_graph(self.index(), out, k, **options)

    def _snapshot(self) -> Snapshot:
        corpus = self.index().corpus
        assert isinstance(corpus, Snapshot)
        return corpus


def _size(writer: Writer) -> int:
    return sum(run.live for run in writer.manifest.packs)


def _word_methods(words: Sequence[str] | None) -> list[str] | None:
    methods = list(dict.fromkeys([words] if isinstance(words, str) else words or ()))
    if methods == ["none"]:
        return []
    if not set(methods) <= set(WORD_METHODS):
        raise UsageError(f"Words are kept for {listed(WORD_METHODS, 'or')}, or for 'none'.")
    return methods or None


def _choose_words(writer: Writer, methods: list[str] | None) -> None:
    if methods is not None:
        writer.manifest.methods = methods
    writer.commit()


def _opened(source: Source, label: str | None, subject: str | None) -> list[Listing | Cohort]:
    """List every source before the library is touched, so that wrong usage changes nothing."""
    given = sources_in(source, label, subject)
    served = ServedFolders()
    opened = [
        item
        if isinstance(item, Cohort)
        else read_library(item, label=label, subject=subject, one_unit=False)
        if isinstance(item, str) and is_library(item)
        else list_source(item, label=label, subject=subject, served=served)
        for item in given
    ]
    # A folder of archives has no total, and shows its sheets only as it is read.
    has_sheet = any(isinstance(own, Cohort) or own.sheet or own.total is None for own in opened)
    for role, wanted in (("label", label), ("subject", subject)):
        if wanted and not has_sheet and not wanted.lower().startswith(("none", "folder")):
            raise UsageError(f"No {role}s can come from {wanted!r}. Give a sheet with that column.")
    return opened


def _stored_as(writer: Writer, name: str) -> Iterator[StoredFile]:
    """Yield the stored files that a path or a printed name stands for."""
    catalogue, origins = writer.catalogue, [identity(name)]
    if suffix_of(name, SHEET_SUFFIXES) and Path(name).is_file() and not catalogue.file(origins[0]):
        rows = list_source(Originals(name), label="none", subject="none").entries
        # A row's file may be gone by now.
        origins = [row.origin or identity(Path(name).parent / row.file) for row in rows]
    found = []
    for origin in filter(None, origins):
        former = former_origins(origin, writer.here, writer.manifest.homes)
        for own in (origin, *(other for other in former if not os.path.lexists(other))):
            if files := [*filter(None, [catalogue.file(own)]), *catalogue.files_under(own)]:
                found += files
                break
    if not found:
        found = catalogue.files_spelled(name)
        if len(found) > 1:
            raise InputError(
                f"the library holds {len(found)} files of this name",
                f"name one in full: {listed([file.origin for file in found], 'or')}",
                name,
            )
    if not found:
        raise InputError("the library holds no such file", "name it as a search does", name)
    yield from found
