"""How the main method's score grows with the number of subjects that it learns from."""

from dataclasses import dataclass, replace

import numpy as np

from ramiform.evaluate.crossval import predict_splits
from ramiform.evaluate.design import Design
from ramiform.evaluate.folds import Split, codes_of, splits, stratified_folds
from ramiform.evaluate.intervals import Estimate
from ramiform.evaluate.methods import Method
from ramiform.evaluate.validation import Validation
from ramiform.runner import Runner

PARTS = (8, 4, 2)  # together, these shares of the training folds cost less than the whole
MIN_PER_CLASS = 1.5  # subjects, on average
MIN_SUBJECTS = 4


@dataclass(frozen=True)
class CurvePoint:
    """The main metric of models that were trained on ``n_subjects``, on average over folds."""

    n_subjects: float
    score: Estimate


def learning_curve(
    method: Method, validation: Validation, runner: Runner, seed: int
) -> list[CurvePoint]:
    """Repeat the first cross-validation with an eighth, a quarter and half of each training set."""
    design = validation.design
    plan = list(splits(codes_of(validation.folds[0])[None], design.groups))
    rng = np.random.default_rng([seed, 3])

    def mean_subjects(plan: list[Split]) -> float:
        return float(np.mean([len(np.unique(design.groups[split.train])) for split in plan]))

    least = max(MIN_PER_CLASS * len(design.classes), MIN_SUBJECTS)
    points = []
    for parts in PARTS:
        if mean_subjects(plan) / parts < least:
            continue
        smaller = [_thinned(split, design, parts, rng) for split in plan]
        predictions = predict_splits([method], design, smaller, runner, seed, "Learning curve")
        score = validation.rescored(predictions, seed)[method.name]
        points.append(CurvePoint(mean_subjects(smaller), score.main))
    return [*points, CurvePoint(mean_subjects(plan), validation.scores[method.name].main)]


def _thinned(split: Split, design: Design, parts: int, rng: np.random.Generator) -> Split:
    """Keep one of so many equal parts of the training subjects, with the classes in proportion."""
    subjects = codes_of(design.groups[split.train].tolist())
    part = stratified_folds(design.strata[split.train], subjects, parts, rng)
    return replace(split, train=split.train[part == 0])
