"""`ramiform trace` as people use it."""

import csv
import re
import shutil
import zipfile

import numpy as np
import pytest
import SimpleITK as sitk
import tifffile
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from ramiform.images.read import read_image
from ramiform.runner import Runner
from ramiform.sources.read import read_tree
from ramiform.trace.segment import learn
from ramiform.workflows.sources import open_source
from ramiform.workflows.trace import case
from ramiform.workflows.trace.batch import trace_images
from tests.pictures import (
    ROOT,
    dice,
    dicom,
    fork_mask,
    fork_volume,
    save,
    save_dicom,
    save_series,
    xray,
)


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def rows(path):
    with path.open(encoding="utf-8-sig") as stream:
        return list(csv.DictReader(stream))


def n_tips(path):
    return int((read_tree(path).n_children() == 0).sum())


def trees(folder):
    return sorted(path.name for path in folder.glob("*.swc"))


def test_a_sheet_gives_roots_and_its_columns_carry_over(run, here):
    save(here / "in/a.png", fork_mask(2))
    save(here / "in/b.png", ~fork_mask(3))
    (here / "s.csv").write_text(
        "File;Diagnosis;Patient ID;Root X;root_y;status\n"
        "in/a.png;=bad;007;10,0;40;x\nin/b.png;ok;8;;;y\n"
    )
    result = run("trace", "s.csv", "-o", "out", "--save-mask")
    assert result.status == 0
    assert "read as a mask: 0 on 255" in result.out
    assert "The root is a guess in 1 image: 'in/b.png'" in result.err
    first, second = rows(here / "out/cohort.csv")
    assert (first["file"], first["image"], first["status"]) == ("a.swc", "in/a.png", "x")
    assert (first["root_guessed"], second["root_guessed"]) == ("false", "true")
    assert first["Diagnosis"] == "'=bad"
    tree = read_tree(here / "out/a.swc")
    assert tree.unit == "px"
    assert tree.xyz[0, :2] == pytest.approx(ROOT, abs=2)
    assert np.array_equal(read_image(here / "out/b.mask.png").pixels > 0, fork_mask())
    for source in ("out/cohort.csv", "out", "s.csv"):
        cohort = open_source(source)
        assert (cohort.labels, cohort.subjects) == (["=bad", "ok"], ["007", "8"])
        assert [(tree.n_children() == 0).sum() for tree in cohort.trees] == [2, 3]


def test_subfolders_are_classes_and_equal_stems_stay_apart(run, here):
    names = ["x/a.png", "y/a.png", "y/A.tif", "y/b.png"]
    for name, tips in zip(names, (2, 3, 2, 3), strict=True):
        save(here / "in" / name, fork_mask(tips))
    assert run("trace", "in", "-o", "out", "--root", "10,40").status == 0
    made = {row["image"]: row for row in rows(here / "out/cohort.csv")}
    assert [made[f"in/{name}"]["label"] for name in names] == ["x", "y", "y", "y"]
    assert [n_tips(here / "out" / made[f"in/{name}"]["file"]) for name in names] == [2, 3, 2, 3]
    assert made["in/y/b.png"]["file"] == "b.swc"
    run("trace", *(f"in/{name}" for name in names[::-1]), "-o", "other")
    assert trees(here / "other") == trees(here / "out")


def test_a_later_run_does_not_take_another_images_name(run, here):
    run("trace", save(here / "x/a.png", fork_mask(2)), "-o", "out", "--root", "10,40")
    result = run("trace", save(here / "y/a.png", fork_mask(3)), "-o", "out", "--root", "10,40")
    assert (n_tips(here / "out/a.swc"), n_tips(here / "out/y_a.swc")) == (2, 3)
    assert "lists this run only, and not 'a.swc'" in result.err


def test_a_mistyped_name_leaves_the_last_results(run, here):
    run("trace", save(here / "a.png", fork_mask()), "-o", "out")
    assert run("trace", "shet.csv", "-o", "out").status == 1
    assert len(rows(here / "out/cohort.csv")) == 1


def test_a_label_map_needs_its_label(run, here):
    labels = fork_mask() * np.uint8(2)
    labels[50:78, 4:40] = 1
    save(here / "a.png", labels)
    assert "Choose among 1, 2 with --mask-label" in run("trace", "a.png", "-o", "out").err
    assert "label map: 2 on 0" in run("trace", "a.png", "-o", "out", "--mask-label", "2").out
    save(here / "b.png", xray().image)
    assert "no label map" in run("trace", "b.png", "-o", "out", "--mask-label", "2").err


