"""Morphometry per branch and per tree. ``catalogue`` defines every column."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ramiform.describe.measures import cable as sums
from ramiform.describe.measures.cable import Cable, summarise
from ramiform.describe.measures.catalogue import CATALOGUE, SHOLL_PERCENTS, Per
from ramiform.describe.measures.course import Courses
from ramiform.describe.measures.rings import RING_COLUMNS, ring_measures
from ramiform.describe.measures.space import space_filling
from ramiform.errors import UsageError
from ramiform.runner import Runner
from ramiform.tree.canonical import Forms, canonical_form, canonical_forms
from ramiform.tree.forest import batches, offsets_of
from ramiform.tree.sums import sum_below, sum_from_root
from ramiform.tree.tree import Bools, Floats, Ints, Tree, frozen

Columns = dict[str, NDArray[Any]]

BATCH_POINTS = 50_000  # some fifty arrays of this length should stay in cache
MAX_SPHERES = 1000
ABRUPT = 2  # times the usual radius of a tip


def measure_table(
    trees: Iterable[Tree], *, sholl_step: float | None = None, runner: Runner | None = None
) -> pl.DataFrame:
    """Return one row of measures for each tree. What a tree's data cannot give is null.

    sholl_step: also count crossings at the multiples of this radius, in the trees' own unit.
    """
    check_step(sholl_step)
    task = partial(_tree_rows, sholl_step=sholl_step)
    parts = list(_map_batches(task, trees, runner)) or [task([Tree(np.array([-1]))]).clear()]
    table = pl.concat(parts, how="diagonal")
    # Batches differ in how far these two families of columns go; past that, the count is zero.
    placed = pl.when(pl.col("positions") == "used")
    table = table.with_columns(
        pl.col("^n_streams_.*$").fill_null(0),
        *(placed.then(pl.col(name).fill_null(0)) for name in table.columns if "sholl_at" in name),
    )
    return table.select(list(_in_order(table.columns, "tree")))


def branch_tables(trees: Iterable[Tree], *, runner: Runner | None = None) -> Iterator[pl.DataFrame]:
    """Yield tables of one row for each branch. Column ``tree`` counts the trees from 0."""
    done = 0
    for table, n_trees in _map_batches(_branch_rows, trees, runner):
        yield table.with_columns(pl.col("tree") + done)
        done += n_trees
    if not done:
        yield _branch_rows([Tree(np.array([-1]))])[0]


def ring_table(trees: Iterable[Tree], disc_radii: Iterable[float]) -> pl.DataFrame:
    """Return one row of measures in the rings around each tree's root disc."""
    rows = [ring_measures(tree, radius) for tree, radius in zip(trees, disc_radii, strict=True)]
    columns = {name: np.array([row[name] for row in rows], float) for name in RING_COLUMNS}
    return _frame(columns, "tree", pl.Series("unit", [None] * len(rows))).drop("unit")


def check_step(sholl_step: float | None) -> None:
    """Refuse a Sholl step that is no length."""
    if sholl_step is not None and not 0 < sholl_step < np.inf:
        raise UsageError(f"The Sholl step must be a positive length, not {sholl_step:g}.")


def _map_batches(task: Any, trees: Iterable[Tree], runner: Runner | None) -> Iterator[Any]:
    runner = runner or Runner()
    return runner.map(task, batches(runner.track(trees, "Measuring"), BATCH_POINTS))


def _branch_rows(trees: Sequence[Tree]) -> tuple[pl.DataFrame, int]:
    # One at a time, since only then does geometry decide the labels of equal subtrees.
    each = [canonical_form(tree) for tree in trees]
    arrays = (
        frozen(np.concatenate([getattr(form, name) for form in each]))
        for name in ("parent", "preorder", "point", "strahler")
    )
    forms = Forms(*arrays, offsets=offsets_of([form.n_nodes for form in each]))  # type: ignore[misc]
    columns = _branch_columns(Cable.of(trees), forms)
    tree = pl.Series("tree", columns["tree"], pl.Int64)
    table = _frame(columns, "branch", _units(trees).gather(tree)).insert_column(0, tree)
    return table.filter(pl.col("branch") > 1), len(trees)


