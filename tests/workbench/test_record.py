"""The record of edits: nothing is lost, nothing is overwritten, and `trace` honours it."""

import errno
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from ramiform.corrections.history import History
from ramiform.corrections.operations import prune
from ramiform.corrections.records import find_record, read_correction
from ramiform.errors import InputError, UsageError
from ramiform.sources.read import read_tree
from ramiform.workbench.bench import Workbench
from tests.shapes import random_tree
from tests.workbench.cases import CROSSING, ROOT, TIPS, save_crossed, save_trees, string_of

VERSION_1 = Path(__file__).parents[1] / "data" / "workbench_v1"


def point_at(case, place):
    return int(np.linalg.norm(case["xyz"].reshape(-1, 3)[:, :2] - place, axis=1).argmin())


def corrected(api, name="a.png"):
    """Trace the crossed mask, and give it a third tip."""
    case = api.edit(api.open(name), "root", at=ROOT)
    return api.edit(case, "draw", path=[(35, 100, 0), (35, 30, 0)])


def test_any_run_of_edits_undos_and_redos_replays(tmp_path, rng):
    history = History(tmp_path / "r.jsonl", {"file": "a"})
    done, undone = [random_tree(rng, 300, reach=2)], []
    history.add({"tool": "start"}, done[0])
    for _ in range(120):
        if (draw := rng.random()) < 0.3 and done[1:]:
            history.undo()
            undone.append(done.pop())
        elif draw < 0.45 and undone:
            history.redo()
            done.append(undone.pop())
        else:
            done, undone = [*done, prune(done[-1], done[-1].n_points - 1)], []
            history.add({"tool": "prune"}, done[-1])
        for replayed in (history, History(history.path)):
            assert np.array_equal(replayed.tree.xyz, done[-1].xyz)
            assert np.array_equal(replayed.tree.parent, done[-1].parent)


def test_a_write_that_was_cut_short_loses_only_itself(tmp_path, rng):
    path, tree = tmp_path / "r.jsonl", random_tree(rng, 20)
    history = History(path, {"file": "a"})
    history.add({"tool": "start"}, tree)
    first = path.stat().st_size
    history.add({"tool": "prune"}, prune(tree, 19))
    whole = path.read_bytes()
    for size in range(first, len(whole), 37):
        path.write_bytes(whole[:size])
        history = History(path)
        assert history.tree.n_points == 20
        history.check(True)
        assert History(path).checked


def test_a_second_writer_cannot_overwrite_the_first(tmp_path, rng):
    path = tmp_path / "r.jsonl"
    History(path, {"file": "a"}).add({"tool": "start"}, random_tree(rng, 5))
    first, second = History(path), History(path)
    first.check(True)
    with pytest.raises(InputError, match="another program has changed"):
        second.undo()
    assert History(path).checked


def test_version_1_opens_whole(folder, start):
    shutil.copytree(VERSION_1 / "study", folder, dirs_exist_ok=True)
    correction, expected = read_correction(find_record([folder / "a.png"])), VERSION_1 / "a.swc"
    assert correction.checked
    assert np.array_equal(correction.tree.xyz, read_tree(expected).xyz)
    assert string_of(correction.tree) == string_of(read_tree(expected))
    api = start()
    case = api.open("a.png")
    assert (case["state"], case["label"], case["subject"]) == ("checked", "ectasia", "p1")
    assert case["id"] == (VERSION_1 / "id.txt").read_text("utf-8").strip()
    for _ in range(1 + case["edits"]):  # the first takes back the check
        case = api.edit(case, "undo")
    assert case["state"] == "untraced"


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        ((b'"version":1', b'"version":2'), "a newer Ramiform"),
        ((b'"do":"edit"', b'"do":"eh'), "is damaged"),
        ((b'"back":"eA', b'"back":"AA'), "is damaged"),
    ],
)
def test_a_newer_or_damaged_record_is_refused_and_left_alone(folder, start, run, damage, message):
    shutil.copytree(VERSION_1 / "study", folder, dirs_exist_ok=True)
    (path,) = folder.glob("*/edits/*")
    path.write_bytes(spoiled := path.read_bytes().replace(*damage))
    api = start()
    row = api.cases()["a.png"]
    assert message in api.http.get(f"cases/{row['id']}").json()["error"]
    assert api.try_edit(row, "start", at=ROOT).status_code == 400
    traced = run("trace", folder, "-o", folder.parent / "out")
    assert traced.status == 1 and message in traced.err
    assert path.read_bytes() == spoiled


def test_newer_labels_are_refused(folder):
    shutil.copytree(VERSION_1 / "study", folder, dirs_exist_ok=True)
    path = folder / "ramiform-results" / "workbench.json"
    path.write_text(json.dumps(json.loads(path.read_text("utf-8")) | {"version": 99}))
    with pytest.raises(InputError, match="a newer Ramiform"):
        Workbench(folder)


