"""False positives and power of a study under each design, on simulated cohorts.

Each study runs the product's own permutation test with the default method, and its test of the
mean radius. Cross-validated scores and the report are left out, since p does not depend on them.

    python -m benchmarks.designs [null | power | time] [STUDIES] [DESIGN...]
"""

import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache
from tempfile import TemporaryDirectory

import numpy as np
from scipy.special import expit, stdtr

from ramiform import cohort_of, study
from ramiform.describe.methods import DEFAULT_METHOD
from ramiform.evaluate.covariates import covariates_of
from ramiform.evaluate.design import Design
from ramiform.evaluate.evidence import PermutationTest
from ramiform.evaluate.folds import codes_of
from ramiform.evaluate.groups import compare_groups
from ramiform.evaluate.methods import Descriptions
from ramiform.runner import Runner
from ramiform.simulate.growth import grow_tree
from ramiform.tree.tree import Tree

POOL = 300
PERMUTATIONS = 99  # p is then at most 0.05 with a chance of exactly 5%
SUBJECT_SD, TREE_SD = 0.08, 0.05  # of the logarithm of a tree's radii, and of its lengths
SITE = np.log(1.25)


@dataclass(frozen=True)
class Cohort:
    """Each tree's label, subject id, and the logarithm of what its radii are multiplied by.

    source: trees that share one are alike, whatever the ids say. By default, the subjects.
    """

    y: np.ndarray
    subject: np.ndarray
    shift: np.ndarray | float = 0.0
    covariates: dict[str, np.ndarray] = field(default_factory=dict)
    factor: np.ndarray | None = None
    source: np.ndarray | None = None
    folds: np.ndarray | None = None


def site(rng: np.random.Generator) -> Cohort:
    """40 subjects; the label follows the site in 80%, and one site's radii are a quarter more."""
    where = np.arange(40) // 20
    y = np.where(np.arange(40) % 5, where, 1 - where)
    return Cohort(y, np.arange(40), SITE * where, {"site": where})


def site_folds(rng: np.random.Generator) -> Cohort:
    """The same, with the sites as folds."""
    cohort = site(rng)
    return replace(cohort, folds=cohort.covariates["site"])


def age(rng: np.random.Generator) -> Cohort:
    """40 subjects; the label follows age, and radii rise with age along an S-curve."""
    years = rng.uniform(20, 80, 40)
    y = np.argsort(np.argsort(years + rng.normal(0, 20, 40))) // 20
    return Cohort(y, np.arange(40), 0.4 * expit((years - 50) / 10), {"age": years})


def number(rng: np.random.Generator) -> Cohort:
    """40 subjects; a numeric label and the radii both follow site and age."""
    years, where = rng.uniform(20, 80, 40), np.arange(40) % 2
    y = years / 20 + where + rng.normal(size=40)
    return Cohort(y, np.arange(40), years / 200 + SITE * where, {"age": years, "site": where})


