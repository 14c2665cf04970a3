"""Slips of the hand, slow replies and second tabs change no tree unasked."""

import numpy as np
import pytest
from PIL import Image

from tests.workbench.cases import ROOT, TIPS, save_crossed, save_trees
from tests.workbench.driving import drag, edit_at, editing, on_screen, open_first, shown_string

expect = pytest.importorskip("playwright.sync_api").expect

STEM, UPPER = (35, 100), (130, 60)


@pytest.fixture
def api(page, start, folder):
    """A client of the server, whose one case is open in the page, traced, with a third tip."""
    save_crossed(folder / "a.png")
    client = start()
    case = client.edit(client.open("a.png"), "root", at=ROOT)
    client.edit(case, "draw", path=[(35, 100, 0), (35, 30, 0)])
    open_first(page, client.server.url)
    return client


def settled(page):
    expect(page.locator(".saved")).to_have_text("All edits saved")


def double_click(page, place):
    """Click twice, the second time on the tree that the first click made."""
    page.mouse.move(*on_screen(page, *place))
    page.evaluate("Object.defineProperty(Event.prototype, 'timeStamp', { value: 0 })")
    with editing(page):
        page.mouse.down()
        page.mouse.up()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    settled(page)


def test_a_double_click_is_one_click(page, api):
    page.keyboard.press("x")
    double_click(page, (35, 96))
    assert shown_string(page) == [1, 2, 2]
    edit_at(page, UPPER)
    page.keyboard.press("t")
    double_click(page, UPPER)
    with page.expect_request("**/edit") as sent:
        page.mouse.click(*on_screen(page, *TIPS[0]))
    assert "point" not in sent.value.post_data_json  # the second click set no anchor


def test_a_drag_does_not_outlive_its_tree(page, api):
    page.keyboard.press("m")
    x, y = on_screen(page, *UPPER)
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + 20, y + 20)
    with editing(page):
        changed = api.edit(api.open("a.png"), "reroot", point=150)
    page.mouse.up()
    expect(page.locator(".toast")).to_contain_text("nothing was moved")
    assert np.array_equal(api.open("a.png")["xyz"], changed["xyz"])


def test_a_stale_tab_does_not_undo_what_another_did(page, api):
    page.route("**/api/state*", lambda route: route.fulfill(json={}))  # it hears no news
    theirs = api.edit(api.open("a.png"), "draw", path=[(20, 100, 0), (20, 170, 0)])
    page.keyboard.press("Control+z")
    expect(page.locator(".term")).to_have_count(len(theirs["prufer"]))
    page.keyboard.press("Control+z")
    expect(page.locator("dialog")).to_contain_text("not made in this tab")
    page.keyboard.press("Enter")
    settled(page)
    assert api.open("a.png")["revision"] == theirs["revision"]


def test_an_edit_whose_reply_is_lost_is_made_once_and_shown(page, api):
    def lose_reply(route):
        route.fetch()
        route.abort()

    page.route("**/edit", lose_reply, times=1)
    page.keyboard.press("d")
    with editing(page):
        drag(page, on_screen(page, 20, 100), on_screen(page, 20, 170))
    assert api.open("a.png")["tips"] == 4
    expect(page.get_by_role("alert")).to_be_hidden()


def test_a_replaced_image_shows_its_own_picture(page, api, folder):
    with page.expect_response("**/backdrop") as backdrop:
        Image.open(folder / "a.png").resize((150, 100)).save(folder / "a.png")
        page.evaluate("dispatchEvent(new Event('focus'))")
    assert b'"width": 150' in backdrop.value.body()
    expect(page.locator(".casebar .badge")).to_have_text("Untraced")


def test_no_view_shows_another_case_than_the_one_asked_for(page, start, folder):
    save_trees(folder / "a", 3)
    save_trees(folder / "b", 3, seed=1)
    save_crossed(folder / "a" / "new.png")
    api = start()
    model, untraced = api.job("train", name="m")["made"], api.cases()["a/new.png"]["id"]
    for address, text in {
        f"predict/{untraced}": "a/new.png has no tree",
        f"predict/gone/{model}": "no such case",
        f"predict/{api.column('id')[0]}/gone.model": "no such model",
        f"search/{untraced}": "a/new.png has no tree",
        "search/gone": "no such case",
        "trace/gone.png": "no such case",
        "study/gone": "no such report",
    }.items():
        page.goto(f"{api.server.url}#/{address}")
        expect(page.locator(".blank")).to_contain_text(text)
