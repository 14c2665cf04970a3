"""A stored, searchable collection of trees."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from ramiform.describe.methods import WORD_METHODS
from ramiform.errors import InputError, UsageError
from ramiform.library.catalogue import VERSION, StoredFile
from ramiform.library.check import find_damage, mend
from ramiform.library.layout import is_library
from ramiform.library.removal import files_meeting, files_named
from ramiform.library.snapshot import Snapshot
from ramiform.library.source import read_library
from ramiform.library.upkeep import finish
from ramiform.library.writer import Writer, writing
from ramiform.runner import Runner
from ramiform.search.filters import Where
from ramiform.search.results import Results
from ramiform.search.signatures import COLUMN, LABEL, SUBJECT, TEXT
from ramiform.sheets.names import keys_may_blur, unified
from ramiform.sources.listing import Listing, list_source
from ramiform.sources.served import ServedFolders
from ramiform.tree.cohort import Cohort, InputRecord
from ramiform.tree.cuts import Cut
from ramiform.tree.tree import Ints
from ramiform.wording import listed
from ramiform.workflows.library_add import PendingFile, additions_of, remove_excluded, store
from ramiform.workflows.search import (
    NEAR_DUPLICATE,
    TreeIndex,
    find_duplicates,
    find_isomorphic,
    search_trees,
    write_graph,
)
from ramiform.workflows.sources import Source, open_source, sources_in

MOST_CLASSES = 1000


@dataclass(frozen=True)
class Change:
    """What a call did to a library.

    Attributes
    ----------
    n_trees
        How many trees the library now holds.
    added, replaced, unchanged, removed, refused
        Numbers of files. One that has changed or moved is replaced.
    log
        The inputs that were repaired or refused.
    notes
        The choices that were made, for showing to the user.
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
    """The ``faults`` that were found and, after a repair, the ``lost`` files to add again."""

    faults: Sequence[InputError]
    lost: Sequence[str] = ()


