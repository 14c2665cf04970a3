"""The speed of branch words: all pairs beside NBLAST, many small trees, and large training sets."""

import gzip
import resource
import time

import navis
import numpy as np
import pandas as pd

from benchmarks import accuracy_baselines as rivals
from benchmarks.timing import best_times, need_data, show
from ramiform.classify.words import WordClassifier
from ramiform.describe.words.embedding import Embedding
from ramiform.describe.words.profiles import profile_trees
from ramiform.runner import Runner
from ramiform.simulate.growth import grow_tree
from ramiform.workflows.sources import open_source


def all_pairs() -> None:
    sheet = need_data() / "cohorts/mouse_cortex/cre_all.csv"
    paths = [sheet.parent / case.file for case in open_source(sheet).cases]

    def ours() -> np.ndarray:
        profiles = profile_trees(open_source(sheet).trees)
        vectors = Embedding.fit(profiles).transform(profiles)
        return vectors @ vectors.T

    def peer() -> np.ndarray:
        clouds = []
        for path in paths:
            with gzip.open(path, "rt") as file:
                nodes = navis.read_swc(file.read()).nodes
            xyz = nodes[["x", "y", "z"]].to_numpy(float)
            parent = pd.Index(nodes.node_id).get_indexer(nodes.parent_id)
            clouds.append(rivals.cable_points(xyz - xyz[0], parent))
        return rivals.nblast(clouds)

    slow, fast = best_times(peer, ours, rounds=3)
    note = f"{fast:.2f} s against {slow:.2f} s, {len(paths)} files"
    show("Files to all pairs, times navis and NBLAST", slow / fast, 5, note=note)


def at_scale() -> None:
    rng = np.random.default_rng(0)
    kinds = [grow_tree(rng, nodes=(54, 82), angle=angle) for angle in (60, 66) * 500]
    trees = [tree.scaled(rng.lognormal(0, 0.1), "mm") for tree in kinds * 20]
    started = time.process_time()
    profiles = profile_trees(trees, runner=Runner(jobs=1))
    Embedding.fit(profiles).transform(profiles)
    each = 1000 * (time.process_time() - started) / len(trees)
    print(f"CPU ms to embed a 67-node tree: {each:.2f}")
    for n in (200, 2_000, 20_000):
        started = time.process_time()
        WordClassifier().fit(profiles[:n], np.arange(n) % 2)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        print(f"Training on {n:,}: {time.process_time() - started:.1f} CPU s; peak {peak:.1f} GB")


if __name__ == "__main__":
    all_pairs()
    at_scale()
