"""Read any supported image from a path or from bytes."""

from collections.abc import Sequence
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

from ramiform.errors import InputError
from ramiform.images.image import Image
from ramiform.images.kinds import HEAD_BYTES, image_kind, image_suffix
from ramiform.images.pictures import read_picture, read_tiff
from ramiform.images.volumes import read_volume

Content = Path | bytes
FORMAT_NAMES = "PNG, JPEG, TIFF, NIfTI, NRRD, MetaImage or DICOM"


def _opened(content: Content) -> BinaryIO:
    return BytesIO(content) if isinstance(content, bytes) else content.open("rb")


def _kind_of(content: Content, name: str) -> str | None:
    with _opened(content) as stream:
        return image_kind(name, stream.read(HEAD_BYTES))


def read_image(source: str | Content | Sequence[Content], name: str = "") -> Image:
    """Read a file, a file's bytes, or the files of one DICOM series.

    ``name`` gives bytes their suffix.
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
    return image


def _read(parts: list[Content], name: str, kind: str) -> Image:
    if kind == "dicom":
        from ramiform.images.dicom import read_dicom

        return read_dicom(parts)
    content = parts[0]
    if kind != "volume":
        with _opened(content) as stream:
            return read_tiff(stream) if kind == "tiff" else read_picture(stream)
    suffix = image_suffix(name)
    if isinstance(content, Path) and (name.endswith(suffix) or suffix in (".mhd", ".nhdr")):
        return read_volume(content, suffix)
    with TemporaryDirectory() as folder:  # ITK reads only files, and minds the suffix's case
        path = Path(folder, f"image{suffix}")
        path.write_bytes(content if isinstance(content, bytes) else content.read_bytes())
        return read_volume(path, suffix)
