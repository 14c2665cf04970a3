"""Several raters' tracings of the same cases: which belong together, and how well they agree."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import polars as pl

from ramiform.compare.coverage import coverage
from ramiform.compare.matching import Matching, match_branches
from ramiform.describe.measures.catalogue import find_measure
from ramiform.display import Tabular, table_of
from ramiform.errors import InputError
from ramiform.evaluate.agreement import MIN_CASES, intraclass, limits_of_agreement
from ramiform.evaluate.effects import ROUNDING
from ramiform.tree.cohort import Case, Cohort
from ramiform.tree.tree import Tree
from ramiform.wording import counted

SUFFIXES = re.compile(r"(\.mask)?\.[a-z]\w*(\.gz|\.bz2|\.xz|\.json)?$")
PADDING = re.compile(r"(?<!\d)0+(?=\d)")
SAME_PLACE = 0.3  # tracings of which so much coincides are taken to share their coordinates
GOOD = 0.75  # Koo and Li's bound for good reliability

Rows = list[dict[str, Any]]


@dataclass(frozen=True, eq=False, repr=False)
class Agreement(Tabular):
    """The result of :func:`ramiform.agree`.

    Attributes
    ----------
    raters
        Their names, in the order given.
    measures
        A row for each measure: its ICC with the 95% interval, the best first.
    differences
        A row for each measure and two raters: the bias and the limits of agreement.
    values
        A row for each case and rater, with all measures.
    cases
        A row for each case and two raters: how much of their tracings matches.
    branches
        A row for each pair of matched branches, and for each branch without a partner.
    cohort
        The trees behind ``values``, row for row, with the log and the notes.
    """

    raters: tuple[str, ...]
    measures: pl.DataFrame
    differences: pl.DataFrame
    values: pl.DataFrame
    cases: pl.DataFrame
    branches: pl.DataFrame
    cohort: Cohort

    @property
    def n_cases(self) -> int:
        """The number of cases that every rater traced."""
        return self.values.height // len(self.raters)

    @property
    def repeatable(self) -> list[str]:
        """The measures with an ICC of 0.75 or more."""
        return [row["measure"] for row in self.measures.to_dicts() if row["icc"] >= GOOD]

    def to_table(self) -> pl.DataFrame:
        """Return ``measures``."""
        return self.measures

    def __repr__(self) -> str:
        return (
            f"<Agreement of {len(self.raters)} raters on {counted(self.n_cases, 'case')}: "
            f"{len(self.repeatable)} of {self.measures.height} measures repeat>"
        )


def case_keys(raters: Sequence[Sequence[Case]]) -> list[list[str]]:
    """Name each rater's cases so that tracings of one case get one name.

    A case goes by its file's stem, with as many folders as tell it from the rater's others. If that
    pairs fewer, what all of a rater's names begin or end with is dropped, as in "07_second.png".
    """
    paths = [[_path_parts(case) for case in cases] for cases in raters]
    deepest = max(len(parts) for own in paths for parts in own)
    for depth in range(1, deepest + 1):
        names = [["/".join(parts[-depth:]) for parts in own] for own in paths]
        if all(len(set(own)) == len(own) for own in names):
            break
    if all(len(own) == 1 for own in names):
        return [names[0]] * len(names)
    trimmed = [_without_common_ends(own) for own in names]
    return max(unpadded(names), unpadded(trimmed), key=_n_shared)


def unpadded(keys: list[list[Any]]) -> list[list[Any]]:
    """Drop the zeros before numbers, if that pairs more cases and merges none of one rater's."""
    bare = [[key and PADDING.sub("", key) for key in own] for own in keys]
    distinct = all(len(set(new)) == len(set(old)) for new, old in zip(bare, keys, strict=True))
    return bare if distinct and _n_shared(bare) > _n_shared(keys) else keys


def _n_shared(keys: list[list[Any]]) -> int:
    return len(set.intersection(*map(set, keys)))


