"""Plot measures of a source onto a Matplotlib axis."""

from typing import TYPE_CHECKING, Literal

import numpy as np

from ramiform.describe.measures.catalogue import ORDERS
from ramiform.errors import UsageError
from ramiform.report.summary_plots import draw_orders, draw_sholl
from ramiform.tree.cohort import Cohort
from ramiform.workflows.measure import summary_table
from ramiform.workflows.sources import Source, open_source

if TYPE_CHECKING:
    from matplotlib.axes import Axes

N_SPHERES = 40


def plot_sholl(
    source: Source, ax: "Axes | None" = None, *, step: float | None = None, by: str | None = None
) -> "Axes":
    """Draw each group's mean Sholl curve, with the 95% interval over subjects.

    Parameters
    ----------
    source
        A tree, or anything that :func:`open_source` reads.
    ax
        The axis to draw on; by default that of a new figure.
    step
        The distance between spheres, in the trees' unit; by default a round one that gives
        about 40 of them.
    by
        The column that makes the groups; by default the label, if there is one.

    Returns
    -------
    Axes
        The axis.
    """
    cohort = open_source(source)
    step = _round_step(cohort) if step is None else step
    summary = summary_table(cohort, _grouping(cohort, by), sholl_step=step)
    ax = _axis(ax)
    draw_sholl(summary, ax)
    return _with_legend(ax)


def plot_orders(
    source: Source,
    measure: str = "length",
    ax: "Axes | None" = None,
    *,
    order: Literal["generation", "strahler"] = "generation",
    by: str | None = None,
) -> "Axes":
    """Draw a measure of branches over their generation or Strahler order, for each group.

    Parameters
    ----------
    source
        A tree, or anything that :func:`open_source` reads.
    measure
        A column per branch; or "n_branches" or "total_length", of a tree's branches of one order.
    ax
        The axis to draw on; by default that of a new figure.
    order
        "generation" counts from the root, and "strahler" from the tips.
    by
        The column that makes the groups; by default the label, if there is one.

    Returns
    -------
    Axes
        The axis. Bands are 95% intervals over subjects.
    """
    if order not in ORDERS:
        raise UsageError(f"Unknown order {order!r}. Choose generation or strahler.")
    cohort = open_source(source)
    summary = summary_table(cohort, [*_grouping(cohort, by), order], per="branch")
    ax = _axis(ax)
    draw_orders(summary, measure, ax)
    return _with_legend(ax)


def _grouping(cohort: Cohort, by: str | None) -> list[str]:
    if not len(cohort):
        raise UsageError("There are no trees to plot. Run `ramiform check` on them to see why.")
    if by is not None:
        return [by]
    return ["label"] if any(cohort.labels) else []


def _round_step(cohort: Cohort) -> float:
    placed = (tree.xyz for tree in cohort.trees if tree.xyz is not None)
    reach = max((np.linalg.norm(xyz - xyz[0], axis=1).max() for xyz in placed), default=0)
    return float(f"{reach / N_SPHERES:.1g}") or 1.0


def _axis(ax: "Axes | None") -> "Axes":
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots()[1]


def _with_legend(ax: "Axes") -> "Axes":
    if ax.get_legend_handles_labels()[0]:
        ax.legend(frameon=False)
    return ax
