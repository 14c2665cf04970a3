"""Random trees of each habit, in pixels."""

from dataclasses import replace

import numpy as np

from ramiform.simulate.scenes.chance import Chance
from ramiform.simulate.scenes.clutter import FULL_SIDE
from ramiform.simulate.scenes.looks import ripple, uneven
from ramiform.simulate.scenes.walk import Habit, walk_tree
from ramiform.tree.sums import sum_from_root
from ramiform.tree.tree import Floats, Tree

Shape = tuple[int, int]


def artery(chance: Chance, root: Floats, angle: float, shape: Shape) -> Tree:
    """An artery that wraps round an organ: one long arc, or a trunk that soon divides."""
    is_arc = chance.happens(0.45)
    zoom = max(shape) / FULL_SIDE
    habit = Habit(
        tip=chance.between(0.6, 1.3),
        taper=chance.between(0.25, 0.55) if is_arc else chance.between(0.45, 1),
        spacing=chance.scale(45, 130) if is_arc else chance.scale(35, 85),
        stem=chance.between(0, 150) if is_arc else 0,
        generations=chance.count(2, 4),
        even=chance.between(0, 0.2) if is_arc else chance.between(0.25, 0.55),
        side_calibre=chance.between(0.22, 0.4) if is_arc else chance.between(0.35, 0.55),
        side_length=chance.between(0.25, 0.55),
        angle=chance.between(0.7, 1.3),
        wander=chance.scale(0.006, 0.032),
        memory=chance.scale(10, 30),
        wiggle=chance.scale(0.04, 0.9),
        wavelength=chance.scale(22, 55),
        pull=0.003 if is_arc else chance.between(0.004, 0.014),
        confine=chance.between(0.002, 0.016),
        depth=chance.between(0.2, 0.9),
        avoid=chance.between(0, 0.7),
    )
    curl = chance.sign() * (chance.between(0.005, 0.018) if is_arc else chance.between(0, 0.006))
    trunk = angle - 50 * curl, chance.between(3.5, 11), FULL_SIDE * chance.between(0.8, 1.5), curl
    tree = walk_tree(chance.rng, habit, root / zoom, np.array([trunk]), (FULL_SIDE, FULL_SIDE))
    tree = tree.scaled(zoom, None)
    assert tree.radius is not None
    # The mouth may flare or narrow, and disease narrows short stretches.
    gone = sum_from_root(tree.parent, np.full(tree.n_points, 2.0))
    mouth = 1 + chance.between(-0.5, 0.4) * np.exp(-gone / chance.between(6, 25))
    narrowed = 1 - chance.between(0, 0.7) * (ripple(tree, chance, 25) - 1.3).clip(0, 0.5) * 2
    tree = replace(tree, radius=tree.radius * mouth * narrowed)
    return uneven(tree, chance, chance.between(0.01, 0.09), chance.scale(15, 60))


def retinal_trees(
    chance: Chance, centre: Floats, angle: float, zoom: float, shape: Shape
) -> list[Tree]:
    """The veins and the arteries of a retina, whose arcades curve round towards ``angle``."""
    habit = Habit(
        tip=chance.between(0.5, 0.75) * zoom**0.5,
        taper=chance.between(0.5, 0.9),
        spacing=zoom * chance.scale(32, 70),
        thinning_out=chance.between(0.85, 1.1),
        even=chance.between(0.15, 0.4),
        side_calibre=chance.between(0.35, 0.55),
        side_length=chance.between(0.35, 0.6),
        angle=chance.between(0.9, 1.4),
        wander=chance.scale(0.008, 0.025) / zoom,
        memory=zoom * chance.scale(8, 25),
        wiggle=chance.scale(0.1, 0.7),
        wavelength=zoom * chance.scale(18, 45),
        pull=0.003 / zoom,
        avoid=chance.between(0.85, 1),
    )
    vein = zoom * chance.between(2.4, 4.2)
    trees = []
    for radius in (vein, vein * chance.between(0.65, 0.9)):
        trunks = []
        for side in (-1, 1):
            curl = -side * chance.between(0.005, 0.011) / zoom
            trunks.append((angle + side * chance.between(1.1, 1.7), radius, 520 * zoom, curl))
            nasal = angle + side * chance.between(1.9, 2.8)
            trunks.append((nasal, radius * chance.between(0.5, 0.85), 330 * zoom, 0))
            if chance.happens(0.5):
                trunks.append((chance.angle(), zoom * chance.between(0.7, 1.3), 130 * zoom, 0))
        start = centre + chance.rng.normal(0, 4 * zoom, 2)
        tree = walk_tree(chance.rng, habit, start, np.array(trunks), shape)
        trees.append(uneven(tree, chance, 0.06, 20))
    return trees


