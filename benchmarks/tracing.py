"""Tracing accuracy: ``python -m benchmarks.tracing [retina] [phantoms] [flies] [airways]``."""

import csv
import gzip
import re
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import SimpleITK as sitk
import tifffile
from PIL import Image
from scipy.spatial.distance import cdist

from benchmarks import score_crossings
from benchmarks.timing import need_data, show
from benchmarks.tracing_scores import is_resolvable, landmark_counts
from ramiform import TreeIndex, cohort_of
from ramiform.describe.words.transformer import BranchWords
from ramiform.formats.swc import write_swc
from ramiform.simulate.growth import grow_tree
from ramiform.simulate.phantoms import render_mask
from ramiform.sources.read import read_tree
from ramiform.trace.tracing import trace_mask
from ramiform.tree.canonical import canonical_form
from ramiform.tree.sums import sum_from_root

FIRST_SEED = 1000  # lower seeds were used in development


def rows_of(sheet: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(sheet.read_text().splitlines()))


def read_picture(path: Path) -> np.ndarray:
    return np.array(Image.open(path).convert("L")) > 127


def read_volume(path: Path) -> tuple[np.ndarray, tuple[float, ...]]:
    image = sitk.ReadImage(path)
    return sitk.GetArrayViewFromImage(image) > 0, image.GetSpacing()


def retina() -> None:
    for name, target in (("retina_crossings", 0.85), ("retina_disease", 0.75)):
        folder, scores, held_out = need_data() / "images" / name, [], []
        with tempfile.TemporaryDirectory() as scratch:
            for row in rows_of(folder / "sheet.csv"):
                file, swc = folder / row["file"], Path(scratch) / "tree.swc"
                root = np.array([row["root_x"], row["root_y"]], float)
                radius = float(row["root_radius"])
                write_swc(trace_mask(read_picture(file), root=root, root_radius=radius).tree, swc)
                scores.append(
                    score_crossings.score(folder / "truth" / file.name, swc, root, radius)
                )
                held_out.append(int(file.name[:2]) % 2 == 0)
        score, even = np.array(scores), np.array(held_out)
        halves = f"development {score[~even].mean():.3f}, held out {score[even].mean():.3f}"
        show(name, score.mean(), target, note=f"{halves}, worst {score.min():.3f}")


def phantoms() -> None:
    for spacing, options in (
        (0.2, {}),
        (0.4, {}),
        ((0.2, 0.2, 0.5), {}),
        (0.2, {"angle": 40}),
        (0.2, {"flatness": 0}),
        (0.2, {"radius": 0.4, "length": 3.5}),
    ):
        exact = []
        for seed in range(FIRST_SEED, FIRST_SEED + 100):
            tree = grow_tree(np.random.default_rng(seed), nodes=(30, 100), **options)
            if is_resolvable(tree, np.max(spacing)):
                phantom = render_mask(tree, spacing)
                traced = trace_mask(phantom.mask, spacing=phantom.spacing).tree
                exact.append(np.array_equal(*(canonical_form(t).parent for t in (tree, traced))))
        name = f"exact string, {spacing} mm voxels {options or ''}"
        show(name, np.mean(exact), 0.95, note=f"{len(exact)} resolvable of 100")


def flies() -> None:
    folder, counts = need_data() / "images" / "fly_airways", 0
    for file in sorted((folder / "masks").iterdir()):
        traces = folder / "truth" / f"{file.stem}.traces"
        header = gzip.decompress(traces.read_bytes()).decode()
        sizes = re.search(r'<samplespacing x="(.*?)" y="(.*?)" z="(.*?)"', header).groups()
        spacing, truth = np.array(sizes, float), read_tree(traces)
        mask = tifffile.imread(file) > 0
        traced = trace_mask(mask, spacing=spacing, root=truth.xyz[0] / spacing).tree
        counts += landmark_counts(*(replace(t, xyz=t.xyz / spacing) for t in (truth, traced)), 5)
    for name, row in zip(("forks", "tips", "both"), (*counts, counts.sum(axis=0)), strict=True):
        note = "{} matched of {} true and {} traced".format(*row)
        show(f"fly_airways F1, {name}", 2 * row[0] / row[1:].sum(), 0.85, note=note)


def airways() -> None:
    folder = need_data() / "images" / "airways"
    trees, tops, in_trachea = [], [], []
    rows = rows_of(folder / "repeats.csv")
    for row in rows:
        mask, spacing = read_volume(folder / row["file"])
        tree = trace_mask(mask, spacing=spacing).tree
        form = canonical_form(tree)
        depth = sum_from_root(form.parent, np.ones(form.n_nodes)) - 1
        top = np.flatnonzero(mask.any(axis=(1, 2)))[-1] * spacing[2]
        in_trachea.append(top - tree.xyz[0, 2] < 15 and np.count_nonzero(depth == 1) == 1)
        first = np.flatnonzero((depth >= 1) & (depth <= 3))  # trachea, main and lobar bronchi
        tops.append((tree.xyz[form.point[first]], depth[first]))
        trees.append(replace(tree, unit="mm"))
    scan = np.array([row["scan"] for row in rows])
    show("roots at the top of the trachea", np.sum(in_trachea), len(rows))

    apart = []
    for i, j in zip(*np.nonzero(np.triu(scan[:, None] == scan, 1)), strict=True):
        (a, depth_a), (b, depth_b) = tops[i], tops[j]
        distance = np.where(depth_a[:, None] == depth_b, cdist(a, b), np.inf).min(axis=1)
        apart.append(distance.max() if np.array_equal(depth_a, depth_b) else np.inf)
    note = f"of {len(apart)} pairs; furthest forks {max(apart):.1f} mm apart"
    show(
        "three generations agree within 10 mm", np.sum(np.array(apart) < 10), len(apart), note=note
    )

    cohort = cohort_of(trees)
    nearest = [result.hits[0].index for result in TreeIndex(cohort).search(cohort, 1)]
    vectors = BranchWords("shape").fit_transform(trees)
    similarity = vectors @ vectors.T
    np.fill_diagonal(similarity, -np.inf)
    note = f"by words alone, {np.sum(scan[similarity.argmax(axis=1)] == scan)}"
    show("nearest is the same scan", np.sum(scan[nearest] == scan), len(rows), note=note)


if __name__ == "__main__":
    for part in (retina, phantoms, flies, airways):
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            part()
