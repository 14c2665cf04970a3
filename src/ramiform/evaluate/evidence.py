"""Test a study's methods, and check whether anything but anatomy could explain the result."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ramiform.describe.methods import LENGTH_METHODS
from ramiform.evaluate.confounds import Confound, Nuisance, find_confound
from ramiform.evaluate.covariates import Covariate
from ramiform.evaluate.design import Design
from ramiform.evaluate.methods import COVARIATE, Method
from ramiform.evaluate.permutation import Relabellings
from ramiform.evaluate.significance import ALPHA, blind_folds, permutation_p_values
from ramiform.runner import Runner
from ramiform.tree.tree import Bools, Ints

CONFOUND_PERMUTATIONS = 199
MIN_KNOWN = 8  # subjects; with fewer, p cannot reach 0.05


@dataclass(frozen=True, eq=False)
class PermutationTest:
    """How a study's labels are permuted, and on which folds.

    covariates: of the design's trees.
    folds: a number of random folds, or each tree's fold if the user gave them.
    """

    design: Design
    covariates: Sequence[Covariate]
    folds: int | Ints
    permutations: int
    seed: int

    def null(self, covariates: Sequence[Covariate] | None = None) -> Relabellings:
        """Return the relabellings that respect the study's covariates, or else these."""
        return Relabellings.draw(
            self.design.y,
            self.design.groups,
            self.permutations,
            np.random.default_rng([self.seed, 1]),
            self.covariates if covariates is None else covariates,
            None if isinstance(self.folds, int) else self.folds,
        )

    def without(self, drop: Bools) -> "PermutationTest":
        """Return the same test on fewer trees."""
        kept = np.flatnonzero(~drop)
        return replace(
            self,
            design=self.design.without(drop, "not tested"),
            covariates=[covariate.take(kept) for covariate in self.covariates],
            folds=self.folds if isinstance(self.folds, int) else self.folds[kept],
        )

    def screen(self) -> Relabellings:
        """Return the relabellings that tell whether a nuisance follows the label."""
        # Folds play no part here: a site follows the label even if the folds are the sites.
        return replace(self, folds=0, permutations=CONFOUND_PERMUTATIONS).null()

    def p_values(
        self, method: Method, nulls: Sequence[Relabellings], runner: Runner
    ) -> list[float]:
        """Return the method's p under each of ``nulls``."""
        if isinstance(self.folds, int):
            folds = blind_folds(self.design, self.folds, self.seed)
        else:
            folds = self.folds[None]
        return permutation_p_values(method, self.design, folds, nulls, runner, self.seed)


@dataclass(frozen=True, eq=False)
class StudyEvidence:
    """Each method's p; the nuisances that follow the label; the least p that the design allows."""

    p_values: dict[str, float]
    confounds: list[Confound]
    least_p: float | None


def gather_evidence(
    methods: Sequence[Method], test: PermutationTest, nuisances: Sequence[Nuisance], runner: Runner
) -> StudyEvidence:
    """Test every method, and the first once more with each confound among the covariates."""
    screen = test.screen()
    found = [
        (each, find_confound(each, test.design, screen) or _confound_where_known(test, each))
        for each in nuisances
    ]
    following = [nuisance for nuisance, confound in found if confound is not None]
    confounds = [confound for _, confound in found if confound is not None]
    suspects = {
        place: test.null([*test.covariates, nuisance.covariate])
        for place, nuisance in enumerate(following)
        if _could_mislead(nuisance, methods[0].name)
    }
    explains = {place: bool(null.inseparable().all()) for place, null in suspects.items()}

    p_values, least_p = {}, None
    if test.permutations:
        null = test.null()
        least_p = null.least_p()
        for method in runner.track(methods, "Permuting labels"):
            # Under its own adjustment, a covariate's baseline would have nothing left to test.
            own = test.null([]) if method.name.startswith(COVARIATE) else null
            further = suspects if method is methods[0] else {}
            p_values[method.name], *adjusted = test.p_values(
                method, [own, *further.values()], runner
            )
            for place, p in zip(further, adjusted, strict=True):
                explains[place] |= p > ALPHA or _lost_where_known(
                    method, test, following[place], runner
                )
    confounds = [replace(c, explains=explains.get(i, False)) for i, c in enumerate(confounds)]
    return StudyEvidence(p_values, confounds, least_p)


def _known_part(
    test: PermutationTest, nuisance: Nuisance
) -> tuple[PermutationTest, Nuisance] | None:
    """Return both without the trees whose cell is empty; None if none is, or too few are left."""
    missing = nuisance.covariate.missing
    if not missing.any():
        return None
    fewer = test.without(missing)
    if fewer.design.n_groups < MIN_KNOWN or np.ptp(fewer.design.y) == 0:
        return None
    return fewer, replace(nuisance, covariate=nuisance.covariate.take(np.flatnonzero(~missing)))


def _confound_where_known(test: PermutationTest, nuisance: Nuisance) -> Confound | None:
    """Look for a link to the label that the empty cells dilute."""
    if (part := _known_part(test, nuisance)) is None:
        return None
    fewer, known = part
    return find_confound(known, fewer.design, fewer.screen())


def _lost_where_known(
    method: Method, test: PermutationTest, nuisance: Nuisance, runner: Runner
) -> bool:
    """Say whether a column with empty cells explains the finding in the trees that have a value.

    The other trees cannot be adjusted, so they alone would keep a false finding alive.
    """
    if (part := _known_part(test, nuisance)) is None:
        return False
    fewer, known = part
    if not isinstance(fewer.folds, int) and np.ptp(fewer.folds) == 0:
        return False
    null = fewer.null([*fewer.covariates, known.covariate])
    return fewer.p_values(method, [null], runner)[0] > ALPHA


def _could_mislead(nuisance: Nuisance, method: str) -> bool:
    """Say whether a finding of the method must survive an adjustment for the nuisance."""
    if nuisance.kind == "scale" or nuisance.covariate.name == "unit":
        return method in LENGTH_METHODS
    # A tracer's confidence, or the size of a cropped image, may well be a result of the anatomy.
    return bool(nuisance.covariate.levels) or nuisance.covariate.name.startswith("pixel")
