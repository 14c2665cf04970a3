"""How soon the page shows an edit on a large image, and a large cohort.

    python -m benchmarks.workbench [edits] [cohort] [server]

The server is the real command in a process of its own, and the browser is headless Chromium with
no GPU. An edit is timed in the page, from the mouse or key event to the end of the frame that shows
the saved tree. "server" is the processor time of the server's share alone, which needs no browser
and no idle machine.
"""

import shutil
import statistics
import sys
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.timing import need_data, show
from ramiform.errors import InputError
from ramiform.formats.swc import write_swc
from ramiform.simulate.growth import grow_tree
from ramiform.workbench.bench import Workbench
from ramiform.workbench.editor import Editor
from ramiform.workbench.routes.replies import packed
from ramiform.workbench.views import case_view
from tests.workbench.driving import chromium, command, find_chromium, on_screen, painted

WINDOW = {"width": 1440, "height": 900}
ROUNDS = 9
LOOK_MS = 500
N_TREES = 10_000
STOPWATCH = """() => {
  const stage = document.querySelector(".stage");
  let [began, shown] = [0, stage.dataset.revision];
  window.laps = [];
  for (const name of ["pointerup", "keydown"]) addEventListener(name, (e) => (began = e.timeStamp), true);
  new MutationObserver(() => {
    if (stage.dataset.revision === shown) return;
    shown = stage.dataset.revision;
    const afterFrame = new MessageChannel();
    afterFrame.port1.onmessage = () => laps.push(performance.now() - began);
    afterFrame.port2.postMessage(0);
  }).observe(stage, { attributeFilter: ["data-revision"] });
  window.lap = () => new Promise((done) => {
    const look = () => document.querySelector(".pending") ? setTimeout(look, 50) : requestAnimationFrame(() => setTimeout(() => done(laps.pop()), 50));
    look();
  }).finally(() => document.getElementById("toasts").replaceChildren());
}"""  # noqa: E501
TIPS = """async () => {
  const { get } = await import("./static/api.js");
  const tree = await get(`cases/${location.hash.split("/")[2]}`);
  const forks = new Set(tree.nodeParent);
  const at = (i) => [tree.xyz[3 * i], tree.xyz[3 * i + 1]];
  const size = (node) => tree.branch.filter((branch) => branch === node).length;
  const tips = [...tree.nodePoint.keys()].filter((node) => !forks.has(node) && size(node) > 60);
  return [tree.parent.length, tips.map((node) => [at(tree.nodePoint[node]), at(tree.nodePoint[node] - 30)])];
}"""  # noqa: E501


def time_edits(browser, folder: Path, image: str) -> None:
    data = need_data() / "images" / "retina_disease"
    shutil.copy(data / image, folder / f"retina{Path(image).suffix}")
    (folder / "sheet.csv").write_text("file,root_x,root_y,root_radius\nretina,2744,1064,280\n")
    with command(folder) as (_, url):
        page = browser.new_page(viewport=WINDOW)
        page.goto(url)
        page.get_by_text("Trace all automatically").click()
        page.get_by_text("Check the least certain").click(timeout=300_000)
        painted(page)
        with page.expect_response(lambda reply: '"snap":true' in (reply.request.post_data or "")):
            page.keyboard.press("t")
        n_points, tips = page.evaluate(TIPS)
        page.evaluate(STOPWATCH)
        times = defaultdict(list)

        def lap(name: str) -> bool:
            taken = page.evaluate("lap()")
            times[name] += [taken] if taken else []
            return bool(taken)

        def undo(made: bool) -> None:
            if made:
                page.keyboard.press("Control+z")
                lap("undo")

        def click(key: str, *places) -> None:
            page.keyboard.press(key)
            for place in places:
                page.mouse.click(*on_screen(page, *place))

        def drag(key: str, place) -> None:
            page.keyboard.press(key)
            x, y = on_screen(page, *place)
            page.mouse.move(x, y)
            page.mouse.down()
            page.mouse.move(x + 12, y + 9, steps=3)
            painted(page)
            page.mouse.up()

        chosen = np.random.default_rng(0).permutation(tips)[: ROUNDS + 1]
        for (tip, middle), (_, elsewhere) in zip(chosen, np.roll(chosen, 1, axis=0), strict=True):
            click("x", middle)
            if lap("delete"):
                click("t", tip)
                undo(lap("snap a branch"))
                undo(True)
            click("a", middle, elsewhere)
            undo(lap("re-attach"))
            click("o", middle)
            undo(lap("re-root"))
            drag("m", middle)
            undo(lap("move"))
            drag("d", tip)
            undo(lap("draw"))
        # The server works a flip out while the person looks at the junction.
        for name, look_ms in (("flip", LOOK_MS), ("flip without looking", 0)):
            for _ in range(ROUNDS + 1):
                page.keyboard.press("n")
                painted(page)
                page.wait_for_timeout(look_ms)
                if page.locator(".crossings kbd", has_text="F").count():
                    page.keyboard.press("f")
                    lap(name)
        page.close()
    print(f"{image}: 3,504 x 2,336 pixels, a tree of {n_points:,} points")
    for name, (first, *rest) in times.items():  # the first use loads, or compiles, its kernels
        rest = rest or [first]
        note = f"worst {max(rest):.0f}, first {first:.0f}, n = {len(rest)}"
        show(f"  {name}, median ms", statistics.median(rest), 100, at_most=True, note=note)


