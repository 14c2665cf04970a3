"""Labels and subjects keep the meaning that the researcher gave them."""

from pathlib import Path

import pytest

from ramiform import UsageError, cohort_of, grow_tree, measure_trees, open_source, write_tree
from ramiform.evaluate.target import numeric_target
from ramiform.sheets.names import find_name, read_names
from ramiform.sheets.subjects import subject_keys


def names_of(cells, wanted=None, role="label"):
    names = read_names(cells.split("|"), role, wanted)
    return "|".join(names.of[cell] or "" for cell in cells.split("|"))


@pytest.fixture
def sheet(tmp_path, monkeypatch, rng):
    """Write a sheet with these columns, and a tree for each row."""
    monkeypatch.chdir(tmp_path)

    def write(name="cohort", **columns):
        lines = [",".join(["file", *columns])]
        for number, row in enumerate(zip(*columns.values(), strict=True)):
            write_tree(grow_tree(rng, order=3), f"{name}{number}.swc")
            lines.append(",".join([f"{name}{number}.swc", *map(str, row)]))
        Path(f"{name}.csv").write_text("\n".join(lines))
        return f"{name}.csv"

    return write


@pytest.mark.parametrize(
    "cells",
    ["AA|Aa|aa", "AA|aa", "AaBb|aabb|AABB", "Db/db|db/db", "B|b", "+|-", "++|+|–", "+/+|+/-|-/-",
     "WT|het|null", "control|null", "DA|NA|5-HT", "None|drug", "1.1|1.10"],
)  # fmt: skip
def test_different_classes_stay_apart(cells):
    assert names_of(cells) == cells


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("Normal|normal|Normal|sick", "Normal|Normal|Normal|sick"),
        ("WT|wt|WT|KO", "WT|WT|WT|KO"),
        ("M|m|M|F", "M|M|M|F"),
        ("XX|XX|xx|XY|XY|xy", "XX|XX|XX|XY|XY|XY"),
        ("Aa|Aa|A a|aa", "Aa|Aa|Aa|aa"),
        ("+/-|+/−|+/-", "+/-|+/-|+/-"),
        ("benign|malignant|-|null|NA|?", "benign|malignant||||"),
        ("+|-|NA", "+|-|"),
    ],
)
def test_spellings_merge_and_blanks_are_missing(cells, expected):
    assert names_of(cells) == expected
    assert names_of("|".join(cells.split("|")[::-1])).split("|")[::-1] == expected.split("|")


def test_the_user_has_the_last_word():
    assert names_of("Shh|shh|NA|", "gene:exact") == "Shh|shh|NA|"
    assert names_of("CC|cc|MLO|unknown|NA", "view: CC, MLO, NA") == "CC|CC|MLO||NA"
    assert names_of("a|A|b", "group (0: a, 1: b)") == "a|a|b"


def test_a_class_is_found_in_any_spelling_but_another_genotypes():
    assert find_name("NORMAL", ["Normal", "sick"]) == "Normal"
    assert [find_name(name, ["AA", "Aa"]) for name in ("Aa", "aa")] == ["Aa", None]


@pytest.mark.parametrize(
    "ids",
    ["007|7|7.0", "P-01|p1|P 001|P_1", "1.10|1.1", "3-1|01-Mar|Mar-01", "1.23457E+11|123456789012"],
)
def test_ids_that_may_be_one_person_are_joined(ids):
    assert len(set(subject_keys(ids.split("|")))) == 1
    assert subject_keys(ids.split("|"), "id:exact") == ids.split("|")


def test_other_ids_stay_apart():
    ids = [
        "7",
        "70",
        "0",
        "M7",
        "F7",
        "1-12",
        "11-2",
        "3-1",
        "1-3",
        "WT+1",
        "WT-1",
        "Jan",
        "123456789012",
        "123456789013",
    ]
    assert len(set(subject_keys(ids))) == len(ids)


def test_a_sheet_and_subfolders_say_what_they_decided(sheet, run):
    path = sheet(label=["Normal", "normal", "NA", "sick"], subject=["007", "7", "8", "9"])
    said = run("check", path).err
    assert "Took the label 'normal' as 'Normal'" in said and "Took 'NA' as no label" in said
    assert '--label "label:exact"' in said and "'007' = '7'" in said
    assert open_source(path, label="Label:exact").labels == ["Normal", "normal", "NA", "sick"]
    for name in ("+", "-"):
        write_tree(open_source(path).trees[0], f"cre/{name}/a.swc")
    assert sorted(open_source("cre").labels) == ["+", "-"]
    assert set(open_source("cre", label="folder1:+,other").labels) == {"+", None}


