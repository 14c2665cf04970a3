"""Find the trees most like a query, in a cohort or a library."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from ramiform.describe.methods import LENGTH_METHODS, SEARCH_METHODS, WORD_METHODS
from ramiform.errors import InputError, UsageError
from ramiform.runner import Runner
from ramiform.search.best import NO_KEYS, NO_MASK, Best, Candidates
from ramiform.search.corpus import Corpus, InMemory, signatures_of, usual_method
from ramiform.search.filters import Filter, Where, select, subject_keys_of, with_roles
from ramiform.search.methods import Ranker, plain_ranker
from ramiform.search.results import Hit, Result
from ramiform.search.retracings import RECHECKED, lowest_raised_to, raise_retracings
from ramiform.search.signatures import LABEL, SUBJECT, UNITS, Signatures
from ramiform.search.words import WordRanker, comparable
from ramiform.sheets.cells import cell
from ramiform.tree.canonical import canonical_forms
from ramiform.tree.cohort import Case, Cohort
from ramiform.tree.forest import offsets_of
from ramiform.tree.store import TreeView
from ramiform.tree.tree import Bools, Floats, Ints, Tree
from ramiform.wording import counted

Queries = Cohort | Tree | Iterable[Tree]
GRAPH_HITS = 1 << 16  # held at once while a graph is made


class SearchIndex:
    """A cohort, prepared for any number of searches. Each method is set up on its first use.

    label, subject: the columns to use, or "none", if not those that the cases were read with.
    """

    def __init__(
        self,
        source: Cohort | Corpus,
        runner: Runner | None = None,
        *,
        label: str | None = None,
        subject: str | None = None,
    ) -> None:
        self.runner = (runner or Runner()).local()
        self.corpus = InMemory(source, self.runner) if isinstance(source, Cohort) else source
        self._roles = {role: name for role, name in ((LABEL, label), (SUBJECT, subject)) if name}
        self._rankers: dict[str, Ranker] = {}

    def __len__(self) -> int:
        return len(self.corpus.cases)

    def search(
        self,
        queries: Queries,
        k: int = 10,
        *,
        method: str | None = None,
        where: Where = (),
        other_subjects: bool = False,
        exact: bool = False,
    ) -> Sequence[Result]:
        """Return the ``k`` trees most like each query, never from the query's own file.

        method: as for the command; by default shape, or topology where shapes cannot be compared.
        where: conditions that hits must meet, such as "label=control" or "age>=40".
        other_subjects: pass over the trees of each query's subject.
        exact: score every branch-word vector, even in a large library.
        """
        self._check(k, method, where)
        cohort = as_cohort(queries)
        masks, notes = select(self._parts, where, self._cases_of)
        if not len(cohort):
            return []
        asked = self._asked(cohort, with_strings=method not in (None, *WORD_METHODS))
        subjects = self._subjects_of(asked, cohort.cases) if other_subjects else None
        groups = defaultdict(list)
        for i, kind in enumerate(
            zip(asked["unit"].tolist(), asked["placed"].tolist(), strict=True)
        ):
            groups[kind].append(i)
        results = {}
        for (unit, placed), members in groups.items():
            rows = np.array(members)
            chosen, allowed, said = self._choose(method, unit, placed, masks)
            ranker = self.ranker(chosen, exact=exact)
            own = asked if len(groups) == 1 else asked.take(rows)
            trees = TreeView(cohort.trees, members)
            described = ranker.describe(own, trees)
            keys = own["tie"], own["file"], 0 if subjects is None else subjects[rows]
            ranked = max(k, RECHECKED) if chosen == "shape" else k
            places, scores = self.rank(ranker, described, keys, ranked, allowed)
            if chosen == "shape":
                raise_retracings(trees, self.corpus.trees, places, scores, self.runner)
            told = (*notes, *said, *self.corpus.notes)
            for i, hits in zip(members, self._hits(places[:, :k], scores[:, :k]), strict=True):
                results[i] = Result(cohort.cases[i], chosen, hits, told)
        return [results[i] for i in range(len(cohort))]

    def search_member(
        self,
        index: int,
        k: int = 10,
        *,
        method: str | None = None,
        where: Where = (),
        other_subjects: bool = False,
        exact: bool = False,
    ) -> Result:
        """Return the result of :meth:`search` for one of the indexed trees."""
        query = Cohort([self.corpus.trees[index]], [self.corpus.cases[index]])
        return self.search(
            query, k, method=method, where=where, other_subjects=other_subjects, exact=exact
        )[0]

    def isomorphic(self, queries: Queries, k: int = 10, *, where: Where = ()) -> Sequence[Result]:
        """Return up to ``k`` trees of other files whose canonical form is exactly each query's."""
        self._check(k, None, where)
        cohort = as_cohort(queries)
        masks, notes = select(self._parts, where, self._cases_of)
        if not len(cohort):
            return []
        asked, results = self._asked(cohort, with_strings=False), []
        rows = [
            np.flatnonzero(m & np.isin(p["shape"], asked["shape"])) for p, m in self._with(masks)
        ]
        shape, file, tie, ids = (
            np.concatenate([part[name][own] for part, own in self._with(rows)])
            for name in ("shape", "file", "tie", "id")
        )
        for i, (tree, case) in enumerate(zip(cohort.trees, cohort.cases, strict=True)):
            same = np.flatnonzero((shape == asked["shape"][i]) & (file != asked["file"][i]))
            first = same[np.argsort(tie[same] ^ asked["tie"][i])[:k]]
            places = self.corpus.places(ids[first]).tolist()
            # Equal keys all but prove it. The trees themselves do.
            own, *forms = canonical_forms([tree, *TreeView(self.corpus.trees, places)])
            hits = [
                Hit(place, self._case(place), 1.0)
                for place, form in zip(places, forms, strict=True)
                if np.array_equal(form.parent, own.parent)
            ]
            more = (
                [f"{case.name}: {len(same):,} trees match; -k shows more."] if len(same) > k else []
            )
            results.append(Result(case, "isomorphic", hits, (*notes, *more)))
        return results

    def graph(
        self,
        k: int = 10,
        *,
        method: str | None = None,
        where: Where = (),
        other_subjects: bool = False,
        exact: bool = False,
        floor: float = -np.inf,
    ) -> Iterator[tuple[Ints, Ints, Floats]]:
        """Yield the k-nearest-neighbour graph in blocks of (tree, neighbour, score) arrays.

        Trees are numbered as in the cohort. ``where`` limits both ends of an edge, and ``floor``
        is the lowest score wanted.
        """
        self._check(k, method, where)
        masks = select(self._parts, where, self._cases_of)[0]
        method = method or self.usual_method
        ranker, step = self.ranker(method, exact=exact), max(GRAPH_HITS // k, 1)
        subjects = self._subject_keys if other_subjects else None
        ranked, lowest = k, floor
        if method == "shape":  # as in a search, so a hit under the floor may yet rise above it
            ranked, lowest = max(k, RECHECKED), lowest_raised_to(floor)
        selves = [part["id"] + 1 for part in self._parts]
        spans = [
            (i, unit, rows[start : start + step])
            for i, (part, mask) in enumerate(self._with(masks))
            for unit in np.unique(part["unit"]).tolist()
            for rows in [np.flatnonzero(mask & (part["unit"] == unit))]
            for start in range(0, len(rows), step)
        ]
        quiet = copy(self)
        quiet.runner = replace(self.runner, progress=None)
        for i, unit, rows in self.runner.track(spans, "Linking neighbours"):
            part = self._parts[i]
            keys = part["tie"][rows], selves[i][rows], 0 if subjects is None else subjects[i][rows]
            allowed = self._in_unit(unit, masks) if method in LENGTH_METHODS else masks
            described = ranker.describe_members(i, rows)
            places, scores = quiet.rank(ranker, described, keys, ranked, allowed, selves, lowest)
            if method == "shape":
                trees = self.corpus.trees_of(part["id"][rows])
                raise_retracings(trees, self.corpus.trees, places, scores, quiet.runner)
            places, scores = places[:, :k], scores[:, :k]
            own = np.repeat(self.corpus.places(part["id"][rows]), places.shape[1])
            kept = (places.ravel() >= 0) & (scores.ravel() >= floor)
            yield own[kept], places.ravel()[kept], scores.ravel()[kept]

    @property
    def usual_method(self) -> str:
        """The method that is used among the indexed trees if none is named."""
        return usual_method(self._parts)

    def ranker(self, method: str, *, exact: bool = False) -> Ranker:
        """Return what scores trees by a method, setting it up on first use."""
        if method not in self._rankers:
            self._rankers[method] = (
                WordRanker(self._parts, *self.corpus.words(method, self.runner), self.runner)
                if method in WORD_METHODS
                else plain_ranker(method, self._parts)
            )
        ranker = self._rankers[method]
        if exact and isinstance(ranker, WordRanker):
            ranker = copy(ranker)
            ranker.exact = True
        return ranker

    def rank(
        self,
        ranker: Ranker,
        queries: Any,
        keys: tuple[Ints, Ints | int, Ints | int],
        k: int,
        masks: Sequence[Bools] | None = None,
        files: Sequence[Ints] | None = None,
        floor: float = -np.inf,
    ) -> tuple[Ints, Floats]:
        """Return the places and scores of the best trees for queries that ``ranker`` described.

        keys: the queries' tie, file and subject keys. ``files`` replaces the rows' file keys.
        """
        best = Best.empty(min(k, len(self)), *keys, floor=floor)
        by_subject = np.count_nonzero(best.keys[2])
        candidates = [
            Candidates(
                part["tie"],
                part["file"] if files is None else files[i],
                self._subject_keys[i] if by_subject else NO_KEYS,
                NO_MASK if mask is part.live and not len(part.dead) else mask,
                int(self._starts[i]),
            )
            for i, (part, mask) in enumerate(self._with(masks or [p.live for p in self._parts]))
        ]
        ranker.offer(best, queries, candidates, self.runner)
        rows, scores = best.ranked()
        return np.where(rows < 0, -1, self.corpus.places(self._ids[rows])), scores

    @cached_property
    def _parts(self) -> Sequence[Signatures]:
        return with_roles(self.corpus.parts, self._roles)

    def _with(self, values: Sequence[Any]) -> Iterator[tuple[Signatures, Any]]:
        return zip(self._parts, values, strict=True)

    @cached_property
    def _starts(self) -> Ints:
        return offsets_of([len(part) for part in self._parts])

    @cached_property
    def _ids(self) -> Ints:
        return np.concatenate([part["id"] for part in self._parts])

    @cached_property
    def _census(self) -> Ints:
        """Count the live trees of each unit, without and with coordinates."""
        kinds = np.concatenate([(2 * p["unit"] + p["placed"])[p.live] for p in self._parts])
        return np.bincount(kinds, minlength=2 * len(UNITS)).reshape(-1, 2)

    @cached_property
    def _subject_keys(self) -> list[Ints]:
        keys = [subject_keys_of(part) for part in self._parts]
        if not any(own[part.live].any() for part, own in self._with(keys)):
            raise UsageError(
                "The searched trees have no subjects. Give a sheet with a column of subjects, "
                "or name that column with --subject."
            )
        return keys

    def _check(self, k: int, method: str | None, where: Where) -> None:
        check_request(k, method, where)
        if not len(self):
            raise InputError("there are no trees to search in", "give a source that holds some")

    def _asked(self, cohort: Cohort, *, with_strings: bool) -> Signatures:
        asked = signatures_of(cohort, self.runner, with_strings=with_strings)
        files = self.corpus.own_files(asked, cohort.cases)
        return Signatures({**asked.arrays, "file": files})

    def _subjects_of(self, asked: Signatures, cases: Sequence[Case]) -> Ints:
        """Return each query's subject: its own, or else the one that its file has here."""
        known: dict[int, int] = {}
        for part, subjects in self._with(self._subject_keys):
            own = part.live & (subjects != 0) & np.isin(part["file"], asked["file"])
            known.update(zip(part["file"][own].tolist(), subjects[own].tolist(), strict=True))
        stated = zip(subject_keys_of(asked).tolist(), asked["file"].tolist(), strict=True)
        keys = [subject or known.get(file, 0) for subject, file in stated]
        unknown = [i for i, key in enumerate(keys) if not key]
        # A searched tree with a blank subject is a subject of its own.
        member = [np.isin(asked["file"][unknown], part["file"][part.live]) for part in self._parts]
        for i in np.array(unknown)[~np.any(member, axis=0)][:1]:
            raise UsageError(
                f"The subject of {cases[i].name} is not known. Give the queries as a sheet with a "
                "column of subjects, or leave one subject out with --where 'subject!=NAME'."
            )
        return np.array(keys, np.int64)

    def _choose(
        self, method: str | None, unit: int, placed: bool, masks: Sequence[Bools]
    ) -> tuple[str, Sequence[Bools], list[str]]:
        """Return the method, the allowed rows and notes, for queries of one kind."""
        fitting = self._census[comparable(np.arange(len(UNITS)), unit)]
        others = len(self) - int(fitting.sum())
        clash = f"lengths in {UNITS[unit]} cannot be compared with those of "
        clash += f"{counted(others, 'searched tree')}"
        if method is None:
            method = "shape" if placed and 2 * fitting[:, 1].sum() >= len(self) else "topology"
            if method == "topology" and placed and others:
                return method, masks, [f"Searched by topology, because {clash}."]
        if method not in LENGTH_METHODS:
            return method, masks, []
        if others == len(self):
            raise InputError(clash, "calibrate the images in pixels, or use --method topology")
        notes = [f"Passed over some trees: {clash}."] if others else []
        if method != "size" and not placed and fitting[:, 1].any():
            notes.append("A query has no coordinates, so its geometry counts as average.")
        return method, self._in_unit(unit, masks), notes

    def _in_unit(self, unit: int, masks: Sequence[Bools]) -> Sequence[Bools]:
        if not self._census[~comparable(np.arange(len(UNITS)), unit)].any():
            return masks
        return [mask & comparable(part["unit"], unit) for part, mask in self._with(masks)]

    def _case(self, place: int) -> Case:
        case = self.corpus.cases[place]
        roles: dict[str, Any] = {
            role: cell(case.columns, name) for role, name in self._roles.items()
        }
        return replace(case, **roles) if roles else case

    def _cases_of(self, ids: Ints) -> Iterator[Case]:
        return map(self._case, self.corpus.places(ids).tolist())

    def _hits(self, places: Ints, scores: Floats) -> Iterator[list[Hit]]:
        for own, own_scores in zip(places.tolist(), scores.tolist(), strict=True):
            found = zip(own, own_scores, strict=True)
            yield [Hit(i, self._case(i), score + 0.0) for i, score in found if i >= 0]


def check_request(k: int, method: str | None, where: Where) -> None:
    """Refuse what is wrong whatever the trees are."""
    if k < 1:
        raise UsageError("The number of hits must be at least 1.")
    if method is not None and method not in SEARCH_METHODS:
        raise UsageError(f"Unknown method {method!r}. Choose from {', '.join(SEARCH_METHODS)}.")
    Filter.all_of(where)


def as_cohort(queries: Queries) -> Cohort:
    if isinstance(queries, Cohort):
        return queries
    trees = [queries] if isinstance(queries, Tree) else list(queries)
    return Cohort(trees, [Case(f"tree {number}") for number in range(1, len(trees) + 1)])
