"""A library keeps each file once, and tells apart the names that only resemble each other."""

import shutil
import sqlite3
import zipfile
from pathlib import Path

import pytest
from threadpoolctl import threadpool_info

from ramiform import Library, Runner, cohort_of, open_source, write_tree
from ramiform.search import graph, vectors
from tests import shapes
from tests.ducts import ducts, without_tips

SUBJECTS = ["1.1", "1.10", "7", "007", "7.0", "a1"]
GENOTYPES = ["AA", "Aa", "aa", "AA", "Aa", "aa"]
CRE = ["+", "-", "+", "-", "NA", ""]


@pytest.fixture
def library(tmp_path, rng, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = ["file,subject,label,cre"]
    for number, row in enumerate(zip(SUBJECTS, GENOTYPES, CRE, strict=True)):
        write_tree(shapes.random_tree(rng, 20 + number), f"data/{number}.swc")
        rows.append(",".join([f"{number}.swc", *row]))
    Path("data/cohort.csv").write_text("\n".join(rows))
    library = Library("lib")
    library.add("data", words=["none"])
    return library


def numbers(cases):
    return sorted(int(Path(case.file).stem) for case in cases)


@pytest.mark.parametrize(
    ("where", "erased"),
    [
        ("subject=1.1", [0]),
        ("subject=7", [2]),
        ("subject=007", [3]),
        ("subject=A1", []),
        ("subject!=7", [0, 1, 5]),
        ("label=aa", [2, 5]),
        ("label!=aa", [0, 1, 3, 4]),
        ("cre=-", [1, 3]),
        ("cre=", [5]),
    ],
)
def test_only_the_very_text_is_erased(library, where, erased):
    assert library.remove(where=where).removed == len(erased)
    assert numbers(library.cohort().cases) == sorted(set(range(6)) - set(erased))


def test_lookalikes_that_were_kept_are_named(library):
    assert "whose subject is '007' or '7.0'" in library.remove(where="subject=7").notes[0]


def test_a_search_tells_genotypes_apart_and_keeps_one_person_together(library):
    def found(query="data/0.swc", **options):
        return numbers(hit.case for hit in library.search(query, method="size", **options)[0].hits)

    assert found(where="label=aa") == [2, 5]
    assert found(where="cre=-") == [1, 3]
    assert found("data/2.swc", other_subjects=True) == [0, 1, 5]
    assert library.info()["n_labels"] == 3
    assert library.cohort(label="cre").labels == ["+", "-", "+", "-", None, None]


def test_a_renamed_folder_is_kept_once(library):
    Path("data").rename("renamed")
    Path("renamed/cohort.csv").unlink()
    change = library.add("renamed")
    assert (change.n_trees, change.replaced) == (6, 6) and "had moved" in change.notes[-1]
    cohort = library.cohort(subject="subject:exact")
    assert (cohort.labels, cohort.subjects) == (GENOTYPES, SUBJECTS)
    assert library.add("renamed").unchanged == 6 and library.check().faults == []

    shutil.make_archive("packed", "zip", "renamed")
    shutil.rmtree("renamed")
    assert library.add("packed.zip").n_trees == 6
    Path("packed.zip").rename("other.zip")
    assert library.add("other.zip").n_trees == 6


def test_a_copy_is_added_with_a_note_and_takes_no_other_subjects_place(library):
    shutil.copytree("data", "copy")
    change = library.add("copy")
    assert change.n_trees == 12 and "already held copies of 6 files" in change.notes[-1]
    Path("copy").rename("next")
    Path("next/cohort.csv").write_text("file,subject\n0.swc,other")
    assert library.add("next/cohort.csv").n_trees == 13


def test_a_library_on_a_windows_share_opens(library, monkeypatch):
    """SQLite rejects the host in file://server/share, so it must be given no URI."""
    connect, opened = sqlite3.connect, []
    monkeypatch.setattr(
        sqlite3, "connect", lambda to, **rest: opened.append(to) or connect(to, **rest)
    )
    assert len(Library("lib")) == 6 and opened == [Path("lib/catalogue.sqlite").absolute()]


def test_duplicates_are_scored_as_a_search_scores_them(tmp_path, rng):
    trees = [*ducts(12), without_tips(rng, ducts(1)[0], 0.2)]
    library = Library(tmp_path / "lib")
    library.add(cohort_of(trees))
    best = library.search(library.cohort().subset([12]), 1)[0].hits[0]
    assert best.index == 0
    found = {r.query.file: r.hits[0] for r in library.duplicates(threshold=best.score - 1e-4)}
    assert (found["tree 13"].index, found["tree 13"].score) == (0, pytest.approx(best.score))


def test_jobs_hold_while_lists_are_built(rng, monkeypatch):
    fill, threads = graph.Best.fill, []

    def watched(self, scan, step, runner):
        threads.extend([runner.jobs, *(pool["num_threads"] for pool in threadpool_info())])
        fill(self, scan, step, runner)

    monkeypatch.setattr(graph.Best, "fill", watched)
    rows = rng.normal(size=(vectors.FEWEST_ROWS, 256)).astype("f4")
    vectors.arrange(rows, rng.permutation(len(rows)), Runner(jobs=1))
    assert set(threads) == {1}


def test_a_refusal_inside_an_archive_names_the_archive(tmp_path):
    with zipfile.ZipFile(tmp_path / "site.zip", "w") as archive:
        archive.writestr("bad.swc", "nonsense")
        archive.writestr("cohort.csv", "file,label\nbad.swc,a\ngone.swc,b")
    refused = open_source(tmp_path / "site.zip").refused
    assert [record.file for record in refused] == ["bad.swc", "gone.swc"]
    assert all("site.zip/" in str(record.error) for record in refused)


def test_an_empty_name_erases_nothing(library):
    change = library.remove([""])
    assert (change.removed, change.refused) == (0, 1)


@pytest.mark.parametrize("cell", [".", "data/"])
def test_a_row_that_names_only_a_folder_erases_nothing(library, cell):
    Path("withdrawn.csv").write_text(f"file,subject\ndata/1.swc,a\n{cell},b\n")
    assert library.remove("withdrawn.csv").removed == 1
