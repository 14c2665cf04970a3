"""Read any supported image from a path or from bytes."""

from collections.abc import Sequence
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

from ramiform.errors import InputError
from ramiform.images.field import without_gaps
from ramiform.images.image import Image
from ramiform.images.kinds import HEAD_BYTES, image_kind, image_suffix

Content = Path | bytes
FORMAT_NAMES = "PNG, JPEG, TIFF, NIfTI, NRRD, MetaImage or DICOM"


def _opened(content: Content) -> BinaryIO:
    return BytesIO(content) if isinstance(content, bytes) else content.open("rb")


def _kind_of(content: Content, name: str) -> str | None:
    with _opened(content) as stream:
        return image_kind(name, stream.read(HEAD_BYTES))


def read_image(source: str | Content | Sequence[Content], name: str = "") -> Image:
    """Read a file, a file's bytes, or the files of one DICOM series.

    Parameters
    ----------
    source
        A path, the content of a file, or several of either for a series in any order.
    name
        The file's name, which tells the format of bytes that have no signature.

    Returns
    -------
    Image
        The pixels, with where they lie in space and notes on how they were read.

    Raises
    ------
    InputError
        If the file is missing, damaged, too large or not an image.
    """
    if isinstance(source, str):
        source = Path(source)
    parts = [source] if isinstance(source, Path | bytes) else list(source)
    name = parts[0].name if isinstance(parts[0], Path) else name
    try:
        kind = "dicom" if len(parts) > 1 else _kind_of(parts[0], name)
    except OSError as error:
        raise InputError(f"the file cannot be opened ({error.strerror})") from None
    if kind is None:
        raise InputError("this is not an image in a known format", f"save it as {FORMAT_NAMES}")
    try:
        image = _read(parts, name, kind)
    except (InputError, ImportError, MemoryError):
        raise
    except Exception:
        # Decoders raise all kinds of errors, and their text can quote the header.
        raise InputError(
            "the image cannot be decoded: it is damaged, cut short or not what its name says",
            "open it in a viewer and save it again",
        ) from None
    if image.pixels.dtype.kind not in "buif" or len(image.shape) not in (2, 3):
        raise InputError("the image is not a picture or a volume of real numbers")
    return without_gaps(image)


def _read(parts: list[Content], name: str, kind: str) -> Image:
    """Import only the decoder that is needed, since each takes a noticeable time."""
    if kind == "dicom":
        from ramiform.images.dicom import read_dicom

        return read_dicom(parts)
    folder = parts[0].parent if isinstance(parts[0], Path) else None
    with _opened(parts[0]) as stream:
        if kind == "picture":
            from ramiform.images.pictures import read_picture

            return read_picture(stream)
        if kind == "tiff":
            from ramiform.images.tiff import read_tiff

            return read_tiff(stream)
        is_nrrd = stream.read(4) == b"NRRD"
        stream.seek(0)
        if is_nrrd:
            from ramiform.images.nrrd import read_nrrd

            return read_nrrd(stream, folder)
        if image_suffix(name) in (".mha", ".mhd"):
            from ramiform.images.metaimage import read_metaimage

            return read_metaimage(stream, folder)
        from ramiform.images.nifti import read_nifti

        return read_nifti(stream)
