"""Labels stay what the user made them, in the page and in the commands alike."""

import io
import json
import shutil
import zipfile
from pathlib import Path

import pytest
from PIL import Image

from ramiform import open_source
from ramiform.sources.annotations import Annotations
from ramiform.workbench.remedies import for_page
from tests.workbench.cases import save_crossed, save_trees

DATA = Path(__file__).parents[1] / "data"


def upload(api, files):
    api.http.post("files/begin")
    for name, path in files.items():
        assert api.http.put("files", params={"name": name}, content=path.read_bytes()).is_success
    return api.http.post("files/end").json()["kept"]


def test_labels_last_and_a_second_tab_cannot_replace_them_unseen(folder, start):
    save_trees(folder, 2)
    api = start()
    assert api.type("0.swc", label=" =Duct  ectasia").status_code == 200
    assert api.type("0.swc", was={"label": None}, label="normal").status_code == 409
    api.type("1.swc", label="=duct ectasia")
    assert start().column("label") == ["=Duct ectasia"] * 2


def test_an_empty_value_wipes_many_cases_only_on_purpose(folder, start):
    save_trees(folder / "a", 2)
    api = start()
    wish = {"values": {case: {"label": " "} for case in api.column("id")}, "was": {}}
    assert "No value was given" in api.http.post("labels", json=wish).text
    api.http.post("labels", json=wish | {"clear": True})
    assert api.column("label") == [None, None]


def test_every_change_is_undone_and_redone_exactly(folder, start):
    save_trees(folder / "a", 3)
    api = start()
    ids, shown = api.column("id"), [api.cases()]
    for change in (
        lambda: api.type("a/0.swc", label="x", age="40"),
        lambda: api.sheet("file,label,patient\n0,p,1\n1,q,2\n", apply=True),
        lambda: api.http.post("exclude", json={"cases": ids[1:], "reason": "blurred"}),
        lambda: api.http.post("exclude", json={"cases": ids[2:], "reason": None}),
        lambda: api.http.post("replace", json={"case": ids[0], "file": "a/2.swc"}),
        lambda: api.http.post("labels/forget", json={"cases": ids}),
    ):
        change()
        assert api.cases() != shown[-1]
        shown.append(api.cases())
    for expected in reversed(shown[:-1]):
        api.step()
        assert api.cases() == expected
    for expected in shown[1:]:
        api.step("redo")
        assert api.cases() == expected
    assert api.http.post("labels/step", json={"number": 1}).status_code == 409


def test_a_sheet_is_matched_as_people_write_it(folder, start):
    save_trees(folder / "left", 3)
    save_trees(folder / "right", 1, seed=1)
    api = start()
    sheet = "Trial\nFile;Group;Diagnosis;Patient ID\nLEFT\\0.swc;x;a;p1\n1.swc;x;b;p2\n2;x;;p3\n"
    sheet += "0.swc;x;c;p4\nlost.swc;x;c;p5\nTotal;5;;\n"
    preview = api.sheet(sheet)
    assert (preview["matched"], preview["label"], preview["subject"]) == (3, "", "Patient ID")
    assert "'0.swc'" in preview["unmatched"] and "'lost.swc'" in preview["unmatched"]
    assert any("Passed over line 8" in note for note in preview["notes"])
    assert ["left/0.swc", "label", "left", "a"] in api.sheet(sheet, label="Diagnosis")["changes"]
    assert api.cases()["left/0.swc"]["label"] == "left"
    api.sheet(sheet, label="Diagnosis", apply=True)
    assert api.column("label") == ["a", "b", "left", "right"]
    assert api.column("subject") == ["p1", "p2", "p3", None]
    assert "disagree" in api.sheet("file,label\n1.swc,a\nleft/1.swc,b\n", apply=True)["error"]


def test_the_file_column_is_found_or_chosen_and_an_old_workbook_has_a_remedy(folder, start):
    save_trees(folder, 2)
    api = start()
    sheet = "Site,Scan,Follow-up,Class\nnorth,0.swc,1.swc,a\n"
    assert api.sheet(sheet)["changes"][0] == ["0.swc", "label", None, "a"]
    assert api.sheet(sheet, file="Follow-up")["changes"][0] == ["1.swc", "label", None, "a"]
    assert "save it as .xlsx" in api.sheet(b"\xd0\xcf", "old.xls")["error"]


