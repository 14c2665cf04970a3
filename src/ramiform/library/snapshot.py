"""One state of a library, open for reading. No later change disturbs it, and it takes no lock."""

import os
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from ramiform.describe.words.embedding import Embedding
from ramiform.library.catalogue import Catalogue, Manifest
from ramiform.library.packs import Pack, case_and_reading, case_from, tree_from
from ramiform.library.segment import Damage, Segment
from ramiform.library.vocabularies import StoredVocabulary
from ramiform.runner import Runner
from ramiform.search.best import key_of
from ramiform.search.corpus import Corpus
from ramiform.search.signatures import LOW_HALF, UNITS, Signatures
from ramiform.search.vectors import VectorIndex
from ramiform.search.words import SAMPLE_TREES
from ramiform.sources.containers import identity
from ramiform.tree.cohort import Case, Cohort
from ramiform.tree.tree import Ints, Tree
from ramiform.wording import counted

Item = TypeVar("Item")


class PackedItems(Sequence[Item]):
    """The live trees or cases of some packs, decoded when they are asked for."""

    def __init__(self, packs: Sequence[Pack], name: str, decode: Callable[[bytes], Item]) -> None:
        self._packs, self._name, self._decode = packs, name, decode
        self._starts = list(accumulate(map(len, packs), initial=0))

    def __len__(self) -> int:
        return self._starts[-1]

    def __iter__(self) -> Iterator[Item]:
        for pack in self._packs:
            yield from (self._decode(pack.record(self._name, i)) for i in range(len(pack)))

    def __getitem__(self, index: Any) -> Any:
        place = range(len(self))[index]
        if isinstance(place, range):
            return [self[i] for i in place]
        number = bisect_right(self._starts, place) - 1
        return self._decode(self._packs[number].record(self._name, place - self._starts[number]))

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


class Snapshot(Corpus):
    """Every segment is opened at once, so that a writer may delete any of them afterwards."""

    def __init__(self, path: Path, text: str) -> None:
        self.path, self.text = path, text
        self.manifest = manifest = Manifest.parse(text)
        self.segments = {seal: Segment(path, seal) for seal in manifest.seals()}
        self.packs = [Pack(self.segments[run.seal], run.dead) for run in manifest.packs]
        self.trees: PackedItems[Tree] = PackedItems(self.packs, "trees", tree_from)
        self.cases: PackedItems[Case] = PackedItems(self.packs, "cases", case_from)
        self.notes: list[str] = []

    @classmethod
    def open(cls, path: Path, known: "Snapshot | None" = None) -> "Snapshot":
        """Return the library's present state: ``known`` itself, if nothing has changed."""
        with closing(Catalogue(path)) as catalogue:
            while True:
                text = catalogue.manifest_text()
                if known is not None and text == known.text:
                    return known
                try:
                    return cls(path, text)
                except Damage:
                    # A segment is also missing if a writer has just merged it into another.
                    if catalogue.manifest_text() == text:
                        raise

    @cached_property
    def parts(self) -> Sequence[Signatures]:
        return [Signatures(self.segments[run.seal], run.dead) for run in self.manifest.parts]

    @cached_property
    def ids(self) -> Ints:
        return np.concatenate([np.empty(0, np.int64), *(pack.live_ids() for pack in self.packs)])

    def places(self, ids: Ints) -> Ints:
        if len(self.ids) and self.ids[-1] == len(self.ids) - 1:  # no id is missing
            return ids
        return np.searchsorted(self.ids, ids)

    def vocabulary(self, name: str) -> StoredVocabulary | None:
        """Return a stored vocabulary, if there is one and this release reproduces its vectors."""
        seal = self.manifest.vocabularies.get(name)
        return None if seal is None else StoredVocabulary.load(self.segments[seal], self, self.ids)

    def words(self, method: str, runner: Runner) -> tuple[Embedding, list[VectorIndex]]:
        stored = self.vocabulary(method)
        runs = self.manifest.parts
        missing = sum(run.live for run in runs if stored is None or method not in run.words)
        if missing > SAMPLE_TREES:
            kept = method in (self.manifest.methods or self.manifest.vocabularies or [method])
            option = "" if kept and self.manifest.methods != [] else f" --words {method}"
            self.notes.append(
                f"The {method} words of {counted(missing, 'tree')} were worked out for this search "
                f"alone. `ramiform library update {self.path}{option}` stores them."
            )
        if stored is None:
            return super().words(method, runner)
        return stored.embedding, [
            VectorIndex(self.segments[run.words[method]])
            if method in run.words
            else VectorIndex.plain(*self.vectors(part, stored.embedding, runner))
            for run, part in zip(runs, self.parts, strict=True)
        ]

    def own_files(self, asked: Signatures, cases: Sequence[Case]) -> Ints:
        if not any(case.origin for case in cases):
            return asked["file"]
        files, here = asked["file"].copy(), identity(self.path)
        for i, case in enumerate(cases):
            for origin in former_origins(case.origin, here, self.manifest.homes):
                for part in self.parts:
                    ties = part["tie"][part.live & (part["file"] == key_of(origin))]
                    if ((ties ^ asked["tie"][i]) & ~LOW_HALF == 0).any():
                        files[i] = key_of(origin)
        return files

    def cohort(self) -> Cohort:
        """Return the trees, still on disk, with their cases and the log of how they were read."""
        cases, log = [], []
        for case, reading in PackedItems(self.packs, "cases", case_and_reading):
            cases.append(case)
            log += [reading] if reading else []
        return Cohort(self.trees, cases, log)

    def units(self) -> list[str | None]:
        """Return each tree's unit."""
        codes = np.zeros(len(self.cases), int)
        for part in self.parts:
            codes[self.places(part["id"][part.live])] = part["unit"][part.live]
        return [UNITS[code] for code in codes.tolist()]


def former_origins(origin: str, here: str, homes: Sequence[str]) -> list[str]:
    """Return where a file would have been, if it has moved together with the library."""
    homes = [home for home in homes if home != here]
    if not homes or not Path(origin).is_absolute() or Path(origin).drive != Path(here).drive:
        return []
    relative = os.path.relpath(origin, here)
    former = (os.path.normpath(Path(home, relative)) for home in homes)
    return [other for other in former if other != origin]
