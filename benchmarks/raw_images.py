"""From raw images to trees with no options: ``python -m benchmarks.raw_images [PART...]``.

The network saw no real image. The simulator and the tracer's settings were developed with the
other sets in view; ``chase`` and ``xray_angiograms`` were held out.
"""

import csv
import sys
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image, ImageDraw, ImageFont

import ramiform
from benchmarks import score_gold, score_trees
from benchmarks.timing import need_data, show
from benchmarks.tracing_scores import right_parents

FIVE = ("drive", "hrf", "seedlings", "chase", "xray_angiograms")
JUNK, GOOD = 0.3, 0.7
SCRATCH = TemporaryDirectory()


def folder_of(name):
    images = need_data() / "images"
    return images / name if name == "xray_angiograms" else images / "raw" / name


def truth_of(name, stem):
    return np.array(Image.open(folder_of(name) / "truth" / f"{stem}.png").convert("L")) > 127


@cache
def traced(name):
    """Trace a set; return the batch, its (cable, rooted) F1 and whether each tree is doubtful."""
    folder, out = folder_of(name), Path(SCRATCH.name, name)
    sheet = folder / "sheet.csv"
    batch = ramiform.trace_images(sheet if sheet.exists() else folder / "images", out)
    trusted = {Path(case["file"]).stem for case in batch.cases if case["status"] == "traced"}
    stems = [path.stem for path in sorted((folder / "truth").glob("*.png"))]
    return batch, score_trees.score_set(folder, out), ~np.isin(stems, list(trusted))


def sets():
    for name in (*FIVE, "arcade", "octa"):
        batch, scores, doubtful = traced(name)
        roots = score_trees.roots_found(folder_of(name), batch.folder)
        junk, good = scores[:, 1] < JUNK, scores[:, 1] > GOOD
        print(
            f"{name}: {len(scores)} images; cable F1 {scores[:, 0].mean():.3f}, rooted "
            f"{scores[:, 1].mean():.3f}; roots {sum(roots)} of {len(roots)}; doubtful "
            f"{doubtful.sum()}: {doubtful[junk].sum()} of {junk.sum()} junk, "
            f"{doubtful[good].sum()} of {good.sum()} good",
            flush=True,
        )
    show("Rooted F1, five sets", np.mean([traced(name)[1][:, 1].mean() for name in FIVE]), 0.83)


