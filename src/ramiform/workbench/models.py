"""Save a model of the folder's labelled trees, and apply any saved model to a case or a file."""

import json
from collections.abc import Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel

from ramiform.corrections.records import digest_of
from ramiform.errors import InputError, RamiformError, UsageError
from ramiform.files import write_durably
from ramiform.formats.kinds import format_of
from ramiform.images.kinds import image_suffix
from ramiform.runner import Runner
from ramiform.tree.cohort import Cohort
from ramiform.tree.drawing import draw_tree
from ramiform.workbench.batch import Outcome, new_result, traced_cohort
from ramiform.workbench.bench import MissingError, Workbench
from ramiform.workbench.intake import check_name
from ramiform.workbench.item import Item
from ramiform.workbench.listing import is_inside
from ramiform.workbench.remedies import for_page
from ramiform.workbench.trees import placed_tree

if TYPE_CHECKING:
    from ramiform.classify.model import Model

MODELS, SUFFIX = "models", ".model"
MAX_TRIED = 500  # of the folder's other files, in looking for models
SAME_TREE = 0.999  # the similarity from which a model cannot tell two trees apart


class TrainingOptions(BaseModel):
    """Without a ``name``, a model goes by its date. ``target`` is a column, if not the labels."""

    name: str = ""
    target: str | None = None
    task: Literal["auto", "classify", "regress"] = "auto"


def train_model(bench: Workbench, options: TrainingOptions, runner: Runner) -> Outcome:
    from ramiform.workflows.models import train

    wanted = options.name.strip().removesuffix(SUFFIX)
    if wanted:
        check_name(wanted, "choose a name without / \\ or :")
        if f"{wanted}{SUFFIX}".casefold() in map(str.casefold, find_models(bench)):
            raise UsageError(f"There is a model called {wanted!r} already. Choose another name.")
    digests = {item.name: item.digest for item in bench.read_all(runner)}
    cohort = traced_cohort(bench, runner)
    with new_result(bench, MODELS, SUFFIX, wanted) as (draft, name):
        trained = train(cohort, draft, label=options.target, task=options.task, runner=runner)
        list(runner.track([draft], "Saving"))  # the last chance to cancel
        sources = {file: digests[file] for file in trained.model.files if file in digests}
        write_durably(_sources_path(bench, draft), json.dumps(sources).encode())
    return " ".join(["The model is saved.", *map(for_page, trained.notes)]), name


def find_models(bench: Workbench) -> dict[str, Path]:
    """Return by name the models that were trained here, newest first, then the folder's own."""
    from ramiform.classify.model import is_model

    bench.require_sight()
    others = (name for name in bench.scan.stamps if not (format_of(name) or image_suffix(name)))
    own = sorted(bench.path(MODELS).glob("*"), key=lambda path: -path.lstat().st_mtime)
    paths = {path.name: path for path in own}
    for name in islice(others, MAX_TRIED):
        paths[f"./{name}" if name in paths else name] = bench.folder / name
    return {name: p for name, p in paths.items() if is_inside(bench.folder, p) and is_model(p)}


def model_file(bench: Workbench, name: str) -> Path:
    if (path := find_models(bench).get(name)) is None:
        raise MissingError("There is no such model in the folder.")
    return path


def predict_case(bench: Workbench, name: str, item: Item) -> dict[str, Any]:
    return _prediction(bench, name, _alone(bench, item), item.digest)


def predict_file(bench: Workbench, name: str, path: Path) -> dict[str, Any]:
    """Apply a model to a file that is no case of the folder. An image is traced automatically."""
    from ramiform.workflows.sources import open_source

    model_file(bench, name)
    cohort = open_source(path, originals=True)
    if not len(cohort):
        raise next(filter(None, (r.error for r in cohort.log)), InputError("it holds no tree"))
    if len(cohort) > 1:
        raise InputError("it holds several trees", "add it to the cohort, and choose one of them")
    drawn = {"drawing": draw_tree(cohort.trees[0]), "traced": cohort.log[0].provenance != "file"}
    return _prediction(bench, name, cohort, digest_of([path])) | drawn


def _prediction(bench: Workbench, name: str, cohort: Cohort, digest: str) -> dict[str, Any]:
    """Return what ``ramiform predict`` gives, whether the tree is new, and the evidence's cases.

    Trees are known by their content, since another site's files may have the same names as ours.
    """
    from ramiform.classify.model import Model
    from ramiform.workflows.models import predict

    path = model_file(bench, name)
    model, sources = Model.load(path), {}
    with suppress(OSError, ValueError, TypeError):
        sources = dict(json.loads(_sources_path(bench, path).read_bytes()))
    predicted = predict(model, cohort)
    if not predicted.predictions:
        raise predicted.cohort.refused[0].error or InputError("the model cannot read this tree")
    said = predicted.predictions[0].to_json()
    for near in said["nearest"]:
        near["id"] = _training_case(bench, model, near["file"], sources)
    seen = digest in sources.values() or said["nearest"][0]["score"] >= SAME_TREE
    return said | {"seen": seen, "trained_on": len(model.files)}


def _training_case(
    bench: Workbench, model: "Model", file: str, sources: Mapping[str, str]
) -> str | None:
    """Return the id of the case that a model knows as ``file``, if the folder has it."""
    from ramiform.workflows.models import predict

    items = bench.read_all()
    if file in sources:
        same = [item for item in items if item.digest == sources[file]]
        return min(same, key=lambda item: item.name != file).id if same else None
    for item in items:
        if f"/{file}".endswith(f"/{item.name}"):
            with suppress(RamiformError):
                for prediction in predict(model, _alone(bench, item)).predictions:
                    if any(n.file == file and n.score >= SAME_TREE for n in prediction.nearest):
                        return item.id
    return None


def _alone(bench: Workbench, item: Item) -> Cohort:
    return Cohort([placed_tree(bench, item)], [bench.case(item)])


def _sources_path(bench: Workbench, model: Path) -> Path:
    """Return where the digests of a model's training files are kept, if it was trained here."""
    return bench.path(f"{MODELS}/.sources/{digest_of([model])}.json")
