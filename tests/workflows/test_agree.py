import json

import numpy as np
import polars as pl
import pytest

from ramiform import Cut, Tree, agree, write_tree
from ramiform.compare.coverage import coverage
from ramiform.errors import UsageError
from ramiform.evaluate.agreement import intraclass, limits_of_agreement
from ramiform.evaluate.raters import case_keys
from ramiform.tree.cohort import Case
from tests.ducts import ducts, moved

# Shrout and Fleiss (1979), table 2: six cases and four raters.
RATINGS = np.array(
    [[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]], float
)


def test_the_iccs_of_the_textbook_example():
    found = list(intraclass(RATINGS).values())[:6]
    assert found == pytest.approx([0.290, 0.019, 0.761, 0.715, 0.342, 0.946], abs=1e-3)
    limits = limits_of_agreement(np.array([1.0, 2, 3]), np.array([2.0, 4, 6]))
    assert list(limits.values()) == pytest.approx([2, -0.484, 4.484, 0.04, 3.96], abs=1e-3)


def test_the_iccs_interval_covers_the_truth(rng):
    draws = (
        rng.normal(0, 2, (15, 1)) + rng.normal(0, 0.3, 3) + rng.normal(size=(15, 3))
        for _ in range(400)
    )
    covered = [row["icc_low"] <= 4 / 5.09 <= row["icc_high"] for row in map(intraclass, draws)]
    assert 0.92 <= np.mean(covered) <= 0.98


def test_coverage_is_the_share_of_length_near_the_other():
    long, half = (Tree([-1, 0], [[0, 0], [x, 0]]) for x in (100, 49))
    assert coverage(long, half) == pytest.approx((0.5, 1), abs=0.01)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (["a/01.swc", "a/02.swc"], ["b\\01.NII.gz", "b\\02.mask.png"]),
        (["01_manual1.gif", "02_manual1.gif"], ["ann_01.swc", "ann_02.swc"]),
        (["a/p1/left.swc", "a/p2/left.swc"], ["b/p1/left.swc", "b/p2/left.swc"]),
        (["mine.swc"], ["yours.swc"]),
    ],
)
def test_cases_pair_by_name(first, second):
    a, b = case_keys([list(map(Case, first)), list(map(Case, second))])
    assert a == b and len(set(a)) == len(first)


def test_a_cut_makes_a_thorough_and_a_hasty_rater_agree(run, tmp_path):
    for i, tree in enumerate(ducts(7)):
        for name, own in (("thorough", tree), ("hasty", Cut(min_length=6 + i % 3).apply(tree))):
            (tmp_path / name).mkdir(exist_ok=True)
            if (name, i) != ("hasty", 6):
                write_tree(own, tmp_path / name / f"{i}.swc")
    folders = tmp_path / "thorough", tmp_path / "hasty"
    result = run("agree", *folders, "-o", tmp_path / "out")
    assert result.status == 0 and "Left out 1 tracing" in result.err and "6.swc" in result.err
    found = json.loads((tmp_path / "out/results.json").read_text("utf-8"))
    assert found["raters"] == ["thorough", "hasty"] and found["n_cases"] == 6
    assert all(row["second_covered"] == 1 > row["first_covered"] for row in found["cases"])
    tips = pl.read_csv(tmp_path / "out/tables/bland_altman.csv").filter(measure="n_tips")
    assert tips["bias_high"].item() < 0 and (tmp_path / "out/figures/bland_altman.svg").exists()

    alike = agree(*folders, cut=Cut(min_length=8))
    assert alike.measures["icc"].min() > 0.999 and alike.cases["matched_share"].min() == 1
    assert alike.branches["first_length"].to_list() == pytest.approx(
        alike.branches["second_length"]
    )


def test_one_sheet_of_three_raters_and_tracings_that_lie_apart(rng, run, tmp_path):
    rows = ["file,Scan,team"]
    for i, tree in enumerate(ducts(3)):
        for team in ("x", "y", "<b>"):
            write_tree(moved(rng, tree), tmp_path / f"{len(rows)}.swc")
            rows.append(f"{len(rows)}.swc,s{i},{team}")
    (tmp_path / "all.csv").write_text("\n".join(rows))
    result = agree(tmp_path / "all.csv", rater="team", case="scan", out=tmp_path / "out")
    assert result.cases["matched_by"].to_list() == ["shape"] * 9
    assert "total_length" in result.repeatable and "extent_x" not in result.repeatable
    assert "of x, y, &lt;b&gt;" in (tmp_path / "out/report.html").read_text("utf-8")
    with pytest.raises(UsageError, match="No case was traced by every rater"):
        agree(tmp_path / "all.csv", rater="team")
    assert run("agree", tmp_path / "all.csv").status == 2
    single = run("agree", tmp_path / "1.swc", tmp_path / "2.swc", "-o", tmp_path / "out")
    assert single.status == 0 and "100% of the branches have a partner" in single.out


def test_trees_without_coordinates_agree_by_topology(tmp_path):
    bare = [Tree(tree.parent) for tree in ducts(4)]
    assert agree(bare, bare, out=tmp_path).cases["matched_by"].to_list() == ["topology"] * 4


def test_cases_pair_whatever_zeros_lead_their_numbers():
    def keys(*raters):
        return case_keys([[Case(f"{name}.swc") for name in own] for own in raters])

    assert keys(["01_a", "10_a"], ["1", "10"]) == [["1", "10"], ["1", "10"]]
    assert keys(["01", "02"], ["01", "02"]) == [["01", "02"], ["01", "02"]]
    assert keys(["01", "1", "02"], ["1", "2"]) == [["01", "1", "02"], ["1", "2"]]
