"""From a file to its bytes, text or XML, within stated limits."""

import io
import os
import stat
from pathlib import Path
from typing import IO, TYPE_CHECKING

from ramiform.errors import InputError

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

MEGABYTE = 1 << 20
MAX_BYTES = 512 * MEGABYTE  # one tree file, unpacked: about ten million SWC points
MAX_TEXT_BYTES = 128 * MEGABYTE  # formats that are parsed into Python objects
MAX_INFLATION = 200  # tracings shrink 3 to 30 times
FREE_INFLATION = 16 * MEGABYTE  # below this size any ratio is harmless
MAX_XML_DEPTH = 2_000
GZIP = b"\x1f\x8b"


def too_large(limit: int) -> InputError:
    return InputError(
        f"it is larger than the limit of {limit // MEGABYTE:,} MB", "split it or resample it"
    )


def unreadable(error: OSError | ValueError) -> InputError:
    """Return the refusal for a file that the system would not open."""
    if isinstance(error, FileNotFoundError | NotADirectoryError):
        return InputError("there is no such file", "check its name and folder")
    reason = getattr(error, "strerror", None) or error
    return InputError(f"it cannot be opened ({reason})", "check its name and its permissions")


def read_bytes(path: Path, limit: int = MAX_BYTES) -> bytes:
    """Return the bytes of an ordinary file."""
    try:
        # Without O_NONBLOCK, opening a named pipe would wait for ever.
        file = os.open(
            path, os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)
        )
        try:
            status = os.fstat(file)
            if stat.S_ISREG(status.st_mode) and status.st_size <= limit:
                data = os.read(file, status.st_size)
                while len(data) < status.st_size and (more := os.read(file, status.st_size)):
                    data += more
                return data
        finally:
            os.close(file)
    except (OSError, ValueError) as error:
        raise unreadable(error) from None
    if not stat.S_ISREG(status.st_mode):
        raise InputError("it is a folder or a device, not a file", "name a file")
    raise too_large(limit)


def inflation_limit(packed_size: int, limit: int = MAX_BYTES) -> int:
    """Return the most bytes that compressed data of this size may unpack to."""
    return min(max(MAX_INFLATION * packed_size, FREE_INFLATION), limit)


def read_inflated(stream: IO[bytes] | io.BufferedIOBase, packed_size: int) -> bytes:
    """Return a compressed stream's bytes, stopping as soon as they pass the limits."""
    limit = inflation_limit(packed_size)
    parts, size = [], 0
    while part := stream.read(MEGABYTE):
        parts.append(part)
        size += len(part)
        if size > limit:
            raise overinflated(limit)
    return b"".join(parts)


def overinflated(limit: int) -> InputError:
    return InputError(
        f"it unpacks to more than {limit // MEGABYTE:,} MB, the limit for a file of its size",
        "unpack it yourself if you trust it",
    )


def gunzipped(data: bytes) -> bytes:
    """Return the data, unpacked if it is gzipped."""
    if not data.startswith(GZIP):
        return data
    from isal import igzip, isal_zlib  # three times as fast as the standard library's

    try:
        return read_inflated(igzip.GzipFile(fileobj=io.BytesIO(data)), len(data))
    except (OSError, EOFError, isal_zlib.error):  # type: ignore[misc]  # its stub is wrong
        raise InputError("its gzip data is damaged or cut off", "copy it again") from None


def printable(name: str) -> str:
    """Return a file's name with any bytes that are not text written out, as in "caf\\xe9"."""
    return name if name.isascii() else os.fsencode(name).decode(errors="backslashreplace")


def as_text(data: bytes) -> str:
    """Return the text of UTF-8, UTF-16 or Western Windows bytes, with plain line ends."""
    from charset_normalizer import from_bytes

    if len(data) > MAX_TEXT_BYTES:
        raise too_large(MAX_TEXT_BYTES)
    codecs = ["ascii", "utf_8", "utf_16", "cp1252"]  # best first, however odd the text looks
    matches = from_bytes(data, threshold=100, cp_isolation=codecs, preemptive_behaviour=False)
    match = min(matches, key=lambda match: codecs.index(match.encoding), default=None)
    if match is None or "\0" in (text := str(match)):
        raise InputError("it is not text in a usual encoding", "save it as UTF-8 text")
    return text.lstrip("\ufeff").rstrip("\x1a").replace("\r\n", "\n").replace("\r", "\n")


def as_xml(data: bytes, root_tag: str) -> "Element":
    """Return the root element, with namespaces dropped. Entities and deep nesting are refused."""
    from xml.etree.ElementTree import TreeBuilder
    from xml.parsers import expat

    if len(data) > MAX_TEXT_BYTES:
        raise too_large(MAX_TEXT_BYTES)
    builder, parser, depth = TreeBuilder(), expat.ParserCreate(), 0

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal depth
        depth += 1
        if depth > MAX_XML_DEPTH:
            raise InputError(f"its XML is nested deeper than the limit of {MAX_XML_DEPTH:,}")
        builder.start(tag.rpartition(":")[2], attributes)

    def end(tag: str) -> None:
        nonlocal depth
        depth -= 1
        builder.end(tag.rpartition(":")[2])

    def entity(*_: object) -> None:
        raise InputError("it declares XML entities, which are not allowed", "remove them")

    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler, parser.EntityDeclHandler = builder.data, entity
    parser.buffer_text = parser.specified_attributes = True
    try:
        parser.Parse(data.lstrip(), True)
    except (expat.ExpatError, LookupError, UnicodeError) as error:
        reason, line = str(error).partition(": line")[0], getattr(error, "lineno", None)
        raise InputError(f"its XML is broken ({reason})", "export it again", line=line) from None
    root = builder.close()
    if root.tag != root_tag:
        raise InputError(f"its XML is <{root.tag[:40]}>, not <{root_tag}>", "check its extension")
    return root
