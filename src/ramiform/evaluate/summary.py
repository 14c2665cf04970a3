"""Sum up a table of measures by group, with the subject as the unit of analysis."""

from collections.abc import Mapping, Sequence

import polars as pl
from scipy.special import stdtrit

from ramiform.describe.measures.catalogue import Per, find_measure
from ramiform.evaluate.target import class_order

NOT_AVERAGED = ("branch", "parent", "kind", "x", "y", "z")


def summarise_groups(
    measures: pl.DataFrame,
    groups: Mapping[str, Sequence[str | None]],
    subjects: Sequence[str | None],
    per: Per = "tree",
) -> pl.DataFrame:
    """Return a row for each measure and group, from ``measures``, which has one for each tree.

    groups: the columns whose values, taken together, make a group.
    subjects: a subject's trees in one group are averaged. A tree without one is its own subject.
    """
    unit = next(iter(measures["unit"].drop_nulls()), None)
    numeric = measures.select(pl.selectors.numeric()).columns
    found = ((name, find_measure(name, per) or find_measure(name)) for name in numeric)
    units = {name: entry.symbol(unit) or None for name, entry in found if entry and entry.compared}
    rows = list(zip(*groups.values(), strict=True)) if groups else [()] * measures.height
    levels = sorted(set(rows), key=lambda row: [(v is None, class_order(v or "")) for v in row])
    code = {level: number for number, level in enumerate(levels)}
    owners = [str(i) if name is None else f" {name}" for i, name in enumerate(subjects)]
    value = pl.col("value")
    table = (
        measures.select(pl.col(*units).cast(pl.Float64))
        .with_columns(group=pl.Series([code[row] for row in rows]), subject=pl.Series(owners))
        .unpivot(index=["group", "subject"], variable_name="measure")
        .with_columns(pl.col("measure").cast(pl.Enum(list(units))))
        .group_by("measure", "group", "subject", maintain_order=True)
        .agg(value.mean(), n_trees=value.count())
        .group_by("measure", "group")
        .agg(
            pl.col("n_trees").sum(),
            n_subjects=value.count(),
            mean=value.mean(),
            sd=value.std(),
            median=value.median(),
        )
        .filter(pl.col("n_subjects") > 0)
        .sort("measure", "group")
    )
    n = table["n_subjects"].cast(pl.Float64).to_numpy()
    margin = pl.col("sd") * pl.Series(stdtrit(n - 1, 0.975) / n**0.5, nan_to_null=True)
    names = {
        name: pl.Series([level[k] for level in levels], dtype=pl.String).gather(table["group"])
        for k, name in enumerate(groups)
    }
    measure = pl.col("measure").cast(pl.String)
    table = table.select(
        measure,
        measure.replace_strict(units, return_dtype=pl.String).alias("unit"),
        *("n_trees", "n_subjects", "mean", "sd", "median"),
        low=pl.col("mean") - margin,
        high=pl.col("mean") + margin,
    )
    keys = (
        values.alias(f"sheet_{name}" if name in table else name) for name, values in names.items()
    )
    return table.select(*keys, pl.all())


def by_order(branches: pl.DataFrame, keys: Sequence[str]) -> pl.DataFrame:
    """Average each tree's branches that share ``keys``; count them, and sum their lengths."""
    measures = pl.selectors.numeric().exclude("tree", *keys, *NOT_AVERAGED)
    total = pl.when(pl.col("length").count() > 0).then(pl.sum("length"))
    return branches.group_by("tree", *keys).agg(
        pl.first("unit"), pl.len().alias("n_branches"), total.alias("total_length"), measures.mean()
    )


def with_absent_orders(orders: pl.DataFrame, keys: Sequence[str], n_trees: int) -> pl.DataFrame:
    """Give each tree a row for every order. Where it has no branches, their count is 0."""
    trees = pl.DataFrame({"tree": range(n_trees)})
    grid = trees.join(orders.select(keys).unique(), how="cross")
    rows = grid.join(orders, ["tree", *keys], "left", nulls_equal=True).sort("tree", *keys)
    has_lengths = pl.col("total_length").count().over("tree") > 0
    return rows.with_columns(
        pl.col("n_branches").fill_null(0),
        total_length=pl.when(has_lengths).then(pl.col("total_length").fill_null(0)),
    )
