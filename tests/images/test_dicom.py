"""DICOM: spacing, stacks, runs, shutters and segmentations."""

import imagecodecs
import numpy as np
import pydicom
import pytest
from pydicom import uid
from pydicom.dataset import Dataset

from ramiform.errors import InputError
from ramiform.images.dicom import series_key
from ramiform.images.masks import find_mask
from ramiform.images.read import read_image
from tests.images.places import OBLIQUE, position
from tests.pictures import dicom, fork_mask, save_dicom, save_series

DISTANCES = {"DistanceSourceToDetector": 1000, "DistanceSourceToPatient": 800}
AXIAL = [1, 0, 0, 0, 1, 0]


@pytest.mark.parametrize(
    ("attributes", "spacing", "source"),
    [
        ({"PixelSpacing": [0.3, 0.25]}, (0.25, 0.3), "DICOM Pixel Spacing"),
        ({"PixelSpacing": [0.1, 0.1], "ImagerPixelSpacing": [0.2, 0.2]}, (0.1, 0.1), "calibrated"),
        ({"PixelSpacing": [0.2, 0.2], "ImagerPixelSpacing": [0.2, 0.2]}, (0.2, 0.2), "magnified"),
        ({"PixelSpacing": [0, 0], "ImagerPixelSpacing": [0.2, 0.1]}, (0.1, 0.2), "Imager"),
        ({"NominalScannedPixelSpacing": [0.05, 0.05]}, (0.05, 0.05), "Nominal Scanned"),
        (
            {"ImagerPixelSpacing": [1, 1], "EstimatedRadiographicMagnificationFactor": 2},
            (0.5, 0.5),
            "magnification of 2",
        ),
        (
            {"ImagerPixelSpacing": [1, 1], "PixelSpacing": [1, 1], **DISTANCES},
            (0.8, 0.8),
            "of 1.25",
        ),
        (
            {"ImagerPixelSpacing": [1, 1], "PixelSpacing": [0.9, 0.9], **DISTANCES},
            (0.9, 0.9),
            "calibrated",
        ),
        (
            {"ImagePlanePixelSpacing": [3, 3], "RTImageSID": 1500, "RadiationMachineSAD": 1000},
            (2, 2),
            "of 1.5",
        ),
        ({"PixelAspectRatio": [3, 2]}, (1, 1.5), "px, from DICOM Pixel Aspect Ratio"),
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


def item(**attributes):
    made = Dataset()
    made.update(attributes)
    return made


def enhanced(pixels, heights, segments=None, measures=None, **attributes):
    """A data set with a position, and perhaps a segment, for each frame."""
    shared = item(
        PixelMeasuresSequence=[item(PixelSpacing=[1, 1], **measures or {})],
        PlaneOrientationSequence=[item(ImageOrientationPatient=AXIAL)],
    )
    frames = [item(PlanePositionSequence=[item(ImagePositionPatient=[0, 0, z])]) for z in heights]
    for frame, number in zip(frames, segments or [], strict=False):
        frame.SegmentIdentificationSequence = [item(ReferencedSegmentNumber=number)]
    groups = {
        "SharedFunctionalGroupsSequence": [shared],
        "PerFrameFunctionalGroupsSequence": frames,
    }
    return dicom(pixels, Modality="SEG" if segments else "MR", **groups, **attributes)


@pytest.fixture
def read(tmp_path):
    return lambda dataset: read_image(save_dicom(tmp_path / "a.dcm", dataset))


@pytest.mark.parametrize(
    ("heights", "measures", "slices", "step"),
    [
        ([6, 0], {"SpacingBetweenSlices": 2}, [3, 0], 2),
        ([0, 2, 4, 8], {"SliceThickness": 1}, [0, 1, 2, 4], 2),
        ([0, 1.2, 2.4], {"SliceThickness": 1}, [0, 1, 2], 1.2),
        ([0, 2, 5], {"SliceThickness": 1}, [0, 2, 5], 1),
        ((0.625 * np.arange(200)).round(2).tolist(), {}, list(range(200)), 0.625),
    ],
)
def test_a_segmentation_keeps_its_empty_slices(read, heights, measures, slices, step):
    pixels = np.tile(np.eye(2, dtype=np.uint8), (len(heights), 1, 1))
    image = read(enhanced(pixels, heights, [1] * len(heights), measures))
    assert np.flatnonzero(image.pixels[:, 0, 0]).tolist() == sorted(slices)
    assert image.grid.spacing == pytest.approx((1, 1, step), 1e-3)


@pytest.mark.parametrize("whole_bytes", [False, True])
def test_overlapping_segments_of_single_bits_come_back_whole(read, rng, whole_bytes):
    masks = rng.random((3, 4, 5, 7)) < 0.6
    frames = masks.reshape(12, 35)
    dataset = enhanced(
        masks.reshape(12, 5, 7).view(np.uint8), [0, 1, 2, 3] * 3, [1] * 4 + [2] * 4 + [5] * 4
    )
    dataset.update({"BitsAllocated": 1, "BitsStored": 1, "HighBit": 0})
    dataset.PixelData = np.packbits(frames, 1 if whole_bytes else None, "little").tobytes()
    image = read(dataset)
    for label, mask in zip("125", masks, strict=True):
        assert np.array_equal(find_mask(image, [label]).mask, mask)
    assert np.array_equal(find_mask(image, ["all"]).mask, masks.any(axis=0))
    with pytest.raises(InputError, match=r"no label 6\. Choose among 1, 2, 5 with"):
        find_mask(image, ["6"])


def test_segments_of_a_radiograph_are_no_slices(read):
    dataset = enhanced(np.uint8([fork_mask(), fork_mask(2)]), [0, 0], [1, 2])
    for frame in dataset.PerFrameFunctionalGroupsSequence:
        del frame.PlanePositionSequence
    assert np.array_equal(find_mask(read(dataset), ["1"]).mask, fork_mask())


@pytest.mark.parametrize(
    "attributes",
    [
        {"Modality": "XA"},
        {"Modality": "XA", "ImagePositionPatient": [0, 0, 0], "ImageOrientationPatient": AXIAL},
        {"Modality": "OT", "CineRate": 15},
        {"Modality": "OT", "RecommendedDisplayFrameRate": 15},
        {"Modality": "NM", "FrameIncrementPointer": [0x00540010, 0x00540100], "SliceThickness": 2},
    ],
)
def test_a_run_is_not_a_volume(read, volume, attributes):
    image = read(dicom(volume, **attributes))
    assert image.layers == "frame"
    assert np.array_equal(image.pixels, np.moveaxis(volume, 0, -1))


@pytest.mark.parametrize(
    "attributes",
    [
        {"Modality": "MG", "SpacingBetweenSlices": 2},
        {"Modality": "OT", "SliceLocationVector": [5, 7, 9, 11, 13, 15]},
        {"Modality": "NM", "SliceVector": [1, 2, 3, 4, 5, 6], "SliceThickness": 2},
    ],
)
def test_frames_without_positions_may_declare_depth(read, volume, attributes):
    image = read(dicom(volume, PixelSpacing=[1, 1], **attributes))
    assert np.array_equal(image.pixels, volume)
    assert image.grid.spacing == (1, 1, 2)


def test_phases_of_a_series_are_frames(tmp_path, read, volume):
    late = save_series(tmp_path / "late", volume + 1, TriggerTime=400)
    early = save_series(tmp_path / "early", volume, TriggerTime=20)
    image = read_image(late + early)
    assert np.array_equal(image.pixels, np.stack([volume, volume + 1], axis=-1))
    assert read(enhanced(volume, [3] * 6)).pixels.shape == (9, 12, 6)


def test_rounded_orientations_keep_a_series_together(tmp_path, volume):
    def key(cosine):
        orientation = [cosine, np.sqrt(1 - cosine**2).round(7), 0, 0, 0, 1]
        return series_key(
            save_dicom(tmp_path / "a", dicom(volume[0], ImageOrientationPatient=orientation))
        )

    assert len({key(0.9949998), key(0.9950002)}) == 1
    assert key(0.995) != key(0.9)


def test_a_concatenation_is_one_volume(tmp_path, volume):
    paths = []
    for part in (1, 0):
        numbers = {"InConcatenationNumber": part + 1, "InConcatenationTotalNumber": 2}
        heights = range(3 * part, 3 * part + 3)
        dataset = enhanced(volume[heights], heights, ConcatenationUID="1.2.9", **numbers)
        paths.append(save_dicom(tmp_path / f"{part}.dcm", dataset))
    assert series_key(paths[0]) == series_key(paths[1]) is not None
    assert np.array_equal(read_image(paths).pixels, volume)
    with pytest.raises(InputError, match="split into 2 files"):
        read_image(paths[1])


ROW, COLUMN = np.ogrid[:60, :80]
BOX = (ROW >= 10) & (ROW < 50) & (COLUMN >= 20) & (COLUMN < 70)
DISC = np.hypot(ROW - 29, COLUMN - 39) <= 25


def edges(device, *values):
    names = ("UpperHorizontal", "LowerHorizontal", "LeftVertical", "RightVertical")
    return {f"{device}{name}Edge": value for name, value in zip(names, values, strict=True)}


def region(top, bottom, left, right, form=1, delta=0.02):
    return item(
        RegionSpatialFormat=form, PhysicalUnitsXDirection=3 if form == 1 else 4,
        PhysicalUnitsYDirection=3, PhysicalDeltaX=delta, PhysicalDeltaY=2 * delta,
        RegionLocationMinY0=top, RegionLocationMaxY1=bottom,
        RegionLocationMinX0=left, RegionLocationMaxX1=right,
    )  # fmt: skip


CIRCLE = {"CenterOfCircularShutter": [30, 40], "RadiusOfCircularShutter": 25}
REGIONS = [region(50, 59, 0, 79, form=2), region(0, 9, 0, 9, delta=1), region(10, 49, 20, 69)]


@pytest.mark.parametrize(
    ("attributes", "inside"),
    [
        ({"PixelPaddingValue": 9}, DISC),
        ({"PixelPaddingValue": 0, "PixelPaddingRangeLimit": 20}, DISC),
        ({"ShutterShape": "CIRCULAR", **CIRCLE}, DISC),
        (
            {
                "ShutterShape": ["CIRCULAR", "RECTANGULAR"],
                **CIRCLE,
                **edges("Shutter", 11, 50, 21, 70),
            },
            DISC & BOX,
        ),
        (
            {
                "ShutterShape": "POLYGONAL",
                "VerticesOfThePolygonalShutter": [11, 21, 11, 70, 50, 70, 50, 21],
            },
            BOX,
        ),
        ({"CollimatorShape": "RECTANGULAR", **edges("Collimator", 10, 51, 20, 71)}, BOX),
        ({"SequenceOfUltrasoundRegions": REGIONS}, BOX),
    ],
)
def test_what_lies_outside_the_field_leaves_no_edge(read, rng, attributes, inside):
    pixels = np.where(inside, rng.integers(990, 1010, inside.shape), 9).astype(np.uint16)
    image = read(dicom(pixels, **attributes))
    assert np.array_equal(image.valid, inside)
    assert np.array_equal(image.pixels[inside], pixels[inside])
    assert 990 <= image.pixels.min() <= image.pixels.max() < 1010


def test_a_collimator_that_casts_no_shadow_is_ignored(read, rng):
    pixels = rng.integers(0, 255, BOX.shape, np.uint8)
    stated = {"CollimatorShape": "RECTANGULAR", **edges("Collimator", 10, 51, -18, 18)}
    assert read(dicom(pixels, **stated)).valid is None


def test_an_ultrasound_region_gives_the_spacing(read):
    grid = read(dicom(BOX * np.uint8(9), Modality="US", SequenceOfUltrasoundRegions=REGIONS)).grid
    assert (grid.spacing[:2], grid.unit) == (pytest.approx((0.2, 0.4)), "mm")


@pytest.mark.parametrize("background", [0, 9])
def test_a_mask_is_found_whether_padding_is_its_background_or_surrounds_it(read, background):
    pixels = np.pad(np.where(fork_mask(), 1, background), 10).astype(np.uint16)
    image = read(dicom(pixels, PixelPaddingValue=0))
    assert np.array_equal(find_mask(image).mask, np.pad(fork_mask(), 10))
