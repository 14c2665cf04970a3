"""Fit a model once, and apply it later."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ramiform.classify.calibration import pool, softmax
from ramiform.classify.learner import best_classes, first_seen
from ramiform.classify.model import Model, is_model
from ramiform.classify.novelty import lacks
from ramiform.describe.words.profiles import Profile, profile_trees
from ramiform.describe.words.vocabulary import METHODS, check_method
from ramiform.errors import InputError, UsageError
from ramiform.evaluate.target import Task
from ramiform.files import OutputFile, csv_headings
from ramiform.runner import Runner
from ramiform.sheets.cells import name_key
from ramiform.tree.cohort import Case, Cohort
from ramiform.tree.tree import Floats
from ramiform.wording import counted, listed
from ramiform.workflows.outputs import input_files
from ramiform.workflows.sources import Source, open_source, source_name

NEAREST = 3
BATCH_TREES = 512
FEW_SUBJECTS = 5


@dataclass(frozen=True, eq=False)
class Trained:
    """A model, the cohort that was read for it, and what the user should know."""

    model: Model
    cohort: Cohort
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Neighbour:
    """A training tree, and its similarity to the tree in question (1 is equal)."""

    file: str
    label: str
    score: float


@dataclass(frozen=True)
class Prediction:
    """What a model says of one tree, or of a subject's pooled trees.

    file: the tree's, or the first of ``files``. label: the source's own, which plays no part.
    probability: that of the predicted class; probabilities: of every class. None for a number.
    interval: holds a number 9 times in 10. None for classes, or if training had too few trees.
    unusual: the tree (any of them) is unlike those seen in training, for a reason in ``notes``.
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
class Predicted:
    """The predictions, and the cohort whose ``log`` says what became of each input."""

    predictions: list[Prediction]
    cohort: Cohort


def train(
    source: Source,
    out: str | Path | None = None,
    *,
    method: str = "auto",
    label: str | None = None,
    subject: str | None = None,
    task: Task = "auto",
    priors: str = "equal",
    overwrite: bool = False,
    seed: int = 0,
    runner: Runner | None = None,
) -> Trained:
    """Fit a model to all labelled trees of a source, and save it as ``out`` if that is given.

    It does not say how well the model does on new subjects: a study does.
    """
    # These bring SciPy, which predicting does without.
    from ramiform.evaluate.copies import find_copies
    from ramiform.evaluate.design import design_study
    from ramiform.evaluate.folds import codes_of, join_groups
    from ramiform.tree.canonical import canonical_forms

    check_method(method)
    output = None
    if out is not None:
        # Nobody edits a model, so its content is record enough.
        output = OutputFile(
            Path(out), "train", overwrite=overwrite, recognise=is_model, recorded=False
        )
        output.check(input_files(source))
    cohort = open_source(source, label=label, subject=subject, runner=runner)
    cases = cohort.cases
    if not len(cohort) and cohort.refused:
        raise cohort.refused[0].error or InputError("no tree could be read")
    if all(case.label is None for case in cases):
        remedy = "put each class in a folder of its own, or give a sheet with a label column"
        raise InputError("there are no labels to learn", remedy, source_name(source))
    subjects = codes_of([case.subject and name_key(case.subject) for case in cases])
    copies = find_copies(cohort.trees, canonical_forms(cohort.trees, runner=runner), cases)
    groups = join_groups(subjects, copies)
    design = design_study(cases, np.arange(len(cases)), groups, task=task, keep_rare=True)
    profiles = list(profile_trees(cohort.trees, runner=runner)[design.rows])
    model = Model.fit(
        profiles,
        design.y,
        design.groups,
        classes=design.classes,
        files=[cases[row].name for row in design.rows],
        method=method,
        priors=priors,
        seed=seed,
    )
    if output is not None:
        with output.writing(input_files(source, cohort)) as draft:
            model.save(draft)

    notes = []
    if design.set_aside:
        names = listed([cases[row].name for row, _ in design.set_aside])
        notes.append(f"Left out {counted(len(design.set_aside), 'tree')} without a label: {names}.")
    if not design.regress:
        sizes = zip(design.classes, design.subjects_per_class(), strict=True)
        if few := [name for name, size in sizes if size < FEW_SUBJECTS]:
            notes.append(
                f"Probabilities are rough: under {FEW_SUBJECTS} subjects in {listed(few)}."
            )
    has = np.array([profile.has for profile in profiles])
    patchy = int(np.bitwise_or.reduce(has) & ~np.bitwise_and.reduce(has)) & METHODS[method]
    if unused := lacks(patchy & ~model.learner.vocabulary.uses):
        notes.append(f"The model does not use {unused}, which only some trees have.")
    return Trained(model, cohort, tuple(notes))


