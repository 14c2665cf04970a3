"""NIfTI, NRRD and MetaImage, with ITK and nibabel as the writers."""

import bz2
import gzip
import zlib

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk

from ramiform.errors import InputError
from ramiform.images.read import read_image
from ramiform.images.write import mask_bytes
from ramiform.workflows.trace.options import TraceOptions
from tests.images.places import OBLIQUE, position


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


def test_a_header_cannot_point_outside_its_folder(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "other").write_bytes(bytes(100))
    path = tmp_path / "in/a.mhd"
    path.write_text(
        "NDims = 2\nDimSize = 9 9\nElementType = MET_UCHAR\nElementDataFile = ../other\n"
    )
    with pytest.raises(InputError, match="not a file beside it"):
        read_image(path)


def nifti(pixels, matrix, kind=nibabel.Nifti1Image, unit="mm", **fields):
    """The bytes of a file whose array is given slowest axis first."""
    image = kind(pixels.T, matrix)
    image.header.set_xyzt_units(unit)
    data = image.to_bytes()
    header = type(image.header)(data[: image.header.sizeof_hdr])
    for name, value in fields.items():
        header[name] = value
    return header.binaryblock + data[header.sizeof_hdr :]


@pytest.mark.parametrize("kind", [nibabel.Nifti1Image, nibabel.Nifti2Image])
@pytest.mark.parametrize(
    "linear", [np.eye(3) / 2, OBLIQUE.round(3), [[1, 0, 0], [0, 1, 0.2], [0, 0, 1]]]
)
def test_the_sform_places_the_voxels(volume, kind, linear):
    matrix = nibabel.affines.from_matvec(np.array(linear), [4, 5, 6])
    image = read_image(nifti(volume, matrix, kind, pixdim=1), "a.nii")
    assert np.array_equal(image.pixels, volume)
    expected = nibabel.affines.apply_affine(matrix, [11, 3, 5]) * [-1, -1, 1]
    assert position(image.grid, (11, 3, 5)) == pytest.approx(expected, abs=1e-4)


def test_the_scanners_size_outranks_that_of_a_template(volume):
    data = nifti(volume, np.diag([2, 2, 2, 1]), pixdim=1, qform_code=1, sform_code=4)
    assert read_image(data, "a.nii").grid.spacing == (1, 1, 1)


def test_nifti_values(volume):
    scaled = read_image(nifti(volume, np.eye(4), scl_slope=-2, scl_inter=7), "a.nii")
    assert np.array_equal(scaled.pixels, 7 - 2.0 * volume)
    big = nibabel.Nifti1Image(volume.T, np.eye(4), nibabel.Nifti1Header(endianness=">"))
    big.header.extensions.append(nibabel.nifti1.Nifti1Extension("comment", b"a remark"))
    data = big.to_bytes()
    in_two_parts = gzip.compress(data[:500]) + gzip.compress(data[500:])
    for content in (data, in_two_parts):
        assert np.array_equal(read_image(content, "a.nii").pixels, volume)


def test_a_wrong_checksum_is_noticed(volume):
    data = bytearray(gzip.compress(nifti(volume, np.eye(4)), 0))
    data[-100] ^= 1
    with pytest.raises(InputError, match="damaged"):
        read_image(bytes(data), "a.nii.gz")


@pytest.mark.parametrize(
    ("shape", "layers"), [((6, 1, 9, 12), "frame"), ((3, 1, 1, 9, 12), "channel")]
)
def test_nifti_time_and_vectors_are_no_depth(shape, layers):
    image = read_image(nifti(np.zeros(shape, np.uint8), np.eye(4)), "a.nii")
    assert (image.shape, image.layers) == ((9, 12), layers)


def test_one_coronal_slice_is_flat(volume):
    image = read_image(nifti(volume[:, :1], np.diag([0.5, 9, 2, 1])), "a.nii")
    assert (image.shape, image.grid.spacing[:2]) == ((6, 12), (0.5, 2))
    assert position(image.grid, (11, 5, 0)) == pytest.approx([-5.5, 0, 10])


@pytest.mark.parametrize("origin", [0, 100])
def test_voxels_of_1_are_millimetres_once_the_user_says_so(volume, origin):
    matrix = nibabel.affines.from_matvec(np.eye(3), [origin] * 3)
    grid = read_image(nifti(volume, matrix, unit="unknown"), "a.nii").grid
    assert grid.unit == (None if origin else "px")
    told = TraceOptions(unit="mm").calibrated(grid, 3)
    assert (told.unit, told.frame) == ("mm", "LPS")
    assert position(told, (1, 2, 3)).tolist() == [-1 - origin, -2 - origin, 3 + origin]


def nrrd(pixels, *lines, encoding="raw", data=None, type="unsigned short int"):
    sizes = " ".join(map(str, pixels.shape[::-1]))
    head = ["NRRD0005", f"type: {type}", f"dimension: {pixels.ndim}", f"sizes: {sizes}"]
    head += [f"encoding: {encoding}", "# a: remark", "spacings:=free text", *lines, "", ""]
    return read_image("\r\n".join(head).encode() + (data or pixels.tobytes()), "a.nrrd")


