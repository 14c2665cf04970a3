"""The kinds of scene. Each range is wide on purpose: real pictures should fall well inside it."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ramiform.simulate.growth import grow_tree
from ramiform.simulate.scenes import clutter, framing, looks
from ramiform.simulate.scenes.camera import blurred, develop, expose
from ramiform.simulate.scenes.canvas import Canvas, CrossSection, step
from ramiform.simulate.scenes.chance import Chance, heading
from ramiform.simulate.scenes.galactogram import paint_galactogram
from ramiform.simulate.scenes.habits import arbor, artery, bush, plant_root, retinal_trees
from ramiform.simulate.scenes.textures import cloud, mesh, tissue
from ramiform.tree.tree import Floats, Tree

Kind = Callable[[Canvas, Chance], None]
SIDES = (256, 288, 384, 512)
TURNED_ROUND = 0.06  # the share of scenes that are shown with dark tubes, and so hold no tree


def random_scene(rng: np.random.Generator) -> Canvas:
    """Return a square picture of any kind, with its truth. The tubes to find are bright."""
    chance = Chance(rng)
    kinds, shares = zip(*KINDS.items(), strict=True)
    kind = kinds[rng.choice(len(kinds), p=shares)]
    # A small picture fits whole into what the network is trained on, root, catheter and all.
    side = chance.one_of(SIDES[2:] if kind is fundus else SIDES)
    canvas = Canvas((side, side))
    kind(canvas, chance)
    develop(canvas, chance)
    if chance.happens(0.15):
        framing.add_margin(canvas, chance)
    if chance.happens(0.3):
        framing.add_lettering(canvas, chance)
    if chance.happens(TURNED_ROUND):
        light, text = -canvas.light, canvas.text
        canvas = Canvas(canvas.shape)
        canvas.light, canvas.text = light, text
    return canvas


def angiogram(canvas: Canvas, chance: Chance) -> None:
    """An artery filled from a catheter, over ribs, spine, lung and diaphragm."""
    root, angle = _entry(canvas, chance, outside=0.08)
    tree = artery(chance, root, angle, canvas.shape)
    assert tree.radius is not None and tree.xyz is not None
    brightness = looks.by_calibre(tree, chance, chance.scale(0.1, 0.5)) * looks.along_the_beam(tree)
    dye = canvas.add_tree(
        tree, brightness, CrossSection(chance.between(0, 0.5), 0, chance.between(0.4, 1))
    )
    if chance.happens(0.5):  # the detector's response flattens, so overlaps show less
        dye = 1.5 * (1 - np.exp(-dye))
    dye *= 1 - chance.between(0, 0.6) * chance.happens(0.5) * canvas.glow(root, 12)
    canvas.mark_root(root)
    trunk = float(tree.radius[:20].max())
    if chance.happens(0.92):
        radius = float(np.clip(trunk * chance.between(0.35, 0.8), 1.2, 6))
        x, y, _ = tree.xyz[0] - tree.xyz[min(3, tree.n_points - 1)]
        away = float(np.arctan2(y, x)) + 0.6 * chance.rng.normal()
        tube = chance.scale(0.35, 1.3) * clutter.catheter(canvas, chance, root, away, radius)
        dye = clutter.joined(canvas, dye, tube, root)
    canvas.light += dye * np.exp(chance.between(0, 0.3) * cloud(chance, canvas.shape, 130))
    if chance.happens(0.45):  # contrast that flows back
        radius = trunk * chance.between(1.2, 6)
        behind = root - radius * heading(angle + chance.between(-1.2, 1.2))
        canvas.light += chance.scale(0.08, 0.7) * clutter.pool(canvas, chance, behind, radius)

    bones = chance.scale(0.07, 0.5)
    canvas.light += chance.scale(0.1, 1) * cloud(chance, canvas.shape, 170)
    canvas.light += chance.scale(0.04, 0.3) * tissue(
        chance, canvas.shape, chance.between(1.3, 1.9), 3
    )
    for _ in range(chance.count(0, 3)):
        clutter.add_edge(canvas, chance, chance.scale(0.2, 1.8))
    for _ in range(chance.count(0, 2)):
        clutter.add_ribs(canvas, chance, bones)
    if chance.happens(0.4):
        clutter.add_wall(canvas, chance, chance.scale(0.15, 0.7))
    if chance.happens(0.5):
        clutter.add_spine(canvas, chance, bones)
    if chance.happens(0.5):
        clutter.add_fibres(canvas, chance, chance.scale(0.02, 0.12))
    if chance.happens(0.25):
        clutter.add_spots(canvas, chance, chance.scale(0.1, 0.6))
    if chance.happens(0.22):
        clutter.add_wire(canvas, chance, chance.scale(0.25, 1.3))
    if chance.happens(0.6):
        framing.add_shutter(canvas, chance, 0.8)
    elif chance.happens(0.3):
        framing.add_round_field(canvas, chance, 0.8)
    expose(canvas, chance, chance.scale(0.025, 0.2))


def fundus(canvas: Canvas, chance: Chance) -> None:
    """Arteries and veins that leave a disc together, over the choroid, nerve fibres and lesions."""
    centre = chance.place(canvas.shape, 0.12)
    zoom = chance.scale(0.7, 1.6)
    radius, angle = zoom * chance.between(26, 42), chance.angle()
    if chance.happens(0.7):
        angle = _towards_middle(canvas, centre) + chance.between(-0.4, 0.4)
    vessels: Floats = np.zeros(canvas.shape, np.float32)
    faintest = chance.scale(0.14, 0.45)
    for strength, tree in zip(
        (1, chance.between(0.45, 0.9)),
        retinal_trees(chance, centre, angle, zoom, canvas.shape),
        strict=True,
    ):
        reflex = chance.happens(0.5) * chance.between(0.1, 0.6)
        brightness = strength * looks.by_calibre(tree, chance, faintest / strength**0.7)
        drawn = canvas.add_tree(tree, brightness, CrossSection(chance.between(0, 0.6), reflex, 0.2))
        vessels = np.maximum(vessels, drawn) + 0.2 * np.minimum(vessels, drawn)
    if chance.happens(0.3):  # the sheen beside the vessels of a young eye
        sheen = (
            blurred(vessels, 3 * zoom) * (1 - canvas.tube) * cloud(chance, canvas.shape, 20).clip(0)
        )
        canvas.light -= chance.between(0.3, 1.5) * sheen

    inside = radius - canvas.distance(centre, chance.scale(0.87, 1.15), chance.angle())
    canvas.disc = step(inside, 1.5)
    canvas.mark_root(centre, 0.35 * radius)
    inside += cloud(chance, canvas.shape, 14)
    pale = chance.sign(0.9) * chance.scale(0.3, 3.5)
    disc = step(inside, chance.scale(1.2, 8)) + chance.between(0, 1) * canvas.glow(
        centre, 0.4 * radius
    )
    canvas.light += (
        vessels * (1 + 0.4 * max(pale, 0) * disc) * np.exp(0.2 * cloud(chance, canvas.shape, 150))
    )
    canvas.light -= pale * disc
    if chance.happens(0.5):  # a crescent of pigment or of atrophy
        crescent = 1 / (1 + ((inside + 3) / chance.scale(1.5, 6)) ** 2)
        canvas.light += (
            chance.sign()
            * chance.scale(0.2, 0.9)
            * crescent
            * cloud(chance, canvas.shape, 50).clip(0)
        )
    macula = centre + 5 * radius * heading(angle)
    canvas.light += chance.between(0, 1.6) * canvas.glow(macula, radius * chance.between(0.4, 1.2))

    canvas.light += chance.scale(0.1, 0.9) * cloud(chance, canvas.shape, 200)
    canvas.light += chance.scale(0.04, 0.22) * tissue(
        chance, canvas.shape, chance.between(0.9, 1.6), 2
    )
    if chance.happens(0.45):  # the choroid's vessels show through, wide and out of focus
        pattern = mesh(chance, canvas.shape, zoom * chance.between(14, 36), chance.between(1, 2))
        canvas.light += (
            chance.sign(0.25)
            * chance.scale(0.02, 0.12)
            * pattern
            * cloud(chance, canvas.shape, 200).clip(0)
        )
    if chance.happens(0.5):
        clutter.add_fibres(canvas, chance, chance.scale(0.015, 0.08))
    for _ in range(chance.one_of([0, 0, 1, 2, 3])):
        clutter.add_spots(canvas, chance, chance.sign() * chance.scale(0.3, 2))
    if chance.happens(0.8):
        framing.add_round_field(canvas, chance, 0.85)
    expose(canvas, chance, chance.scale(0.015, 0.13))


def galactogram(canvas: Canvas, chance: Chance) -> None:
    """Ducts that may be dilated or cut off, in a breast."""
    root, angle = _entry(canvas, chance, outside=0)
    if chance.happens(0.5):
        ducts = bush(chance, root, angle, canvas.shape)
    else:
        grown = grow_tree(chance.rng, nodes=(20, 110), flatness=chance.between(0, 2))
        assert grown.xyz is not None and grown.radius is not None
        zoom = max(canvas.shape) * chance.between(0.6, 1.2) / np.ptp(grown.xyz, axis=0).max()
        turn = np.eye(3)
        turn[:2, :2] = heading(angle), heading(angle + np.pi / 2)
        radius = grown.radius * zoom * chance.scale(0.5, 1.3)
        ducts = Tree(grown.parent, zoom * grown.xyz @ turn + [*root, 0], radius)
    if chance.happens(0.4):
        ducts = looks.uneven(ducts, chance, chance.between(0.1, 0.35), chance.scale(15, 60))
    ducts = looks.cut_off(ducts, chance, chance.count(0, 3))
    paint_galactogram(
        canvas, chance, ducts, contrast=chance.scale(0.4, 1.4), texture=chance.scale(0.6, 2)
    )
    expose(canvas, chance, chance.scale(0.015, 0.09), shot=0.5)


def fluorescence(canvas: Canvas, chance: Chance) -> None:
    """Beaded neurites, with or without a soma, glowing among debris and haze."""
    for _ in range(chance.one_of([1, 1, 1, 2, 3])):
        has_soma = chance.happens(0.5)
        root, angle = _entry(canvas, chance, outside=0 if has_soma else 0.3)
        tree = arbor(chance, root, angle, canvas.shape, has_soma)
        assert tree.radius is not None
        brightness = looks.by_calibre(tree, chance, chance.scale(0.15, 0.9))
        beads = looks.ripple(tree, chance, chance.scale(3, 9))
        brightness *= np.exp(chance.between(0, 0.75) * beads)
        tree = replace(tree, radius=tree.radius * np.exp(chance.between(0, 0.25) * beads))
        wall = chance.happens(0.15) * chance.between(0.4, 0.9)
        glow = canvas.add_tree(
            tree, looks.with_gaps(tree, chance, brightness), CrossSection(0, wall, 0.3)
        )
        canvas.mark_root(root)
        if has_soma:
            assert tree.radius is not None
            body = _soma(canvas, chance, root, float(tree.radius[0]))
            glow = np.maximum(glow, chance.scale(0.8, 3) * body)
        canvas.light += glow
    halo = blurred(canvas.light, chance.scale(1.5, 5))
    canvas.light += chance.scale(0.05, 1.2) * halo
    haze = chance.scale(0.004, 0.25)
    canvas.light += haze * (2 + tissue(chance, canvas.shape, chance.between(1, 2), 2)).clip(0)
    if chance.happens(0.4):
        clutter.add_edge(canvas, chance, 2 * haze)
    if chance.happens(0.2):
        clutter.add_lumps(canvas, chance, chance.scale(0.1, 0.8))
    for _ in range(chance.count(0, 3)):
        clutter.add_spots(canvas, chance, chance.scale(0.2, 2), largest=16)
    expose(canvas, chance, chance.scale(0.004, 0.12), shot=chance.between(0, 2))
    if chance.happens(0.4):  # overexposed
        canvas.light = np.minimum(canvas.light, 5 * haze + chance.scale(0.2, 0.9))
    if chance.happens(0.35):  # the black level is set above the background
        level = np.quantile(canvas.light[::4, ::4], chance.between(0.3, 0.9))
        canvas.light = np.maximum(canvas.light, min(level, canvas.light.max() / 2))


def photograph(canvas: Canvas, chance: Chance) -> None:
    """Roots, veins or ducts on paper, in soil or on a slide, with the edges of their holder."""
    for _ in range(chance.one_of([1, 1, 1, 2, 4])):
        root, angle = _entry(canvas, chance, outside=0.15)
        tree = chance.one_of([plant_root, plant_root, bush])(chance, root, angle, canvas.shape)
        brightness = looks.by_calibre(tree, chance, chance.scale(0.25, 1))
        profile = CrossSection(
            chance.between(0, 1), chance.happens(0.15) * 0.4, chance.between(0, 0.3)
        )
        drawn = canvas.add_tree(tree, brightness, profile)
        if chance.happens(0.3):  # a shadow to one side
            shadow = np.roll(blurred(drawn, 1.5), chance.rng.integers(-3, 4, 2), (0, 1))
            canvas.light -= chance.between(0.1, 0.5) * shadow * (1 - canvas.tube)
        canvas.light = np.where(
            canvas.light > 0, np.maximum(canvas.light, drawn), canvas.light + drawn
        )
        canvas.mark_root(root)
        if chance.happens(0.4):  # a seed
            seed = clutter.pool(canvas, chance, root - 6 * heading(angle), chance.between(4, 14))
            canvas.light += seed * (chance.between(-1, 1.5) - canvas.light)
    _add_anything(canvas, chance, chance.scale(0.15, 1))
    for _ in range(chance.count(0, 2)):
        framing.add_shutter(canvas, chance, 0.4)
    if chance.happens(0.15):
        framing.add_round_field(canvas, chance)
    expose(canvas, chance, chance.scale(0.008, 0.12))


def vessel_bed(canvas: Canvas, chance: Chance) -> None:
    """Several trees that enter from the edges, over capillaries or whatever else."""
    for _ in range(chance.count(2, 9)):
        root, angle = _entry(canvas, chance, outside=1)
        tree = bush(chance, root, angle, canvas.shape, largest=6)
        brightness = looks.by_calibre(tree, chance, chance.scale(0.4, 0.9))
        drawn = canvas.add_tree(tree, brightness, CrossSection(chance.between(0, 1), 0, 0.2))
        canvas.light = np.maximum(canvas.light, drawn)
    if chance.happens(0.65):
        bed = 1 + mesh(chance, canvas.shape, chance.scale(3, 10), chance.between(1.5, 3))
        bed *= (1 + 0.45 * cloud(chance, canvas.shape, 2.5)).clip(0)
        bed *= step(canvas.distance(chance.place(canvas.shape)) - chance.between(-20, 60), 6)
        canvas.light = np.maximum(canvas.light, chance.scale(0.08, 0.26) * bed)
    else:
        _add_anything(canvas, chance, chance.scale(0.3, 1.2))
    expose(canvas, chance, chance.scale(0.02, 0.12), shot=chance.between(0, 1))


def no_tree(canvas: Canvas, chance: Chance) -> None:
    _add_anything(canvas, chance, 1.5)
    for _ in range(chance.count(0, 2)):
        clutter.add_ribs(canvas, chance, chance.scale(0.1, 1))
    expose(canvas, chance, chance.scale(0.01, 0.5))


def _add_anything(canvas: Canvas, chance: Chance, strength: float) -> None:
    canvas.light += strength * chance.scale(0.05, 1) * cloud(chance, canvas.shape, 200)
    grain = tissue(chance, canvas.shape, chance.between(0.3, 1.8), chance.scale(1, 5))
    canvas.light += strength * chance.scale(0.03, 0.25) * grain
    for add, most in (
        (clutter.add_edge, 2.0),
        (clutter.add_spots, 2.5),
        (clutter.add_spots, 2.5),
        (clutter.add_lumps, 2.0),
        (clutter.add_fibres, 0.15),
        (clutter.add_scratch, 1.5),
    ):
        if chance.happens(0.4):
            add(canvas, chance, chance.sign(0.65) * strength * most * chance.scale(0.2, 1))
    if chance.happens(0.15):  # a dark tree, which is not the one to find
        other = bush(chance, *_entry(canvas, chance, outside=0.5), canvas.shape)
        canvas.light -= (
            chance.scale(0.1, 0.6) * canvas.stroke(other, 1.0, CrossSection()) * (1 - canvas.tube)
        )


def _soma(canvas: Canvas, chance: Chance, centre: Floats, trunk: float) -> Floats:
    radius = trunk * chance.between(1.6, 3.5) + 3
    inside = radius - canvas.distance(centre, chance.scale(1, 1.6), chance.angle())
    inside += 0.1 * radius * cloud(chance, canvas.shape, radius)
    canvas.soma = np.maximum(canvas.soma, step(inside, 0.7))
    canvas.tube = np.maximum(canvas.tube, canvas.soma)
    nucleus = chance.happens(0.3) * chance.between(0.2, 0.7) * canvas.glow(centre, 0.4 * radius)
    return step(inside, chance.scale(0.7, 2.5)) * (1 - nucleus)


def _entry(canvas: Canvas, chance: Chance, outside: float) -> tuple[Floats, float]:
    """Draw a root and a heading into the picture; ``outside`` is the chance of a root beyond it."""
    middle = np.array(canvas.shape[::-1]) / 2
    out = heading(chance.angle())
    reach = 1.04 if chance.happens(outside) else chance.between(0.2, 0.92)
    root = middle + reach * middle * out / np.abs(out).max()
    return root, _towards_middle(canvas, root) + chance.between(-0.7, 0.7)


def _towards_middle(canvas: Canvas, position: Floats) -> float:
    return float(np.arctan2(canvas.shape[0] / 2 - position[1], canvas.shape[1] / 2 - position[0]))


KINDS: dict[Kind, float] = {
    angiogram: 0.35,
    fundus: 0.19,
    galactogram: 0.10,
    fluorescence: 0.17,
    photograph: 0.11,
    vessel_bed: 0.06,
    no_tree: 0.02,
}
