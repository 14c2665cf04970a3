"""One mask, saved in many ways, and images that are no masks."""

import numpy as np
import pytest
from PIL import Image as Pillow
from scipy import ndimage

from ramiform.errors import InputError
from ramiform.images.image import Image
from ramiform.images.masks import find_mask
from ramiform.images.read import read_image
from tests.pictures import dice, fork_mask, fork_volume, save, xray

MASK = fork_mask()


def painted(inside, outside, dtype=np.uint8):
    return np.array([outside, inside], dtype)[MASK.astype(int)]


def found(pixels, labels=(), **options):
    return find_mask(Image(pixels, "PNG"), labels, **options)


@pytest.mark.parametrize(
    ("inside", "outside"),
    [
        (1, 0),
        (255, 0),
        (0, 255),
        (2, 1),
        ((255, 255, 255), (0, 0, 0)),
        ((255, 0, 0), (255, 255, 255)),
        ((253, 231, 36), (68, 1, 84)),
        ((255, 255, 255, 255), (0, 0, 0, 255)),
        ((0, 0, 0, 255), (0, 0, 0, 0)),
        ((255, 0, 0, 90), (255, 255, 255, 0)),
        ((0, 0, 0, 0), (0, 0, 0, 255)),
        ((0, 0, 0, 255), (0, 0, 0, 200)),
        ((0, 255), (0, 0)),
    ],
)
@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_every_exact_spelling_gives_the_same_mask(tmp_path, inside, outside, suffix):
    image = read_image(save(tmp_path / f"a.{suffix}", painted(inside, outside)))
    assert np.array_equal(find_mask(image).mask, MASK)


@pytest.mark.parametrize("outside", [0, -1000, np.nan])
def test_floats(outside):
    assert np.array_equal(found(painted(1, outside, np.float32)).mask, MASK)


@pytest.mark.parametrize("quality", [30, 75, 100])
@pytest.mark.parametrize("colours", [(255, 0), (0, 255), ((0, 255, 0), (0, 0, 0))])
def test_jpeg_noise(tmp_path, quality, colours):
    result = find_mask(read_image(save(tmp_path / "a.jpg", painted(*colours), quality=quality)))
    assert dice(result.mask, MASK) > 0.97
    assert "noisy edges" in result.note


def test_smoothed_edges_and_stray_shades():
    assert dice(found(ndimage.gaussian_filter(painted(255, 0), 0.6)).mask, MASK) > 0.97
    speckled = painted(255, 0)
    speckled[5, 5], speckled[40, 30] = 1, 254
    assert np.array_equal(found(speckled).mask, MASK)


def test_a_frame_is_neither_background_nor_tree():
    framed = np.pad(painted(255, 0), 2, constant_values=255)
    assert np.array_equal(found(framed).mask, np.pad(MASK, 2))
    with pytest.raises(InputError, match="solid, or empty, within a frame"):
        found(np.pad(painted(255, 255), 2))


def test_parts_of_one_tree_are_joined_and_other_structures_need_a_choice(tmp_path):
    labels = painted(1, 0)
    labels[:, 60:] *= 2
    assert np.array_equal(found(labels).mask, MASK)
    assert found(labels).note == "read as a label map: 1, 2 on 0"
    labels[42:78, 4:45] = 7
    with pytest.raises(InputError, match=r"3 different structures. Choose among 1, 2, 7 with"):
        found(labels)
    with pytest.raises(InputError, match="no label 3"):
        found(labels, ["3"])
    assert np.array_equal(found(labels, ["1", "2"]).mask, np.isin(labels, [1, 2]))
    assert np.array_equal(found(labels, ["all"]).mask, labels > 0)

    picture = Pillow.fromarray(labels)
    picture.putpalette([0, 0, 0, 255, 0, 0, 0, 255, 0] + [9, 9, 9] * 4 + [0, 0, 255])
    picture.save(tmp_path / "a.png")
    for spelling in ("2", "green", "#00ff00"):
        result = find_mask(read_image(tmp_path / "a.png"), [spelling])
        assert np.array_equal(result.mask, labels == 2)


def test_label_maps_in_3d():
    labels = fork_volume().mask * np.int16(300)
    labels[..., 20:] *= 2
    assert np.array_equal(found(labels).mask, labels > 0)
    assert np.array_equal(found(labels, ["600"]).mask, labels == 600)


@pytest.mark.parametrize(("value", "reason"), [(0, "empty"), (1, "solid"), (255, "solid")])
def test_a_mask_of_one_value_is_refused(value, reason):
    with pytest.raises(InputError, match=f"the mask is {reason}: every pixel is {value}"):
        found(painted(value, value))


def test_grey_images_are_not_masks(rng):
    phantom = xray()
    glow = ndimage.gaussian_filter(phantom.mask * np.linspace(200, 30, phantom.mask.shape[1]), 1)
    marked = (glow / 8).astype(np.uint8)
    marked[:12, :12] = 255
    for grey in (
        phantom.image,
        phantom.image // 16,
        rng.poisson(glow),
        rng.poisson(glow + 2),
        marked,
    ):
        assert found(grey) is None
    assert found(rng.poisson(glow), force=True).mask.any()