def test_nrrd_encodings(volume):
    raw = volume.tobytes()
    for encoding, data, *lines in [
        ("bzip2", bz2.compress(raw)),
        ("gz", b"line\n" + gzip.compress(b"abc" + raw) + b"\n", "line skip: 1", "byteskip: 3"),
        ("raw", b"any header" + raw, "byte skip: -1"),
        ("raw", volume.byteswap().tobytes(), "endian: big"),
        ("hex", raw.hex("\n", 35).encode()),
        ("ascii", " ".join(map(str, volume.ravel())).encode()),
    ]:
        assert np.array_equal(nrrd(volume, *lines, encoding=encoding, data=data).pixels, volume)


@pytest.mark.parametrize(
    ("name", "dtype"),
    [("signed char", "i1"), ("uchar", "u1"), ("short int", "i2"), ("uint", "u4"), ("int", "i4"),
     ("unsigned long long int", "u8"), ("longlong", "i8"), ("uint16_t", "u2"), ("double", "f8")],
)  # fmt: skip
def test_nrrd_types(volume, name, dtype):
    assert nrrd(volume.astype(dtype), type=name).pixels.dtype == dtype


@pytest.mark.parametrize(
    ("lines", "corner"),
    [
        (["spacings: 500 0.25 2", 'units: "nm" "um" "mm"'], (0.5, 0.25, 2000)),
        (
            [
                "axis mins: 0 0 0",
                "axis maxs: 6 4 12",
                "centers: cell node cell",
                'units: "um" "um" "um"',
            ],
            (0.5, 0.5, 2),
        ),
        (
            [
                "space: RAS",
                "space directions: (2,0,0) (0,0,3) (0,4,0)",
                'space units: "um" "um" "nm"',
            ],
            (-2, -4, 0.003),
        ),
        (
            [
                "space: left-anterior-superior",
                "space directions: (2,0,0) (0,3,0) (0, 0, 4)",
                "space origin: (1,1,1)",
                'space units: "microns" "microns" "microns"',
            ],
            (3, -4, 5),
        ),
    ],
)
def test_each_nrrd_axis_has_its_own_unit(volume, lines, corner):
    grid = nrrd(volume, *lines).grid
    assert (position(grid, (1, 1, 1)), grid.unit) == (pytest.approx(corner), "um")


@pytest.mark.parametrize(
    ("line", "shape", "layers"),
    [
        ("kinds: domain domain time", (9, 12), "frame"),
        ('units: "mm" "mm" "s"', (9, 12), "frame"),
        ("kinds: space list space", (6, 12), "channel"),
        ("space directions: none (1,0) (0,1)", (6, 9), "channel"),
    ],
)
def test_nrrd_axes_that_are_not_space(volume, line, shape, layers):
    image = nrrd(volume, line)
    assert (image.shape, image.layers) == (shape, layers)


@pytest.mark.parametrize("count", [2, 3, 4])
def test_layers_of_a_segmentation_are_no_colours(rng, count):
    layers = rng.integers(0, 2, (6, 9, 12, count), np.uint8)
    image = nrrd(layers, "kinds: list domain domain domain", type="uint8")
    assert image.layers == "channel"
    assert np.array_equal(image.pixels, layers)


def test_metaimage_fields(tmp_path, volume):
    def mha(data, *lines):
        head = ["NDims = 3", "DimSize = 12 9 6", "ElementType = MET_USHORT", *lines]
        return read_image("\n".join([*head, "ElementDataFile = LOCAL\n"]).encode() + data, "a.mha")

    for data, line in [
        (zlib.compress(volume.tobytes()), "CompressedData = True"),
        (volume.byteswap().tobytes(), "ElementByteOrderMSB = True"),
        (b"any header" + volume.tobytes(), "HeaderSize = -1"),
        (" ".join(map(str, volume.ravel())).encode(), "BinaryData = False"),
    ]:
        assert np.array_equal(mha(data, line).pixels, volume)
    grid = mha(
        volume.tobytes(), "ElementSize = 1 2 3", "Position = 1 1 1", "DistanceUnits = cm"
    ).grid
    assert (position(grid, (1, 1, 1)).tolist(), grid.unit) == ([20, 30, 40], "mm")


def test_a_metaimage_sequence_has_frames_and_no_depth(tmp_path):
    frames = np.arange(120, dtype=np.uint8).reshape(4, 5, 6)
    header = (
        b"NDims = 3\nDimSize = 6 5 4\nKinds = domain domain list\nElementSpacing = 0.5 0.25 1\n"
        b"ElementType = MET_UCHAR\nElementDataFile = LOCAL\n"
    )
    (tmp_path / "a.mha").write_bytes(header + frames.tobytes())
    image = read_image(tmp_path / "a.mha")
    assert (image.layers, image.grid.spacing[:2]) == ("frame", (0.5, 0.25))
    assert np.array_equal(image.pixels, np.moveaxis(frames, 0, -1))
