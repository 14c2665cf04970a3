"""Studies, searches and predictions are about the cases that the user asked for."""

import numpy as np

import ramiform
from ramiform.formats.swc import write_swc
from ramiform.tree.drawing import project
from tests.workbench.cases import save_trees
from tests.workbench.conftest import unpacked


def save_classes(folder, seed=0):
    save_trees(folder / "wide", 4, seed, angle=100)
    save_trees(folder / "narrow", 4, seed + 1, angle=30)


def test_the_census_counts_the_trees_that_the_study_will_use(folder, start):
    save_classes(folder)
    for name, unit in [("wide/0", "px"), *((f"narrow/{i}", "mm") for i in range(4))]:
        path = folder / f"{name}.swc"
        write_swc(ramiform.read_tree(path).scaled(1, unit), path)
    api = start()
    census = api.http.post("census", json={}).json()
    assert (census["trees"], sorted(census["classes"])) == (7, [["narrow", 4, 4], ["wide", 3, 3]])
    assert "cannot be pooled" in census["cautions"][0]
    for i, name in enumerate(api.cases()):
        api.type(name, age=str(30.5 + 3 * i))
    assert api.http.post("census", json={"target": "age"}).json()["kind"] == "numbers"
    assert api.http.post("census", json={"target": "none"}).json()["kind"] == "unlabelled"
    refusal = api.http.post("census", json={"target": "age", "task": "classify"}).json()["error"]
    assert "two classes" in refusal and "--" not in refusal


def test_the_census_leaves_out_trees_without_their_covariate(folder, start):
    save_classes(folder)
    api = start()
    for i, name in enumerate(list(api.cases())[1:]):
        api.type(name, age=str(30.5 + 3 * i))
    assert api.http.post("census", json={}).json()["trees"] == 8
    assert api.http.post("census", json={"covariates": ["age"]}).json()["trees"] == 7


def test_a_report_keeps_its_options_and_knows_when_its_cases_change(folder, start):
    save_trees(folder, 6)
    api = start()
    assert api.job("study", plan="quick")["state"] == "done"  # although nothing has a label

    def changed():
        (report,) = api.http.get("studies").json()
        assert report["options"]["plan"] == "quick"
        return report["changed"]

    case = api.edit(api.open("0.swc"), "check")
    assert changed() == 0
    case = api.edit(case, "prune", point=len(case["parent"]) - 1)
    api.type("1.swc", subject="p")
    assert changed() == 2
    api.edit(case, "undo")
    api.step()
    assert changed() == 0


def test_a_models_evidence_is_known_by_content_and_not_by_name(folder, start, monkeypatch):
    save_classes(folder)
    save_classes(elsewhere := folder.parent / "elsewhere", seed=7)
    monkeypatch.chdir(elsewhere)
    ramiform.train(".", folder / "theirs.model")
    monkeypatch.chdir(folder)
    ramiform.train(".", folder / "same.model")
    api = start()
    assert api.job("train", name="ours")["made"] == "ours.model"
    assert "already" in api.job("train", name="Ours")["message"]
    assert api.job("train", name="../out")["state"] == "failed"
    case = api.cases()["wide/0.swc"]["id"]
    for model, is_ours in (("theirs", False), ("same", True), ("ours", True)):
        said = api.http.get(f"cases/{case}/prediction", params={"model": f"{model}.model"}).json()
        assert said["seen"] == is_ours
        assert [near["id"] is not None for near in said["nearest"]] == [is_ours] * 3


def test_other_subjects_says_which_hits_have_none(folder, start):
    save_trees(folder, 4)
    api = start()
    for name, subject in (("0.swc", "p"), ("1.swc", "p"), ("2.swc", "q")):
        api.type(name, subject=subject)
    found = api.http.get(f"cases/{api.column('id')[0]}/nearest?other_subjects=true").json()
    assert len(found["hits"]) == 2 and "1 case here without a subject" in found["notes"][0]


def test_a_solid_tree_has_one_orientation_in_drawings_editor_and_matches(folder, start):
    save_trees(folder, 2, flatness=0)
    api, drawn = start(), project(ramiform.read_tree(folder / "0.swc"))
    case = api.open("0.swc")
    xyz = case["xyz"].reshape(-1, 3)
    seen = (xyz - xyz.mean(axis=0)) @ np.array(case["axes"]).T
    np.testing.assert_allclose(seen[:, :2], drawn, atol=1e-2)
    match = unpacked(api.http.get("cases/{}/match/{}".format(*api.column("id"))))
    np.testing.assert_allclose(match["xyz0"].reshape(-1, 3)[:, :2], drawn, atol=1e-2)