def test_trace_keeps_a_correction_whatever_its_options(folder, start, run):
    image, out = save_crossed(folder / "a.png"), folder.parent / "out"
    source = image.read_bytes()
    assert run("trace", folder, "-o", out).status == 0
    case = corrected(start())
    assert string_of(read_tree(out / "a.swc")) != case["prufer"].tolist()
    for options, scale in [
        ((), 1),
        (("--root", "260,30", "--spacing", "0.5", "--unit", "mm"), 0.5),
    ]:
        assert run("trace", folder, "-o", out, *options).status == 0
        tree = read_tree(out / "a.swc")
        assert string_of(tree) == case["prufer"].tolist()
        np.testing.assert_allclose(tree.xyz.ravel(), scale * case["xyz"], atol=1e-3)
    assert image.read_bytes() == source


def test_an_unaided_tracing_is_not_held_against_trace(folder, start):
    image = save_crossed(folder / "a.png")
    api = start()
    api.job("trace")
    assert read_correction(find_record([image])).tree is None
    api.edit(api.open("a.png"), "check")
    assert read_correction(find_record([image])).checked


def test_a_record_follows_its_image_and_no_other(folder, start, run):
    image = save_crossed(folder / "a.png")
    corrected(start())
    shutil.copy(image, folder / "copy.png")
    states = {name: row["state"] for name, row in start().cases().items()}
    assert states == {"a.png": "corrected", "copy.png": "untraced"}

    (folder / "copy.png").unlink()
    image.rename(folder / "renamed.png")
    assert start().open("renamed.png")["tips"] == 3

    Image.open(folder / "renamed.png").rotate(180).save(image)
    (folder / "renamed.png").unlink()
    case = start().open("a.png")
    assert case["state"] == "untraced" and "has changed since" in case["notes"][0]
    assert run("trace", folder, "-o", folder.parent / "out").status == 0
    assert "were not applied" in (folder.parent / "out" / "a.swc").read_text("utf-8")


def test_a_flip_keeps_the_corrections_before_it(folder, start):
    save_crossed(folder / "a.png")
    api = start()
    crossed = corrected(api)
    assert (crossed["tips"], crossed["decisions"][0]["kind"]) == (3, "crossing")
    forked = api.edit(crossed, "flip", at=CROSSING)
    assert (forked["tips"], forked["message"]) == (4, None)
    assert all(one["kind"] != "crossing" for one in forked["decisions"])
    api = start()  # also in a later run
    back = api.edit(api.open("a.png"), "flip", at=CROSSING)
    assert back["prufer"].tolist() == crossed["prufer"].tolist()
    cut = api.edit(back, "prune", point=point_at(back, (225, 135)))
    flipped = api.edit(cut, "flip", at=CROSSING)
    ends = flipped["xyz"].reshape(-1, 3)[:, :2]
    assert np.linalg.norm(ends - TIPS[0], axis=1).min() > 40


def test_a_bridge_flips_to_an_open_gap_and_back(folder, start):
    picture = Image.open(save_crossed(folder / "a.png"))
    picture.paste(0, (232, 0, 236, 100))
    picture.save(folder / "a.png")
    api = start()
    joined = api.edit(api.open("a.png"), "root", at=ROOT)
    (bridge,) = (one["position"] for one in joined["decisions"] if one["kind"] == "bridge")
    opened = api.edit(joined, "flip", at=bridge)
    assert "gap" in [one["kind"] for one in opened["decisions"]]
    assert np.linalg.norm(opened["xyz"].reshape(-1, 3)[:, :2] - TIPS[1], axis=1).min() > 25
    assert np.array_equal(api.edit(opened, "flip", at=bridge)["xyz"], joined["xyz"])


def test_an_edit_of_an_older_state_is_refused(folder, start):
    save_trees(folder, 1)
    api = start()
    case = api.open("0.swc")
    latest = api.edit(case, "prune", point=len(case["parent"]) - 1)
    late = api.try_edit(case, "prune", point=2)
    assert late.status_code == 409 and "changed elsewhere" in late.text
    assert api.open("0.swc")["revision"] == latest["revision"]


def test_an_edit_that_cannot_be_saved_is_not_shown(folder, start, monkeypatch):
    save_trees(folder, 1)
    api = start()
    case = api.edit(api.open("0.swc"), "check")

    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        assert "No space left" in api.try_edit(case, "prune", point=9).text
    assert api.open("0.swc")["state"] == "checked"
    assert api.edit(case, "prune", point=9)["state"] == "corrected"


def test_a_folder_has_one_server_at_a_time(folder, start):
    start()
    with pytest.raises(UsageError, match="Another workbench is serving"):
        Workbench(folder)
