"""Search on six public cohorts: precision at 5, and finding a tree again after tips are missed."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.preprocessing import StandardScaler

from benchmarks import accuracy_baselines as rivals
from benchmarks.accuracy import SHEETS
from benchmarks.timing import need_data, show
from ramiform.cli.console import print_table
from ramiform.evaluate.folds import codes_of
from ramiform.tree.tree import Tree
from ramiform.workflows.search import TreeIndex
from ramiform.workflows.sources import cohort_of, open_source
from tests.ducts import without_tips

OURS = ("size", "prufer", "dfse", "rmatrix", "topology", "shape", "auto")
MISSED = (0.05, 0.1, 0.2, 0.3)
QUERIES = 60  # from each cohort, at each share of missed tips

Similarity = Callable[[Sequence[Tree], Sequence[Tree]], np.ndarray]


def searched(method: str, queries: Sequence[Tree], trees: Sequence[Tree]) -> np.ndarray:
    """Return (queries, trees) scores, as the search command gives them."""
    similar = np.full((len(queries), len(trees)), -np.inf)
    results = TreeIndex(cohort_of(trees)).search(list(queries), len(trees), method=method)
    for row, result in zip(similar, results, strict=True):
        row[[hit.index for hit in result.hits]] = [hit.score for hit in result.hits]
    return similar


def by_nblast(queries: Sequence[Tree], trees: Sequence[Tree]) -> np.ndarray:
    return rivals.nblast(rivals.root_clouds(queries), rivals.root_clouds(trees))


def by_persistence(queries: Sequence[Tree], trees: Sequence[Tree]) -> np.ndarray:
    asked, held = ([rivals.persistence_bars(tree) for tree in some] for some in (queries, trees))
    return -euclidean_distances(*(rivals.persistence_images(bars, held) for bars in (asked, held)))


def by_morphometrics(queries: Sequence[Tree], trees: Sequence[Tree]) -> np.ndarray:
    scaler = StandardScaler()
    held = scaler.fit_transform(rivals.morphometrics(trees))
    return -euclidean_distances(scaler.transform(rivals.morphometrics(queries)), held)


METHODS: dict[str, Similarity] = {
    "nblast": by_nblast,
    "persistence": by_persistence,
    "morphometrics": by_morphometrics,
    **{name: partial(searched, name) for name in OURS},
}


def ranked(similar: np.ndarray) -> np.ndarray:
    """Return each row's columns, best first. Ties fall at random."""
    return np.lexsort([np.random.default_rng(0).random(similar.shape), -similar])


def precision_at_5(similar: np.ndarray, y: np.ndarray, subjects: np.ndarray) -> float:
    """Return the mean over classes, with the query's own subject left out."""
    nearest = ranked(np.where(subjects[:, None] == subjects, -np.inf, similar))[:, :5]
    right = (y[nearest] == y[:, None]).mean(axis=1)
    return float(np.mean(np.bincount(y, right) / np.bincount(y)))


def main() -> None:
    rng = np.random.default_rng(0)
    precision = np.zeros((len(METHODS), len(SHEETS)))
    found = np.zeros((len(METHODS), len(MISSED)))
    for column, sheet in enumerate(SHEETS):
        cohort = open_source(need_data() / "cohorts" / sheet)
        trees, n = list(cohort.trees), len(cohort)
        y, subjects = codes_of(cohort.labels), codes_of(cohort.subjects)
        own = np.array([rng.permutation(n)[:QUERIES] for _ in MISSED])
        damaged = [
            without_tips(rng, trees[i], s) for s, row in zip(MISSED, own, strict=True) for i in row
        ]
        for row, similarity in enumerate(METHODS.values()):
            similar = similarity(trees + damaged, trees)
            precision[row, column] = 100 * precision_at_5(similar[:n], y, subjects)
            first = ranked(similar[n:])[:, 0].reshape(own.shape)
            found[row] += 100 * (first == own).mean(axis=1) / len(SHEETS)
    means = precision.mean(axis=1)
    for header, table in (
        (["precision at 5", *SHEETS, "mean"], np.column_stack([precision, means])),
        (["original found first", *(f"{share:.0%} missed" for share in MISSED)], found),
    ):
        rows = zip(METHODS, table, strict=True)
        print_table(header, ([name, *(f"{v:.1f}" for v in row)] for name, row in rows))
        print()
    show("Default search, precision at 5", means[list(METHODS).index("shape")], 65)


if __name__ == "__main__":
    main()
