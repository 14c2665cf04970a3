"""How well raters agree on measures: intraclass correlations, and Bland and Altman's limits."""

import numpy as np
from scipy.special import fdtri, ndtri, stdtrit

from ramiform.evaluate.effects import ROUNDING, UPPER
from ramiform.tree.tree import Floats

MIN_CASES = 3


def intraclass(ratings: Floats) -> dict[str, float]:
    """Return the two-way ICCs of single ratings, from (cases, raters) values without NaN.

    ``icc`` is for absolute agreement, Shrout and Fleiss's ICC(2,1); ``consistency`` forgives a
    rater's constant offset, their ICC(3,1). The 95% intervals are McGraw and Wong's.
    """
    n, k = ratings.shape
    centred = ratings - ratings.mean()
    cases, raters = centred.mean(axis=1, keepdims=True), centred.mean(axis=0)
    between_cases = k * (cases**2).sum() / (n - 1)
    between_raters = n * (raters**2).sum() / (k - 1)
    df = (n - 1) * (k - 1)
    # A floor keeps identical tracings at an ICC of 1, where the formulas would divide by 0.
    error = max(((centred - cases - raters) ** 2).sum() / df, ROUNDING**2 * centred.var())

    icc = (between_cases - error) / (
        between_cases + (k - 1) * error + k * (between_raters - error) / n
    )
    rater_part = k * icc * between_raters
    error_part = (n * (1 + (k - 1) * icc) - k * icc) * error
    mixed_df = (rater_part + error_part) ** 2 / (rater_part**2 / (k - 1) + error_part**2 / df)
    noise = k * between_raters + (k * n - k - n) * error
    scaled = between_cases * np.array(
        [1 / fdtri(n - 1, mixed_df, UPPER), fdtri(mixed_df, n - 1, UPPER)]
    )
    low, high = n * (scaled - error) / (noise + n * scaled)

    ratios = np.array([1, 1 / fdtri(n - 1, df, UPPER), fdtri(df, n - 1, UPPER)])
    ratios *= between_cases / error
    consistency = (ratios - 1) / (ratios + k - 1)
    names = ("consistency", "consistency_low", "consistency_high")
    return {
        "icc": icc,
        "icc_low": max(low, -1),
        "icc_high": high,
        **dict(zip(names, consistency, strict=True)),
        "within_case_sd": np.sqrt(ratings.var(axis=1, ddof=1).mean()),
    }


def limits_of_agreement(first: Floats, second: Floats) -> dict[str, float]:
    """Return the mean of second less first with its 95% interval, and where 95% of cases lie."""
    differences = second - first
    n, bias, spread = len(differences), differences.mean(), differences.std(ddof=1)
    margin = stdtrit(n - 1, UPPER) * spread / np.sqrt(n)
    return {
        "bias": bias,
        "bias_low": bias - margin,
        "bias_high": bias + margin,
        "limit_low": bias - ndtri(UPPER) * spread,
        "limit_high": bias + ndtri(UPPER) * spread,
    }
