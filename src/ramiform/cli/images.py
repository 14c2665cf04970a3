"""The command that turns images into trees."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

from ramiform.cli.console import finish, print_line, running
from ramiform.cli.options import Jobs, OutDir, Scheduler, reads
from ramiform.errors import UsageError

CASES_SHOWN = 10


def register(app: typer.Typer) -> None:
    app.command()(trace)


@reads("sources")
def trace(
    sources: Annotated[
        list[str],
        Argument(
            metavar="IMAGE-or-SHEET...",
            help="Masks or grey images; folders, archives or sheets of them; DICOM series.",
        ),
    ],
    out: OutDir,
    root: Annotated[
        str | None,
        Option(metavar="X,Y[,Z]", help="The root in pixels: column, row, slice, from 0."),
    ] = None,
    root_radius: Annotated[
        float | None, Option(metavar="PIXELS", help="The root is a disc, such as the optic disc.")
    ] = None,
    exclude: Annotated[
        list[str] | None,
        Option(
            metavar="X0,Y0,X1,Y1",
            help="Leave out a rectangle, or a polygon of three or more corners. Repeatable.",
        ),
    ] = None,
    shortest_twig: Annotated[
        float | None, Option(metavar="PIXELS", help="Leave out shorter side branches.")
    ] = None,
    all_trees: Annotated[
        bool, Option("--all-trees", help="Trace every separate tree, not only the main one.")
    ] = False,
    save_mask: Annotated[bool, Option("--save-mask", help="Also write each mask.")] = False,
    learn_from: Annotated[
        Path | None,
        Option(
            metavar="SHEET-or-FOLDER",
            help="Learn from images that have a mask or a tracing, or were checked in the page.",
        ),
    ] = None,
    classifier: Annotated[
        Path | None, Option(metavar="FILE", help="Use the classifier.json of an earlier run.")
    ] = None,
    mask_label: Annotated[
        list[str] | None,
        Option(
            "--mask-label",
            "--label",
            metavar="VALUE",
            help="The values or colours to trace in a label map, or 'all'.",
        ),
    ] = None,
    channel: Annotated[
        int | None,
        Option("--channel", "--frame", metavar="N", help="From 1. [default: the clearest]"),
    ] = None,
    spacing: Annotated[
        str | None, Option(metavar="X[,Y[,Z]]", help="A pixel's size. [default: from the file]")
    ] = None,
    unit: Annotated[
        str | None,
        Option(
            "--unit",
            metavar="UNIT",
            help="Of --spacing, or of files that state none; px ignores every spacing.",
        ),
    ] = None,
    kind: Annotated[Literal["auto", "mask", "grey"], Option(help="What the images are.")] = "auto",
    polarity: Annotated[
        Literal["auto", "bright", "dark"], Option(help="The tubes in grey images.")
    ] = "auto",
    tube_width: Annotated[
        float | None, Option(metavar="PIXELS", help="A typical tube's width. [default: found]")
    ] = None,
    fresh: Annotated[bool, Option("--fresh", help="Trace again what is up to date.")] = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Trace images into rooted trees, ready for `study`.

    Writes <stem>.swc, cohort.csv, decisions.csv and review.html. Run it again to resume. A sheet
    may give each image its own root_x, root_y, root_z, root_radius, exclude_region and
    shortest_twig.
    """
    from ramiform.wording import counted
    from ramiform.workflows.trace.batch import trace_images

    with running(jobs, scheduler) as runner:
        batch = trace_images(
            sources,
            out,
            save_mask=save_mask,
            learn_from=learn_from,
            classifier=classifier,
            fresh=fresh,
            runner=runner,
            root=_numbers(root, "--root"),
            root_radius=root_radius,
            spacing=_numbers(spacing, "--spacing"),
            unit=unit,
            mask_labels=tuple(",".join(mask_label or []).lower().replace(",", " ").split()),
            channel=channel,
            kind=kind,
            polarity=polarity,
            tube_width=tube_width,
            exclude=exclude or (),
            shortest_twig=shortest_twig,
            all_trees=all_trees,
        )
    for case in sorted(batch.cases, key=lambda case: case["confidence"])[:CASES_SHOWN]:
        print_line(
            f"{case['image']} -> {case['file']}: {counted(case['n_tips'], 'tip')}, "
            f"{_state(case)}\n  {case['read_as']}. {case['cautions']}".rstrip()
        )
    if len(batch.cases) > CASES_SHOWN:
        print_line(f"... and {len(batch.cases) - CASES_SHOWN} more certain ones.")
    n_traced = sum(record.status != "refused" for record in batch.log)
    resumed = f" ({batch.n_resumed} already up to date)" if batch.n_resumed else ""
    print_line(f"Traced {n_traced} of {counted(len(batch.log), 'image')}{resumed}.")
    if learn_from:
        print_line(f"Classifier, for --classifier: {out / 'classifier.json'}")
    if batch.cases:
        print_line(f"Check the tracings: {batch.review}\nSheet for `ramiform study`: {batch.sheet}")
    finish(batch.log, batch.notes)


def _state(case: dict[str, Any]) -> str:
    return f"confidence {case['confidence']:.2f}" if case["status"] == "traced" else case["status"]


def _numbers(text: str | None, option: str) -> tuple[float, ...] | None:
    try:
        return None if text is None else tuple(map(float, text.strip("()[] ").split(",")))
    except ValueError:
        raise UsageError(
            f"{option} takes numbers with commas between them, not {text!r}."
        ) from None
