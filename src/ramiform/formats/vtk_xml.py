"""The arrays of a VTK XML file: in text, base64 or appended, plain or compressed."""

import lzma
import re
import zlib
from base64 import b64decode
from collections.abc import Callable
from typing import Any, Literal
from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import NDArray

from ramiform.content import as_xml, inflation_limit, overinflated
from ramiform.errors import InputError

APPENDED = re.compile(rb"<AppendedData([^<>]*)>\s*_")
LZ4_INFLATION = 256  # no block shrinks more


def _lz4(packed: bytes, limit: int) -> bytes:
    from imagecodecs import Lz4Error, lz4_decode

    try:
        return bytes(lz4_decode(packed, out=min(limit, LZ4_INFLATION * len(packed))))
    except Lz4Error as error:
        raise ValueError(str(error)) from None


# Each takes a block, and the most bytes that it may return.
DECOMPRESSORS: dict[str, Callable[[bytes, int], bytes]] = {
    "vtkZLibDataCompressor": lambda block, limit: zlib.decompressobj().decompress(block, limit),
    "vtkLZMADataCompressor": lambda block, limit: lzma.LZMADecompressor().decompress(block, limit),
    "vtkLZ4DataCompressor": _lz4,
}


class VtkFile:
    """``root`` is the file's XML, and :meth:`array` decodes one of its DataArray elements."""

    def __init__(self, data: bytes) -> None:
        self._room = self._limit = inflation_limit(len(data))
        # Raw appended bytes are not XML, so they are cut off before parsing.
        appended = APPENDED.search(data)
        self._tail = memoryview(data)[appended.end() :] if appended else memoryview(b"")
        self._raw = bool(appended and b"raw" in appended[1])
        self.root = as_xml(
            data[: appended.start()] + b"</VTKFile>" if appended else data, "VTKFile"
        )
        self._order: Literal["<", ">"] = ">" if self.root.get("byte_order") == "BigEndian" else "<"
        self._word = self._dtype(self.root.get("header_type", "UInt32"))
        self._compressor = self.root.get("compressor")

    def array(self, element: Element) -> NDArray[Any]:
        dtype, layout = self._dtype(element.attrib["type"]), element.get("format", "ascii")
        # VTK puts elements of its own after the values, and once put them before.
        text = "".join([element.text or "", *(child.tail or "" for child in element)])
        if layout == "ascii":
            return np.array(text.split(), dtype)
        if layout == "appended":
            stream, raw = self._tail[int(element.attrib["offset"]) :], self._raw
        else:
            stream, raw = memoryview("".join(text.split()).encode()), False
        return np.frombuffer(self._bytes(stream, raw), dtype)

    def _dtype(self, name: str) -> np.dtype[Any]:
        if name == "String":  # bytes, with a 0 after each text
            return np.dtype(np.uint8)
        if not re.fullmatch(r"U?Int(8|16|32|64)|Float(32|64)", name):
            raise ValueError(f"an array has the type {name}")
        return np.dtype(name.lower()).newbyteorder(self._order)

    def _bytes(self, stream: memoryview, raw: bool) -> bytes:
        def width(size: int) -> int:
            return size if raw else -(-size // 3) * 4

        def take(start: int, size: int) -> bytes:
            part = stream[start : start + width(size)]
            data = bytes(part) if raw else b64decode(part)
            if len(data) < size:
                raise InputError("an array is cut off", "copy or export it again")
            return data[:size]

        word = self._word.itemsize
        count = int(np.frombuffer(take(0, word), self._word)[0])
        if not self._compressor:
            self._spend(count)
            # Some writers encode the size apart from the values, which leaves padding between.
            apart = not raw and bytes(stream[: width(word)]).endswith(b"=")
            return take(width(word), count) if apart else take(0, word + count)[word:]
        if self._compressor not in DECOMPRESSORS:
            raise InputError(f"it uses {self._compressor}", "save it with ZLib or no compression")
        sizes = np.frombuffer(take(0, (3 + count) * word), self._word)[3:].tolist()
        packed, blocks, start = take(width((3 + count) * word), sum(sizes)), [], 0
        for size in sizes:
            try:
                unpack = DECOMPRESSORS[self._compressor]
                blocks.append(unpack(packed[start : start + size], self._room + 1))
            except lzma.LZMAError as error:
                raise ValueError(str(error)) from None
            self._spend(len(blocks[-1]))
            start += size
        return b"".join(blocks)

    def _spend(self, size: int) -> None:
        if size > self._room:
            raise overinflated(self._limit)
        self._room -= size