def test_one_image_with_two_roots(here):
    save(here / "a.png", fork_mask())
    (here / "s.csv").write_text("file,root_x,root_y\na.png,10,40\na.png,105,10\n")
    for resumed in (0, 2):
        batch = trace_images("s.csv", "out")
        roots = [read_tree(here / "out" / case["file"]).xyz[0, 0] for case in batch.cases]
        assert (roots, batch.n_resumed) == (pytest.approx([10, 105], abs=3), resumed)


def test_bad_files_are_named_and_the_rest_is_done(run, here, monkeypatch):
    good = save(here / "good.png", fork_mask())
    save(here / "empty.png", np.zeros((40, 40), bool))
    (here / "cut.png").write_bytes(good.read_bytes()[:90])
    shutil.copy(good, here / "<b>far.png")
    (here / "s.csv").write_text(
        "file,root_x,root_y\nempty.png,,\ncut.png,,\ngone.png,,\n<b>far.png,900,4\n"
        "good.png,left,4\ngood.png,3,\ngood.png,10,40\n"
    )
    result = run("trace", "s.csv", "-o", "out")
    assert result.status == 1
    for text in (
        "empty.png: the mask is empty",
        "cut.png: the image cannot be decoded",
        "gone.png",
        "is outside the image",
        "'left' in column 'root_x' is not a number",
        "has no root_y",
    ):
        assert text in result.err
    assert len(rows(here / "out/cohort.csv")) == 1
    page = (here / "out/review.html").read_text(encoding="utf-8-sig")
    assert "1 traced, 6 refused" in page
    assert "&lt;b&gt;far.png" in page

    monkeypatch.setattr(case.ImageTracer, "trace", lambda *_, **__: 1 / 0)
    result = run("trace", "good.png", "-o", "other")
    assert result.status == 1
    assert "good.png: tracing failed with an unexpected ZeroDivisionError" in result.err


def test_a_stopped_batch_resumes_and_changes_are_noticed(here):
    for name in "abc":
        save(here / f"in/{name}.png", fork_mask())

    def stop(stage, done, total):
        if done == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        trace_images("in", "out", runner=Runner(1, progress=stop))
    assert trace_images("in", "out").n_resumed == 2
    sheet = (here / "out/cohort.csv").read_bytes()
    assert trace_images("in", "out").n_resumed == 3
    assert (here / "out/cohort.csv").read_bytes() == sheet
    save(here / "in/a.png", fork_mask(2))
    (here / "out/b.swc").unlink()
    assert trace_images("in", "out").n_resumed == 1
    assert trace_images("in", "out", root=ROOT).n_resumed == 0
    assert n_tips(here / "out/a.swc") == 2
    assert trace_images("in", "out", root=ROOT, save_mask=True).n_resumed == 0
    assert trace_images("in", "out", root=ROOT, fresh=True).n_resumed == 0
    save(here / "in/a.png", np.zeros((9, 9), bool))
    trace_images("in", "out", root=ROOT)
    assert trees(here / "out") == ["b.swc", "c.swc"]


def test_nothing_of_the_users_is_overwritten(run, here):
    save(here / "in/a.png", fork_mask())
    (here / "in/a.swc").write_text("1 0 0 0 0 1 -1\n")
    assert "as 'a.swc.bak'" in run("trace", "in/a.png", "-o", "in", "--save-mask").err
    assert (here / "in/a.swc.bak").read_text("utf-8") == "1 0 0 0 0 1 -1\n"
    edited = (here / "in/cohort.csv").read_text(encoding="utf-8-sig").replace("traced", "seen")
    (here / "in/cohort.csv").write_text(edited, encoding="utf-8-sig")
    assert "Traced 1 of 1 image (1 already" in run("trace", "in", "-o", "in", "--save-mask").out
    assert (here / "in/cohort.csv.bak").read_text(encoding="utf-8-sig") == edited

    save(here / "in/a.mask.png", fork_mask(2))
    mine = (here / "in/a.mask.png").read_bytes()
    run("trace", "in/a.png", "in/a.mask.png", "-o", "in", "--save-mask", "--fresh")
    assert (here / "in/a.mask.png").read_bytes() == mine

    (here / "cohort.csv").write_text("file\nin/a.png\n")
    result = run("trace", "cohort.csv", "-o", ".")
    assert result.status == 2
    assert "would replace cohort.csv" in result.err
    assert run("trace", ".", "-o", ".").status == 2
    assert (here / "cohort.csv").read_text("utf-8") == "file\nin/a.png\n"


