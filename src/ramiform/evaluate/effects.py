"""Effect sizes with 95% intervals and p-values, for many measures at once.

Columns are measures, and NaN marks what is missing. Where a measure cannot be tested, p is NaN.
"""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.special import gammaln, ndtri, stdtr, stdtrit

from ramiform.tree.tree import Floats, Ints

Statistics = dict[str, NDArray[Any]]

MIN_SUBJECTS = 3  # in each of two groups
MIN_CORRELATED = 5
UPPER = 0.975
POWER = 0.8  # with which a "detectable" effect is found
ROUNDING = 1e-9


def difference(a: Floats, b: Floats) -> Statistics:
    """Compare two groups' means. Row s of both arrays is subject s, who may be in either or both.

    The variance of the difference allows for the subjects that the groups share. If they share
    all, this is the paired t-test. If none, it is the more cautious of Welch's test and Student's:
    Welch's alone errs when a small group of skewed values happens to be tight.
    """
    n_a, mean_a, off_a = _centred(a)
    n_b, mean_b, off_b = _centred(b)
    var_a, var_b = (off_a**2).sum(axis=0) / (n_a - 1), (off_b**2).sum(axis=0) / (n_b - 1)
    n_shared = np.count_nonzero(~np.isnan(a + b), axis=0)
    shared = 2 * (off_a * off_b).sum(axis=0) / np.sqrt(n_a * (n_a - 1.0) * n_b * (n_b - 1.0))
    pooled_df = n_a + n_b - 2
    pooled = ((n_a - 1) * var_a + (n_b - 1) * var_b) / pooled_df

    part_a, part_b = var_a / n_a, var_b / n_b
    welch_df = (part_a + part_b) ** 2 / (part_a**2 / (n_a - 1) + part_b**2 / (n_b - 1))
    df = np.where(n_shared > 0, np.minimum(n_a, n_b) - 1, [welch_df, pooled_df])
    variances = np.array([part_a + part_b, pooled * (1 / n_a + 1 / n_b)]) - shared
    errors = np.sqrt(np.maximum(variances, 0))
    gap = mean_a - mean_b
    p = (2 * stdtr(df, -abs(gap) / errors)).max(axis=0)
    margin = (stdtrit(df, UPPER) * errors).max(axis=0)

    # Small groups of counts can differ without any scatter. Then p is the chance of so clean a
    # split if the labels were dealt at random, and there is no interval.
    tiny = ROUNDING * np.maximum(abs(mean_a), abs(mean_b))
    flat = errors.max(axis=0) <= np.maximum(tiny, 1e-6 * np.sqrt(pooled))
    only_a, only_b = n_a - n_shared, n_b - n_shared
    log_splits = gammaln(only_a + only_b + 1) - gammaln(only_a + 1) - gammaln(only_b + 1)
    chance = 2 * np.exp(-log_splits - n_shared * np.log(2))
    p = np.where(flat, np.where(abs(gap) > tiny, np.minimum(chance, 1), 1), p)
    detectable = ((stdtrit(df, UPPER) + stdtrit(df, POWER)) * errors).max(axis=0)
    margin[flat] = detectable[flat] = np.nan

    scale = (1 - 3 / (4 * pooled_df - 1)) / np.where(pooled > tiny**2, np.sqrt(pooled), np.nan)
    g = gap * scale
    # The standard deviation is estimated too, which widens the interval of a large g.
    g_margin = np.hypot(margin * scale, ndtri(UPPER) * g / np.sqrt(2 * df[1]))
    return {
        "n_group": n_a,
        "n_versus": n_b,
        "n_shared": n_shared,
        "mean_group": mean_a,
        "mean_versus": mean_b,
        "difference": gap,
        "difference_low": gap - margin,
        "difference_high": gap + margin,
        **_effect(g, g - g_margin, g + g_margin, detectable / np.sqrt(pooled)),
        "p": np.where(np.minimum(n_a, n_b) >= MIN_SUBJECTS, p, np.nan),
    }


