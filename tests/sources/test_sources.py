import io
import json
import os
import pickle
import shutil
import sys
import tarfile
import zipfile

import numpy as np
import pytest
import xlsxwriter

from ramiform.errors import InputError, UsageError
from ramiform.report.tables import write_csv
from ramiform.runner import Runner
from ramiform.sheets.cells import column, parse_numbers
from ramiform.sources.cohorts import read_cohort
from ramiform.sources.containers import as_stored
from ramiform.sources.entries import read_entry
from ramiform.sources.listing import list_source
from tests.formats import samples
from tests.formats.samples import SHEET

SWC = "1 3 0 0 0 1 -1\n2 3 2 0 0 1 1\n"
ROWS = [("a.swc", "sick", "P1"), ("sub/b.swc", "well", "P2")]


def put(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return put(tmp_path / "study", {"a.swc": SWC, "sub/b.swc": SWC})


def from_sheet(study, text, **options):
    return read_cohort(put(study, {"list.csv": text}) / "list.csv", **options)


def rows(cohort):
    return [(case.file, case.label, case.subject) for case in cohort.cases]


@pytest.mark.parametrize(
    "text",
    [
        SHEET,
        SHEET.replace(",", "\t").encode("utf-16"),
        SHEET.replace("\n", "\r\n").encode("utf-8-sig"),
        "sep=;\n" + SHEET.replace(",", ";").replace(".5", ",5"),
        ("Étude,,,\nFile,list.csv\n,,,\n" + SHEET + "\n,,,\n").encode("cp1252"),
        SHEET.replace("age\n", "age\n,,,(years)\n") + "Total,,,79.5\n",
        SHEET.replace(",", " , ").replace("\n", ",\r"),
        SHEET.replace("file,label,subject", "File name,Diagnosis,Patient ID"),
        SHEET.replace("\nsub", "\nfile,label,subject,age\nsub"),
        "".join(',"' + line.replace(",", '","') + '"\n' for line in SHEET.split()),
    ],
    ids=range(10),
)
def test_sheets_as_people_save_them(study, text):
    cohort = from_sheet(study, text)
    assert rows(cohort) == ROWS
    assert parse_numbers(column(cohort.cases, "AGE"), "age").tolist() == [41.5, 38]
    assert "labels from column" in cohort.notes[0]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
@pytest.mark.parametrize("label", ["contrôle", "Größe µ", "é", "Ölçü – €"])
def test_accents_survive(study, encoding, label):
    assert from_sheet(study, f"file,label\na.swc,{label}\n".encode(encoding)).labels == [label]


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("sub\\b.swc", "read"), (".\\sub\\..\\sub/b.swc", "read"), ("SUB/B.SWC", "repaired"),
        ("sub/b", "repaired"), ("D:\\old\\study\\sub\\b.swc", "repaired"),
    ],
)  # fmt: skip
def test_paths_are_found_and_keep_their_spelling(study, text, status):
    cohort = from_sheet(study, f"file\n{text}\n")
    assert (cohort.cases[0].file, cohort.log[0].status) == (text, status)
    assert cohort.cases[0].origin == read_cohort("study/sub/b.swc").cases[0].origin


def test_bare_names_are_found_below_the_sheet_if_one_file_fits(study):
    put(study, {"x/deep/C.swc": SWC, "x/b.swc": SWC, "out/c.swc": SWC, "out/review.html": ""})
    cohort = from_sheet(study, "id,file\n1,c\n2,b.swc\n3,deep/c\n4,sub/c\nTotal: 4 patients,\n")
    assert [record.status for record in cohort.log] == ["repaired", "refused"] * 2
    assert cohort.log[0].repairs == (f"found as {study}/x/deep/C.swc",)
    assert "it could be 'sub/b.swc' or 'x/b.swc'" in str(cohort.log[1].error)
    assert any("Total: 4 patients" in note for note in cohort.notes)
    # Beside a row that leads to its file, the other one is missing, not misplaced.
    assert [r.status for r in from_sheet(study, "file\na.swc\nc\n").log] == ["read", "refused"]


def test_every_row_is_accounted_for(study):
    cohort = from_sheet(study, "file,label\na.swc,NA\n,sick\ngone.swc,sick\nsub,x\nsub/b.swc,a,b\n")
    assert rows(cohort) == [("a.swc", None, None)]
    causes = [record.error.cause for record in cohort.refused]
    parts = ["names no file", "list.csv, line 4", "is a folder", "more cells than"]
    assert all(part in cause for part, cause in zip(parts, causes, strict=True))
    assert "No label in 1 row: 'a.swc'." in cohort.notes


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,label\na.swc,x\n", "no 'file' column, only 'name' and 'label'"),
        ("file,label\n", "headings but no rows"),
        ("", "sheet is empty"),
        ('file,label\na.swc,"x\nsub/b.swc,y\n', "line 2: a quotation mark is never closed"),
    ],
)
def test_unusable_sheets_are_refused(study, text, message):
    (record,) = from_sheet(study, text).log
    assert message in str(record.error)


