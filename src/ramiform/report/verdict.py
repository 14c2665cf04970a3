"""A study's answer in plain words, for the top of the report and for the terminal."""

from ramiform.evaluate.intervals import Estimate
from ramiform.evaluate.overview import CLEAR_CLUSTERS
from ramiform.evaluate.significance import ALPHA
from ramiform.evaluate.study import Study
from ramiform.evaluate.validation import Validation
from ramiform.report.page import p_value, percent
from ramiform.wording import counted, listed

STRUCTURES = {
    "independent": "Design: independent. Each tree is a subject of its own.",
    "nested": "Design: nested. Each subject has one label, and its trees count as one.",
    "paired": "Design: paired. Each subject has trees in several groups.",
    "partly paired": "Design: partly paired. Some subjects have trees in several groups.",
    "longitudinal": "Design: longitudinal. The number varies within subjects.",
}


def shown(value: float, regress: bool) -> str:
    """Write a value of the main metric: R², or balanced accuracy."""
    return f"{value:.2f}".replace("-", "−") if regress else percent(value)


def with_interval(estimate: Estimate, regress: bool) -> str:
    value, low, high = (shown(v, regress) for v in (estimate.value, estimate.low, estimate.high))
    return f"{value} ({low} to {high})"


def as_gain(gain: Estimate, regress: bool) -> str:
    """Write a difference in the main metric, in percentage points for accuracy."""
    values = (gain.value, gain.low, gain.high)
    texts = (f"{v:+z.2f}" if regress else f"{100 * v:+z.0f}" for v in values)
    return "{} ({} to {})".format(*texts).replace("-", "−")


def answer(study: Study) -> list[str]:
    """Return the headline, then the sentences that back it."""
    if study.validation is None:
        return _unlabelled(study)
    validation, method = study.validation, study.settings.methods[0]
    regress = validation.design.regress
    said = [_headline(study, regress), _accuracy(study, validation, method)]
    said += _addition(study, regress) + _test(study, validation.scores[method].p_value)
    if "size" in validation.scores and method != "size":
        said.append(_against_size(validation, method))
    said += _second_factor(study)
    if study.second is not None:
        second = study.second
        said.append(
            f"On the second cohort ({counted(len(second.design.y), 'tree')}) it scored "
            f"{with_interval(second.scores[method].main, regress)}; guessing scores "
            f"{shown(second.chance, regress)}."
        )
    if study.verdict == "no" and (sentence := detectable(study)):
        said.append(sentence)
    return [*said, _design(study, validation)]


def detectable(study: Study) -> str:
    """Return a sentence on the smallest effect that a test of one measure would find, or ""."""
    if study.measures is None or (effect := study.measures.detectable_effect()) is None:
        return ""
    size = f"a difference of {effect:.1f} standard deviations"
    if study.measures.comparison.design in ("correlation", "within"):
        adjusted = bool(study.measures.comparison.adjusted_for)
        size = f"a {'standardised slope' if adjusted else 'correlation'} of {effect:.2f}"
    return f"In a single measure, this cohort would show {size} four times out of five."


def _headline(study: Study, regress: bool) -> str:
    assert study.conclusion is not None
    claim = "the trees predict the number" if regress else "the groups can be told apart"
    names = "" if study.adjustment is None else listed(study.adjustment.names)
    if names:
        claim += f" after adjustment for {names}"
    confounds = [confound for confound in study.confounds if confound.explains]
    whole = "The number" if regress else "The groups"
    match study.conclusion.reason:
        case "clear":
            return f"Yes, {claim}."
        case "small" if regress:
            return "The trees change with the number, but too little to predict it for a case."
        case "small":
            return "The groups differ, but too little to classify a case."
        case "uncertain":
            return f"There is only weak evidence that {claim}."
        case "inseparable":
            return f"This study cannot tell. {whole} cannot be separated from {names}."
        case "confound" if any(confound.kind == "scale" for confound in confounds):
            return "This looks like a unit mix-up, not like a difference in anatomy."
        case "confound":
            causes = listed([confound.property for confound in confounds], "or")
            return f"This study cannot tell. What the trees show may come from {causes}."
        case "pose":
            return "Only position or orientation sets the trees apart, not their shape."
    return f"This study does not show that {claim}."


