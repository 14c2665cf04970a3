"""The report on raters' agreement: ICCs, Bland–Altman plots and the least alike tracings."""

import json
from typing import Any

import numpy as np
import polars as pl

from ramiform.describe.measures.catalogue import find_measure
from ramiform.evaluate.agreement import MIN_CASES
from ramiform.evaluate.raters import GOOD, Agreement, match_tracings
from ramiform.files import OutputFolder, Paths
from ramiform.report.charts import GREY, short
from ramiform.report.compare import LEGEND, draw_matching
from ramiform.report.examples import MOST_POINTS
from ramiform.report.figures import color, embed, new_figure, to_svg
from ramiform.report.page import percent, render
from ramiform.report.results import versions
from ramiform.report.tables import write_csv
from ramiform.wording import counted

FORMAT_VERSION = 1
PLOTTED = (
    *("total_length", "n_tips", "mean_radius"),
    *("mean_tortuosity", "mean_fork_angle", "fractal_dimension"),
)
N_DRAWN = 3
FEW_CASES = 30  # Koo and Li's rule of thumb


def answer(result: Agreement) -> list[str]:
    """Return the headline, then the sentences that back it."""
    n, cases = result.measures.height, counted(result.n_cases, "case")
    if n:
        sure = int((result.measures["icc_low"] >= GOOD).sum())
        said = [
            f"{len(result.repeatable)} of {n} measures repeat well between {len(result.raters)} "
            f"raters on {cases}.",
            f"That is an ICC of {GOOD} or more. For {sure}, the whole 95% interval is that high.",
        ]
    else:
        said = [f"An ICC needs {MIN_CASES} or more cases that differ. The raters share {cases}."]
    if (matched := _median(result.cases["matched_share"])) is not None:
        said.append(f"In the median case, {percent(matched)} of the branches have a partner.")
    covered = (pl.col("first_covered") + pl.col("second_covered")) / 2
    if (share := _median(result.cases.select(covered).to_series())) is not None:
        said.append(f"Whatever its branching, {percent(share)} of the length lies on the other's.")
    return said


def warnings(result: Agreement) -> list[str]:
    """Return what limits these figures."""
    said = []
    if MIN_CASES <= result.n_cases < FEW_CASES:
        said.append(f"With {result.n_cases} cases an ICC is rough: read its interval.")
    reach = _median(result.values["max_radial_distance"]) or np.inf
    if apart := int((result.cases["root_distance"].cast(pl.Float64) > reach / 10).sum()):
        said.append(
            f"In {apart} of {counted(result.cases.height, 'pair')} of tracings the roots are over "
            "a tenth of a tree's reach apart. That lowers the agreement of most measures, so trace "
            "with the same roots."
        )
    if large := result.cases["matched_share"].null_count():
        said.append(f"{counted(large, 'pair')} of tracings had too many branches to be matched.")
    return said


def summary(result: Agreement) -> dict[str, Any]:
    """Return the content of results.json."""
    return {
        "format_version": FORMAT_VERSION,
        "versions": versions(),
        "raters": list(result.raters),
        "n_cases": result.n_cases,
        "answer": answer(result),
        "warnings": warnings(result),
        "notes": list(result.cohort.notes),
        "refused": [str(record.error) for record in result.cohort.refused],
        "measures": result.measures.to_dicts(),
        "differences": result.differences.to_dicts(),
        "cases": result.cases.to_dicts(),
    }