def correlation(values: Floats, target: Floats) -> Statistics:
    """Return Spearman's correlation, with Bonett and Wright's interval. Rows are subjects."""
    paired = np.where(np.isnan(values), np.nan, target[:, None])
    n, _, x = _centred(_ranks(values))
    _, _, y = _centred(_ranks(paired))
    rho = np.clip((x * y).sum(axis=0) / np.sqrt((x**2).sum(axis=0) * (y**2).sum(axis=0)), -1, 1)
    # The usual n - 2 degrees of freedom understate small p-values; n - 3 follows the exact tail.
    p = 2 * stdtr(n - 3, -abs(rho) * np.sqrt((n - 3) / (1 - rho**2)))
    p = np.maximum(p, 2 * np.exp(-gammaln(n + 1)))  # the chance of a perfect order
    z, margin = _fisher(rho), ndtri(UPPER) * np.sqrt(np.maximum(1 + rho**2 / 2, 1.06) / (n - 3))
    detectable = (ndtri(UPPER) + ndtri(POWER)) * np.sqrt(1.06 / (n - 3))
    effect = _effect(rho, np.tanh(z - margin), np.tanh(z + margin), np.tanh(detectable))
    return {"n_subjects": n, **effect, "p": np.where(n >= MIN_CORRELATED, p, np.nan)}


def within_correlation(values: Floats, target: Floats, subject: Ints) -> Statistics:
    """Correlate the deviations from each subject's own means. Rows come sorted by subject.

    The interval comes from leaving out one subject at a time, so slopes may differ. The p-value is
    the larger of that jackknife's and of a t-test on the subjects' own covariances.
    """
    starts = np.flatnonzero(np.diff(subject, prepend=-1))
    known = ~np.isnan(values)

    def deviations(column: Floats) -> Floats:
        column = np.where(known, column, 0)
        means = np.add.reduceat(column, starts) / np.add.reduceat(known, starts, dtype=int)
        off = np.where(known, column - means[subject], 0)
        return np.where(abs(off) > ROUNDING * abs(column), off, 0)

    x, y = deviations(values), deviations(target[:, None])
    sums = np.add.reduceat(np.array([x * y, x * x, y * y]), starts, axis=1)
    total = sums.sum(axis=1, keepdims=True)
    z, z_without = (_fisher(xy / np.sqrt(xx * yy)) for xy, xx, yy in (total, total - sums))
    n, _, off = _centred(np.where(sums[2] > 0, z_without, np.nan))
    error = np.sqrt((n - 1) / n * (off**2).sum(axis=0))
    p = np.where(error > ROUNDING, 2 * stdtr(n - 1, -abs(z[0]) / error), 2.0 ** (1 - n))
    _, mean, off = _centred(np.where(sums[2] > 0, sums[0], np.nan))
    p = np.maximum(p, 2 * stdtr(n - 1, -abs(mean) / np.sqrt((off**2).sum(axis=0) / (n * (n - 1)))))
    p = np.where(abs(z[0]) > ROUNDING, p, 1 + 0 * z[0])
    margin = stdtrit(n - 1, UPPER) * error
    detectable = margin + stdtrit(n - 1, POWER) * error
    effect = _effect(*np.tanh([z[0], z[0] - margin, z[0] + margin, detectable]))
    return {"n_subjects": n, **effect, "p": np.where(n >= MIN_CORRELATED, p, np.nan)}


def _effect(size: Floats, low: Floats, high: Floats, detectable: Floats) -> Statistics:
    return {"effect": size, "effect_low": low, "effect_high": high, "detectable_effect": detectable}


def _centred(values: Floats) -> tuple[Ints, Floats, Floats]:
    """Return each column's count and mean, and the deviations, with 0 for what is missing."""
    known = ~np.isnan(values)
    n = np.count_nonzero(known, axis=0)
    mean = np.where(known, values, 0).sum(axis=0) / n
    return n, mean, np.where(known, values - mean, 0)


def _fisher(r: Floats) -> Floats:
    return np.arctanh(np.clip(r, ROUNDING - 1, 1 - ROUNDING))


def _ranks(values: Floats) -> Floats:
    """Rank each column. Means that differ only by the order in which they were summed tie."""
    fraction, exponent = np.frexp(values)
    table = pl.DataFrame(np.ldexp(fraction.round(11), exponent), orient="row", nan_to_null=True)
    return table.select(pl.all().rank()).to_numpy().reshape(values.shape)
