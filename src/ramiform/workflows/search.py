"""Search any source: nearest trees, isomorphic trees, near-duplicates and the neighbour graph."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ramiform.errors import UsageError
from ramiform.files import OutputFile, csv_headings
from ramiform.library.layout import is_library
from ramiform.library.snapshot import Snapshot
from ramiform.runner import Runner
from ramiform.search.filters import Where
from ramiform.search.index import TreeIndex, check_request
from ramiform.search.results import Hit, Result, Results
from ramiform.sheets.cells import cell, choose_column
from ramiform.tree.cohort import Case, Cohort, InputRecord
from ramiform.workflows.outputs import input_files
from ramiform.workflows.sources import Source, open_source

NEAR_DUPLICATE = 0.98
GRAPH_COLUMNS = ("file", "neighbour", "rank", "score")


@dataclass(frozen=True)
class Searched:
    """A source that is ready to be searched, with the log and the notes of reading it."""

    index: TreeIndex
    log: Sequence[InputRecord] = ()
    notes: tuple[str, ...] = ()
    subject: str | None = None

    @classmethod
    def open(
        cls,
        source: "Source | Searched",
        label: str | None = None,
        subject: str | None = None,
        runner: Runner | None = None,
    ) -> "Searched":
        """Open a library as it is stored, or read any other source."""
        if isinstance(source, Searched):
            return source
        if isinstance(source, str | Path) and is_library(source):
            index = TreeIndex(Snapshot.open(Path(source)), runner, label=label, subject=subject)
            return cls(index, subject=subject)
        cohort = open_source(source, label=label, subject=subject, runner=runner)
        if not len(cohort) and cohort.refused and cohort.refused[0].error:
            raise cohort.refused[0].error
        return cls(TreeIndex(cohort, runner), cohort.log, cohort.notes, subject)

    def results(self, results: Sequence[Result], queries: Cohort | None = None) -> Results:
        said = (note for result in results for note in result.notes)
        notes = tuple(dict.fromkeys([*self.notes, *said, *self.index.holdings.notes]))
        # A query that is also in the source was read twice, but is reported once.
        log = {
            (r.file, str(r.error)): r
            for r in (*(() if queries is None else queries.log), *self.log)
        }
        return Results(results, list(log.values()), notes)


def search_trees(
    queries: Source,
    source: Source | Searched,
    k: int = 10,
    *,
    method: str | None = None,
    where: Where = (),
    other_subjects: bool = False,
    exact: bool = False,
    label: str | None = None,
    subject: str | None = None,
    runner: Runner | None = None,
) -> Results:
    """Return the ``k`` trees of ``source`` most like each query, never from its own file.

    method: as for the command; by default shape, or topology where there are no coordinates.
    where: conditions that hits must meet, such as "label=control" or "age>=40".
    other_subjects: pass over the trees of each query's subject.
    exact: score every branch-word vector, even in a large library.
    label, subject: the source's columns, if they are not found by their usual names.
    """
    check_request(k, method, where)
    asked = _read_queries(queries, runner)
    searched = Searched.open(source, label, subject, runner)
    if other_subjects and not isinstance(queries, Cohort):
        asked = replace(
            asked, cases=[_with_subject(case, searched.subject) for case in asked.cases]
        )
    found = searched.index.search(
        asked, k, method=method, where=where, other_subjects=other_subjects, exact=exact
    )
    return searched.results(found, asked)


def find_isomorphic(
    queries: Source,
    source: Source | Searched,
    k: int = 100,
    *,
    where: Where = (),
    runner: Runner | None = None,
) -> Results:
    """Return up to ``k`` trees of other files that branch exactly as each query does."""
    asked, searched = _read_queries(queries, runner), Searched.open(source, runner=runner)
    return searched.results(searched.index.isomorphic(asked, k, where=where), asked)


def find_duplicates(
    source: Source | Searched,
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
    searched = Searched.open(source, runner=runner)
    index, cases = searched.index, searched.index.holdings.cases
    found: dict[int, list[Hit]] = {}
    # Equal trees may score a hair under 1.
    for block in index.graph(k, method=method, where=where, floor=threshold - 2e-6):
        for tree, other, score in zip(*(array.tolist() for array in block), strict=True):
            found.setdefault(tree, []).append(Hit(other, cases[other], score))
    used = method or index.usual_method
    results = [Result(cases[tree], used, hits) for tree, hits in found.items()]
    return searched.results(sorted(results, key=lambda result: result.query.name))


def write_graph(
    source: Source | Searched,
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
    output = OutputFile(out, "graph", overwrite=overwrite, recognise=_is_graph)
    output.check(input_files(source))
    searched = Searched.open(source, runner=runner)
    blocks = searched.index.graph(
        k, method=method, where=where, other_subjects=other_subjects, exact=exact
    )
    schema = dict(zip(GRAPH_COLUMNS, (pl.String, pl.String, pl.Int64, pl.Float64), strict=True))
    named = _named(blocks, searched.index.holdings.cases)
    with output.writing() as draft:
        tables = (pl.DataFrame(columns, schema, orient="col") for columns in named)
        write_csv_blocks(GRAPH_COLUMNS, tables, draft)
    return searched.results([])


def _named(blocks: Iterator[tuple[Any, Any, Any]], cases: Sequence[Case]) -> Iterator[list[Any]]:
    for trees, others, scores in blocks:
        places = np.union1d(trees, others).tolist()
        names = {i: cases[i].name.encode(errors="backslashreplace").decode() for i in places}
        starts = np.flatnonzero(np.diff(trees, prepend=-1))
        ranks = np.arange(len(trees)) - np.repeat(starts, np.diff(starts, append=len(trees))) + 1
        yield [*([names[i] for i in ends.tolist()] for ends in (trees, others)), ranks, scores]


def _is_graph(path: Path) -> bool:
    return csv_headings(path) == list(GRAPH_COLUMNS)


def _read_queries(queries: Source, runner: Runner | None) -> Cohort:
    return open_source(queries, label="none", subject="none", runner=runner, one_unit=False)


def _with_subject(case: Case, wanted: str | None) -> Case:
    """Queries are read without a subject, because a plain file has no column for it."""
    heading = wanted or choose_column(list(case.columns), "subject", None)
    # The subfolders above a query need not be those above the source's trees.
    if heading is None or heading.lower().removeprefix("folder").isdigit():
        return case
    return replace(case, subject=cell(case.columns, heading))
