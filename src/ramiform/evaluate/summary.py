"""Sum up a table of measures by group, with the subject as the unit of analysis."""

from collections.abc import Mapping, Sequence

import polars as pl
from scipy.special import stdtrit

from ramiform.describe.measures.catalogue import find_measure
from ramiform.evaluate.target import class_order


def summarise_groups(
    measures: pl.DataFrame,
    groups: Mapping[str, Sequence[str | None]],
    subjects: Sequence[str | None],
) -> pl.DataFrame:
    """Return a row for each measure and group, from ``measures``, which has one for each tree.

    groups: the columns whose values, taken together, make a group.
    subjects: a subject's trees in one group are averaged. A tree without one is its own subject.
    """
    unit = next(iter(measures["unit"].drop_nulls()), None)
    found = ((name, find_measure(name)) for name in measures.select(pl.selectors.numeric()).columns)
    units = {name: entry.symbol(unit) or None for name, entry in found if entry and entry.compared}
    rows = list(zip(*groups.values(), strict=True))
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
    names = pl.DataFrame(levels, dict.fromkeys(groups, pl.String), orient="row")[table["group"]]
    measure = pl.col("measure").cast(pl.String)
    table = table.select(
        measure,
        measure.replace_strict(units, return_dtype=pl.String).alias("unit"),
        *("n_trees", "n_subjects", "mean", "sd", "median"),
        low=pl.col("mean") - margin,
        high=pl.col("mean") + margin,
    )
    return names.rename(lambda name: f"sheet_{name}" if name in table else name).hstack(table)
