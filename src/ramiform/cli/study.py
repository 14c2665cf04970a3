"""The commands that run a study."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option, Typer

from ramiform.cli import console
from ramiform.cli.options import (
    Compartment,
    CutRules,
    IncludeDoubtful,
    Jobs,
    Label,
    OutDir,
    Overwrite,
    Scheduler,
    Seed,
    Source,
    Subject,
    reads,
)

if TYPE_CHECKING:
    from ramiform.evaluate.study import Study

METHODS_HELP = (
    "Repeat for several; the first gives the answer. One of shape, auto, topology, prufer, dfse, "
    "rmatrix, rmatrix-bayes, prufer-position, dfse-position and size, which is always shown. "
    "[default: all but the two by position]"
)


def register(app: Typer) -> None:
    app.command()(demo)
    app.command()(study)


def demo(
    out: OutDir = Path("ramiform-demo"),
    overwrite: Overwrite = False,
    seed: Seed = 0,
    jobs: Jobs = None,
) -> None:
    """Run the whole pipeline on simulated galactograms."""
    console.warn("These data are simulated: nothing in this demo is a clinical finding.")
    with console.running(jobs) as runner:
        from ramiform.workflows.demo import demo

        result = demo(out, overwrite=overwrite, seed=seed, runner=runner)
    _show(result, out)


@reads("source", "test")
def study(
    source: Source,
    out: OutDir,
    method: Annotated[list[str] | None, Option(metavar="M", help=METHODS_HELP)] = None,
    label: Label = None,
    subject: Subject = None,
    positive: Annotated[
        str | None, Option(metavar="CLASS", help="Report sensitivity and specificity for it.")
    ] = None,
    covariate: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="Adjust every test for this column. Repeatable."),
    ] = None,
    factor: Annotated[
        str | None,
        Option(
            metavar="COLUMN", help="A second factor, such as a stage: also test the interaction."
        ),
    ] = None,
    design: Annotated[
        str,
        Option(
            metavar="auto|nested|paired|longitudinal",
            help="'nested' if an id in two groups means two subjects; the last two if one.",
        ),
    ] = "auto",
    compartment: Compartment = None,
    cut: CutRules = None,
    test: Annotated[
        str | None, Option(metavar="SOURCE", help="Also validate on this second cohort.")
    ] = None,
    folds: Annotated[
        str, Option(metavar="N|COLUMN,...", help="The number of folds, or columns that hold them.")
    ] = "5",
    repeats: Annotated[
        int | None, Option(metavar="N", help="Random splits. [default: 3; 1 over 1,000 trees]")
    ] = None,
    permutations: Annotated[
        int | None,
        Option(metavar="N", help="Shuffles for p-values. [default: 999; 199 over 1,000 trees]"),
    ] = None,
    k: Annotated[
        int | None,
        Option(
            "-k", min=1, max=1000, metavar="K", help="Neighbours. [default: chosen in training]"
        ),
    ] = None,
    protocol: Annotated[
        str, Option(metavar="default|paper", help="'paper' adds the 2009 paper's experiment.")
    ] = "default",
    task: Annotated[
        str, Option(metavar="auto|classify|regress", help="Whether labels are classes or numbers.")
    ] = "auto",
    per_subject: Annotated[
        bool, Option("--per-subject", help="Pool a subject's trees of one label.")
    ] = False,
    keep_rare: Annotated[
        bool, Option("--keep-rare", help="Keep classes that have only one subject.")
    ] = False,
    include_doubtful: IncludeDoubtful = False,
    overwrite: Overwrite = False,
    seed: Seed = 0,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Find out whether groups of trees can be told apart."""
    from ramiform.tree.cuts import Cut
    from ramiform.workflows.study import study

    choices: dict[str, Any] = {
        "protocol": protocol.lower(),
        "task": task.lower(),
        "design": design.lower(),
    }
    with console.running(jobs, scheduler) as runner:
        result = study(
            source,
            out,
            methods=method,
            label=label,
            subject=subject,
            positive=positive,
            covariates=covariate or (),
            factor=factor,
            cut=Cut.parse(compartment, cut),
            test=test,
            folds=folds,
            repeats=repeats,
            permutations=permutations,
            k=k,
            per_subject=per_subject,
            keep_rare=keep_rare,
            include_doubtful=include_doubtful,
            overwrite=overwrite,
            seed=seed,
            runner=runner,
            **choices,
        )
    _show(result, out)


def _show(result: "Study", out: Path) -> None:
    from ramiform.report.cautions import warnings
    from ramiform.report.page import p_value
    from ramiform.report.verdict import answer, with_interval

    console.print_line("\n".join(answer(result)) + "\n")
    if result.validation is not None:
        regress = result.validation.design.regress
        console.print_table(
            ["method", f"{'R²' if regress else 'balanced accuracy'} (95% interval)", "p"],
            [
                (name, with_interval(score.main, regress), p_value(score.p_value))
                for name, score in result.scores.items()
            ],
        )
        console.print_line("")
    console.print_line(f"The report is {out / 'report.html'}")
    console.finish(result.cohort.log, [*result.cohort.notes, *warnings(result)])
