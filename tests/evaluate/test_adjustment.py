"""Covariates, the mixed model and restricted permutations, against statsmodels and definitions."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
from scipy import stats

from ramiform.evaluate import permutation
from ramiform.evaluate.covariates import Covariate, matched_sets
from ramiform.evaluate.groups import compare_groups
from ramiform.evaluate.mixed import fit_contrasts
from ramiform.evaluate.permutation import Relabellings, relabellings


@pytest.fixture
def visits(rng):
    subject = np.sort(rng.integers(15, size=60))
    fixed = np.column_stack([np.ones(60), subject % 2, rng.normal(size=60)])
    return fixed @ [5, 1, 0.5] + rng.normal(size=15)[subject] + rng.normal(size=60), fixed, subject


def test_the_mixed_model_is_that_of_statsmodels(visits):
    y, fixed, subject = visits
    fit = fit_contrasts(y[:, None], fixed, subject, np.eye(3))
    expected = sm.MixedLM(y, fixed, subject).fit()
    assert fit.estimate[:, 0] == pytest.approx(expected.fe_params, rel=1e-4)
    assert fit.errors[0, :, 0] == pytest.approx(expected.bse_fe, rel=0.02)
    assert fit.spread[0] ** 2 == pytest.approx(expected.scale + expected.cov_re[0, 0], rel=1e-3)


def test_the_robust_error_is_hc2_and_in_a_paired_design_that_of_the_paired_t_test(visits, rng):
    y, fixed, _ = visits
    fit = fit_contrasts(y[:, None], fixed, np.arange(60), np.eye(3))
    assert fit.errors[1, :, 0] == pytest.approx(sm.OLS(y, fixed).fit(cov_type="HC2").bse)
    pairs = np.column_stack([np.ones(60), np.arange(60) % 2])
    fit = fit_contrasts(y[:, None], pairs, np.arange(60) // 2, np.array([[0, 1.0]]))
    expected = stats.ttest_rel(y[1::2], y[::2])
    assert (fit.estimate / fit.errors[1]).item() == pytest.approx(expected.statistic)
    assert fit.df[1].item() == pytest.approx(29)


def test_a_pandas_table_with_gaps_is_adjusted_as_least_squares_would(rng):
    site, label = np.arange(40) // 20, (np.arange(40) % 5 > 0) ^ (np.arange(40) < 20)
    frame = pd.DataFrame({"r": site + rng.normal(size=40), "site": site, "file": "x"}, range(9, 49))
    frame["label"] = pd.array(np.where(label, "b", "a"), "string")
    frame.loc[9, "label"], frame.loc[10, "r"] = pd.NA, np.nan
    result = compare_groups(frame[["r", "file"]], frame["label"], covariates=frame[["site"]])
    expected = sm.OLS(frame["r"][2:], np.column_stack([label, site, 1 - site])[2:]).fit()
    assert result.to_table()["difference"].item() == pytest.approx(expected.params.iloc[0])
    assert result.adjusted_for == ("site",) and len(repr(result)) < 80
    plain = compare_groups(
        pl.DataFrame({"r": frame["r"].to_numpy()}), pl.Series(frame["label"].fillna("a").tolist())
    )
    assert "<table" in plain._repr_html_()


def test_the_detectable_effect_is_found_four_times_in_five(rng):
    labels = ["a", "b"] * 12
    noise = rng.normal(size=(24, 2000))
    size = compare_groups(pl.DataFrame(noise), labels).tests["detectable_effect"].median()
    found = compare_groups(pl.DataFrame(noise + size * (np.arange(24) % 2)[:, None]), labels).tests
    assert (found["p"] <= 0.05).mean() == pytest.approx(0.8, abs=0.03)


def test_columns_are_read_as_numbers_or_categories():
    assert not Covariate.of("age", ["41,5", "50", None, "63", "70"]).levels
    assert Covariate.of("site", ["1", "2.0", "2", "NA"] * 5).levels == ("1", "2", "(empty)")
    assert Covariate.of("stage", ["E14", "e9", "E9", "E9"]).levels == ("E9", "E14")


def test_labels_swap_only_among_like_subjects_and_cells_stay_whole(rng):
    subjects, site, age = np.arange(96) // 2, np.arange(96) // 48, np.arange(96) // 2 * 1.0
    covariates = [Covariate("site", site, ("a", "b")), Covariate("age", age)]
    sets = matched_sets(covariates, subjects)
    assert all(np.ptp(age[sets == s]) == 5 and np.ptp(site[sets == s]) == 0 for s in set(sets))
    y = rng.integers(3, size=48)[subjects]
    for row in Relabellings.draw(y, subjects, 20, rng, covariates).labels:
        assert (np.bincount(sets, row) == np.bincount(sets, y)).all()
    Y = relabellings(np.array([0, 0, 1, 1, 1]), np.zeros(5, int), 50, rng)
    assert {tuple(row) for row in Y.tolist()} == {(0, 0, 1, 1, 1), (1, 1, 0, 0, 0)}


def test_residuals_do_not_depend_on_their_batches(rng, monkeypatch):
    y, age = np.arange(30) % 3, Covariate("age", rng.normal(size=30))

    def residuals():
        null = Relabellings.draw(y, np.arange(30), 9, np.random.default_rng(0), [age])
        return np.concatenate(list(null.residuals()), axis=1)

    whole = residuals()
    monkeypatch.setattr(permutation, "BATCH_VALUES", 400)
    assert residuals() == pytest.approx(whole)
    assert np.tensordot(age.values, whole, 1) == pytest.approx(0, abs=1e-5)
