"""From a grey image to a tree, with no options: roots, instruments, text and doubts."""

import csv

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage
from scipy.spatial import KDTree

import ramiform
from ramiform import segment_image, trace_mask
from ramiform.errors import InputError
from ramiform.trace.doubts import signs_of
from ramiform.trace.lettering import mask_without_letters, without_text
from ramiform.tree.tree import SOMA
from ramiform.workflows.doubtful import trusted
from tests.pictures import dicom, fork_mask, glowing, save, save_dicom, xray

TEXT_BOX = np.s_[4:44, 4:150]


def traced(image, **options):
    return trace_mask(segment_image(image), **options)


def lettered(image):
    picture = Image.fromarray(image.copy())
    text = "DOE^JANE 1947\nID 0815-4711"
    ImageDraw.Draw(picture).text((8, 8), text, 255, ImageFont.load_default(15))
    return np.array(picture)


def rows_of(sheet):
    return list(csv.DictReader(sheet.read_text("utf-8-sig").splitlines()))


@pytest.mark.parametrize("seed", range(4))
def test_the_root_is_found_and_the_cannula_left_out(seed):
    phantom = xray(seed, 400)
    tracing = traced(phantom.image)
    assert np.hypot(*np.subtract(tracing.root, phantom.root)) < 15
    ducts = KDTree(np.argwhere(phantom.mask)[:, ::-1])
    assert np.quantile(ducts.query(tracing.tree.xyz[:, :2])[0], 0.97) < 3
    assert not tracing.doubtful


@pytest.mark.parametrize(
    "change",
    [
        lambda image: np.pad(image, 60),
        lambda image: np.pad(image, [(0, 40), (70, 0)], constant_values=255),
        lambda image: 255 - image,
        lambda image: np.array(
            Image.fromarray(image).resize(np.multiply(image.shape[::-1], 2).tolist())
        ),
        lambda image: np.pad(
            np.dstack([image] * 3 + [image * 0 + 255]), [(50, 50), (50, 50), (0, 0)]
        ),
        lettered,
    ],
)
def test_what_is_no_anatomy_changes_no_tip(change):
    image = xray(1, 400).image
    assert traced(change(image)).n_tips == traced(image).n_tips


def test_text_reaches_no_mask_and_no_picture(tmp_path):
    plain = np.pad(xray(1, 400).image, [(50, 0), (0, 0)], mode="edge")
    image = lettered(plain)
    assert image[TEXT_BOX].max() == 255
    assert without_text(image)[TEXT_BOX].max() <= plain[TEXT_BOX].max()
    assert (without_text(image) != image)[90:].mean() < 0.05
    save(tmp_path / "in" / "plain.png", image)
    save_dicom(tmp_path / "in" / "flagged.dcm", dicom(image, BurnedInAnnotation="YES"))
    ramiform.trace_images(tmp_path / "in", tmp_path / "out", save_mask=True)
    for stem in ("plain", "flagged"):
        assert not np.array(Image.open(tmp_path / "out" / f"{stem}.mask.png"))[TEXT_BOX].any()
        overlay = Image.open(tmp_path / "out" / ".ramiform" / f"{stem}.jpg").convert("L")
        assert np.array(overlay.resize(image.shape[::-1]))[TEXT_BOX].max() < 130


def test_a_soma_is_the_root_and_is_typed(rng):
    sheet = Image.new("1", (260, 260))
    pen = ImageDraw.Draw(sheet)
    pen.circle((120, 140), 13, 1)
    for angle in (0.3, 1.9, 3.3, 4.9):
        bend = np.array([120, 140]) + 55 * np.array([np.cos(angle), np.sin(angle)])
        pen.line([120, 140, *bend], 1, 4)
        for turn in (-0.5, 0.4):
            pen.line(
                [*bend, *(bend + 50 * np.array([np.cos(angle + turn), np.sin(angle + turn)]))], 1, 2
            )
    tracing = traced(glowing(rng, np.array(sheet) > 0))
    assert tracing.root == pytest.approx((120, 140), abs=3)
    assert tracing.tree.kind[0] == SOMA
    assert tracing.tree.radius[0] == pytest.approx(13, abs=3)
    assert tracing.n_tips == 8