def _path_parts(case: Case) -> list[str]:
    path = SUFFIXES.sub("", case.file.casefold().replace("\\", "/"))
    return (path if case.part is None else f"{path}#{case.part}").split("/")


def _without_common_ends(names: list[str]) -> list[str]:
    words = [re.findall(r"[^\W_]+", name) for name in names]
    for end in (0, -1):
        while all(len(own) > 1 for own in words) and len({own[end] for own in words}) == 1:
            for own in words:
                del own[end]
    trimmed = ["_".join(own) for own in words]
    return trimmed if max(Counter(trimmed).values()) == 1 else names


def measure_agreement(
    table: pl.DataFrame, raters: Sequence[str]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return ``Agreement.measures`` and ``differences``. Each case has a row for every rater."""
    unit = next(iter(table["unit"].drop_nulls()), None)
    measures: Rows = []
    differences: Rows = []
    for name in table.columns:
        entry = find_measure(name)
        if entry is None or not entry.compared:
            continue
        ratings = table[name].cast(pl.Float64).to_numpy().reshape(-1, len(raters))
        ratings = ratings[~np.isnan(ratings).any(axis=1)]
        if len(ratings) < MIN_CASES or np.ptp(ratings) <= ROUNDING * abs(ratings).max():
            continue
        row = {"measure": name, "unit": entry.symbol(unit) or None, "n_cases": len(ratings)}
        measures.append(row | {"mean": ratings.mean()} | intraclass(ratings))
        for a, b in combinations(range(len(raters)), 2):
            limits = limits_of_agreement(ratings[:, a], ratings[:, b])
            differences.append(row | {"first": raters[a], "second": raters[b]} | limits)
    measures.sort(key=lambda row: -round(row["icc"], 9))
    return table_of(measures, "measure", "icc").fill_nan(None), table_of(differences, "measure")


def match_tracings(a: Tree, b: Tree) -> tuple[dict[str, Any], Matching | None]:
    """Match two tracings where they lie or, if they lie apart, by their shapes."""
    covered = coverage(a, b)
    in_place = covered is not None and max(covered) >= SAME_PLACE
    row: dict[str, Any] = dict.fromkeys(("first_covered", "second_covered", "root_distance"))
    if in_place and covered is not None and a.xyz is not None and b.xyz is not None:
        row["first_covered"], row["second_covered"] = covered
        row["root_distance"] = float(np.linalg.norm(a.xyz[0] - b.xyz[0]))
    try:
        matching = match_branches(a, b, cost="position" if in_place else "auto")
    except InputError:  # too large, which the empty cells and the report say
        return row, None
    sizes = matching.a.form.n_nodes - 1, matching.b.form.n_nodes - 1
    matched = len(matching.pairs) - 1
    return row | {
        "matched_by": matching.cost,
        "first_branches": sizes[0],
        "second_branches": sizes[1],
        "matched_branches": matched,
        "matched_share": 2 * matched / sum(sizes) if sum(sizes) else 1.0,
    }, matching


def branch_rows(matching: Matching) -> pl.DataFrame:
    """Return both branches' labels and lengths for each pair, then the branches left over."""
    a, b = matching.a, matching.b
    alone = np.flatnonzero(b.partner < 0)
    nodes = (
        np.r_[np.arange(1, a.form.n_nodes), np.full(len(alone), -1)],
        np.r_[a.partner[1:], alone],
    )
    columns = []
    for name, side, node in zip(("first", "second"), (a, b), nodes, strict=True):
        lengths = side.lengths()
        length = np.full(len(node), np.nan) if lengths is None else lengths[node]
        columns += [
            pl.Series(f"{name}_branch", node + 1, pl.Int64).replace(0, None),
            pl.Series(f"{name}_length", np.where(node < 0, np.nan, length), nan_to_null=True),
        ]
    return pl.DataFrame(columns)
