"""Leave out the twigs that are shorter than the user cares about."""

from ramiform.errors import InputError
from ramiform.tree.cuts import Cut
from ramiform.tree.tree import Tree


def without_short_twigs(tree: Tree, length: float | None) -> Tree:
    """Return the tree without side branches shorter than ``length``, which is in its own unit."""
    if not length:
        return tree
    try:
        return Cut(min_length=length).apply(tree)
    except InputError:
        raise InputError("the whole tree is shorter than the shortest twig", "lower it") from None