def test_a_region_and_short_twigs_are_left_out_by_option_or_by_row(tmp_path):
    for name in "abc":
        save(tmp_path / f"{name}.png", fork_mask())
    sheet = tmp_path / "sheet.csv"
    sheet.write_text(
        "file,root_x,root_y,exclude_region,shortest_twig\n"
        "a.png,10,40,,\nb.png,10,40,52 0 120 37,\nc.png,10,40,,40\n"
    )
    batch = ramiform.trace_images(sheet, tmp_path / "out", shortest_twig=15)
    assert [case["n_tips"] for case in batch.cases] == [3, 2, 2]
    batch = ramiform.trace_images(
        sheet, tmp_path / "out", exclude=[(60, 34, 120, 80)], shortest_twig=15
    )
    assert batch.cases[0]["n_tips"] == 1
    assert repr(batch) == "<TracedBatch of 3 trees: 0 doubtful; 0 refused>"
    assert len(ramiform.open_source(batch)) == len(batch.to_table()) == 3


@pytest.mark.parametrize("grey", [False, True])
def test_all_trees_of_an_image_share_a_subject(tmp_path, rng, grey):
    mask = np.vstack([fork_mask(2), fork_mask(3)])
    save(tmp_path / "two.png", glowing(rng, mask).astype(np.uint8) if grey else mask)
    batch = ramiform.trace_images(tmp_path / "two.png", tmp_path / "out", all_trees=True)
    rows = [(row["file"], row["n_tips"], row["subject"]) for row in rows_of(batch.sheet)]
    assert rows == [("two.swc", "3", "two"), ("two.tree2.swc", "2", "two")]
    ramiform.trace_images(tmp_path / "two.png", tmp_path / "out")
    assert not (tmp_path / "out" / "two.tree2.swc").exists()


def test_doubtful_tracings_are_left_out_and_counted_by_label(tmp_path):
    mesh = np.zeros((120, 120), bool)
    mesh[10:110:14, 10:109] = mesh[10:109, 10:110:14] = True
    save(tmp_path / "in" / "ill" / "mesh.png", ndimage.binary_dilation(mesh))
    for name in ("ill/a", "well/b", "well/c"):
        save(tmp_path / "in" / f"{name}.png", fork_mask())
    batch = ramiform.trace_images(tmp_path / "in", tmp_path / "out")
    assert [row["file"] for row in rows_of(batch.sheet) if row["status"] == "doubtful"] == [
        "mesh.swc"
    ]
    for source in (batch, tmp_path / "in"):
        cohort = ramiform.open_source(source)
        assert len(trusted(cohort)) == 3
        assert "Left out 1 doubtful tracing (1 of 2 “ill”)" in trusted(cohort).notes[-1]
        assert len(trusted(cohort, include_doubtful=True)) == 4
    with pytest.raises(InputError, match="every tracing is doubtful"):
        ramiform.train(tmp_path / "in" / "ill" / "mesh.png")


def test_a_batch_is_traced_alike_by_every_command(tmp_path):
    for seed in range(3):
        save(tmp_path / "in" / f"{seed}.png", xray(seed, 500).image)
    batch = ramiform.trace_images(tmp_path / "in", tmp_path / "out")
    assert len({case["read_as"].rpartition(";")[2] for case in batch.cases}) == 1
    direct = ramiform.open_source(tmp_path / "in")
    assert [t.n_points for t in direct] == [t.n_points for t in ramiform.open_source(batch)]


