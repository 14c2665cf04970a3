"""The report's sections on a study's design: its covariates, and what it could have shown."""

from typing import Any

import numpy as np

from ramiform.evaluate.covariates import Covariate
from ramiform.evaluate.design import Design
from ramiform.evaluate.learning_curve import learning_curve
from ramiform.evaluate.study import Study
from ramiform.evaluate.validation import Validation
from ramiform.report.charts import curve_chart
from ramiform.report.figures import Section, embed
from ramiform.report.page import number, render
from ramiform.report.verdict import as_gain, detectable, with_interval
from ramiform.runner import Runner


def covariates_section(study: Study, validation: Validation) -> Section:
    """Show how each covariate is spread over the groups, and what the trees add."""
    adjustment, design = study.adjustment, validation.design
    if adjustment is None:
        return Section("")
    rows = [row for covariate in adjustment.covariates for row in _spread(covariate, design)]
    shown: dict[str, dict[str, list[str]]] = {}
    for row in rows:
        text = f"{row['level']}: {row['n_trees']}"
        if row["level"] is None:
            text = f"mean {number(row['mean'])} ({number(row['least'])} to {number(row['most'])})"
        shown.setdefault(row["group"], {}).setdefault(row["covariate"], []).append(text)
    html = render(
        "study_covariates.html",
        adjustment=adjustment,
        regress=design.regress,
        shown=shown,
        method=study.settings.methods[0],
        alone=with_interval(adjustment.alone, design.regress),
        together=with_interval(adjustment.together, design.regress),
        gain=as_gain(adjustment.gain, design.regress),
        correlation=with_interval(adjustment.partial_correlation, regress=True),
    )
    return Section(html, tables={"covariates": rows})


def power_section(study: Study, validation: Validation, runner: Runner) -> Section:
    """Say how small an effect the cohort could have shown, and draw the learning curve."""
    points = learning_curve(study.main_method(), validation, runner, study.settings.seed)
    figures = {"learning_curve": curve_chart(points, validation)} if len(points) > 1 else {}
    html = render(
        "study_power.html",
        detectable=detectable(study),
        chart=figures and embed(figures["learning_curve"], "Learning curve"),
        method=study.settings.methods[0],
    )
    rows = [{"n_training_subjects": point.n_subjects, **vars(point.score)} for point in points]
    return Section(html, figures, {"learning_curve": rows})


def _spread(covariate: Covariate, design: Design) -> list[dict[str, Any]]:
    """Return a row for each group and category, or for each group's numbers."""
    rows: list[dict[str, Any]] = []
    for stratum in np.unique(design.strata):
        values = covariate.values[design.strata == stratum]
        row = {"covariate": covariate.name, "group": design.stratum_names[stratum]}
        if covariate.levels:
            codes, counts = np.unique(values, return_counts=True)
            pairs = zip(codes, counts.tolist(), strict=True)
            rows += [row | {"level": covariate.levels[code], "n_trees": n} for code, n in pairs]
        elif len(known := values[~np.isnan(values)]):
            summary = {"mean": known.mean(), "least": known.min(), "most": known.max()}
            rows.append(row | {"level": None, "n_trees": len(known), **summary})
    return rows
