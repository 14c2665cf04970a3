"""NIfTI, NRRD and MetaImage through SimpleITK, which gives positions in the LPS frame."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ramiform.errors import InputError
from ramiform.images.image import Grid, Image, check_size, known_unit

FORMATS = {
    **dict.fromkeys([".nii", ".nii.gz"], ("NIfTI", "NiftiImageIO")),
    **dict.fromkeys([".nrrd", ".nhdr"], ("NRRD", "NrrdImageIO")),
    **dict.fromkeys([".mha", ".mhd"], ("MetaImage", "MetaImageIO")),
}
HEADER_BYTES = 2**16
DATA_FILE = re.compile(rb"^(?:ElementDataFile *=|data ?file:) *(.+?)\s*$", re.M | re.I)
NRRD_UNIT = re.compile(rb'^(?:space )?units: *(?:"" *)?"([^"]+)"', re.M)


class _Pixels:
    """Lends an ITK image's memory to NumPy for as long as the array lives, saving a copy."""

    def __init__(self, image: Any, view: np.ndarray) -> None:
        self.image = image
        self.__array_interface__ = view.__array_interface__


def data_file(path: Path) -> Path | None:
    """Return the file in which a detached header (.mhd, .nhdr) keeps its pixels."""
    named = DATA_FILE.search(_header(path))
    if named is None or named[1].upper() == b"LOCAL":
        return None
    name = Path(named[1].decode(errors="replace"))
    if name.is_absolute() or ".." in name.parts or not (path.parent / name).is_file():
        raise InputError(
            f"the header keeps its pixels in {str(name)!r}, which is not a file beside it",
            "put the two together in a folder, or save the image as one .mha or .nrrd file",
        )
    return path.parent / name


def read_volume(path: Path, suffix: str) -> Image:
    """Read an image whose format is named by ``suffix``."""
    import SimpleITK as sitk

    name, backend = FORMATS[suffix]
    data_file(path)
    sitk.ProcessObject.SetGlobalWarningDisplay(False)
    reader = sitk.ImageFileReader()
    reader.SetImageIO(backend)
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    size, components = reader.GetSize(), reader.GetNumberOfComponents()
    item = sitk.Image([1, 1], reader.GetPixelID()).GetSizeOfPixelComponent()
    check_size(size[0], size[1], int(np.prod(size[2:], dtype=object)) * components, item)
    if name == "NIfTI":
        _check_whole(path, suffix, reader)
    image = reader.Execute()
    pixels = np.asarray(_Pixels(image, sitk.GetArrayViewFromImage(image)))

    layers: Any = None
    if components > 1:
        layers = "colour" if components in (3, 4) and item == 1 else "channel"
    if len(size) > 3:
        if layers:
            raise InputError("the image has both time points and channels", "save one of them")
        pixels, layers = np.moveaxis(pixels.reshape(-1, *size[2::-1]), 0, -1), "frame"
        if pixels.shape[-1] == 1:
            pixels, layers = pixels[..., 0], None
    if len(size) > 2 and size[2] == 1:
        pixels = pixels[0]
    return Image(pixels, name, _grid(reader, name, path), layers)


def _header(path: Path) -> bytes:
    with path.open("rb") as stream:
        return re.split(rb"\r?\n\r?\n(?<=\n)|\0", stream.read(HEADER_BYTES), maxsplit=1)[0]


def _check_whole(path: Path, suffix: str, reader: Any) -> None:
    """Refuse a NIfTI file that was cut short: ITK would fill the rest with zeros."""
    values = int(np.prod(reader.GetSize(), dtype=object))
    needed = int(float(reader.GetMetaData("vox_offset")))
    needed += values * int(reader.GetMetaData("bitpix")) // 8
    with path.open("rb") as stream:
        zipped = stream.read(2) == b"\x1f\x8b"
        stream.seek(-4, 2)
        if int.from_bytes(stream.read(4), "little") == needed % 2**32 and zipped:
            return  # gzip ends with the length of its content
        held = stream.tell()
    if zipped:
        import gzip

        with gzip.open(path) as unzipped:
            held = unzipped.seek(needed)
    if held < needed:
        raise InputError("the file ends before its last slice", "copy or export it again")


def _grid(reader: Any, name: str, path: Path) -> Grid:
    n = reader.GetDimension()
    unit, placed = None, n > 2
    if name == "NIfTI":
        # ITK has already turned metres and microns into millimetres.
        unit = "mm" if int(reader.GetMetaData("xyzt_units") or 0) & 7 else None
        placed &= any(reader.GetMetaData(f"{form}_code") != "0" for form in ("qform", "sform"))
        if n == 2 and reader.GetSpacing() == (1, 1):
            unit = None  # what a converted picture is given
    elif name == "NRRD" and (stated := NRRD_UNIT.search(_header(path))):
        unit = stated[1].decode(errors="replace")
    grid = Grid.stated(reader.GetSpacing()[:3], unit, f"the {name} header")
    if grid.unit == "px" or not placed:
        return grid
    axes = np.reshape(reader.GetDirection(), (n, n))[:3, :3].T
    origin = np.multiply(reader.GetOrigin()[:3], known_unit(unit)[1])
    return replace(grid, origin=tuple(origin.tolist()), axes=tuple(map(tuple, axes.tolist())))
