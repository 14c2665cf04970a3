"""Every command and public function at a small, a usual and ten times the usual size.

Usage: python -m benchmarks.scaling [commands] [cohorts] [trees] [images] [page]
Prints Markdown tables of seconds. Each job runs at the small size first, untimed, to compile.
A function that a command calls is timed through that command.
"""

import shutil
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import ramiform as rf
from benchmarks.commands import RAMIFORM, command
from benchmarks.scaling_page import page_actions

Jobs = Iterator[tuple[str, Callable[[], object]]]
SEED = 271


def commands(n: int, at: Path) -> Jobs:
    sheet, one, lib, model = at / "t/simulated.csv", at / "one/simulated_1.swc", at / "l", at / "m"
    rf.simulate_trees(one.parent, 1, seed=SEED + 1)
    rf.simulate_trees(at / "x", n // 10, save_as="dicom", seed=SEED)
    for name, words in {
        "simulate": ["-o", sheet.parent, "-n", n, "--subjects", n // 2, "--seed", SEED],
        "check": [sheet],
        "encode": [sheet],
        "convert": [sheet, "-o", at / "converted", "--to", "graphml"],
        "measure": [sheet, "-o", at / "measures.xlsx"],
        "search": [one, "--in", sheet],
        "study": [sheet, "-o", at / "study"],
        "train": [sheet, "-o", model],
        "predict": [model, sheet],
        "trace": [at / "x", "-o", at / "traced"],
        "library add": [lib, sheet],
        "library info": [lib],
        "library isomorphic": [lib, one],
        "library duplicates": [lib],
        "library graph": [lib, "-o", at / "graph.csv"],
        "library check": [lib],
        "library update": [lib],
        "library remove": [lib, "--where", "age<40"],
    }.items():
        yield f"`{name}`", command(RAMIFORM, *name.split(), *words)


def cohorts(n: int, at: Path) -> Jobs:
    sheet = rf.simulate_trees(at, n, subjects=n // 2, seed=SEED)
    cohort = rf.open_source(sheet)
    trees, y, subjects = list(cohort.trees), cohort.labels, cohort.subjects
    ages = [float(case.columns["age"]) for case in cohort.cases]
    table, strings = rf.measure_trees(cohort), rf.StringVectors().fit_transform(trees)
    matrices, index = rf.RMatrixVectors().fit_transform(trees), rf.TreeIndex(cohort)
    model = rf.train(cohort, at / "model")
    yield from {
        "`open_source`": lambda: rf.open_source(sheet),
        "`cohort_of`": lambda: rf.cohort_of(trees, y, subjects),
        "`canonical_forms`": lambda: rf.canonical_forms(trees),
        "`encode_strings`": lambda: rf.encode_strings(trees),
        "`StringVectors`": lambda: rf.StringVectors().fit_transform(trees),
        "`RMatrixVectors`": lambda: rf.RMatrixVectors().fit_transform(trees),
        "`cosine_similarity`, all pairs": lambda: rf.cosine_similarity(strings, strings),
        "`profile_trees`": lambda: rf.profile_trees(trees),
        "`BranchWords`": lambda: rf.BranchWords().fit_transform(trees),
        "`WordClassifier`": lambda: rf.WordClassifier().fit(trees, y).predict(trees),
        "`WordRegressor`": lambda: rf.WordRegressor().fit(trees, ages).predict(trees),
        "`NeighbourClassifier`": lambda: rf.NeighbourClassifier().fit(strings, y).predict(strings),
        "`NeighbourRegressor`": lambda: rf.NeighbourRegressor().fit(strings, ages).predict(strings),
        "`BayesClassifier`": lambda: rf.BayesClassifier().fit(matrices, y).predict(matrices),
        "`Model.load`, `predict`": lambda: rf.predict(rf.Model.load(at / "model"), trees[:1]),
        "`predict`, all trees": lambda: rf.predict(model, cohort),
        "`explain`": lambda: rf.explain(trees, y, subjects),
        "`measure_trees`": lambda: rf.measure_trees(cohort),
        "`compare_groups`": lambda: rf.compare_groups(table, y, subjects),
        "`median_tree`": lambda: rf.median_tree(trees),
        "`tree_lines`": lambda: rf.tree_lines(trees),
        "`TreeIndex`, first search": lambda: index.search(trees[0]),
        "`TreeIndex`, next search": lambda: index.search(trees[1]),
        "`TreeIndex`, every tree": lambda: index.search(cohort),
    }.items()


def single_trees(n: int, at: Path) -> Jobs:
    """Two trees of n points that fork at random, every ten points or more."""
    rng = np.random.default_rng(SEED)

    def grown() -> rf.Tree:
        slots, parent, xyz = [0], [-1], [np.zeros(3)]
        for _ in range(n // 10):
            up, heading = slots.pop(rng.integers(len(slots))), rng.normal(size=3)
            for _ in range(10):
                parent.append(up)
                xyz.append(xyz[up] + heading + rng.normal(0, 0.2, 3))
                up = len(parent) - 1
            slots += [up, up]
        return rf.Tree(parent, xyz, np.ones(len(parent)), np.r_[1, [3] * n], unit="um")

    a, b = grown(), grown()
    string, graph, neuron, cell = rf.prufer(a), rf.to_networkx(a), rf.to_navis(a), rf.to_morphio(a)
    for function in (
        *(rf.canonical_form, rf.prufer, rf.classic_prufer, rf.dfse, rf.r_matrix, rf.draw_tree),
        *(rf.to_networkx, rf.to_navis, rf.to_morphio),
    ):
        yield f"`{function.__name__}`", lambda function=function: function(a)
    yield from {
        "`decode`": lambda: rf.decode(string),
        "`from_networkx`": lambda: rf.from_networkx(graph),
        "`from_navis`": lambda: rf.from_navis(neuron),
        "`from_morphio`": lambda: rf.from_morphio(cell),
        "`write_tree`": lambda: rf.write_tree(a, at / "a.swc"),
        "`read_tree`": lambda: rf.read_tree(at / "a.swc"),
        "`position_distance`": lambda: rf.position_distance(a, b),
        "`edit_distance`": lambda: rf.edit_distance(a, b),
        "`match_branches`": lambda: rf.match_branches(a, b),
    }.items()
    rf.write_tree(b, at / "b.swc")
    pair = at / "a.swc", at / "b.swc"
    yield "The command `compare`", command(RAMIFORM, "compare", *pair, "-o", at / "pair.html")


def images(side: int, at: Path) -> Jobs:
    from PIL import Image

    rng = np.random.default_rng(SEED)
    tree = rf.grow_tree(rng)
    phantom = rf.render_xray(tree, rng, size=side)
    Image.fromarray(phantom.image).save(at / "image.png")
    Image.fromarray(phantom.mask).save(at / "mask.png")
    (at / "masks.csv").write_text("file,mask\nimage.png,mask.png\n")
    made = {}
    yield from {
        "`render_xray`": lambda: rf.render_xray(tree, rng, size=side),
        "`render_mask`, as many voxels": lambda: rf.render_mask(tree, spacing=50 / side ** (2 / 3)),
        "`read_image`": lambda: rf.read_image(at / "image.png"),
        "`segment_image`": lambda: rf.segment_image(phantom.image),
        "`trace_mask`": lambda: rf.trace_mask(phantom.mask),
        "`learn_classifier`": lambda: made.update(it=rf.learn_classifier(at / "masks.csv")),
        "Segmenting with it": lambda: made["it"].segment(phantom.image),
        "`trace_images`": lambda: rf.trace_images(at / "image.png", at / "traced"),
    }.items()


PARTS = {
    "commands": (commands, "Trees (a tenth as many images)", (20, 200, 2_000)),
    "cohorts": (cohorts, "Trees", (20, 200, 2_000)),
    "trees": (single_trees, "Points", (300, 5_000, 50_000)),
    "images": (images, "Pixels a side", (300, 1_200, 3_800)),
    "page": (page_actions, "Trees (a tenth as many images)", (20, 200, 2_000)),
}
REMARKS = {
    "commands": "Start-up is included. `convert` writes GraphML, and `measure` an Excel file.",
    "cohorts": "Estimators are fitted and applied.",
}


def main() -> None:
    for part in sys.argv[1:] or PARTS:
        jobs, title, sizes = PARTS[part]
        rows: dict[str, list[float]] = {}
        with TemporaryDirectory() as scratch:
            for size in (sizes[0], *sizes):
                (folder := Path(scratch, "work")).mkdir()
                for name, job in jobs(size, folder):
                    start = time.perf_counter()
                    job()
                    rows.setdefault(name, []).append(time.perf_counter() - start)
                shutil.rmtree(folder)
        print(f"## {part}\n\nSeconds for one run. {REMARKS.get(part, '')}\n")
        print(f"| {title} |", *(f"{size:,} |" for size in sizes))
        print("|---" * (1 + len(sizes)) + "|")
        for name, (_, *times) in rows.items():
            shown = (
                f"{t:.1f}" if t >= 1 else f"{t:.2f}" if t >= 0.1 else f"{t:.3f}" for t in times
            )
            print(f"| {name} |", *(f"{text} |" for text in shown))
        print(flush=True)


if __name__ == "__main__":
    main()
