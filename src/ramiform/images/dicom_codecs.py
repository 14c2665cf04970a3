"""A pydicom decoder plug-in for JPEG, JPEG-LS and JPEG 2000, built on imagecodecs."""

from functools import cache
from typing import Any

from pydicom import uid
from pydicom.pixels.decoders.base import Decoder, get_decoder

SYNTAXES = (
    *uid.JPEGTransferSyntaxes,
    *uid.JPEGLSTransferSyntaxes,
    *uid.JPEG2000TransferSyntaxes,
)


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
