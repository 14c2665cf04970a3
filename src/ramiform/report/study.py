"""Put a study's report together, and write it with its figures and tables."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import polars as pl
from markupsafe import Markup

from ramiform.evaluate.intervals import N_RESAMPLES
from ramiform.evaluate.methods import title
from ramiform.evaluate.study import Study
from ramiform.evaluate.validation import Validation
from ramiform.files import OutputFolder, Paths
from ramiform.report import charts, results
from ramiform.report.cautions import warnings
from ramiform.report.design import covariates_section, power_section
from ramiform.report.examples import MOST_CARDS, card, telling_nodes, trees_section
from ramiform.report.explanations import explanations_section
from ramiform.report.figures import Section, embed
from ramiform.report.groups import measures_section, median_section
from ramiform.report.inputs import inputs_section
from ramiform.report.page import render
from ramiform.report.study_folder import PREDICTIONS, REPORT, RESULTS
from ramiform.report.tables import write_csv
from ramiform.report.trends import interaction_chart
from ramiform.report.verdict import answer, as_gain
from ramiform.runner import Runner
from ramiform.wording import counted


def write_study(
    study: Study, output: OutputFolder, runner: Runner | None = None, inputs: Paths = ()
) -> None:
    """Write report.html, results.json, predictions.csv, figures/ and tables/ into ``output``."""
    runner = runner or Runner()
    sections = list(runner.track(_sections(study, runner), "Writing the report"))
    page = render(
        "study.html",
        settings=study.settings,
        counts=_counts(study),
        answer=answer(study),
        warnings=warnings(study),
        sections=sections,
        validation=study.validation,
        has_subjects=study.has_subjects,
        adjustment=study.adjustment,
        versions=results.versions(),
        n_resamples=f"{N_RESAMPLES:,}",
    )
    figures = {f"figures/{name}.svg": svg for s in sections for name, svg in s.figures.items()}
    tables = {f"tables/{name}.csv": rows for s in sections for name, rows in s.tables.items()}
    tables = {name: rows for name, rows in tables.items() if not isinstance(rows, list) or rows}
    summary = results.summary(study) | {"files": [*figures, *tables]}

    predictions = pl.DataFrame(results.prediction_rows(study, study.validation))

    with output.writing(inputs) as draft:
        for folder in ("figures", "tables"):
            (draft / folder).mkdir()
        for name, svg in figures.items():
            (draft / name).write_text(svg, "utf-8")
        for name, rows in tables.items():
            write_csv(rows, draft / name)
        write_csv(predictions, draft / PREDICTIONS)
        (draft / RESULTS).write_text(json.dumps(summary, indent=1, allow_nan=False), "utf-8")
        (draft / REPORT).write_text(page, "utf-8")


def _counts(study: Study) -> str:
    if study.validation is None:
        return counted(len(study.rows), "tree")
    design = study.validation.design
    parts = [counted(len(design.y), "tree")]
    if study.has_subjects:
        parts.append(counted(design.n_groups, "independent subject"))
    if design.classes:
        parts.append(counted(len(design.classes), "group"))
    return " · ".join(parts)


def _sections(study: Study, runner: Runner) -> Iterator[Section]:
    validation = study.validation
    if validation is not None:
        yield covariates_section(study, validation)
        lead = "Each tree was predicted by models that were fitted without it"
        lead += " or any other tree of its subject." if study.has_subjects else "."
        yield _scores(study, validation, "How well each method does", lead, "")
    if study.second is not None:
        lead = f"Models fitted on the whole first cohort were tested once on {study.settings.test}."
        yield _scores(study, study.second, "On the second cohort", lead, "test_")
    if study.paper is not None:
        yield _paper(study)
    if validation is not None:
        yield power_section(study, validation, runner)
        yield explanations_section(study, validation)
    yield _map(study)
    yield trees_section(study)
    if validation is not None:
        yield from _groups(study, validation)
    yield inputs_section(study)


def _scores(study: Study, validation: Validation, heading: str, lead: str, prefix: str) -> Section:
    design, headline = validation.design, study.settings.methods[0]
    figures = {"scores": charts.score_chart(validation)}
    tables: dict[str, Any] = {"scores": results.score_rows(validation)}
    groups = []
    if design.regress:
        predicted = validation.predictions[headline].predicted.mean(axis=0)
        figures["predicted"] = charts.prediction_chart(design.y, predicted)
    else:
        sizes = np.bincount(design.y, minlength=len(design.classes))
        groups = list(zip(design.classes, sizes, design.subjects_per_class(), strict=True))
        confusion = validation.scores[headline].confusion
        figures["confusion"] = charts.confusion_chart(confusion, design.classes)
        tables["confusion"] = results.confusion_rows(validation)
        if curves := results.roc_curves(validation, study.settings.positive):
            areas = {name: score.metrics["auc"].value for name, score in validation.scores.items()}
            figures["roc"] = charts.roc_chart(curves, areas)
            tables["roc"] = results.roc_rows(curves)
    if study.settings.per_subject:
        tables["subject_predictions"] = results.subject_rows(study, validation)
    if prefix:
        tables["predictions"] = pl.DataFrame(results.prediction_rows(study, validation))
    html = render(
        "study_scores.html",
        validation=validation,
        headline=headline,
        heading=heading,
        lead=lead,
        groups=groups,
        positive=study.settings.positive,
        charts={name: embed(svg, f"Chart of {name}") for name, svg in figures.items()},
        title=title,
        as_gain=as_gain,
    )
    return Section(html, _prefixed(prefix, figures), _prefixed(prefix, tables))


def _prefixed(prefix: str, named: Mapping[str, Any]) -> dict[str, Any]:
    return {prefix + name: value for name, value in named.items()}


def _paper(study: Study) -> Section:
    paper, validation = study.paper, study.validation
    assert paper is not None and validation is not None
    design = validation.design
    precision, accuracy = (results.paper_table(study, name) for name in ("precision", "accuracy"))
    curves = {name: score.roc for name, score in paper.scores.items() if score.roc is not None}
    areas = {name: score.auc or 0 for name, score in paper.scores.items()}
    figures = {"roc": charts.roc_chart(curves, areas)} if curves else {}
    share, nodes = results.paper_wrong(paper.scores["prufer"]), telling_nodes(study, validation)
    wrong = [i for i in np.argsort(-share, kind="stable") if share[i] >= results.CONSISTENT]
    html = render(
        "study_paper.html",
        paper=paper,
        classes=list(accuracy[0]["classes"]),
        tables=[
            ("Table I: precision of the k nearest trees", precision),
            ("Table II: accuracy of k nearest neighbours", accuracy),
        ],
        roc=curves and embed(figures["roc"], "ROC curves of the paper's experiment"),
        n_wrong=len(wrong),
        wrong=[
            card(
                study,
                design.rows[i],
                f"{design.classes[design.y[i]]}, wrong in {share[i]:.0%} of runs",
                nodes[design.y[i]],
            )
            for i in wrong[:MOST_CARDS]
        ],
    )

    def long(rows: results.Rows) -> results.Rows:
        return [
            {"method": row["method"], "k": row["k"], "label": label, "value": value}
            for row in rows
            for label, value in [*row["classes"].items(), ("(total)", row["total"])]
        ]

    tables = {
        "table_1_precision": long(precision),
        "table_2_accuracy": long(accuracy),
        "roc": results.roc_rows(curves),
        "misclassified": results.paper_misclassified(study),
    }
    return Section(html, _prefixed("paper_", figures), _prefixed("paper_", tables))


def _map(study: Study) -> Section:
    survey, sets, values = study.overview, {}, None
    if study.validation is not None:
        design = study.validation.design
        place = np.argsort(study.rows)[design.rows]
        sets = {name: place[design.y == c] for c, name in enumerate(design.classes)}
        if design.regress:
            values = np.full(len(study.rows), np.nan)
            values[place] = design.y
    elif survey.cluster is not None:
        clusters = range(survey.cluster.max() + 1)
        sets = {f"Cluster {c + 1}": np.flatnonzero(survey.cluster == c) for c in clusters}
    else:
        sets = {"": np.arange(len(study.rows))}
    svg = charts.map_chart(survey, sets, values)
    html = Markup(
        "<h2>Map of the cohort</h2><figure>{}<figcaption>Each dot is a tree, and trees of like "
        "shape lie close. Labels play no part in where a dot lies. Two directions show only part "
        "of the shape, so groups that overlap here may still differ.</figcaption></figure>"
    ).format(embed(svg, "Map of the cohort"))
    return Section(html, {"map": svg}, {"map": results.map_rows(study)})


def _groups(study: Study, validation: Validation) -> Iterator[Section]:
    """Yield the sections that describe how the groups differ."""
    design, measures = validation.design, study.measures
    assert measures is not None
    covariates = [] if study.adjustment is None else study.adjustment.covariates
    interaction = None
    if study.settings.factor is not None and not design.regress:
        interaction = interaction_chart(measures, design, covariates[-1])
    section = measures_section(measures, factor=study.settings.factor, interaction=interaction)
    named = measures.table.select(
        pl.Series("file", study.names(design)), pl.Series("label", design.labels), pl.all()
    )
    yield Section(section.html, section.figures, {**section.tables, "measures": named})
    forms, subjects = study.descriptions.forms.take(design.rows), design.groups.astype(str).tolist()
    yield median_section(forms, design.labels, subjects, covariates=covariates)
