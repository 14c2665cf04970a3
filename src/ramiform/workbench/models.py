"""Save a model of the folder's labelled trees, and apply any saved model to a case."""

from itertools import islice
from pathlib import Path
from typing import Any

from ramiform.formats.kinds import format_of
from ramiform.images.kinds import image_suffix
from ramiform.runner import Runner
from ramiform.tree.cohort import Cohort
from ramiform.workbench.batch import Outcome, new_result, traced_cohort
from ramiform.workbench.bench import Item, MissingError, Workbench
from ramiform.workbench.listing import is_inside
from ramiform.workbench.trees import placed_tree

MODELS = "models"
MAX_TRIED = 500  # of the folder's other files, in looking for models


def train_model(bench: Workbench, runner: Runner) -> Outcome:
    from ramiform.workflows.models import train

    cohort = traced_cohort(bench, runner)
    with new_result(bench, MODELS, ".model") as (draft, name):
        trained = train(cohort, draft, runner=runner)
        list(runner.track([draft], "Saving"))  # the last chance to cancel
    return " ".join(["The model is saved.", *trained.notes]), name


def find_models(bench: Workbench) -> dict[str, Path]:
    """Return by name the models that were trained here, newest first, then the folder's own."""
    from ramiform.classify.model import is_model

    bench.require_sight()
    others = (name for name in bench.scan.stamps if not (format_of(name) or image_suffix(name)))
    paths = {path.name: path for path in sorted(bench.path(MODELS).glob("*"), reverse=True)}
    for name in islice(others, MAX_TRIED):
        paths.setdefault(name, bench.folder / name)
    return {name: p for name, p in paths.items() if is_inside(bench.folder, p) and is_model(p)}


def apply_model(bench: Workbench, name: str, item: Item) -> dict[str, Any]:
    """Return the prediction as ``ramiform predict`` gives it, and whether the case is new to it."""
    from ramiform.classify.model import Model
    from ramiform.workflows.models import predict

    if (path := find_models(bench).get(name)) is None:
        raise MissingError("There is no such model in the folder.")
    model = Model.load(path)
    (prediction,) = predict(
        model, Cohort([placed_tree(bench, item)], [bench.case(item)])
    ).predictions
    seen = item.name in model.files or prediction.nearest[0].score > 0.999
    return prediction.to_json() | {"seen": seen, "trained_on": len(model.files)}
