"""Compare two trees branch by branch."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ramiform.compare.matching import Cost, Matching, match_branches
from ramiform.display import Tabular
from ramiform.errors import InputError, UsageError
from ramiform.files import OutputFile
from ramiform.report.compare import compare_page, plot_matching, summarise_matching
from ramiform.sources.amendments import Originals
from ramiform.tree.cohort import Cohort, InputRecord
from ramiform.tree.cuts import Cut
from ramiform.tree.tree import Tree
from ramiform.wording import counted
from ramiform.workflows.sources import open_source

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Tabular):
    """What :func:`compare_trees` found.

    Attributes
    ----------
    matching
        The matching of the two trees.
    summary
        The same as plain data, as ``compare --json`` prints it.
    log
        How their files were read.
    """

    matching: Matching
    summary: dict[str, Any]
    log: tuple[InputRecord, ...]

    def __repr__(self) -> str:
        a, b = (self.summary[side]["file"] for side in "ab")
        return f"<Comparison of {a!r} and {b!r}: similarity {self.matching.similarity:.2f}>"

    def to_table(self) -> "pl.DataFrame":
        """Return the table of the matching."""
        return self.matching.to_table()

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the trees side by side, as :func:`plot_matching` does."""
        return plot_matching(self.matching, ax)

    def page(self) -> str:
        """Return a self-contained HTML page that draws the trees side by side."""
        return compare_page(self.matching, self.summary)


def compare_trees(
    a: Tree | Cohort | str | Path,
    b: Tree | Cohort | str | Path,
    *,
    cost: Cost = "auto",
    cut: Cut | None = None,
    out: str | Path | None = None,
    overwrite: bool = False,
) -> Comparison:
    """Read two trees, and match their branches.

    Parameters
    ----------
    a, b
        Trees, or sources of one tree each. ``FILE#2`` is the second tree of a file of
        several.
    cost
        As in :func:`match_branches`.
    cut
        The part of each tree to compare. Its limits are in the first tree's unit.
    out
        Where to save a page that draws the trees side by side.
    overwrite
        Replace a file there that is not an earlier comparison.

    Returns
    -------
    Comparison
        The matching, and its summary.
    """
    page = None if out is None else Path(out)
    # No input is HTML, so this also keeps the page from replacing one.
    if page is not None and page.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"The comparison is a web page, so {str(page)!r} must end in .html.")
    output = None
    if page is not None:
        output = OutputFile(page, "compare", overwrite=overwrite)
        output.check()
    (tree_a, name_a, log_a), (tree_b, name_b, log_b) = _one_tree(a, "A"), _one_tree(b, "B")
    if cut is not None:
        unit = tree_a.unit
        tree_a, tree_b = _cut(tree_a, name_a, cut, unit), _cut(tree_b, name_b, cut, unit)
    matching = match_branches(tree_a, tree_b, cost=cost)
    comparison = Comparison(matching, summarise_matching(matching, (name_a, name_b)), log_a + log_b)
    if output is not None:
        with output.writing() as draft:
            draft.write_text(comparison.page(), encoding="utf-8", errors="replace")
    return comparison


def _cut(tree: Tree, name: str, cut: Cut, unit: str | None) -> Tree:
    try:
        return cut.apply(tree, unit)
    except InputError as error:
        raise error.in_file(name) from None


def _one_tree(
    source: Tree | Cohort | str | Path, letter: str
) -> tuple[Tree, str, tuple[InputRecord, ...]]:
    if isinstance(source, Tree):
        return source, letter, ()
    if isinstance(source, Cohort):
        if len(source) != 1:
            raise UsageError(
                f"{letter} holds {counted(len(source), 'tree')}. Take one, as in cohort[0]."
            )
        return source[0], source.cases[0].name, ()
    name = os.fspath(source)
    numbered = None if Path(name).exists() else re.fullmatch(r"(.+)#(\d{1,9})", name)
    path = numbered[1] if numbered else name
    cohort = open_source(
        path, label="none", subject="none", originals=isinstance(source, Originals)
    )
    if not len(cohort) and cohort.excluded:
        raise InputError("it is excluded in the workbench", "restore it, or use --originals", path)
    if not len(cohort):
        errors = (record.error for record in cohort.refused if record.error)
        raise next(errors, InputError("it holds no tree", file=path))
    if len(cohort.log) > 1:
        raise UsageError(f"{path} holds {len(cohort.log)} files. Name one of them to compare.")
    n_parts = len(cohort) + len(cohort.excluded)
    number = int(numbered[2]) if numbered else 1 if len(cohort) == 1 else 0
    if f"{path}#{number}" in cohort.excluded and numbered:
        raise InputError("it is excluded in the workbench", "restore it, or use --originals", name)
    places = {case.part or 1: place for place, case in enumerate(cohort.cases)}
    if number not in places and (numbered or len(cohort) > 1):
        raise UsageError(
            f"{path} holds {counted(n_parts, 'tree')}. Choose one by number, as in {path}#1."
        )
    return cohort.trees[places.get(number, 0)], name, tuple(cohort.log)
