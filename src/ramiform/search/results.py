"""What a search returns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ramiform.display import Tabular, table_of
from ramiform.tree.cohort import Case, InputRecord
from ramiform.wording import counted

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True, slots=True, repr=False)
class Hit:
    """A tree that was found.

    Attributes
    ----------
    index
        Its place in the source.
    case
        Its file, label and subject.
    score
        Its similarity to the query, at most 1.
    """

    index: int
    case: Case
    score: float

    def __repr__(self) -> str:
        return f"<Hit {self.case.name!r}, score {self.score:.3f}>"

    def to_dict(self) -> dict[str, Any]:
        """Return the fields of a hit in ``ramiform search --json``."""
        case = self.case
        known = {"part": case.part, "label": case.label, "subject": case.subject}
        return {"file": case.file, "score": self.score} | _stated(known)


@dataclass(frozen=True, slots=True, repr=False)
class Result(Tabular):
    """One query's hits.

    Attributes
    ----------
    query
        The query's case.
    method
        The method that was used.
    hits
        A :class:`Hit` for each tree found, best first.
    notes
        What the user should know about how they were found.
    """

    query: Case
    method: str
    hits: Sequence[Hit]
    notes: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return (
            f"<Result for {self.query.name!r}: {counted(len(self.hits), 'hit')} by {self.method}>"
        )

    def to_table(self) -> "pl.DataFrame":
        """Return a row for each hit."""
        return Results([self]).to_table()

    def to_dict(self) -> dict[str, Any]:
        """Return the fields of a line of ``ramiform search --json``."""
        query = _stated({"query": self.query.file, "part": self.query.part})
        return query | {"method": self.method, "hits": [hit.to_dict() for hit in self.hits]}


@dataclass(frozen=True, repr=False)
class Results(Tabular, Sequence[Result]):
    """A sequence of one :class:`Result` for each query.

    Attributes
    ----------
    results
        The results.
    log, notes
        Those of reading the queries and the source.
    """

    results: Sequence[Result]
    log: Sequence[InputRecord] = ()
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.results)

    def __iter__(self) -> Iterator[Result]:
        return iter(self.results)

    def __getitem__(self, index: Any) -> Any:
        return self.results[index]

    def __repr__(self) -> str:
        n_hits = sum(len(result.hits) for result in self)
        return f"<{counted(len(self), 'Result')} with {counted(n_hits, 'hit')}>"

    def to_table(self) -> "pl.DataFrame":
        """Return a row for each hit: its query, rank, file and score, and any label and subject."""
        rows = [
            {"query": result.query.name, "rank": rank, **hit.to_dict()}
            for result in self
            for rank, hit in enumerate(result.hits, 1)
        ]
        return table_of(rows, "query", "rank", "file", "score")


def _stated(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}
