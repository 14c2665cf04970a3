"""A study's numbers as plain data: results.json, and the rows of its tables."""

import platform
from collections import Counter
from dataclasses import asdict
from importlib.metadata import version
from typing import Any

import numpy as np

from ramiform import __version__
from ramiform.evaluate.metrics import ROC_GRID, roc_curve
from ramiform.evaluate.paper import KS, PaperScore
from ramiform.evaluate.study import Study
from ramiform.evaluate.validation import Validation
from ramiform.report.cautions import warnings
from ramiform.report.verdict import answer
from ramiform.tree.tree import Floats

Rows = list[dict[str, Any]]
FORMAT_VERSION = 1
CONSISTENT = 0.5  # the paper: wrong in at least half of the runs


def versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("numpy", "scipy", "numba", "scikit-learn")}
    return {"ramiform": __version__, "python": platform.python_version(), **libraries}


def summary(study: Study) -> dict[str, Any]:
    """Return the content of results.json."""
    found: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "versions": versions(),
        "settings": asdict(study.settings),
        "verdict": study.verdict,
        "answer": answer(study),
        "warnings": warnings(study),
        "notes": list(study.cohort.notes),
        "inputs": dict(Counter(record.status for record in study.cohort.log)),
        "refused": [str(record.error) for record in study.cohort.refused],
        "n_trees": len(study.rows),
        "confounds": [asdict(confound) for confound in study.confounds],
    }
    if study.validation is not None:
        found |= _validation(study, study.validation)
        found["least_p"] = study.least_p
        found["detectable_effect"] = study.measures and study.measures.detectable_effect()
    else:
        names = np.array([study.cohort.cases[row].name for row in study.rows])
        found["silhouette"] = study.overview.silhouette
        found["outliers"] = names[study.overview.outliers].tolist()
        found["near_duplicates"] = [names[twins].tolist() for twins in study.overview.duplicates]
    if study.adjustment is not None:
        estimates = ("alone", "together", "gain", "partial_correlation")
        found["adjustment"] = {
            "covariates": study.adjustment.names,
            "inseparable": list(study.adjustment.inseparable),
            **{name: asdict(getattr(study.adjustment, name)) for name in estimates},
        }
    if study.second is not None:
        found["test"] = _validation(study, study.second)
    if study.paper is not None:
        found["paper"] = {
            "undersamplings": study.paper.n_samples,
            "trees_in_each": study.paper.sample_size,
            "positive": study.paper.positive,
            "auc": {name: score.auc for name, score in study.paper.scores.items()},
            "precision": paper_table(study, "precision"),
            "accuracy": paper_table(study, "accuracy"),
            "misclassified": paper_misclassified(study),
        }
    return found


