"""Read the trees of one file."""

from pathlib import Path

from ramiform.errors import InputError
from ramiform.sources.amendments import Amendments
from ramiform.sources.entries import read_entry
from ramiform.sources.listing import file_entry
from ramiform.tree.tree import Tree


def read_trees(path: str | Path, *, originals: bool = False) -> list[Tree]:
    """Return the trees in one file, repaired as ``ramiform check`` would report.

    Parameters
    ----------
    path
        A tree file, or a folder that holds one tree as curves or as an edge list with positions.
    originals
        Read the file alone. By default, corrections made to it in the workbench are applied.

    Returns
    -------
    list of Tree
        In the file's order. A file that cannot be read raises :class:`InputError`.
    """
    entry = file_entry(path)
    if not originals:
        entry = Amendments(path).corrected(entry)
    reading = read_entry(entry)
    if reading.record.error is not None:
        raise reading.record.error
    return list(reading.trees)


def read_tree(path: str | Path, *, originals: bool = False) -> Tree:
    """Return the tree of a file that holds exactly one.

    Parameters
    ----------
    path, originals
        As in :func:`read_trees`.

    Returns
    -------
    Tree
        A file that cannot be read, or that holds several trees, raises :class:`InputError`.
    """
    trees = read_trees(path, originals=originals)
    if len(trees) > 1:
        raise InputError(f"it holds {len(trees)} trees", "use read_trees", str(path))
    return trees[0]