def _tree_rows(trees: Sequence[Tree], sholl_step: float | None) -> pl.DataFrame:
    cable = Cable.of(trees)
    forms = canonical_forms(cable.forest, runner=Runner(jobs=1))
    branch = _branch_columns(cable, forms)
    with np.errstate(divide="ignore", invalid="ignore"):
        columns = _summaries(branch, forms, cable) | _horton(branch, forms)
        columns |= _reach(cable, sholl_step) | space_filling(cable)
        length = columns["total_length"]
        columns["length_density"] = length / columns["hull_area"]
        columns["area_density"] = 2 * columns["mean_radius"] * columns["length_density"]
        columns["length_per_volume"] = length / columns["ellipsoid_volume"]
    state = pl.Series("positions", ["absent", "used", "inconsistent"])
    positions = state.gather(cable.has_positions.astype(int) + cable.inconsistent)
    return _frame(columns, "tree", _units(trees)).insert_column(1, positions)


def _branch_columns(cable: Cable, forms: Forms) -> Columns:
    """Measure the branch above every node. A root has none, so its geometry is NaN."""
    n, roots = len(forms.parent), forms.offsets[:-1]
    tree = np.repeat(np.arange(len(forms)), np.diff(forms.offsets))
    root = roots[tree]
    is_root = forms.parent < 0
    up = root + np.maximum(forms.parent, 0)
    point = cable.forest.offsets[tree] + forms.point
    n_children = np.bincount(up[~is_root], minlength=n)
    # Hung from one more node, the batch is a single tree, and one pass sums over all of it.
    links = frozen(np.r_[-1, np.where(is_root, 0, up + 1)], np.int32)

    def below(values: NDArray[Any]) -> Floats:
        return sum_below(links, np.r_[0, values])[1:]

    def above(values: NDArray[Any]) -> Floats:
        return sum_from_root(links, np.r_[0, values])[1:]

    along = cable.branch_sums(forms)
    length = along[:, sums.LENGTH].copy()
    tips_below, length_below, path = below(n_children == 0), below(length), above(length)
    along[roots] = length[roots] = path[roots] = np.nan
    end = cable.xyz.take(point, axis=0)
    step = end - end.take(up, axis=0)
    chord = _norm(step)
    radius = _ratio(along[:, sums.RADIUS_LENGTH], along[:, sums.KNOWN_LENGTH])
    tortuosity, kind = _ratio(length, chord), cable.kind[point]
    columns: Columns = {
        "tree": tree,
        "up": up,
        "known_length": along[:, sums.KNOWN_LENGTH],
        "radius_length": along[:, sums.RADIUS_LENGTH],
        "branch": np.arange(n) - root + 1,
        "parent": forms.parent + 1,
        "kind": np.where(kind < 0, np.nan, kind),
        "n_children": n_children,
        "generation": above(~is_root) - 1,
        "strahler": forms.strahler,
        "tips_below": tips_below,
        "length": length,
        "length_below": length_below,
        "path_distance": path,
        "radial_distance": _norm(end - end.take(root, axis=0)),
        "chord": chord,
        "tortuosity": np.where(tortuosity < sums.SHORTEST_RATIO, np.nan, np.maximum(tortuosity, 1)),
        "radius": radius,
        "surface": along[:, sums.SURFACE],
        "volume": along[:, sums.VOLUME],
        "radius_ratio": _ratio(radius, radius[up]),
        "parent_angle": _angle(step, step.take(up, axis=0)),
        "murray_ratio": _murray(radius, up, n_children),
        **dict(zip("xyz", end.T, strict=True)),
    }

    columns |= _course_columns(Courses.of(cable, forms, n_children), tree, n_children == 0)

    # Siblings are consecutive nodes, so a bifurcation's children are a and a + 1.
    a = np.flatnonzero((n_children[up] == 2) & (forms.parent > 0))[::2]
    b, first_edge = a + 1, along[:, sums.FIRST_EDGE :]
    tips, cables = (tips_below[a], tips_below[b]), (length_below[a], length_below[b])
    at_bifurcations = {
        "fork_angle": _angle(step[a], step[b]),
        "local_fork_angle": _angle(first_edge[a], first_edge[b]),
        "asymmetry": abs(tips[0] - tips[1]) / np.maximum(tips[0] + tips[1] - 2, 1),
        "length_asymmetry": _ratio(abs(cables[0] - cables[1]), cables[0] + cables[1]),
        "sibling_ratio": _ratio(np.minimum(radius[a], radius[b]), np.maximum(radius[a], radius[b])),
    }
    for name, values in at_bifurcations.items():
        columns[name] = np.full(n, np.nan)
        columns[name][up[a]] = values
    return columns


