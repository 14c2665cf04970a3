"""The command ``agree``."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from ramiform.cli import options
from ramiform.cli.console import finish, print_json, print_line, print_table, running


def register(app: Typer) -> None:
    app.command()(agree)


@options.reads("sources")
def agree(
    sources: Annotated[
        list[str], Argument(metavar="A B...", help="A source for each rater, or one sheet of all.")
    ],
    out: Annotated[
        Path | None, Option("--out", "-o", metavar="DIR", help="The folder for the report.")
    ] = None,
    rater: Annotated[
        str | None, Option(metavar="COLUMN", help="With one sheet: whose tracing each row is.")
    ] = None,
    case: Annotated[
        str | None, Option(metavar="COLUMN", help="Which case each row is. [default: by file name]")
    ] = None,
    compartment: options.Compartment = None,
    cut: options.CutRules = None,
    json: options.Json = False,
    overwrite: options.Overwrite = False,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Find out how well tracings of the same cases agree.

    Gives each measure's ICC with its interval, Bland-Altman plots, and the branches that match.
    """
    from ramiform.report.agreement import answer, summary, warnings
    from ramiform.tree.cuts import Cut
    from ramiform.workflows.agree import agree

    with running(jobs, scheduler) as runner:
        result = agree(
            *sources,
            out=out,
            rater=rater,
            case=case,
            cut=Cut.parse(compartment, cut),
            overwrite=overwrite,
            runner=runner,
        )
    if json:
        print_json(summary(result))
    else:
        print_line("\n".join(answer(result)))
        if result.measures.height:
            print_line("")
            rows = result.measures.select("measure", "icc", "icc_low", "icc_high").iter_rows()
            print_table(
                ["measure", "ICC", "low", "high"],
                ([name, *("–" if v is None else f"{v:.2f}" for v in rest)] for name, *rest in rows),
            )
        if out is not None:
            print_line(f"\nThe report is {out / 'report.html'}")
    finish(result.cohort.log, [*result.cohort.notes, *warnings(result)])
