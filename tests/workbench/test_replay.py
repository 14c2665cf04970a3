"""Over any run of edits, flips, new roots and undos, an edit survives or is named as lost."""

import shutil
from contextlib import suppress

import numpy as np
import pytest
from PIL import Image, ImageDraw
from scipy.spatial import KDTree

from ramiform.corrections.history import History
from ramiform.errors import InputError
from ramiform.workbench.bench import Workbench
from ramiform.workbench.editor import Editor
from ramiform.workbench.views import case_view
from tests.workbench.cases import CROSSING, ROOT, save_crossed, string_of


@pytest.fixture
def open_editor(folder):
    benches = []

    def opened():
        benches.append(Workbench(folder))
        editor = Editor(benches[-1], benches[-1].read_all()[0])
        editor.trace_unaided()
        return editor

    yield opened
    for bench in benches:
        bench.close()


@pytest.fixture
def retina(folder, shared, open_editor):
    shutil.copy(shared / "images" / "retina_crossings" / "masks" / "02.png", folder)
    (folder / "s.csv").write_text("file,root_x,root_y,root_radius\n02.png,449,276,60\n")
    return open_editor()


def save_tangle(folder, rng):
    """Save a mask of a stem with branches that weave across each other."""
    picture = Image.new("L", (420, 420))
    pen = ImageDraw.Draw(picture)
    pen.line([(20, 10), (20, 400)], 255, 9)
    for y in range(50, 400, 60):
        line = [
            (20, y),
            (90, y + 10),
            (220, y + rng.uniform(-110, 110)),
            (400, rng.uniform(0, 420)),
        ]
        pen.line(line, 255, int(rng.integers(4, 8)), "curve")
    picture.save(folder / "a.png")
    (folder / "s.csv").write_text("file,root_x,root_y\na.png,20,10\n")


def do(editor, tool, **values):
    return editor.edit({"tool": tool, **values}, editor.item.revision)


def gaps(tree, places):
    return KDTree(tree.xyz).query(places)[0]


def point_at(tree, x, y):
    return int(KDTree(tree.xyz).query([x, y, 0])[1])


def state(editor):
    view = case_view(editor)
    tree = editor.tree
    return tree.parent.tobytes(), tree.xyz.tobytes(), view["state"], view["decisions"]


def correct(editor, rng, *, deleting):
    """Make a correction, and return a naive test of whether a tree still shows it."""
    before = editor.tree
    point = int(rng.integers(1, before.n_points))
    place, shift = before.xyz[point], np.append(rng.uniform(-25, 25, 2), 0)
    if deleting:
        do(editor, "prune", point=point)
        gone = before.xyz[gaps(editor.tree, before.xyz) > 8]
        # A vessel that crosses the deleted one may come to share a few of its points.
        return lambda tree: (gaps(tree, gone) < 0.01).sum() <= 10 + len(gone) / 20
    match rng.choice(["draw", "move", "reattach"]):
        case "draw":
            do(editor, "draw", point=point, path=[place + shift])
            return lambda tree: gaps(tree, place + shift) < 3
        case "move":
            do(editor, "move", point=point, at=(place + shift / 5).tolist())
            return lambda tree: gaps(tree, place + shift / 5) < 1e-6
    onto = point_at(before, *(place + shift)[:2])
    do(editor, "reattach", point=point, onto=onto)
    link = np.r_[place, before.xyz[onto]]
    return lambda tree: np.abs(np.c_[tree.xyz, tree.xyz[tree.parent]] - link).max(1).min() < 10


def walk(editor, rng, n_steps):
    """Edit at random, checking after each step. Returns how often a correction was checked."""
    history, states, tests, n_checked = editor.history, [state(editor)], {}, 0
    for _ in range(n_steps):
        draw, tree, view = rng.random(), editor.tree, case_view(editor)
        shown = {n for n, test in tests.items() if n <= history.n_done and test(tree)}
        if draw < 0.15 and states[1:]:
            do(editor, "undo")
            assert state(editor) == states[-2]
            do(editor, "redo")
            assert state(editor) == states.pop()
            do(editor, "undo")
            continue
        try:
            if draw < 0.2 and not history.checked:
                do(editor, "check")
            elif draw < 0.55:
                test = correct(editor, rng, deleting=draw < 0.3)
                tests[history.n_done] = test
            elif draw < 0.62:
                message = do(editor, "root", at=tree.xyz[rng.integers(tree.n_points)].tolist())
            elif view["decisions"]:
                flipped = rng.choice(view["decisions"])
                message = do(editor, "flip", at=flipped["position"])
            else:
                continue
        except InputError:
            assert state(editor) == states[-1]
            continue
        states.append(state(editor))
        if draw < 0.55:
            continue
        tests.pop(history.n_done, None)
        if "gap" in history.done[-1]["action"]:
            continue  # a deletion, which may take any edit with it
        after = case_view(editor)
        lost = {loss.get("step") for loss in after["losses"] if not loss["spread"]}
        for number in shown:
            assert number in lost or tests[number](editor.tree), history.steps[number - 1]["action"]
        n_checked += len(shown)
        for loss in after["losses"]:
            assert loss in view["losses"] or "Lost: " in message
        kinds = {tuple(one["chosenAt"]): one["kind"] for one in after["decisions"] if one["forced"]}
        for one in view["decisions"]:
            if one["forced"] and one["kind"] == "fork" and (draw < 0.62 or one != flipped):
                named = any(loss["place"] == one["chosenAt"] for loss in after["losses"])
                assert named or kinds[tuple(one["chosenAt"])] == "fork"

    assert np.array_equal(History(history.path).tree.xyz, editor.tree.xyz)
    for expected in reversed(states[:-1]):
        do(editor, "undo")
        assert state(editor) == expected
    return n_checked


