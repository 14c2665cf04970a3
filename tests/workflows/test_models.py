import csv
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from ramiform.classify.model import HEADER, Model
from ramiform.classify.outliers import RIDGE, OutlierTest
from ramiform.classify.words import WordClassifier
from ramiform.describe.words.profiles import profile_trees
from ramiform.formats.writers import write_tree
from ramiform.tree.cuts import Cut
from ramiform.tree.tree import Tree
from ramiform.workflows.models import predict, train
from ramiform.workflows.sources import cohort_of, open_source
from tests.ducts import ducts, moved, two_classes

STORED = Path(__file__).parents[1] / "data" / "models"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A sheet to train on, one with new trees, and a model."""
    folder = tmp_path_factory.mktemp("models")
    for name, seed in (("old", 0), ("new", 1)):
        rows = ["file,label,subject,age"]
        for i, (tree, label) in enumerate(zip(*two_classes(20, seed, angle=55.0), strict=True)):
            write_tree(tree, folder / f"{name}{i}.swc")
            rows.append(f"{name}{i}.swc,{label},{name}{i % 20 // 2},{20.5 + i // 20 * 30 + i % 10}")
        (folder / f"{name}.csv").write_text("\n".join(rows))
    train(folder / "old.csv", folder / "model")
    return folder


def flat(tree):
    return replace(tree, xyz=tree.xyz * [1, 1, 0])


def lines(result):
    assert result.status == 0, result.err
    return [json.loads(line) for line in result.out.splitlines()]


def test_train_then_predict(run, folder, tmp_path):
    trained = run("train", folder / "old.csv", "-o", tmp_path / "sub" / "m")
    assert "Trained on 40 trees to predict 'changed' and 'plain'" in trained.out
    rows = lines(run("predict", tmp_path / "sub" / "m", folder / "new.csv", "--json"))
    assert [row["file"] for row in rows] == [f"new{i}.swc" for i in range(40)]
    assert all(row["predicted"] == row["label"] and not row["unusual"] for row in rows)
    assert all(sum(row["probabilities"].values()) == pytest.approx(1) for row in rows)
    assert np.mean([row["nearest"][0]["label"] == row["label"] for row in rows]) > 0.6
    (own,) = lines(run("predict", folder / "model", folder / "old3.swc", "--json"))
    assert own["nearest"][0] == {"file": "old3.swc", "label": "plain", "score": 1}


def test_a_saved_model_gives_the_estimators_probabilities(tmp_path):
    trees, y = two_classes(10, angle=62.0)
    train(cohort_of(trees, y), tmp_path / "m")
    found = [
        list(p.probabilities.values()) for p in predict(tmp_path / "m", ducts(5, 9)).predictions
    ]
    np.testing.assert_allclose(
        found, WordClassifier(method="shape").fit(trees, y).predict_proba(ducts(5, 9)), atol=1e-5
    )


def test_per_subject_pools_trees_of_one_label(run, folder, tmp_path):
    out = tmp_path / "p.csv"
    for _ in range(2):  # an earlier table may be replaced
        result = run("predict", folder / "model", folder / "new.csv", "--per-subject", "-o", out)
    assert "new0 (plain)" in result.out
    rows = list(csv.DictReader(out.read_text("utf-8").splitlines()))
    assert len(rows) == 20
    assert rows[0]["file"] == "new0.swc; new1.swc"
    assert all(row["predicted"] == row["label"] for row in rows)
    alone = run("predict", folder / "model", folder / "new0.swc", "--per-subject")
    assert (alone.status, "needs subjects" in alone.err) == (2, True)


def test_a_number_is_predicted_with_an_interval(run, folder, tmp_path):
    assert (
        "a number" in run("train", folder / "old.csv", "--label", "age", "-o", tmp_path / "m").out
    )
    rows = lines(run("predict", tmp_path / "m", folder / "new.csv", "--label", "age", "--json"))
    truth, (low, high) = (
        np.array([float(r["label"]) for r in rows]),
        np.transpose([r["interval"] for r in rows]),
    )
    assert np.corrcoef(truth, [row["predicted"] for row in rows])[0, 1] > 0.85
    assert np.mean((low <= truth) & (truth <= high)) >= 0.75
    assert "90% interval" in run("predict", tmp_path / "m", folder / "new0.swc").out


def test_unfamiliar_trees_are_flagged():
    model = train(cohort_of(*two_classes(20, angle=55.0)))
    (tree,) = ducts(1, 9)
    cases = {
        "times as long as the largest training tree's; check its unit": tree.scaled(1000, None),
        "as long as the smallest training tree's; check its unit": tree.scaled(0.001, None),
        "its unit is px, but the model's is mm": replace(tree, unit="px"),
        "lacks the geometry": Tree(tree.parent),
        "far from every training tree": ducts(1, 9, angle=130.0, bend=0.3)[0],
        "it is flat": moved(np.random.default_rng(0), flat(tree)),
    }
    for reason, found in zip(cases, predict(model, list(cases.values())).predictions, strict=True):
        assert found.unusual and set(found.probabilities.values()) == {0.5}
        assert reason in found.notes[0]
    converted, bare = predict(
        model, [tree.scaled(1000, "um"), replace(tree, radius=None)]
    ).predictions
    assert (converted.unusual, converted.notes) == (False, ())
    assert (bare.unusual, bare.notes) == (False, ("it has no radii, which the model uses",))


def test_a_model_of_flat_trees_flags_solid_ones_and_gives_them_no_interval():
    trees = ducts(30)
    model = train(cohort_of(map(flat, trees), np.arange(30) / 2))
    familiar, solid = predict(model, [flat(ducts(1, 9)[0]), ducts(1, 9)[0]]).predictions
    assert not familiar.unusual and familiar.interval is not None
    assert "it is three-dimensional" in solid.notes[0] and solid.interval is None


def test_a_subjects_odd_tree_is_left_out_of_its_pool(folder):
    trees = [*ducts(2, 9), flat(ducts(1, 8)[0])]

    def pooled(trees):
        cohort = cohort_of(trees, subjects=["p"] * len(trees))
        return predict(folder / "model", cohort, per_subject=True).predictions[0]

    assert pooled(trees).probability == pytest.approx(pooled(trees[:2]).probability)
    assert "'tree 3': left out, as it is flat" in pooled(trees).notes[0]
    assert not pooled(trees).unusual and pooled(trees[1:]).unusual


def test_the_outlier_distance_is_mahalanobis(rng):
    values, new = rng.lognormal(size=(2, 12, 30))
    known = rng.random(30) < 0.7
    test, _ = OutlierTest.fit(values, np.arange(12), known[None])
    scores = test.scores[:, known].astype(float)
    covariance = scores.T @ scores / 12 + RIDGE * np.eye(known.sum())
    z = ((np.arcsinh(4 * new / test.typical) - test.mean) / test.deviation)[:, known]
    squares = [RIDGE * row @ np.linalg.inv(covariance) @ row / known.sum() for row in z]
    np.testing.assert_allclose(test.distances(new, known) ** 2, squares)


def test_rat_neurons_are_new_to_a_model_of_fly_airways(shared):
    model = train(open_source(shared / "cohorts/fly_airways/cohort.csv").subset(range(0, 162, 3)))
    found = predict(model, shared / "cohorts/rat_disease/cohort.csv").predictions
    assert all(one.unusual and one.probability < 0.34 for one in found)


def test_a_model_cuts_new_trees_as_it_cut_its_own(tmp_path):
    cut = Cut(min_length=15)
    train(cohort_of(*two_classes(10, angle=55.0)), tmp_path / "m", cut=cut)
    (tree,) = ducts(1, 9)
    assert cut.apply(tree).n_points < tree.n_points
    same = [tree, tree.scaled(1000, "um"), cut.apply(tree)]
    whole, *others = (one.probability for one in predict(tmp_path / "m", same).predictions)
    assert others == pytest.approx([whole, whole], abs=0.01)


def test_training_says_what_it_left_out():
    trees, y = two_classes(4)
    trees[:4] = [replace(tree, radius=None) for tree in trees[:4]]
    notes = " ".join(train(cohort_of(trees, [None, *y[1:]])).notes)
    assert "Left out 1 tree without a label" in notes
    assert "under 5 subjects" in notes
    assert "does not use radii, which only some trees have" in notes


def test_one_bad_file_stops_nothing(run, folder, tmp_path):
    (tmp_path / "bad.swc").write_text("nonsense")
    result = run("predict", folder / "model", folder / "new0.swc", tmp_path / "bad.swc")
    assert result.status == 1
    assert "new0.swc" in result.out
    assert "bad.swc" in result.err


def test_inputs_are_never_replaced(run, folder):
    before = (folder / "old.csv").read_bytes()
    for command in (["train"], ["predict", folder / "model"]):
        result = run(*command, folder / "old.csv", "-o", folder / "old.csv")
        assert (result.status, "would replace the input" in result.err) == (2, True)
    assert (folder / "old.csv").read_bytes() == before


def test_trees_without_labels_cannot_be_trained_on(run, folder, tmp_path):
    result = run("train", folder / "old0.swc", "-o", tmp_path / "m")
    assert (result.status, "no labels to learn" in result.err) == (1, True)


def test_other_files_than_sound_models_are_refused(run, folder, tmp_path):
    with np.load(folder / "model", allow_pickle=False) as archive:
        arrays = dict(archive)
    newer = np.frombuffer(b'{"format": 99, "release": "9.0"}', np.uint8)
    changes = [
        ({HEADER: newer}, "newer release of Ramiform (9.0)"),
        ({"learner.offset": np.array([{}], object)}, "damaged"),
        ({"learner.metrics": arrays["learner.metrics"][:, :9]}, "damaged"),
        ({"learner.calibration": np.zeros(0)}, "damaged"),
    ]
    cases = [(folder / "old.csv", "not a Ramiform model"), (tmp_path / "none", "no such file")]
    for i, (change, message) in enumerate(changes):
        np.savez(tmp_path / f"{i}.npz", **arrays | change)
        cases.append((tmp_path / f"{i}.npz", message))
    for path, message in cases:
        result = run("predict", path, folder / "new0.swc")
        assert (result.status, message in result.err) == (1, True), result.err


@pytest.mark.parametrize("stored", sorted(STORED.glob("*.model")), ids=lambda path: path.name)
def test_models_of_every_format_predict_as_they_did(run, stored):
    (found,) = lines(run("predict", stored, STORED / "query.swc", "--json"))
    expected = json.loads(stored.with_suffix(".json").read_text("utf-8"))
    assert found["probabilities"] == pytest.approx(expected["probabilities"], abs=1e-3)
    for near, known in zip(found["nearest"], expected["nearest"], strict=True):
        assert near == known | {"score": pytest.approx(known["score"], abs=2e-3)}


def test_a_saved_model_keeps_and_applies_its_joint_limit(folder):
    model = Model.load(folder / "model")
    profiles = list(profile_trees(open_source(folder / "new.csv").trees))
    points = model.learner.points(profiles)

    def n_unusual(jointly):
        novelty = replace(model.novelty, farthest_jointly=jointly)
        return sum(map(bool, novelty.reasons(model.learner, profiles, points)))

    limit = model.novelty.farthest_jointly
    assert n_unusual(limit) == 0
    assert n_unusual(limit / 3) == len(profiles)
