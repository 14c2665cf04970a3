"""What NIfTI, NRRD and MetaImage share: a header, then plain or compressed values."""

import io
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from ramiform.content import GZIP, MEGABYTE
from ramiform.errors import InputError
from ramiform.images.axes import arrange
from ramiform.images.image import Grid, Image, check_size, cut_short, known_unit
from ramiform.tree.tree import Floats

MAX_HEADER_BYTES = 16 * MEGABYTE
MAX_TEXT_PER_VALUE = 64  # bytes
DATA_FILE = re.compile(rb"^(?:ElementDataFile *=|data ?file:(?!=)) *(.+?)\s*$", re.M | re.I)
RAS_TO_LPS = np.array([-1.0, -1.0, 1.0])


@dataclass(frozen=True)
class Geometry:
    """Where a header puts its voxels.

    steps: (2 or 3, 3), the move to the next column, row and slice.
    unit: as the header spells it, or None.
    placed: the steps and the origin are in the patient's LPS frame.
    """

    steps: Floats
    origin: Floats
    unit: str | None
    placed: bool


def check_shape(shape: Sequence[int], axes: str, dtype: np.dtype[Any]) -> None:
    """Refuse a shape that is too large, before any memory is taken for it."""
    plane = [size for size, axis in zip(shape, axes, strict=True) if axis in "YX"]
    if len(plane) != 2 or min(shape) < 1:
        raise InputError("the image does not have two or three axes of space")
    check_size(plane[1], plane[0], math.prod(shape) // math.prod(plane), dtype.itemsize)


def volume_image(pixels: NDArray[Any], axes: str, geometry: Geometry, format: str) -> Image:
    """Return the image of an array whose axes are named as for :func:`arrange`."""
    pixels, layers, notes = arrange(pixels, axes)
    if pixels.ndim - bool(layers) == 3 and 1 in pixels.shape[1:3]:
        # One coronal or sagittal slice is as flat as an axial one.
        thin = pixels.shape.index(1)
        order = [axis for axis in range(3) if axis != 2 - thin] + [2 - thin]
        pixels, geometry = pixels.squeeze(thin), replace(geometry, steps=geometry.steps[order])
    return Image(pixels, format, _grid(geometry, f"the {format} header"), layers, notes)


def _grid(geometry: Geometry, source: str) -> Grid:
    spacing = np.linalg.norm(geometry.steps, axis=1)
    if not (np.isfinite(spacing).all() and spacing.all()):
        return Grid()
    axes = geometry.steps / spacing[:, None]
    spacing[np.isclose(spacing, 1, rtol=1e-6, atol=0)] = 1  # rounding in a turned matrix
    stated = Grid.stated(spacing.tolist(), geometry.unit, source)
    if stated.unit == "px" and stated.source:
        return stated
    grid = stated if stated.source else Grid(unit=None, source=source)
    if geometry.placed and len(axes) == 3:
        if abs(np.linalg.det(axes)) < 1e-3:
            raise InputError("the header's three axes lie in one plane", "export the image again")
        origin = np.nan_to_num(geometry.origin) * known_unit(geometry.unit)[1]
        grid = replace(grid, origin=tuple(origin.tolist()), axes=tuple(map(tuple, axes.tolist())))
    upright = np.allclose(np.abs(axes), np.eye(3)[: len(axes)])
    if not stated.source and (grid.axes is None or (upright and not any(grid.origin))):
        return Grid(face_value=grid)  # what a bare array is given when it is saved
    return grid


class Inflated(io.RawIOBase):
    """The content of zlib or gzip data, unpacked only as far as it is read."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        self._packed = stream.read(MEGABYTE)
        self._unpacker = self._new_unpacker()

    def _new_unpacker(self) -> Any:
        from isal import isal_zlib  # three times as fast as the standard library's

        return isal_zlib.decompressobj(31 if self._packed.startswith(GZIP) else 15)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while True:
            if self._unpacker.eof:  # a gzip file may be several, end to end
                self._packed = self._unpacker.unused_data + self._stream.read(MEGABYTE)
                if not self._packed.startswith(GZIP):
                    return 0
                self._unpacker = self._new_unpacker()
            packed = self._packed or self._stream.read(MEGABYTE)
            data = self._unpacker.decompress(packed, min(len(buffer), MEGABYTE))
            self._packed = self._unpacker.unconsumed_tail
            if data or not packed:
                buffer[: len(data)] = data
                return len(data)


def inflated(stream: BinaryIO) -> BinaryIO:
    return io.BufferedReader(Inflated(stream))


def skip(stream: BinaryIO, size: int) -> None:
    """Pass over bytes of a stream that may be unable to seek."""
    while size > 0 and (part := stream.read(min(size, MEGABYTE))):
        size -= len(part)


def seek_last(stream: BinaryIO, shape: Sequence[int], dtype: np.dtype[Any]) -> None:
    """Go to values that end with the file, after a header of unknown length."""
    start, size = stream.tell(), math.prod(shape) * dtype.itemsize
    stream.seek(max(stream.seek(0, io.SEEK_END) - size, start))


def read_binary(stream: Any, shape: Sequence[int], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Return the next values of a stream in this computer's byte order, without a second copy."""
    values = np.empty(shape, dtype)
    space, filled = values.reshape(-1).view(np.uint8).data, 0
    while filled < len(space):
        count = stream.readinto(space[filled : filled + 16 * MEGABYTE])
        if not count:
            raise cut_short()
        filled += count
    stream.read(1)  # makes a compressed stream compare its checksum
    return values if dtype.isnative else values.byteswap(inplace=True).view(dtype.newbyteorder())


def read_text(stream: BinaryIO, shape: Sequence[int], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Return values that are written as numbers with blanks or commas between them."""
    count = math.prod(shape)
    words = stream.read(count * MAX_TEXT_PER_VALUE).replace(b",", b" ").split()[:count]
    if len(words) < count:
        raise cut_short()
    return np.array(words, float).astype(dtype.newbyteorder("=")).reshape(shape)


def header_lines(stream: BinaryIO) -> Any:
    """Yield the lines of a text header, leaving the stream just after the last one taken."""
    while stream.tell() < MAX_HEADER_BYTES and (line := stream.readline(MAX_HEADER_BYTES)):
        yield line.rstrip(b"\r\n")


def decoded(line: bytes) -> str:
    """Return a header's line as text. Older writers on Windows use its Western code page."""
    try:
        return line.decode()
    except UnicodeDecodeError:
        return line.decode("cp1252", errors="replace")


def file_beside(folder: Path | None, name: str) -> Path:
    """Return the file in which a detached header keeps its pixels. It may not lie elsewhere."""
    if name.upper().split()[:1] == ["LIST"] or re.search(r"%\d*d\S* +-?\d", name):
        raise InputError(
            "the header spreads its pixels over several files", "save it as one .mha or .nrrd file"
        )
    relative = Path(name.replace("\\", "/"))
    inside = not relative.anchor and ".." not in relative.parts
    if folder is None or not inside or not (folder / relative).is_file():
        raise InputError(
            f"the header keeps its pixels in {name!r}, which is not a file beside it",
            "put the two together in a folder, or save the image as one .mha or .nrrd file",
        )
    return folder / relative


def data_file(path: Path) -> Path | None:
    """Return the file in which a detached header (.mhd, .nhdr) keeps its pixels."""
    with path.open("rb") as stream:
        for line in header_lines(stream):
            if named := DATA_FILE.match(line.strip()):
                name = decoded(named[1])
                return None if name.upper() == "LOCAL" else file_beside(path.parent, name)
    return None
