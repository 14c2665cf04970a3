"""Draw a table by group: measures over generations or Strahler orders, and Sholl curves."""

from pathlib import Path

import matplotlib
import polars as pl
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from ramiform.describe.measures.catalogue import ORDERS, find_measure
from ramiform.errors import UsageError
from ramiform.report.charts import short
from ramiform.report.figures import COLORS, color, new_figure

SHOLL = "sholl_at_"
PANELS = ("n_branches", "total_length", "length", "radius", "fork_angle", "tortuosity")
MOST_GROUPS = 2 * len(COLORS)
MOST_MARKED = 20


def draw_orders(summary: pl.DataFrame, measure: str, axes: Axes) -> None:
    """Draw one measure of a summary by generation or Strahler order, with a line for each group."""
    order = next(name for name in ORDERS if name in summary.columns)
    rows = summary.filter(measure=measure)
    if not rows.height:
        known = ", ".join(summary["measure"].unique(maintain_order=True))
        raise UsageError(f"These branches have no measure {measure!r}. Choose from {known}.")
    _draw(rows.rename({order: "_x"}), axes)
    entry = find_measure(measure, "branch") or find_measure(measure)
    assert entry is not None
    unit = rows["unit"][0]
    axes.set(xlabel=ORDERS[order], ylabel=f"{entry.title} ({unit})" if unit else entry.title)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))


def draw_sholl(summary: pl.DataFrame, axes: Axes) -> None:
    """Draw the Sholl crossings of a summary against the radius, with a line for each group."""
    rows = summary.filter(pl.col("measure").str.starts_with(SHOLL))
    if not rows.height:
        raise UsageError("These trees have no coordinates, so they have no Sholl curve.")
    _draw(rows.insert_column(0, rows["measure"].str.strip_prefix(SHOLL).alias("_x")), axes)
    unit = summary.filter(measure="max_radial_distance")["unit"][0]
    axes.set(xlabel=f"Distance from the root ({unit})", ylabel="Crossings")


def save_plot(summary: pl.DataFrame, path: Path, *, by_order: bool) -> None:
    """Save the usual measures by order or, for a summary of trees, the Sholl curves."""
    panels = [name for name in PANELS if name in summary["measure"]] if by_order else [SHOLL]
    n_columns = min(len(panels), 3)
    n_rows = -(-len(panels) // n_columns)
    size = (1.2 + 2.5 * n_columns, 2.4 * n_rows) if by_order else (6, 3.4)
    with new_figure(*size) as figure, matplotlib.rc_context({"pdf.fonttype": 42}):
        for k, measure in enumerate(panels):
            axes = figure.add_subplot(n_rows, n_columns, k + 1)
            if by_order:
                draw_orders(summary, measure, axes)
            else:
                draw_sholl(summary, axes)
        if (legend := figure.axes[0].get_legend_handles_labels())[0]:
            figure.legend(*legend, loc="outside right center")
        figure.savefig(path, format=path.suffix[1:].lower(), dpi=300)


def _draw(rows: pl.DataFrame, axes: Axes) -> None:
    """Draw the mean over ``_x`` with its 95% band. The columns before ``measure`` are groups."""
    keys = [name for name in rows.columns[: rows.columns.index("measure")] if name != "_x"]
    groups = rows.partition_by(keys, as_dict=True) if keys else {(): rows}
    if len(groups) > MOST_GROUPS:
        raise UsageError(f"A plot has room for {MOST_GROUPS} groups, and there are {len(groups)}.")
    for k, (names, own) in enumerate(groups.items()):
        numbers = own.select(pl.col("_x", "mean", "low", "high", "n_subjects").cast(pl.Float64))
        x, mean, low, high, n_subjects = numbers.sort("_x").to_numpy().T
        label = ", ".join("(none)" if name is None else str(name) for name in names)
        style = ("o" if len(x) <= MOST_MARKED else "") + ("-" if k < len(COLORS) else "--")
        axes.plot(x, mean, style, color=color(k), ms=3, label=" " + short(label) if keys else None)
        if mean.min() >= 0:
            low = low.clip(0)
        # The interval of two subjects is so wide that it would flatten every line.
        axes.fill_between(x, low, high, n_subjects > 2, color=color(k), alpha=0.18, linewidth=0)
