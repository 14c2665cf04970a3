"""Endless streams of trees for the library's benchmarks: simulated ducts and perturbed neurons.

Both hold only their nodes, without the points between, so that a million fit on a small disk.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from benchmarks.timing import need_data
from ramiform.kernel import kernel
from ramiform.simulate.growth import DUCTS
from ramiform.sources.cohorts import read_cohort
from ramiform.tree.canonical import canonical_form
from ramiform.tree.sums import sum_from_root
from ramiform.tree.tree import Tree

NEURON_FOLDERS = ("fly_medulla", "mouse_cortex", "rat_disease")
FEWEST_NODES, MOST_NODES = 40, 100
ORDER = 4


def ducts(seed: int) -> Iterator[Tree]:
    """Yield independent ducts of 40 to 100 nodes, from the R-matrix that `simulate` uses.

    ``grow_tree`` also keeps branches apart, which would take an hour for a million.
    """
    rng = np.random.default_rng(seed)
    thresholds = np.ones((ORDER + 1, ORDER))
    for k, row in enumerate(DUCTS[: ORDER - 1], 2):
        thresholds[k, :k] = np.cumsum(row)
    parent, order = np.empty((2, MOST_NODES + 2), np.int32)
    while True:
        n = _split(rng.random(MOST_NODES + 2), thresholds, parent, order)
        if FEWEST_NODES <= n <= MOST_NODES:
            length, angle, girth, flatness = rng.lognormal(0, 0.2, 4) * [6, 1.2, 0.25, 0.5]
            xyz, heading, tips = np.zeros((n, 3)), np.zeros((n, 3)), np.zeros(n)
            _lay_out(parent[:n], rng.normal(size=(n, 4)), angle, flatness, tips, heading, xyz)
            yield Tree.trusted(parent[:n].copy(), xyz * length, girth * np.cbrt(tips), unit="mm")


def neurons(seed: int) -> Iterator[Tree]:
    cohort = read_cohort([need_data() / "cohorts" / name / "" for name in NEURON_FOLDERS])
    return (tree for _, tree in perturbed(cohort.trees, seed))


def perturbed(trees: Iterable[Tree], seed: int) -> Iterator[tuple[int, Tree]]:
    """Yield a tree's number, and a copy without up to 30% of its tips and with all nodes moved."""
    originals = []
    for tree in trees:
        form = canonical_form(tree)
        xyz = tree.xyz[form.point]
        steps = xyz - xyz[np.maximum(form.parent, 0)]
        spans = np.linalg.norm(steps, axis=1, keepdims=True)
        radius = np.ones(form.n_nodes) if tree.radius is None else tree.radius[form.point]
        originals.append((form.parent, form.n_children() == 0, steps, spans, radius))
    rng = np.random.default_rng(seed)
    while True:
        number = rng.integers(len(originals))
        parent, is_tip, steps, spans, radius = originals[number]
        keep = ~is_tip | (rng.random(len(parent)) > rng.uniform(0.05, 0.3))
        keep[0] = True
        moved = (steps + 0.15 * spans * rng.normal(size=steps.shape)) * rng.lognormal(0, 0.1)
        xyz = np.column_stack([sum_from_root(parent, axis) for axis in moved.T])
        yield number, Tree.trusted(parent, xyz, radius, unit="um").subset(keep)


KINDS = {"ducts": ducts, "neurons": neurons}


@kernel
def _split(draws, thresholds, parent, order):
    parent[0], parent[1], order[1] = -1, 0, ORDER
    node, n = 1, 2
    while node < n <= MOST_NODES:
        k = order[node]
        if k > 1:
            j = 1
            while j < k and draws[node] > thresholds[k, j - 1]:
                j += 1
            parent[n] = parent[n + 1] = node
            order[n], order[n + 1] = (j, k) if j < k else (k - 1, k - 1)
            n += 2
        node += 1
    return n


@kernel
def _lay_out(parent, noise, angle, flatness, tips, heading, xyz):
    """Siblings leave in opposite directions of a random plane; the thinner turns further."""
    for node in range(len(parent) - 1, 0, -1):
        tips[node] = max(tips[node], 1)
        tips[parent[node]] += tips[node]
    heading[1, 0], xyz[1, 0] = 1, 1.5
    for node in range(2, len(parent)):
        ahead, draw = heading[parent[node]], noise[node - node % 2]
        x, y, z = draw[0], draw[1], draw[2] * flatness
        along = x * ahead[0] + y * ahead[1] + z * ahead[2]
        side = x - along * ahead[0], y - along * ahead[1], z - along * ahead[2]
        norm = np.sqrt(side[0] ** 2 + side[1] ** 2 + side[2] ** 2)
        turn = angle * (1 - tips[node] / tips[parent[node]]) * (1 - 2 * (node % 2))
        length = tips[node] ** 0.05 * np.exp(0.22 * noise[node, 3])
        for axis in range(3):
            heading[node, axis] = np.cos(turn) * ahead[axis] + np.sin(turn) * side[axis] / norm
            xyz[node, axis] = xyz[parent[node], axis] + length * heading[node, axis]
