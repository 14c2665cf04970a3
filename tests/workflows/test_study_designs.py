"""Studies with sites, units, poses, visits and reused ids: each once gave a false answer."""

import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy.spatial.transform import Rotation

from ramiform.errors import InputError, UsageError
from ramiform.evaluate.confounds import is_technical
from ramiform.report.cautions import warnings
from ramiform.report.verdict import answer
from ramiform.tree.cohort import Case, Cohort
from ramiform.workflows.study import study
from tests.ducts import ducts

N = 40
SITE = np.arange(N) // 20
LABEL = np.where(np.arange(N) % 5, SITE, 1 - SITE)  # follows the site in 80%
NAMES = np.array(["a", "b"])
QUICK = {"methods": ["shape"], "permutations": 199, "repeats": 1}


def cohort(trees, labels, subjects=None, **columns):
    subjects = range(len(trees)) if subjects is None else subjects
    cases = [
        Case(
            f"{i}.swc",
            label=str(label),
            subject=str(subject),
            columns={name: str(values[i]) for name, values in columns.items()},
        )
        for i, (label, subject) in enumerate(zip(labels, subjects, strict=True))
    ]
    return Cohort(list(trees), cases)


def widened(factors):
    noise = np.random.default_rng(1).lognormal(0, 0.04, len(factors))
    pairs = zip(ducts(N), factors * noise, strict=False)
    return [replace(tree, radius=tree.radius * factor) for tree, factor in pairs]


def radius_test(result):
    return result.measures.comparison.tests.filter(measure="mean_radius").row(0, named=True)


def test_a_site_is_pointed_out_unasked_and_adjusted_for_when_named(tmp_path):
    trees = cohort(widened(1.25**SITE), NAMES[LABEL], **{"Site ID": SITE + 11})
    plain = study(trees, **QUICK)
    assert plain.verdict == "confounded" and radius_test(plain)["p"] < 0.01
    assert "'Site ID' follows the label (a: 16 '11', 4 '12';" in warnings(plain)[0]

    adjusted = study(trees, tmp_path, covariates=["site id"], **QUICK)
    assert adjusted.verdict == "no" and not adjusted.confounds and not adjusted.measures.found()
    assert pl.read_csv(tmp_path / "tables/words.csv")["p_value"].min() > 0.05
    assert pl.read_csv(tmp_path / "tables/covariates.csv")["n_trees"].to_list() == [16, 4, 4, 16]
    found = json.loads((tmp_path / "results.json").read_text("utf-8"))
    assert (found["format_version"], found["verdict"], found["design"]) == (1, "no", "independent")
    assert found["adjustment"]["alone"]["value"] == pytest.approx(0.8)


def test_a_real_effect_survives_the_adjustment():
    trees = cohort(widened(1.25 ** (SITE + LABEL)), NAMES[LABEL], site=SITE)
    result = study(trees, covariates=["site"], **QUICK)
    assert result.verdict == "yes" and "mean_terminal_radius" in result.measures.found()
    assert study(trees, **QUICK).verdict == "yes"
    assert result.to_table()["method"].to_list() == ["shape", "size", "covariate:site"]
    assert repr(result).startswith("<Study of 40 trees: yes;") and "<table" in result._repr_html_()


def test_a_difference_in_one_attribute_is_not_lost_among_the_words():
    result = study(cohort(widened(1.1**LABEL), NAMES[LABEL], site=SITE), covariates="site", **QUICK)
    assert result.scores["shape"].p_value <= 0.01


def test_a_label_that_is_the_site_cannot_be_separated(tmp_path):
    trees = cohort(widened(1.25**SITE), NAMES[SITE], site=SITE)
    result = study(trees, tmp_path, covariates=["site"], **QUICK)
    assert result.verdict == "confounded" and not result.measures.n_tested
    assert "cannot be separated from 'site'" in answer(result)[0]
    assert study(trees, **QUICK).verdict == "confounded"
    coded_alike = cohort(widened(1.25**SITE), SITE, label=SITE, site=SITE)
    assert study(coded_alike, **QUICK).verdict == "confounded"
    the_label = cohort(widened(1.25**SITE), NAMES[SITE], site=np.char.upper(NAMES[SITE]))
    assert study(the_label, **QUICK).verdict == "yes"


@pytest.mark.parametrize(
    "turn", [np.diag([-1, 1, 1]), Rotation.from_euler("y", 15, degrees=True).as_matrix()]
)
def test_a_pose_is_no_difference_in_anatomy(turn):
    pairs = zip(ducts(N), SITE, strict=True)
    trees = cohort([replace(t, xyz=t.xyz @ turn) if s else t for t, s in pairs], NAMES[SITE])
    result = study(trees, **QUICK | {"methods": ["shape", "auto"]})
    assert result.verdict == "no" and not result.measures.found()
    assert "Pose carries the gain" in warnings(result)[0]
    assert study(trees, **QUICK | {"methods": ["auto"]}).verdict == "confounded"


@pytest.mark.parametrize("factor", [10, 1000, 0.001])
def test_another_unit_is_a_mix_up(factor):
    trees = [tree.scaled(factor**site, None) for tree, site in zip(ducts(N), SITE, strict=True)]
    result = study(cohort(trees, NAMES[SITE]), **QUICK)
    assert result.verdict == "confounded" and "unit mix-up" in answer(result)[0]
    assert [confound.kind for confound in result.confounds] == ["scale"]
    assert not result.measures.found()


