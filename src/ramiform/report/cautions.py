"""What a reader must know before trusting a study's answer, in plain words."""

from ramiform.evaluate.confounds import Confound
from ramiform.evaluate.significance import ALPHA
from ramiform.evaluate.study import Study
from ramiform.report.page import percent
from ramiform.wording import counted, listed

MOST_GROUPS = 6


def warnings(study: Study) -> list[str]:
    """Return a sentence or two for each thing that limits the study."""
    said = [_confound(confound) for confound in study.confounds]
    said += _inseparable(study) + _pose(study)
    if refused := len(study.cohort.refused):
        said.append(f"{counted(refused, 'input')} could not be read and took no part.")
    return [*said, *study.cautions]


def _confound(confound: Confound) -> str:
    groups = [
        f"{label}: " + ", ".join(_count(n, value, confound) for value, n in sorted(counts.items()))
        for label, counts in confound.counts.items()
    ]
    spread = "; ".join(groups if len(groups) <= MOST_GROUPS else [*groups[:MOST_GROUPS], "..."])
    if confound.kind == "scale":
        return (
            f"Some trees seem to be in another unit, and that follows the label ({spread}). "
            "Convert all files to one unit, or use --method topology, which sees no lengths."
        )
    if confound.kind == "column":
        return (
            f"The column '{confound.property}' follows the label ({spread}). A difference between "
            f'the groups may come from it. Adjust for it with --covariate "{confound.property}".'
        )
    if confound.kind == "image":
        return (
            f"The images differ with the label: {confound.property} ({spread}). A difference "
            "between the groups may come from the imaging or the tracing, not from their anatomy."
        )
    return (
        f"How the trees were saved follows the label: {confound.property} ({spread}). A difference "
        "between the groups may come from how they were traced, not from their anatomy."
    )


def _count(n: int, value: str, confound: Confound) -> str:
    return f"{n} {value}" if confound.kind in ("file", "scale") else f"{n} '{value}'"


def _inseparable(study: Study) -> list[str]:
    adjustment = study.adjustment
    if adjustment is None or not adjustment.inseparable or study.verdict == "confounded":
        return []
    return [
        f"These groups cannot be separated from {listed(adjustment.names)}, so the study says "
        f"nothing of them: {listed(adjustment.inseparable)}."
    ]


def _pose(study: Study) -> list[str]:
    """Say so if the method that sees position and orientation finds what ``shape`` does not."""
    if study.validation is None or not {"auto", "shape"} <= study.scores.keys():
        return []
    auto, shape = study.scores["auto"], study.scores["shape"]
    only_auto = (auto.p_value or 1) <= ALPHA / 5 and (shape.p_value or 0) > ALPHA
    if auto.main.low <= study.validation.chance or not (
        only_auto or auto.gain_over["shape"].low > 0
    ):
        return []
    values = (auto.main.value, shape.main.value)
    with_pose, without = (
        f"{v:.2f}" if study.validation.design.regress else percent(v) for v in values
    )
    return [
        f"Pose carries the gain of “auto” ({with_pose}) over “shape” ({without}): the groups lie "
        "differently in their coordinates, turned or mirrored. That is anatomy only if all "
        "specimens were mounted alike or registered to one atlas."
    ]
