"""The report's sections on groups: their measures, their median trees and tree-line PCA."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from ramiform.compare.positions import Support
from ramiform.evaluate.covariates import Covariate
from ramiform.evaluate.groups import MIN_SUBJECTS, GroupComparison, compare_groups
from ramiform.evaluate.measure_tests import MeasureTests
from ramiform.evaluate.significance import ALPHA
from ramiform.evaluate.target import class_order
from ramiform.report.dots import dot_figure, shown_classes
from ramiform.report.figures import FAINT, Section, color, embed
from ramiform.report.page import p_value, render
from ramiform.tree.canonical import Forms, canonical_form
from ramiform.tree.drawing import INK, draw_tree
from ramiform.tree.tree import Bools, Floats, Tree
from ramiform.wording import listed

Target = Sequence[Any] | Floats
Subjects = Sequence[str | None] | None

N_PANELS = 6
N_ROWS = 12
N_LINES = 3
ALIKE = 0.95  # a measure that correlates this well with one already drawn would only repeat it
MAX_MEDIANS = 24


def measures_section(
    measures: MeasureTests,
    *,
    name: str = "label",
    factor: str | None = None,
    interaction: str | None = None,
) -> Section:
    """Show the tests of measures.

    name, factor: what the target and the second factor are called. interaction: their figure.
    """
    comparison, unit = measures.comparison, next(iter(measures.units), None)
    tests = comparison.tests
    labels = {column: measure.label(unit) for column, measure in measures.compared.items()}
    figures = _figure("measures", comparison, _distinct(comparison), labels, name)
    factor_rows = []
    if comparison.factor_tests.height:
        best = comparison.factor_tests.unique(
            ["term", "measure"], keep="first", maintain_order=True
        )
        factor_rows = best.group_by("term", maintain_order=True).head(N_ROWS // 2).to_dicts()
    html = render(
        "groups_measures.html",
        **_shared(comparison, name),
        n_measures=measures.n_tested,
        n_found=len(measures.found()),
        rows=tests.unique("measure", keep="first", maintain_order=True).head(N_ROWS).to_dicts(),
        labels=labels,
        entries=measures.compared,
        figure=figures and embed(figures["measures"], "Subject means of the clearest measures"),
        mixed_scales=measures.mixed_scales,
        units=measures.units,
        n_inconsistent=(measures.table["positions"] == "inconsistent").sum(),
        factor=factor,
        factor_rows=factor_rows,
        n_factor=len(measures.found("factor")),
        n_interaction=len(measures.found("interaction")),
        interaction_figure=interaction and embed(interaction, "Means by label and second factor"),
    )

    def with_units(table: pl.DataFrame) -> pl.DataFrame:
        symbols = [measures.compared[column].symbol(unit) for column in table["measure"]]
        return table.clone().insert_column(1, pl.Series("unit", symbols, pl.String))

    tables = {"measure_tests": with_units(tests), "measures_by_subject": comparison.means}
    if factor_rows:
        tables["factor_tests"] = with_units(comparison.factor_tests)
    if interaction:
        figures["interaction"] = interaction
    return Section(html, figures, tables)


def median_section(
    forms: Forms,
    labels: Target | None = None,
    subjects: Subjects = None,
    *,
    name: str = "label",
    covariates: Sequence[Covariate] = (),
) -> Section:
    """Show the median tree of each class, and the principal tree-lines with their scores.

    labels: classes, or numbers to correlate the scores with; None for unlabelled trees.
    """
    support = Support.of(forms)
    overall = support.median()
    medians = [_median("All trees", support, np.ones(len(forms), bool), overall)]
    names = [
        value if isinstance(value, str) else None for value in ([] if labels is None else labels)
    ]
    classes = pl.Series("label", names, dtype=pl.String).drop_nulls().value_counts(name="n")
    for label in sorted(
        classes.top_k(MAX_MEDIANS, by=["n", "label"], reverse=[False, True])["label"],
        key=class_order,
    ):
        medians.append(_median(label, support, np.array(names, object) == label, overall))

    lines = support.tree_lines(N_LINES, overall)
    scores = pl.DataFrame({f"line_{k + 1}": column for k, column in enumerate(lines.scores.T)})
    shades = [FAINT, *map(color, range(N_LINES))]
    figures = {f"median_tree_{k}": median["svg"] for k, median in enumerate(medians)}
    figures["tree_lines"] = _diagram(lines.tree, [shades[k] for k in lines.component], 260)
    summary = [{key: value for key, value in row.items() if key != "svg"} for row in medians]
    tables: dict[str, Any] = {
        "median_trees": [row | {"figure": f"median_tree_{k}"} for k, row in enumerate(summary)]
    }
    values: dict[str, Any] = {"rows": [], "figure": None}
    if labels is not None and scores.width:
        comparison = compare_groups(scores, labels, subjects, covariates=covariates)
        titles = {column: f"Score on {column.replace('_', ' ')}" for column in scores.columns}
        tested = [column for column in scores.columns if column in comparison.tests["measure"]]
        figures |= _figure("tree_line_scores", comparison, tested, titles, name)
        tables["tree_line_tests"] = comparison.tests
        if tested:
            best = comparison.tests.unique("measure", keep="first").sort("measure")
            figure = embed(figures["tree_line_scores"], "Subjects' scores on the tree-lines")
            values = {"rows": best.to_dicts(), "labels": titles, "entries": {}, "figure": figure}
            values |= _shared(comparison, name)
    html = render(
        "groups_medians.html",
        **values,
        medians=medians,
        n_hidden=classes.height + 1 - len(medians),
        own_color=color(1),
        lines=list(zip(shades[1:], lines.explained, strict=False)),
        lines_svg=figures["tree_lines"],
    )
    return Section(html, figures, tables)


def _shared(comparison: GroupComparison, name: str) -> dict[str, Any]:
    """Return what the templates say about any comparison."""
    numeric = comparison.design in ("correlation", "within")
    n_classes = 0 if numeric else comparison.means["target"].n_unique()
    return {
        "name": name,
        "design": comparison.design,
        "adjusted_for": listed(comparison.adjusted_for),
        "numeric": numeric,
        "n_tests": comparison.tests.height,
        "n_subjects": comparison.means["subject"].n_unique(),
        "n_trees": comparison.means["n_trees"].sum(),
        "n_classes": n_classes,
        "n_drawn": len(shown_classes(comparison)) if n_classes and comparison.tests.height else 0,
        "too_small": comparison.too_small,
        "min_subjects": MIN_SUBJECTS,
        "level": ALPHA,
    }


def _distinct(comparison: GroupComparison) -> list[str]:
    """Return the measures of least p, skipping any that repeats an earlier one."""
    chosen: list[str] = []
    for column in comparison.tests["measure"].unique(maintain_order=True):
        alike = comparison.means.select(pl.corr(column, other).alias(other) for other in chosen)
        if not (abs(alike.to_numpy()) > ALIKE).any():
            chosen.append(column)
        if len(chosen) == N_PANELS:
            break
    return chosen


def _figure(
    stem: str, comparison: GroupComparison, columns: list[str], labels: dict[str, str], name: str
) -> dict[str, str]:
    panels = []
    for letter, column in zip("abcdef", columns, strict=False):
        p = p_value(comparison.tests.filter(measure=column)["p_holm"][0])
        note = f"corrected p {'' if '<' in p else '= '}{p}"
        panels.append((column, labels[column], f"({letter}) {note}"))
    return {stem: dot_figure(comparison, panels, name)} if panels else {}


def _median(label: str, support: Support, members: Bools, overall: Bools) -> dict[str, Any]:
    held = support.median(members)
    tree, position = support.tree(held)
    return {
        "label": label,
        "n_trees": int(members.sum()),
        "n_branches": tree.n_points - 1,
        "mean_distance": float(support.distances(held)[members].mean()),
        "distance_to_overall": int(np.count_nonzero(held != overall)),
        "svg": _diagram(tree, np.where(overall[position], INK, color(1)).tolist(), 200),
    }


def _diagram(tree: Tree, shades: list[str], size: int) -> str:
    """Draw a tree of positions, given a colour for each point, keeping even its unbranched runs."""
    # An unseen tip on each such run's points makes nodes of them.
    lone = np.flatnonzero(tree.n_children()[1:] == 1) + 1
    tree, shades = Tree(np.r_[tree.parent, lone]), shades + ["none"] * len(lone)
    colors = [shades[point] for point in canonical_form(tree).point]
    return draw_tree(tree, colors=colors, size=size, canonical=True)
