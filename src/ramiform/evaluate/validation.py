"""Score several methods' predictions of one set of trees, side by side."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from ramiform.evaluate.design import Design
from ramiform.evaluate.folds import codes_of
from ramiform.evaluate.intervals import Estimate
from ramiform.evaluate.metrics import Predictions, Score, Scorer
from ramiform.evaluate.permutation import holm
from ramiform.tree.tree import Ints


@dataclass(frozen=True, eq=False)
class Validation:
    """Each method's predictions for a design's trees, and its score.

    folds: for each repeat, the name of each tree's fold.
    units: which trees were pooled into one prediction for scoring; by default, none.
    """

    design: Design
    folds: list[list[str]]
    predictions: Mapping[str, Predictions]
    scores: Mapping[str, Score]
    units: Ints

    @property
    def firsts(self) -> Ints:
        """Return the first tree of each unit."""
        return np.unique(self.units, return_index=True)[1]

    @property
    def pooled(self) -> bool:
        return int(self.units.max()) + 1 < len(self.units)

    def rescored(self, predictions: Mapping[str, Predictions], seed: int) -> Mapping[str, Score]:
        """Score other predictions of these trees in the same way."""
        subjects = np.zeros(int(self.design.rows.max()) + 1, np.int64)
        subjects[self.design.rows] = self.units
        return validate(
            self.design, self.folds, predictions, {}, subjects=subjects, positive=None, seed=seed
        ).scores

    @property
    def chance(self) -> float:
        """Return what guessing scores on the main metric."""
        return 0.0 if self.design.regress else 1 / len(np.unique(self.design.y))


def validate(
    design: Design,
    folds: list[list[str]],
    predictions: Mapping[str, Predictions],
    p_values: Mapping[str, float],
    *,
    subjects: Ints | None,
    positive: str | None,
    seed: int,
) -> Validation:
    """Score the predictions. With ``subjects``, pool a subject's trees of one label first."""
    units: Ints = np.arange(len(design.y))
    if subjects is not None:
        units = codes_of(list(zip(subjects[design.rows].tolist(), design.y.tolist(), strict=True)))
    first = np.unique(units, return_index=True)[1]
    rng = np.random.default_rng(seed)
    scorer = Scorer(design.y[first], design.groups[first], design.classes, positive, rng)
    # A method's own seed keeps its intervals the same whichever others stand beside it.
    scored = {
        name: scorer.score(values.pooled(units), np.random.default_rng([seed, *name.encode()]))
        for name, values in predictions.items()
    }
    adjusted = dict(zip(p_values, holm(np.array([*p_values.values()])).tolist(), strict=True))
    scores = {
        name: replace(
            score,
            gain_over={o: Estimate.of(draws - scored[o][1]) for o in scored if o != name},
            p_value=p_values.get(name),
            p_adjusted=adjusted.get(name),
        )
        for name, (score, draws) in scored.items()
    }
    return Validation(design, folds, predictions, scores, units)
