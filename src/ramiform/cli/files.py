"""The commands about files: check and convert."""

from pathlib import Path
from typing import Annotated, Any

import typer

from ramiform.cli import console
from ramiform.cli.options import (
    Compartment,
    CutRules,
    Jobs,
    Label,
    Overwrite,
    Sources,
    Subject,
    reads,
)


def register(app: typer.Typer) -> None:
    app.command()(check)
    app.command()(convert)


@reads("sources")
def check(
    sources: Sources,
    label: Label = None,
    subject: Subject = None,
    problems: Annotated[
        bool, typer.Option("--problems", help="List only repaired and refused inputs.")
    ] = False,
    json: Annotated[bool, typer.Option("--json", help="Print a JSON line for each input.")] = False,
    compartment: Compartment = None,
    cut: CutRules = None,
    jobs: Jobs = None,
) -> None:
    """Show how each input is read, repaired or refused."""
    from ramiform.tree.cuts import Cut
    from ramiform.wording import counted
    from ramiform.workflows.check import check_inputs

    with console.running(jobs) as runner:
        report = check_inputs(
            sources, label=label, subject=subject, cut=Cut.parse(compartment, cut), runner=runner
        )
    for note in report.notes:
        console.warn(note)
    rows = [row for row in report.inputs if not problems or row["status"] != "read"]
    total = report.total
    if json:
        for row in rows:
            console.print_json(row)
    else:
        labelled = any(row["label"] is not None for row in report.labels)
        _print_inputs(rows, labelled)
        if labelled or total["joined_length"] or total["omitted_length"]:
            _print_labels(report.labels)
        for name in report.skipped:
            console.print_line(f"Skipped, as not an input: {name}")
        for name, reason in report.excluded.items():
            console.print_line(f"Excluded in the workbench: {name} ({reason or 'no reason given'})")
        console.print_line(
            f"{counted(total['inputs'], 'input')}: {total['read']:,} read, "
            f"{total['repaired']:,} repaired, {total['refused']:,} refused; "
            f"{counted(total['n_trees'], 'tree')}."
        )
    if total["refused"]:
        raise typer.Exit(1)


def _print_inputs(rows: list[dict[str, Any]], labelled: bool) -> None:
    if rows:
        keys = ["file", *["label"] * labelled, "status", "n_trees", "detail"]
        cells = (["(none)" if row[key] is None else row[key] for key in keys] for row in rows)
        console.print_table([key.removeprefix("n_") for key in keys], cells)
        console.print_line("")


def _print_labels(rows: list[dict[str, Any]]) -> None:
    counts = ("inputs", "read", "repaired", "refused")

    def length(row: dict[str, Any], key: str) -> str:
        share = row[key] / ((row["length"] + row["omitted_length"]) or 1)
        return f"{row[key]:,.1f} ({share:.1%})" if row[key] else "0"

    console.print_table(
        ["label", *counts, "length", "joined", "omitted"],
        (
            [
                row["label"] or "(none)",
                *(row[key] for key in counts),
                f"{row['length']:,.1f}",
                length(row, "joined_length"),
                length(row, "omitted_length"),
            ]
            for row in rows
        ),
    )
    console.print_line("")


@reads("sources")
def convert(
    sources: Sources,
    out: Annotated[
        Path,
        typer.Option(
            "--out", "-o", metavar="PATH", help="A folder, or a file whose extension is the format."
        ),
    ],
    to: Annotated[
        str | None,
        typer.Option(metavar="FORMAT", help="swc, newick, graphml, vtp or parquet. [default: swc]"),
    ] = None,
    overwrite: Overwrite = False,
    label: Label = None,
    subject: Subject = None,
    compartment: Compartment = None,
    cut: CutRules = None,
    jobs: Jobs = None,
) -> None:
    """Write trees as SWC, Newick, GraphML, VTP or Parquet."""
    from ramiform.tree.cuts import Cut
    from ramiform.wording import counted
    from ramiform.workflows.convert import convert_trees

    with console.running(jobs) as runner:
        done = convert_trees(
            sources,
            out,
            to=to,
            overwrite=overwrite,
            label=label,
            subject=subject,
            cut=Cut.parse(compartment, cut),
            runner=runner,
        )
    if done.files:
        console.print_line(f"Wrote {counted(len(done.cohort), 'tree')} to {out}.")
    console.finish(done.cohort.log, [*done.cohort.notes, *done.notes])