def test_a_single_tree_in_another_unit_is_named():
    trees = [tree.scaled(1000 if i == 3 else 1, None) for i, tree in enumerate(ducts(N))]
    result = study(cohort(trees, NAMES[SITE]), methods=["size"], permutations=0)
    assert "unit of '3.swc': about 1,000 times larger" in warnings(result)[0]


def test_reused_ids_give_a_p_that_holds_under_both_readings():
    mouse = np.arange(N) // 5
    trees = cohort(widened(1.6 ** (mouse // 4)), NAMES[mouse // 4], mouse % 4)
    result = study(trees, **QUICK)
    assert result.least_p == pytest.approx(2 / 2**4, abs=0.05)
    assert result.scores["shape"].p_value >= result.least_p and result.verdict == "weak"
    assert "Design: paired" in answer(result)[-1] and "--design nested" in answer(result)[-1]
    nested = study(trees, design="nested", **QUICK)
    assert nested.validation.design.n_groups == 8 and nested.verdict == "yes"
    assert nested.measures.comparison.means["subject"][0] == "0 (a)"
    with pytest.raises(UsageError, match="no subject has trees of several labels"):
        study(cohort(ducts(N), NAMES[SITE]), design="paired", **QUICK)


def test_age_at_two_visits_is_tested_between_subjects_too():
    age = np.repeat(np.linspace(20, 77, 20), 2) + np.arange(N) % 2
    result = study(cohort(widened(np.exp(age / 60)), age, np.arange(N) // 2), **QUICK)
    assert result.verdict == "yes" and result.scores["shape"].p_value == 0.005
    assert result.validation.design.structure == "longitudinal"


def test_given_folds_serve_the_score_and_the_test():
    # The difference is reversed at the second site, so it cannot carry over from the first.
    label = np.arange(N) % 2
    trees = widened(np.where(SITE, 1.6, 1) * 1.4 ** (label ^ SITE))
    trees = cohort(trees, NAMES[label], place=SITE)
    assert study(trees, **QUICK).scores["shape"].p_value < 0.05
    across = study(trees, folds="place", **QUICK)
    assert across.verdict == "no" and across.scores["shape"].p_value > 0.3
    # Folds of one subject each leave nothing to permute within them.
    trees = cohort(widened(1.5**label), NAMES[label], each=np.arange(N))
    assert study(trees, folds="each", **QUICK | {"methods": ["size"]}).least_p < 0.01


def test_two_factors_and_their_interaction(tmp_path):
    label, stage = np.arange(N) % 2, np.array(["E9", "E14"])[SITE]
    for radii, interacts in ((1.5 ** (label * SITE), True), (1.5 ** (label + SITE), False)):
        trees = cohort(widened(radii), NAMES[label], stage=stage)
        result = study(trees, tmp_path if interacts else None, factor="stage", **QUICK)
        assert ("mean_terminal_radius" in result.measures.found("interaction")) == interacts
        assert "mean_terminal_radius" in result.measures.found("factor")
    row = pl.read_csv(tmp_path / "tables/factor_tests.csv").filter(term="interaction")[0]
    assert row["contrast"].item() == "(b − a) × (E14 − E9)" and row["low"].item() > 0
    assert (tmp_path / "figures/interaction.svg").exists()


def test_a_small_difference_is_not_called_a_classification(shared):
    result = study(shared / "cohorts/rat_disease/cohort.csv", methods=["shape"])
    assert result.verdict == "weak" and "too little to classify" in answer(result)[0]


def test_image_properties_that_follow_the_label_are_pointed_out():
    columns = {
        "read_as": ["mask"] * N,
        "status": np.array(["traced", "doubtful"])[LABEL],
        "image_size": np.array(["512 x 512", "1024 x 1024"])[SITE],
        "pixel_size": 0.1 + 0.1 * SITE + np.arange(N) / 1000,
    }
    trees = cohort(ducts(N), NAMES[SITE], **columns)
    found = study(trees, methods=["size"], permutations=0, include_doubtful=True)
    assert [c.property for c in found.confounds] == ["image size", "pixel size", "tracing status"]


def test_which_headings_look_technical():
    assert all(map(is_technical, ["site", "SiteID", "scanner_model", "BATCH", "Imaging centre"]))
    assert not any(map(is_technical, ["label", "parasite", "age", "collab", "diameter"]))


def test_trees_of_an_unknown_site_do_not_bring_its_effect_back():
    unknown = np.arange(N) % 20 >= 10
    trees = cohort(widened(1.25**SITE), NAMES[LABEL], site=np.where(unknown, "NA", NAMES[SITE]))
    assert study(trees, **QUICK).verdict == "confounded"
    for option in ("covariates", "factor"):
        result = study(trees, **{option: "site"}, **QUICK)
        assert result.verdict == "no" and radius_test(result)["p"] > 0.05
        assert any(
            "Set aside 20 trees, as the column 'site' is empty" in c for c in result.cautions
        )


def test_a_real_effect_survives_a_few_unknown_sites():
    site = np.where(np.arange(N) % 10 == 3, "", NAMES[SITE])
    trees = cohort(widened(1.25 ** (SITE + LABEL)), NAMES[LABEL], site=site)
    assert study(trees, **QUICK).verdict == "yes"
    assert study(trees, covariates="site", **QUICK).verdict == "yes"


def test_a_covariate_that_one_group_lacks_is_refused():
    trees = cohort(ducts(N), NAMES[LABEL], age=np.where(LABEL, np.arange(N).astype(str), ""))
    with pytest.raises(InputError, match="'age' is empty for so many trees"):
        study(trees, covariates="age", **QUICK)
