"""Parquet: one row for each point of any number of trees."""

import io
import tempfile
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ramiform.errors import InputError
from ramiform.tree.assembly import Assembly, Points, assemble
from ramiform.tree.cohort import Case
from ramiform.tree.forest import batches
from ramiform.tree.tree import Tree
from ramiform.tree.units import unit_named

VERSION_KEY, VERSION = "ramiform.points", 1
MAX_ROWS = 20_000_000
POINT_COLUMNS: dict[str, Any] = {
    "point": pl.Int32, "parent": pl.Int32, "x": pl.Float64, "y": pl.Float64, "z": pl.Float64,
    "radius": pl.Float64, "type": pl.Int32, "length": pl.Float64,
}  # fmt: skip
TREE_COLUMNS: dict[str, Any] = {
    "tree": pl.Int64, "file": pl.String, "label": pl.String, "subject": pl.String,
    "unit": pl.String,
}  # fmt: skip


def points_table(trees: Sequence[Tree], cases: Sequence[Case], first: int = 0) -> pl.DataFrame:
    """Return a row for each point, with nulls for what a tree lacks. Trees count from ``first``."""
    sizes = [tree.n_points for tree in trees]
    values = np.full((len(POINT_COLUMNS), sum(sizes)), np.nan)
    for tree, own in zip(trees, np.split(values, np.cumsum(sizes)[:-1], axis=1), strict=False):
        xyz = (None,) * 3 if tree.xyz is None else tree.xyz.T
        arrays = (np.arange(tree.n_points), tree.parent, *xyz, tree.radius, tree.kind, tree.length)
        for row, array in zip(own, arrays, strict=True):
            row[:] = np.nan if array is None else array
    about = [
        (first + i, case.name, case.label, case.subject, tree.unit)
        for i, (tree, case) in enumerate(zip(trees, cases, strict=True))
    ]
    per_tree = pl.DataFrame(about, TREE_COLUMNS, orient="row")
    points = pl.DataFrame(dict(zip(POINT_COLUMNS, values, strict=True)), nan_to_null=True)
    return per_tree[np.repeat(np.arange(len(trees)), sizes)].hstack(points.cast(POINT_COLUMNS))  # type: ignore[arg-type]


def write_parquet(trees: Iterable[Tree], cases: Iterable[Case], path: Path) -> None:
    """Write :func:`points_table` for all trees, a few at a time."""
    remaining, done = iter(cases), 0
    with tempfile.TemporaryDirectory(prefix=".ramiform-", dir=path.parent) as folder:
        parts = []
        for batch in batches(trees, 1_000_000):
            parts.append(Path(folder, f"{done}.parquet"))
            table = points_table(batch, list(islice(remaining, len(batch))), done)
            table.write_parquet(parts[-1], compression="lz4")
            done += len(batch)
        pl.scan_parquet(parts, glob=False).sink_parquet(path, metadata={VERSION_KEY: str(VERSION)})


def parse(data: bytes) -> list[Assembly]:
    """Return the trees that :func:`write_parquet` wrote."""
    try:
        if int(pl.read_parquet_metadata(io.BytesIO(data)).get(VERSION_KEY, VERSION)) > VERSION:
            raise InputError("it was written by a newer Ramiform", "upgrade Ramiform")
        scan = pl.scan_parquet(io.BytesIO(data))
        if not {"tree", "unit", *POINT_COLUMNS} <= set(scan.collect_schema().names()):
            raise InputError("it is not a table of points", "write one with `ramiform convert`")
        if scan.select(pl.len()).collect().item() > MAX_ROWS:
            raise InputError(f"it has more rows than the limit of {MAX_ROWS:,}", "use a library")
        table = scan.select("tree", "unit", *POINT_COLUMNS).sort("tree", "point").collect()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise ValueError(str(error)) from None
    if table.is_empty():
        raise InputError("it holds no points", "export it again")
    return [_tree(rows) for rows in table.partition_by("tree", maintain_order=True)]


def _tree(rows: pl.DataFrame) -> Assembly:
    def array(name: str) -> Any:
        return None if rows[name].null_count() == len(rows) else rows[name].to_numpy()

    parent = rows["parent"].to_numpy().astype(np.int64)
    if (array("point") != np.arange(len(rows))).any() or parent.max() >= len(rows):
        raise InputError(f"tree {rows['tree'][0]} lacks some of its points", "keep whole trees")
    xyz = len(rows) if array("x") is None else rows.select("x", "y", "z").to_numpy()
    points = Points.of(xyz, array("radius"), array("type"), unit_named(rows["unit"][0]))
    return assemble(points, parent, array("length"), root=0 if parent[0] < 0 else None)