def test_columns_are_chosen_openly(study):
    text = "file,group,diagnosis,animal\na.swc,g,d,7\n"
    with pytest.raises(UsageError, match=r"'group' or 'diagnosis'. Choose one with --label"):
        from_sheet(study, text)
    with pytest.raises(UsageError, match=r"no column 'sex'. The columns are 'file', 'group'"):
        from_sheet(study, text, label="sex")
    with pytest.raises(UsageError, match=r"'label' or 'label \(2\)'"):
        from_sheet(study, "file,label,label\na.swc,x,y\n")
    with pytest.raises(UsageError, match="No tree has a subject in a column 'animal'"):
        read_cohort(study / "sub", subject="animal")
    assert rows(from_sheet(study, text, label="Group", subject="none")) == [("a.swc", "g", None)]


def test_spellings_merge_whatever_the_order(study):
    lines = [
        "a.swc,No findings,7",
        "a.swc,no  findings,7.0",
        "a.swc,No findings ,p 1",
        "a.swc,x,P1",
    ]
    for order in (lines, lines[::-1]):
        cohort = from_sheet(study, "\n".join(["file,label,subject", *order]))
        assert (set(cohort.labels), set(cohort.subjects)) == ({"No findings", "x"}, {"7", "P1"})


def test_our_own_tables_read_back(study):
    put(study, {"=a.swc": SWC})
    write_csv([{"file": "=a.swc", "label": "-/-", "subject": "+1a"}], study / "cohort.csv")
    assert rows(read_cohort(study / "cohort.csv")) == [("=a.swc", "-/-", "+1a")]


def test_valid_utf8_is_never_taken_for_something_else(study):
    assert from_sheet(study, "file,label\na.swc,β\na.swc,β\na.swc,x\n").labels == ["β", "β", "x"]


def test_a_workbook_as_a_clinic_keeps_it(study):
    with xlsxwriter.Workbook(study / "list.xlsx") as book:
        book.add_worksheet("Read me").write(0, 0, "Notes")
        book.add_worksheet("Blank")
        tab = book.add_worksheet("Cases")
        tab.merge_range(0, 1, 0, 3, "Galactograms")
        for row, cells in enumerate([("File", "Class"), ("a.swc", 1), ("sub\\b.swc", 2.5)], 2):
            tab.write_row(row, 1, cells)
        tab.write(2, 3, "Patient")
        tab.merge_range(3, 3, 4, 3, 7)
    assert rows(read_cohort(study / "list.xlsx")) == [
        ("a.swc", "1", "7"),
        ("sub\\b.swc", "2.5", "7"),
    ]
    with xlsxwriter.Workbook(study / "list.xlsx") as book:
        tab = book.add_worksheet()
        tab.write(0, 0, "file")
        tab.write(1_000_000, 16_000, "stray")
    assert "past the limit" in read_cohort(study / "list.xlsx").log[0].error.cause
    assert "not an xlsx" in read_cohort(put(study, {"b.xlsx": "x"}) / "b.xlsx").log[0].error.cause


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1,5", "1,234", "", "n/a", "\u22122"], [1.5, 1.234, np.nan, np.nan, -2]),
        (["1,234.5", "2,000", "1e3"], [1234.5, 2000, 1000]),
        (["1.234,5", "2.000", "1 000"], [1234.5, 2000, 1000]),
        (["1.234", "2"], [1.234, 2]),
    ],
)
def test_numbers(cells, numbers):
    np.testing.assert_array_equal(parse_numbers(cells, "x"), numbers)


@pytest.mark.parametrize("text", ["1,234", "old", "inf", "1.2.3", "1_0", "1e999"])
def test_doubtful_numbers_are_refused(text):
    with pytest.raises(InputError, match=f"'{text}' in column 'age'"):
        parse_numbers(["7", text], "age")


CLASSES = {
    "Sick/p1/a.swc": SWC, "sick /p2/b.SWC": SWC, "Sick/p1/c.nwk": "(a,b);(a,b,c);",
    "well/p3/bad.swc": "?", "well/p3/photo.png": "", "well/p3/._a.swc": "", ".git/a.swc": "",
    "well/p4/edge_list.dat": samples.EDGES, "well/p4/node_positions.dat": samples.POSITIONS,
}  # fmt: skip