def predict(
    model: Model | Trained | str | Path,
    source: Source,
    out: str | Path | None = None,
    *,
    per_subject: bool = False,
    label: str | None = None,
    subject: str | None = None,
    overwrite: bool = False,
    runner: Runner | None = None,
) -> Predicted:
    """Apply a model, or a model's file, to each tree. ``out`` names a CSV file for the results.

    per_subject: pool a subject's trees of one label (or of none) into one prediction.
    """
    if isinstance(model, Trained):
        model = model.model
    elif not isinstance(model, Model):
        model = Model.load(model)
    output = None if out is None else _table_output(Path(out), overwrite)
    if output is not None:
        output.check(input_files(source))
    runner = runner or Runner()
    cohort = open_source(source, label=label, subject=subject, runner=runner, one_unit=False)
    cases = cohort.cases
    if not len(cohort):
        return Predicted([], cohort)
    if per_subject and all(case.subject is None for case in cases):
        raise UsageError("--per-subject needs subjects. Name the sheet's column with --subject.")
    profiles = list(profile_trees(cohort.trees, runner=runner))
    batches = [profiles[i : i + BATCH_TREES] for i in range(0, len(profiles), BATCH_TREES)]
    assessed = list(runner.local().map(partial(_assess, model), batches, "Predicting"))
    scores = np.concatenate([scores for scores, _ in assessed])
    evidence = [item for _, items in assessed for item in items]

    pools = first_seen(
        (name_key(case.subject), case.label) if per_subject and case.subject else i
        for i, case in enumerate(cases)
    )
    members = defaultdict(list)
    for i, key in enumerate(pools.tolist()):
        members[key].append(i)
    factors = model.learner.calibration[[int(len(rows) > 1) for rows in members.values()]]
    verdicts = _verdicts(
        model, pool(scores, pools), factors, [profiles[r[0]] for r in members.values()]
    )
    predictions = [
        _prediction([cases[i] for i in rows], [evidence[i] for i in rows], verdict)
        for rows, verdict in zip(members.values(), verdicts, strict=True)
    ]
    if output is not None:
        from ramiform.report.tables import write_csv

        with output.writing(input_files(source, cohort)) as draft:
            write_csv([prediction.to_row() for prediction in predictions], draft)
    return Predicted(predictions, cohort)


@dataclass(frozen=True)
class _Evidence:
    nearest: list[Neighbour]
    oddities: list[str]
    lacking: str


def _table_output(out: Path, overwrite: bool) -> OutputFile:
    if out.suffix.lower() != ".csv":
        raise UsageError(f"Predictions are written as CSV. Give {out} the suffix .csv.")
    return OutputFile(out, "predict", overwrite=overwrite, recognise=_holds_predictions)


def _holds_predictions(path: Path) -> bool:
    headings = csv_headings(path)
    return headings[:4] == ["file", "subject", "label", "predicted"] and headings[-1] == "notes"


def _assess(model: Model, profiles: Sequence[Profile]) -> tuple[Floats, list[_Evidence]]:
    points = model.learner.points(profiles)
    oddities = model.novelty.reasons(model.learner, profiles, points)
    vectors = model.embedding.transform(profiles)
    similar = vectors @ model.vectors.astype(np.float32).T
    count = min(NEAREST, len(model.files))
    evidence = []
    for row, odd, lacking in zip(similar, oddities, points.lacking, strict=True):
        top = np.argpartition(-row, count - 1)[:count]
        near = [
            Neighbour(model.files[i], model.labels[i], min(round(float(row[i]), 3), 1.0))
            for i in top
        ]
        evidence.append(_Evidence(near, odd, lacks(lacking)))
    return model.learner.scores(points), evidence


def _verdicts(
    model: Model, scores: Floats, factors: Floats, profiles: Sequence[Profile]
) -> list[tuple[Any, ...]]:
    """Return each row's ``predicted``, ``probability``, ``probabilities`` and ``interval``."""
    if not model.classes:
        return [
            (value, None, None, (value - half, value + half) if np.isfinite(half) else None)
            for value, half in zip(scores[:, 0].tolist(), factors.tolist(), strict=True)
        ]
    odds = factors[:, None] * scores + model.log_priors
    best = best_classes(odds, profiles, model.learner.vocabulary.seed)
    return [
        (model.classes[c], row[c], dict(zip(model.classes, row, strict=True)), None)
        for c, row in zip(best, softmax(odds).tolist(), strict=True)
    ]


def _prediction(
    cases: Sequence[Case], evidence: Sequence[_Evidence], verdict: tuple[Any, ...]
) -> Prediction:
    whose = defaultdict(list)
    for case, item in zip(cases, evidence, strict=True):
        lack = [f"it has no {item.lacking}, which the model uses"] if item.lacking else []
        for reason in item.oddities + lack:
            whose[reason].append(case.name)
    notes = [f"{listed(n, limit=2)}: {why}" if len(cases) > 1 else why for why, n in whose.items()]
    everyone = sorted(
        (n for item in evidence for n in item.nearest), key=lambda n: (n.score, n.file)
    )
    nearest = sorted({n.file: n for n in everyone}.values(), key=lambda n: (-n.score, n.file))
    predicted, probability, probabilities, interval = verdict
    return Prediction(
        cases[0].name, tuple(case.name for case in cases), cases[0].subject, cases[0].label,
        predicted, probability, probabilities, interval,
        tuple(nearest[:NEAREST]), any(item.oddities for item in evidence), tuple(notes),
    )  # fmt: skip
