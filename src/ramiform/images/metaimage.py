"""MetaImage: one .mha file, or a .mhd header beside its pixels."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from ramiform.images import volumes
from ramiform.images.image import Image
from ramiform.images.volumes import Geometry
from ramiform.tree.tree import Floats

Fields = dict[str, str]  # by name, in lower case

AXES = "XYZTCCCCCC"
TYPES = {
    "CHAR": "i1", "UCHAR": "u1", "SHORT": "i2", "USHORT": "u2", "INT": "i4", "UINT": "u4",
    "LONG": "i4", "ULONG": "u4", "LONG_LONG": "i8", "ULONG_LONG": "u8",
    "FLOAT": "f4", "DOUBLE": "f8",
}  # fmt: skip


def read_metaimage(stream: BinaryIO, folder: Path | None = None) -> Image:
    """Read a .mha file, or a .mhd header whose pixels lie in ``folder``."""
    fields = _fields(stream)
    dimensions, channels = int(fields["ndims"]), int(fields.get("elementnumberofchannels", 1))
    sizes = [int(size) for size in fields["dimsize"].split()[:dimensions]]
    declared = _axes(fields, dimensions)
    spatial = sum(axis in "XYZ" for axis in declared)
    shape, axes = [*sizes[::-1], channels], declared[::-1] + "C"
    big = _is_set(fields, "binarydatabyteordermsb") or _is_set(fields, "elementbyteordermsb")
    name = fields["elementtype"].upper().removeprefix("MET_").removesuffix("_ARRAY")
    dtype = np.dtype((">" if big else "<") + TYPES[name])
    volumes.check_shape(shape, axes, dtype)
    with ExitStack() as files:
        if (held_in := fields["elementdatafile"]).upper() != "LOCAL":
            stream = files.enter_context(volumes.file_beside(folder, held_in).open("rb"))
        pixels = _values(stream, fields, shape, dtype)
    # The format cannot declare colour. Layers of masks are volumes, or hold only 0 and 1.
    if channels in (3, 4) and name == "UCHAR" and spatial == 2 and pixels.max() > 1:
        axes = declared[::-1] + "S"
    return volumes.volume_image(pixels, axes, _geometry(fields, dimensions, spatial), "MetaImage")


def _axes(fields: Fields, dimensions: int) -> str:
    """Return the axes, fastest first. A recorded sequence declares that its third is no depth."""
    if dimensions == 3 and fields.get("kinds", "").lower().split()[2:] in (["list"], ["time"]):
        return "XYT"
    return AXES[:dimensions]


def _fields(stream: BinaryIO) -> Fields:
    fields = {}
    for line in volumes.header_lines(stream):
        name, _, value = volumes.decoded(line).lstrip("\ufeff").partition("=")
        fields[name.strip().lower()] = value.strip()
        if "elementdatafile" in fields:  # always the last
            break
    return fields


def _is_set(fields: Fields, name: str, default: str = "false") -> bool:
    return fields.get(name, default)[:1] in ("T", "t", "1")


def _values(
    stream: BinaryIO, fields: Fields, shape: list[int], dtype: np.dtype[Any]
) -> NDArray[Any]:
    skipped, packed = int(fields.get("headersize", 0)), _is_set(fields, "compresseddata")
    if skipped > 0:
        stream.seek(skipped)
    elif skipped == -1 and not packed:
        volumes.seek_last(stream, shape, dtype)
    if not _is_set(fields, "binarydata", "true"):
        return volumes.read_text(stream, shape, dtype)
    return volumes.read_binary(volumes.inflated(stream) if packed else stream, shape, dtype)


def _geometry(fields: Fields, dimensions: int, spatial: int) -> Geometry:
    def numbers(default: Floats, *names: str) -> Floats:
        """Return the values under the first of a field's names that is there."""
        words = next((fields[name].split() for name in names if name in fields), None)
        if words is None:
            return default
        return np.array(words[: default.size], float).reshape(default.shape)

    spacing = numbers(np.ones(dimensions), "elementspacing", "elementsize")
    turn = numbers(np.eye(dimensions), "transformmatrix", "rotation", "orientation")
    origin = numbers(np.zeros(dimensions), "offset", "position", "origin")
    steps = np.zeros((spatial, 3))
    steps[:, :spatial] = (turn * spacing[:, None])[:spatial, :spatial]
    return Geometry(steps, np.r_[origin, 0.0][:3], fields.get("distanceunits"), placed=True)