@pytest.mark.parametrize("packing", [None, "zip", "tar", "gztar", "bztar", "xztar"])
def test_folders_and_archives_list_alike(tmp_path, packing):
    source = put(tmp_path / "all", CLASSES)
    if packing:
        source = shutil.make_archive(tmp_path / "packed", packing, tmp_path, "all")
    cohort = read_cohort(source, subject="folder2", runner=Runner(jobs=2))
    found = sorted((c.name.rpartition("all/")[2], c.label, c.subject) for c in cohort.cases)
    assert found == [
        ("Sick/p1/a.swc", "Sick", "p1"), ("Sick/p1/c.nwk#1", "Sick", "p1"),
        ("Sick/p1/c.nwk#2", "Sick", "p1"), ("sick /p2/b.SWC", "Sick", "p2"),
        ("well/p4", "well", None),
    ]  # fmt: skip
    assert [record.label for record in cohort.refused] == ["well"]
    assert [name[-9:] for name in cohort.skipped] == ["photo.png"]
    listing = list_source(source)
    entries = pickle.loads(pickle.dumps(list(listing.entries)))
    assert listing.total == len(entries) == len(cohort.log) == 5
    assert sum(len(read_entry(entry).trees) for entry in entries) == 5


@pytest.mark.parametrize("packing", [None, "zip", "gztar"])
def test_a_sheet_in_a_folder_gives_the_labels(study, packing):
    results = "file,method,predicted\na.swc,m,x\n"
    put(study, {"list.csv": SHEET + "gone.swc,x,y\n", "new.swc": SWC, "predictions.csv": results})
    source = shutil.make_archive("packed", packing, ".", "study") if packing else "study"
    cohort = read_cohort(source)
    assert {row for row in rows(cohort) if row[1]} == set(ROWS)
    assert (len(cohort), [record.file for record in cohort.refused]) == (3, ["gone.swc"])
    assert any("1 file not in the sheet" in note for note in cohort.notes)


def test_a_folder_of_archives_is_opened(study, tmp_path):
    for name in ("x", "y"):
        shutil.make_archive(tmp_path / "packs" / name / "trees", "zip", study)
    assert read_cohort("packs").labels == ["x", "x", "y", "y"]


def test_images_can_be_listed_alone(tmp_path):
    put(tmp_path, {"x/a.png": "", "x/IM1": " " * 128 + "DICM", "x/a.swc": SWC, "notes": "text"})
    listing = list_source(tmp_path, trees=False)
    assert [entry.path.name for entry in listing.entries] == ["IM1", "a.png"]


@pytest.mark.skipif(os.name != "posix", reason="needs links and pipes")
def test_odd_files_neither_hang_nor_vanish(study):
    (study / "sub" / "loop").symlink_to(study)
    (study / "dead.swc").symlink_to("nowhere")
    os.mkfifo(study / "pipe.swc")
    with (study / "huge.swc").open("wb") as file:
        file.truncate(600 << 20)
    cohort = read_cohort([study, "missing.swc", "missing.zip", "missing.csv", "nul\0.swc"])
    assert (len(cohort), len(cohort.refused)) == (2, 7)
    assert "limit of 512 MB" in cohort.refused[1].error.cause


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow only text in names")
def test_a_name_that_is_not_text_can_be_shown(run, tmp_path):
    put(tmp_path / "in", {os.fsdecode(b"\xe9/caf\xe9.swc"): SWC})
    assert "\\xe9/caf\\xe9.swc" in run("check", tmp_path / "in").out
    assert run("convert", tmp_path / "in", "-o", tmp_path / "out").status == 0


def test_damaged_and_oversized_archives(tmp_path, rng):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("../good.swc", SWC)
        archive.writestr("huge.swc", b"\n" * 30_000_000)
    assert [r.error and r.error.cause[:20] for r in read_cohort(tmp_path / "a.zip").log] == [
        None, "it unpacks to more t",
    ]  # fmt: skip
    for mode in ("", "gz"):
        with tarfile.open(tmp_path / "a.tar", f"w:{mode}") as archive:
            for i in range(20):
                data = f"# {rng.bytes(5000).hex()}\n{SWC}".encode()
                member = tarfile.TarInfo(f"{i}.swc")
                member.size = len(data)
                archive.addfile(member, io.BytesIO(data))
        whole = (tmp_path / "a.tar").read_bytes()
        (tmp_path / "a.tar").write_bytes(whole[: 10_752 * 6])
        cohort = read_cohort(tmp_path / "a.tar")
        assert 5 < len(cohort) < 20
        assert "archive is damaged" in cohort.refused[-1].error.cause
    member.size = 1 << 40
    (tmp_path / "a.tar").write_bytes(member.tobuf(tarfile.GNU_FORMAT))
    assert "unpacks to more than 1,024 MB" in read_cohort(tmp_path / "a.tar").log[0].error.cause