def test_an_oblique_volume_gives_one_tree_as_nifti_and_as_a_dicom_series(run, here):
    phantom = fork_volume((0.6, 0.8, 1.3))
    axes, origin = Rotation.from_rotvec([0.4, -0.7, 0.2]).as_matrix(), np.array([30.0, -40, 100])
    volume = sitk.GetImageFromArray(phantom.mask.astype(np.uint8))
    volume.SetSpacing(phantom.spacing)
    volume.SetOrigin(origin)
    volume.SetDirection(axes.T.ravel())
    sitk.WriteImage(volume, here / "v.nii.gz")
    slices = save_series(here / "in/scan", phantom.mask, phantom.spacing, axes, origin)
    (here / "s.csv").write_text("file\nin/scan\n")
    shutil.make_archive("packed", "zip", here / "in")
    root = ",".join(map(str, phantom.root))
    for i, sources in enumerate(
        [["v.nii.gz"], ["in"], ["in/scan"], ["s.csv"], ["packed.zip"], slices]
    ):
        assert run("trace", *sources, "-o", f"out{i}", "--root", root).status == 0
        (row,) = rows(here / f"out{i}/cohort.csv")
        assert (row["file"], row["unit"], row["frame"]) == (
            "scan.swc" if i else "v.swc",
            "mm",
            "LPS",
        )
        assert "label" not in row
        tree = read_tree(here / f"out{i}" / row["file"])
        nodes = np.r_[0, np.flatnonzero(tree.n_children() != 1)]
        assert len(nodes) == 4
        assert cdist(phantom.tree.xyz @ axes + origin, tree.xyz[nodes]).min(axis=1).max() < 3.5
        assert np.median(tree.radius) == pytest.approx(2.3, abs=0.5)


def test_no_identifier_leaves_a_dicom_header(run, here, recwarn):
    phantom = xray()
    dataset = dicom(255 - phantom.image, PhotometricInterpretation="MONOCHROME1", Modality="MG")
    dataset.ImagerPixelSpacing = [0.1, 0.1]
    good = save_dicom(here / "in/IM1", dataset)
    dataset.PhotometricInterpretation = "SECRET"
    save_dicom(here / "in/IM2", dataset)
    for path in save_series(here / "in/ct", fork_volume().mask):
        path.write_bytes(path.read_bytes().replace(b"1.2.3.19470311.1", b"SECRET.19470311x"))
    recwarn.clear()
    result = run("trace", "in", "-o", "out", "--save-mask")
    assert result.status == 1
    assert trees(here / "out") == ["IM1.swc", "ct.swc"]
    assert "Imager Pixel Spacing" in result.out
    assert "bright tubes" in result.out
    assert read_tree(here / "out/IM1.swc").xyz.max() < 25.6
    written = [path.read_bytes() for path in (here / "out").rglob("*") if path.is_file()]
    said = [result.out, result.err, *(str(warning.message) for warning in recwarn)]
    assert re.search(rb"(?i)secret|19470311", good.read_bytes())
    for data in [*written, *(text.encode() for text in said)]:
        assert not re.search(rb"(?i)secret|19470311", re.sub(rb"base64,[^\"]*", b"", data))


def test_burned_in_text_stays_out_of_the_review(here):
    pixels = xray().image.copy()
    pixels[:, -30:] = 255
    for name, burned in (("a", "NO"), ("b", "YES")):
        trace_images(save_dicom(here / name, dicom(pixels, BurnedInAnnotation=burned)), "out")
        picture = read_image(here / f"out/.ramiform/{name}.jpg").pixels
        assert (picture[:20, -20:].mean() > 100) == (burned == "NO")


def test_spacing_and_units(run, here):
    save(here / "a.png", fork_mask())
    tifffile.imwrite(
        "b.tif", fork_mask() * np.uint8(1), imagej=True, resolution=(2, 2), metadata={"unit": "um"}
    )
    picture = sitk.GetImageFromArray(fork_mask() * np.uint8(1))
    picture.SetSpacing((3, 3))
    sitk.WriteImage(picture, here / "c.mha")

    def traced(*options):
        result = run("trace", "a.png", "b.tif", "c.mha", "-o", "out", "--root", "10,40", *options)
        made = [read_tree(here / f"out/{name}.swc") for name in "abc"]
        return [(round(tree.xyz[0, 1] / 40, 1), tree.unit) for tree in made], result.err

    found, said = traced()
    assert found == [(1, "px"), (0.5, "um"), (pytest.approx(3, abs=0.11), None)]
    assert "No unit is stated in 1 image: 'c.mha'" in said
    assert "cannot be pooled" in said
    assert [unit for _, unit in traced("--unit", "mm")[0]] == ["px", "um", "mm"]
    assert traced("--unit", "px")[0] == [(1, "px")] * 3
    assert traced("--spacing", "0.02", "--unit", "cm")[0] == [(0.2, "mm")] * 3


