"""NIfTI-1 and NIfTI-2, with nibabel reading the header."""

from dataclasses import replace
from typing import Any, BinaryIO

import numpy as np
from nibabel import Nifti1Header, Nifti2Header
from numpy.typing import NDArray

from ramiform.content import GZIP
from ramiform.images import volumes
from ramiform.images.image import Image
from ramiform.images.volumes import RAS_TO_LPS, Geometry
from ramiform.tree.tree import Floats

HEADERS = {348: Nifti1Header, 540: Nifti2Header}  # by the length with which each starts
AXES = "XYZTCCC"  # the format fixes what each axis is
MILLIMETRES = {1: 1000.0, 2: 1.0, 3: 0.001}  # in a unit, by its code
SCANNER, TEMPLATES = 1, (3, 4, 5)  # codes of the frame into which a matrix leads
COLOUR_INTENTS = (2003, 2004)


def read_nifti(stream: BinaryIO) -> Image:
    """Read a .nii file, gzipped or not whatever its name says."""
    zipped = stream.read(2) == GZIP
    stream.seek(0)
    stream = volumes.inflated(stream) if zipped else stream
    header = _header(stream)
    dimensions = int(header["dim"][0])
    shape = [int(size) for size in header["dim"][dimensions:0:-1]]
    axes, dtype = AXES[:dimensions][::-1], header.get_data_dtype()
    volumes.check_shape(shape, axes, dtype)
    length = int(header["sizeof_hdr"])
    volumes.skip(stream, max(int(header["vox_offset"]) - length, 4))
    if dtype.names:  # RGB or RGBA
        pixels = volumes.read_binary(stream, [*shape, len(dtype.names)], np.dtype(np.uint8))
        axes += "S"
    else:
        pixels = _scaled(volumes.read_binary(stream, shape, dtype), header)
        if header["intent_code"] in COLOUR_INTENTS and dimensions == 5 and shape[0] in (3, 4):
            axes = "S" + axes[1:]
    geometry, notes = _geometry(header, dimensions)
    image = volumes.volume_image(pixels, axes, geometry, "NIfTI")
    return replace(image, notes=(*image.notes, *notes))


def _header(stream: BinaryIO) -> Any:
    start = stream.read(4)
    for order, sign in (("little", "<"), ("big", ">")):
        length = int.from_bytes(start, order)  # type: ignore[arg-type]
        if length in HEADERS:
            return HEADERS[length](start + stream.read(length - 4), sign, check=False)
    raise ValueError("no NIfTI header")


def _scaled(stored: NDArray[Any], header: Any) -> NDArray[Any]:
    slope, intercept = float(header["scl_slope"]), float(np.nan_to_num(header["scl_inter"]))
    if not np.isfinite(slope) or slope == 0 or (slope, intercept) == (1, 0):
        return stored
    values = stored.astype(np.float32, copy=False)
    values *= slope
    values += intercept
    return values


def _geometry(header: Any, dimensions: int) -> tuple[Geometry, list[str]]:
    sizes = np.abs(np.nan_to_num(header["pixdim"][1:4].astype(float)))
    if not sizes[2] and (dimensions < 3 or header["dim"][3] == 1):
        sizes[2] = sizes[0]  # a flat image need not have a thickness
    matrix, notes = _matrix(header, sizes)
    steps = np.diag(sizes) if matrix is None else matrix[:3, :3].T * RAS_TO_LPS
    origin = np.zeros(3) if matrix is None else matrix[:3, 3] * RAS_TO_LPS
    steps = steps[:dimensions]
    factor = MILLIMETRES.get(int(header["xyzt_units"]) & 7)
    if dimensions == 2 and factor == 1 and np.allclose(np.linalg.norm(steps, axis=1), 1):
        factor = None  # what a converted picture is given
    if factor is None:
        return Geometry(steps, origin, None, matrix is not None), notes
    return Geometry(steps * factor, origin * factor, "mm", matrix is not None), notes


def _matrix(header: Any, sizes: Floats) -> tuple[Floats | None, list[str]]:
    """Return the matrix from indices to RAS, if there is one, and notes on the choice."""
    qform = None
    if header["qform_code"] > 0 and sizes.all():
        header["pixdim"][:4] = [-1 if header["pixdim"][0] < 0 else 1, *sizes]
        # Rounding can leave the quaternion a little longer than 1.
        parts = ["quatern_b", "quatern_c", "quatern_d"]
        norm = max(float(np.linalg.norm([header[part] for part in parts])), 1)
        for part in parts:
            header[part] = header[part] / norm
        qform = header.get_qform()
    sform = header.get_sform()
    if header["sform_code"] <= 0 or not abs(np.linalg.det(sform[:3, :3])) > 0:
        return qform, []
    own = np.linalg.norm(sform[:3, :3], axis=0)
    if np.allclose(own, sizes, rtol=0.01, atol=0):
        return sform, []
    if header["sform_code"] in TEMPLATES and header["qform_code"] == SCANNER and qform is not None:
        return qform, ["its sform stretches it to a template, so the scanner's qform was used"]
    shown = " × ".join(f"{size:.4g}" for size in sizes)
    return sform, [f"its sform was used, with which its pixdim ({shown}) disagrees"]
