"""Accuracy of segmentation, and of the whole way from a grey image to a tree.

Run as ``python -m benchmarks.segmentation [PART...]``; the parts are the keys of ``PARTS``.
"""

import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.timing import need_data, show
from benchmarks.tracing_scores import right_parents
from ramiform.images.read import read_image
from ramiform.simulate.growth import grow_tree
from ramiform.simulate.phantoms import render_xray
from ramiform.trace.segment.learn import Example, fit_classifier
from ramiform.trace.segment.tubes import segment_image
from ramiform.trace.tracing import trace_mask

FOLDS = 5
N_PHANTOMS = 60
PEAK = """
import re, sys
from ramiform.workflows.trace.batch import trace_images
for source in sys.argv[2:]:
    trace_images(source, sys.argv[1], save_mask=True)
    print(1024 * int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]))
"""


def dice(a, b):
    return 2 * (a & b).sum() / (a.sum() + b.sum())


def angiograms():
    """Return the examples numbered 1 to 40. The defaults were chosen on the odd numbers."""
    folder = need_data() / "images/xray_angiograms"
    pairs = [[folder / part / f"{n}.png" for part in ("images", "truth")] for n in range(1, 41)]
    return [Example(read_image(a).pixels, read_image(b).pixels > 127) for a, b in pairs]


def halves(scores):
    return f"odd numbers {np.mean(scores[::2]):.3f}, even (held out) {np.mean(scores[1::2]):.3f}"


def untrained():
    scores = [dice(segment_image(one.image).mask, one.mask) for one in angiograms()]
    show("Angiograms, untrained Dice", np.mean(scores), 0.70, note=halves(scores))

    images = need_data() / "images"
    photo, truth = (
        read_image(images / "retina_disease" / name).pixels
        for name in ("photos/01_g.jpg", "masks/01_g.png")
    )
    print(f"Fundus photograph, Dice: {dice(segment_image(photo[..., 1]).mask, truth > 127):.3f}")
    stack, cell = (read_image(images / f"fly_airways/{d}/10_Tr9L.tif") for d in ("stacks", "masks"))
    mask, truth = segment_image(stack.pixels, spacing=stack.grid.spacing).mask, cell.pixels > 0
    print(
        f"Fluorescence stack, Dice: {dice(mask, truth):.3f}; cell found: {mask[truth].mean():.3f}"
    )


def learned():
    examples = angiograms()
    scores = np.zeros(len(examples))
    for fold in range(FOLDS):
        model = fit_classifier([one for i, one in enumerate(examples) if i % FOLDS != fold])
        scores[fold::FOLDS] = [
            dice(model.segment(one.image).mask, one.mask) for one in examples[fold::FOLDS]
        ]
    show("Angiograms, learned Dice, 5 folds", scores.mean(), 0.76, note=halves(scores))
    model = fit_classifier(examples[::8])
    rest = [one for i, one in enumerate(examples) if i % 8]
    few = np.mean([dice(model.segment(one.image).mask, one.mask) for one in rest])
    plain = np.mean([dice(segment_image(one.image).mask, one.mask) for one in rest])
    print(f"Learned from 5 masks, Dice on the other 35: {few:.3f} (untrained {plain:.3f})")


def phantoms():
    for name, options in {"usual": {}, "half the contrast": {"contrast": 0.5}}.items():
        rng = np.random.default_rng(2026)
        overlap, right, ideal, seconds = [], [], [], []
        for _ in range(N_PHANTOMS):
            tree, start = grow_tree(rng), time.process_time()
            phantom = render_xray(tree, rng, **options)
            mask = segment_image(phantom.image, root=phantom.root).mask
            seconds.append(time.process_time() - start)
            overlap.append(dice(mask, phantom.mask))
            for scores, used in ((right, mask), (ideal, phantom.mask)):
                scores.extend(right_parents(phantom.tree, trace_mask(used, root=phantom.root).tree))
        note = (
            f"from the true mask {np.mean(ideal):.3f}; Dice {np.mean(overlap):.3f}; "
            f"{np.median(seconds) * 1000:.0f} ms to render and segment"
        )
        show(f"Phantom X-rays ({name}), right parent", np.mean(right), 0.90, note=note)


def memory():
    """The whole command's peak on a large mask, above its peak on a small one (Linux)."""
    images = need_data() / "images"
    large = images / "airways/reference/AIIB23_77.nii.gz"
    with TemporaryDirectory() as folder:
        import SimpleITK as sitk

        small = Path(folder, "small.nii.gz")
        cell = read_image(images / "fly_airways/masks/19_Tr9L.tif").pixels
        sitk.WriteImage(sitk.GetImageFromArray(cell), small)
        command = [sys.executable, "-c", PEAK, folder, small, large]
        subprocess.run(command[:-1], check=True, capture_output=True)  # compile
        base, peak = map(int, subprocess.check_output(command).split())
    size = read_image(large).pixels.nbytes
    note = f"{base / 1e6:.0f} MB before, {size / 1e6:.0f} MB decoded"
    show("Peak memory over the decoded image", (peak - base) / size, 3, at_most=True, note=note)


def disease():
    """Classify the retina masks' diagnoses with the two commands that a user would run."""
    sheet = need_data() / "images/retina_disease/sheet.csv"
    with TemporaryDirectory() as folder:
        trees, results = Path(folder, "trees"), Path(folder, "study")
        command = [sys.executable, "-m", "ramiform"]
        subprocess.run([*command, "trace", sheet, "-o", trees], check=True, capture_output=True)
        folds = ["--folds", "fold1,fold2,fold3"]
        subprocess.run([*command, "study", trees / "cohort.csv", "-o", results, *folds], check=True)


PARTS = {part.__name__: part for part in (untrained, learned, phantoms, memory, disease)}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
