"""Search any source: nearest trees, isomorphic trees, near-duplicates and the neighbour graph."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from ramiform.errors import UsageError
from ramiform.files import OutputFile
from ramiform.library.layout import is_library
from ramiform.library.snapshot import Snapshot
from ramiform.runner import Runner
from ramiform.search.corpus import Corpus
from ramiform.search.filters import Where
from ramiform.search.index import Queries, SearchIndex, as_cohort, check_request
from ramiform.search.results import Hit, Result, Results
from ramiform.sheets.cells import cell, choose_column
from ramiform.tree.cohort import Case, Cohort, InputRecord
from ramiform.tree.cuts import Cut, cut_cohort, usual_unit
from ramiform.tree.tree import Tree
from ramiform.wording import counted
from ramiform.workflows.outputs import input_files
from ramiform.workflows.sources import Source, open_source

NEAR_DUPLICATE = 0.98
GRAPH_COLUMNS = ("file", "neighbour", "rank", "score")


class TreeIndex(SearchIndex):
    """A source, prepared for any number of searches. Each method is set up on its first use.

    Parameters
    ----------
    source
        Anything that :func:`open_source` takes. A library is searched as it is stored.
    runner
        Where the work runs, and who hears of its progress.
    label, subject
        The columns to use, or "none". By default they are found by their usual names.
    cut
        The part of each tree to compare, in the source and in the queries. A library is then read
        and described anew.

    Attributes
    ----------
    log, notes
        Those of reading the source.

    Examples
    --------
    >>> trees = [ramiform.Tree([-1, 0, 0]), ramiform.Tree([-1, 0, 1, 1, 2, 2, 3, 3])]
    >>> index = ramiform.TreeIndex(ramiform.cohort_of(trees, names=["fork", "bush"]))
    >>> index.search(trees[1], k=1, method="rmatrix")[0].hits[0].case.file
    'bush'
    """

    def __init__(
        self,
        source: Source | Corpus,
        runner: Runner | None = None,
        *,
        label: str | None = None,
        subject: str | None = None,
        cut: Cut | None = None,
    ) -> None:
        self.log: Sequence[InputRecord] = ()
        self.notes: tuple[str, ...] = ()
        self._subject = subject
        self._cut = cut
        self._unit: str | None = None
        if cut is not None and isinstance(source, Corpus):
            raise UsageError("A prepared index cannot be cut. Give the cut when you make it.")
        if cut is None and isinstance(source, str | PathLike) and is_library(Path(source)):
            source = Snapshot.open(Path(source))
        if isinstance(source, Corpus):
            super().__init__(source, runner, label=label, subject=subject)
            return
        cohort = open_source(source, label=label, subject=subject, cut=cut, runner=runner)
        self._unit = None if cut is None else usual_unit(cohort)
        if not len(cohort) and cohort.refused and cohort.refused[0].error:
            raise cohort.refused[0].error
        self.log, self.notes = cohort.log, cohort.notes
        super().__init__(cohort, runner)

    def __repr__(self) -> str:
        return f"<TreeIndex of {counted(len(self), 'tree')}>"

    def search(
        self,
        queries: Source | Queries,
        k: int = 10,
        *,
        method: str | None = None,
        where: Where = (),
        other_subjects: bool = False,
        exact: bool = False,
    ) -> Results:
        """Return the ``k`` trees most like each query, with the options of :func:`search_trees`."""
        asked = self._read(queries)
        if other_subjects and not isinstance(queries, Cohort):
            cases = [_with_subject(case, self._subject) for case in asked.cases]
            asked = replace(asked, cases=cases)
        found = super().search(
            asked, k, method=method, where=where, other_subjects=other_subjects, exact=exact
        )
        return self.results_of(found, asked)

    def isomorphic(self, queries: Source | Queries, k: int = 10, *, where: Where = ()) -> Results:
        """Return up to ``k`` trees of other files that branch exactly as each query does."""
        asked = self._read(queries)
        return self.results_of(super().isomorphic(asked, k, where=where), asked)

    def _read(self, queries: Any) -> Cohort:
        if isinstance(queries, Tree):
            queries = as_cohort(queries)
        elif not isinstance(queries, Cohort):
            queries = open_source(
                queries, label="none", subject="none", runner=self.runner, one_unit=False
            )
        return cut_cohort(queries, self._cut, self._unit)

    def results_of(self, results: Sequence[Result], queries: Cohort | None = None) -> Results:
        """Return results together with the log and the notes of reading."""
        said = (note for result in results for note in result.notes)
        notes = tuple(dict.fromkeys([*self.notes, *said, *self.corpus.notes]))
        # A query that is also in the source was read twice, but is reported once.
        records = (*(() if queries is None else queries.log), *self.log)
        log = {(record.file, str(record.error)): record for record in records}
        return Results(results, list(log.values()), notes)


def _index_of(
    source: Source | TreeIndex,
    runner: Runner | None,
    label: str | None = None,
    subject: str | None = None,
    cut: Cut | None = None,
) -> TreeIndex:
    if not isinstance(source, TreeIndex):
        return TreeIndex(source, runner, label=label, subject=subject, cut=cut)
    if label is None and subject is None and cut is None:
        return source
    return TreeIndex(source.corpus, runner, label=label, subject=subject, cut=cut or source._cut)


def search_trees(
    queries: Source,
    source: Source | TreeIndex,
    k: int = 10,
    *,
    method: str | None = None,
    where: Where = (),
    other_subjects: bool = False,
    exact: bool = False,
    label: str | None = None,
    subject: str | None = None,
    cut: Cut | None = None,
    runner: Runner | None = None,
) -> Results:
    """Return the ``k`` trees of ``source`` most like each query, never from its own file.

    Parameters
    ----------
    queries, source
        Anything that :func:`open_source` takes. The source may also be a :class:`TreeIndex`.
    k
        The number of hits for each query.
    method
        As for the command; by default "shape", or "topology" where there are no coordinates.
    where
        Conditions that hits must meet, such as "label=control" or "age>=40".
    other_subjects
        Pass over the trees of each query's subject.
    exact
        Score every branch-word vector, even in a large library.
    label, subject
        The source's columns, if they are not found by their usual names.
    cut
        The part of each tree to compare, in the source and in the queries.
    runner
        Where the work runs, and who hears of its progress.

    Returns
    -------
    Results
        A :class:`Result` for each query that could be read.
    """
    check_request(k, method, where)
    return _index_of(source, runner, label, subject, cut).search(
        queries, k, method=method, where=where, other_subjects=other_subjects, exact=exact
    )


def find_isomorphic(
    queries: Source,
    source: Source | TreeIndex,
    k: int = 100,
    *,
    where: Where = (),
    runner: Runner | None = None,
) -> Results:
    """Return up to ``k`` trees of other files that branch exactly as each query does."""
    return _index_of(source, runner).isomorphic(queries, k, where=where)


def find_duplicates(
    source: Source | TreeIndex,
    threshold: float = NEAR_DUPLICATE,
    *,
    k: int = 10,
    method: str | None = None,
    where: Where = (),
    runner: Runner | None = None,
) -> Results:
    """Return a result for each tree that has hits from ``threshold`` up, with at most ``k``."""
    if not 0 < threshold <= 1:
        raise UsageError("The threshold is a score: above 0, and at most 1.")
    index = _index_of(source, runner)
    cases = index.corpus.cases
    found: dict[int, list[Hit]] = {}
    # Equal trees may score a hair under 1.
    for block in index.graph(k, method=method, where=where, floor=threshold - 2e-6):
        for tree, other, score in zip(*(array.tolist() for array in block), strict=True):
            found.setdefault(tree, []).append(Hit(other, cases[other], score))
    used = method or index.usual_method
    results = [Result(cases[tree], used, hits) for tree, hits in found.items()]
    return index.results_of(sorted(results, key=lambda result: result.query.name))


def write_graph(
    source: Source | TreeIndex,
    out: str | Path,
    k: int = 10,
    *,
    method: str | None = None,
    where: Where = (),
    other_subjects: bool = False,
    exact: bool = False,
    overwrite: bool = False,
    runner: Runner | None = None,
) -> Results:
    """Write each tree's ``k`` nearest neighbours to a CSV file, in bounded memory.

    Returns the log and the notes alone.
    """
    import polars as pl

    from ramiform.report.tables import write_csv_blocks

    out = Path(out)
    if out.suffix.lower() != ".csv":
        raise UsageError(f"The graph is written as CSV, so {out} should end in .csv.")
    output = OutputFile(out, "graph", overwrite=overwrite)
    output.check(input_files(source))
    index = _index_of(source, runner)
    blocks = index.graph(k, method=method, where=where, other_subjects=other_subjects, exact=exact)
    schema = dict(zip(GRAPH_COLUMNS, (pl.String, pl.String, pl.Int64, pl.Float64), strict=True))
    named = _named(blocks, index.corpus.cases)
    with output.writing() as draft:
        tables = (pl.DataFrame(columns, schema, orient="col") for columns in named)
        write_csv_blocks(GRAPH_COLUMNS, tables, draft)
    return index.results_of([])


def _named(blocks: Iterator[tuple[Any, Any, Any]], cases: Sequence[Case]) -> Iterator[list[Any]]:
    for trees, others, scores in blocks:
        places = np.union1d(trees, others).tolist()
        names = {i: cases[i].name.encode(errors="backslashreplace").decode() for i in places}
        starts = np.flatnonzero(np.diff(trees, prepend=-1))
        ranks = np.arange(len(trees)) - np.repeat(starts, np.diff(starts, append=len(trees))) + 1
        yield [*([names[i] for i in ends.tolist()] for ends in (trees, others)), ranks, scores]


def _with_subject(case: Case, wanted: str | None) -> Case:
    """Queries are read without a subject, because a plain file has no column for it."""
    heading = wanted or choose_column(list(case.columns), "subject", None)
    # The subfolders above a query need not be those above the source's trees.
    if heading is None or heading.lower().removeprefix("folder").isdigit():
        return case
    return replace(case, subject=cell(case.columns, heading))