def test_groups_of_a_summary_are_read_as_labels_are(sheet):
    path = sheet(genotype=["AA", "Aa", "aa", "aa"], cre=["+", "-", "+", "-"])
    assert set(measure_trees(path, by="genotype")["genotype"]) == {"AA", "Aa", "aa"}
    assert set(measure_trees(path, by="cre")["cre"]) == {"+", "-"}


def test_label_and_subject_apply_to_a_cohort(sheet):
    cohort = open_source(sheet(label="abab", sex="ffmm", cage="1122"))
    chosen = open_source(cohort, label="sex", subject="cage")
    assert (chosen.labels, chosen.subjects) == (list("ffmm"), list("1122"))
    assert [record.label for record in chosen.log] == list("ffmm")
    assert open_source(chosen, subject="none").subjects == [None] * 4
    assert open_source(cohort) is cohort
    made = cohort_of(cohort.trees, "abab")
    assert open_source(made, label="label").labels == list("abab")
    for source in (cohort, made, list(cohort.trees)):
        with pytest.raises(UsageError, match="no column 'nonsense'"):
            open_source(source, subject="nonsense")


@pytest.mark.parametrize(
    ("labels", "is_number"),
    [
        (range(31, 71, 4), True),
        ([*range(31, 71, 4)] * 5, True),
        ([35, 35, 46, 46, 52, 58, 61, 67], True),
        ([35, 35, 46, 46, 52], True),
        (range(1, 11), True),
        ([35, 46] * 4, False),
        ([0, 10, 50] * 2, False),
        ([*range(1, 9)] * 3, False),
        ([0] * 9 + [1] * 9 + [2, 3], False),
        ([1, "2/3", 4, 5, 6, 7] * 2, False),
    ],
)
def test_numbers_are_classes_only_if_they_look_it(labels, is_number):
    assert (numeric_target(list(map(str, labels))) is not None) == is_number


def test_neither_one_persons_trees_nor_ages_in_days_make_classes():
    assert numeric_target(list("35679") * 4, subjects=list("abcde") * 4) is not None
    assert numeric_target(list("12345678") * 3, heading="Age (days)") is not None


def test_patients_whose_ids_lost_their_zeros_are_no_new_cohort(sheet, run):
    first = sheet(label="ab" * 3, subject=[f"{number:03}" for number in range(1, 7)])
    second = sheet("later", label="ab" * 3, subject=range(1, 7))
    study = ["study", first, "--test", second, "-o", "out", "--method", "size"]
    refusal = run(*study)
    assert refusal.status == 1 and "is in the training cohort" in refusal.err
    assert run(*study, "--subject", "subject:exact", "--permutations", 0).status == 0


@pytest.mark.parametrize("form", ["{:03}Y", "{} years", "{}%", "P{}"])
def test_ages_with_a_unit_are_numbers(form):
    ages = [35, 35, 46, 46, 52, 58, 61, 67]
    assert numeric_target(list(map(form.format, ages)), heading="age").tolist() == ages


def test_names_and_codes_with_numbers_stay_classes():
    assert numeric_target(["Tm1", "Tm1", "Tm2", "Tm3", "Tm9"]) is None
    assert numeric_target([f"{dose} mg" for dose in (1, 2, 5, 10, 20, 50)] * 3) is None
    codes = ["101", "205", "307", "411", "502", "640"] * 3
    assert numeric_target(codes, heading="Diagnosis") is None
    assert numeric_target(codes, heading="dose group") is not None


def test_a_study_does_not_shrink_to_the_few_labels_that_tie(sheet, run):
    ages = ["35 y", "35 y", "46 y", "46 y", "9 mo", "51 y", "52 y", "53 y", "54 y"]
    refusal = run("study", sheet(label=ages), "-o", "out", "--method", "size")
    assert refusal.status == 1 and "do not look like classes" in refusal.err


def test_an_id_that_lost_its_accents_is_the_same_subject():
    first, second, other = subject_keys(["Müller", "Muller", "Miller"])
    assert first == second != other
