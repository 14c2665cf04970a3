"""The whole pipeline on simulated galactograms: image, mask, tree, study, report."""

from dataclasses import replace
from pathlib import Path

from ramiform.evaluate.study import Study
from ramiform.report.study import write_study
from ramiform.report.study_folder import MAIN_FILES, study_folder
from ramiform.runner import Runner
from ramiform.simulate.cohorts import GROUPS
from ramiform.workflows.simulate import simulate_trees
from ramiform.workflows.study import study
from ramiform.workflows.trace.batch import trace_images

PERMUTATIONS = 199
SIMULATED = (
    "These data are simulated, and nothing here is a clinical finding. The group “findings” was "
    "grown with more single twigs and slightly wider ducts, and made older."
)


def demo(
    out: str | Path, *, overwrite: bool = False, seed: int = 0, runner: Runner | None = None
) -> Study:
    """Simulate 54 X-rays of 31 subjects into ``out``, trace them, and study the traced trees.

    Parameters
    ----------
    out
        The folder for the images, the trees and the report.
    overwrite, seed, runner
        As for :func:`study`.

    Returns
    -------
    Study
        The study of the traced trees.
    """
    out = Path(out)
    output = study_folder(out, overwrite=overwrite)
    output.check(MAIN_FILES)
    sheet = simulate_trees(
        out / "images",
        54,
        subjects=31,
        save_as="xray",
        overwrite=overwrite,
        seed=seed,
        runner=runner,
    )
    traced = trace_images(sheet, out / "trees", runner=runner)
    result = study(
        traced.sheet,
        positive=GROUPS[-1].label,
        covariates=["age"],
        permutations=PERMUTATIONS,
        name="simulated galactograms",
        seed=seed,
        runner=runner,
    )
    result = replace(result, cautions=[SIMULATED, *result.cautions])
    write_study(result, output, runner)
    return result
