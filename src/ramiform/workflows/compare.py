"""Compare two trees branch by branch."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ramiform.compare.matching import Cost, Matching, match_branches
from ramiform.errors import InputError, UsageError
from ramiform.files import OutputFile
from ramiform.report.compare import compare_page, summarise_matching
from ramiform.report.page import page_title
from ramiform.tree.cohort import InputRecord
from ramiform.tree.tree import Tree
from ramiform.wording import counted
from ramiform.workflows.sources import open_source


@dataclass(frozen=True, eq=False)
class Comparison:
    """Two trees' matching, the same as plain data, and how their files were read."""

    matching: Matching
    summary: dict[str, Any]
    log: tuple[InputRecord, ...]

    def page(self) -> str:
        """Return a self-contained HTML page that draws the trees side by side."""
        return compare_page(self.matching, self.summary)


def compare_trees(
    a: Tree | str | Path,
    b: Tree | str | Path,
    *,
    cost: Cost = "auto",
    out: str | Path | None = None,
    overwrite: bool = False,
) -> Comparison:
    """Match two trees' branches; see :func:`ramiform.match_branches` for ``cost``.

    a, b: trees, or sources of one tree each. ``FILE#2`` is the second tree of a file of several.
    out: where to save the page. overwrite: replace a file there that is not an earlier comparison.
    """
    page = None if out is None else Path(out)
    # No input is HTML, so this also keeps the page from replacing one.
    if page is not None and page.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"The comparison is a web page, so {str(page)!r} must end in .html.")
    output = None
    if page is not None:
        output = OutputFile(page, "compare", overwrite=overwrite, recognise=_is_comparison)
        output.check()
    (tree_a, name_a, log_a), (tree_b, name_b, log_b) = _one_tree(a, "A"), _one_tree(b, "B")
    matching = match_branches(tree_a, tree_b, cost=cost)
    comparison = Comparison(matching, summarise_matching(matching, (name_a, name_b)), log_a + log_b)
    if output is not None:
        with output.writing() as draft:
            draft.write_text(comparison.page(), encoding="utf-8", errors="replace")
    return comparison


def _is_comparison(path: Path) -> bool:
    title = page_title(path)
    return " and " in title and not title.startswith("Study of ")


def _one_tree(source: Tree | str | Path, letter: str) -> tuple[Tree, str, tuple[InputRecord, ...]]:
    if isinstance(source, Tree):
        return source, letter, ()
    name = str(source)
    numbered = None if Path(name).exists() else re.fullmatch(r"(.+)#(\d{1,9})", name)
    path = numbered[1] if numbered else name
    cohort = open_source(path, label="none", subject="none")
    if not len(cohort):
        errors = (record.error for record in cohort.refused if record.error)
        raise next(errors, InputError("it holds no tree", file=path))
    if len(cohort.log) > 1:
        raise UsageError(f"{path} holds {len(cohort.log)} files. Name one of them to compare.")
    number = int(numbered[2]) if numbered else 1 if len(cohort) == 1 else 0
    if not 1 <= number <= len(cohort):
        raise UsageError(
            f"{path} holds {counted(len(cohort), 'tree')}. Choose one by number, as in {path}#1."
        )
    return cohort.trees[number - 1], name, tuple(cohort.log)
