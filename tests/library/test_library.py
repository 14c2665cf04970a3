"""The library as its users see it: adding, replacing, removing, searching, and as a source."""

import csv
import json
import os
import shutil
import sqlite3
import tarfile
import zipfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from ramiform.describe.methods import SEARCH_METHODS
from ramiform.describe.words import vocabulary
from ramiform.errors import InputError, UsageError
from ramiform.formats.swc import write_swc
from ramiform.library import upkeep, vocabularies
from ramiform.search import words
from ramiform.simulate.growth import grow_tree
from ramiform.simulate.phantoms import render_mask
from ramiform.tree.cohort import Cohort
from ramiform.tree.tree import POINT_ARRAYS, Tree
from ramiform.workflows import library_add
from ramiform.workflows.library import Library
from ramiform.workflows.search import TreeIndex, search_trees
from ramiform.workflows.sources import open_source
from tests import shapes
from tests.search.trees import mixed_trees, named, names

VERSION_1 = Path(__file__).parents[1] / "data" / "library-1"


@pytest.fixture
def data(tmp_path, rng, monkeypatch):
    """Eight trees in two class folders, and a sheet of them."""
    monkeypatch.chdir(tmp_path)
    rows = ["file,diagnosis,patient,age"]
    for i in range(8):
        file = Path("data", "ab"[i % 2], f"t{i}.swc")
        file.parent.mkdir(parents=True, exist_ok=True)
        write_swc(shapes.random_tree(rng, 20 + 5 * i), file)
        rows.append(f"{file.as_posix()},{'xy'[i % 2]},p{i // 2},{30 + i}")
    Path("sheet.csv").write_text("\n".join(rows))
    return Path("data")


def counts(change):
    return change.added, change.replaced, change.unchanged, change.refused, change.n_trees


def test_unchanged_files_are_skipped_and_changed_ones_replaced(data, rng):
    library = Library("lib")
    assert counts(library.add("sheet.csv")) == (8, 0, 0, 0, 8)
    write_swc(shapes.random_tree(rng, 11), data / "a/t0.swc")
    (data / "a/t2.swc").touch()
    (data / "b/t1.swc").write_text("no tree")
    assert counts(library.add([data.absolute(), data / "a"])) == (0, 1, 10, 1, 8)
    cohort = library.cohort()
    held = {Path(c.file).name: (c, t) for c, t in zip(cohort.cases, cohort.trees, strict=True)}
    assert held["t0.swc"][1].n_points == 11
    assert held["t1.swc"][1].n_points == 25  # a file that has gone bad keeps its last good tree
    assert (held["t0.swc"][0].label, held["t0.swc"][0].subject) == ("x", "p0")  # from the sheet
    Path("sheet.csv").write_text(Path("sheet.csv").read_text("utf-8").replace("p3,37", "p3,99"))
    assert counts(library.add("sheet.csv")) == (0, 1, 6, 1, 8)
    assert names(library.search(data / "a/t0.swc", where="age>50")[0]) == ["data/b/t7.swc"]


def test_a_file_named_twice(data):
    assert counts(Library("one").add([data, "sheet.csv"])) == (8, 8, 0, 0, 8)
    assert set(Library("one").cohort().labels) == {"x", "y"}
    Path("other.csv").write_text("file,label\ndata/a/t0.swc,z")
    change = Library("two").add(["sheet.csv", "other.csv"], words=["none"])
    assert counts(change) == (8, 0, 0, 1, 8)
    assert "two rows name this file" in str(change.log[-1].error)


def test_trees_come_back_exactly(tmp_path, rng):
    parent = shapes.random_parents(rng, 9)
    full = Tree(parent, rng.normal(size=(9, 3)), [np.nan, *range(8)], range(9), rng.random(9), "um")
    trees = [full, Tree([-1]), Tree(parent, length=np.ones(9), unit="um")]
    given = named(trees, label=lambda i: "é\udc80", columns=lambda i: {"=a": f"{i}\n"})
    library = Library(tmp_path / "lib")
    library.add(given)
    cohort = library.cohort()
    assert list(cohort.cases) == given.cases
    for stored, tree in zip(cohort.trees, trees, strict=True):
        assert stored.unit == tree.unit
        for name in ("parent", *POINT_ARRAYS):
            np.testing.assert_array_equal(getattr(stored, name), getattr(tree, name), strict=True)


