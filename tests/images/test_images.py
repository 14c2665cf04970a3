"""Pictures, and what holds for every image format."""

import struct
import zlib

import imagecodecs
import numpy as np
import pytest
import SimpleITK as sitk
import tifffile
from PIL import Image as Pillow
from PIL import ImageOps

from ramiform.errors import InputError
from ramiform.images.image import Grid
from ramiform.images.read import read_image
from ramiform.workflows.trace.options import TraceOptions
from tests.pictures import dicom, fork_mask, save, save_dicom


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif"])
@pytest.mark.parametrize("dpi", [72, 300, 127])
def test_a_print_resolution_is_no_spacing(tmp_path, suffix, dpi):
    image = read_image(save(tmp_path / f"a.{suffix}", fork_mask(), dpi=(dpi, dpi)))
    assert image.grid == Grid()
    assert "no spacing, so in pixels (x = column, y = row)" in image.describe()


def test_content_outranks_a_wrong_suffix(tmp_path):
    assert read_image(save(tmp_path / "a.tif", fork_mask(), format="PNG")).format == "PNG"


def test_a_photograph_is_turned_upright(tmp_path):
    exif = Pillow.Exif()
    exif[0x0112] = 6
    image = read_image(save(tmp_path / "a.png", fork_mask(), exif=exif))
    assert np.array_equal(image.pixels > 0, np.rot90(fork_mask(), -1))


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif", "nii", "nii.gz", "nrrd", "mha", "dcm"])
def test_a_file_that_is_cut_short_is_refused(tmp_path, rng, suffix):
    path, pixels = tmp_path / f"a.{suffix}", rng.integers(0, 255, (8, 60, 70), np.uint8)
    if suffix in ("png", "jpg"):
        save(path, pixels[0])
    elif suffix == "tif":
        tifffile.imwrite(path, pixels, imagej=True, metadata={"axes": "ZYX"})
    elif suffix == "dcm":
        save_dicom(path, dicom(pixels[0]))
    else:
        sitk.WriteImage(sitk.GetImageFromArray(pixels), path)
    data = path.read_bytes()
    with pytest.raises(InputError, match=r"cut short|ends before"):
        read_image(data[: len(data) * 2 // 3], path.name)


@pytest.mark.filterwarnings("ignore:Image size")
def test_huge_images_are_refused_from_their_headers(tmp_path):
    png = bytearray(save(tmp_path / "a.png", fork_mask()).read_bytes())
    headers = {"a.nrrd": b"NRRD0004\ntype: uint8\ndimension: 3\nsizes: 9000 9000 9000\n"}
    headers["a.nrrd"] += b"encoding: raw\n\n..."
    for side in (13_000, 90_000):
        png[16:24] = struct.pack(">II", side, side)
        png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
        headers[f"{side}.png"] = bytes(png)
    dataset = dicom(np.zeros((4, 4), np.uint8), Rows=60_000, Columns=60_000)
    headers["a.dcm"] = save_dicom(tmp_path / "a.dcm", dataset).read_bytes()
    for name, data in headers.items():
        with pytest.raises(InputError, match=r"too large .* 150 million pixels"):
            read_image(data, name)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_every_orientation_is_turned_as_pillow_turns_it(tmp_path, rng, orientation, suffix):
    pixels, path = rng.integers(0, 255, (5, 7, 3), np.uint8), tmp_path / f"a.{suffix}"
    picture = Pillow.fromarray(pixels)
    picture.getexif()[0x0112] = orientation
    if suffix == "png":
        picture.save(path, exif=picture.getexif(), dpi=(100, 50))
    else:
        tags = [(0x0112, "H", 1, orientation)]
        tifffile.imwrite(path, pixels, extratags=tags, resolution=(100, 50))
    image = read_image(path)
    assert np.array_equal(image.pixels, ImageOps.exif_transpose(picture))
    assert image.grid.spacing[:2] == pytest.approx((1, 2) if orientation < 5 else (2, 1), 1e-3)


@pytest.mark.parametrize("suffix", ["png", "jpg", "bmp", "tif"])
def test_oblong_pixels_keep_their_shape(tmp_path, suffix):
    grid = read_image(save(tmp_path / f"a.{suffix}", fork_mask(), dpi=(72, 144))).grid
    assert (grid.spacing, grid.unit) == (pytest.approx((2, 1, 1), 1e-3), "px")
    with pytest.raises(InputError, match="not square"):
        TraceOptions(spacing=(0.5,)).calibrated(grid, 2)


def test_a_png_may_state_the_size_of_its_subject(tmp_path):
    png, body = save(tmp_path / "a.png", fork_mask()).read_bytes(), b"sCAL\x010.0002\x004e-4"
    chunk = struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))
    grid = read_image(png[:33] + chunk + png[33:]).grid
    assert (grid.spacing[:2], grid.unit) == (pytest.approx((0.2, 0.4)), "mm")


def test_colour_of_16_bits_keeps_its_lower_half():
    pixels = np.stack([fork_mask() * np.uint16(200)] * 3, axis=-1)
    assert np.array_equal(read_image(bytes(imagecodecs.png_encode(pixels))).pixels, pixels)


def test_nan_around_a_grey_image_is_padding_and_around_a_mask_background(tmp_path, rng):
    grey = rng.normal(100, 1, (80, 120)).astype(np.float32)
    grey[:, :30] = np.nan
    tifffile.imwrite(tmp_path / "a.tif", grey)
    image = read_image(tmp_path / "a.tif")
    assert np.array_equal(image.valid, ~np.isnan(grey))
    assert np.abs(image.pixels[:, :30] - 100).max() < 1
    tifffile.imwrite(tmp_path / "a.tif", np.where(fork_mask(), grey + 5, np.nan)[:, 30:])
    assert read_image(tmp_path / "a.tif").valid is None


@pytest.mark.parametrize("suffix", ["png", "tif", "nii.gz", "nrrd", "mha", "mhd", "nhdr", "dcm"])
def test_any_letters_may_stand_in_a_path(tmp_path, suffix):
    pixels, plain = fork_mask() * np.uint8(255), tmp_path / "plain"
    plain.mkdir()
    sitk.WriteImage(sitk.GetImageFromArray(pixels), plain / f"a.{suffix}")
    folder = plain.rename(tmp_path / "Müller 実験")
    path = (folder / f"a.{suffix}").rename(folder / f"Gefäß µ≥1.{suffix.upper()}")
    if suffix in ("mhd", "nhdr"):
        (folder / "a.raw").rename(folder / "Gefäß.raw")
        path.write_bytes(path.read_bytes().replace(b"a.raw", "Gefäß.raw".encode()))
    assert np.array_equal(read_image(path).pixels, pixels)


def test_a_gif_states_the_shape_of_its_pixels(tmp_path):
    path = tmp_path / "a.gif"
    Pillow.new("L", (9, 8)).save(path)
    data = path.read_bytes()
    path.write_bytes(data[:12] + bytes([2 * 64 - 15]) + data[13:])
    assert read_image(path).grid.spacing[:2] == (2, 1)