def arbor(chance: Chance, root: Floats, angle: float, shape: Shape, has_soma: bool) -> Tree:
    """Dendrites all round a soma, or an axon that runs far before it branches."""
    radius = chance.scale(1, 5.5)
    length = max(shape) * (chance.between(0.25, 0.8) if has_soma else chance.between(0.6, 1.1))
    habit = Habit(
        tip=max(radius * chance.between(0.15, 0.8), 0.6),
        taper=chance.between(0.6, 2),
        spacing=chance.scale(8, 70),
        stem=0 if has_soma else length * chance.between(0, 0.8),
        thinning_out=chance.between(0.7, 1.1),
        even=chance.between(0.1, 0.6),
        side_calibre=chance.between(0.5, 0.9),
        side_length=chance.scale(0.15, 0.6) + 0.25 * (not has_soma),
        angle=chance.between(0.7, 1.5),
        wander=chance.scale(0.008, 0.04),
        memory=chance.scale(5, 20),
        jag=chance.between(0, 0.35),
        pull=chance.scale(0.003, 0.02),
        depth=chance.between(0, 0.5),
        avoid=chance.between(0.5, 1),
    )
    n = chance.count(2, 7) if has_soma else 1
    trunks = [
        (angle + 6.3 * (i + chance.between(-0.3, 0.3)) / n * has_soma, radius, length, 0)
        for i in range(n)
    ]
    tree = walk_tree(chance.rng, habit, root, np.array(trunks), shape)
    assert tree.radius is not None
    swells = (tree.n_children() == 0) | (chance.rng.random(tree.n_points) < chance.between(0, 0.06))
    boutons = swells * chance.rng.uniform(0, chance.one_of([0, 2, 3.5]), tree.n_points)
    return replace(tree, radius=tree.radius + boutons)


def plant_root(chance: Chance, root: Floats, angle: float, shape: Shape) -> Tree:
    """One or a few long axes of nearly even width, with rows of laterals."""
    radius = chance.scale(0.8, 4.5)
    habit = Habit(
        tip=max(radius * chance.between(0.3, 0.7), 0.55),
        taper=chance.between(0.4, 1),
        spacing=chance.scale(4, 70),
        thinning_out=chance.scale(3, 12),
        generations=chance.count(1, 2),
        even=0,
        side_calibre=chance.between(0.45, 0.9),
        side_length=chance.scale(0.08, 0.5),
        angle=chance.between(0.9, 1.7),
        wander=chance.scale(0.003, 0.02),
        memory=chance.scale(8, 30),
        wiggle=chance.scale(0.02, 0.25),
        pull=chance.scale(0.001, 0.01),
        avoid=chance.between(0, 0.7),
    )
    trunks = [(angle, radius, max(shape) * chance.between(0.35, 1), 0.0)]
    for _ in range(chance.one_of([0, 0, 2, 4])):
        turn = chance.between(-1.3, 1.3)
        trunks.append((angle + turn, 0.8 * radius, chance.between(60, 350), -0.004 * turn))
    return walk_tree(chance.rng, habit, root, np.array(trunks), shape)


def bush(chance: Chance, root: Floats, angle: float, shape: Shape, largest: float = 14) -> Tree:
    """A tree of no particular habit, such as ducts, airways or the veins of a leaf."""
    radius = chance.scale(1.6, largest)
    habit = Habit(
        tip=max(radius * chance.scale(0.08, 0.6), 0.6),
        taper=chance.between(0.5, 1.5),
        spacing=chance.scale(22, 70) + 3 * radius,
        stem=chance.between(0, 60),
        thinning_out=chance.between(0.75, 1),
        generations=chance.count(2, 7),
        even=chance.between(0.1, 0.9),
        side_calibre=chance.between(0.4, 0.8),
        side_length=chance.between(0.2, 0.7),
        angle=chance.between(0.6, 1.4),
        wander=chance.scale(0.003, 0.03),
        memory=chance.scale(8, 40),
        wiggle=chance.scale(0.02, 0.6),
        jag=chance.happens(0.2) * 0.25,
        depth=chance.between(0, 0.5),
        avoid=chance.between(0.6, 1),
    )
    trunk = angle, radius, max(shape) * chance.between(0.45, 1), 0
    return walk_tree(chance.rng, habit, root, np.array([trunk]), shape)