def peers():
    """Other masks of the held-out sets, given to the same tracer."""
    from scipy import ndimage
    from skimage.filters import sato

    def rooted(name, stem, mask):
        path = Path(SCRATCH.name, "peer.swc")
        path.unlink(missing_ok=True)
        ramiform.write_tree(ramiform.trace_mask(mask).tree, path)
        return score_trees.score(path, truth_of(name, stem))[1]

    second = sorted((folder_of("chase") / "second").glob("*.png"))
    scores = [rooted("chase", p.stem, np.array(Image.open(p).convert("L")) > 127) for p in second]
    print(f"chase, a second observer's masks: rooted F1 {np.mean(scores):.3f}")
    # The filter is told the channel and the polarity, spared the rim, and given its best threshold.
    for name in ("chase", "xray_angiograms"):
        scores = []
        for path in sorted((folder_of(name) / "images").iterdir()):
            pixels = ramiform.read_image(path).pixels
            grey = pixels[..., 1] if pixels.ndim == 3 else pixels
            lit = pixels[..., 0] > 15 if pixels.ndim == 3 else np.ones(grey.shape, bool)
            field = ndimage.minimum_filter(lit, len(grey) // 25, mode="constant")
            ridges = sato(grey, (1.5, 2.5, 4)) * field
            cuts = np.quantile(ridges[field], (0.85, 0.89, 0.93, 0.96, 0.98))
            scores.append([rooted(name, path.stem, ridges > cut) for cut in cuts])
        print(f"{name}, Sato's filter: rooted F1", np.mean(scores, axis=0).round(3), flush=True)


def sides():
    """Tell left from right coronary arteries, as a user's two commands would."""
    result = ramiform.study(traced("arcade")[0], Path(SCRATCH.name, "study"), methods=["shape"])
    print(result, result.to_table(), sep="\n")


def stacks():
    folder = folder_of("diadem")
    for name, options in {"true": {"spacing": (1, 1, 3.03), "unit": "um"}, "no": {}}.items():
        out = Path(SCRATCH.name, f"diadem {name}")
        ramiform.trace_images(folder / "images", out, **options)
        for path in out.glob("*.swc") if not options else ():  # the scorer wants true depths
            rows = np.loadtxt(path)
            np.savetxt(path, rows * [1, 1, 1, 1, score_gold.SLICE, 1, 1])
        cable, forks, tips, _ = score_gold.score_set(folder, out).mean(axis=0)
        print(f"diadem, {name} spacing: cable {cable:.3f}, forks {forks:.3f}, tips {tips:.3f}")
    stack = ramiform.read_image(need_data() / "images/fly_airways/stacks/10_Tr9L.tif")
    print("Fly stack, with 14 true tips:", ramiform.trace_mask(ramiform.segment_image(stack)))


def lettered(picture, text, size, place):
    picture = picture.copy()
    font = ImageFont.load_default(round(size * picture.height))
    ImageDraw.Draw(picture).text(np.multiply(place, picture.size).tolist(), text, "white", font)
    return picture


def with_scale_bar(picture):
    picture = lettered(picture, "5 mm", 0.025, (0.8, 0.9))
    corners = np.multiply([(0.75, 0.94), (0.95, 0.948)], picture.size)
    ImageDraw.Draw(picture).rectangle(corners.ravel().tolist(), "white")
    return picture


def padded(picture, mode):
    canvas = Image.new(mode, (picture.width + 160, picture.height + 120))
    canvas.paste(picture, (100, 40))
    return canvas


def turned(picture):
    return picture.rotate(20, Image.Resampling.BICUBIC, expand=True)


def doubled(picture):
    return picture.resize((2 * picture.width, 2 * picture.height), Image.Resampling.BICUBIC)


# Each change of the image, and whether its truth changes alike.
CHANGES = {
    "margin": (lambda picture: padded(picture, picture.mode), True),
    "text": (
        lambda p: lettered(p, "DOE^JANE 1947-03-11\nRAO 30 CAU 25", 0.03, (0.02, 0.02)),
        False,
    ),
    "marker": (lambda picture: lettered(picture, "R", 0.1, (0.88, 0.03)), False),
    "scale bar": (with_scale_bar, False),
    "transparent canvas": (lambda picture: padded(picture, "RGBA"), True),
    "20° turn": (turned, True),
    "doubled size": (doubled, True),
}


def changes():
    """Each image is traced on its own, so that its channel and scale are found anew."""
    scratch = Path(SCRATCH.name)

    def measured(picture, truth, slack):
        picture.save(scratch / "one.png", compress_level=1)
        found = ramiform.segment_image(ramiform.read_image(scratch / "one.png"))
        tracing = ramiform.trace_mask(found)
        (scratch / "one.swc").unlink(missing_ok=True)
        ramiform.write_tree(tracing.tree, scratch / "one.swc")
        truth = np.array(truth.convert("L")) > 127
        return score_trees.score(scratch / "one.swc", truth, slack)[0], tracing.n_tips

    for name, step in (("drive", 4), ("arcade", 10)):
        paths = sorted((folder_of(name) / "images").iterdir())[::step]
        pairs = [
            (Image.open(p), Image.fromarray(truth_of(name, p.stem)).convert("L")) for p in paths
        ]
        slack = score_trees.SLACK * max(pairs[0][0].size)
        before = np.array([measured(*pair, slack) for pair in pairs])
        for title, (change, moves) in CHANGES.items():
            own_slack = slack * (2 if change is doubled else 1)
            after = np.array(
                [measured(change(p), change(t) if moves else t, own_slack) for p, t in pairs]
            )
            cable, tips = after[:, 0] - before[:, 0], after[:, 1] / before[:, 1] - 1
            print(
                f"{name}, {title}: cable F1 {cable.mean():+.3f} (worst {np.abs(cable).max():.3f}), "
                f"tips {tips.mean():+.1%} (typical image {np.median(np.abs(tips)):.1%})",
                flush=True,
            )


def galactograms():
    for angle, flatness, contrast in ((0, 1, 1), (30, 1, 1), (60, 1, 1), (0, 0, 1), (0, 1, 0.5)):
        right, ideal = [], []
        for seed in range(1000, 1050):
            rng = np.random.default_rng(seed)
            tree = ramiform.grow_tree(rng, nodes=(40, 100), flatness=flatness)
            xray = ramiform.render_xray(tree, rng, angle=angle, contrast=contrast)
            found = ramiform.trace_mask(ramiform.segment_image(xray.image))
            right.extend(right_parents(xray.tree, found.tree))
            ideal.extend(
                right_parents(xray.tree, ramiform.trace_mask(xray.mask, root=xray.root).tree)
            )
        title = f"Right parent at {angle}°, flatness {flatness}, contrast {contrast}"
        show(title, np.mean(right), 0.92, note=f"from the true mask and root {np.mean(ideal):.3f}")


def learning():
    """Learn from the first five drawn masks of a set, and trace the others."""
    for name in ("drive", "xray_angiograms", "arcade"):
        folder, out = folder_of(name), Path(SCRATCH.name, f"learned {name}")
        masks = sorted((folder / "truth").glob("*.png"))[:5]
        with Path(SCRATCH.name, "five.csv").open("w", newline="") as sheet:
            images = [next((folder / "images").glob(f"{mask.stem}.*")) for mask in masks]
            csv.writer(sheet).writerows([("file", "mask"), *zip(images, masks, strict=True)])
        ramiform.trace_images(folder / "images", out, learn_from=sheet.name)
        before, after = traced(name)[1][5:, 1], score_trees.score_set(folder, out)[5:, 1]
        print(f"{name}: rooted F1 {before.mean():.3f} before learning, {after.mean():.3f} after")


PARTS = {
    part.__name__: part for part in (sets, peers, sides, stacks, changes, galactograms, learning)
}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
