"""The page and the commands see the same cases, labels, subjects and trees."""

import json
import shutil

import numpy as np
import pytest

import ramiform
from ramiform.corrections.operations import prune
from ramiform.runner import Runner
from ramiform.workbench.batch import trace_all, traced_cohort
from ramiform.workbench.bench import Workbench
from ramiform.workbench.editor import Editors
from tests.pictures import save_series
from tests.workbench.cases import save_crossed, save_trees

LAYOUTS = {
    "flat": {"": 5},
    "classes": {"a": 3, "b": 3},
    "wrapped": {"all/a": 2, "all/b": 3},
    "class and subject": {"a/p1": 2, "a/p2": 1, "b/p3": 2},
    "one case each": {"p1": 1, "p2": 1, "p3": 1},
    "a blank name": {"NA": 2, "b": 3},
    "two spellings": {"Normal": 2, "x/normal": 1, "normal.": 2},
    "some loose": {"": 2, "a": 2, "b": 2},
    "lone folder": {"swc": 4},
}
SHEETS = (None, "file,diagnosis,patient", "file,patient,age")


@pytest.fixture
def bench(folder):
    served = Workbench(folder)
    yield served
    served.close()


def item_named(bench, name):
    return next(item for item in bench.read_all() if item.name == name)


def prune_in_page(bench, item):
    editor = Editors(bench).of(item)
    tree = editor.tree
    point = int(np.flatnonzero(tree.n_children() == 0)[-1])
    editor.edit({"tool": "prune", "point": point}, item.revision)
    return prune(tree, point)


def content(cohort, skip=()):
    return sorted(
        (case.part or 0, case.origin, str(case.label), str(case.subject), tree.parent.tolist())
        for case, tree in zip(cohort.cases, cohort.trees, strict=True)
        if case.name not in skip
    )