def prediction_rows(study: Study, validation: Validation | None) -> dict[str, list[Any]]:
    """Return the columns of predictions.csv: a row for each tree, method and repeat."""
    names = ("file", "method", "repeat", "fold", "label", "predicted")
    table: dict[str, list[Any]] = {name: [] for name in names}
    if validation is None:
        return table
    design = validation.design
    order = np.argsort(design.rows)
    cases = [study.cohort.cases[row] for row in design.rows[order]]
    for method, values in validation.predictions.items():
        for repeat, folds in enumerate(validation.folds):
            table["file"] += [case.file for case in cases]
            table["method"] += [method] * len(cases)
            table["repeat"] += [repeat + 1] * len(cases)
            table["fold"] += [folds[i] for i in order]
            table["label"] += [case.label for case in cases]
            table["predicted"] += _named(validation, values.predicted[repeat, order])
    if any(case.part for case in cases):
        table["tree"] = [case.part for case in cases] * (len(table["file"]) // len(cases))
    return table


def subject_rows(study: Study, validation: Validation) -> Rows:
    """Return the pooled prediction for each subject and label."""
    cases = [study.cohort.cases[row] for row in validation.design.rows[validation.firsts]]
    return [
        {
            "subject": case.subject or case.name,
            "method": method,
            "repeat": repeat,
            "label": case.label,
            "predicted": predicted,
        }
        for method, values in validation.predictions.items()
        for repeat, row in enumerate(values.pooled(validation.units).predicted, 1)
        for case, predicted in zip(cases, _named(validation, row), strict=True)
    ]


def score_rows(validation: Validation) -> Rows:
    """Return a row for each method and figure, with its interval."""
    rows: Rows = []
    for method, score in validation.scores.items():
        for metric, of, estimate in (
            *((name, None, estimate) for name, estimate in score.metrics.items()),
            *(("recall", name, estimate) for name, estimate in score.recall.items()),
            *(("gain_over", name, estimate) for name, estimate in score.gain_over.items()),
        ):
            rows.append({"method": method, "metric": metric, "of": of, **asdict(estimate)})
        for metric in ("mcc", "p_value", "p_adjusted"):
            if (value := getattr(score, metric)) is not None:
                rows.append({"method": method, "metric": metric, "value": value})
    return rows


def confusion_rows(validation: Validation) -> Rows:
    classes = validation.design.classes
    return [
        {"method": method, "label": label, "predicted": predicted, "count": count}
        for method, score in validation.scores.items()
        for label, row in zip(classes, score.confusion, strict=True)
        for predicted, count in zip(classes, row, strict=True)
    ]


def roc_curves(validation: Validation, positive: str | None) -> dict[str, Floats]:
    """Return each method's mean curve; for over two classes, the mean of each against the rest."""
    y = validation.design.y[validation.firsts]
    wanted = np.unique(y).tolist()
    if len(wanted) < 2:
        return {}
    if len(wanted) == 2:
        code = None if positive is None else validation.design.classes.index(positive)
        wanted = [code if code in wanted else wanted[1]]
    curves = {}
    for method, values in validation.predictions.items():
        scores = values.pooled(validation.units).scores
        assert scores is not None
        curves[method] = np.mean([roc_curve(s[:, c], y == c)[0] for s in scores for c in wanted], 0)
    return curves


def roc_rows(curves: dict[str, Floats]) -> Rows:
    return [
        {"method": method, "false_positive_rate": round(x, 4), "true_positive_rate": y}
        for method, curve in curves.items()
        for x, y in zip(ROC_GRID.tolist(), curve.tolist(), strict=True)
    ]


def map_rows(study: Study) -> Rows:
    survey = study.overview
    duplicate_set = {i: n for n, twins in enumerate(survey.duplicates, 1) for i in twins.tolist()}
    outliers = set(survey.outliers.tolist())
    return [
        {
            "file": study.cohort.cases[study.rows[i]].name,
            "label": study.cohort.cases[study.rows[i]].label,
            "x": float(survey.xy[i, 0]),
            "y": float(survey.xy[i, 1]),
            "cluster": None if survey.cluster is None else int(survey.cluster[i]) + 1,
            "isolation": float(survey.isolation[i]),
            "outlier": i in outliers,
            "duplicate_set": duplicate_set.get(i),
        }
        for i in np.argsort(study.rows).tolist()
    ]


def paper_table(study: Study, which: str) -> Rows:
    """Return the paper's Table I ("precision") or Table II ("accuracy")."""
    assert study.paper is not None and study.validation is not None
    rows: Rows = []
    for method, score in study.paper.scores.items():
        for k, values in zip(KS.tolist(), getattr(score, which).tolist(), strict=True):
            pairs = zip(study.validation.design.classes, values, strict=True)
            known = {name: value for name, value in pairs if not np.isnan(value)}
            total = float(np.nanmean(values))
            rows.append({"method": method, "k": k, "total": total, "classes": known})
    return rows


def paper_wrong(score: PaperScore) -> Floats:
    """Return the share of its runs, over all k, in which each tree was misclassified."""
    return np.nan_to_num(score.wrong.mean(axis=0))


def paper_misclassified(study: Study) -> Rows:
    assert study.paper is not None and study.validation is not None
    cases = [study.cohort.cases[row] for row in study.validation.design.rows]
    return [
        {"method": method, "file": case.name, "label": case.label, "share_wrong": wrong}
        for method, score in study.paper.scores.items()
        for case, wrong in zip(cases, paper_wrong(score).tolist(), strict=True)
        if wrong >= CONSISTENT
    ]


def _named(validation: Validation, predicted: Any) -> list[Any]:
    classes = validation.design.classes
    return [classes[code] for code in predicted.tolist()] if classes else predicted.tolist()


def _validation(study: Study, validation: Validation) -> dict[str, Any]:
    design = validation.design
    scores = {name: asdict(score) for name, score in validation.scores.items()}
    return {
        "task": "regress" if design.regress else "classify",
        "design": design.structure,
        "n_trees": len(design.y),
        "n_subjects": design.n_groups,
        "classes": list(design.classes),
        "chance": validation.chance,
        "methods": {name: score.pop("metrics") | score for name, score in scores.items()},
        "set_aside": [
            {"file": study.cohort.cases[row].name, "reason": reason}
            for row, reason in design.set_aside
        ],
    }
