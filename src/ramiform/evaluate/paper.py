"""The paper's experiment, without the five things that flatter its figures (docs/method.md)."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ramiform.classify.neighbours import TIE_BREAKERS, vote
from ramiform.describe.cosine import cosine_similarity, most_similar
from ramiform.describe.paper.tfidf import Documents
from ramiform.evaluate.metrics import roc_curve
from ramiform.runner import Runner
from ramiform.tree.ragged import Ragged
from ramiform.tree.tree import Bools, Floats, Ints

N_SAMPLES = 100
KS = np.arange(1, 6)
MAX_SAMPLE = 600  # trees in one undersampling; the work grows with the square of this


@dataclass(frozen=True, eq=False)
class Sample:
    """One undersampling of m trees, sorted by subject.

    bounds: (S + 1,) subject s holds ``trees[bounds[s]:bounds[s + 1]]``.
    training: (S, m) the trees that are left, in equal classes, when subject s is held out.
    keys: (m,) random numbers that settle ties between neighbours.
    """

    trees: Ints
    bounds: Ints
    training: Bools
    keys: Ints


@dataclass(frozen=True, eq=False)
class PaperScore:
    """One method's results, as means over the undersamplings.

    precision, accuracy: (len(KS), classes), the paper's Tables I and II.
    roc: the true-positive rates on ``ROC_GRID``, and their area; None without a positive class.
    wrong: (len(KS), n) the share of its runs in which each tree was misclassified; NaN if none.
    """

    precision: Floats
    accuracy: Floats
    roc: Floats | None
    auc: float | None
    wrong: Floats


def draw_samples(
    y: Ints, groups: Ints, rng: np.random.Generator, n_samples: int = N_SAMPLES
) -> list[Sample]:
    """Undersample every class to the smallest. Classes of one subject take no part."""
    members = [np.flatnonzero(y == c) for c in y[np.sort(np.unique(y, return_index=True)[1])]]
    members = [trees for trees in members if len(np.unique(groups[trees])) > 1]
    size = min(*map(len, members), max(MAX_SAMPLE // len(members), 2))
    return [_draw(members, size, groups, rng) for _ in range(n_samples)]


def run_protocol(
    descriptions: Mapping[str, Documents | Ragged],
    rows: Ints,
    y: Ints,
    samples: Sequence[Sample],
    positive: int | None,
    runner: Runner | None = None,
) -> dict[str, PaperScore]:
    """Score strings (with idf fitted on each training set) and ready-made vectors.

    ``rows`` holds each tree's row in the descriptions.
    """
    methods = (runner or Runner()).track(descriptions.items(), "Running the paper's protocol")
    return {name: _score(data, rows, y, samples, positive) for name, data in methods}


def _draw(members: Sequence[Ints], size: int, groups: Ints, rng: np.random.Generator) -> Sample:
    chosen = []
    for trees in members:
        trees = rng.permutation(trees)
        # Bring a second subject into the sample, so that the class outlasts any hold-out.
        second = int(np.argmax(groups[trees] != groups[trees[0]]))
        chosen.append(np.r_[trees[: size - 1], trees[max(second, size - 1)]])
    sample = np.array(chosen)
    subjects, counts = np.unique(groups[sample], return_counts=True)
    held = groups[sample] == subjects[:, None, None]
    left = size - held.sum(axis=2).max(axis=1)
    training = (rng.random(held.shape) + held).argsort().argsort() < left[:, None, None]
    order = np.argsort(groups[sample].ravel(), kind="stable")
    return Sample(
        sample.ravel()[order],
        np.r_[0, np.cumsum(counts)],
        np.ascontiguousarray(training.reshape(len(subjects), -1)[:, order]),
        rng.integers(2**62, size=sample.size),
    )


def _similarities(description: Documents | Ragged, rows: Ints, sample: Sample) -> Floats:
    """Return (m, m) cosines of each held-out tree to its training trees; -inf to the others."""
    if isinstance(description, Ragged):
        vectors = description.take(rows)
        similar = cosine_similarity(vectors, vectors)
    else:
        similar = np.concatenate(list(_held_out_rows(description, rows, sample)))
    similar[~np.repeat(sample.training, np.diff(sample.bounds), axis=0)] = -np.inf
    return similar


def _held_out_rows(documents: Documents, rows: Ints, sample: Sample) -> Iterator[Floats]:
    bounds = sample.bounds.tolist()
    for subject, training in enumerate(sample.training):
        vectors = documents.weigh(documents.idf(rows[training]), rows)
        held = Ragged(vectors.values, vectors.offsets[bounds[subject] : bounds[subject + 1] + 1])
        yield cosine_similarity(held, vectors)


def _score(
    description: Documents | Ragged,
    rows: Ints,
    y: Ints,
    samples: Sequence[Sample],
    positive: int | None,
) -> PaperScore:
    relevant, right = np.zeros((2, len(KS), len(y)))
    runs = np.zeros(len(y))
    curves, areas = [], []
    for sample in samples:
        labels, similar = y[sample.trees], _similarities(description, rows[sample.trees], sample)
        found = most_similar(similar, KS[-1] + TIE_BREAKERS, sample.keys, sample.keys)
        top = found[:, : KS[-1]].T
        hits = np.cumsum((labels[top] == labels) & (top >= 0), axis=0)
        relevant[:, sample.trees] += hits / np.cumsum(top >= 0, axis=0)
        right[:, sample.trees] += vote(found, labels, KS) == labels
        runs[sample.trees] += 1
        if (is_positive := labels == positive).any():
            curve, area = roc_curve(1 - similar[:, ~is_positive].max(axis=1), is_positive)
            curves.append(curve)
            areas.append(area)

    member = y[:, None] == np.arange(y.max() + 1)
    with np.errstate(invalid="ignore"):
        return PaperScore(
            relevant @ member / (runs @ member),
            right @ member / (runs @ member),
            np.mean(curves, axis=0) if curves else None,
            float(np.mean(areas)) if areas else None,
            1 - right / runs,
        )
