"""The commands ``measure`` and ``compare``."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option, Typer

from ramiform.cli import options
from ramiform.cli.console import finish, print_json, print_line, print_table, running
from ramiform.cli.options import reads
from ramiform.errors import UsageError

TREE_HELP = "A tree file or an image. FILE#2 is the second tree of a file that holds several."


def register(app: Typer) -> None:
    app.command()(measure)
    app.command()(compare)


@reads("source")
def measure(
    source: Annotated[str | None, Argument(metavar="SOURCE", help=options.SOURCE_HELP)] = None,
    out: Annotated[
        Path | None,
        Option("--out", "-o", metavar="TABLE", help="A .csv, .tsv, .xlsx or .parquet file."),
    ] = None,
    per: Annotated[
        Literal["tree", "branch", "point"], Option(help="What each row describes.")
    ] = "tree",
    by: Annotated[
        list[str] | None,
        Option(
            metavar="COLUMN",
            help="Sum up each group of a column; for branches, also generation or strahler.",
        ),
    ] = None,
    sholl_step: Annotated[
        float | None,
        Option(metavar="RADIUS", help="Add Sholl crossings at its multiples, in the trees' unit."),
    ] = None,
    disc_radius: Annotated[
        str | None,
        Option(metavar="RADIUS|COLUMN", help="Add rings around a root disc, in the trees' unit."),
    ] = None,
    plot: Annotated[
        Path | None,
        Option(
            metavar="FILE", help="Draw the generations, orders or Sholl curves: SVG, PNG or PDF."
        ),
    ] = None,
    compartment: options.Compartment = None,
    cut: options.CutRules = None,
    columns: Annotated[
        bool, Option("--columns", help="Print each column's unit and definition, and exit.")
    ] = False,
    label: options.Label = None,
    subject: options.Subject = None,
    overwrite: options.Overwrite = False,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Write a table of measures per tree, branch or point.

    Counts, lengths, calibre, angles, tortuosity, asymmetry, Strahler ratios, Sholl crossings,
    fractal dimension and density, beside the sheet's own columns. What a file cannot give is
    left empty.
    """
    if columns:
        from ramiform.describe.measures.catalogue import CATALOGUE

        rows = [(entry.name, entry.unit, entry.definition) for entry in CATALOGUE[per]]
        print_table(["column", "unit", "definition"], rows)
        return
    if source is None or out is None:
        raise UsageError("Name the trees and the table, as in `ramiform measure DIR -o table.csv`.")

    from ramiform.tree.cuts import Cut
    from ramiform.wording import counted
    from ramiform.workflows.measure import write_measures

    with running(jobs, scheduler) as runner:
        cohort = write_measures(
            source,
            out,
            per=per,
            by=by or (),
            sholl_step=sholl_step,
            disc_radius=disc_radius,
            plot=plot,
            cut=Cut.parse(compartment, cut),
            label=label,
            subject=subject,
            overwrite=overwrite,
            runner=runner,
        )
    if len(cohort):
        print_line(f"Wrote the measures of {counted(len(cohort), 'tree')} to {out}.")
    finish(cohort.log, cohort.notes)


@reads("a", "b")
def compare(
    a: Annotated[str, Argument(metavar="A", help=TREE_HELP)],
    b: Annotated[str, Argument(metavar="B", help="The other tree.")],
    out: Annotated[
        Path | None,
        Option("--out", "-o", metavar="PAGE", help="Draw the trees side by side in an .html file."),
    ] = None,
    cost: Annotated[
        Literal["auto", "shape", "position", "topology"],
        Option(
            help="Match by shape (B is fitted onto A), by position as given, or by topology. "
            "auto is shape if both trees have coordinates."
        ),
    ] = "auto",
    compartment: options.Compartment = None,
    cut: options.CutRules = None,
    json: options.Json = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Show which branches of two trees match and which differ."""
    from ramiform.tree.cuts import Cut
    from ramiform.workflows.compare import compare_trees

    comparison = compare_trees(
        a, b, cost=cost, cut=Cut.parse(compartment, cut), out=out, overwrite=overwrite
    )
    result = comparison.summary
    if json:
        print_json(result)
    else:
        mirrored = ", with B mirrored" if result["mirrored"] else ""
        print_line(
            f"Similarity {result['similarity']:.3f} by {result['cost']}{mirrored} (1 is equal)."
        )
        print_table(
            ["", "branches", "matched", "divided", "unmatched", "file"],
            (
                [
                    letter.upper(), side["n_branches"], len(result["pairs"]),
                    len(side["divided"]), len(side["unmatched"]), side["file"],
                ]
                for letter in "ab"
                for side in [result[letter]]
            ),
        )  # fmt: skip
        if result["cost"] != "topology":
            print_line(f"Edit distance by {result['cost']}: {result['distance']:.2f}")
        print_line(f"Edit distance by topology: {result['edit_distance']}")
        print_line(f"Wang and Marron's distance: {result['position_distance']}")
        if out is not None:
            print_line(f"Wrote {out}.")
    finish(comparison.log)
