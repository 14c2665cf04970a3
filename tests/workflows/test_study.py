import csv
import json
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest

from ramiform.errors import InputError
from ramiform.formats.swc import write_swc
from ramiform.report.results import summary
from ramiform.simulate.growth import grow_tree
from ramiform.tree.canonical import canonical_form
from ramiform.tree.tree import Tree
from ramiform.workflows.sources import cohort_of
from ramiform.workflows.study import study
from tests.shapes import DEGENERATE, shuffled

QUICK = ("--permutations", 99, "--repeats", 1)
BUSHY, SPINY = [[0.1, 0.9], [0.1, 0.5, 0.4]], [[0.6, 0.4], [0.85, 0, 0.15]]
HOSTILE = "=<b>$x^$</b>"


def specimens(seed, n=24):
    """Two classes of one size that branch differently; two trees for each subject."""
    rng = np.random.default_rng(seed)
    for i in range(n):
        kind = i // 2 % 2
        tree = grow_tree(
            rng, matrix=[BUSHY, SPINY][kind], order=3, nodes=(22, 30), length=5 + i % 6
        )
        yield (
            tree,
            {"label": ["bushy", "spiny"][kind], "subject": f"{seed}-{i // 2}", "age": 30 + i},
        )


def write_sheet(folder, rows):
    folder.mkdir(exist_ok=True)
    table = []
    for i, (tree, row) in enumerate(rows):
        write_swc(tree, folder / f"{i}.swc")
        table.append({"file": f"{i}.swc", **row})
    with (folder / "sheet.csv").open("w", newline="") as sheet:
        writer = csv.DictWriter(sheet, table[0])
        writer.writeheader()
        writer.writerows(table)
    return folder / "sheet.csv"


def in_memory(rows):
    trees, columns = zip(*rows, strict=True)
    return cohort_of(trees, *([row[name] for row in columns] for name in ("label", "subject")))


def read_rows(path):
    return list(csv.DictReader(path.read_text("utf-8").splitlines()))


