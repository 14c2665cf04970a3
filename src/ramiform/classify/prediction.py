"""What a model says of a tree, or of a subject's pooled trees, and on what evidence."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from ramiform.classify.calibration import softmax
from ramiform.classify.learner import best_classes
from ramiform.classify.model import Model
from ramiform.classify.novelty import lacks
from ramiform.describe.words.profiles import Profile
from ramiform.tree.cohort import Case
from ramiform.tree.tree import Floats
from ramiform.wording import listed

NEAREST = 3


@dataclass(frozen=True)
class Neighbour:
    """A training tree's ``file`` and ``label``, and its similarity ``score`` (1 is equal)."""

    file: str
    label: str
    score: float


@dataclass(frozen=True)
class Prediction:
    """What a model says of one tree, or of a subject's pooled trees.

    Attributes
    ----------
    file, files
        The tree's name; the names of all pooled trees, of which ``file`` is the first.
    subject, label
        As the source gives them. The label plays no part.
    predicted
        The class or the number.
    probability, probabilities
        Of the predicted class, and of every class. None for a number.
    interval
        Holds a number 9 times in 10. None for classes, or if training had too few trees.
    nearest
        The most similar training trees.
    unusual
        The tree, or half of the pooled trees, is unlike those seen in training. ``predicted`` is
        then a mere guess: all classes have the same probability, and there is no interval.
    notes
        Why a tree is unusual, and what it lacks.
    """

    file: str
    files: tuple[str, ...]
    subject: str | None
    label: str | None
    predicted: str | float
    probability: float | None
    probabilities: dict[str, float] | None
    interval: tuple[float, float] | None
    nearest: tuple[Neighbour, ...]
    unusual: bool
    notes: tuple[str, ...]

    def to_json(self) -> dict[str, Any]:
        """Return what ``ramiform predict --json`` prints."""
        return asdict(self)

    def to_row(self) -> dict[str, Any]:
        """Return the prediction as one row of a table."""
        row = {"file": "; ".join(self.files), "subject": self.subject, "label": self.label}
        values: dict[str, Any] = {"predicted": self.predicted}
        if self.probabilities is None:
            values |= zip(("low", "high"), self.interval or (None, None), strict=True)
        else:
            values["probability"] = self.probability
            values |= {f"p_{name}": p for name, p in self.probabilities.items()}
        for rank, near in enumerate(self.nearest, 1):
            values |= {f"nearest_{rank}_{key}": value for key, value in asdict(near).items()}
        return row | values | {"unusual": self.unusual, "notes": "; ".join(self.notes)}


@dataclass(frozen=True, eq=False)
class Assessment:
    """One tree's class scores (or its number), its nearest training trees, and what is amiss."""

    profile: Profile
    scores: Floats
    nearest: list[Neighbour]
    oddities: list[str]
    lacking: str


def assess(model: Model, profiles: Sequence[Profile]) -> list[Assessment]:
    """Put a batch of trees to the model."""
    points = model.learner.points(profiles)
    scores = model.learner.scores(points)
    oddities = model.novelty.reasons(model.learner, profiles, points)
    similarity = model.embedding.transform(profiles) @ model.vectors.astype(np.float32).T
    count = min(NEAREST, len(model.files))
    assessed = []
    for i, row in enumerate(similarity):
        nearest = [
            Neighbour(model.files[j], model.labels[j], min(round(float(row[j]), 3), 1.0))
            for j in np.argpartition(-row, count - 1)[:count]
        ]
        lacking = lacks(points.lacking[i])
        assessed.append(Assessment(profiles[i], scores[i], nearest, oddities[i], lacking))
    return assessed


def conclude(model: Model, cases: Sequence[Case], trees: Sequence[Assessment]) -> Prediction:
    """Return the prediction for one tree, or for several that are pooled."""
    familiar = [tree for tree in trees if not tree.oddities]
    unusual = 2 * len(familiar) <= len(trees)
    used = trees if unusual else familiar
    scores = np.mean([tree.scores for tree in used], axis=0)
    calibration = float(model.learner.calibration[int(len(used) > 1)])

    predicted: str | float
    probability = probabilities = interval = None
    if model.classes:
        odds = calibration * scores + model.log_priors
        (best,) = best_classes(odds[None], [used[0].profile], model.learner.vocabulary.seed)
        # Probabilities were calibrated on familiar trees, and say nothing of any other.
        shares = softmax(np.zeros_like(odds) if unusual else odds)
        probabilities = dict(zip(model.classes, shares.tolist(), strict=True))
        predicted = model.classes[best]
        probability = probabilities[predicted]
    else:
        predicted = float(scores[0])
        if np.isfinite(calibration) and not unusual:
            interval = (predicted - calibration, predicted + calibration)

    return Prediction(
        file=cases[0].name,
        files=tuple(case.name for case in cases),
        subject=cases[0].subject,
        label=cases[0].label,
        predicted=predicted,
        probability=probability,
        probabilities=probabilities,
        interval=interval,
        nearest=_nearest(used),
        unusual=unusual,
        notes=_notes(cases, trees, unusual),
    )


def _nearest(trees: Sequence[Assessment]) -> tuple[Neighbour, ...]:
    everyone = (near for tree in trees for near in tree.nearest)
    best: dict[str, Neighbour] = {}
    for near in sorted(everyone, key=lambda near: (-near.score, near.file)):
        best.setdefault(near.file, near)
    return tuple(best.values())[:NEAREST]


def _notes(cases: Sequence[Case], trees: Sequence[Assessment], unusual: bool) -> tuple[str, ...]:
    whose = defaultdict(list)
    for case, tree in zip(cases, trees, strict=True):
        for oddity in tree.oddities:
            whose[oddity if unusual else f"left out, as {oddity}"].append(case.name)
        if tree.lacking:
            whose[f"it has no {tree.lacking}, which the model uses"].append(case.name)
    if len(cases) == 1:
        return tuple(whose)
    return tuple(f"{listed(names, limit=2)}: {note}" for note, names in whose.items())
