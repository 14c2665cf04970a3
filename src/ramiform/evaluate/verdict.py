"""Weigh a study's evidence into one of four verdicts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from ramiform.evaluate.adjustment import Adjustment
from ramiform.evaluate.confounds import Confound
from ramiform.evaluate.significance import ALPHA
from ramiform.evaluate.validation import Validation

Verdict = Literal["yes", "weak", "no", "confounded"]
Reason = Literal["clear", "small", "uncertain", "none", "inseparable", "confound", "pose"]

# Shares of the way from guessing to a perfect score. Under USEFUL, a single case's prediction says
# little. An interval above NOTABLE is some evidence even where the test finds none.
USEFUL, NOTABLE = 1 / 3, 0.1
USEFUL_R2 = USEFUL**2  # the same strength, as a correlation


@dataclass(frozen=True)
class Conclusion:
    verdict: Verdict
    reason: Reason


def conclude(
    validation: Validation,
    method: str,
    adjustment: Adjustment | None,
    confounds: Sequence[Confound],
    *,
    pose_explains: bool,
) -> Conclusion:
    """Return the verdict on the main method."""
    score, chance = validation.scores[method], validation.chance
    n_targets = max(len(validation.design.classes), 1)
    if adjustment is not None and len(adjustment.inseparable) == n_targets:
        return Conclusion("confounded", "inseparable")

    significant = score.p_value is not None and score.p_value <= ALPHA
    if adjustment is None:
        achieved, margin = score.main.value, (score.main.low - chance) / (1 - chance)
    else:
        achieved = max(score.main.value, adjustment.together.value)
        margin = adjustment.partial_correlation.low
    # Without a test, the interval is all that there is.
    notable = margin > (0 if score.p_value is None else NOTABLE)
    if not significant and not (notable and (adjustment is None or score.p_value is None)):
        return Conclusion("no", "none")
    if any(confound.explains for confound in confounds):
        return Conclusion("confounded", "confound")
    if pose_explains:
        return Conclusion("confounded", "pose")
    if not significant or margin <= 0:
        return Conclusion("weak", "uncertain")
    if (achieved - chance) / (1 - chance) < (USEFUL_R2 if validation.design.regress else USEFUL):
        return Conclusion("weak", "small")
    return Conclusion("yes", "clear")