def test_unnamed_trees_never_replace_each_other(tmp_path, rng):
    library, (a, b) = Library(tmp_path / "lib"), (shapes.random_tree(rng, n) for n in (20, 30))
    assert [library.add(tree, words=["none"]).n_trees for tree in (a, b, a)] == [1, 2, 2]
    assert len(search_trees([a], [b], method="size")[0].hits) == 1


def test_archives_images_and_files_of_many_trees(data, rng):
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.write(data / "a/t0.swc", "t0.swc")
    with tarfile.open("b.tar.gz", "w:gz") as archive:
        archive.add(data / "b", "b")
    Path("many.nwk").write_text("(a,b);\n(a,(b,c));\n((a,b),c);")
    duct = grow_tree(rng, order=2)
    mask = render_mask(duct, 0.2).image.any(axis=0)
    Image.fromarray(mask).save("mask.png")
    library, sources = Library("lib"), ["a.zip", "b.tar.gz", "many.nwk", "mask.png"]
    assert counts(library.add(sources)) == (7, 0, 0, 0, 9)
    assert counts(library.add(sources)) == (0, 0, 7, 0, 9)
    assert all("many.nwk" not in names(result) for result in library.search("many.nwk"))
    Path("many.nwk").write_text("(a,b,c);")
    assert counts(library.add("many.nwk")) == (0, 1, 0, 0, 7)
    assert library.remove("b.tar.gz").n_trees == 3


def test_scores_equal_a_rebuild_as_the_library_changes(tmp_path, rng, monkeypatch):
    monkeypatch.setattr(library_add, "COMMIT_TREES", 4)
    monkeypatch.setattr(upkeep, "MOST_PART_ROWS", 60)
    whole, queries = named(mixed_trees(rng, 142)), mixed_trees(rng, 4)
    library = Library(tmp_path / "lib")
    for start, stop in [(0, 100), (100, 101), (101, 150)]:
        library.add(whole.subset(range(start, stop)))
    library.remove([f"t{i}.swc" for i in range(0, 30, 2)])
    library.add(Cohort([shapes.random_tree(rng, 300)] * 3, whole.cases[40:43]))
    manifest = library.index().corpus.manifest
    assert len(manifest.parts) > 2 and any(part.dead for part in manifest.parts)
    assert len(manifest.packs) < 10
    rebuilt = TreeIndex(library.cohort())
    for method in SEARCH_METHODS:
        expected = list(rebuilt.search(queries, 8, method=method))
        assert list(library.search(queries, 8, method=method)) == expected
    assert library.check().faults == []


@pytest.mark.usefixtures("links")
def test_the_own_file_is_never_a_hit(data, tmp_path, monkeypatch):
    Library("lib").add("sheet.csv")
    Path("link").symlink_to(data / "a")
    shutil.copy(data / "a/t0.swc", "t0.swc")
    for source in ("lib", "sheet.csv", data):
        for query in ("data/a/t0.swc", "link/t0.swc", tmp_path / "data/b/../a/t0.swc"):
            found = names(search_trees(query, source, method="prufer")[0])
            assert len(found) == 7 and "data/a/t0.swc" not in found
        assert names(search_trees("t0.swc", source, 1)[0]) == ["data/a/t0.swc"]

    # The library knows its files again after both have moved.
    moved = tmp_path / "moved"
    moved.mkdir()
    for name in ("lib", "data", "sheet.csv"):
        shutil.move(name, moved)
    monkeypatch.chdir(moved)
    assert len(search_trees("data/a/t0.swc", "lib")[0].hits) == 7
    assert Library("lib").remove("data/b/t7.swc").n_trees == 7
    assert Library("lib").add("sheet.csv").n_trees == 8
    assert len(search_trees("data/a/t0.swc", "lib")[0].hits) == 7


def test_removing_erases(data):
    library = Library("lib")
    library.add("sheet.csv")
    shutil.rmtree(data / "b")
    assert library.remove(["data/b/t1.swc", "nothing.swc"]).refused == 1
    assert library.remove(data / "a", where="age>=34").removed == 2
    assert library.remove(where=["patient=p1"]).n_trees == 3
    stored = b"".join(file.read_bytes() for file in Path("lib").rglob("*") if file.is_file())
    assert [i for i in range(8) if f"t{i}.swc".encode() in stored] == [0, 5, 7]
    with pytest.raises(UsageError, match="Name the files"):
        library.remove()
    assert library.remove("sheet.csv").n_trees == 0
    assert not list(Path("lib/segments").iterdir())
    assert library.info()["n_trees"] == len(library.cohort()) == 0
    with pytest.raises(InputError, match="no trees to search"):
        library.search(data / "a/t0.swc")


