"""A row for each traced point: the calibre along every branch."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import polars as pl

from ramiform.describe.measures.morphometry import BATCH_POINTS
from ramiform.runner import Runner
from ramiform.tree.canonical import canonical_form, point_branches
from ramiform.tree.forest import batches
from ramiform.tree.sums import sum_from_root
from ramiform.tree.tree import Tree


def point_tables(trees: Iterable[Tree], *, runner: Runner | None = None) -> Iterator[pl.DataFrame]:
    """Yield tables of one row for each point but the root. ``tree`` counts the trees from 0."""
    done = 0
    for batch in batches((runner or Runner()).track(trees, "Measuring"), BATCH_POINTS):
        yield _rows(batch, done)
        done += len(batch)
    if not done:
        yield _rows([Tree(np.array([-1]))], 0)


def _rows(trees: Sequence[Tree], first: int) -> pl.DataFrame:
    numbers, labels, values = [], [], []
    for number, tree in enumerate(trees, first):
        form, unknown = canonical_form(tree), np.full(tree.n_points, np.nan)
        branch, lengths = point_branches(tree, form), tree.edge_lengths()
        path = unknown if lengths is None else sum_from_root(tree.parent, lengths)
        start = form.point[form.parent[branch]]
        radius = unknown if tree.radius is None else tree.radius
        xyz = [unknown] * 3 if tree.xyz is None else tree.xyz.T
        order = np.argsort(branch, kind="stable")[1:]
        numbers.append(np.full(len(order), number))
        labels.append(branch[order] + 1)
        values.append(np.column_stack([path - path[start], path, radius, *xyz])[order])
    owner = np.concatenate(numbers)
    names = ["branch_distance", "path_distance", "radius", "x", "y", "z"]
    columns = zip(names, np.concatenate(values).T, strict=True)
    return pl.DataFrame(
        [
            pl.Series("tree", owner, pl.Int64),
            pl.Series("unit", [tree.unit for tree in trees], pl.String).gather(owner - first),
            pl.Series("branch", np.concatenate(labels), pl.Int64),
            *(pl.Series(name, np.ascontiguousarray(v), nan_to_null=True) for name, v in columns),
        ]
    )
