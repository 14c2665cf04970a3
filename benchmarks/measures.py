"""The time that measuring takes as the cohort grows, and against NeuroM on real trees."""

import resource
from itertools import cycle, islice

import numpy as np
import polars as pl

from benchmarks.timing import best_times, need_data, show
from ramiform.describe.measures.morphometry import branch_tables, measure_table
from ramiform.evaluate.measure_tests import compare_measures
from ramiform.report.groups import measures_section, median_section
from ramiform.runner import Runner
from ramiform.simulate.growth import grow_tree
from ramiform.tree.canonical import canonical_form, canonical_forms
from ramiform.tree.tree import Tree
from ramiform.workflows.measure import measure_trees

NEUROM_FEATURES = (
    "section_lengths", "section_path_distances", "section_radial_distances", "section_tortuosity",
    "section_branch_orders", "section_strahler_orders", "section_areas", "section_volumes",
    "remote_bifurcation_angles", "local_bifurcation_angles", "partition_asymmetry",
)  # fmt: skip


def nodes_only(tree: Tree) -> Tree:
    form = canonical_form(tree)
    return Tree(form.parent, tree.xyz[form.point], tree.radius[form.point], unit=tree.unit)


def scaling() -> None:
    rng = np.random.default_rng(0)
    kinds = [nodes_only(grow_tree(rng)) for _ in range(2000)]
    print(f"Trees of {np.mean([tree.n_points for tree in kinds]):.0f} nodes, in memory:")
    for n in (10_000, 100_000):
        trees = list(islice(cycle(kinds), n))
        one, every, branches = best_times(
            lambda trees=trees: measure_table(trees, runner=Runner(jobs=1)),
            lambda trees=trees: measure_table(trees),
            lambda trees=trees: sum(table.height for table in branch_tables(trees)),
            rounds=2,
        )
        print(f"{n:,}: {one:.2f} s on one thread, {every:.2f} on all; per branch {branches:.2f}")
    for n in (54, 500, 20_000):
        labels, subjects = ["abc"[i // 2 % 3] for i in range(n)], [str(i // 2) for i in range(n)]

        def sections(some: list[Tree] = trees[:n], by: tuple = (labels, subjects)) -> None:
            measures_section(compare_measures(measure_table(some), *by))
            median_section(canonical_forms(some), *by)

        print(f"Both report sections for {n:,} trees: {best_times(sections, rounds=2)[0]:.2f} s")
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")


def against_neurom() -> None:
    import morphio
    import neurom

    morphio.set_maximum_warnings(0)
    files = sorted((need_data() / "cohorts" / "rat_disease").rglob("*.swc"))[:20]

    def ours() -> pl.DataFrame:
        return measure_trees(files, per="branch", runner=Runner(jobs=1))

    def theirs() -> list[object]:
        cells = map(neurom.load_morphology, files)
        return [neurom.get(feature, cell) for cell in cells for feature in NEUROM_FEATURES]

    our_time, their_time = best_times(ours, theirs, rounds=2)
    note = f"20 files to branch measures, {our_time:.3f} s against {their_time:.2f}"
    show("Times as fast as NeuroM", their_time / our_time, 2, note=note)


if __name__ == "__main__":
    scaling()
    against_neurom()
