"""Linear models with a random intercept for each subject, for many measures at once.

The fit is that of lme4's ``y ~ x + (1 | subject)`` by restricted maximum likelihood. With a single
variance ratio to find it is far quicker than a general solver, and it adds the small-sample errors
that statsmodels lacks.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.sparse import csr_array

from ramiform.tree.tree import Floats, Ints

LOG_RATIOS = (-14.0, 12.0)  # the range of the subjects' variance over the residual one
RANK = 1e-9


@dataclass(frozen=True, eq=False)
class Contrasts:
    """Estimates of k contrasts in m measures; NaN where the data cannot give one.

    estimate: (k, m).
    errors, df: (2, k, m) standard errors and their degrees of freedom. The first are the model's.
        The second hold even if variances are unequal or subjects have slopes of their own: Bell
        and McCaffrey's cluster-robust error (CR2), with their degrees of freedom.
    spread: (m,) the standard deviation that the fixed effects leave, subjects included.
    """

    estimate: Floats
    errors: Floats
    df: Floats
    spread: Floats


def fit_contrasts(values: Floats, fixed: Floats, subjects: Ints, contrasts: Floats) -> Contrasts:
    """Fit each column of (n, m) ``values``, leaving out its NaN.

    fixed: (n, p) the fixed effects' columns, which may repeat each other.
    contrasts: (k, p) the combinations of their coefficients to estimate.
    """
    k, m = len(contrasts), values.shape[1]
    estimate, spread = np.full((k, m), np.nan), np.full(m, np.nan)
    errors, df = np.full((2, 2, k, m), np.nan)
    patterns, pattern = np.unique(~np.isnan(values.T), axis=0, return_inverse=True)
    for number, known in enumerate(patterns):
        if known.sum() < 3:
            continue
        basis, sizes, axes = np.linalg.svd(fixed[known], full_matrices=False)
        rank = np.count_nonzero(sizes > RANK * sizes[0])
        basis, sizes, axes = basis[:, :rank], sizes[:rank], axes[:rank]
        estimable = np.abs(contrasts - contrasts @ axes.T @ axes).max(axis=1) < 1e-6
        if rank >= known.sum() or not estimable.any():
            continue
        model = _Model(basis, subjects[known], contrasts[estimable] @ axes.T / sizes)
        for j in np.flatnonzero(pattern == number):
            fit = model.fit(values[known, j])
            estimate[estimable, j], errors[:, estimable, j], df[:, estimable, j], spread[j] = fit
    return Contrasts(estimate, errors, df, spread)


class _Model:
    """One design: an orthonormal (n, p) basis, and (k, p) contrasts of its coefficients."""

    def __init__(self, basis: Floats, subjects: Ints, contrasts: Floats) -> None:
        self.basis, self.contrasts = basis, contrasts
        self.subject = np.unique(subjects, return_inverse=True)[1]
        self.sizes = np.bincount(self.subject)
        n = len(basis)
        self.member = csr_array((np.ones(n), (self.subject, np.arange(n))))
        self.sums = self.member @ basis
        self.left = n - basis.shape[1]
        self.unweighted: tuple[Floats, Floats, Floats, Floats] | None = None

    def fit(self, y: Floats) -> tuple[Floats, Floats, Floats, float]:
        ratio = self._variance_ratio(y) if self.sizes.max() > 1 else 0.0
        if ratio > 0:
            basis, weights, robust_weights, robust_df = self._solve(ratio)
        else:
            self.unweighted = self.unweighted or self._solve(0.0)
            basis, weights, robust_weights, robust_df = self.unweighted
        y = self._whitened(y[:, None], ratio)[:, 0]
        residuals = y - basis @ (basis.T @ y)
        variance = residuals @ residuals / self.left
        if variance <= 1e-20 * np.mean(y**2):
            variance = np.nan  # the fixed effects are all that there is
        error = np.sqrt(variance * (weights**2).sum(axis=0))
        by_subject = self.member @ (robust_weights * residuals[:, None])
        robust_error = np.sqrt((by_subject**2).sum(axis=0))
        df = np.full(len(error), min(self.left, len(self.sizes) - 1))
        errors, spread = np.array([error, robust_error]), float(np.sqrt(variance * (1 + ratio)))
        return y @ weights, errors, np.array([df, robust_df]), spread

    def _variance_ratio(self, y: Floats) -> float:
        """Return the ratio of the subjects' variance to the residual one that REML finds."""
        y = y - self.basis @ (self.basis.T @ y)
        sums, squares = self.member @ y, y @ y
        if squares == 0:
            return 0.0

        def deviance(log_ratio: float) -> float:
            ratio = np.exp(log_ratio)
            shrunk = ratio / (1 + ratio * self.sizes)
            gram = np.eye(self.basis.shape[1]) - (self.sums.T * shrunk) @ self.sums
            right = self.sums.T @ (shrunk * sums)
            left = squares - shrunk @ sums**2 - right @ np.linalg.solve(gram, right)
            volume = np.log1p(ratio * self.sizes).sum() + np.linalg.slogdet(gram)[1]
            return float(self.left * np.log(max(left, 1e-14 * squares)) + volume)

        best = minimize_scalar(deviance, bounds=LOG_RATIOS, options={"xatol": 1e-4})
        return float(np.exp(best.x))

    def _whitened(self, columns: Floats, ratio: float) -> Floats:
        """Take out so much of each subject's mean that the errors become independent."""
        share = (1 - 1 / np.sqrt(1 + ratio * self.sizes)) / self.sizes
        return columns - (share[:, None] * (self.member @ columns))[self.subject]

    def _solve(self, ratio: float) -> tuple[Floats, Floats, Floats, Floats]:
        """Return the whitened basis, each row's (n, k) weight, the same for CR2, and its df."""
        basis, triangle = np.linalg.qr(self._whitened(self.basis, ratio))
        directions = np.linalg.solve(triangle.T, self.contrasts.T)
        # A subject pulls the fit towards itself, so its residuals are too small. Undo that.
        inflated = np.empty_like(basis)
        in_order = np.argsort(self.subject, kind="stable")
        for size in np.unique(self.sizes):
            rows = in_order[self.sizes[self.subject[in_order]] == size].reshape(-1, size)
            u, leverage, v = np.linalg.svd(basis[rows], full_matrices=False)
            free = 1 - leverage**2
            inflated[rows] = (
                u * (leverage / np.sqrt(np.where(free > RANK, free, np.inf)))[:, None]
            ) @ v
        robust = inflated @ directions
        df = np.empty(robust.shape[1])
        for c, column in enumerate(robust.T):
            own, shared = self.member @ column**2, self.member @ (basis * column[:, None])
            lost = (shared**2).sum(axis=1)
            squares = own @ own - 2 * own @ lost + ((shared.T @ shared) ** 2).sum()
            df[c] = (own.sum() - lost.sum()) ** 2 / squares if squares > 0 else np.nan
        return basis, basis @ directions, robust, df
