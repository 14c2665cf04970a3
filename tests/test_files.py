"""No command loses a file: neither the user's own, nor its last good result."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import platformdirs
import polars as pl
import pytest

from ramiform import OutputError, UsageError, grow_tree, open_source, write_tree
from ramiform.files import OutputFile, OutputFolder, write_durably
from ramiform.formats.writers import output_names
from ramiform.report.tables import write_csv, write_csv_blocks
from ramiform.tree.cohort import Case

STUDY = "study t -o out --method size --permutations 0 --repeats 1"
COMMANDS = {
    "measure t -o out/t.csv": "t.csv",
    "measure t -o out/t.tsv --per branch": "t.tsv",
    "measure t -o out/t.csv --by label": "t.csv",
    "measure t -o out/t.xlsx": "t.xlsx",
    "measure t -o out/t.parquet": "t.parquet",
    "compare t/a/0.swc t/b/1.swc -o out/page.html": "page.html",
    "train t -o out/model": "model",
    "predict model t -o out/p.csv": "p.csv",
    "library graph t -o out/g.csv --method size": "g.csv",
    "convert t -o out": "cohort.csv",
}


@pytest.fixture
def trees(tmp_path, monkeypatch, rng):
    monkeypatch.chdir(tmp_path)
    for number in range(8):
        write_tree(grow_tree(rng, order=3), f"t/{'ab'[number % 2]}/{number}.swc")
    Path("out").mkdir()


def contents(folder):
    paths = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def visible(folder):
    return {name: data for name, data in contents(folder).items() if not name.startswith(".")}


def forget_records(folder):
    """Leave the results as release 0.1 did, or as a copy of the visible files is."""
    cache = platformdirs.user_cache_path()
    for record in [*Path(folder).glob(".ramiform-*"), *cache.glob("written/*")]:
        record.unlink()


def write(output, texts, **options):
    with output.writing(**options) as draft:
        for name, text in texts.items():
            (draft / name).parent.mkdir(exist_ok=True)
            (draft / name).write_text(text)


@pytest.mark.parametrize(("command", "name"), COMMANDS.items())
def test_a_command_replaces_its_own_results_and_no_others(trees, run, command, name):
    if command.startswith("predict"):
        run("train", "t", "-o", "model")
    Path("out", name).write_text("patient,age\nAnn,50\n")
    before = contents("out")
    refusal = run(*command.split())
    assert refusal.status == 2 and name in refusal.err and "--overwrite" in refusal.err
    assert contents("out") == before

    assert run(*command.split(), "--overwrite").status == 0
    assert run(*command.split()).status == 0
    Path("out").rename("moved")
    assert run(*command.replace("out", "moved").split()).status == 0


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("measure t -o out/t.csv", "t.csv"),
        ("compare t/a/0.swc t/b/1.swc -o out/page.html", "page.html"),
        ("predict model t -o out/p.csv", "p.csv"),
        ("library graph t -o out/g.csv --method size", "g.csv"),
        ("simulate -o out -n 2", "simulated.csv"),
        (STUDY, "predictions.csv"),
    ],
)
def test_an_edited_result_is_kept_even_without_its_record(trees, run, command, name):
    if command.startswith("predict"):
        run("train", "t", "-o", "model")
    assert run(*command.split()).status == 0
    forget_records("out")
    start, _, end = Path("out", name).read_bytes().rpartition(b"1")
    Path("out", name).write_bytes(start + b"2" + end)
    before = contents("out")
    refusal = run(*command.split())
    assert refusal.status == 2 and "--overwrite" in refusal.err and contents("out") == before


def test_a_study_keeps_the_users_figures_and_removes_its_own_old_ones(trees, run):
    Path("out/figures").mkdir()
    for name in ("figures/roc.svg", "figures/mine.svg"):
        Path("out", name).write_text("mine")
    before = contents("out")
    refusal = run(*STUDY.split())
    assert refusal.status == 2 and "roc.svg" in refusal.err and contents("out") == before

    Path("out/figures/roc.svg").unlink()
    assert run(*STUDY.split()).status == 0
    Path("out/figures/confusion.svg").write_text("edited")
    assert run("study", "t", "-o", "out", "--label", "none").status == 0
    assert Path("out/figures/confusion.svg").exists()
    assert Path("out/figures/mine.svg").exists() and not Path("out/figures/roc.svg").exists()


def test_a_table_that_the_user_has_added_to_is_theirs(trees, run):
    run("measure", "t", "-o", "out/t.csv")
    pl.read_csv("out/t.csv").with_columns(outcome=1).write_csv("out/t.csv")
    assert run("measure", "t", "-o", "out/t.csv").status == 2


def test_one_command_does_not_replace_anothers_results(tmp_path):
    write(OutputFolder(tmp_path, "study"), {"predictions.csv": "1"})
    with pytest.raises(UsageError, match="`ramiform predict` has no record"):
        OutputFile(tmp_path / "predictions.csv", "predict").check()


def test_an_input_is_kept_even_with_overwrite(tmp_path):
    (tmp_path / "a").write_text("input")
    with pytest.raises(UsageError, match="would replace the input"):
        write(OutputFolder(tmp_path, "x", overwrite=True), {"a": "1"}, inputs=[tmp_path / "./a"])
    assert contents(tmp_path) == {"a": b"input"}


def test_old_results_go_unless_edited_or_read(tmp_path):
    output = OutputFolder(tmp_path, "x")
    write(output, dict.fromkeys(["old", "edited", "read"], "1"))
    (tmp_path / "edited").write_text("mine")
    write(output, {"new": "2"}, inputs=[tmp_path / "read"])
    assert sorted(visible(tmp_path)) == ["edited", "new", "read"]


def test_names_outside_the_folder_are_never_removed(tmp_path):
    (tmp_path / "thesis").write_text("mine")
    write(OutputFolder(tmp_path / "out", "x"), {"b": "mine"})
    record = tmp_path / "out" / ".ramiform-x.written"
    record.write_text(record.read_text("utf-8").replace('"b"', '"../thesis"'))
    write(OutputFolder(tmp_path / "out", "x"), {"a": "1"})
    assert (tmp_path / "thesis").exists()


@pytest.mark.parametrize("failing", range(6))
def test_a_file_that_cannot_be_moved_undoes_the_others(tmp_path, monkeypatch, failing):
    output, move, calls = OutputFolder(tmp_path, "x"), shutil.move, iter(range(99))
    write(output, {"a": "1", "b/c": "1", "stale": "1"})
    before = visible(tmp_path)

    def locked(source, target):
        if next(calls) == failing:
            raise PermissionError(13, "Permission denied")
        move(source, target)

    monkeypatch.setattr(shutil, "move", locked)
    with pytest.raises(OutputError, match="open in another program"):
        write(output, {"a": "2", "b/c": "2", "d": "2"})
    assert visible(tmp_path) == before and not list(tmp_path.glob(".ramiform-draft*"))
    write(output, {"a": "3"})
    assert visible(tmp_path) == {"a": b"3"}


@pytest.mark.skipif(os.name != "posix", reason="Windows has no such permissions")
def test_a_private_result_stays_private(tmp_path):
    write(OutputFolder(tmp_path, "x"), {"a": "1"})
    (tmp_path / "a").chmod(0o600)
    write(OutputFolder(tmp_path, "x"), {"a": "2"})
    assert (tmp_path / "a").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("command", [*list(COMMANDS)[:7], "convert t -o out/t.parquet", STUDY])
def test_a_full_disk_leaves_the_last_result_whole(trees, run, command):
    resource = pytest.importorskip("resource")
    assert run(*command.split()).status == 0
    before, limits = contents("out"), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (max(map(len, before.values())) // 2, limits[1]))
    try:
        failure = run(*command.split())
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert failure.status == 1 and "Could not write" in failure.err and "too large" in failure.err
    assert contents("out") == before


@pytest.mark.parametrize(("text", "start"), [("μ≥x", b"\xef\xbb\xbflabel\n"), ("x", b"label\n")])
def test_a_table_has_excels_mark_only_where_it_needs_one(tmp_path, text, start):
    table = pl.DataFrame({"label": ["a", text]})
    write_csv(table, tmp_path / "whole.csv")
    write_csv_blocks(["label"], table.iter_slices(1), tmp_path / "blocks.csv")
    assert set(contents(tmp_path).values()) == {start + f"a\n{text}\n".encode()}
    assert pl.read_csv(tmp_path / "whole.csv").equals(table)


def test_a_table_that_only_gains_the_mark_is_not_lost(tmp_path):
    (tmp_path / "t.csv").write_bytes("label\nμ\n".encode())
    with OutputFile(tmp_path / "t.csv", "convert").writing() as draft:
        write_csv([{"label": "μ"}], draft)
    assert (tmp_path / "t.csv").read_text("utf-8") == "\ufefflabel\nμ\n"


def test_output_in_a_windows_code_page_survives_any_label(trees):
    Path("t/a").rename("t/μ≥x")
    command = [sys.executable, "-m", "ramiform", "check", "t"]
    done = subprocess.run(
        command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "cp1252"}
    )
    assert done.returncode == 0 and rb"\u03bc\u2265x" in done.stdout


def test_a_result_that_was_made_read_only_is_kept(tmp_path):
    output = OutputFile(tmp_path / "t.csv", "measure")
    with output.writing() as draft:
        draft.write_text("published")
    output.path.chmod(0o444)
    with pytest.raises(UsageError, match="read-only"), output.writing() as draft:
        draft.write_text("new")
    assert output.path.read_text("utf-8") == "published"


@pytest.mark.parametrize(
    "places",
    [
        "t -o t",
        "t/a -o t/a/all.nwk",
        "t -o t/a",
        "t -o t/b/.. --overwrite",
        "t/a/0.swc t/a/2.swc -o t/a",
    ],
)
def test_converted_trees_are_not_put_among_their_originals(trees, run, places):
    before = contents("t")
    refusal = run("convert", *places.split(), "--to", "newick")
    assert refusal.status == 2 and "twice" in refusal.err and contents("t") == before


def test_trees_converted_into_a_subfolder_do_not_count_twice(trees, run):
    labels = list(open_source("t").labels)
    for _ in range(2):
        assert run("convert", "t", "-o", "t/vtp", "--to", "vtp").status == 0
        assert list(open_source("t").labels) == labels
    copies = open_source("t/vtp")
    assert list(copies.labels) == labels and not copies.skipped
    for label in "ab":
        shutil.rmtree(f"t/{label}")
    assert len(open_source("t")) == 8


def test_converted_trees_avoid_the_names_that_windows_reserves():
    cases = [Case(name) for name in ("aux/a.swc", "CON.1.swc", "end./a.swc", "conan.swc")]
    assert output_names(cases, ".vtp") == ["_aux/a.vtp", "_CON.1.vtp", "end_/a.vtp", "conan.vtp"]


def test_a_file_that_is_open_for_a_moment_is_still_replaced(tmp_path, monkeypatch):
    replace, refusals = Path.replace, [PermissionError(13, "Access is denied")] * 2

    def as_on_windows(new, old):
        if refusals:
            raise refusals.pop()
        return replace(new, old)

    monkeypatch.setattr(Path, "replace", as_on_windows)
    write_durably(tmp_path / "edits", b"saved")
    assert contents(tmp_path) == {"edits": b"saved"} and not refusals
