"""How the width and the brightness of a tree vary along it."""

from dataclasses import replace

import numpy as np

from ramiform.simulate.scenes.chance import Chance
from ramiform.tree.sums import sum_from_root
from ramiform.tree.tree import Floats, Tree


def ripple(tree: Tree, chance: Chance, length: float) -> Floats:
    """Return a value of spread 1 for each point, which changes over about ``length`` pixels."""
    assert tree.xyz is not None
    waves = chance.rng.normal(0, 2 / length, (3, 8))
    return np.sin(tree.xyz @ waves + chance.rng.uniform(0, 7, 8)).sum(axis=1) / 2


def uneven(tree: Tree, chance: Chance, amount: float, length: float) -> Tree:
    """Return the tree with narrowings and dilations of about ``amount`` in log radius."""
    assert tree.radius is not None
    return replace(tree, radius=tree.radius * np.exp(amount * ripple(tree, chance, length)))


def by_calibre(tree: Tree, chance: Chance, faintest: float) -> Floats:
    """Return each point's brightness: 1 for the trunk, and ``faintest`` for the thinnest twig."""
    assert tree.radius is not None
    size = np.log(tree.radius)
    thinness = (size.max() - size) / max(np.ptp(size), 0.7)
    brightness = faintest ** (thinness ** chance.scale(1, 2))
    return brightness * np.exp(
        chance.scale(0.02, 0.25) * ripple(tree, chance, chance.scale(12, 100))
    )


def with_gaps(tree: Tree, chance: Chance, brightness: Floats) -> Floats:
    """Dim a few short stretches, as where the dye is thin or the tube leaves the focus."""
    dips = (ripple(tree, chance, chance.scale(6, 20)) - 1.4).clip(0, 0.5) * 2
    return brightness * (1 - chance.between(0.3, 0.9) * dips)


def along_the_beam(tree: Tree) -> Floats:
    """Return how much longer a ray's way through each point is, for the tube's slope."""
    assert tree.xyz is not None
    edge = tree.xyz - tree.xyz[tree.parent.clip(0)]
    flat = np.linalg.norm(edge[:, :2], axis=1) + 1e-9
    return ((np.linalg.norm(edge, axis=1) + 1e-9) / flat).clip(1, 2.2) ** 0.6


def cut_off(tree: Tree, chance: Chance, cuts: int) -> Tree:
    """Return the tree with some thick branches ending abruptly, as where a duct is blocked."""
    ends = np.zeros(tree.n_points)
    ends[chance.rng.integers(tree.n_points // 8 + 1, tree.n_points + 1, cuts) - 1] = 1
    return tree.subset(sum_from_root(tree.parent, ends) - ends == 0)
