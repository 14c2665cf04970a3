"""Find the kinds of branch that set each class apart, and say them in plain words."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ramiform.classify.calibration import pool
from ramiform.classify.learner import first_seen, subject_codes
from ramiform.describe.methods import DEFAULT_METHOD
from ramiform.describe.words.attributes import BRANCH
from ramiform.describe.words.phrases import Phrase, Phrasebook
from ramiform.describe.words.profiles import Trees, profile_list
from ramiform.describe.words.vocabulary import (
    MOST_TREES,
    commonest_unit,
    evenly,
    fixed_order,
    rows_of,
    usable,
)
from ramiform.errors import UsageError
from ramiform.evaluate.covariates import complete_rows, covariates_of
from ramiform.evaluate.permutation import Relabellings, p_value
from ramiform.tree.tree import Bools, Floats, Ints, Tree

MOST_EXPLAINED = 1_500  # trees; a larger cohort is explained from a sample of each class
PERMUTATIONS = 199
RAREST = 0.02  # the least share of a class's branches that is worth showing
STEADYING = 0.02  # added to each word's spread, so that a few stray branches are not a finding
SAME = 0.6  # words that correlate more than this, the labels aside, say the same thing


@dataclass(frozen=True)
class Finding:
    """A kind of branch that is commoner in one class than in the others.

    Attributes
    ----------
    label
        The class; None where the target is a number.
    shares
        The mean share of a tree's branches that are of this kind, in each class (for a
        number, in its "low" and "high" halves). Each subject counts once.
    effect
        Cohen's d between subjects, the class against the rest; for a number, Pearson's r. Any
        covariates are taken out first.
    p_value
        The share of relabellings in which any word did as well for any class.
    example
        The index of a tree that is typical of the class in this respect.
    """

    label: Any
    phrase: Phrase
    shares: dict[Any, float]
    effect: float
    p_value: float
    example: int

    @property
    def text(self) -> str:
        """The word in plain terms, such as "terminal branches under 12 µm long"."""
        return str(self.phrase)

    def matches(self, tree: Tree) -> Bools:
        """Say, for each node of ``canonical_form(tree)``, whether the branch above it fits."""
        return self.phrase.matches(tree)


def explain(
    X: Trees,
    y: ArrayLike,
    subjects: Iterable[Hashable] | None = None,
    method: str = DEFAULT_METHOD,
    *,
    covariates: Any = None,
    count: int = 3,
    seed: int = 0,
) -> list[Finding]:
    """Find the kinds of branch that are commoner in each class than in the others.

    The words are the best of thousands, so their effects are overstated; the p-values allow for
    that. They describe the trees, and are not the workings of a classifier.

    Parameters
    ----------
    X
        The trees, or their profiles.
    y
        Each tree's class. Floats are a number to correlate with.
    subjects
        Each tree's subject. A subject's trees of one label count as one.
    method
        What the words may see: "shape", "auto" or "topology".
    covariates
        A table or mapping of columns to adjust for. They are taken out before words are picked.
        A missing value leaves its tree out.
    count
        The most words for each class.
    seed
        The seed of the permutations.

    Returns
    -------
    list of Finding
        For each class in turn, the best first.
    """
    profiles, labels = profile_list(X), np.ravel(y)
    if len(labels) != len(profiles):
        raise UsageError(f"There are {len(profiles)} trees but {len(labels)} labels.")
    numeric = labels.dtype.kind == "f"
    uses = usable(profiles, method)
    rows = np.array([i for i in fixed_order(profiles, uses) if not uses & ~profiles[i].has])
    covariates = covariates_of(covariates, len(profiles))
    rows = rows[complete_rows(covariates, len(profiles))[rows.astype(int)]]
    rows = _sample(rows, np.zeros(len(rows), int) if numeric else first_seen(labels[rows].tolist()))
    subject = first_seen(subject_codes(subjects, len(profiles))[rows].tolist())
    others = [covariate.take(rows) for covariate in covariates]
    trees, labels = [profiles[i] for i in rows], labels[rows]
    if len(set(labels.tolist())) < 2:
        return []

    unit = commonest_unit(trees)
    book = Phrasebook.of([trees[i] for i in evenly(np.arange(len(trees)), MOST_TREES)], uses, unit)
    by_tree = book.words.shares(*rows_of(trees, 0, unit))
    # What is compared is a subject's trees of one label, as one.
    cells = first_seen(zip(subject.tolist(), labels.tolist(), strict=True))
    first = np.unique(cells, return_index=True)[1]
    shares = pool(by_tree, cells)
    y_codes = labels if numeric else first_seen(labels.tolist())
    target = y_codes[first]
    drawn = Relabellings.draw(y_codes, subject, PERMUTATIONS, np.random.default_rng(seed), others)
    null = Relabellings(drawn.labels[:, first], np.ones(len(first)), pool(drawn.regressors, cells))
    scores = null.without_covariates(np.sqrt(shares)).astype(np.float32)
    scores /= np.hypot(scores.std(axis=0), STEADYING)

    contrasts = _contrasts(null)
    correlations = _correlations(contrasts[:1], scores)[0]
    batches = np.array_split(contrasts, PERMUTATIONS // 20)
    best = np.concatenate([_correlations(c, scores).max(axis=2, initial=0) for c in batches])
    # Small classes reach more by chance, so each class is judged by its own yardstick.
    middle, spread = best.mean(axis=0), best.std(axis=0) + 1e-6
    chance = ((best - middle) / spread).max(axis=1)[1:]

    if numeric:
        high = (
            target > np.median(target)
            if np.median(target) < target.max()
            else target == target.max()
        )
        members = {"high": high, "low": ~high}
    else:
        members = {name: labels[first] == name for name in np.unique(labels).tolist()}
    means = {name: shares[inside].mean(axis=0) for name, inside in members.items()}
    findings = []
    for c, (name, inside) in enumerate(members.items()):
        side = c if numeric else int(target[inside][0])
        r = correlations[side]
        merit = r / np.sqrt(1.001 - r**2) * book.clarity() * (means[name] >= RAREST)
        for word in _distinct(merit, scores, contrasts[0, side], book, count):
            own = np.flatnonzero(inside[cells])
            typical = own[np.argsort(by_tree[own, word], stable=True)[len(own) // 2]]
            finding = Finding(
                None if numeric else name,
                book[word],
                {key: float(mean[word]) for key, mean in means.items()},
                _effect(shares[:, word], target if numeric else inside, null),
                p_value(np.r_[(r[word] - middle[side]) / spread[side], chance]),
                int(rows[typical]),
            )
            findings.append(finding)
    return findings


def _sample(rows: Ints, codes: Ints) -> Ints:
    if len(rows) <= MOST_EXPLAINED:
        return rows
    each = max(MOST_EXPLAINED // (codes.max() + 1), 2)
    return np.concatenate([evenly(rows[codes == c], each) for c in range(codes.max() + 1)])


def _contrasts(null: Relabellings) -> Floats:
    """Return (labellings, sides, cells) unit vectors: one for each class, or for high and low."""
    sides = np.concatenate(list(null.residuals()), axis=1).transpose(1, 2, 0)
    return np.concatenate([sides, -sides], axis=1) if sides.shape[1] == 1 else sides


def _correlations(contrasts: Floats, scores: Floats) -> Floats:
    """Return the (labellings, sides, words) correlations of standardised ``scores``."""
    flat = contrasts.reshape(-1, len(scores)) / np.float32(np.sqrt(len(scores)))
    return (flat @ scores).reshape(*contrasts.shape[:2], -1)


def _distinct(
    merit: Floats, scores: Floats, contrast: Floats, book: Phrasebook, count: int
) -> list[int]:
    """Return the best words, passing over those that repeat a better one."""
    left = scores - np.outer(contrast, contrast @ scores)
    left /= np.linalg.norm(left, axis=0) + 1e-6
    topic = book.words.words[:, 0] % len(BRANCH)
    chosen: list[int] = []
    while len(chosen) < count and merit.max(initial=0) > 1e-6:
        chosen.append(word := int(merit.argmax()))
        merit = merit * ((topic != topic[word]) & (abs(left[:, word] @ left) < SAME))
    return chosen


def _effect(values: Floats, target: NDArray[Any], null: Relabellings) -> float:
    """Return Pearson's r with a number, or Cohen's d for a class, the covariates taken out."""
    x, y = null.without_covariates(np.column_stack([target, values])).T
    if target.dtype.kind == "f":
        return float(x @ y / max(np.linalg.norm(x) * np.linalg.norm(y), 1e-12))
    difference = x @ y / (x @ x)
    variance = ((y - difference * x) ** 2).sum() / max(len(values) - 2, 1)
    return float(difference / max(np.sqrt(variance), 1e-3))
