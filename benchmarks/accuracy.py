"""Balanced accuracy on six public cohorts, on their fixed folds, beside every baseline.

Also the cortical cell types under CAJAL's protocol, shuffled labels, and calibration.
"""

from dataclasses import replace

import numpy as np
from sklearn.metrics import matthews_corrcoef
from sklearn.model_selection import StratifiedKFold

from benchmarks import accuracy_baselines as rivals
from benchmarks.timing import need_data, show
from ramiform.classify.words import WordClassifier
from ramiform.cli.console import print_table
from ramiform.describe.words.profiles import profile_trees
from ramiform.evaluate.crossval import cross_validate
from ramiform.evaluate.folds import codes_of
from ramiform.evaluate.metrics import Predictions
from ramiform.evaluate.permutation import agreement, relabellings
from ramiform.evaluate.study import Study
from ramiform.evaluate.validation import Validation, validate
from ramiform.runner import Runner
from ramiform.tree.cuts import Cut
from ramiform.workflows.sources import open_source
from ramiform.workflows.study import study

SHEETS = (
    "rat_disease/cohort.csv",
    "fly_medulla/cohort.csv",
    "mouse_cortex/cre.csv",
    "mouse_cortex/layer.csv",
    "fly_airways/cohort.csv",
    "brain_arteries/territory.csv",
)
BASELINES = ("size", "prufer", "rmatrix", "nblast", "persistence", "morphometrics")
OURS = ("topology", "shape", "auto")
SHUFFLES = 4


def with_rivals(result: Study) -> Validation:
    """Score the rivals on the study's own folds, so that the differences are paired."""
    done = result.validation
    design, y = done.design, done.design.y
    trees = [result.cohort.trees[row] for row in design.rows]
    similar = rivals.nblast(rivals.root_clouds(trees))
    bars = [rivals.persistence_bars(tree) for tree in trees]
    measures = rivals.morphometrics(trees)
    predicted = np.zeros((3, len(done.folds), len(y)), int)
    for repeat, folds in enumerate(np.array(done.folds)):
        for fold in np.unique(folds):
            test, train = folds == fold, folds != fold
            images = rivals.persistence_images(bars, [bars[i] for i in np.flatnonzero(train)])
            predicted[:, repeat, test] = (
                rivals.neighbour_votes(similar[np.ix_(test, train)], y[train]),
                rivals.persistence_model().fit(images[train], y[train]).predict(images[test]),
                rivals.morphometrics_model().fit(measures[train], y[train]).predict(measures[test]),
            )
    hot = np.eye(len(design.classes))
    added = {n: Predictions(p, hot[p]) for n, p in zip(BASELINES[3:], predicted, strict=True)}
    everything = {**done.predictions, **added}
    return validate(design, done.folds, everything, {}, subjects=None, positive=None, seed=0)


def calibration_error(y: np.ndarray, predictions: Predictions) -> float:
    """Return the mean gap between confidence and accuracy in five bins, classes weighing alike."""
    confidence = predictions.scores.max(axis=2).ravel()
    weights = np.tile(1 / np.bincount(y)[y], len(predictions.predicted))
    gaps = weights * ((predictions.predicted == y).ravel() - confidence)
    bins = np.argsort(np.argsort(confidence)) * 5 // len(confidence)
    return float(abs(np.bincount(bins, gaps)).sum() / weights.sum())


def shuffled_excess(result: Study) -> float:
    """Return auto's balanced accuracy above chance, with the labels shuffled between subjects."""
    design = result.validation.design
    method = result.descriptions.method("auto", regress=False)
    folds = codes_of(result.validation.folds[0])[None]
    scores = []
    for y in relabellings(design.y, design.groups, SHUFFLES, np.random.default_rng(0))[1:]:
        guessed = cross_validate([method], replace(design, y=y), folds, Runner(), 0)["auto"]
        scores.append(agreement(y[None], guessed.predicted)[0])
    return float(np.mean(scores) - result.validation.chance)


def cajal_protocol() -> tuple[float, float]:
    """Return accuracy and MCC in 7 stratified folds, not grouped, with all 31 classes kept."""
    cohort = open_source(need_data() / "cohorts/mouse_cortex/cre_all.csv")
    profiles, y = profile_trees(cohort.trees), np.array(cohort.labels)
    predicted = y.copy()
    for train, test in StratifiedKFold(7, shuffle=True, random_state=0).split(y, y):
        predicted[test] = (
            WordClassifier("auto").fit(profiles[train], y[train]).predict(profiles[test])
        )
    return float(np.mean(predicted == y)), float(matthews_corrcoef(y, predicted))


def act4_accuracies() -> dict[str, float]:
    """Return plain accuracy on the published layer task: dendrites only, on its five folds."""
    result = study(
        need_data() / "cohorts/mouse_cortex/act4.csv",
        methods=["shape", "auto"],
        cut=Cut(compartment="dendrites"),
        folds="five",
        subject="none",
        permutations=0,
    )
    return {name: 100 * score.metrics["accuracy"].value for name, score in result.scores.items()}


def main() -> None:
    names = (*BASELINES, *OURS)
    table, remarks, margins, excesses = [], [], [], []
    for sheet in SHEETS:
        result = study(
            need_data() / "cohorts" / sheet,
            methods=[*OURS, *BASELINES[:3]],
            folds="fold1,fold2,fold3",
            permutations=0,
            k=5,
        )
        done = with_rivals(result)
        table.append([100 * done.scores[name].main.value for name in names])
        best = BASELINES[np.argmax(table[-1][: len(BASELINES)])]
        gain = done.scores["auto"].gain_over[best]
        margins.append(100 * gain.high)
        excesses.append(100 * shuffled_excess(result))
        error = calibration_error(done.design.y, done.predictions["auto"])
        interval = f"{100 * gain.value:+.1f} ({100 * gain.low:+.1f} to {100 * gain.high:+.1f})"
        remarks.append([sheet, best, interval, f"{excesses[-1]:+.1f}", f"{100 * error:.1f}"])
    means = np.mean(table, axis=0)
    rows = zip([*SHEETS, "mean"], [*table, means], strict=True)
    print_table(["sheet", *names], ([sheet, *(f"{v:.1f}" for v in row)] for sheet, row in rows))
    print()
    print_table(
        ["sheet", "best baseline", "auto's gain", "shuffled - chance", "calibration error"], remarks
    )
    print()
    show("auto, mean balanced accuracy", means[names.index("auto")], 77)
    show("topology, mean balanced accuracy", means[names.index("topology")], 57)
    show("Lowest upper end of auto's gain", min(margins), 0)
    show("Shuffled labels, points above chance", float(np.mean(excesses)), 1, at_most=True)
    accuracy, mcc = cajal_protocol()
    show("Accuracy under CAJAL's protocol", accuracy, 0.4, note=f"MCC {mcc:.3f}")
    for name, accuracy in act4_accuracies().items():
        print(f"ACT-4, dendrites only, {name}: {accuracy:.1f}% (CLEARMIND reports 56.6%)")


if __name__ == "__main__":
    main()
