"""Axes, colours and calibration of TIFF files."""

import numpy as np
import pytest
import tifffile
from PIL import Image as Pillow

from ramiform.errors import InputError
from ramiform.images.masks import find_mask
from ramiform.images.read import read_image
from tests.pictures import fork_mask


@pytest.mark.parametrize(
    ("options", "spacing", "unit"),
    [
        ({"imagej": True, "metadata": {"unit": "micron", "spacing": 3}}, (0.5, 0.25, 3), "um"),
        ({"imagej": True, "metadata": {"unit": "\\u00B5m", "axes": "ZYX"}}, (0.5, 0.25, 1), "um"),
        ({"imagej": True, "metadata": {"unit": "cm", "spacing": 2}}, (5, 2.5, 20), "mm"),
        (
            {"imagej": True, "metadata": {"unit": "um", "zunit": "nm", "spacing": 300}},
            (0.5, 0.25, 0.3),
            "um",
        ),
        ({"imagej": True, "metadata": {"unit": "?", "spacing": 2}}, (0.5, 0.25, 2), None),
        ({"metadata": {"unit": "um", "spacing": 3}}, (0.5, 0.25, 3), "um"),
        (
            {"imagej": True, "metadata": {"unit": "pixel", "spacing": 3}, "resolution": (1, 1)},
            (1, 1, 3),
            "px",
        ),
        (
            {
                "ome": True,
                "metadata": {
                    "axes": "ZYX",
                    "PhysicalSizeX": 2,
                    "PhysicalSizeY": 3e4,
                    "PhysicalSizeYUnit": "Å",
                },
            },
            (2, 3, 2),
            "um",
        ),
        ({"resolution": (2e4, 2e4), "resolutionunit": "CENTIMETER"}, (5e-4,) * 3, "mm"),
        (
            {
                "ome": True,
                "metadata": {
                    "axes": "ZYX",
                    "PhysicalSizeX": 0.2,
                    "PhysicalSizeY": 0.3,
                    "PhysicalSizeZ": 900,
                    "PhysicalSizeZUnit": "nm",
                },
            },
            (0.2, 0.3, 0.9),
            "um",
        ),
    ],
)
def test_tiff_calibration(tmp_path, volume, options, spacing, unit):
    tifffile.imwrite(tmp_path / "a.tif", volume, **{"resolution": (2, 4), **options})
    image = read_image(tmp_path / "a.tif")
    assert np.array_equal(image.pixels, volume)
    assert (image.grid.spacing, image.grid.unit) == (pytest.approx(spacing), unit)


def test_tiff_axes(tmp_path, volume):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, np.stack([volume, ~volume], 1), imagej=True, metadata={"axes": "ZCYX"})
    image = read_image(path)
    assert image.layers == "channel"
    assert np.array_equal(image.pixels[..., 0], volume)
    path.unlink()
    for plane in volume:
        tifffile.imwrite(path, plane, append=True, compression="lzw")
    assert np.array_equal(read_image(path).pixels, volume)


def saved(tmp_path, pixels, **options):
    tifffile.imwrite(tmp_path / "a.tif", pixels, **options)
    return read_image(tmp_path / "a.tif")


@pytest.mark.parametrize("flavour", [{"imagej": True}, {"ome": True}, {}])
@pytest.mark.parametrize(("axis", "layers"), [("C", "channel"), ("T", "frame"), ("Z", None)])
def test_only_declared_depth_is_depth(tmp_path, volume, flavour, axis, layers):
    image = saved(tmp_path, volume, metadata={"axes": axis + "YX"}, **flavour)
    assert image.layers == layers
    assert np.array_equal(image.pixels, np.moveaxis(volume, 0, -1) if layers else volume)


@pytest.mark.parametrize("flavour", [{"imagej": True}, {"ome": True}, {}])
def test_a_stack_that_was_saved_without_naming_its_axes_is_a_stack(tmp_path, volume, flavour):
    stack = np.concatenate([volume, volume])
    assert np.array_equal(saved(tmp_path, stack, **flavour).pixels, stack)


def test_many_channels_with_colours_stay_channels(tmp_path, volume):
    stack = np.concatenate([volume, volume])
    assert saved(tmp_path, stack, imagej=True, metadata={"mode": "composite"}).layers == "channel"


def test_times_and_channels_are_numbered_through(tmp_path, volume):
    image = saved(tmp_path, volume.reshape(3, 2, 9, 12), imagej=True, metadata={"axes": "TCYX"})
    assert np.array_equal(image.pixels, np.moveaxis(volume, 0, -1))
    assert "3 time points of 2 channels" in image.notes[0]


