"""Trees to their strings and ramification matrices."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ramiform.describe.paper.ramification import r_matrix_rows
from ramiform.describe.paper.strings import classic_prufer, dfse, prufer
from ramiform.display import Tabular, table_of
from ramiform.runner import Runner
from ramiform.tree.canonical import canonical_forms, split_forks
from ramiform.tree.cohort import Cohort
from ramiform.tree.cuts import Cut
from ramiform.tree.forest import batches
from ramiform.wording import counted
from ramiform.workflows.sources import Source, open_source

if TYPE_CHECKING:
    import polars as pl

TITLES = {
    "prufer": "Prüfer",
    "classic_prufer": "Classic Prüfer",
    "dfse": "DFSE",
    "dfse_backtracks": "DFSE with backtracks",
}


@dataclass(frozen=True, eq=False, repr=False)
class Encodings(Tabular):
    """Iterate over this for a dictionary for each tree, as ``encode --json`` prints them.

    Attributes
    ----------
    cohort
        The trees that were read, with their log.
    as_given, binary, extras
        The options of :func:`encode`.
    """

    cohort: Cohort
    as_given: bool
    binary: bool
    extras: bool

    def __len__(self) -> int:
        return len(self.cohort)

    def __repr__(self) -> str:
        return f"<Encodings of {counted(len(self), 'tree')}>"

    def to_table(self) -> "pl.DataFrame":
        """Return a row for each tree. Strings and matrices are lists."""
        return table_of(list(self), "file")

    def __iter__(self) -> Iterator[dict[str, Any]]:
        for record in _records(self):
            yield record | {name: record[name].tolist() for name in TITLES if name in record}


def encode(
    source: Source,
    *,
    as_given: bool = False,
    binary: bool = False,
    extras: bool = False,
    cut: Cut | None = None,
    runner: Runner | None = None,
) -> Encodings:
    """Read a source, and return each tree's size, Strahler order, strings and R-matrix.

    Parameters
    ----------
    source
        Anything that :func:`open_source` takes.
    as_given
        Keep siblings in the file's order instead of the canonical one.
    binary
        Split multi-way forks into series of bifurcations.
    extras
        Add the DFSE with backtracks and the classic Prüfer code.
    cut
        The part of each tree to encode.
    runner
        Where the work runs, and who hears of its progress.

    Returns
    -------
    Encodings
        They are computed as they are gone through.

    Examples
    --------
    >>> tree = ramiform.Tree([-1, 0, 1, 1])
    >>> [row['prufer'] for row in ramiform.encode(tree)]
    [[1, 2, 2]]
    """
    cohort = open_source(
        source, label="none", subject="none", cut=cut, runner=runner, one_unit=False
    )
    return Encodings(cohort, as_given, binary, extras)


def described(encodings: Encodings) -> Iterator[tuple[str, str]]:
    """Yield each tree's name, and the lines that the command prints after it."""
    for record in _records(encodings):
        # Looking the labels up is several times as quick as writing each one out.
        numerals = _numerals(record["n_nodes"].bit_length())
        lines = [f"{record['n_nodes']} nodes, Strahler order {record['strahler']}"]
        for field, title in TITLES.items():
            if field in record:
                lines.append(f"  {title}: {' '.join(numerals.take(record[field]).tolist())}")
        for order, row in enumerate(record["r_matrix"], 2):
            lines.append(f"  R-matrix, order {order}:" + " %.3f" * order % tuple(row))
        name = record["file"] + (f"#{record['tree']}" if "tree" in record else "")
        yield name, "\n".join(lines)


@lru_cache(maxsize=16)
def _numerals(bits: int) -> NDArray[Any]:
    """Return the text of each number that has at most so many bits."""
    return np.array(list(map(str, range(1 << bits))), object)


def _records(encodings: Encodings) -> Iterator[dict[str, Any]]:
    """Yield a dictionary for each tree, with its strings as arrays."""
    cohort, as_given = encodings.cohort, encodings.as_given
    groups = batches(cohort.trees)
    forms = (form for batch in groups for form in canonical_forms(batch, as_given=as_given))
    for case, form in zip(cohort.cases, forms, strict=True):
        if encodings.binary:
            form = split_forks(form, as_given=as_given)
        record = {
            "file": case.file,
            **({} if case.part is None else {"tree": case.part}),
            "n_nodes": form.n_nodes,
            "strahler": int(form.strahler[0]),
            "dfse": dfse(form),
            "prufer": prufer(form),
            "r_matrix": r_matrix_rows(form),
        }
        if encodings.extras:
            record["dfse_backtracks"] = dfse(form, backtracks=True)
            record["classic_prufer"] = classic_prufer(form)
        yield record
