"""The tracer's options in the editor: regions, the shortest twig, doubts and learning."""

import numpy as np
import pytest
from PIL import Image

from ramiform import open_source
from ramiform.workbench.images import OpenImage
from tests.workbench.cases import CROSSING, ROOT, TIPS, save_crossed, save_xray
from tests.workbench.driving import edit_at, editing, on_screen, open_first, shown_string


def reaches(case, place):
    return np.linalg.norm(case["xyz"].reshape(-1, 3)[:, :2] - place, axis=1).min() < 10


def test_a_region_and_the_shortest_twig_by_pointer_and_keys(page, start, folder):
    from playwright.sync_api import expect

    picture = Image.open(save_crossed(folder / "a.png"))
    picture.paste(255, (33, 78, 38, 100))  # a twig on the stem
    picture.save(folder / "a.png")
    api = start()
    open_first(page, api.server.url)
    edit_at(page, ROOT)
    assert len(shown_string(page)) == 5

    page.get_by_label("Shortest twig").press("End")
    expect(page.locator(".twigs")).to_contain_text("2 tips")
    assert api.open("a.png")["tips"] == 3  # it is only a preview
    with editing(page):
        page.get_by_text("Apply").click()

    page.keyboard.press("e")
    with editing(page):
        page.mouse.move(*on_screen(page, 225, 10))
        page.mouse.down()
        for corner in ((290, 10), (290, 80), (225, 80)):
            page.mouse.move(*on_screen(page, *corner))
        page.mouse.up()
    assert [reaches(api.open("a.png"), tip) for tip in TIPS] == [True, False]
    edit_at(page, (260, 50))
    assert reaches(api.open("a.png"), TIPS[1]) and shown_string(page) == [1, 2, 2]


@pytest.fixture
def changed_tracer(monkeypatch):
    """Make the tracer say something else of its next trees."""
    trace = OpenImage.trace

    def change(**said):
        def changed(*arguments, **options):
            tree, tracing = trace(*arguments, **options)
            return tree, tracing | said

        monkeypatch.setattr(OpenImage, "trace", changed)

    return change


def test_a_doubtful_tracing_is_left_out_until_it_is_checked(folder, start, changed_tracer):
    for i in range(3):
        save_crossed(folder / f"{i}.png")
    api = start()
    api.edit(api.open("0.png"), "root")
    api.edit(api.open("1.png"), "root")
    changed_tracer(doubtful=True, doubts=["It is noise."])
    case = api.edit(api.open("2.png"), "root", at=ROOT)
    assert (case["state"], case["doubts"]) == ("doubtful", ["It is noise."])
    assert open_source(folder).log[2].provenance == "doubtful"

    def n_used(**options):
        return api.http.post("census", json=options).json()["trees"]

    assert (n_used(), n_used(include_doubtful=True)) == (2, 3)
    api.edit(case, "check")
    assert n_used() == 3


def test_a_flip_says_so_if_the_tracer_has_changed_since(folder, start, changed_tracer):
    save_crossed(folder / "a.png")
    start().job("trace")
    api = start()
    assert api.edit(api.open("a.png"), "flip", at=CROSSING)["message"] is None
    changed_tracer(confidence=0.123)
    api = start()
    assert "whole tree may differ" in api.edit(api.open("a.png"), "flip", at=CROSSING)["message"]


def test_learning_traces_again_only_what_nobody_has_touched(folder, start):
    roots = [save_xray(folder / f"{seed}.png", seed).root for seed in range(2)]
    api = start()
    assert "checked cases" in api.job("learn")["message"]
    checked, automatic = (api.edit(api.open(f"{i}.png"), "root", at=roots[i]) for i in range(2))
    checked = api.edit(checked, "check")
    assert "Traced 1 image again" in api.job("learn")["message"]
    assert api.open("0.png")["revision"] == checked["revision"]
    again = api.open("1.png")
    assert again["revision"] != automatic["revision"] and reaches(again, roots[1])
    api.job("unlearn")
    assert np.array_equal(api.open("1.png")["xyz"], automatic["xyz"])
