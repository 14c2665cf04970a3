"""The field's usual descriptions of a tree, as rivals: NBLAST, persistence and morphometrics."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from ramiform.describe.measures.morphometry import branch_tables
from ramiform.tree.canonical import canonical_form
from ramiform.tree.tree import Tree

NBLAST_POINTS = 200
NBLAST_SPREAD = 30.0  # its scoring matrix is for fly neurons, in µm
IMAGE_SIDE = 20


def cable_points(xyz: np.ndarray, parent: np.ndarray) -> np.ndarray:
    """Return NBLAST_POINTS positions spread evenly along the edges. A root's parent is negative."""
    above = np.where(parent[:, None] < 0, xyz, xyz[parent])
    lengths = np.linalg.norm(xyz - above, axis=1)
    ends = np.cumsum(lengths)
    marks = (np.arange(NBLAST_POINTS) + 0.5) * ends[-1] / NBLAST_POINTS
    edge = np.searchsorted(ends, marks)
    return xyz[edge] + ((ends[edge] - marks) / lengths[edge])[:, None] * (above - xyz)[edge]


def nblast(clouds: Sequence[np.ndarray], targets: Sequence[np.ndarray] | None = None) -> np.ndarray:
    """Return mean NBLAST scores, with all clouds scaled by one factor and not registered."""
    import navis_fastcore as core

    factor = NBLAST_SPREAD / np.median([np.linalg.norm(c.std(axis=0)) for c in targets or clouds])

    def dotprops(group: Sequence[np.ndarray]) -> list[object]:
        return [core.Dotprop.from_points(cloud * factor, k=5, threads=1) for cloud in group]

    if targets is None:
        return np.asarray(core.nblast_allbyall(dotprops(clouds), symmetry="mean"))
    return np.asarray(core.nblast(dotprops(clouds), dotprops(targets), symmetry="mean"))


def root_clouds(trees: Sequence[Tree]) -> list[np.ndarray]:
    return [cable_points(tree.xyz - tree.xyz[0], tree.parent) for tree in trees]


def neighbour_votes(similar: np.ndarray, y: np.ndarray, k: int = 5) -> np.ndarray:
    """Return the class of each row's k nearest columns, votes weighted against class size."""
    nearest = y[np.argsort(-similar, axis=1)[:, :k]]
    votes = (nearest[..., None] == np.arange(y.max() + 1)).sum(axis=1)
    return (votes / np.bincount(y).clip(1)).argmax(axis=1)


def persistence_bars(tree: Tree) -> np.ndarray:
    """Return each tip's distance from the root, and that of the fork where a farther one wins."""
    form = canonical_form(tree)
    radial = np.linalg.norm(tree.xyz[form.point] - tree.xyz[0], axis=1)
    farthest = np.where(form.n_children() == 0, radial, -1)
    bars = []
    for node in range(form.n_nodes - 1, 0, -1):
        up = form.parent[node]
        if farthest[up] >= 0:
            bars.append((min(farthest[up], farthest[node]), radial[up]))
        farthest[up] = max(farthest[up], farthest[node])
    return np.array([*bars, (farthest[0], 0)])


def persistence_images(bars: Sequence[np.ndarray], reference: Sequence[np.ndarray]) -> np.ndarray:
    """Return the square roots of blurred diagrams, on a grid that spans ``reference``."""
    reach = np.quantile([b.max() for b in reference], 0.95)
    grid = np.linspace(0, reach, IMAGE_SIDE)
    images = []
    for own in bars:
        tip, fork = np.exp(-0.5 * ((own.T[..., None] - grid) * IMAGE_SIDE / reach) ** 2)
        images.append((tip.T * abs(own[:, 0] - own[:, 1]) / reach @ fork).ravel())
    return np.sqrt(images)


def persistence_model() -> object:
    return make_pipeline(
        PCA(20, whiten=True, svd_solver="full"),
        LogisticRegression(class_weight="balanced", max_iter=1000),
    )


def morphometrics(trees: Sequence[Tree]) -> np.ndarray:
    """Return extents, size, and the mean, spread and maximum of each per-branch measure."""
    branches = pl.concat(branch_tables(trees))
    values = (
        pl.selectors.numeric().exclude("tree", "branch", "parent", "kind", "x", "y", "z").as_expr()
    )
    table = branches.group_by("tree").agg(
        pl.len(),
        pl.col("length").sum().alias("cable"),
        values.mean().name.suffix(" mean"),
        values.std().name.suffix(" spread"),
        values.max().name.suffix(" maximum"),
    )
    extents = [np.r_[np.ptp(t.xyz, axis=0), t.xyz.mean(axis=0) - t.xyz[0]] for t in trees]
    return np.nan_to_num(np.hstack([table.sort("tree").drop("tree").to_numpy(), extents]))


def morphometrics_model() -> object:
    return RandomForestClassifier(200, class_weight="balanced", min_samples_leaf=2, random_state=0)
