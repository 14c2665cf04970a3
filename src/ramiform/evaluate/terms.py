"""Tests of measures that allow for covariates, and for a second factor with its interaction."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit

from ramiform.evaluate.covariates import EMPTY, Covariate, regressors
from ramiform.evaluate.effects import MIN_CORRELATED, MIN_SUBJECTS, POWER, UPPER, Statistics
from ramiform.evaluate.folds import codes_of, group_means
from ramiform.evaluate.mixed import Contrasts, fit_contrasts
from ramiform.tree.tree import Floats, Ints

MAX_PAIRWISE_CLASSES = 4
REST = "all others"
SLOPE = "slope"
STEADY_DF = 10  # with fewer, a small group that happens to be tight misleads the robust error


@dataclass(frozen=True, eq=False)
class _Term:
    """The target or the second factor: its (rows, p) columns, and (k, p) named contrasts."""

    columns: Floats
    contrasts: Floats
    names: list[tuple[str, str]]

    @classmethod
    def of(cls, covariate: Covariate, subjects: Ints) -> "_Term":
        if not covariate.levels:
            known = ~np.isnan(covariate.values)
            centred = np.where(known, covariate.values - covariate.values[known].mean(), 0)
            spread = centred.std() or 1
            columns = np.column_stack([known, centred / spread, ~known])
            return cls(columns, np.array([[0, 1 / spread, 0]]), [(SLOPE, "")])
        levels, one = covariate.levels, np.eye(len(covariate.levels))
        tested = [
            code
            for code, level in enumerate(levels)
            if level != EMPTY and len(set(subjects[covariate.values == code])) >= MIN_SUBJECTS
        ]
        if len(tested) <= MAX_PAIRWISE_CLASSES:
            pairs = list(combinations(tested, 2))
            contrasts = [one[a] - one[b] for b, a in pairs]
            names = [(levels[a], levels[b]) for b, a in pairs]
        else:
            contrasts = [one[a] - (one[tested].sum(0) - one[a]) / (len(tested) - 1) for a in tested]
            names = [(levels[a], REST) for a in tested]
        return cls(covariate.columns(), np.reshape(contrasts, (-1, len(levels))), names)


class Regression:
    """Measures against a target and covariates. Trees that the model cannot tell apart, those of
    one subject with the same values throughout, are averaged into one row.
    """

    def __init__(
        self,
        values: Floats,
        subjects: Ints,
        target: Covariate,
        covariates: Sequence[Covariate],
        factor: Covariate | None,
    ) -> None:
        terms = [target, *covariates, *([] if factor is None else [factor])]
        keys = (np.nan_to_num(term.values, nan=np.inf).tolist() for term in terms)
        row = codes_of(list(zip(subjects.tolist(), *keys, strict=True)))
        first = np.unique(row, return_index=True)[1]
        self.values, self.subjects = group_means(values, row), subjects[first]
        self.target = target.take(first)
        self.main = _Term.of(self.target, self.subjects)
        self.second = None if factor is None else _Term.of(factor.take(first), self.subjects)
        self.others = regressors([covariate.take(first) for covariate in covariates], self.subjects)

    def target_tests(self) -> Iterator[Statistics]:
        """Yield the statistics of each contrast of the target, all else held equal."""
        rest = [] if self.second is None else [self.second.columns]
        fit = self._fit(self.values, self.main.columns, self.main.contrasts, rest)
        for k, (name, versus) in enumerate(self.main.names):
            tested = _tested(fit, k)
            if self.target.levels:
                yield self._difference(name, versus, tested, fit.spread, fit.df[0, k])
            else:
                yield self._slope(tested)

    def factor_tests(self) -> Iterator[Statistics]:
        """Yield those of the second factor, and of its interaction with the target.

        Effects that multiply look like an interaction when added, and the other way round. So a
        positive measure's interaction must also show in its logarithm, with the same sign.
        """
        main, second = self.main, self.second
        if second is None:
            return
        fit = self._fit(self.values, second.columns, second.contrasts, [main.columns])
        for k, names in enumerate(second.names):
            yield self._row("factor", _minus(names), _tested(fit, k))

        product = (main.columns[:, :, None] * second.columns[:, None]).reshape(len(self.values), -1)
        contrasts = np.kron(main.contrasts, second.contrasts)
        positive = ~(self.values <= 0).any(axis=0)
        logarithms = np.where(positive, np.log(np.where(positive, self.values, 1)), self.values)
        fits = [self._fit(values, product, contrasts, []) for values in (self.values, logarithms)]
        pairs = [(a, b) for a in main.names for b in second.names]
        for k, (a, b) in enumerate(pairs):
            tested, logged = (_tested(each, k) for each in fits)
            agree = tested["estimate"] * logged["estimate"] > 0
            tested["p"] = np.maximum(tested["p"], np.where(agree, logged["p"], 1))
            yield self._row("interaction", f"({_minus(a)}) × ({_minus(b)})", tested)

    def _fit(self, values: Floats, own: Floats, contrasts: Floats, rest: list[Floats]) -> Contrasts:
        fixed = np.hstack([own, *rest, self.others])
        padded = np.pad(contrasts, [(0, 0), (0, fixed.shape[1] - own.shape[1])])
        return fit_contrasts(values, fixed, self.subjects, padded)

    def _row(self, term: str, contrast: str, tested: Statistics) -> Statistics:
        n, estimate, margin = len(tested["p"]), tested["estimate"], tested["margin"]
        return {
            "term": np.full(n, term),
            "contrast": np.full(n, contrast),
            "estimate": estimate,
            "low": estimate - margin,
            "high": estimate + margin,
            "p": tested["p"],
        }

    def _difference(
        self, name: str, versus: str, tested: Statistics, spread: Floats, df: Floats
    ) -> Statistics:
        level = np.array(self.target.levels)[self.target.values]
        size = int(self.subjects.max()) + 1
        sides = level == name, level != name if versus == REST else level == versus
        a, b = (group_means(self.values[side], self.subjects[side], size) for side in sides)
        n_a, n_b = (np.count_nonzero(~np.isnan(means), axis=0) for means in (a, b))
        gap, margin = tested["estimate"], tested["margin"]
        scale = (1 - 3 / (4 * df - 1)) / spread
        g = gap * scale
        g_margin = np.hypot(margin * scale, ndtri(UPPER) * g / np.sqrt(2 * df))
        return {
            "group": np.full(len(gap), name),
            "versus": np.full(len(gap), versus),
            "n_group": n_a,
            "n_versus": n_b,
            "n_shared": np.count_nonzero(~np.isnan(a + b), axis=0),
            "mean_group": np.nansum(a, axis=0) / n_a,
            "mean_versus": np.nansum(b, axis=0) / n_b,
            "difference": gap,
            "difference_low": gap - margin,
            "difference_high": gap + margin,
            "effect": g,
            "effect_low": g - g_margin,
            "effect_high": g + g_margin,
            "detectable_effect": tested["detectable"] / spread,
            "p": np.where(np.minimum(n_a, n_b) >= MIN_SUBJECTS, tested["p"], np.nan),
        }

    def _slope(self, tested: Statistics) -> Statistics:
        n = np.count_nonzero(~np.isnan(group_means(self.values, self.subjects)), axis=0)
        slope, margin = tested["estimate"], tested["margin"]
        scale = self.target.values.std() / np.ma.masked_invalid(self.values).std(axis=0).filled(1)
        return {
            "n_subjects": n,
            "slope": slope,
            "slope_low": slope - margin,
            "slope_high": slope + margin,
            "effect": slope * scale,
            "effect_low": (slope - margin) * scale,
            "effect_high": (slope + margin) * scale,
            "detectable_effect": tested["detectable"] * scale,
            "p": np.where(n >= MIN_CORRELATED, tested["p"], np.nan),
        }


def _tested(fit: Contrasts, k: int) -> Statistics:
    """Return one contrast's robust test or, if that is itself unsure, the more cautious of both."""
    steady = (fit.df[1, k] >= STEADY_DF) & ~np.isnan(fit.spread)
    errors, df = (np.where(steady, both[1, k], both[:, k]) for both in (fit.errors, fit.df))
    estimate = fit.estimate[k]
    return {
        "estimate": estimate,
        "margin": (stdtrit(df, UPPER) * errors).max(axis=0),
        "detectable": ((stdtrit(df, UPPER) + stdtrit(df, POWER)) * errors).max(axis=0),
        "p": (2 * stdtr(df, -abs(estimate) / errors)).max(axis=0),
    }


def _minus(names: tuple[str, str]) -> str:
    return " − ".join(filter(None, names))
