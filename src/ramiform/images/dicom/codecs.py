"""The stored values of a DICOM file, with a plug-in that gives pydicom imagecodecs' JPEGs."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import uid
from pydicom.pixels.decoders.base import Decoder, get_decoder

from ramiform.errors import InputError
from ramiform.images.dicom.frames import n_frames
from ramiform.images.image import cut_short

SYNTAXES = (
    *uid.JPEGTransferSyntaxes,
    *uid.JPEGLSTransferSyntaxes,
    *uid.JPEG2000TransferSyntaxes,
)


def stored_planes(dataset: Any) -> Iterator[NDArray[Any]]:
    """Yield each frame as it is stored, but with colour as RGB."""
    syntax = dataset.file_meta.get("TransferSyntaxUID")
    if syntax is None:  # an old file without its preamble
        implicit, little = dataset.original_encoding
        explicit = uid.ExplicitVRLittleEndian if little else uid.ExplicitVRBigEndian
        syntax = uid.ImplicitVRLittleEndian if implicit else explicit
        dataset.file_meta.TransferSyntaxUID = syntax
    try:
        decoder = decoder_for(syntax)
    except NotImplementedError:
        raise InputError(
            "the DICOM file's compression is not supported", "export it uncompressed"
        ) from None
    if dataset.BitsAllocated == 1 and decoder.is_native:
        return _bit_planes(dataset)
    return (plane for plane, _ in decoder.iter_array(dataset))


def _bit_planes(dataset: Any) -> Iterator[NDArray[Any]]:
    """Unpack frames of single bits. pydicom fails on those that start in the middle of a byte."""
    data = np.frombuffer(dataset.PixelData, np.uint8)
    count, size = n_frames(dataset), dataset.Rows * dataset.Columns
    needed, padded = -(-count * size // 8), -(-size // 8) * count
    if len(data) < needed:
        raise cut_short()
    # Against the standard, some writers start each frame on a new byte.
    stride = 8 * padded // count if len(data) >= padded > needed + needed % 2 else size
    for start in range(0, count * stride, stride):
        bits = np.unpackbits(data[start // 8 : (start + size + 7) // 8], bitorder="little")
        yield bits[start % 8 :][:size].reshape(dataset.Rows, dataset.Columns)


@cache
def decoder_for(syntax: uid.UID) -> Decoder:
    """Return a decoder of our own, so that pydicom's shared ones stay as their user set them."""
    if syntax not in SYNTAXES:
        return get_decoder(syntax)
    decoder = Decoder(syntax)
    decoder.add_plugin("imagecodecs", (__name__, "decode_frame"))
    return decoder


def is_available(syntax: str) -> bool:
    return syntax in SYNTAXES


def decode_frame(data: bytes, runner: Any) -> bytearray:
    import imagecodecs

    syntax, colour = runner.transfer_syntax, runner.samples_per_pixel > 1
    # A buffer of the header's size makes the codec refuse a stream that claims to be larger.
    out: Any = bytearray(runner.rows * runner.columns * runner.samples_per_pixel * 4)
    if syntax in uid.JPEG2000TransferSyntaxes:
        frame = imagecodecs.jpeg2k_decode(data, out=out)
        if runner.photometric_interpretation in ("YBR_ICT", "YBR_RCT"):
            runner.set_option("photometric_interpretation", "RGB")
    elif syntax in uid.JPEGLSTransferSyntaxes:
        frame = imagecodecs.jpegls_decode(data, out=out)
    else:
        # The header, not the stream, says what the components are; pydicom converts them.
        space = "RGB" if colour else None
        frame = imagecodecs.jpeg8_decode(data, colorspace=space, outcolorspace=space, out=out)
        if runner.photometric_interpretation == "YBR_FULL_422":
            runner.set_option("photometric_interpretation", "YBR_FULL")
    if colour:
        runner.set_option("planar_configuration", 0)
    runner.set_option("bits_allocated", 8 * frame.itemsize)
    return bytearray(frame.tobytes())  # writable, as pydicom corrects signs in place
