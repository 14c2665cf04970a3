"""Drawings of the trees worth a look: typical, misclassified, outlying and duplicated."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ramiform.describe.paper.tfidf import Documents
from ramiform.evaluate.nodes import discriminative_nodes
from ramiform.evaluate.study import Study
from ramiform.evaluate.validation import Validation
from ramiform.report.figures import COLORS, Section
from ramiform.report.page import number, render
from ramiform.report.results import CONSISTENT
from ramiform.tree.drawing import draw_tree
from ramiform.tree.tree import Ints

PAINT = COLORS[1]
UNPAINTED = "#7b8794"
MOST_CARDS = 9
MOST_LISTED = 1_000
MOST_TYPICAL = 24
MOST_POINTS = 200_000  # a larger drawing would only weigh the page down


@dataclass(frozen=True)
class Card:
    name: str
    caption: str
    svg: str
    diagram: str = ""


@dataclass(frozen=True)
class Part:
    heading: str
    text: str
    cards: list[Card]
    others: Sequence[Card] = ()  # listed without a drawing


def card(study: Study, row: int, caption: str, nodes: Ints | None = None) -> Card:
    """Draw one tree. With ``nodes``, paint the branches that leave them, and add the diagram."""
    tree, name = study.cohort.trees[row], study.cohort.cases[row].name
    if tree.n_points > MOST_POINTS:
        return Card(name, f"{caption} (too large to draw)", "")
    if nodes is None:
        return Card(name, caption, draw_tree(tree, size=200))
    colors = np.where(np.isin(study.descriptions.forms[row].parent, nodes), PAINT, UNPAINTED)
    traced = "" if tree.xyz is None else draw_tree(tree, colors=colors.tolist(), size=150)
    diagram = draw_tree(tree, colors=colors.tolist(), size=150, canonical=True)
    return Card(name, caption, traced, diagram)


def telling_nodes(study: Study, validation: Validation) -> list[Ints]:
    documents = study.descriptions.vectors("prufer")
    assert isinstance(documents, Documents)
    return discriminative_nodes(documents, validation.design)


def typical_rows(study: Study, rows: Ints) -> Ints:
    """Return the given trees of the cohort, the most typical in shape first."""
    place = np.argsort(study.rows)
    return study.rows[study.overview.most_typical(place[rows])]


def trees_section(study: Study) -> Section:
    validation = study.validation
    painted = validation is not None and not validation.design.regress
    if validation is None:
        parts = _clusters(study)
    else:
        parts = _classes(study, validation) if painted else _numbers(study, validation)
    parts += _oddities(study)
    return Section(render("study_trees.html", parts=parts, painted=painted, paint=PAINT))


def _classes(study: Study, validation: Validation) -> list[Part]:
    design, method = validation.design, study.settings.methods[0]
    predictions = validation.predictions[method]
    nodes = telling_nodes(study, validation)
    each = max(min(3, MOST_CARDS // len(design.classes)), 1)
    typical = [
        card(study, row, label, nodes[c])
        for c, label in enumerate(design.classes[:MOST_TYPICAL])
        for row in typical_rows(study, design.rows[design.y == c])[:each]
    ]
    assert predictions.scores is not None
    rivals = predictions.scores.mean(axis=0)
    own = rivals[np.arange(len(rivals)), design.y].copy()
    rivals[np.arange(len(rivals)), design.y] = -1
    wrong = np.flatnonzero((predictions.predicted != design.y).mean(axis=0) >= CONSISTENT)
    cards: list[Card] = []
    others: list[Card] = []
    for i in wrong[np.argsort((own - rivals.max(axis=1))[wrong], kind="stable")][:MOST_LISTED]:
        taken = int(rivals[i].argmax())
        caption = f"{design.classes[design.y[i]]}, taken for {design.classes[taken]}"
        if len(cards) < MOST_CARDS:
            cards.append(card(study, design.rows[i], caption, nodes[taken]))
        else:
            others.append(Card(study.cohort.cases[design.rows[i]].name, caption, ""))
    text = (
        f"“{method}” got {len(wrong)} of {len(design.y)} trees wrong in at least half of the "
        "repeats. Its surest mistakes come first: check their tracings and labels."
    )
    return [
        Part("Typical trees", "Those nearest in shape to the middle of their group.", typical),
        Part("Misclassified trees", text, cards, others),
    ]


def _numbers(study: Study, validation: Validation) -> list[Part]:
    design = validation.design
    predicted = validation.predictions[study.settings.methods[0]].predicted.mean(axis=0)

    def cards(chosen: Ints) -> list[Card]:
        captions = (f"{number(design.y[i])}, predicted {number(predicted[i])}" for i in chosen)
        return [card(study, *shown) for shown in zip(design.rows[chosen], captions, strict=True)]

    steps = np.argsort(design.y, kind="stable")[np.linspace(0, len(design.y) - 1, 4).astype(int)]
    worst = np.argsort(-np.abs(predicted - design.y), kind="stable")[:4]
    return [
        Part("From low to high", "Trees across the range of the number.", cards(steps)),
        Part("Worst predictions", "Check their tracings and values.", cards(worst)),
    ]


def _clusters(study: Study) -> list[Part]:
    cluster = study.overview.cluster
    if cluster is None:
        return [Part("Examples", "", [card(study, row, "") for row in study.rows[:8]])]
    cards = [
        card(study, row, f"Cluster {c + 1} ({np.count_nonzero(cluster == c)} trees)")
        for c in range(cluster.max() + 1)
        for row in typical_rows(study, study.rows[cluster == c])[:2]
    ]
    text = (
        f"The k-means clusters with the best silhouette ({study.overview.silhouette:.2f}; under "
        "0.25 means none to speak of, over 0.5 clear ones). They suggest groups and prove none."
    )
    return [Part("Typical trees of each cluster", text, cards)]


def _oddities(study: Study) -> list[Part]:
    survey = study.overview
    outliers = [
        card(study, study.rows[i], f"Isolation {survey.isolation[i]:.1f}")
        for i in survey.outliers[:4]
    ]
    twins = [
        card(study, study.rows[i], f"Set {n} ({len(members)} trees)")
        for n, members in enumerate(survey.duplicates[:4], 1)
        for i in members[:2]
    ]
    return [
        Part(
            "Outliers",
            f"Trees far from all others: {len(survey.outliers)}. Look for a wrong unit, root or "
            "tracing. The map's table lists them all.",
            outliers,
        ),
        Part(
            "Near-duplicates",
            f"Sets of trees that are nearly the same in shape: {len(survey.duplicates)}. If a set "
            "is one specimen, give its trees one subject. The map's table lists them all.",
            twins,
        ),
    ]