@pytest.fixture(scope="module")
def sheet(tmp_path_factory):
    rows = [(t, r | {"half": i // 4 % 2, "odd": i % 2}) for i, (t, r) in enumerate(specimens(0))]
    return write_sheet(tmp_path_factory.mktemp("cohort"), rows)


def test_a_study_finds_a_planted_difference_and_writes_it_all(run, sheet, tmp_path):
    result = run(
        "study", sheet, "-o", tmp_path, "--positive", "SPINY", "--covariate", "age", *QUICK
    )
    assert result.status == 0 and result.out.startswith("Yes, the groups can be told apart")
    assert "labels from column 'label'" in result.err
    found = json.loads((tmp_path / "results.json").read_text("utf-8"))
    methods = ["shape", "auto", "topology", "prufer", "dfse", "rmatrix", "rmatrix-bayes", "size"]
    assert list(found["methods"]) == [*methods, "covariate:age"]
    rows = read_rows(tmp_path / "predictions.csv")
    assert list(rows[0]) == ["file", "method", "repeat", "fold", "label", "predicted"]
    assert len(rows) == 24 * 9 and rows[0]["file"] == "0.swc"
    for name, score in found["methods"].items():
        own = [row for row in rows if row["method"] == name]
        spiny = [row["predicted"] == "spiny" for row in own if row["label"] == "spiny"]
        assert score["sensitivity"]["value"] == pytest.approx(np.mean(spiny))
        assert [row["fold"] for row in own[::2]] == [row["fold"] for row in own[1::2]]
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "Yes, the groups" in page and "seed 0" in page and 'src="http' not in page
    assert {"figures/roc.svg", "figures/map.svg", "tables/scores.csv"} <= set(found["files"])
    assert all((tmp_path / name).stat().st_size for name in found["files"])


def test_no_result_depends_on_the_order_of_files_or_points_or_on_class_names(rng):
    rows = list(specimens(0))
    renamed = {"bushy": "z", "spiny": "a"}
    others = [(shuffled(rng, t), r | {"label": renamed[r["label"]]}) for t, r in rows[::-1]]
    first, second = (study(in_memory(each), permutations=19, repeats=1) for each in (rows, others))
    for name, score in first.scores.items():
        other = second.scores[name]
        assert (score.main, score.p_value) == (other.main, other.p_value), name


def test_given_folds_are_used_and_never_leak_a_subject(run, sheet, tmp_path):
    result = run("study", sheet, "-o", tmp_path, "--folds", "half", "--method", "size", *QUICK)
    assert [row["fold"] for row in read_rows(tmp_path / "predictions.csv")] == list("00001111" * 3)
    result = run("study", sheet, "-o", tmp_path, "--folds", "odd", "--method", "size")
    assert result.status == 2 and "no other subjects to train on" in result.err


def test_the_papers_protocol_and_stale_files(run, sheet, tmp_path):
    assert run("study", sheet, "-o", tmp_path, "--protocol", "paper", *QUICK).status == 0
    paper = json.loads((tmp_path / "results.json").read_text("utf-8"))["paper"]
    assert paper["undersamplings"] == 100 and len(paper["accuracy"]) == 5 * 5
    assert paper["auc"]["rmatrix"] > 0.8
    assert "Table II" in (tmp_path / "report.html").read_text("utf-8")
    (tmp_path / "tables" / "mine.csv").write_text("kept")
    run("study", sheet, "-o", tmp_path, "--method", "size", *QUICK)
    assert not list(tmp_path.glob("*/paper_*")) and (tmp_path / "tables" / "mine.csv").exists()


def test_a_second_cohort_is_tested_without_what_it_shares_with_the_first(run, sheet, tmp_path):
    tree, row = next(specimens(0))
    shared = [(tree, row | {"subject": "new"}), (next(specimens(5))[0], row)]
    second = write_sheet(tmp_path / "b", [*specimens(1, 12), *shared])
    options = ("--test", second, "--method", "rmatrix", "--per-subject", *QUICK)
    result = run("study", sheet, "-o", tmp_path, *options)
    tested = json.loads((tmp_path / "results.json").read_text("utf-8"))["test"]
    assert [aside["file"] for aside in tested["set_aside"]] in (
        ["12.swc", "13.swc"],
        ["13.swc", "12.swc"],
    )
    assert tested["methods"]["rmatrix"]["balanced_accuracy"]["value"] > 0.8
    assert np.sum(tested["methods"]["rmatrix"]["confusion"]) == 6  # one for each subject
    assert "On the second cohort (12 trees)" in result.out


def test_a_number_is_regressed_on(run, tmp_path):
    rows = [(t, {"label": round(t.edge_lengths().sum(), 1)}) for t, _ in specimens(0)]
    result = run("study", write_sheet(tmp_path / "a", rows), "-o", tmp_path, *QUICK)
    found = json.loads((tmp_path / "results.json").read_text("utf-8"))
    assert found["task"] == "regress" and found["methods"]["size"]["r2"]["value"] > 0.9
    assert "No subjects were given" in result.err


def test_unlabelled_trees_are_explored(run, tmp_path):
    trees = [tree for tree, _ in specimens(0)]
    trees += [trees[3], trees[4].scaled(1000, "mm")]
    write_sheet(tmp_path / "a", [(tree, {}) for tree in trees])
    assert run("study", tmp_path / "a", "-o", tmp_path / "out").status == 0
    found = json.loads((tmp_path / "out" / "results.json").read_text("utf-8"))
    assert [sorted(twins) for twins in found["near_duplicates"]] == [["24.swc", "3.swc"]]
    assert found["outliers"][0] == "25.swc"
    assert {row["cluster"] for row in read_rows(tmp_path / "out/tables/map.csv")} >= {"1", "2"}


def test_awkward_rows_are_accounted_for_and_labels_stay_text(run, tmp_path):
    rows = [(t, r | {"label": r["label"].replace("spiny", HOSTILE)}) for t, r in specimens(0)]
    rows[0][1]["label"], rows[1][1]["label"] = "rare", ""
    sheet = write_sheet(tmp_path / "a", rows)
    (tmp_path / "a" / "2.swc").write_text("1 1 0 0")
    result = run("study", sheet, "-o", tmp_path, "--method", "prufer", *QUICK)
    assert result.status == 1 and "Refused 2.swc" in result.err
    assert "the class has only one subject: 'rare'" in result.err
    assert "there is no label: '1.swc'" in result.err
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "<b>$x" not in page and "&lt;b&gt;$x" in page and "2.swc" in page
    assert {row["label"] for row in read_rows(tmp_path / "predictions.csv")} == {
        "bushy",
        "'" + HOSTILE,
    }
    assert HOSTILE in "".join(ElementTree.parse(tmp_path / "figures/map.svg").getroot().itertext())
    kept = study(sheet, methods=["size"], keep_rare=True, permutations=9)
    assert kept.scores["size"].recall["rare"].value == 0


def test_radii_that_follow_the_label_are_pointed_out():
    rows = [(t if r["label"] == "bushy" else replace(t, radius=None), r) for t, r in specimens(0)]
    found = summary(study(in_memory(rows), methods=["size"], permutations=0))
    assert "radii (bushy: 12 present; spiny: 12 absent)" in found["warnings"][0]


def test_coarser_sampling_is_pointed_out_but_longer_branches_are_not():
    def nodes_only(tree):
        form = canonical_form(tree)
        return Tree(form.parent, tree.xyz[form.point], tree.radius[form.point], unit="mm")

    for change, expected in ((nodes_only, ["point spacing"]), (lambda t: t.scaled(4, "mm"), [])):
        rows = [(t if r["label"] == "bushy" else change(t), r) for t, r in specimens(0)]
        found = study(in_memory(rows), methods=["size"], permutations=0).confounds
        assert [confound.property for confound in found] == expected


@pytest.mark.parametrize("parents", [list(DEGENERATE.values()), [[-1]] * 4, [[-1, 0, 0]] * 8])
def test_degenerate_cohorts_give_a_report(parents, tmp_path):
    trees = [Tree(parent) for parent in parents]
    result = study(
        cohort_of(trees, np.arange(len(trees)) % 2), tmp_path, permutations=19, repeats=1
    )
    assert "does not show" in summary(result)["answer"][0]
    assert study(trees, tmp_path).validation is None


@pytest.mark.parametrize(
    ("labels", "message"), [("aaaa", "nothing to compare"), ("aaab", "these classes have one: 'b'")]
)
def test_fewer_than_two_classes_get_a_remedy(labels, message):
    with pytest.raises(InputError, match=message):
        study(cohort_of([tree for tree, _ in specimens(0, 4)], labels))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--method", "magic"], "Choose from: shape"),
        (["--positive", "x"], "Choose from: bushy, spiny"),
        (["--folds", "1"], "2 or more"),
        (["--folds", "site"], "no column 'site'"),
        (["--covariate", "sex"], "no column 'sex'"),
        (["--protocol", "x"], "default or paper"),
    ],
)
def test_wrong_usage_names_the_choices(run, sheet, tmp_path, options, message):
    result = run("study", sheet, "-o", tmp_path, *options)
    assert result.status == 2 and message in result.err


def test_the_arterial_territories_are_told_apart(shared):
    sheet = shared / "cohorts" / "brain_arteries" / "territory.csv"
    scores = study(sheet, methods=["prufer"], folds="fold1", permutations=99).scores
    assert 0.55 < scores["prufer"].main.value < 0.75 and scores["size"].main.value > 0.9
    assert scores["prufer"].p_value == 0.01


def test_a_very_large_cohort_leaves_out_the_methods_that_compare_all_pairs(rng, monkeypatch):
    from ramiform import cohort_of, grow_tree

    monkeypatch.setattr("ramiform.workflows.study_plan.MOST_PAIRED", 10)
    cohort = cohort_of([grow_tree(rng, order=3) for _ in range(12)], list("ab" * 6))
    result = study(cohort, permutations=0, repeats=1)
    assert set(result.scores) == {"auto", "shape", "topology", "rmatrix-bayes", "size"}
    assert "Left out the methods 'prufer', 'dfse' and 'rmatrix'" in result.cautions[-1]
    assert "prufer" in study(cohort, methods=["prufer"], permutations=0, repeats=1).scores