def test_one_unit_for_a_cohort(tmp_path):
    units = {"a": "µm", "b": "microns", "c": "mm", "d": "pixels", "e": "?"}
    put(tmp_path, {f"{name}.swc": f"# Units: {unit}\n{SWC}" for name, unit in units.items()})
    cohort = read_cohort(tmp_path)
    assert [(t.unit, t.xyz[1, 0]) for t in cohort.trees] == [("um", 2)] * 2 + [
        ("um", 2000),
        (None, 2),
    ]
    assert [r.status for r in cohort.log] == ["read", "read", "repaired", "refused", "read"]
    assert cohort.log[2].length == 2000
    assert "No unit is stated in 1 file" in cohort.notes[-1]
    assert len(read_cohort(tmp_path, one_unit=False)) == 5
    part = cohort.subset(np.array([2, 0]))
    assert (part.cases[0].file[-5:], part.trees[0].xyz[1, 0], len(part)) == ("c.swc", 2000, 2)


def test_check_prints_counts_that_add_up(run, study):
    put(
        study,
        {"sub/bad.swc": SWC + "3 3 x", "sub/two.swc": SWC + "3 3 2.1 0 0 1 -1\n4 3 3.1 0 0 1 3"},
    )
    done = run("check", "study")
    assert done.status == 1
    assert "line 3: the x 'x' is not a number. Correct that value." in done.out
    assert "1.0 (19.6%)" in done.out
    assert done.out.endswith("4 inputs: 2 read, 1 repaired, 1 refused; 3 trees.\n")
    lines = run("check", "study", "--json", "--problems").out.splitlines()
    assert [json.loads(line)["status"] for line in lines] == ["refused", "repaired"]
    assert run("check", "study/a.swc").status == 0


@pytest.mark.parametrize("kind", ["swc", "newick", "graphml", "vtp"])
def test_convert_keeps_the_cohort(run, study, tmp_path, kind):
    put(
        study,
        {"list.csv": SHEET.replace("label", "Diagnosis") + "a.nwk,x,y,1\n", "a.nwk": "(a,b);"},
    )
    for _ in range(2):
        assert run("convert", "study/list.csv", "-o", "out", "--to", kind).status == 0
    cohort = read_cohort(tmp_path / "out" / "cohort.csv")
    assert [row[1:] for row in rows(cohort)] == [("sick", "P1"), ("well", "P2"), ("x", "y")]
    assert [tree.n_points for tree in cohort.trees] == [2, 2, 3]
    assert column(cohort.cases, "age") == ["41.5", "38", "1"]


def test_convert_never_destroys_a_file(run, study, tmp_path):
    refusal = run("convert", "study", "-o", "study", "--overwrite")
    assert (refusal.status, (study / "a.swc").read_text("utf-8")) == (2, SWC)
    assert "would replace the input" in refusal.err
    put(tmp_path, {"mine.nwk": "precious"})
    assert "--overwrite" in run("convert", "study", "-o", "mine.nwk").err
    assert run("convert", "study", "-o", "mine.nwk", "--overwrite").status == 0
    assert run("convert", "study", "-o", "all.parquet").status == 0
    assert len(read_cohort(["mine.nwk", "all.parquet"])) == 4
    assert "holds one" in run("convert", "study", "-o", "one.swc").err
    assert "Choose from swc" in run("convert", "study", "-o", "x.rsml").err
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.writestr("../../up.swc", SWC)
        archive.writestr("b.swc", SWC)
    assert run("convert", "a.zip", "-o", "deep/er/out").status == 0
    assert len(list((tmp_path / "deep/er/out").rglob("*.swc"))) == 2


def test_a_lone_folder_beside_a_sheet_is_no_class(tmp_path):
    (tmp_path / "swc").mkdir()
    for name in "ab":
        (tmp_path / "swc" / f"{name}.nwk").write_text("(a,b);")
    (tmp_path / "cells.csv").write_text("file,age\nswc/a.nwk,1\nswc/b.nwk,2\n")
    assert read_cohort(tmp_path).labels == [None, None]


@pytest.mark.parametrize("heading", ["Age (y)", "age [years]", "Age（y）"])
def test_a_column_is_found_without_its_unit(heading):
    from ramiform.sheets.cells import need_column

    assert need_column(["file", heading], "age") == heading
    assert need_column([heading, "AGE"], "age") == "AGE"


def test_a_file_has_one_spelling_where_letter_case_is_ignored(tmp_path, monkeypatch):
    put(tmp_path, {"Data/Caf\u00e9.swc": SWC})
    monkeypatch.setattr(os.path, "lexists", lambda path: True)  # as on a Mac
    stored = as_stored(str(tmp_path / "data" / "CAFE\u0301.swc"))
    assert stored == str(next((tmp_path / "Data").iterdir()))
    assert as_stored(str(tmp_path / "DATA" / "New")) == str(tmp_path / "Data" / "New")