class Library(os.PathLike[str]):
    """A stored, searchable collection of trees. It is a source for every function that takes one.

    Any number of processes may read it while one writes. Each call sees the latest commit.

    Parameters
    ----------
    path
        Its folder, which the first :meth:`add` makes.
    runner
        Where the work runs, and who hears of its progress.

    Examples
    --------
    >>> library = ramiform.Library("ducts.lib")
    >>> library.add([ramiform.Tree([-1, 0, 0]), ramiform.Tree([-1, 0, 0, 0])]).n_trees
    2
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
        cut: Cut | None = None,
    ) -> Change:
        """Store new files and replace changed ones. An add that was stopped can be run again.

        Parameters
        ----------
        source
            Anything that :func:`open_source` takes. A file that has moved is kept once, and
            one that has since been excluded in the workbench is removed.
        label, subject
            The sheet's columns, if they are not found by their usual names.
        words
            The branch-word methods to keep vectors for from now on, or ["none"].
        cut
            The part of each tree to store.

        Returns
        -------
        Change
            What became of the files.
        """
        methods = _word_methods(words)
        if cut is not None:
            source = open_source(
                source, label=label, subject=subject, cut=cut, runner=self.runner, one_unit=False
            )
            label = subject = None
        sources = _opened(source, label, subject)
        listings = [own for own in sources if isinstance(own, Listing)]
        cohorts = [own for own in sources if isinstance(own, Cohort)]
        totals = [*(own.total for own in listings), *(len(own.log or own) for own in cohorts)]
        additions = chain.from_iterable(
            additions_of(own) if isinstance(own, Cohort) else map(PendingFile, own.entries)
            for own in sources
        )
        with writing(self.path, self.runner, create=True) as writer:
            _choose_words(writer, methods)
            outcome = store(
                writer, additions, None if None in totals else sum(filter(None, totals))
            )
            excluded = (origin for own in sources for origin in own.excluded_origins)
            remove_excluded(writer, excluded, outcome)
            finish(writer)
            notes = tuple(dict.fromkeys(note for own in sources for note in own.notes))
            notes += tuple(outcome.notes)
            return Change(_size(writer), **outcome.counts, log=outcome.log, notes=notes)

    def remove(self, files: str | Path | Iterable[str | Path] = (), *, where: Where = ()) -> Change:
        """Erase files, or all that came from a folder, an archive or a sheet's rows.

        Parameters
        ----------
        files
            Paths, which need not exist any more, or names as a search prints them.
        where
            Erase only what meets these conditions; without ``files``, all that does. Here
            "subject=7" means that very text, and not "007".

        Returns
        -------
        Change
            How many files were erased, and the names that were not found.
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
                    doomed |= {file.origin: file for file in files_named(writer, name)}
                except InputError as error:
                    log.append(InputRecord(name, "refused", error=error))
            files_in_question = doomed.values() if names else writer.catalogue.all_files()
            if where and _size(writer):
                chosen, notes = files_meeting(writer, files_in_question, where)
            else:
                chosen, notes = list(files_in_question), []
            writer.commit(removed=chosen)
            finish(writer, most_dead=0)
            return Change(
                _size(writer), removed=len(chosen), refused=len(log), log=log, notes=tuple(notes)
            )

    def update(self, *, words: Sequence[str] | None = None) -> Change:
        """Finish interrupted upkeep, erase replaced trees, and bring stored words up to date.

        ``words`` is as for :meth:`add`.
        """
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

        def live(name: str) -> Ints:
            return np.concatenate([np.empty(0, int), *(part[name][part.live] for part in parts)])

        def distinct(name: str) -> int:
            return int(np.count_nonzero(np.unique(live(name))))

        fields = dict.fromkeys(name for part in parts for name in part.fields)
        words = [method for method in WORD_METHODS if snapshot.vocabulary(method) is not None]
        return {
            "n_trees": len(snapshot.cases),
            "n_files": distinct("file"),
            "n_labels": _count_labels(snapshot, live(TEXT + LABEL), live("id")),
            "n_subjects": distinct(TEXT + SUBJECT),
            "columns": sorted(n.removeprefix(COLUMN) for n in fields if n.startswith(COLUMN)),
            "words": [m for m in words if all(m in run.words for run in manifest.parts)],
            "bytes": sum(seal.size for seal in manifest.seals()),
            "format": VERSION,
        }

    def cohort(self, *, label: str | None = None, subject: str | None = None) -> Cohort:
        """Return all trees as a cohort, which reads each from disk when it is needed.

        ``label`` and ``subject`` name columns to use in place of those it was added with.
        """
        return read_library(self.path, label=label, subject=subject)

    def index(self) -> TreeIndex:
        """Return the index of the present state. It is kept until the library changes."""
        known: Any = None if self._index is None else self._index.corpus
        snapshot = Snapshot.open(self.path, known)
        if self._index is None or snapshot is not known:
            self._index = TreeIndex(snapshot, self.runner)
        return self._index

    def search(
        self,
        queries: Source,
        k: int = 10,
        *,
        method: str | None = None,
        where: Where = (),
        other_subjects: bool = False,
        exact: bool = False,
        label: str | None = None,
        subject: str | None = None,
    ) -> Results:
        """Return the ``k`` trees most like each query, with the options of :func:`search_trees`."""
        return search_trees(
            queries,
            self.index(),
            k,
            method=method,
            where=where,
            other_subjects=other_subjects,
            exact=exact,
            label=label,
            subject=subject,
            runner=self.runner,
        )

    def isomorphic(self, queries: Source, k: int = 100, *, where: Where = ()) -> Results:
        """Return up to ``k`` trees of other files that branch exactly as each query does."""
        return find_isomorphic(queries, self.index(), k, where=where, runner=self.runner)

    def duplicates(
        self,
        *,
        threshold: float = NEAR_DUPLICATE,
        k: int = 10,
        method: str | None = None,
        where: Where = (),
    ) -> Results:
        """Return a result for each tree that has near-duplicates.

        Parameters
        ----------
        threshold
            The lowest score, as :meth:`search` gives it, of a near-duplicate.
        k
            The most hits for one tree.
        method, where
            As for :func:`search_trees`.
        """
        return find_duplicates(self.index(), threshold, k=k, method=method, where=where)

    def graph(
        self,
        out: str | Path,
        k: int = 10,
        *,
        method: str | None = None,
        where: Where = (),
        other_subjects: bool = False,
        exact: bool = False,
        overwrite: bool = False,
    ) -> Results:
        """Write each tree's ``k`` nearest neighbours to a table, and return the notes.

        Parameters
        ----------
        out
            The CSV file, which gets the columns file, neighbour, rank and score.
        method, where, other_subjects, exact
            As for :func:`search_trees`. ``where`` limits both ends of a link.
        overwrite
            Replace a file at ``out`` that is not an earlier, unedited graph.
        """
        return write_graph(
            self.index(),
            out,
            k,
            method=method,
            where=where,
            other_subjects=other_subjects,
            exact=exact,
            overwrite=overwrite,
        )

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


def _count_labels(snapshot: Snapshot, keys: Ints, ids: Ints) -> int:
    """Count the labels by their keys, or one by one where those may blur "AA" and "aa"."""
    firsts = np.unique(keys, return_index=True)[1]
    firsts = firsts[keys[firsts] != 0]
    if len(firsts) <= MOST_CLASSES:
        names = [snapshot.cases[place].label for place in snapshot.places(ids[firsts]).tolist()]
        if keys_may_blur(set(filter(None, names))):
            return len(set(unified([case.label for case in snapshot.cases])) - {None})
    return len(firsts)
