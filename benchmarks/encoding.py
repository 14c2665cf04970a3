"""A million 67-node trees in memory to Prüfer strings, beside navis-fastcore's Strahler orders."""

import navis_fastcore
import numpy as np

from benchmarks.timing import best_times, show
from ramiform.describe.paper.strings import encode_strings
from ramiform.runner import Runner
from ramiform.simulate.growth import grow_topology
from ramiform.tree.canonical import canonical_form
from ramiform.tree.forest import Forest
from ramiform.tree.tree import Tree
from tests.shapes import caterpillar, chain, shuffled, star

N_TREES = 1_000_000
N_DISTINCT = 10_000  # far more than a branch predictor can learn


def main() -> None:
    rng = np.random.default_rng(0)
    trees = [shuffled(rng, Tree(grow_topology(rng, nodes=(54, 82)))) for _ in range(N_DISTINCT)]
    parents = [trees[i].parent for i in rng.integers(N_DISTINCT, size=N_TREES)]
    sizes = np.array([len(parent) for parent in parents])
    forest = Forest.from_arrays(np.concatenate(parents), np.r_[0, sizes.cumsum()])
    ids = np.arange(len(forest.parent), dtype=np.int32)
    shift = np.repeat(forest.offsets[:-1], sizes).astype(np.int32)
    links = np.where(forest.parent < 0, -1, forest.parent + shift)
    peer, ours, single = best_times(
        lambda: navis_fastcore.strahler_index(ids, links),
        lambda: encode_strings(forest),
        lambda: encode_strings(forest, runner=Runner(jobs=1)),
        rounds=3,
    )
    print(f"{N_TREES:,} trees of {sizes.mean():.0f} nodes; navis-fastcore {peer:.2f} s")
    show("Times navis-fastcore", peer / ours, 2, note=f"{ours:.2f} s")
    show("Times navis-fastcore, one thread", peer / single, 2, note=f"{single:.2f} s")
    for shape, n in ((chain, 10**6), (caterpillar, 10**6 + 1), (star, 10**5)):
        small, large = (Tree(shape(size)) for size in (n // 10, n))
        tenth, whole = best_times(
            lambda t=small: canonical_form(t), lambda t=large: canonical_form(t), rounds=3
        )
        print(
            f"A {shape.__name__} of {n:,}: {whole:.3f} s, {whole / tenth:.0f} times a tenth of it"
        )


if __name__ == "__main__":
    main()
