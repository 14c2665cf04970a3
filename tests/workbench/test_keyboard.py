"""Every view, worked by the keyboard alone."""

import re

import pytest

from tests.workbench.cases import ROOT, save_crossed, save_trees
from tests.workbench.driving import edit_by_key, editing, on_screen, open_first, shown_string

expect = pytest.importorskip("playwright.sync_api").expect

NAME = """() => {
  const { ariaLabel, labels, innerText } = document.activeElement;
  return ariaLabel ?? labels?.[0]?.innerText ?? innerText;
}"""


def tab_to(page, name, key="Tab"):
    for _ in range(120):
        page.keyboard.press(key)
        if (
            re.match(rf"{re.escape(name)}(?!\w)", page.evaluate(NAME))
            and page.locator("body :focus").count()
        ):
            return
    pytest.fail(f"Tab never reaches {name!r}")


def use(page, name, key="Tab"):
    page.get_by_text(name).or_(page.get_by_label(name)).first.wait_for()
    tab_to(page, name, key)
    page.keyboard.press("Enter")


def test_a_reload_asks_before_it_drops_what_is_being_typed(page, start, folder):
    save_trees(folder, 2)
    api = start()
    page.goto(api.server.url)
    page.get_by_label("Label", exact=True).first.click()
    page.keyboard.type("benign")
    page.on("dialog", lambda dialog: dialog.dismiss())
    with page.expect_event("dialog") as asked:
        page.evaluate("setTimeout(() => location.reload())")
    assert asked.value.type == "beforeunload"
    page.keyboard.press("Enter")
    expect(page.locator(".heading")).to_contain_text("1 label")
    assert api.column("label") == ["benign", None]


def test_cards_and_the_table(page, start, folder):
    save_trees(folder, 3)
    api = start()
    page.goto(api.server.url)
    page.locator(".card").first.wait_for()
    tab_to(page, "Label all shown")
    tab_to(page, "Subject")
    page.keyboard.type("p1\np2\n")
    page.keyboard.press("Shift+Tab")
    for text in ("duct ectasia", "p3"):
        page.keyboard.type(text)
        page.keyboard.press("Tab")
    expect(page.locator(".heading")).to_contain_text("1 label · 3 subjects")
    assert api.column("subject") == ["p1", "p2", "p3"]
    page.keyboard.press("Control+z")
    expect(page.locator(".heading")).to_contain_text("2 subjects")

    tab_to(page, "Layout")
    page.keyboard.press("ArrowDown")
    tab_to(page, "Select 0.swc")
    page.keyboard.press("Space")
    use(page, "Exclude…", "Shift+Tab")
    page.keyboard.type("blurred\n")
    expect(page.locator(".line").last).to_contain_text("Excluded")
    tab_to(page, "Select 1.swc")
    tab_to(page, "Label")
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.evaluate("navigator.clipboard.writeText('a\\tq1\\r\\nb\\tq2\\r\\n')")
    page.keyboard.press("Control+v")
    expect(page.locator(".heading")).to_contain_text("2 labels · 3 subjects")
    assert (api.column("label"), api.column("excluded")) == (
        [None, "a", "b"],
        ["blurred", None, None],
    )


def test_the_editor(page, start, folder):
    save_crossed(folder / "a.png")
    api = start()
    open_first(page, api.server.url)
    box = page.locator(".stage").bounding_box()
    for _ in range(round((box["x"] + box["width"] / 2 - on_screen(page, *ROOT)[0]) / 10)):
        page.keyboard.press("ArrowLeft")
    edit_by_key(page, "Space")
    assert shown_string(page) == [1, 2, 2]

    page.keyboard.type("db")  # the Draw tool, on the stem
    with editing(page):
        page.keyboard.down("Space")
        for _ in range(12):
            page.keyboard.press("ArrowUp")
        page.keyboard.up("Space")
    assert shown_string(page) == [1, 2, 2, 4, 4]
    page.keyboard.press("Shift+B")
    edit_by_key(page, "Delete")
    assert shown_string(page) == [1, 2, 2]
    page.keyboard.press("Enter")
    expect(page.locator(".card")).to_have_attribute("data-state", "checked")


def test_search_study_and_predict(page, start, folder):
    save_trees(folder / "wide", 4, angle=100)
    save_trees(folder / "narrow", 4, seed=1, angle=30)
    page.goto(start().server.url)
    use(page, "Search")
    page.locator(".drawing").first.wait_for()
    tab_to(page, "Choose another case")
    page.keyboard.type("wide")
    for key in ("ArrowDown", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".sides figure").first).to_contain_text("wide/1.swc")
    tab_to(page, "A tree")
    page.keyboard.press("b")
    expect(page.locator(".pointing")).to_contain_text("Branch 2 on the left")

    use(page, "Study")
    page.get_by_text("It will use 8 trees").wait_for()
    tab_to(page, "Methods")
    page.keyboard.press("ArrowDown")
    use(page, "Run the study")
    page.locator("iframe[data-ready]").wait_for()
    expect(page.locator(".past")).to_contain_text("default method")

    use(page, "Predict")
    use(page, "Train on the labelled trees")
    page.keyboard.type("Mine\n")
    expect(page.locator(".verdict h1")).to_have_text("wide")
    expect(page).to_have_url(re.compile("Mine.model$"))
