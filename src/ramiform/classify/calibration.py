"""Turn class scores into probabilities that held-out trees bear out."""

import numpy as np

from ramiform.errors import UsageError
from ramiform.tree.tree import Floats, Ints

SHARPNESSES = np.geomspace(0.05, 60, 64)
GAINS = np.linspace(0, 1.5, 61)
EVIDENCE_WEIGHT = 0.5  # of a held-out subject: under 1, as the folds share their training trees
UNTESTED = 2.0  # the sharpness where nothing could be held out: a clear case gets about 0.85


def softmax(scores: Floats) -> Floats:
    """Return exp(scores), scaled to sum to 1 along the last axis."""
    powers = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True)


def log_priors(codes: Ints, priors: str) -> Floats:
    """Return what to add to each class's log-probability, which was found for equal classes."""
    if priors not in ("equal", "training"):
        raise UsageError(f"Unknown priors {priors!r}. Choose equal or training.")
    return np.log(np.bincount(codes)) * (priors == "training")


def fit_sharpness(scores: Floats, codes: Ints, subjects: Ints) -> float:
    """Return the s for which softmax(s * scores) fits held-out classes, weighed alike.

    It is the mean of SHARPNESSES, each by its likelihood. As in Platt's scaling, each label is
    slightly doubted, so that a small cohort without errors does not give certainty.
    """
    if len(np.unique(codes)) < 2:
        return UNTESTED
    weights = 1 / np.bincount(codes)[codes]
    count = len(np.unique(subjects))
    doubt = 0.5 / (count + 2)
    scores = scores - scores.max(axis=1, keepdims=True)
    own = scores[np.arange(len(codes)), codes]
    aim = (1 - doubt) * own + doubt * (scores.sum(axis=1) - own) / (scores.shape[1] - 1)
    losses = [weights @ (np.log(np.exp(s * scores).sum(axis=1)) - s * aim) for s in SHARPNESSES]
    return float(softmax(-EVIDENCE_WEIGHT * count * np.array(losses) / weights.sum()) @ SHARPNESSES)


def fit_gain(predicted: Floats, truth: Floats, subjects: Ints) -> float:
    """Return the factor by which to shrink or stretch predictions, both taken from their mean."""
    errors = ((truth - GAINS[:, None] * predicted) ** 2).sum(axis=1)
    count = len(np.unique(subjects))
    return float(softmax(-EVIDENCE_WEIGHT * count / 2 * np.log(errors + 1e-300)) @ GAINS)


def pool(scores: Floats, pools: Ints) -> Floats:
    """Return the mean of the rows of ``scores`` in each of the pools 0, 1, ..."""
    sizes = np.bincount(pools)
    sums = np.zeros((len(sizes), scores.shape[1]), scores.dtype)
    for row, own in zip(scores, pools, strict=True):
        sums[own] += row
    sums /= sizes[:, None]
    return sums
