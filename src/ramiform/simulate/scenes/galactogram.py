"""An X-ray of a breast in which one duct has been filled with contrast through a cannula."""

import numpy as np

from ramiform.simulate.scenes import clutter
from ramiform.simulate.scenes.canvas import Canvas, CrossSection, step
from ramiform.simulate.scenes.chance import Chance
from ramiform.simulate.scenes.looks import along_the_beam
from ramiform.simulate.scenes.textures import cloud, fibres, tissue
from ramiform.tree.tree import Tree

LEAKS = 0.3  # the share of pictures in which contrast has leaked from a duct


def paint_galactogram(
    canvas: Canvas, chance: Chance, ducts: Tree, *, contrast: float = 1.0, texture: float = 1.0
) -> None:
    """Paint ducts, given in pixels, in a breast whose nipple is at their root."""
    assert ducts.xyz is not None and ducts.radius is not None
    nipple = ducts.xyz[0, :2]
    inwards = ducts.xyz[:, :2].mean(axis=0) - nipple
    angle = float(np.arctan2(inwards[1], inwards[0]))
    _paint_breast(canvas, chance, ducts, angle, texture)

    # The dye hardens the beam and the film saturates, so thick ducts are not brighter in step.
    thickness = ducts.radius * along_the_beam(ducts) / (2 * np.median(ducts.radius))
    dye = canvas.add_tree(ducts, thickness, CrossSection())
    dye = 1.3 * (1 - np.exp(-dye))
    canvas.mark_root(nipple)

    trunk = float(ducts.radius[0])
    if chance.happens(0.8):
        away = angle + np.pi + chance.between(-0.4, 0.4)
        radius = max(trunk * chance.between(0.3, 0.7), 0.8)
        cannula = chance.between(0.7, 1.8) * clutter.catheter(canvas, chance, nipple, away, radius)
        dye = clutter.joined(canvas, dye, cannula, nipple)
    canvas.light += contrast * dye
    if chance.happens(LEAKS):
        tip = ducts.xyz[chance.one_of(np.flatnonzero(ducts.n_children() == 0).tolist()), :2]
        leak = clutter.pool(canvas, chance, tip, max(canvas.shape) * chance.between(0.012, 0.04))
        canvas.light += contrast * chance.between(0.15, 0.6) * leak
    if texture and chance.happens(0.4):  # calcifications
        clutter.add_spots(canvas, chance, 0.6 * texture, largest=1.5)


def _paint_breast(
    canvas: Canvas, chance: Chance, ducts: Tree, angle: float, texture: float
) -> None:
    """Paint a paraboloid that holds the ducts, with skin, glandular tissue and ligaments."""
    assert ducts.xyz is not None
    side, nipple = max(canvas.shape), ducts.xyz[0, :2]
    skin = 0.025 * side
    x, y = (ducts.xyz[:, :2] - nipple).T
    deep, wide = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
    front = min(float(deep.min()) - 0.3 * skin, 0.3 * skin)
    opening = float(((np.abs(wide) + skin) ** 2 / (deep - front + skin)).max())
    along, across = canvas.frame(nipple, angle)
    opening = max(opening, side * chance.between(0.4, 1.2))
    inside = (along - front - across**2 / opening) / np.sqrt(1 + (2 * across / opening) ** 2)
    inside += 0.9 * skin * canvas.glow(nipple, 1.3 * skin)

    breast = 1 - np.exp(-inside.clip(0) / (skin * chance.between(1.5, 4)))
    skin_line = step(inside, 1.0) * np.exp(-inside.clip(0) / (0.004 * side + 1))
    glands = step(cloud(chance, canvas.shape, side / 4) + breast - 0.6, 0.8)
    pattern = 0.1 * (0.6 + glands) * tissue(chance, canvas.shape, 1.5) + 0.25 * glands
    for turn in (-0.5, 0.5):
        strands = fibres(chance, canvas.shape, side / 300, side / 14, angle + turn)
        pattern += 0.035 * (strands - 0.5).clip(0) * cloud(chance, canvas.shape, side / 6).clip(0)
    canvas.light += breast * (0.9 + texture * pattern) + chance.between(0.1, 0.45) * skin_line
