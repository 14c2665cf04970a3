"""The whole job in a real browser, by clicks and keys."""

import re

import numpy as np
import pytest
import SimpleITK as sitk

from ramiform.simulate.phantoms import render_mask
from ramiform.sources.read import read_tree
from tests.workbench import cases
from tests.workbench.cases import ROOT, save_crossed, save_trees, save_xray, string_of, tips_of
from tests.workbench.driving import (
    command,
    drag,
    edit_at,
    edit_by_key,
    editing,
    on_screen,
    open_first,
    painted,
    shown_string,
)

expect = pytest.importorskip("playwright.sync_api").expect

DROP = """async (files) => {
  const dataTransfer = new DataTransfer();
  for (const [name, data] of files) dataTransfer.items.add(new File([new Uint8Array(data)], name));
  document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""
PIXEL = """([selector, x, y]) => {
  const canvas = document.querySelector(selector), box = canvas.getBoundingClientRect();
  return [...canvas.getContext("2d").getImageData(x - box.x, y - box.y, 1, 1).data];
}"""
INKED = """(selector) => {
  const canvas = document.querySelector(selector), { width, height, offsetParent } = canvas;
  const { data } = canvas.getContext("2d").getImageData(0, 0, width, height);
  const box = offsetParent.getBoundingClientRect(), found = [];
  for (let i = 0; i < data.length; i += 4) {
    if (data[i + 3] > 250) found.push([box.x + (i / 4) % width, box.y + Math.floor(i / 4 / width)]);
  }
  return found;
}"""
STEM, UPPER, LOWER = (35, 100), (130, 60), (130, 140)


def go(page, view):
    page.locator("nav").get_by_text(view).click()


def test_from_an_empty_folder_to_a_report_and_a_prediction(page, start, tmp_path):
    given = tmp_path / "given"
    save_trees(given / "wide", 5, angle=100)
    save_trees(given / "narrow", 5, seed=1, angle=30)
    save_trees(given / "odd", 1, seed=2, angle=30)  # labelled as wide, and so misclassified
    trees = {f"{path.parent.name}{path.name}": path for path in given.glob("*/*.swc")}
    rows = [f"{name},{'narrow' if 'narrow' in name else 'wide'},p{name}" for name in trees]
    (given / "labels.csv").write_text("\n".join(["file,diagnosis,patient", *rows]))
    page.goto(start().server.url)

    with page.expect_file_chooser() as chooser:
        page.get_by_text("Choose files").click()
    chooser.value.set_files(save_crossed(given / "crossed.png"))
    page.get_by_label("Open crossed.png").click()
    edit_at(page, ROOT)
    assert shown_string(page) == [1, 2, 2]
    page.keyboard.press("n")
    expect(page.locator(".reading")).to_contain_text("Crossing")
    edit_by_key(page, "f")
    expect(page.locator(".reading")).to_contain_text("your choice")
    fixed = shown_string(page)
    assert len(fixed) > 3
    page.reload()
    painted(page)
    assert shown_string(page) == fixed
    page.keyboard.press("Enter")
    expect(page.locator(".card")).to_have_attribute("data-state", "checked")

    with page.expect_response("**/api/labels"):
        page.get_by_placeholder("Subject").press_sequentially("p0")
        page.keyboard.press("Enter")
    page.evaluate(DROP, [(name, list(path.read_bytes())) for name, path in trees.items()])
    expect(page.locator(".heading")).to_contain_text("12 cases · 1 subject")
    with page.expect_file_chooser() as chooser:
        page.get_by_text("Import sheet").click()
    chooser.value.set_files(given / "labels.csv")
    page.locator("dialog").get_by_role("button", name="Import").click()
    expect(page.locator(".heading")).to_contain_text("2 labels · 12 subjects")

    go(page, "Study")
    page.get_by_label("Methods").select_option("quick")
    page.get_by_text("Run the study").click()
    page.locator("iframe[data-ready], dialog").wait_for()
    assert not page.locator("dialog").all_inner_texts()
    report = page.frame_locator("iframe")
    expect(report.locator(".answer")).to_contain_text("told apart")
    report.locator('[data-case="odd0.swc"]').last.click()
    expect(page.locator(".casebar h1")).to_have_text("odd0.swc")

    page.get_by_text("Find similar").click()
    expect(page.locator(".sides canvas")).to_have_count(2)
    expect(page.locator(".hits .case").first).to_contain_text("narrow")
    expect(page.locator(".sides")).to_contain_text(re.compile(r"\d+ of \d+ branches matched"))

    go(page, "Predict")
    page.get_by_text("Train on the labelled trees").click()
    page.keyboard.type("First try\n")
    expect(page.locator(".verdict")).to_contain_text("was trained on this case")
    save_trees(given / "new", 1, seed=9, angle=100)
    page.evaluate(DROP, [("new.swc", list((given / "new" / "0.swc").read_bytes()))])
    page.get_by_text("Added 1 file").wait_for()
    page.get_by_label("Choose another case").press_sequentially("new")
    page.keyboard.press("Enter")
    expect(page.locator(".answer > a")).to_have_text("new.swc")
    expect(page.locator(".verdict h1")).to_have_text("wide")
    expect(page.locator(".verdict")).not_to_contain_text("was trained on this case")
    page.reload()
    expect(page.get_by_role("combobox", name="Model")).to_have_value("First try.model")
    with page.expect_file_chooser() as chooser:
        page.get_by_text("Or choose a new file").click()
    chooser.value.set_files(trees["narrow0.swc"])
    expect(page.locator(".answer")).to_contain_text("Not added to the cohort")
    expect(page.locator(".verdict h1")).to_have_text("narrow")

    go(page, "Study")
    expect(page.get_by_label("Methods")).to_have_value("quick")
    expect(page.locator(".past")).to_contain_text(re.compile("default method.*1 case changed"))


def test_a_phantom_traced_by_hand_gives_its_true_string(page, start, folder):
    phantom = save_xray(folder / "phantom.png")
    open_first(page, start().server.url)
    page.get_by_role("button", name="By hand").click()
    edit_at(page, phantom.root)
    for tip in tips_of(phantom.tree):
        edit_at(page, tip)
    assert shown_string(page) == string_of(phantom.tree)
    with page.expect_download() as download:
        page.get_by_text("Save tree").click()
    download.value.save_as(folder.parent / "saved.swc")
    assert string_of(read_tree(folder.parent / "saved.swc")) == string_of(phantom.tree)


def test_each_tool_and_the_view(page, start, folder):
    save_crossed(folder / "a.png")
    api = start()
    open_first(page, api.server.url)
    page.keyboard.press("h")
    edit_at(page, ROOT)
    edit_at(page, UPPER)
    edit_at(page, LOWER)
    for start_of, tip in zip((UPPER, LOWER), cases.TIPS, strict=True):  # through the crossing
        page.mouse.click(*on_screen(page, *start_of))
        edit_at(page, tip)
    assert shown_string(page) == [1, 2, 2]

    page.keyboard.press("d")
    with editing(page):
        drag(page, on_screen(page, 35, 30), on_screen(page, *STEM))
    assert shown_string(page) == [1, 2, 2, 4, 4]
    page.keyboard.press("m")
    with editing(page):
        drag(page, on_screen(page, 35, 30), on_screen(page, 45, 20))
    xyz = api.open("a.png")["xyz"].reshape(-1, 3)
    np.testing.assert_allclose(xyz[xyz[:, 1].argmin()], (45, 20, 0), atol=1)
    page.keyboard.press("a")
    page.mouse.click(*on_screen(page, 35, 90))
    edit_at(page, (60, 100))
    assert len(shown_string(page)) in (4, 5)
    edit_by_key(page, "Control+z")
    page.keyboard.press("o")
    edit_at(page, (45, 20))
    np.testing.assert_allclose(api.open("a.png")["xyz"][:2], (45, 20), atol=1)
    page.keyboard.press("x")
    edit_at(page, (75, 88))
    assert shown_string(page) == [1, 2, 2]
    edit_by_key(page, "Control+z")
    assert len(shown_string(page)) == 5
    edit_by_key(page, "Control+y")
    assert len(shown_string(page)) == 3

    def shade():
        return page.evaluate(PIXEL, ["canvas.image", *on_screen(page, *UPPER)])[0]

    page.keyboard.press("v")
    usual, (x, y) = shade(), on_screen(page, *UPPER)
    drag(page, (x, y), (x + 40, y + 30))
    assert on_screen(page, *UPPER) == pytest.approx((x + 40, y + 30), abs=1)
    view = page.locator(".stage").get_attribute("data-view")
    page.mouse.wheel(0, -200)
    expect(page.locator(".stage")).not_to_have_attribute("data-view", view)
    assert on_screen(page, *UPPER) == pytest.approx((x + 40, y + 30), abs=1)
    page.keyboard.press("i")
    assert abs(shade() - (255 - usual)) <= 1
    drag(page, (x, y), (x, y + 60), "right")
    assert shade() > 255 - usual + 10


def test_pointing_lights_a_branch_in_all_three(page, start, folder):
    save_crossed(folder / "a.png")
    open_first(page, start().server.url)
    edit_at(page, ROOT)

    def lit():
        painted(page)
        terms = page.eval_on_selector_all(".term", "(all) => all.map((t) => t.matches('.lit'))")
        on_stem = page.evaluate(PIXEL, [".stage .marks", *on_screen(page, *STEM)])[3] > 0
        return on_stem, page.locator(".diagram").get_attribute("data-lit"), terms

    stem = True, "2", [True, False, False]
    box = page.locator(".diagram").bounding_box()
    term = page.locator(".term").first.bounding_box()
    for place in (
        on_screen(page, *STEM),
        (box["x"] + box["width"] / 2, box["y"] + box["height"] / 4),
        (term["x"] + 5, term["y"] + 5),
    ):
        page.mouse.move(*place)
        assert lit() == stem
        page.mouse.move(1, 1)
        assert lit() == (False, "", [False] * 3)


def test_a_volume_is_rotated_rerooted_pruned_and_added_to(page, start, folder):
    (tree,) = save_trees(folder.parent / "truth", 1, flatness=0, radius=0.5)
    volume = sitk.GetImageFromArray(render_mask(tree, 0.4).image.astype(np.uint8))
    sitk.WriteImage(volume, folder / "scan.nii.gz")
    api = start()
    open_first(page, api.server.url)
    with editing(page):
        page.get_by_text("Guess the root").click()
    traced, before = api.open("scan.nii.gz"), page.evaluate(INKED, "canvas.tree")
    drag(page, (150, 200), (250, 260))
    painted(page)
    after = np.array(page.evaluate(INKED, "canvas.tree"))
    assert len(set(map(tuple, before)) & set(map(tuple, after))) < len(before) / 4

    page.keyboard.press("o")
    with editing(page):
        page.mouse.click(*after[after[:, 1].argmin()].tolist())
    rerooted = api.open("scan.nii.gz")
    assert len(rerooted["parent"]) == len(traced["parent"])
    assert not np.array_equal(rerooted["xyz"][:3], traced["xyz"][:3])
    page.keyboard.press("x")
    with editing(page):
        page.mouse.click(*after[after[:, 1].argmax()].tolist())
    pruned = api.open("scan.nii.gz")
    assert pruned["tips"] < rerooted["tips"]
    page.keyboard.press("t")
    with editing(page):
        page.mouse.click(*after[after[:, 1].argmax()].tolist())
    added = api.open("scan.nii.gz")["xyz"].reshape(-1, 3)[len(pruned["parent"]) :]
    gaps = np.linalg.norm(added[:, None] - traced["xyz"].reshape(-1, 3), axis=2).min(axis=1)
    assert len(added) > 3 and gaps.max() < 3


def test_a_second_tab_and_a_killed_server_lose_nothing(page, folder):
    save_crossed(folder / "a.png")
    with command(folder) as (process, url):
        open_first(page, url)
        edit_at(page, ROOT)
        other = page.context.new_page()
        open_first(other, url)
        other.route("**/api/state*", lambda route: route.fulfill(json={}))  # it hears no news
        other.keyboard.press("x")
        page.keyboard.press("d")
        with editing(page):
            drag(page, on_screen(page, *STEM), on_screen(page, 35, 30))
        other.mouse.click(*on_screen(other, *UPPER))
        expect(other.locator(".toast")).to_contain_text("changed elsewhere")
        expect(other.locator(".term")).to_have_text(["1", "2", "2", "4", "4"])
        other.close()
        process.kill()
        expect(page.get_by_role("alert")).to_contain_text("has stopped")
    with command(folder) as (_, url):
        open_first(page, url)
        assert shown_string(page) == [1, 2, 2, 4, 4]
        edit_by_key(page, "Control+z")
        assert shown_string(page) == [1, 2, 2]


def test_markup_stays_text_and_blind_mode_hides_it(page, start, folder):
    markup = "<img src=x onerror=alert(1)>\"'&amp;"
    save_trees(folder / markup, 2)
    (folder / markup / "0.swc").rename(folder / markup / f"{markup}.swc")
    page.goto(start().server.url)
    page.get_by_text("Label all shown").click()
    page.keyboard.type(markup)
    page.get_by_text("Apply").click()
    expect(page.get_by_placeholder("Label").first).to_have_value(markup)
    for view in ("Cohort", "Trace", "Search", "Study", "Predict"):
        go(page, view)
        expect(page.locator(f".view.{view.lower()}")).to_contain_text(markup[:28])
        assert not page.locator("img[src=x]").count()

    page.get_by_label("Blind mode").click()
    expect(page.locator("main")).to_contain_text("Hidden in blind mode")
    for view in ("Cohort", "Trace", "Search"):
        go(page, view)
        expect(page.locator(f".view.{view.lower()}")).to_contain_text(
            re.compile("Case [0-9A-F]{6}")
        )
        assert "onerror" not in page.content()