def test_a_library_is_a_source(data, run):
    Library("lib").add("sheet.csv")
    sheet, stored = open_source("sheet.csv"), open_source("lib")
    assert (list(stored.cases), list(stored.log)) == (list(sheet.cases), list(sheet.log))
    assert open_source("lib", label="AGE", subject="none").labels[:2] == ["30", "31"]
    assert run("encode", "lib", "--json").out == run("encode", "sheet.csv", "--json").out
    assert counts(Library("copy").add("lib")) == (8, 0, 0, 0, 8)
    by_age = Library("lib").search("data/a/t0.swc", other_subjects=True, subject="age")[0]
    assert sorted(hit.case.subject for hit in by_age.hits) == [str(age) for age in range(31, 38)]


def test_pixels_and_true_lengths_are_kept_but_never_compared(tmp_path, rng):
    trees = [shapes.random_tree(rng, 30).scaled(1, unit) for unit in ("mm", "mm", "um", "px")]
    library = Library(tmp_path / "lib")
    assert library.add(named(trees)).n_trees == 4
    assert sorted(names(library.search(trees[0])[0])) == ["t0.swc", "t1.swc", "t2.swc"]
    assert len(library.search(trees[0], method="prufer")[0].hits) == 4
    cohort = library.cohort()
    assert [tree.unit for tree in cohort.trees] == ["mm"] * 3 and len(cohort.refused) == 1


def test_a_vocabulary_is_refitted_only_when_it_no_longer_fits(tmp_path, rng, monkeypatch):
    for module in (words, vocabularies):
        monkeypatch.setattr(module, "SAMPLE_TREES", 150)
    monkeypatch.setattr(vocabularies, "MOST_DRIFT", 0.012)  # a small sample drifts more by chance
    usual = [shapes.random_tree(rng, 40) for _ in range(330)]
    odd = [shapes.random_tree(rng, 200, 50).scaled(30, None) for _ in range(110)]
    library, whole, seals = Library(tmp_path / "lib"), named(usual + odd), []
    for start, stop in [(0, 300), (300, 330), (330, 440)]:
        library.add(whole.subset(range(start, stop)))
        seals.append(library.index().corpus.manifest.vocabularies["shape"])
        assert library.search(whole.trees[stop - 1], 1)[0].hits[0].index == stop - 1
    assert seals[0] == seals[1] != seals[2]


@pytest.mark.parametrize("announced", [True, False])
def test_words_of_another_release_are_worked_out_anew(data, monkeypatch, announced):
    library = Library("lib")
    library.add(data)
    if announced:
        monkeypatch.setattr(vocabulary, "VERSION", vocabulary.VERSION + 1)
    else:
        transform = words.Embedding.transform
        monkeypatch.setattr(words.Embedding, "transform", lambda *both: -transform(*both))
    expected = search_trees("data/a/t0.swc", data)[0]
    assert Library("lib").info()["words"] == []
    assert Library("lib").search("data/a/t0.swc")[0] == expected
    library.update()
    assert library.info()["words"] == ["shape"]
    assert library.search("data/a/t0.swc")[0] == expected


def test_format_1_still_opens_whole(tmp_path, rng):
    library = Library(shutil.copytree(VERSION_1, tmp_path / "lib"))
    expected = json.loads(VERSION_1.with_suffix(".json").read_text("utf-8"))
    cohort = library.cohort()
    assert library.check().faults == []
    assert [[c.name, c.label, c.subject, dict(c.columns)] for c in cohort.cases] == expected[
        "cases"
    ]
    for tree, sums in zip(cohort.trees, expected["sums"], strict=True):
        placed = None if tree.xyz is None else tree.xyz.sum()
        assert [tree.n_points, tree.parent.sum(), placed] == pytest.approx(sums)
    query = Tree(shapes.caterpillar(15))
    result = library.search(query, 3, method="prufer", where="age>41")[0]
    assert [[hit.case.name, hit.score] for hit in result.hits] == expected["hits"]
    assert library.search(cohort.trees[2], 1)[0].hits[0].index == 2
    assert library.add(shapes.random_tree(rng, 9)).n_trees == len(cohort) + 1


