"""The commands that encode trees and make them up."""

from typing import Annotated

from typer import Option, Typer

from ramiform.cli import console
from ramiform.cli.options import (
    Compartment,
    CutRules,
    Jobs,
    Json,
    OutDir,
    Overwrite,
    Seed,
    Sources,
    reads,
)
from ramiform.wording import counted


def register(app: Typer) -> None:
    app.command()(encode)
    app.command()(simulate)


@reads("sources")
def encode(
    sources: Sources,
    as_given: Annotated[
        bool, Option("--as-given", help="Keep siblings in the file's order, not the canonical one.")
    ] = False,
    binary: Annotated[
        bool, Option("--binary", help="Split multi-way forks into series of bifurcations.")
    ] = False,
    extras: Annotated[
        bool, Option("--extras", help="Add the DFSE with backtracks and the classic Prüfer code.")
    ] = False,
    compartment: Compartment = None,
    cut: CutRules = None,
    json: Json = False,
    jobs: Jobs = None,
) -> None:
    """Print each tree's strings and ramification matrix."""
    from ramiform.tree.cuts import Cut
    from ramiform.workflows.encode import described, encode

    with console.running(jobs) as runner:
        records = encode(
            sources,
            as_given=as_given,
            binary=binary,
            extras=extras,
            cut=Cut.parse(compartment, cut),
            runner=runner,
        )
    if json:
        for record in records:
            console.print_json(record)
    else:
        for name, lines in described(records):
            print(f"{name.translate(console.ESCAPED)}: {lines}")
    console.finish(records.cohort.log)


@reads("like")
def simulate(
    out: OutDir,
    trees: Annotated[int, Option("--trees", "-n", metavar="N", help="How many to grow.")] = 20,
    matrix: Annotated[
        str | None,
        Option(
            metavar="ROWS",
            help="The R-matrix's rows from order 2, as '0.5,0.5; 0.4,0.25,0.35'. "
            "[default: an illustrative one]",
        ),
    ] = None,
    like: Annotated[
        str | None, Option(metavar="SOURCE", help="Take the R-matrix from these trees.")
    ] = None,
    order: Annotated[
        int | None, Option(metavar="S", help="The Strahler order. [default: 4, or the matrix's]")
    ] = None,
    subjects: Annotated[
        int | None,
        Option(metavar="N", help="Make a cohort of N subjects, in two groups that differ."),
    ] = None,
    save_as: Annotated[
        str,
        Option("--as", metavar="KIND", help="swc; or a picture of each: xray, dicom or mask."),
    ] = "swc",
    overwrite: Overwrite = False,
    seed: Seed = 0,
    jobs: Jobs = None,
) -> None:
    """Grow random ductal trees from a ramification matrix."""
    from ramiform.workflows.simulate import simulate_trees

    with console.running(jobs) as runner:
        sheet = simulate_trees(
            out,
            trees,
            matrix=matrix,
            like=like,
            order=order,
            subjects=subjects,
            save_as=save_as.lower(),
            overwrite=overwrite,
            seed=seed,
            runner=runner,
        )
    console.print_line(f"Wrote {counted(trees, 'simulated tree')}, listed in {sheet}.")
