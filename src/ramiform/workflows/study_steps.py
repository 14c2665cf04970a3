"""The steps of a study. Each takes the result so far, and adds its part."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ramiform.describe.measures.morphometry import measure_table
from ramiform.describe.methods import COSINE_METHODS
from ramiform.evaluate.adjustment import adjust
from ramiform.evaluate.confounds import Nuisance, column_nuisances, file_nuisances
from ramiform.evaluate.covariates import Covariate
from ramiform.evaluate.crossval import cross_validate, predict_second
from ramiform.evaluate.design import Design
from ramiform.evaluate.evidence import PermutationTest, gather_evidence
from ramiform.evaluate.measure_tests import compare_measures
from ramiform.evaluate.methods import (
    COVARIATE,
    Method,
)
from ramiform.evaluate.paper import draw_samples, run_protocol
from ramiform.evaluate.permutation import Relabellings
from ramiform.evaluate.significance import ALPHA, held_out_p_value
from ramiform.evaluate.study import PaperResults, Study
from ramiform.evaluate.validation import Validation, validate
from ramiform.evaluate.verdict import conclude
from ramiform.runner import Runner
from ramiform.tree.tree import Ints
from ramiform.workflows import study_plan as plan


def cross_validated(
    result: Study,
    design: Design,
    methods: Sequence[Method],
    copies: Ints,
    pool: Ints | None,
    covariates: Sequence[Covariate],
    runner: Runner,
) -> Study:
    """Add the scores, their tests, the confounds and the verdict. ``pool`` numbers the subjects."""
    settings, cases = result.settings, result.cohort.cases
    seed, main = settings.seed, methods[0]
    folds, names = plan.make_folds(cases, design, settings.folds, settings.repeats, seed)
    predictions = cross_validate(methods, design, folds, runner, seed)

    tested_folds = settings.folds if isinstance(settings.folds, int) else folds[0]
    test = PermutationTest(design, covariates, tested_folds, settings.permutations, seed)
    nuisances = _nuisances(result, design, covariates)
    evidence = gather_evidence(methods, test, nuisances, runner)
    validation = validate(
        design,
        names,
        predictions,
        evidence.p_values,
        subjects=pool,
        positive=settings.positive,
        seed=seed,
    )
    adjustment = None
    if covariates:
        adjustment = adjust(main, methods[-1].name, covariates, validation, runner, seed)
    pose_explains = False
    if main.name == "auto" and settings.permutations:
        shape = result.descriptions.method("shape", regress=design.regress)
        pose_explains = test.p_values(shape, [test.null()], runner)[0] > ALPHA
    return replace(
        result,
        validation=validation,
        confounds=evidence.confounds,
        cautions=[
            *plan.scale_notes(result.names(design), nuisances),
            *plan.cautions(cases, design, copies, folds),
        ],
        adjustment=adjustment,
        least_p=evidence.least_p,
        conclusion=conclude(
            validation, main.name, adjustment, evidence.confounds, pose_explains=pose_explains
        ),
    )


def _nuisances(result: Study, design: Design, covariates: Sequence[Covariate]) -> list[Nuisance]:
    used = result.cohort.subset(design.rows)
    named = [covariate.name for covariate in covariates]
    return [*file_nuisances(used.trees, used.cases), *column_nuisances(used.cases, named)]


def measured(
    result: Study, design: Design, covariates: Sequence[Covariate], runner: Runner
) -> Study:
    """Add each tree's measures, and their tests."""
    factor = plan.factor_among(covariates, result.settings.factor)
    tests = compare_measures(
        measure_table(result.cohort.subset(design.rows).trees, runner=runner.local()),
        design.labels,
        plan.subject_names(result.cohort.cases, design),
        covariates=[covariate for covariate in covariates if covariate is not factor],
        factor=factor,
        mixed_scales=any(confound.kind == "scale" for confound in result.confounds),
        pose=result.settings.methods[0] == "auto",
    )
    return replace(result, measures=tests)


def tested_on_second(
    result: Study,
    design: Design,
    second: Design,
    methods: Sequence[Method],
    pool: Ints | None,
    covariates: Sequence[Covariate],
    runner: Runner,
) -> Study:
    """Add the test on a second cohort. ``covariates`` are those of both cohorts' trees."""
    settings = result.settings
    predictions = predict_second(methods, design, second.rows, runner, settings.seed)
    rng = np.random.default_rng([settings.seed, 2])
    own = [covariate.take(second.rows) for covariate in covariates]
    adjusted, plain = (
        Relabellings.draw(second.y, second.groups, settings.permutations, rng, others)
        for others in (own, [])
    )
    p_values = {
        name: held_out_p_value(values, plain if name.startswith(COVARIATE) else adjusted)
        for name, values in predictions.items()
        if settings.permutations
    }
    tested: Validation = validate(
        second,
        [["test"] * len(second.y)],
        predictions,
        p_values,
        subjects=pool,
        positive=settings.positive,
        seed=settings.seed,
    )
    notes = plan.set_aside_notes(result.cohort.cases, second, " of the second cohort")
    notes += [
        f"The second cohort has no values of {covariate.name!r}, so its p is not adjusted for that."
        for covariate in own
        if covariate.missing.all()
    ]
    return replace(result, second=tested, cautions=[*result.cautions, *notes])


def paper_results(result: Study, design: Design, runner: Runner) -> PaperResults:
    """Run the experiment of the 2009 paper."""
    positive = result.settings.positive
    if positive is None and len(design.classes) == 2:
        positive = design.classes[int(np.bincount(design.y).argmin())]  # as findings were rarer
    samples = draw_samples(design.y, design.groups, np.random.default_rng(result.settings.seed))
    descriptions = {name: result.descriptions.vectors(name) for name in COSINE_METHODS}
    code = None if positive is None else design.classes.index(positive)
    scores = run_protocol(descriptions, design.rows, design.y, samples, code, runner)
    return PaperResults(scores, len(samples), len(samples[0].trees), positive)