def test_typed_values_outlive_imports_and_an_imported_sheet_can_be_corrected(folder, start):
    save_trees(folder, 3)
    path = folder / "labels.csv"
    path.write_text(sheet := "file,group,diagnosis\n0.swc,x,a\n1.swc,x,b\n2.swc,x,c\n")
    api = start()
    api.sheet(sheet, label="diagnosis", apply=True)
    api.type("0.swc", label="typed")
    again = api.sheet(sheet, label="diagnosis", apply=True)
    assert (again["changes"], again["typed"]) == ([], [["0.swc", "label", "typed", "a"]])
    path.write_text(sheet.replace(",b", ",mended").replace(",a", ",z"))
    expected = ["typed", "mended", "c"]
    assert open_source(folder, label="diagnosis").labels[1:] == expected[1:]
    assert api.column("label") == expected


def test_the_preview_lists_the_values_of_new_columns(folder, start):
    save_trees(folder, 1)
    changes = start().sheet("file,age,patient\n0.swc,40,p1\n")["changes"]
    assert changes == [["0.swc", "subject", None, "p1"], ["0.swc", "age", None, "40"]]


@pytest.mark.parametrize("up", ["../", ""])
def test_an_imported_sheet_in_the_folder_reaches_new_rows_and_new_files(folder, start, up):
    def labels(*expected):
        assert open_source(folder).labels == api.column("label") == list(expected)

    save_trees(folder, 4)
    (folder / "3.swc").rename(late := folder.parent / "3.swc")
    path = folder / "sheets" / "s.csv"
    path.parent.mkdir()
    path.write_text(sheet := f"file,side\n{up}0,a\n{up}3,d\n")
    api = start()
    api.sheet(sheet, label="side", apply=True)
    path.write_text(sheet + f"{up}1,b\n{up}2,c\n{up}2,not c\n")
    late.rename(folder / "3.swc")
    labels("a", "b", None, "d")
    api.http.post("labels/forget", json={"cases": api.column("id")[1:2]})
    labels("a", None, None, "d")
    api.step()
    (folder / "3.swc").rename(folder / "4.swc")
    (folder / "0.swc").rename(folder / "00.swc")
    path.write_text(path.read_text().replace("0,a", "00,mended"))
    labels("mended", "b", None, "d")
    api.step()
    labels(None, None, None, None)


def test_a_reset_tree_of_a_file_of_several_takes_no_imported_row(folder, start):
    (folder / "two.nwk").write_text("((a,b),c);\n((a,b),(c,d));\n")
    (folder / "s.csv").write_text(sheet := "file,side\ntwo.nwk,a\n")
    api = start()
    api.sheet(sheet, label="side", apply=True)
    api.http.post("labels/forget", json={"cases": api.column("id")[:1]})
    assert open_source(folder).labels == api.column("label") == [None, "a"]


@pytest.mark.parametrize("renamed", ["1", "01"])
def test_a_row_of_the_folders_own_sheet_follows_its_renamed_file(folder, start, renamed):
    save_trees(folder, 2)
    path = folder / "s.csv"
    path.write_text(sheet := "file,label,subject,age\n0.swc,a,p1,40\n1.swc,b,p2,50\n")
    start().cases()
    for name in renamed:
        (folder / f"{name}.swc").rename(folder / f"new{name}.swc")
    path.write_text(sheet.replace(",b,", ",mended,"))
    read = [(c.label, c.subject, c.columns["age"]) for c in open_source(folder).cases]
    assert read == [("a", "p1", "40"), ("mended", "p2", "50")]
    api = start()
    assert api.column("label") == ["a", "mended"]
    path.write_text(sheet + "new1.swc,c,p2,50\n")
    assert api.column("label") == open_source(folder).labels == ["a", "c"]


def test_values_follow_files_that_are_renamed_or_take_each_others_names(folder, start):
    save_trees(folder, 2)
    api = start()
    api.type("0.swc", label="first")
    api.sheet("file,label\n1.swc,second\n", apply=True)
    (folder / "1.swc").rename(folder / "2.swc")
    (folder / "0.swc").rename(folder / "1.swc")
    assert api.column("label") == open_source(folder).labels == ["first", "second"]
    save_trees(folder, 1, seed=5)
    shutil.copy(folder / "2.swc", folder / "backup.swc")
    (folder / "0.swc").replace(folder / "2.swc")  # new content under an old name
    assert start().column("label")[:2] == ["first", "second"]


