"""The commands ``train`` and ``predict``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option, Typer

from ramiform.cli import console
from ramiform.cli.options import (
    Compartment,
    CutRules,
    IncludeDoubtful,
    Jobs,
    Json,
    Label,
    Overwrite,
    Scheduler,
    Seed,
    Source,
    Sources,
    Subject,
    reads,
)
from ramiform.describe.methods import DEFAULT_METHOD

if TYPE_CHECKING:
    from ramiform.classify.prediction import Prediction


def register(app: Typer) -> None:
    app.command()(train)
    app.command()(predict)


@reads("source")
def train(
    source: Source,
    out: Annotated[Path, Option("--out", "-o", metavar="MODEL", help="The model file to write.")],
    method: Annotated[
        str, Option(metavar="shape|auto|topology", help="What it may see.")
    ] = DEFAULT_METHOD,
    label: Label = None,
    subject: Subject = None,
    task: Annotated[
        str, Option(metavar="auto|classify|regress", help="Whether labels are classes or numbers.")
    ] = "auto",
    priors: Annotated[
        str,
        Option(metavar="equal|training", help="Take classes as equally common, or as in SOURCE."),
    ] = "equal",
    compartment: Compartment = None,
    cut: CutRules = None,
    include_doubtful: IncludeDoubtful = False,
    overwrite: Overwrite = False,
    seed: Seed = 0,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Fit a model to labelled trees, for `ramiform predict`."""
    from ramiform.tree.cuts import Cut
    from ramiform.wording import listed
    from ramiform.workflows.models import train

    choices: dict[str, Any] = {
        "method": method.lower(),
        "task": task.lower(),
        "priors": priors.lower(),
        "include_doubtful": include_doubtful,
        "cut": Cut.parse(compartment, cut),
    }
    with console.running(jobs, scheduler) as runner:
        result = train(
            source,
            out,
            label=label,
            subject=subject,
            overwrite=overwrite,
            seed=seed,
            runner=runner,
            **choices,
        )
    model = result.model
    target = listed(model.classes) if model.classes else "a number"
    console.print_line(
        f"Trained on {len(model.files):,} trees to predict {target}. The model is {out}"
    )
    console.print_line(
        "To learn how well it does on new subjects, run `ramiform study` on these trees."
    )
    console.finish(result.cohort.log, [*result.cohort.notes, *result.notes])


@reads("sources")
def predict(
    model: Annotated[Path, Argument(metavar="MODEL", help="A file from `ramiform train`.")],
    sources: Sources,
    out: Annotated[
        Path | None, Option("--out", "-o", metavar="TABLE", help="Also write a .csv file.")
    ] = None,
    per_subject: Annotated[
        bool, Option("--per-subject", help="Pool a subject's trees of one label.")
    ] = False,
    json: Json = False,
    label: Label = None,
    subject: Subject = None,
    overwrite: Overwrite = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Apply a model: a class or a number for each tree, with the evidence."""
    from ramiform.workflows.models import predict

    with console.running(jobs, scheduler) as runner:
        result = predict(
            model,
            sources,
            out,
            per_subject=per_subject,
            label=label,
            subject=subject,
            overwrite=overwrite,
            runner=runner,
        )
    predictions = result.predictions
    if json:
        for prediction in predictions:
            console.print_json(prediction.to_json())
    elif predictions:
        certainty = "90% interval" if predictions[0].probability is None else "probability"
        header = ["subject" if per_subject else "file", "predicted", certainty]
        rows = (_cells(prediction, per_subject) for prediction in predictions)
        console.print_table([*header, "nearest training tree", "notes"], rows)
    notes = list(result.cohort.notes)
    if unusual := sum(prediction.unusual for prediction in predictions):
        notes.append(
            f"Do not rely on {unusual:,} of {len(predictions):,} predictions, marked unusual: "
            "their trees are unlike any seen in training."
        )
    console.finish(result.cohort.log, notes)


def _cells(prediction: "Prediction", per_subject: bool) -> list[str]:
    name = prediction.file
    if per_subject and prediction.subject is not None:
        name = prediction.subject + (f" ({prediction.label})" if prediction.label else "")
    if prediction.probability is not None:
        shown = "unknown" if prediction.unusual else f"{min(prediction.probability, 0.999):.3f}"
        verdict = [str(prediction.predicted), shown]
    else:
        span = "{:.4g} to {:.4g}".format(*prediction.interval) if prediction.interval else "unknown"
        verdict = [f"{prediction.predicted:.4g}", span]
    near = prediction.nearest[0]
    notes = "; ".join(prediction.notes)
    if prediction.unusual:
        notes = f"UNUSUAL: {notes}"
    return [name, *verdict, f"{near.file} ({near.label}, {near.score:.2f})", notes]