def _addition(study: Study, regress: bool) -> list[str]:
    if (adjustment := study.adjustment) is None:
        return []
    alone, together = (shown(e.value, regress) for e in (adjustment.alone, adjustment.together))
    return [
        f"Without any tree, {listed(adjustment.names)} scored {alone}, and with the trees "
        f"{together}: the difference{'' if regress else ' in points'} is "
        f"{as_gain(adjustment.gain, regress)}."
    ]


def _test(study: Study, p: float | None) -> list[str]:
    if p is None:
        return ["The permutation test was switched off, and a firm answer needs it."]
    settings, within = study.settings, ""
    alike = [] if study.adjustment is None else study.adjustment.names
    if not isinstance(settings.folds, int):
        alike = [*alike, settings.folds[0]]
    if alike:
        within = f", among subjects alike in {listed(list(dict.fromkeys(alike)))},"
    times = round(p * (settings.permutations + 1)) - 1
    said = (
        f"Shuffled labels{within} did as well in {times} of {settings.permutations} tries "
        f"(p = {p_value(p)})."
    )
    if (study.least_p or 0) > ALPHA:
        said += (
            f" With so few ways to shuffle them, p could not fall below {p_value(study.least_p)}."
        )
    return [said]


def _second_factor(study: Study) -> list[str]:
    if study.settings.factor is None or study.measures is None:
        return []
    measures, factor = study.measures, study.settings.factor
    terms = measures.comparison.factor_tests
    if not terms.height or "interaction" not in terms["term"]:
        return [f"The interaction with '{factor}' could not be tested: too few subjects cross it."]
    return [
        f"Of {measures.n_tested} measures, {len(measures.found())} change with the label and "
        f"{len(measures.found('factor'))} with '{factor}'. In {len(measures.found('interaction'))}"
        f", the label's effect depends on '{factor}'."
    ]


def _design(study: Study, validation: Validation) -> str:
    structure, factor = validation.design.structure, study.settings.factor
    said = STRUCTURES[structure]
    if factor is not None and study.adjustment is not None:
        repeated = validation.design.repeats(study.adjustment.covariates[-1].values)
        if repeated and structure == "nested":
            kind = (
                "longitudinal" if study.settings.design == "longitudinal" else "repeated measures"
            )
            said = f"Design: {kind}. Each subject has one label."
        where = "within" if repeated else "between"
        said += f" The second factor, '{factor}', varies {where} subjects."
    if structure not in ("independent", "nested") and study.settings.design == "auto":
        said += (
            " If ids were only used again for other subjects, p still holds, and --design nested "
            "gives a stronger test."
        )
    return said


def _accuracy(study: Study, validation: Validation, method: str) -> str:
    regress, main = validation.design.regress, validation.scores[method].main
    unseen = "subjects" if study.has_subjects else "trees"
    value, low, high = (shown(v, regress) for v in (main.value, main.low, main.high))
    if regress:
        result = f"predicted the number with an R² of {value}"
        guess = "Always guessing the mean scores 0."
    else:
        cases = "subjects" if validation.pooled else "trees"
        result = f"named the right group for {value} of {cases}, averaged over the groups"
        guess = f"Guessing scores {shown(validation.chance, regress)}."
    return (
        f"On {unseen} that it had never seen, the method “{method}” {result} "
        f"(95% interval {low} to {high}). {guess}"
    )


def _against_size(validation: Validation, method: str) -> str:
    regress, gain = validation.design.regress, validation.scores[method].gain_over["size"]
    # Beating a baseline that fell below chance by bad luck proves nothing.
    better = gain.low > 0 and validation.scores[method].main.low > validation.chance
    relation = "better" if better else "worse" if gain.high < 0 else "not clearly better"
    return (
        f"Its score is {relation} than that of size alone, "
        f"{shown(validation.scores['size'].main.value, regress)}: the difference"
        f"{'' if regress else ' in points'} is {as_gain(gain, regress)}."
    )


def _unlabelled(study: Study) -> list[str]:
    survey = study.overview
    if survey.cluster is None or survey.silhouette is None:
        headline = "There are too few different trees to look for clusters."
    elif survey.silhouette < CLEAR_CLUSTERS:
        headline = "These trees form no clear clusters."
    else:
        headline = f"These trees fall into about {survey.cluster.max() + 1} clusters."
    return [
        headline,
        f"The {counted(len(study.rows), 'tree')} have no labels, so nothing was tested. "
        "To compare groups, put each in a folder of its own or give a sheet with a label column.",
        f"Found {counted(len(survey.outliers), 'outlier')} and "
        f"{counted(len(survey.duplicates), 'set')} of near-duplicates.",
    ]