@pytest.mark.parametrize("seed", range(3))
def test_random_edits_survive_or_are_named_and_undo_is_exact(folder, open_editor, seed):
    rng = np.random.default_rng(seed)
    save_tangle(folder, rng)
    assert walk(open_editor(), rng, 50) > 0


@pytest.mark.parametrize("seed", range(2))
def test_the_same_on_a_real_retina(retina, seed):
    assert walk(retina, np.random.default_rng(seed), 40) > 0


def test_a_deleted_vessel_does_not_return_with_a_flip(retina):
    whole = retina.tree
    view = case_view(retina)
    first = np.flatnonzero(view["branch"] == view["branch"][point_at(whole, 246, 193)])[0]
    do(retina, "prune", point=int(first))
    gone = whole.xyz[gaps(retina.tree, whole.xyz) > 5]
    do(retina, "flip", at=[227, 168])
    assert len(gone) > 100 and gaps(retina.tree, gone).min() > 1


def test_a_branch_drawn_beside_others_outlives_a_far_flip(retina):
    do(retina, "draw", path=[[314, 332, 0], [331, 351, 0]])
    assert do(retina, "flip", at=[227, 168]) is None
    assert gaps(retina.tree, [331, 351, 0]) < 1e-6


def test_each_flip_gives_what_its_button_says_and_flips_back_exactly(retina):
    wanted = {"crossing": {"fork"}, "fork": {"crossing", "cut"}, "cut": {"crossing", "fork"}}
    tree, n_flipped = retina.tree, 0
    for one in case_view(retina)["decisions"][::3]:
        try:
            do(retina, "flip", at=one["position"])
        except InputError:
            continue
        (chosen,) = (other for other in case_view(retina)["decisions"] if other["forced"])
        assert chosen["kind"] in wanted.get(one["kind"], {"gap"})
        do(retina, "flip", at=chosen["position"])
        assert np.array_equal(retina.tree.xyz, tree.xyz)
        n_flipped += 1
    assert n_flipped > 15


def test_a_fork_flips_into_one_end_of_a_long_overlap(folder, shared, open_editor):
    shutil.copy(shared / "images" / "retina_disease" / "masks" / "01_g.png", folder / "r.png")
    (folder / "s.csv").write_text("file,root_x,root_y,root_radius\nr.png,2744,1064,280\n")
    editor, n_flipped = open_editor(), 0
    tree = editor.tree
    for fork in [one for one in case_view(editor)["decisions"] if one["kind"] == "fork"][:8]:
        with suppress(InputError):
            do(editor, "flip", at=fork["position"])
            (chosen,) = (one for one in case_view(editor)["decisions"] if one["forced"])
            do(editor, "flip", at=chosen["position"])
            n_flipped += chosen["kind"] != "fork" and np.array_equal(editor.tree.xyz, tree.xyz)
    assert n_flipped >= 6


def test_flipping_back_is_a_step_and_a_new_root_keeps_the_flips(folder, open_editor):
    save_crossed(folder / "a.png")
    editor = open_editor()
    do(editor, "draw", path=[[35, 100, 0], [35, 30, 0]])
    do(editor, "flip", at=CROSSING)
    forked = string_of(editor.tree)
    do(editor, "flip", at=CROSSING)
    do(editor, "undo")
    assert string_of(editor.tree) == forked
    assert do(editor, "root", at=ROOT) is None
    assert string_of(editor.tree) == forked


def test_redo_and_undo_restore_the_check(folder, open_editor):
    save_crossed(folder / "a.png")
    editor = open_editor()
    seen = []
    for tool in ("check", "undo", "redo", "prune", "undo", "undo", "redo", "redo"):
        do(editor, tool, point=40)
        seen.append(History(editor.history.path).checked)
    assert seen == [True, False, True, False, True, False, True, False]
