"""The page's actions on a whole cohort, for ``benchmarks.scaling``. Edits are in ``workbench``."""

from collections.abc import Callable, Iterator
from pathlib import Path

from ramiform import simulate_trees
from tests.workbench.driving import chromium, command, painted


def page_actions(n: int, folder: Path) -> Iterator[tuple[str, Callable[[], object]]]:
    sheet = simulate_trees(folder / "trees", n, subjects=n // 2, seed=271)
    simulate_trees(folder / "images", n // 10, save_as="dicom", seed=271)
    with chromium() as browser, command(sheet.parent) as (_, url):
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        page.set_default_timeout(180_000)

        def until(condition: str) -> None:
            page.wait_for_function(f"() => {condition}")

        def shows(selector: str) -> None:
            until(f"document.querySelector({selector!r})")

        def says(text: str) -> None:
            until(f"document.body.innerText.includes({text!r})")

        def go(view: str) -> None:
            page.locator("nav").get_by_text(view).click()

        def press(text: str) -> None:
            page.get_by_text(text).first.click()

        def import_sheet() -> None:
            with page.expect_file_chooser() as chooser:
                press("Import sheet")
            chooser.value.set_files(sheet)
            with page.expect_response("**/api/sheet*apply*"):
                page.locator("dialog").get_by_role("button", name="Import").click()

        def label() -> None:
            with page.expect_response("**/api/labels"):
                page.get_by_placeholder("Subject").first.fill("new")
                page.keyboard.press("Enter")

        def train() -> None:
            press("Train on the labelled")
            page.keyboard.press("Enter")
            shows(".verdict")

        def blind() -> None:
            with page.expect_response("**/api/blind"):
                press("Blind mode")

        def add_images() -> None:
            with page.expect_file_chooser() as chooser:
                press("Add files")
            chooser.value.set_files(sorted((folder / "images").glob("*.dcm")))
            says(f"Added {n // 10} files")

        yield "Open the cohort", lambda: (page.goto(url), shows(".card"))
        yield "Import a sheet", import_sheet
        yield "Type a subject", label
        yield "Export the trees", lambda: (press("Download"), press("A ZIP file"), says("Saved"))
        yield "Open a case", lambda: (go("Trace"), painted(page))
        yield "Find similar, first time", lambda: (press("Find similar"), shows(".sides canvas"))
        go("Study")
        yield "Run a study", lambda: (press("Run the study"), shows("iframe[data-ready]"))
        go("Predict")
        yield "Train and predict", train
        go("Cohort")
        yield "Add the images", add_images
        yield "Trace the images", lambda: (press("Trace all automatically"), says("Traced"))
        yield "Blind mode", blind
