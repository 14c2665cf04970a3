"""Small images whose trees are known."""

import numpy as np
from PIL import Image, ImageDraw

from ramiform.describe.paper.strings import prufer
from ramiform.formats.swc import write_swc
from ramiform.simulate.growth import grow_tree
from ramiform.simulate.phantoms import render_xray
from ramiform.tree.canonical import canonical_form

ROOT, CROSSING, TIPS = (10, 100), (190, 100), [(260, 170), (260, 30)]


def save_crossed(path):
    """Save a mask of a stem whose two branches cross."""
    picture = Image.new("L", (300, 200))
    pen = ImageDraw.Draw(picture)
    pen.line([ROOT, (60, 100)], 255, 11)
    pen.line([(60, 100), (110, 60), (150, 60), TIPS[0]], 255, 9, "curve")
    pen.line([(60, 100), (110, 140), (150, 140), TIPS[1]], 255, 7, "curve")
    path.parent.mkdir(parents=True, exist_ok=True)
    picture.save(path)
    return path


def save_xray(path, seed=0):
    """Save the X-ray of a tree that lies flat enough for none of its ducts to cross."""
    rng = np.random.default_rng(seed)
    phantom = render_xray(grow_tree(rng, order=3, nodes=(12, 16), flatness=4), rng, size=600)
    Image.fromarray(phantom.image).save(path)
    return phantom


def save_trees(folder, n, seed=0, **growth):
    folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(seed)
    trees = [grow_tree(rng, order=3, nodes=(10, 24), **growth) for _ in range(n)]
    for i, tree in enumerate(trees):
        write_swc(tree, folder / f"{i}.swc")
    return trees


def string_of(tree):
    return prufer(canonical_form(tree)).tolist()


def tips_of(tree):
    return tree.xyz[tree.n_children() == 0]
