"""Listing, labelling and whole-folder jobs, and that they agree with the commands."""

import json
import threading

import numpy as np
from PIL import Image

from ramiform.sources.read import read_tree
from ramiform.workflows import study as studies
from ramiform.workflows.sources import open_source
from tests.pictures import save_series
from tests.workbench.cases import save_crossed, save_trees, save_xray


def test_every_file_gets_a_state(folder, start):
    save_trees(folder / "a", 2)
    save_crossed(folder / "b" / "mask.png")
    Image.new("L", (50, 50)).save(folder / "b" / "empty.png")
    (folder / "b" / "bad.swc").write_text("1 1 0 0 0 1 -1\n2 1 x 0 0 1 1\n")
    (folder / "two.nwk").write_text("((,),);\n(,,,);\n")
    save_series(folder / "scan", np.ones((3, 8, 8), np.int16))
    api = start()
    assert api.job("trace")["message"] == "Traced 1 image. 2 could not be traced."
    rows = api.cases()
    assert {name: (row["state"], row["label"]) for name, row in rows.items()} == {
        "a/0.swc": ("imported", "a"),
        "a/1.swc": ("imported", "a"),
        "b/bad.swc": ("refused", "b"),
        "b/empty.png": ("refused", "b"),
        "b/mask.png": ("automatic", "b"),
        "scan": ("refused", None),
        "two.nwk#1": ("imported", None),
        "two.nwk#2": ("imported", None),
    }
    assert rows["b/bad.swc"]["why"].startswith("Line 2")
    assert api.edit(api.open("b/empty.png"), "start", at=(9, 9))["state"] == "corrected"
    assert api.edit(api.open("two.nwk#2"), "prune", point=1)["tips"] == 3
    assert [row["tips"] for row in start().cases().values()][-2:] == [3, 3]
    assert start().cases()["two.nwk#1"]["state"] == "imported"


def test_the_page_traces_and_exports_what_the_command_would(folder, start, run):
    x, y = save_xray(folder / "a.png").root
    (folder / "s.csv").write_text(
        f"file,diagnosis,root_x,root_y,spacing_x,spacing_unit\na.png,normal,{x},{y},0.1,mm\n"
    )
    assert run("trace", folder, "-o", folder.parent / "out").status == 0
    api = start()
    api.job("trace")
    exported = open_source(folder / "ramiform-results" / "exports" / api.job("export")["made"])
    expected = read_tree(folder.parent / "out" / "a.swc")
    assert (exported.labels, exported.trees[0].unit) == (["normal"], "mm")
    assert np.array_equal(exported.trees[0].parent, expected.parent)
    np.testing.assert_allclose(exported.trees[0].xyz, expected.xyz, atol=1e-3)
    np.testing.assert_allclose(exported.trees[0].radius, expected.radius, atol=1e-3)


def test_search_agrees_with_the_command_and_follows_edits(folder, start, run):
    save_trees(folder, 8)
    api = start()
    names = {row["id"]: name for name, row in api.cases().items()}

    def nearest(name):
        hits = api.http.get(f"cases/{api.cases()[name]['id']}/nearest").json()["hits"]
        return {names[hit["id"]]: round(hit["score"], 3) for hit in hits}

    hits = json.loads(run("search", folder / "0.swc", "--in", folder, "--json").out)["hits"]
    before = nearest("0.swc")
    assert list(before) == [hit["file"].rsplit("/", 1)[1] for hit in hits]
    api.edit(api.open("1.swc"), "reroot", point=20)
    assert nearest("0.swc")["1.swc"] != before["1.swc"]


def test_a_cancelled_study_leaves_nothing(folder, start, monkeypatch):
    save_trees(folder, 2)
    begun = threading.Event()

    def endless(cohort, out, runner, **options):
        out.mkdir()
        begun.set()
        list(runner.track(iter(lambda: begun.wait(), None), "Waiting"))

    monkeypatch.setattr(studies, "study", endless)
    api = start()
    api.http.post("jobs/study", json={})
    while not begun.wait(0.02):
        assert api.http.get("state").json()["job"]["state"] == "running"
    assert "still running" in api.http.post("jobs/trace").text
    api.http.post("job/cancel")
    assert api.finished()["state"] == "cancelled"
    assert not [*folder.glob("*/studies/*"), *folder.glob("*/.draft*")]


def test_a_job_that_cannot_run_says_why(start):
    job = start().job("study")
    assert job["state"] == "failed" and job["message"].startswith("There is no tree yet")