def test_samples_are_colour_only_if_the_file_says_so(tmp_path, volume):
    samples = np.moveaxis(volume, 0, -1)
    for count in (2, 3, 4, 6):
        image = saved(
            tmp_path, samples[..., :count], photometric="minisblack", planarconfig="contig"
        )
        assert (image.layers, image.pixels.shape) == ("channel", (9, 12, count))


@pytest.mark.parametrize(
    ("per_unit", "unit", "millimetres"),
    [
        (1000, "CENTIMETER", 0.01), (100, "CENTIMETER", 0.1), (2540, "INCH", 0.01),
        (118.11, "CENTIMETER", None), (118, "CENTIMETER", None), (28, "CENTIMETER", None),
        (1, "CENTIMETER", None), (2400, "INCH", None), (25.4, "INCH", None), (5, "NONE", None),
    ],
)  # fmt: skip
def test_resolution_tags(tmp_path, volume, per_unit, unit, millimetres):
    grid = saved(tmp_path, volume[0], resolution=(per_unit,) * 2, resolutionunit=unit).grid
    assert grid.spacing[:2] == pytest.approx([millimetres or 1] * 2)
    assert grid.unit == ("mm" if millimetres else "px")


def test_a_palette_gives_the_colours_unless_imagej_only_tints_with_it(tmp_path, rng):
    mask = fork_mask()
    indices = np.where(mask, rng.integers(0, 100, mask.shape), rng.integers(100, 256, mask.shape))
    palette = np.tile(np.uint16(65535) * (np.arange(256) < 100), (3, 1))
    image = saved(tmp_path, indices.astype(np.uint8), colormap=palette)
    assert np.array_equal(find_mask(image).mask, mask)
    tinted = saved(tmp_path, indices.astype(np.uint8), colormap=palette, imagej=True)
    assert np.array_equal(tinted.pixels, indices)


@pytest.mark.parametrize("mode", ["CMYK", "YCbCr", "LAB", "P", "1"])
def test_other_colour_spaces(tmp_path, mode):
    Pillow.fromarray(fork_mask()).convert("RGB").convert(mode).save(tmp_path / "a.tif")
    image = read_image(tmp_path / "a.tif")
    grey = image.pixels[..., 0] if image.layers else image.pixels
    assert np.array_equal(grey > grey.min(), fork_mask())


def test_a_thumbnail_is_passed_over(tmp_path, volume):
    with tifffile.TiffWriter(tmp_path / "a.tif") as writer:
        writer.write(volume[0, :3, :5], subfiletype=1)
        writer.write(volume[0])
    assert np.array_equal(read_image(tmp_path / "a.tif").pixels, volume[0])


def test_one_file_of_an_ome_set(tmp_path, volume):
    def ome(body):
        text = f'<?xml version="1.0"?><OME xmlns="http://example.org/OME" UUID="urn:a">{body}</OME>'
        return saved(tmp_path, volume, description=text, metadata=None)

    def spread(**sizes):
        stated = " ".join(f'Size{axis}="{sizes.get(axis, 1)}"' for axis in "ZCT")
        return ome(
            f'<Image><Pixels DimensionOrder="XYZCT" Type="uint16" SizeX="12" SizeY="9" {stated}>'
            '<TiffData><UUID FileName="b.tif">urn:b</UUID></TiffData></Pixels></Image>'
        )

    alone = ome('<BinaryOnly MetadataFile="a.companion.ome" UUID="urn:b"/>')
    assert np.array_equal(alone.pixels, volume)
    assert "in another file" in alone.notes[0]
    assert (spread(Z=6, C=2).layers, spread(Z=2, T=6).layers) == (None, "frame")
    with pytest.raises(InputError, match="spread over several files"):
        spread(Z=12)


@pytest.mark.parametrize(("heights", "step"), [([9, 6, 3, 0, -3], 3), ([0, 0, 0, 0, 0], 0.2)])
def test_ome_planes_give_the_slice_spacing_by_their_positions(tmp_path, heights, step):
    planes = {"PositionZ": [1000 * z for z in heights], "PositionZUnit": ["nm"] * 5}
    metadata = {"axes": "ZYX", "PhysicalSizeX": 0.2, "Plane": planes}
    tifffile.imwrite(tmp_path / "a.ome.tif", np.zeros((5, 8, 9), np.uint8), metadata=metadata)
    assert read_image(tmp_path / "a.ome.tif").grid.spacing == pytest.approx((0.2, 0.2, step))


def test_an_aperio_slide_states_its_pixel_size(tmp_path):
    description = "Aperio Image Library v12\r\n9x8 |AppMag = 20|MPP = 0.499|Left = 2"
    pixels = np.zeros((8, 9, 3), np.uint8)
    tifffile.imwrite(tmp_path / "a.tif", pixels, description=description, metadata=None)
    grid = read_image(tmp_path / "a.tif").grid
    assert (grid.spacing[:2], grid.unit) == ((0.499, 0.499), "um")