def time_server(folder: Path) -> None:
    shutil.copy(need_data() / "images/retina_disease/masks/01_g.png", folder / "retina.png")
    (folder / "sheet.csv").write_text("file,root_x,root_y,root_radius\nretina,2744,1064,280\n")
    bench = Workbench(folder)
    editor = Editor(bench, bench.read_all()[0])
    editor.trace_unaided()
    times = defaultdict(list)

    def lap(name: str, tool: str, **values) -> None:
        start = time.process_time()
        with suppress(InputError):
            editor.edit({"tool": tool, **values}, editor.item.revision)
            packed(case_view(editor))
            times[name].append(1000 * (time.process_time() - start))
            editor.edit({"tool": "undo"}, editor.item.revision)

    tree, decisions = editor.tree, case_view(editor)["decisions"]
    junctions = [one["position"] for one in decisions if one["kind"] != "bridge"]
    points = np.random.default_rng(0).integers(1, tree.n_points, ROUNDS + 1).tolist()
    for point, at in zip(points, junctions, strict=False):
        lap("delete", "prune", point=point)
        lap("move", "move", point=point, at=(tree.xyz[point] + [9, 9, 0]).tolist())
        lap("re-root", "reroot", point=point)
        lap("flip without looking", "flip", at=at)
        editor.prepare_flip(at)
        lap("flip", "flip", at=at)
        lap("shortest twig", "shorten", shortest=30)
    for point in points[:4]:
        square = np.array([[0, 0], [99, 0], [99, 99], [0, 99]])
        lap("leave out a region", "exclude", corners=(tree.xyz[point, :2] + square).tolist())
    bench.close()
    for name, (_, *rest) in times.items():
        note = f"worst {max(rest):.0f}, n = {len(rest)}"
        show(f"{name}, median CPU ms", statistics.median(rest), 100, at_most=True, note=note)


def time_cohort(browser, folder: Path) -> None:
    rng = np.random.default_rng(0)
    trees = [grow_tree(rng, nodes=(40, 100)) for _ in range(100)]
    for label in "ab":
        (folder / label).mkdir()
    for i in range(N_TREES):
        write_swc(trees[i % 100], folder / "ab"[i % 2] / f"{i:05}.swc", [str(i)])
    for run in ("first run", "second run"):
        with command(folder) as (_, url):
            page = browser.new_page(viewport=WINDOW)
            start = time.perf_counter()
            page.goto(url, wait_until="commit")
            page.wait_for_function("() => document.querySelector('.card')")
            cards = time.perf_counter() - start
            page.wait_for_function("() => [...document.images].every((image) => image.complete)")
            pictures = time.perf_counter() - start
            page.wait_for_function("() => !document.body.innerText.includes('reading')", timeout=0)
            read = time.perf_counter() - start
            note = f"thumbnails {pictures:.1f} s, every file checked {read:.1f} s"
            show(f"{N_TREES:,} trees, {run}, seconds to open", cards, 1, at_most=True, note=note)
            page.close()


def main() -> None:
    wanted = sys.argv[1:] or ["edits", "cohort", "server"]
    if "server" in wanted:
        with TemporaryDirectory() as folder:
            time_server(Path(folder))
    if wanted == ["server"]:
        return
    if find_chromium() is None:
        print("Skipped: no Chromium on PATH; set RAMIFORM_CHROMIUM to it.")
        return
    with chromium() as browser:
        if "cohort" in wanted:
            with TemporaryDirectory() as folder:
                time_cohort(browser, Path(folder))
        for image in ("masks/01_g.png", "photos/01_g.jpg") if "edits" in wanted else ():
            with TemporaryDirectory() as folder:
                time_edits(browser, Path(folder), image)


if __name__ == "__main__":
    main()