def test_the_clearest_frame_or_the_chosen_one(run, here, rng):
    phantom = xray()
    frames = np.stack(
        [rng.permutation(phantom.image.ravel()).reshape(phantom.image.shape), phantom.image]
    )
    save_dicom(here / "run.dcm", dicom(frames, Modality="XA"))
    assert "frame 2 of 2, which shows" in run("trace", "run.dcm", "-o", "out").out
    assert "no tubes were found" in run("trace", "run.dcm", "-o", "out", "--frame", "1").err
    assert "so there is no frame 3" in run("trace", "run.dcm", "-o", "out", "--frame", "3").err


def test_the_review_puts_the_least_certain_first(here):
    save(here / "in/a.png", fork_mask())
    save(here / "in/b.png", np.vstack([fork_mask(), fork_mask()]))
    with zipfile.ZipFile("in.zip", "w") as archive:
        for name in "ab":
            archive.write(f"in/{name}.png", f"{name}.png")
    page = trace_images("in.zip", "out", root=ROOT).review.read_text(encoding="utf-8-sig")
    assert re.findall(r"<h2>in.zip.(\w)", page) == ["b", "a"]
    assert page.count("data:image/jpeg") == 2
    assert trace_images("in.zip", "out", root=ROOT).n_resumed == 2


def test_every_bridge_is_listed(here):
    mask = fork_mask()
    mask[:, 29:32] = False
    trace_images(save(here / "a.png", mask), "out", root=ROOT)
    (bridge,) = rows(here / "out/decisions.csv")
    assert (bridge["file"], bridge["kind"]) == ("a.swc", "bridge")
    assert float(bridge["x"]) == pytest.approx(30, abs=2)


def test_learn_once_and_reuse(run, here, monkeypatch):
    monkeypatch.setattr(learn, "TRAINING_SQUARES", 12_000)
    monkeypatch.setattr(learn, "EPOCHS", 3)
    save(here / "a.png", xray(1).image)
    save(here / "a_mask.png", xray(1).mask)
    save(here / "b.png", xray().image)
    (here / "s.csv").write_text("file,mask\na.png,a_mask.png\nb.png,\n")
    result = run("trace", "b.png", "-o", "out", "--learn-from", "s.csv", "--save-mask")
    assert "classifier fitted to 1 example." in result.out
    assert dice(read_image(here / "out/b.mask.png").pixels > 0, xray().mask) > 0.85
    run("trace", "b.png", "-o", "again", "--classifier", "out/classifier.json")
    assert (here / "again/b.swc").read_bytes() == (here / "out/b.swc").read_bytes()

    save(here / "a_mask.png", fork_mask())
    result = run("trace", "b.png", "-o", "out", "--learn-from", "s.csv")
    assert result.status == 1
    assert "a_mask.png: the mask is 120 × 80, but a.png is" in result.err


def test_a_dask_cluster_writes_the_same_trees(here):
    distributed = pytest.importorskip("distributed")
    for tips in (2, 3):
        save(here / f"in/{tips}.png", fork_mask(tips))
    with distributed.LocalCluster(n_workers=1, processes=False, dashboard_address=None) as cluster:
        trace_images("in", "far", runner=Runner(scheduler=cluster.scheduler_address))
    trace_images("in", "near", runner=Runner(1))
    for name in ("2.swc", "3.swc", "cohort.csv"):
        assert (here / "far" / name).read_bytes() == (here / "near" / name).read_bytes()


@pytest.mark.parametrize(
    ("options", "text"),
    [
        (["--root", "left"], "--root takes numbers"),
        (["--root", "3"], "The root is X,Y or X,Y,Z"),
        (["--spacing", "0"], "positive numbers"),
        (["--unit", "ell"], "not 'ell'"),
        (["--learn-from", "s.csv", "--classifier", "c.json"], "not both"),
    ],
)
def test_wrong_usage(run, here, options, text):
    result = run("trace", save(here / "a.png", fork_mask()), "-o", "out", *options)
    assert result.status == 2
    assert text in result.err
    assert not (here / "out").exists()


def test_an_image_among_trees_is_said_to_be_traced(tmp_path, run):
    from tests.workbench.cases import save_crossed

    done = run("encode", save_crossed(tmp_path / "a.png"))
    assert done.status == 0 and "a.png: traced from PNG" in done.err and "Repaired" not in done.err