def write_agreement(result: Agreement, output: OutputFolder, inputs: Paths = ()) -> None:
    """Write report.html, results.json, figures/ and tables/ into ``output``."""
    plotted = [name for name in PLOTTED if name in result.measures["measure"].to_list()]
    figures = {"bland_altman": _bland_altman(result, plotted)} if plotted else {}
    found = summary(result)
    page = render(
        "agreement.html",
        result=result,
        found=found,
        entries={row["measure"]: find_measure(row["measure"]) for row in found["measures"]},
        limits={row["measure"]: row for row in found["differences"]},
        figure=figures and embed(figures["bland_altman"], "Bland–Altman plots"),
        drawn=_least_alike(result),
        legend=LEGEND,
        good=GOOD,
    )
    tables = {
        "agreement": result.measures,
        "bland_altman": result.differences,
        "measures": result.values,
        "cases": result.cases,
        "branches": result.branches,
    }
    with output.writing(inputs) as draft:
        for folder in ("figures", "tables"):
            (draft / folder).mkdir()
        for name, svg in figures.items():
            (draft / "figures" / f"{name}.svg").write_text(svg, "utf-8")
        for name, table in tables.items():
            write_csv(table, draft / "tables" / f"{name}.csv")
        (draft / "results.json").write_text(json.dumps(found, indent=1, allow_nan=False), "utf-8")
        (draft / "report.html").write_text(page, "utf-8", errors="replace")


def _median(values: pl.Series) -> float | None:
    known = values.cast(pl.Float64).drop_nulls().to_numpy()
    return float(np.median(known)) if len(known) else None


def _bland_altman(result: Agreement, measures: list[str]) -> str:
    """Plot differences against means: of two raters, or of each rater from the mean of all."""
    k, n_columns = len(result.raters), min(len(measures), 3)
    n_rows = -(-len(measures) // n_columns)
    unit = next(iter(result.values["unit"].drop_nulls()), None)
    with new_figure(0.8 + 2.5 * n_columns + (k > 2), 2.4 * n_rows) as figure:
        for place, name in enumerate(measures, 1):
            axes, entry = figure.add_subplot(n_rows, n_columns, place), find_measure(name)
            ratings = result.values[name].cast(pl.Float64).to_numpy().reshape(-1, k)
            ratings = ratings[~np.isnan(ratings).any(axis=1)]
            mean = ratings.mean(axis=1)
            if k == 2:
                limits = result.differences.filter(measure=name).row(0, named=True)
                axes.plot(mean, ratings[:, 1] - ratings[:, 0], "o", markersize=3.5, alpha=0.8)
                axes.axhline(limits["bias"], color=color(1), linewidth=1)
                for bound in (limits["limit_low"], limits["limit_high"]):
                    axes.axhline(bound, color=color(1), linestyle="--", linewidth=0.8)
            else:
                for rater, own in zip(result.raters, ratings.T, strict=True):
                    axes.plot(mean, own - mean, "o", markersize=3.5, label=" " + short(rater, 20))
            axes.axhline(0, color=GREY, linestyle=":", linewidth=0.8)
            if not np.ptp(ratings, axis=1).any():  # or the axis would span rounding errors
                axes.set_ylim(-1, 1)
            axes.set_xlabel(entry.label(unit) if entry else name)
            axes.locator_params(nbins=5)
        first, second = (short(rater, 20) for rater in result.raters[:2])
        figure.supylabel(f"{second} − {first}" if k == 2 else "Rater − mean of all", size=9)
        if k > 2:
            figure.legend(*axes.get_legend_handles_labels(), loc="outside right center")
        return to_svg(figure)


def _least_alike(result: Agreement) -> list[dict[str, Any]]:
    worst = result.cases.drop_nulls("matched_share").sort("matched_share", maintain_order=True)
    rows = result.values.with_row_index("row").select("case", "rater", "row").iter_rows()
    place = {(case, rater): row for case, rater, row in rows}
    drawn = []
    for row in worst.unique("case", keep="first", maintain_order=True).head(N_DRAWN).to_dicts():
        a, b = (result.cohort.trees[place[row["case"], row[side]]] for side in ("first", "second"))
        if max(a.n_points, b.n_points) <= MOST_POINTS and (matching := match_tracings(a, b)[1]):
            drawn.append(row | {"drawings": draw_matching(matching, 320)})
    return drawn
