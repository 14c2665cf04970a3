"""The branch words that separate the groups, in plain terms and painted on trees."""

import numpy as np

from ramiform.describe.methods import WORD_METHODS
from ramiform.evaluate.explain import Finding, explain
from ramiform.evaluate.significance import ALPHA
from ramiform.evaluate.study import Study
from ramiform.evaluate.validation import Validation
from ramiform.report.examples import MOST_POINTS, PAINT, UNPAINTED, Card
from ramiform.report.figures import Section
from ramiform.report.page import render
from ramiform.tree.drawing import draw_tree

MOST_WORDS = 12  # in all, unless there are more groups than this


def explanations_section(study: Study, validation: Validation) -> Section:
    method = next((name for name in study.settings.methods if name in WORD_METHODS), None)
    if method is None:
        return Section("")
    design = validation.design
    findings = explain(
        study.descriptions.profiles[design.rows],
        design.y if design.regress else np.array(design.classes)[design.y],
        design.groups,
        method=method,
        count=int(np.clip(MOST_WORDS // max(len(design.classes), 1), 1, 3)),
        covariates=study.adjustment and study.adjustment.covariates,
        seed=study.settings.seed,
    )
    rows = [_row(finding) for finding in findings]
    sure = [finding for finding in findings if finding.p_value <= ALPHA]
    html = render(
        "study_words.html",
        rows=rows,
        regress=design.regress,
        alpha=ALPHA,
        adjusted=study.adjustment is not None,
        paint=PAINT,
        painted=[_card(study, design.rows[finding.example], finding) for finding in sure],
    )
    return Section(html, tables={"words": rows})


def _row(finding: Finding) -> dict[str, object]:
    own = "high" if finding.label is None else finding.label
    others = [share for label, share in finding.shares.items() if label != own]
    return {
        "label": finding.label,
        "word": finding.text,
        "share": float(finding.shares[own]),
        "share_in_others": float(np.mean(others)),
        "effect": float(finding.effect),
        "p_value": float(finding.p_value),
    }


def _card(study: Study, row: int, finding: Finding) -> Card:
    tree, case = study.cohort.trees[row], study.cohort.cases[row]
    svg = ""
    if tree.n_points <= MOST_POINTS:
        colors = np.where(finding.matches(tree), PAINT, UNPAINTED).tolist()
        svg = draw_tree(tree, colors=colors, size=220)
    return Card(case.name, f"{case.label}: {finding.text}", svg)
