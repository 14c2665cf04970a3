import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import stats

from benchmarks.false_positives import DESIGNS, KINDS, false_positives, simulate
from ramiform.errors import UsageError
from ramiform.evaluate.groups import compare_groups


def first_test(values, target, subjects=None):
    return compare_groups(pl.DataFrame({"x": values}), target, subjects).tests.row(0, named=True)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("design", DESIGNS)
def test_false_positives_stay_at_their_level(rng, design, kind):
    per_test, per_study = false_positives(rng, design, kind, studies=200)
    assert 0.005 < per_test < 0.065
    assert per_study <= 0.09  # 0.05 and 2.6 standard errors


@pytest.mark.parametrize("design", ["between", "paired", "mixed"])
def test_intervals_cover_a_planted_difference(rng, design):
    values, target, subjects = simulate(rng, design, 1000)
    values += 1.5 * (np.array(target) == "b")[:, None]
    comparison = compare_groups(pl.DataFrame(values), target, subjects)
    assert comparison.design == design
    tests = comparison.tests
    assert 0.93 < ((tests["difference_low"] < 1.5) & (tests["difference_high"] > 1.5)).mean() < 0.99
    g = 1.5 / np.sqrt((0.5 + 0.5 / comparison.means["n_trees"]).mean())
    assert ((tests["effect_low"] < g) & (tests["effect_high"] > g)).mean() > 0.93
    assert (tests["p"] < 0.05).mean() > 0.6


def test_the_tests_agree_with_scipy(rng):
    a, b = rng.normal(size=7), rng.normal(1, 3, size=12)
    row = first_test(np.r_[a, b], ["a"] * 7 + ["b"] * 12)
    assert row["p"] == pytest.approx(max(stats.ttest_ind(a, b, equal_var=e).pvalue for e in (0, 1)))
    sd = np.sqrt((6 * a.var(ddof=1) + 11 * b.var(ddof=1)) / 17)
    assert row["effect"] == pytest.approx((b.mean() - a.mean()) / sd * (1 - 3 / 67))

    paired = stats.ttest_rel(b[:7], a)
    row = first_test(np.r_[a, b[:7]], ["a"] * 7 + ["b"] * 7, list("1234567") * 2)
    ours = row["p"], row["difference_low"], row["difference_high"]
    assert ours == pytest.approx((paired.pvalue, *paired.confidence_interval()))

    age = b + rng.normal(size=12) * 3
    row, theirs = first_test(b, age), stats.spearmanr(b, age)
    assert row["effect"] == pytest.approx(theirs.statistic)
    assert theirs.pvalue <= row["p"] * 1.000001 < 3 * theirs.pvalue


def test_corrections_follow_their_definitions(rng):
    values, target, subjects = simulate(rng, "three classes", 10)
    values[:, :3] += 3 * (np.array(target) == "b")[:, None]
    tests = compare_groups(pl.DataFrame(values), target, subjects).tests
    p = tests["p"].to_numpy()
    holm = [min(1, max((30 - j) * p[j] for j in range(i + 1))) for i in range(30)]
    assert tests["p_holm"].to_list() == pytest.approx(holm)
    assert tests["q"].to_list() == pytest.approx(stats.false_discovery_control(p))


def test_a_trend_within_subjects_is_found_whatever_their_levels(rng):
    values, target, subjects = simulate(rng, "within", 1)
    values = values[:, 0] + 2 * np.array(target) + 100 * np.array(subjects, int)
    row = first_test(values, target, subjects)
    assert row["p"] < 1e-3 and 0.6 < row["effect_low"] < row["effect"] < row["effect_high"] < 1


@pytest.mark.parametrize("design", ["between", "mixed", "correlation", "within"])
def test_row_order_and_repeated_trees_change_nothing(rng, design):
    values, target, subjects = simulate(rng, design, 4, "counts")
    values[rng.random(values.shape) < 0.1] = np.nan
    order = rng.permutation(len(values) * 2) % len(values)
    again = pl.DataFrame(values[order]), [target[i] for i in order], [subjects[i] for i in order]
    expected = compare_groups(pl.DataFrame(values), target, subjects).tests
    assert_frame_equal(compare_groups(*again).tests, expected)


def test_what_cannot_be_tested_is_left_out():
    table = pl.DataFrame(
        {
            "split": [3, 3, 3, 4, 4, 4, 9, 9],
            "rounding": 1 + np.arange(8) * 1e-15,
            "missing": [1, 2, None, 4, 5, 6, 7, 8],
            "text": list("abcdefgh"),
        }
    )
    comparison = compare_groups(table, [*"aaabbbc", None])
    assert comparison.too_small == ("c",)
    expected = [("split", pytest.approx(0.1), None)]
    assert comparison.tests.select("measure", "p", "effect").rows() == expected
    for target in ([None] * 8, ["a"] * 8, [1.0] * 8):
        assert compare_groups(table, target).tests.height == 0
    with pytest.raises(UsageError, match="for each row"):
        compare_groups(table, ["a"])


def test_columns_can_be_named_and_a_missing_covariate_leaves_its_row_out():
    rng = np.random.default_rng(0)
    table = pl.DataFrame(
        {
            "length": rng.normal(size=24),
            "label": list("ab") * 12,
            "mouse": np.arange(24) // 2,
            "stage": list("eell") * 6,
            "age": [None, None, *rng.normal(size=22)],
        }
    )
    named = compare_groups(table, "label", "mouse", covariates=["age"], factor="stage")
    rest = table[2:]
    spelt_out = compare_groups(
        rest.select("length"),
        rest["label"],
        rest["mouse"],
        covariates=rest.select("age"),
        factor=rest["stage"],
    )
    assert named.tests["measure"].to_list() == ["length"]
    assert named.tests.equals(spelt_out.tests) and named.adjusted_for == ("age", "stage")
    with pytest.raises(UsageError, match="no column 'group'"):
        compare_groups(table, "group")
