"""Pixels, spacing and frame from every image format."""

import struct
import zlib

import imagecodecs
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
import tifffile
from PIL import Image as Pillow
from pydicom import uid
from pydicom.dataset import Dataset
from scipy.spatial.transform import Rotation

from ramiform.errors import InputError
from ramiform.images.image import Grid
from ramiform.images.read import read_image
from ramiform.images.write import mask_bytes
from ramiform.tree.tree import Tree
from tests.pictures import dicom, fork_mask, save, save_dicom, save_series

OBLIQUE = Rotation.from_euler("xyz", [20, -35, 50], degrees=True).as_matrix()


@pytest.fixture
def volume(rng):
    return rng.integers(0, 4000, (6, 9, 12)).astype(np.uint16)


def position(grid, index):
    return grid.place(Tree([-1], [np.multiply(index, grid.spacing)])).xyz[0]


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


@pytest.mark.parametrize(
    ("options", "spacing", "unit"),
    [
        ({"imagej": True, "metadata": {"unit": "micron", "spacing": 3}}, (0.5, 0.25, 3), "um"),
        ({"imagej": True, "metadata": {"unit": "\\u00B5m"}}, (0.5, 0.25, 1), "um"),
        ({"imagej": True, "metadata": {"unit": "cm", "spacing": 2}}, (5, 2.5, 20), "mm"),
        (
            {"imagej": True, "metadata": {"unit": "um", "zunit": "nm", "spacing": 300}},
            (0.5, 0.25, 0.3),
            "um",
        ),
        ({"imagej": True, "metadata": {"unit": "?", "spacing": 2}}, (0.5, 0.25, 2), None),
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


@pytest.mark.parametrize("suffix", ["nii", "nii.gz", "nrrd", "nhdr", "mha", "mhd"])
def test_oblique_volumes_land_where_itk_puts_them(tmp_path, volume, suffix):
    written = sitk.GetImageFromArray(volume)
    written.SetSpacing((0.5, 0.7, 2.0))
    written.SetOrigin((10, -20, 30))
    written.SetDirection(OBLIQUE.ravel())
    sitk.WriteImage(written, tmp_path / f"a.{suffix}")
    image = read_image(tmp_path / f"a.{suffix}")
    assert np.array_equal(image.pixels, volume)
    expected = written.TransformIndexToPhysicalPoint((11, 3, 5))
    assert position(image.grid, (11, 3, 5)) == pytest.approx(expected, abs=1e-4)
    assert image.grid.to_pixels(np.array([expected]))[0] == pytest.approx((11, 3, 5), abs=1e-4)
    assert image.grid.unit == ("mm" if "nii" in suffix else None)

    saved = read_image(mask_bytes(volume > 2000, image.grid), "MASK.NRRD")
    assert np.array_equal(saved.pixels, volume > 2000)
    assert position(saved.grid, (11, 3, 5)) == pytest.approx(expected, abs=1e-4)
    assert saved.grid.unit == image.grid.unit


@pytest.mark.parametrize(
    ("code", "size", "unit"), [(3, 0.002, "mm"), (1, 2000, "mm"), (0, 2, None)]
)
def test_nifti_units(tmp_path, volume, code, size, unit):
    written = sitk.GetImageFromArray(volume)
    written.SetSpacing((2, 2, 2))
    sitk.WriteImage(written, tmp_path / "a.nii")
    data = bytearray((tmp_path / "a.nii").read_bytes())
    data[123] = code
    grid = read_image(bytes(data), "a.nii").grid
    assert (grid.spacing[0], grid.unit) == (pytest.approx(size), unit)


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


def test_a_header_cannot_point_outside_its_folder(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "other").write_bytes(bytes(100))
    path = tmp_path / "in/a.mhd"
    path.write_text(
        "NDims = 2\nDimSize = 9 9\nElementType = MET_UCHAR\nElementDataFile = ../other\n"
    )
    with pytest.raises(InputError, match="not a file beside it"):
        read_image(path)


@pytest.mark.parametrize(
    ("attributes", "spacing", "source"),
    [
        ({"PixelSpacing": [0.3, 0.25]}, (0.25, 0.3), "DICOM Pixel Spacing"),
        ({"PixelSpacing": [0.1, 0.1], "ImagerPixelSpacing": [0.2, 0.2]}, (0.1, 0.1), "calibrated"),
        ({"PixelSpacing": [0.2, 0.2], "ImagerPixelSpacing": [0.2, 0.2]}, (0.2, 0.2), "magnified"),
        ({"PixelSpacing": [0, 0], "ImagerPixelSpacing": [0.2, 0.1]}, (0.1, 0.2), "Imager"),
        ({"NominalScannedPixelSpacing": [0.05, 0.05]}, (0.05, 0.05), "Nominal Scanned"),
        ({"PixelSpacing": ""}, (1, 1), "in pixels"),
    ],
)
def test_dicom_spacing(tmp_path, volume, attributes, spacing, source):
    image = read_image(save_dicom(tmp_path / "IM1", dicom(volume[0], **attributes)))
    assert image.grid.spacing[:2] == spacing
    assert source in image.describe()


@pytest.mark.parametrize("extra", [{}, {"PresentationLUTShape": "INVERSE"}])
@pytest.mark.parametrize("dtype", [np.uint16, np.int16])
def test_monochrome1_is_inverted_once(tmp_path, extra, dtype):
    limits = np.iinfo(dtype)
    pixels = np.array([[limits.min, 5], [9, limits.max]], dtype)
    dataset = dicom(pixels, PhotometricInterpretation="MONOCHROME1", **extra)
    image = read_image(save_dicom(tmp_path / "a.dcm", dataset))
    assert image.pixels.ravel().argsort().tolist() == [3, 2, 1, 0]


@pytest.mark.parametrize(
    ("syntax", "encode"),
    [
        (
            uid.JPEGLosslessSV1,
            lambda a: imagecodecs.jpeg8_encode(a, lossless=True, bitspersample=16),
        ),
        (uid.JPEGLSLossless, imagecodecs.jpegls_encode),
        (uid.JPEG2000Lossless, lambda a: imagecodecs.jpeg2k_encode(a, codecformat="j2k")),
        (uid.RLELossless, None),
    ],
)
def test_compressed_dicom(tmp_path, volume, syntax, encode):
    dataset = dicom(volume[0])
    if encode is None:
        dataset.compress(syntax)
    else:
        dataset.PixelData = pydicom.encaps.encapsulate([bytes(encode(volume[0]))])
        dataset.file_meta.TransferSyntaxUID = syntax
    assert np.array_equal(read_image(save_dicom(tmp_path / "a.dcm", dataset)).pixels, volume[0])


def test_real_radiographs_match_another_decoder(shared):
    path = shared / "images/dicom/RG3_J2KR.dcm"
    assert np.array_equal(read_image(path).pixels, 1023 - pydicom.dcmread(path).pixel_array)


@pytest.mark.parametrize("tilt", [0, 0.3])
def test_a_series_is_ordered_and_placed_by_position(tmp_path, volume, tilt):
    axes = OBLIQUE.copy()
    axes[2] = np.cos(tilt) * axes[2] + np.sin(tilt) * axes[1]
    paths = save_series(tmp_path, volume, (0.5, 0.7, 2), axes, np.array([5, 6, 7]))
    image = read_image(sorted(paths))
    assert np.array_equal(image.pixels, volume)
    expected = np.add([5, 6, 7], np.array([11 * 0.5, 3 * 0.7, 5 * 2]) @ axes)
    assert position(image.grid, (11, 3, 5)) == pytest.approx(expected, abs=1e-4)
    with pytest.raises(InputError, match=r"unevenly spaced .* missing slices"):
        read_image(paths[:2] + paths[3:])
    with pytest.raises(InputError, match="several slices lie at one position"):
        read_image(paths + paths[:1])


def test_slices_with_their_own_scales_are_brought_to_one(tmp_path, volume):
    paths = save_series(tmp_path, volume)
    dataset = pydicom.dcmread(paths[1])
    dataset.RescaleSlope, dataset.RescaleIntercept = 2, -10
    dataset.save_as(paths[1])
    assert np.array_equal(read_image(paths).pixels[1], 2.0 * volume[1] - 10)


def test_a_segmentation_object_keeps_its_empty_slices(tmp_path):
    def group(**sequences):
        made = Dataset()
        for name, values in sequences.items():
            setattr(made, name, [Dataset()])
            made[name][0].update(values)
        return made

    shared = group(
        PixelMeasuresSequence={"PixelSpacing": [1, 1], "SpacingBetweenSlices": 2},
        PlaneOrientationSequence={"ImageOrientationPatient": [1, 0, 0, 0, 1, 0]},
    )
    frames = [
        group(
            PlanePositionSequence={"ImagePositionPatient": [0, 0, z]},
            SegmentIdentificationSequence={"ReferencedSegmentNumber": segment},
        )
        for z, segment in [(6, 1), (0, 1), (0, 2)]
    ]
    pixels = np.zeros((3, 4, 4), np.uint8)
    pixels[[0, 1, 2], 0, [0, 0, 1]] = 1
    dataset = dicom(
        pixels,
        Modality="SEG",
        SharedFunctionalGroupsSequence=[shared],
        PerFrameFunctionalGroupsSequence=frames,
    )
    image = read_image(save_dicom(tmp_path / "a.dcm", dataset))
    assert image.pixels[:, 0, :2].tolist() == [[1, 2], [0, 0], [0, 0], [1, 0]]
    assert image.grid.spacing == (1, 1, 2)


def test_a_cine_run_is_not_a_volume(tmp_path, volume):
    image = read_image(save_dicom(tmp_path / "a.dcm", dicom(volume, Modality="XA")))
    assert (image.layers, image.shape) == ("frame", (9, 12))
