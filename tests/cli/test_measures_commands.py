import json
import zipfile
from dataclasses import replace

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from python_calamine import load_workbook

from benchmarks.matching import without_tips
from ramiform.describe.measures import morphometry as measures
from ramiform.formats.swc import write_swc
from ramiform.report import measure_files
from ramiform.runner import Runner
from ramiform.simulate.growth import grow_tree
from ramiform.workflows.compare import compare_trees
from ramiform.workflows.measure import measure_trees

SHEET = """file,diagnosis,patient,age,code,length,note
a.swc,cyst,007,43,010,3,{=1+1}
b.swc,cyst,008,NA,011,4,=SUM(A1)
c.nwk,normal,009,51.5,012,5,
"""


@pytest.fixture
def folder(tmp_path, rng, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tree = grow_tree(rng)
    write_swc(tree, tmp_path / "a.swc")
    write_swc(without_tips(rng, tree, 0.2)[0], tmp_path / "b.swc")
    (tmp_path / "c.nwk").write_text("((a,b),c);")
    (tmp_path / "sheet.csv").write_text(SHEET)
    return tmp_path


def test_the_sheets_columns_are_carried_over(folder):
    table = measure_trees("sheet.csv")
    assert table.columns[:6] == ["file", "label", "subject", "diagnosis", "patient", "age"]
    assert table.select("file", "subject", "age", "code").row(1) == ("b.swc", "008", None, "011")
    assert table["age"].dtype == pl.Float64
    assert table["total_length"].is_null().to_list() == [False, False, True]
    branches = measure_trees("sheet.csv", per="branch")
    totals = branches.group_by("file", maintain_order=True).agg(pl.len(), pl.sum("length"))
    assert totals["len"].to_list() == table["n_branches"].to_list()
    assert totals["length"][0] == pytest.approx(table["total_length"][0])
    assert branches["sheet_length"].unique().sort().to_list() == [3, 4, 5]


@pytest.mark.parametrize("per", ["tree", "branch"])
def test_every_format_holds_the_same_table(folder, run, per, monkeypatch):
    expected = measure_trees("sheet.csv", per=per)
    monkeypatch.setattr(measures, "BATCH_POINTS", 1)
    monkeypatch.setattr(measure_files, "EXCEL_BATCH", 2)
    for name in ("t.csv", "t.TSV", "t.xlsx", "t.parquet"):
        result = run("measure", "sheet.csv", "-o", f"new [1]/{name}", "--per", per, "--jobs", 2)
        assert result.status == 0 and "3 trees" in result.out
    out = folder / "new [1]"
    assert len(list(out.iterdir())) == 4
    assert_frame_equal(pl.read_parquet((out / "t.parquet").read_bytes()), expected)
    for name, separator in (("t.csv", ","), ("t.TSV", "\t")):
        table = pl.read_csv((out / name).read_bytes(), separator=separator, schema=expected.schema)
        assert_frame_equal(table.drop("note"), expected.drop("note"))
        assert "'=SUM(A1)" in table["note"]
    book = load_workbook(out / "t.xlsx")
    heading, *rows = book.get_sheet_by_name("measures", load_merged_cells=False).to_python()
    assert heading == expected.columns and len(rows) == expected.height
    assert rows[0] == pytest.approx(["" if v is None else v for v in expected.row(0)])
    assert b"<f" not in zipfile.ZipFile(out / "t.xlsx").read("xl/worksheets/sheet1.xml")
    assert book.get_sheet_by_name("definitions", load_merged_cells=False).height > 20


def test_a_refused_file_is_named_and_the_rest_are_written(folder, run):
    (folder / "b.swc").write_text("not a tree")
    result = run("measure", "sheet.csv", "-o", "t.csv", "--sholl-step", 5)
    assert result.status == 1 and "Refused b.swc" in result.err
    assert pl.read_csv("t.csv").select("file", "sholl_at_5").rows()[1] == ("c.nwk", None)
    with pytest.warns(UserWarning, match="Refused b.swc"):
        assert measure_trees("sheet.csv").height == 2


def test_inputs_are_never_replaced(folder, run):
    for source in ("sheet.csv", "."):
        result = run("measure", source, "-o", folder / "sheet.csv", "--overwrite")
        assert result.status == 2 and "would replace the input" in result.err
    assert (folder / "sheet.csv").read_text("utf-8") == SHEET


@pytest.mark.parametrize("name", ["t.csv", "t.xlsx"])
def test_a_table_in_the_source_folder_does_not_change_the_next(folder, run, name):
    (folder / "sheet.csv").unlink()
    expected = measure_trees(".")
    assert [run("measure", ".", "-o", name).status for _ in range(2)] == [0, 0]
    assert_frame_equal(measure_trees("."), expected)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["measure", "a.swc"], "Name the trees and the table"),
        (["measure", "a.swc", "-o", "t.txt"], "End it in .csv, .tsv, .xlsx, .parquet"),
        (["measure", "a.swc", "-o", "t.csv", "--sholl-step", 0], "must be a positive length"),
        (["measure", "a.swc", "-o", "t.csv", "--sholl-step", 1, "--per", "branch"], "per tree"),
        (["measure", "a.swc", "-o", "t.xlsx", "--per", "branch"], "Excel takes at most 10."),
        (["compare", "a.swc", "b.swc", "-o", "a.swc"], "must end in .html"),
        (["compare", "a.swc", "sheet.csv"], "holds 3 files. Name one"),
        (["compare", "a.swc", "c.nwk#2"], "c.nwk holds 1 tree. Choose one by number"),
    ],
)
def test_wrong_usage_is_explained(folder, run, monkeypatch, arguments, message):
    monkeypatch.setattr(measure_files, "EXCEL_ROWS", 10)
    result = run(*arguments)
    assert result.status == 2 and message in result.err
    assert len(list(folder.iterdir())) == 4