def test_a_newer_format_is_refused(data):
    Library("lib").add(data, words=["none"])
    with closing(sqlite3.connect("lib/catalogue.sqlite")) as catalogue:
        catalogue.execute("PRAGMA user_version = 2")
    for use in (len, lambda library: library.add(data)):
        with pytest.raises(InputError, match=r"has format 2.*Upgrade Ramiform"):
            use(Library("lib"))


def test_commands(data, run):
    shutil.copy(data / "a/t0.swc", "twin.swc")
    added = run("library", "add", "lib", "sheet.csv", "twin.swc", "absent.swc")
    assert (added.status, added.out) == (
        1,
        "9 files added, 1 file refused. The library holds 9 trees.\n",
    )
    assert "labels from column 'diagnosis'" in added.err and "absent.swc" in added.err
    info = json.loads(run("library", "info", "lib", "--json").out)
    assert (info["n_trees"], info["n_labels"], info["n_subjects"]) == (9, 2, 4)

    found = run("search", "data/a/t0.swc", "data/b/t3.swc", "--in", "lib", "-k", 2, "--json")
    first, second = map(json.loads, found.out.splitlines())
    assert (first["query"], first["hits"][0]["file"]) == ("data/a/t0.swc", "twin.swc")
    assert len(second["hits"]) == 2 and found.status == 0
    others = run("search", "sheet.csv", "--in", "lib", "--other-subjects", "--where", "age<34")
    assert others.out.splitlines()[1].split() == ["rank", "score", "file", "label", "subject"]
    assert "p0" not in others.out.split("\n\n")[0]

    assert "twin.swc" in run("library", "isomorphic", "lib", "data/a/t0.swc").out
    twins = run("library", "duplicates", "lib", "--json").out.splitlines()
    assert [json.loads(line)["query"] for line in twins] == ["data/a/t0.swc", "twin.swc"]
    for _ in range(2):
        assert run("library", "graph", "lib", "-o", "graph.csv", "-k", 3).status == 0
    edges = list(csv.DictReader(Path("graph.csv").read_text("utf-8").splitlines()))
    assert [edge["rank"] for edge in edges] == list("123") * 9
    assert ("twin.swc", "data/a/t0.swc", "1") in [tuple(edge.values())[:3] for edge in edges]
    assert run("library", "check", "lib").out == "The library is intact.\n"
    assert run("library", "remove", "lib", "twin.swc").out.startswith("1 file removed.")


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("library info nowhere", 1, "there is no library here"),
        ("library remove nowhere x.swc", 1, "there is no library here"),
        ("library add data sheet.csv", 1, "neither a library nor an empty folder"),
        ("library add sheet.csv data", 1, "Name the library first"),
        ("library add nowhere data --words prufer", 2, "Words are kept for"),
        ("library add nowhere data --label sex", 2, "Give a sheet with that column"),
        ("library graph data -o sheet.csv", 2, "would replace"),
        ("search data/a/t0.swc --in nowhere", 1, "nowhere"),
        ("search data/a/t0.swc --in data --method nblast", 2, "Unknown method 'nblast'"),
        ("search data/a/t0.swc --in data --other-subjects", 2, "have no subjects"),
        ("search absent.swc --in data", 1, "Refused absent.swc"),
    ],
)
def test_faults_are_explained(data, run, arguments, status, message):
    done = run(*arguments.split())
    assert (done.status, done.out) == (status, "") and message in done.err
    assert not Path("nowhere").exists()


def test_real_neurons(shared, tmp_path):
    sheet = shared / "cohorts/rat_disease/cohort.csv"
    library = Library(tmp_path / "lib")
    assert library.add(sheet).added == 99
    for method in ("prufer", "shape"):
        options = {"method": method, "other_subjects": True}
        assert list(library.search(sheet, **options)) == list(search_trees(sheet, sheet, **options))


def test_any_path_like_names_a_file_to_remove(data):
    library = Library("lib")
    library.add("sheet.csv")
    with os.scandir(data / "a") as entries:
        assert library.remove(list(entries)).removed == 4
