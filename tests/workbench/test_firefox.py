"""One pass in Firefox, over typing, tracing, downloads and the report's links."""

import shutil
import zipfile
from pathlib import Path

import pytest

from ramiform import read_tree
from tests.workbench.cases import ROOT, save_crossed, save_trees, string_of
from tests.workbench.driving import PATIENCE

webdriver = pytest.importorskip("selenium.webdriver")
CSS = "css selector"


@pytest.fixture
def firefox(tmp_path):
    from selenium.webdriver.firefox.service import Service

    program, driver = shutil.which("firefox"), shutil.which("geckodriver")
    if not (program and driver):
        pytest.skip("no firefox and geckodriver on PATH")
    options = webdriver.FirefoxOptions()
    unpacked = Path(program).with_name("FirefoxApp") / "firefox"  # conda-forge's is a script
    options.binary_location = str(unpacked) if unpacked.exists() else program
    options.add_argument("-headless")
    options.set_preference("browser.download.folderList", 2)
    options.set_preference("browser.download.dir", str(tmp_path / "downloads"))
    with webdriver.Firefox(options, Service(driver)) as browser:
        browser.set_window_size(1280, 900)
        browser.implicitly_wait(PATIENCE / 1000)
        yield browser


def test_typing_tracing_downloads_and_the_reports_links(firefox, start, folder, tmp_path):
    from selenium.webdriver.support.wait import WebDriverWait

    save_trees(folder / "wide", 4, angle=100)
    save_trees(folder / "narrow", 4, seed=1, angle=30)
    save_crossed(folder / "a.png")
    api = start()

    def until(condition):
        return WebDriverWait(firefox, PATIENCE / 1000, 0.05).until(lambda _: condition())

    def find(selector):
        return firefox.find_element(CSS, selector)

    def press(text):
        firefox.find_element(
            "xpath", f'//*[self::a or self::button][contains(., "{text}")]'
        ).click()

    def keys(text):
        webdriver.ActionChains(firefox).send_keys(text).perform()

    def downloaded(pattern):
        return until(
            lambda: [p for p in tmp_path.glob(f"downloads/{pattern}") if p.stat().st_size]
        )[0]

    firefox.get(api.server.url)
    find("[data-column=label]").click()
    keys(f"wide{webdriver.Keys.TAB}Zoë 1{webdriver.Keys.ENTER}")
    until(lambda: api.cases()["a.png"]["subject"] == "Zoë 1")
    assert api.cases()["a.png"]["label"] == "wide"

    find("[aria-label='Open a.png']").click()
    stage = find(".stage[data-view]")

    def view():
        return [float(value) for value in stage.get_attribute("data-view").split(",")]

    def is_fitted():
        """The first frame is painted before the picture is fitted to the stage's middle."""
        left, top, scale = view()
        middle = left + scale * 150, top + scale * 100
        half = stage.size["width"] / 2, stage.size["height"] / 2
        return scale > 2 and middle == pytest.approx(half, abs=5)

    until(is_fitted)
    left, top, scale = view()
    x = left + scale * ROOT[0] - stage.size["width"] / 2
    y = top + scale * ROOT[1] - stage.size["height"] / 2
    webdriver.ActionChains(firefox).move_to_element_with_offset(stage, x, y).click().perform()
    find(".term")
    keys("nf")
    until(lambda: "your choice" in firefox.execute_script("return document.body.innerText"))
    press("Save tree")
    assert string_of(read_tree(downloaded("a.swc"))) == api.open("a.png")["prufer"].tolist()

    press("Cohort")
    press("Download")
    press("ZIP file")
    until(lambda: zipfile.is_zipfile(downloaded("*.zip")))
    assert len(zipfile.ZipFile(downloaded("*.zip")).namelist()) == 10

    press("Study")
    find("option[value=quick]").click()
    press("Run the study")
    frame = find("iframe[data-ready]")
    press("Predictions")
    assert "predicted" in downloaded("predictions.csv").read_text("utf-8")
    firefox.switch_to.frame(frame)
    name = find("[data-case]").get_attribute("data-case")
    find("[data-case] > a").click()
    firefox.switch_to.default_content()
    assert find(".casebar h1").text == name