def _course_columns(courses: Courses, tree: Ints, is_tip: Bools) -> Columns:
    tips = np.flatnonzero(is_tip & ~np.isnan(courses.end_radius))
    by_width = courses.end_radius[tips[np.lexsort([courses.end_radius[tips], tree[tips]])]]
    counts = np.bincount(tree[tips], minlength=tree[-1] + 1)[tree[tips]]
    starts = np.searchsorted(tree[tips], tree[tips])
    median = (by_width[starts + (counts - 1) // 2] + by_width[starts + counts // 2]) / 2
    end_ratio = np.full(len(tree), np.nan)
    end_ratio[tips] = _ratio(courses.end_radius[tips], median)
    return vars(courses) | {
        "curvature": _ratio(courses.turning, courses.curved_length),
        "squared_curvature": _ratio(courses.squared_turning, courses.curved_length),
        "end_ratio": end_ratio,
    }


def _murray(radius: Floats, up: Ints, n_children: Ints) -> Floats:
    cube = radius * radius * radius
    children = np.bincount(up, cube, len(up)).astype(float, copy=False)
    return _ratio(children, np.where(n_children > 0, cube, np.nan))


def _summaries(branch: Columns, forms: Forms, cable: Cable) -> Columns:
    roots, offsets = forms.offsets[:-1], forms.offsets
    is_branch = forms.parent >= 0
    is_tip, is_fork = (
        is_branch & (branch["n_children"] == 0),
        is_branch & (branch["n_children"] > 1),
    )
    # Zero, or NaN where the tree has no such data: a lone point's sums would not show that.
    no_length = cable.length[cable.forest.offsets[:-1]]
    no_radius = np.where(np.diff(offsets) > 1, 0, np.nan)

    def total(values: NDArray[Any]) -> Floats:
        return np.add.reduceat(np.where(is_branch, values, 0.0), roots)

    def over(name: str, where: NDArray[Any] | None = None) -> Floats:
        values = branch[name] if where is None else np.where(where, branch[name], np.nan)
        return summarise(values, offsets)

    columns: Columns = {
        "n_points": np.diff(cable.forest.offsets),
        "n_branches": np.diff(offsets) - 1,
        "n_tips": total(is_tip),
        "n_forks": total(is_fork),
        "n_multiway_forks": total(branch["n_children"] > 2),
        "n_stems": branch["n_children"][roots],
        "total_length": total(branch["length"]) + no_length,
        "mean_terminal_length": over("length", is_tip)[0],
        "mean_inner_length": over("length", is_fork)[0],
        "mean_radius": total(branch["radius_length"]) / total(branch["known_length"]),
        "mean_terminal_radius": over("radius", is_tip)[0],
        "total_surface": total(branch["surface"]) + no_radius,
        "total_volume": total(branch["volume"]) + no_radius,
        "strahler": forms.strahler[roots],
        "mean_curvature": total(branch["turning"]) / total(branch["curved_length"]),
        "mean_squared_curvature": total(branch["squared_turning"]) / total(branch["curved_length"]),
    }
    has_ends = total(~np.isnan(branch["end_ratio"])) > 0
    abrupt = total(branch["end_ratio"] >= ABRUPT * (1 - 1e-9))
    columns["n_abrupt_ends"] = np.where(has_ends, abrupt, np.nan)
    columns["mean_tip_generation"], _, columns["max_generation"] = over("generation", is_tip)
    columns["mean_path_distance"], _, columns["max_path_distance"] = over("path_distance", is_tip)
    for name in _AVERAGED:
        spread = over(name.removeprefix("branch_"))
        columns |= dict(zip((f"mean_{name}", f"sd_{name}", f"max_{name}"), spread, strict=True))
    return columns


_AVERAGED = (
    "branch_length", "radius_ratio", "sibling_ratio", "murray_ratio", "fork_angle",
    "local_fork_angle", "parent_angle", "tortuosity", "asymmetry", "length_asymmetry",
    "taper", "narrowing", "dilation",
)  # fmt: skip


def _horton(branch: Columns, forms: Forms) -> Columns:
    """Count each order's streams, and fit the ratios between orders."""
    order, n_orders = forms.strahler, int(forms.strahler.max())
    is_branch = forms.parent >= 0
    cell = (branch["tree"] * n_orders + order - 1)[is_branch]

    def by_order(values: NDArray[Any]) -> NDArray[Any]:
        return np.bincount(cell, values[is_branch], len(forms) * n_orders).reshape(-1, n_orders)

    def ratio(values: Floats) -> Floats:
        known = np.isfinite(np.log(values))
        x: Floats = np.arange(n_orders, dtype=float) * known
        x = (x - x.sum(axis=1, keepdims=True) / known.sum(axis=1, keepdims=True)) * known
        return np.exp((x * np.log(np.where(known, values, 1))).sum(axis=1) / (x * x).sum(axis=1))

    streams = by_order((order != order[branch["up"]]) | (forms.parent == 0))
    radius = by_order(branch["radius_length"]) / by_order(branch["known_length"])
    return {
        "bifurcation_ratio": 1 / ratio(streams),
        "length_ratio": ratio(by_order(branch["length"]) / streams),
        "diameter_ratio": ratio(radius),
        **{f"n_streams_{k + 1}": streams[:, k] for k in range(n_orders)},
    }


def _reach(cable: Cable, sholl_step: float | None) -> Columns:
    """Measure how the points fill space: extents and Sholl crossings."""
    roots = cable.forest.offsets[:-1]
    radial, gyration = cable.spread()
    reach = np.maximum.reduceat(radial, roots)
    extent = np.maximum.reduceat(cable.xyz, roots) - np.minimum.reduceat(cable.xyz, roots)
    profile = cable.crossings(radial, reach / 100, 99)
    columns: Columns = {
        "max_radial_distance": reach,
        "gyration_radius": gyration,
        **{f"extent_{axis}": values for axis, values in zip("xyz", extent.T, strict=True)},
        "sholl_max": profile.max(axis=1),
        "sholl_max_radius": (profile.argmax(axis=1) + 1) * reach / 100,
        "sholl_mean": profile.mean(axis=1),
        **{f"sholl_percent_{percent}": profile[:, percent - 1] for percent in SHOLL_PERCENTS},
    }
    if sholl_step is not None:
        farthest = float(np.nan_to_num(reach).max())
        if farthest > MAX_SPHERES * sholl_step:
            raise UsageError(
                f"A tree reaches {farthest:g} from its root, so a Sholl step of {sholl_step:g} "
                f"would give more than {MAX_SPHERES} columns. Choose a larger step."
            )
        n_spheres = max(int(farthest / sholl_step), 1)
        counts = cable.crossings(radial, np.full(len(roots), float(sholl_step)), n_spheres)
        columns |= {f"sholl_at_{(k + 1) * sholl_step:.10g}": counts[:, k] for k in range(n_spheres)}
    return columns


def _norm(vectors: Floats) -> Floats:
    return np.sqrt(np.einsum("ij,ij->i", vectors, vectors))


def _ratio(top: Floats, bottom: Floats) -> Floats:
    return top / np.where(bottom > 0, bottom, np.nan)


def _angle(a: Floats, b: Floats) -> Floats:
    cosine = _ratio(np.einsum("ij,ij->i", a, b), _norm(a) * _norm(b))
    return np.degrees(np.arccos(np.clip(cosine, -1, 1)))


def _units(trees: Sequence[Tree]) -> pl.Series:
    return pl.Series("unit", [tree.unit for tree in trees], pl.String)


def _in_order(names: Iterable[str], per: Per) -> dict[str, str]:
    """Return the catalogued names, in the catalogue's order, each with its unit."""
    names = list(names)
    ordered: dict[str, str] = {}
    for measure in CATALOGUE[per]:
        if measure.name[-1].isupper():
            family = [name for name in names if name.startswith(measure.name[:-1])]
            ordered |= dict.fromkeys(family, measure.unit)
        elif measure.name in names:
            ordered[measure.name] = measure.unit
    return ordered


def _frame(columns: Columns, per: Per, units: pl.Series) -> pl.DataFrame:
    series = [units]
    for name, unit in _in_order(columns, per).items():
        values = pl.Series(name, np.ascontiguousarray(columns[name]), nan_to_null=True)
        series.append(values.cast(pl.Int64) if unit == "count" else values)
    return pl.DataFrame(series)
