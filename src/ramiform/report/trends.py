"""Lines of group means with their intervals: over a second factor, generations or radii."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from scipy.special import stdtrit

from ramiform.evaluate.covariates import Covariate
from ramiform.evaluate.design import Design
from ramiform.evaluate.measure_tests import MeasureTests
from ramiform.report.charts import short
from ramiform.report.figures import color, marker, new_figure, to_svg

N_PANELS = 3
N_BANDS = 4
DODGE = 0.3  # the share of a step over which the groups' points are spread


def draw_trend(axes: Axes, rows: pl.DataFrame, groups: Sequence[str], step: float = 1.0) -> None:
    """Draw a line for each group through the means of subjects, with 95% intervals.

    rows: ``group``, ``subject``, ``x`` and ``value``, for each tree or subject.
    """
    value = pl.col("value")
    subjects = rows.drop_nulls().group_by("group", "x", "subject").agg(value.mean())
    means = subjects.group_by("group", "x").agg(value.mean(), sd=value.std(), n=pl.len()).sort("x")
    for k, group in enumerate(groups):
        x, mean, sd, n = means.filter(group=group).drop("group").cast(pl.Float64).to_numpy().T
        margin = np.where(n > 2, stdtrit(n - 1, 0.975) * sd / np.sqrt(n), 0)
        shift = DODGE * step * ((k + 0.5) / len(groups) - 0.5)
        axes.errorbar(
            x + shift, mean, margin, color=color(k), marker=marker(k), markersize=3.5,
            linewidth=1.2, elinewidth=0.8, label=" " + short(group),
        )  # fmt: skip


def interaction_chart(measures: MeasureTests, design: Design, factor: Covariate) -> str | None:
    """Draw the measures with the clearest interactions, or return None if none was tested."""
    tests = measures.comparison.factor_tests
    if not tests.height or "interaction" not in tests["term"]:
        return None
    columns = tests.filter(term="interaction")["measure"].unique(maintain_order=True)[:N_PANELS]
    place, names = factor.values.astype(float), list(factor.levels)
    if not factor.levels:
        bounds = np.unique(np.nanquantile(place, np.linspace(0, 1, N_BANDS + 1)))
        place = np.where(np.isnan(place), np.nan, np.searchsorted(bounds[1:-1], place))
        names = [f"≤ {bound:.3g}" for bound in bounds[1:]]
    known = {"group": design.labels, "subject": design.groups, "x": pl.Series(place).fill_nan(None)}
    with new_figure(1.2 + 2.3 * len(columns), 2.7) as figure:
        for axes, column in zip(
            figure.subplots(1, len(columns), squeeze=False)[0], columns, strict=True
        ):
            draw_trend(
                axes, pl.DataFrame(known | {"value": measures.table[column]}), design.classes
            )
            axes.set_xticks(range(len(names)), [short(name, 12) for name in names])
            axes.tick_params("x", rotation=45 if len("".join(names)) > 20 else 0)
            axes.set_xlabel(short(factor.name))
            axes.set_ylabel(measures.compared[column].label(next(iter(measures.units), None)))
        figure.legend(*axes.get_legend_handles_labels(), loc="outside right center")
        return to_svg(figure)