def test_a_hollow_tube_that_leaves_the_stack_is_filled():
    z, y, x = np.indices((70, 50, 90))
    axis = np.hypot(y - 25, np.abs(x - 45) - 0.6 * (z - 30).clip(0))
    tracing = trace_mask((axis > 4.5) & (axis < 7), root=(45, 25, 0))
    assert tracing.n_tips == 2


def test_each_step_takes_what_the_last_one_gave(tmp_path):
    from matplotlib.figure import Figure

    image = ramiform.read_image(save(tmp_path / "a.png", xray().image))
    tracing = trace_mask(segment_image(image))
    assert tracing.n_tips == np.count_nonzero(xray().tree.n_children() == 0)
    assert tracing.plot(image, Figure().subplots()).images[0].get_array().shape == image.shape


def test_hot_pixels_do_not_make_a_grey_image_a_mask(tmp_path, rng):
    image = glowing(rng, fork_mask()).astype(np.uint16)
    image[5:8, 5:8] = 65535
    batch = ramiform.trace_images(save(tmp_path / "hot.tif", image), tmp_path / "out")
    assert batch.cases[0]["n_tips"] == 3


def test_text_in_a_mask_is_neither_saved_nor_traced(tmp_path):
    plain = np.pad(xray(1, 400).mask, [(50, 0), (0, 0)]) * np.uint8(255)
    source = save(tmp_path / "a.png", lettered(plain) > 100)
    batch = ramiform.trace_images(source, tmp_path / "out", save_mask=True, all_trees=True)
    assert len(batch.cases) == 1
    assert np.array_equal(Image.open(tmp_path / "out" / "a.mask.png").convert("L"), plain)


def test_tracing_in_place_twice_writes_the_same_sheet(tmp_path):
    for name in "ab":
        save(tmp_path / f"{name}.png", fork_mask())
    (tmp_path / "labels.csv").write_text("file,label\na.png,ill\nb.png,well\n")
    first = ramiform.trace_images(tmp_path, tmp_path).sheet.read_bytes()
    assert b"ill" in first
    assert ramiform.trace_images(tmp_path, tmp_path).sheet.read_bytes() == first


def test_a_root_far_from_every_tube_is_doubtful():
    assert trace_mask(fork_mask(), root=(0.5, 0.9)).doubts == [
        "The root was moved 40 pixels to reach the mask."
    ]


def test_no_bridge_crosses_an_excluded_region(tmp_path):
    image = ramiform.read_image(save(tmp_path / "a.png", fork_mask()))
    found = segment_image(image, exclude=[(62, 40, 66, 80)])
    assert trace_mask(found, root=(10, 40), shortest_twig=20).n_tips == 1
    with pytest.raises(InputError, match="lies outside the whole image"):
        segment_image(image, exclude=[(500, 500, 600, 600)])


def test_masks_and_tables_are_taken_as_they_come(tmp_path):
    path = save(tmp_path / "a.png", fork_mask())
    assert trace_mask(ramiform.read_image(path)).n_tips == 3
    assert trace_mask(segment_image(fork_mask())).n_tips == 3
    assert len(ramiform.open_source(ramiform.trace_images(path, tmp_path / "out").to_table())) == 1


def test_a_root_partway_along_the_trunk_is_noticed():
    phantom = xray(1, 400)
    found = segment_image(phantom.image)

    def is_midway(root):
        tree = trace_mask(phantom.mask, root=root).tree
        return signs_of(tree, found.guide, (1, 1, 1)).is_midway

    first_fork = np.argmax(phantom.tree.n_children() > 1)
    assert is_midway(phantom.tree.xyz[first_fork + 7, :2])  # halfway along a main duct
    assert not is_midway(phantom.root)


def test_no_vessel_of_a_drawn_mask_is_taken_for_text(shared):
    for path in sorted((shared / "images" / "retina_crossings" / "masks").iterdir()):
        mask = np.array(Image.open(path).convert("L")) > 127
        assert mask_without_letters(mask) is mask
        assert np.array_equal(without_text(mask), mask)