@pytest.mark.parametrize("heading", SHEETS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_page_and_commands_agree_on_every_layout(folder, bench, rng, layout, heading):
    for seed, (place, n) in enumerate(LAYOUTS[layout].items()):
        save_trees(folder / place, n, seed)
    if layout == "flat":
        (folder / "three.nwk").write_text("((,),);\n(,,(,));\n((,),(,));\n")
        save_crossed(folder / "preview.png")
    if heading:
        files = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*.swc"))
        rows = [f"{file},{i % 2},{i // 2}" for i, file in enumerate(files[1:])]
        (folder / "cases.csv").write_text("\n".join([heading, *rows]))
    untouched = content(ramiform.open_source(folder))
    assert content(traced_cohort(bench, Runner())) == untouched

    items = [item for item in bench.read_all() if item.kind == "tree"]
    gone = items.pop(rng.integers(len(items)))
    bench.change({gone.name: {"excluded": "blurred"}})
    for item in items:
        if rng.random() < 0.5:
            prune_in_page(bench, item)
        for role in ("label", "subject"):
            if rng.random() < 0.5:
                bench.change({item.name: {role: rng.choice(["typed", None])}})
    cohort = ramiform.open_source(folder)
    shown = content(traced_cohort(bench, Runner()), skip=[gone.name])
    assert content(cohort) == shown
    ((name, reason),) = cohort.excluded.items()
    assert name.endswith(gone.name) and reason == "blurred"
    assert sum("as in the workbench" in note for note in cohort.notes) == 1
    assert content(ramiform.open_source(folder, originals=True)) == untouched
    if heading:
        assert all(row in shown for row in content(ramiform.open_source(folder / "cases.csv")))


@pytest.mark.parametrize(
    ("places", "labels"),
    [("p1 p2 p3", [None] * 3), ("a b", ["a", "b"]), ("images masks", [None] * 2)],
)
def test_folders_of_one_case_each_or_of_one_kind_of_file_are_no_classes(folder, places, labels):
    for place in places.split():
        save_trees(folder / place, 1)
    assert ramiform.open_source(folder).labels == labels
    assert ramiform.open_source(folder, label="folder1").labels == places.split()


@pytest.mark.usefixtures("links")
def test_a_correction_holds_however_the_file_is_reached(folder, bench, caplog):
    original = save_trees(folder / "a", 2)[0]
    corrected = prune_in_page(bench, item_named(bench, "a/0.swc"))
    assert corrected.n_points < original.n_points
    (folder.parent / "far.csv").write_text("file\nstudy/a/0.swc\n")
    (folder.parent / "link.swc").symlink_to(folder / "a" / "0.swc")
    for name in ("study", "study/a", "study/a/0.swc", "far.csv", "link.swc", "."):
        cohort = ramiform.open_source(folder.parent / name)
        assert (cohort.trees[0].n_points, cohort.log[0].provenance) == (
            corrected.n_points,
            "corrected",
        )
    caplog.clear()
    assert ramiform.read_tree(folder / "a/0.swc").n_points == corrected.n_points
    assert "1 corrected tree" in caplog.text
    assert ramiform.read_tree(folder / "a/0.swc", originals=True).n_points == original.n_points


def test_what_was_saved_follows_a_renamed_file_but_not_a_changed_one(folder, bench):
    save_trees(folder, 2)
    item = item_named(bench, "0.swc")
    corrected = prune_in_page(bench, item)
    bench.change({"0.swc": {"label": "typed", "digest": item.digest}})
    (folder / "0.swc").rename(folder / "z.swc")
    cohort = ramiform.open_source(folder)
    assert (cohort.labels, cohort.trees[1].n_points) == ([None, "typed"], corrected.n_points)
    assert content(cohort) == content(traced_cohort(bench, Runner()))
    shutil.move(folder / "1.swc", folder / "0.swc")
    assert "Changed since" in ramiform.open_source(folder).notes[-1]


def test_typed_labels_replace_only_the_column_that_the_page_shows(folder, bench):
    save_trees(folder, 2)
    (folder / "cohort.csv").write_text("file,diagnosis,sex\n0.swc,a,f\n1.swc,b,m\n")
    (folder / "layers.csv").write_text("file,label\n0.swc,L1\n1.swc,L2\n")
    bench.change({"0.swc": {"label": "typed", "columns": {"site": "north"}}})
    for label, expected in {
        None: ["typed", "b"],
        "Diagnosis": ["typed", "b"],
        "sex": ["f", "m"],
        "site": ["north", None],
        "none": [None, None],
    }.items():
        assert ramiform.open_source(folder, label=label).labels == expected
    assert ramiform.open_source(folder).cases[0].columns["diagnosis"] == "typed"
    other = ramiform.open_source(folder / "layers.csv")
    assert other.labels == ["L1", "L2"] and "did not use 1 label" in other.notes[-1]


def test_images_are_the_same_cases_in_both(folder, bench, run):
    save_crossed(folder / "a" / "mask.png")
    save_series(folder / "b" / "scan", np.ones((3, 8, 8), np.int16))
    assert run("trace", folder / "a", "-o", folder / "traced").status == 0
    log = ramiform.open_source(folder).log
    listed = [(f"{folder}/{item.name}", item.entry.label) for item in bench.read_all()]
    assert [(record.file, record.label) for record in log] == listed
    assert [label for _, label in listed] == ["a", "b"]

    save_trees(folder / "a", 1)  # now an image is a preview, until the page traces it
    assert len(ramiform.open_source(folder)) == 1
    trace_all(Editors(bench), Runner())
    cohort = ramiform.open_source(folder, one_unit=False)
    assert len(cohort) == 2
    assert content(cohort) == content(traced_cohort(bench, Runner(), one_unit=False))


def test_a_damaged_record_refuses_its_case_and_no_other(folder, bench):
    save_trees(folder, 2)
    item = item_named(bench, "0.swc")
    prune_in_page(bench, item)
    item.record.write_text("{\n")
    assert [record.status for record in ramiform.open_source(folder).log] == ["refused", "read"]


def test_a_library_takes_in_later_corrections(folder, bench, run):
    save_trees(folder, 3)
    library = folder.parent / "lib"
    assert run("library", "add", library, folder).status == 0
    corrected = prune_in_page(bench, item_named(bench, "0.swc"))
    bench.change({"1.swc": {"label": "typed"}})
    assert run("library", "add", library, folder).err.count("as in the workbench") == 1
    assert content(ramiform.open_source(library)) == content(ramiform.open_source(folder))
    assert json.loads(run("library", "info", library, "--json").out)["n_trees"] == 3
    assert corrected.n_points in [tree.n_points for tree in ramiform.open_source(library).trees]


@pytest.mark.parametrize(
    "command",
    [
        "check {folder}",
        "encode {folder}/0.swc",
        "compare {folder}/0.swc {folder}/1.swc",
        "search {folder}/0.swc --in {folder} --method prufer",
        "measure {folder} -o {out}.csv",
        "convert {folder} -o {out}",
        "library add {out} {folder}",
    ],
)
def test_a_command_says_what_it_took_from_the_page_unless_it_reads_the_originals(
    folder, bench, run, command
):
    save_trees(folder, 3)
    prune_in_page(bench, item_named(bench, "0.swc"))
    for out, flags in (("amended", []), ("plain", ["--originals"])):
        words = [word.format(folder=folder, out=folder.parent / out) for word in command.split()]
        ended = run(*words, *flags)
        assert ended.status == 0
        assert ("1 corrected tree" in ended.err) == (not flags)


def test_an_unlabelled_export_gains_no_classes(folder):
    for seed, patient in enumerate(["p1", "p2"]):
        save_trees(folder / patient, 2, seed)
    out = folder.parent / "out"
    ramiform.convert_trees(folder, out, label="none")
    assert ramiform.open_source(out).labels == [None] * 4


def test_the_page_settles_a_sheet_with_two_possible_labels(folder, bench):
    save_trees(folder, 2)
    (folder / "cases.csv").write_text("file,group,diagnosis,patient\n0.swc,x,a,1\n1.swc,y,b,2\n")
    with pytest.raises(ramiform.UsageError, match="Choose one with --label"):
        ramiform.open_source(folder)
    bench.change({"0.swc": {"label": "a"}, "1.swc": {"label": "typed"}})
    assert content(ramiform.open_source(folder)) == content(traced_cohort(bench, Runner()))
    assert ramiform.open_source(folder).subjects == ["1", "2"]
    bench.change({"1.swc": {"imported": {"label": "b", "columns": {"diagnosis": "b"}}}})
    assert ramiform.open_source(folder, label="diagnosis").labels[1] == "typed"
    assert ramiform.open_source(folder, label="group").labels == ["x", "y"]


def test_naming_the_pages_column_keeps_typed_labels(folder, bench):
    for seed, place in enumerate("ab"):
        save_trees(folder / place, 2, seed)
    bench.change({"a/0.swc": {"label": "b"}, "a/1.swc": {"label": "unsure"}})
    assert ramiform.open_source(folder, label="folder1").labels == ["b", "unsure", "b", "b"]
    assert ramiform.open_source(folder, label="folder1:a,b").labels == ["b", None, "b", "b"]


@pytest.mark.parametrize("sheet", ["", "file,diagnosis\na.png,\nb.png,y\nc.png,y\n"])
def test_traced_trees_keep_what_was_typed_of_their_images(folder, bench, run, sheet):
    for name in "abc":
        save_crossed(folder / f"{name}.png")
    (folder / "cases.csv").write_text(sheet)
    typed = {"a.png": {"label": "x", "subject": "s"}, "b.png": {"label": "y"}}
    bench.change({**typed, "c.png": {"excluded": "blurred"}})
    assert run("trace", folder, "-o", folder.parent / "out").status == 0
    cohort = ramiform.open_source(folder.parent / "out")
    assert (cohort.labels, cohort.subjects) == (["x", "y"], ["s", None])


def test_a_sheet_without_labels_has_the_classes_of_its_folder(folder):
    for seed, place in enumerate(["a/p1", "b/p2"]):
        save_trees(folder / place, 1, seed)
    sheet = folder / "cohort.csv"
    sheet.write_text("file,age\na/p1/0.swc,30\nb/p2/0.swc,40\n")
    assert ramiform.open_source(sheet).labels == ["a", "b"]
    assert ramiform.open_source(sheet, label="none").labels == [None, None]
    cohort = ramiform.open_source(sheet, label="age", subject="folder2")
    assert (cohort.labels, cohort.subjects) == (["30", "40"], ["p1", "p2"])
    (folder / "a" / "up.csv").write_text("file\np1/0.swc\n../b/p2/0.swc\n")
    assert ramiform.open_source(folder / "a" / "up.csv").labels == [None, None]


def test_a_part_of_a_served_folder_has_the_labels_and_subjects_of_the_page(folder, bench, caplog):
    for seed, place in enumerate("ab"):
        save_trees(folder / place, 2, seed)
    rows = [f"{place}/{i}.swc,{place}{i},30" for place in "ab" for i in range(2)]
    (folder / "cohort.csv").write_text("\n".join(["file,patient,age", *rows]))
    bench.change({"a/0.swc": {"label": "typed"}, "b/1.swc": {"excluded": "blurred"}})
    for source in (folder / "a", [folder / "a/0.swc", folder / "a/1.swc"]):
        cohort = ramiform.open_source(source)
        assert (cohort.labels, cohort.subjects) == (["typed", "a"], ["a0", "a1"])
        assert cohort.cases[0].columns["age"] == "30"
        assert not any("no labels" in note for note in cohort.notes)
    caplog.clear()
    ramiform.open_source([folder / "a/1.swc", folder / "b/0.swc"])
    assert len(caplog.records) == 1
    assert ramiform.open_source(folder / "a", label="none").labels == [None, None]
    assert ramiform.open_source(folder / "a", originals=True).subjects == [None, None]
    ramiform.read_tree(folder / "b/1.swc")
    assert "although it is excluded" in caplog.text


@pytest.mark.parametrize("cut", [None, ramiform.Cut(max_generation=9)])
def test_a_library_lets_go_of_cases_that_were_excluded_since(folder, bench, cut):
    save_trees(folder, 3)
    library = ramiform.Library(folder.parent / "lib")
    library.add(folder, words=["none"], cut=cut)
    bench.change({"1.swc": {"excluded": "blurred"}})
    change = library.add(folder, cut=cut)
    assert (change.n_trees, change.removed) == (2, 1) and "1.swc" in change.notes[-1]
    assert library.add(folder, cut=cut).removed == 0
    bench.change({"1.swc": {"excluded": None}})
    assert library.add(folder, cut=cut).n_trees == 3


def test_a_library_lets_go_of_a_file_whose_trees_were_all_excluded(folder, bench):
    save_trees(folder, 1)
    (folder / "two.nwk").write_text("((,),);\n(,,(,));\n")
    library = ramiform.Library(folder.parent / "lib")
    assert library.add(folder, words=["none"]).n_trees == 3
    bench.change({f"two.nwk#{part}": {"excluded": "doubled"} for part in (1, 2)})
    assert library.add(folder).n_trees == 1
