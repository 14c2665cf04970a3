"""Small images of a known tree, saved in the ways that scanners and people save them."""

from functools import cache

import numpy as np
import pydicom
from PIL import Image, ImageDraw
from pydicom.dataset import Dataset, FileMetaDataset
from scipy import ndimage

from ramiform.simulate.growth import grow_tree
from ramiform.simulate.phantoms import render_mask, render_xray
from ramiform.tree.tree import Tree

ROOT = (10, 40)
SECRETS = {
    "PatientName": "Secretsen^Ada",
    "PatientID": "SECRET-4711",
    "InstitutionName": "Secret Clinic",
    "SeriesDescription": "Secret series",
    "PatientBirthDate": "19470311",
    "SeriesInstanceUID": "1.2.3.19470311.1",
}


def fork_mask(tips=3):
    """A 120 × 80 mask of a stem from ``ROOT`` with two or three tips."""
    picture = Image.new("1", (120, 80))
    lines = [(*ROOT, 50, 40), (50, 40, 105, 10), (50, 40, 78, 58), (78, 58, 110, 72)]
    for line in lines + [(78, 58, 108, 42)] * (tips - 2):
        ImageDraw.Draw(picture).line(line, fill=1, width=4)
    return np.array(picture).astype(np.uint8) > 0


def save(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels * np.uint8(255) if pixels.dtype == bool else pixels).save(
        path, **options
    )
    return path


def fork_volume(spacing=(1.0, 1.0, 1.0)):
    """A Y that is symmetric in no plane."""
    xyz = [(0, 0, 0), (20, 4, 6), (38, 20, 10), (36, -8, 24)]
    return render_mask(Tree([-1, 0, 1, 1], xyz, [2.6, 2.6, 2.2, 2.2]), spacing)


@cache
def xray(seed=0, size=256, **options):
    rng = np.random.default_rng(seed)
    return render_xray(grow_tree(rng, nodes=(14, 24)), rng, size=size, **options)


def dicom(pixels, **attributes):
    """A data set that is full of identifiers."""
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.SOPClassUID = pydicom.uid.SecondaryCaptureImageStorage
    dataset.set_pixel_data(pixels, "MONOCHROME2", 8 * pixels.itemsize)
    dataset.update({**SECRETS, **attributes})
    return dataset


def save_dicom(path, dataset):
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)
    return path


def save_series(folder, volume, spacing=(1, 1, 1), axes=None, origin=(0, 0, 0), **attributes):
    """Save slices without suffixes, under names and numbers that say nothing of their order."""
    axes = np.eye(3) if axes is None else axes
    paths = []
    for k, name in enumerate(np.random.default_rng(0).permutation(len(volume))):
        dataset = dicom(
            volume[k].astype(np.uint16),
            Modality="CT",
            InstanceNumber=int(name),
            SliceThickness=9,
            PixelSpacing=[spacing[1], spacing[0]],
            ImageOrientationPatient=np.round(axes[:2].ravel(), 8).tolist(),
            ImagePositionPatient=np.round(origin + k * spacing[2] * axes[2], 6).tolist(),
            **attributes,
        )
        paths.append(save_dicom(folder / f"IM{name:04d}", dataset))
    return paths


def glowing(rng, mask):
    return rng.poisson(ndimage.gaussian_filter(mask * 60.0, 0.6) + 10)


def dice(a, b):
    return 2 * (a & b).sum() / (a.sum() + b.sum())