def test_a_dropped_folder_does_not_relabel_the_others(folder, start, tmp_path):
    save_trees(tmp_path / "given", 5)
    names = [
        "study/benign/0",
        "study/benign/1",
        "study/malignant/2",
        "study/malignant/3",
        "extra/4",
    ]
    files = [(f"{name}.swc", tmp_path / "given" / f"{name[-1]}.swc") for name in names]
    api = start()
    assert not upload(api, dict(files[:4]))
    assert upload(api, dict(files[4:]))[0] == {"label": "benign", "instead": "study", "cases": 2}
    expected = ["extra", "benign", "benign", "malignant", "malignant"]
    assert api.column("label") == open_source(folder).labels == expected
    api.step()
    assert api.column("label") == ["extra", *["study"] * 4]


def test_masks_that_a_dropped_folders_sheet_names_are_no_cases(folder, start):
    for kind in ("images", "masks"):
        save_crossed(folder / "set" / kind / "0.png")
    (folder / "set" / "s.csv").write_text("file,mask,diagnosis\nimages/0.png,masks/0.png,a\n")
    assert start().column("label") == ["a"]


def test_an_excluded_case_is_left_out_everywhere(folder, start):
    save_trees(folder, 3)
    api = start()
    first, second, third = api.column("id")
    api.http.post("exclude", json={"cases": [second], "reason": "blurred"})
    assert api.column("state") == ["imported", "excluded", "imported"]
    assert [hit["id"] for hit in api.http.get(f"cases/{first}/nearest").json()["hits"]] == [third]
    assert api.http.post("census", json={}).json()["trees"] == len(open_source(folder)) == 2
    archive = zipfile.ZipFile(
        io.BytesIO(api.http.get(f"exports/{api.job('export')['made']}").content)
    )
    assert sorted(archive.namelist()) == ["0.swc", "2.swc", "cohort.csv"]
    table = api.http.get(f"exports/{api.job('export', what='branch')['made']}").text
    assert "0.swc" in table and "1.swc" not in table


def test_only_the_untouched_examples_are_cleared(folder, start, monkeypatch):
    monkeypatch.setattr("ramiform.workbench.intake.EXAMPLES_PER_CLASS", 1)
    api = start()
    api.job("examples")
    save_crossed(folder / "bushy" / "simulated_1.png")
    assert api.http.post("examples/clear").json() == {"cleared": 1}
    assert list(api.cases()) == ["bushy/simulated_1.png"] and not (folder / "spindly").exists()


def test_a_refusal_lasts_until_its_remedy_is_followed(folder, start):
    save_crossed(folder / "a.png")
    Image.new("L", (50, 50)).save(folder / "empty.png")
    (folder / "s.csv").write_text("file,root_x,root_y\na.png,900,900\nempty.png,,\n")
    start().job("trace")
    api = start()
    assert api.column("state") == ["refused", "refused"]
    (folder / "s.csv").write_text("file,root_x,root_y\na.png,10,100\nempty.png,,\n")
    assert api.column("state") == ["untraced", "refused"]


def test_stored_labels_of_each_version_open_whole(tmp_path):
    old = tmp_path / "workbench.json"
    cases = {
        name: {"label": name, "columns": {"Class": "imported"}} for name in ("imported", "typed")
    }
    head = {"format": "ramiform-workbench", "version": 1, "salt": "", "blind": False}
    old.write_text(json.dumps(head | {"cases": cases}))
    migrated = Annotations(old)
    assert [migrated.said(name)["label"] for name in cases] == list(cases)
    assert ["label" in one for one in migrated.cases.values()] == [False, True]

    shutil.copytree(DATA / "workbench_v2", tmp_path / "study")
    cohort = open_source(tmp_path / "study")
    assert [(c.label, c.subject, c.columns["age"]) for c in cohort.cases] == [
        ("typed", "p1", "41"),
        ("mended", "p2", "50"),
    ]
    assert list(cohort.excluded.values()) == ["blurred"]


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("Not a number. Correct it, or pass --task classify.", "“Its values are” to “Classes”."),
        (
            "--positive names 'x', which is no class.",
            "“Positive class” names 'x', which is no class.",
        ),
        ("Memory ran out. Crop the image, or use fewer --jobs.", "Memory ran out. Crop the image."),
        ("Took 'A' as 'a'. --label \"x:exact\" takes each as typed.", "Took 'A' as 'a'."),
        ('--label "x:exact" takes each as it is typed.', "another name for them in the cohort."),
        ("--subject &#34;id:exact&#34; takes them as different.", "another id in the cohort."),
        ("No tree in 'a--b.swc' or '--c'.", "No tree in 'a--b.swc' or '--c'."),
    ],
)
def test_a_remedy_is_one_that_the_page_has(message, shown):
    assert for_page(message).endswith(shown)