def nested(rng: np.random.Generator) -> Cohort:
    """12 subjects of one to six trees each."""
    subject = np.repeat(np.arange(12), 1 + np.arange(12) // 2)
    return Cohort(subject % 2, subject)


def paired(rng: np.random.Generator) -> Cohort:
    """10 subjects with two trees in each group; each subject responds in its own way."""
    subject, y = np.arange(40) // 4, np.arange(40) // 2 % 2
    return Cohort(y, subject, rng.normal(0, SUBJECT_SD, 20)[np.arange(40) // 2])


def reused_ids(rng: np.random.Generator) -> Cohort:
    """16 mice of three trees, numbered 1 to 8 in each of two groups."""
    mouse = np.arange(48) // 3
    return Cohort(mouse // 8, mouse % 8, source=mouse)


def longitudinal(rng: np.random.Generator) -> Cohort:
    """The label is the age at three visits of 14 subjects, who each drift in their own way."""
    subject, visit = np.divmod(np.arange(42), 3)
    y = rng.uniform(20, 40, 14)[subject] + 4 * visit
    return Cohort(y, subject, rng.normal(0, 0.05, 14)[subject] * (visit - 1))


def two_factors(rng: np.random.Generator) -> Cohort:
    """Genotype by stage, with 12, 6, 6 and 12 subjects; the stage alone has an effect."""
    cell = np.repeat(np.arange(4), [12, 6, 6, 12])
    return Cohort(cell % 2, np.arange(36), SITE * (cell // 2), factor=cell // 2)


def visits(rng: np.random.Generator) -> Cohort:
    """Two groups of 8 at three visits, a tenth of them missed; each subject has its own slope."""
    subject, visit = np.divmod(np.sort(rng.permutation(48)[5:]), 3)
    slopes = rng.normal(0.1, 0.05, 16)
    return Cohort(subject % 2, subject, slopes[subject] * visit, factor=visit)


DESIGNS: dict[str, Callable[[np.random.Generator], Cohort]] = {
    design.__name__: design
    for design in (
        *(site, site_folds, age, number, nested),
        *(paired, reused_ids, longitudinal, two_factors, visits),
    )
}


@cache
def pool() -> list[Tree]:
    rng = np.random.default_rng(0)
    return [grow_tree(rng, order=3, nodes=(16, 30)) for _ in range(POOL)]


def draw_trees(rng: np.random.Generator, cohort: Cohort) -> list[Tree]:
    """Give each tree its own branching, and a calibre and size that resemble its subject's."""
    source = cohort.subject if cohort.source is None else cohort.source
    shape = (2, len(source))
    scale, calibre = rng.normal(0, SUBJECT_SD, shape)[:, source % shape[1]] + rng.normal(
        0, TREE_SD, shape
    )
    trees = (pool()[i] for i in rng.choice(POOL, len(source), replace=False))
    return [
        replace(tree, xyz=tree.xyz * np.exp(size), radius=tree.radius * np.exp(thickness))
        for tree, size, thickness in zip(trees, scale, calibre + cohort.shift, strict=True)
    ]


def study_p(cohort: Cohort, trees: list[Tree], seed: int) -> float:
    numeric = cohort.y.dtype.kind == "f"
    rows, subjects = np.arange(len(trees)), codes_of(cohort.subject.tolist())
    design = Design(rows, cohort.y, subjects, () if numeric else ("a", "b"))
    factor = {} if cohort.factor is None else {"factor": cohort.factor}
    covariates = covariates_of(cohort.covariates | factor, len(trees))
    folds = 5 if cohort.folds is None else cohort.folds
    test, runner = PermutationTest(design, covariates, folds, PERMUTATIONS, seed), Runner(jobs=1)
    method = Descriptions(trees, runner).method(DEFAULT_METHOD, regress=numeric)
    return test.p_values(method, [test.null()], runner)[0]


def mean_radii(trees: list[Tree]) -> np.ndarray:
    return np.array([np.average(tree.radius, weights=tree.edge_lengths()) for tree in trees])


def measure_p(cohort: Cohort, radii: np.ndarray) -> tuple[float, float]:
    """Return the p of the label's effect on the mean radius, and the least of an interaction."""
    target = cohort.y if cohort.y.dtype.kind == "f" else np.array(["a", "b"])[cohort.y]
    result = compare_groups(
        {"radius": radii},
        target,
        cohort.subject,
        covariates=cohort.covariates,
        factor=cohort.factor,
    )
    if cohort.factor is None:
        return result.tests["p"][0], np.nan
    return result.tests["p"][0], result.factor_tests.filter(term="interaction")["p_holm"].min()


def oracle_p(cohort: Cohort, radii: np.ndarray, nuisance: np.ndarray) -> float:
    """Least squares on the logarithm, which is told the true form of the covariates' effect."""
    X = np.column_stack([cohort.y, np.ones(len(radii)), nuisance, *cohort.covariates.values()])
    solver, df = np.linalg.pinv(X), len(X) - np.linalg.matrix_rank(X)
    slopes = solver @ np.log(radii)
    error = np.sqrt(((np.log(radii) - X @ slopes) ** 2).sum() / df * (solver[0] @ solver[0]))
    return 2 * stdtr(df, -abs(slopes[0]) / error)


def false_positives(name: str, studies: int, *, words: bool = True) -> np.ndarray:
    """Return the share of p at most 0.05: of the study, of the radius, and of the interaction."""
    rng, p = np.random.default_rng([1, *name.encode()]), []
    for seed in range(studies):
        cohort = DESIGNS[name](rng)
        trees = draw_trees(rng, cohort)
        whole = study_p(cohort, trees, seed) if words else np.nan
        p.append([whole, *measure_p(cohort, mean_radii(trees))])
    return np.where(np.isnan(p[0]), np.nan, np.mean(np.array(p) <= 0.05, axis=0))


def power(name: str, studies: int, effect: float, *, words: bool = True) -> np.ndarray:
    """Return how often a planted change of radii is found: by the study, the test, the oracle."""
    rng, p = np.random.default_rng([2, *name.encode()]), []
    for seed in range(studies):
        plain = DESIGNS[name](rng)
        cohort = replace(plain, shift=plain.shift + effect * plain.y / (2 * plain.y.std()))
        trees = draw_trees(rng, cohort)
        radii = mean_radii(trees)
        whole = study_p(cohort, trees, seed) if words and seed < studies // 4 else np.nan
        p.append([whole, measure_p(cohort, radii)[0], oracle_p(cohort, radii, plain.shift)])
    return np.ma.masked_invalid(np.where(np.isnan(p), np.nan, np.array(p) <= 0.05)).mean(axis=0)


def covariate_cost(n: int, methods: list[str] | None) -> float:
    """Return the CPU time of a study and its report with site and age, over that without."""
    rng = np.random.default_rng(0)
    trees = [grow_tree(rng, nodes=(44, 100)) for _ in range(n)]
    cohort = cohort_of(trees, np.arange(n) // 2 % 2, np.arange(n) // 2)
    columns = ({"place": "abc"[i % 3], "age": str(rng.integers(20, 80))} for i in range(n))
    cases = [replace(case, columns=own) for case, own in zip(cohort.cases, columns, strict=True)]
    seconds = []
    for covariates in ([], ["place", "age"]) * 2:
        with TemporaryDirectory() as out:
            start, source = time.process_time(), replace(cohort, cases=cases)
            study(source, out, methods=methods, covariates=covariates, runner=Runner(jobs=1))
            seconds.append(time.process_time() - start)
    return min(seconds[1::2]) / min(seconds[::2])


def main(what: str = "all", studies: str = "400", *names: str) -> None:
    if what in ("all", "null"):
        print(f"% of {studies} null studies with p <= 0.05: study, mean radius, interaction")
        for name in names or DESIGNS:
            rates = false_positives(name, int(studies))
            print(f"{name:14}", *(f"{100 * rate:5.1f}" for rate in rates), flush=True)
    if what in ("all", "power"):
        print(f"% of {studies} planted effects found: study (a quarter), mean radius, regression")
        for name in names or ("site", "age", "number", "two_factors"):
            for effect in (0.1, 0.2):
                rates = power(name, int(studies), effect)
                print(f"{name:14}{effect:4}", *(f"{100 * r:5.1f}" for r in rates), flush=True)
    if what in ("all", "time"):
        for n, methods in ((60, None), (60, ["shape"]), (200, None)):
            ratio = covariate_cost(n, methods)
            print(
                f"{n} trees, {methods or 'default methods'}: {ratio:.2f} times as long", flush=True
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