def test_columns_are_printed(run):
    assert "Murray's law" in run("measure", "--columns", "--per", "branch").out


def test_a_cluster_gives_the_same_table(folder):
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 1, "processes": False, "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster:
        table = measure_trees("sheet.csv", runner=Runner(scheduler=cluster.scheduler_address))
    assert_frame_equal(table, measure_trees("sheet.csv"))


def test_compare_names_branches_as_measure_does(folder, run):
    result = run("compare", "a.swc", "b.swc", "--json", "-o", "pages/pair.html")
    summary = json.loads(result.out)
    a, b = (measure_trees(name, per="branch") for name in ("a.swc", "b.swc"))
    assert (result.status, summary["cost"], summary["b"]["unmatched"]) == (0, "shape", [])
    for pair in summary["pairs"]:
        assert a.filter(branch=pair["a"])["x"][0] == b.filter(branch=pair["b"])["x"][0]
    assert summary["a"]["unmatched_length"] == pytest.approx(a["length"].sum() - b["length"].sum())
    assert summary["edit_distance"] == a.height - b.height
    assert (folder / "pages/pair.html").read_text("utf-8").count("<svg") == 4


def test_compare_takes_one_of_several_trees_and_refuses_bad_files(folder, run):
    (folder / "two.nwk").write_text("(a,b);\n((a,b),c);")
    assert "Similarity 1.000 by topology" in run("compare", "c.nwk", "two.nwk#2").out
    assert "two.nwk holds 2 trees" in run("compare", "c.nwk", "two.nwk").err
    (folder / "b.swc").write_text("not a tree")
    result = run("compare", "a.swc", "b.swc")
    assert result.status == 1 and "b.swc" in result.err


def test_names_stay_text_in_the_page(folder, rng):
    tree = grow_tree(rng)
    comparison = compare_trees(tree, replace(tree, xyz=None, unit="<i>"))
    comparison.summary["a"]["file"] = "<script>"
    assert "<script>" not in comparison.page()


def test_groups_are_summed_up_by_subject(folder, run):
    for tips in range(2, 8):
        (folder / f"{tips}.nwk").write_text(f"({','.join('a' * tips)});")
    rows = ["2.nwk,E14,a", "4.nwk,e14,a", "5.nwk,E14,b", "7.nwk,E14,c", "3.nwk,E9,d", "6.nwk,,e"]
    (folder / "stages.csv").write_text("\n".join(["file,Stage (days),animal", *rows]))
    assert run("measure", "stages.csv", "-o", "groups.csv", "--by", "stage").status == 0
    tips = pl.read_csv("groups.csv").filter(measure="n_tips")
    assert tips.select("stage", "n_trees", "n_subjects", "mean", "sd").rows() == [
        ("E9", 1, 1, 3, None),
        ("E14", 4, 3, 5, 2),
        (None, 1, 1, 6, None),
    ]
    assert tips["high"].to_list() == [None, pytest.approx(5 + 4.3027 * 2 / 3**0.5, 1e-4), None]
    assert_frame_equal(
        measure_trees("stages.csv", by="stage"), pl.read_csv("groups.csv"), check_dtypes=False
    )
    assert measure_trees("sheet.csv", by="label")["label"].unique().sort().to_list() == [
        "cyst",
        "normal",
    ]
    assert run("measure", "stages.csv", "-o", "groups.csv", "--by", "sex").status == 2


def test_only_our_own_summary_is_replaced_in_a_source_folder(folder, run):
    for _ in range(2):
        assert run("measure", ".", "-o", "groups.tsv", "--by", "label").status == 0
    (folder / "mine.csv").write_text("site,n_subjects\nLeeds,12\n")
    assert run("measure", ".", "-o", "mine.csv", "--by", "label").status == 2
    assert "Leeds" in (folder / "mine.csv").read_text("utf-8")
