"""The file that records a case's edits: JSON lines, only ever added to.

The first line names the format, its version and the source. Each later line is one event. An event
counts once its line is whole, so a write that is cut short loses only itself.
"""

import base64
import json
import os
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ramiform.errors import InputError
from ramiform.files import write_durably

FORMAT = "ramiform-edits"
VERSION = 1
SUFFIX = ".edits.jsonl"
DTYPES = {
    "back": "<i4",
    "copy": "<i4",
    "xyz": "<f8",
    "radius": "<f8",
    "kind": "<i4",
    "length": "<f8",
}
MAX_ARRAY_BYTES = 2**30

Event = dict[str, Any]


def damaged(path: Path, line: int | None = None) -> InputError:
    return InputError(
        "the record of corrections is damaged",
        "restore it from a backup, or move it out of its folder to start the case afresh",
        str(path),
        line,
    )


def read_header(path: Path) -> Event:
    """Return the first line alone."""
    with path.open("rb") as stream:
        return _header(stream.readline(), path)


def read_record(path: Path) -> tuple[Event, list[Event], int]:
    """Return the header, the events, and the number of bytes that they fill."""
    data = path.read_bytes()
    first, *lines = data.split(b"\n")
    header = _header(first, path)
    events = [_event(line, path, number) for number, line in enumerate(lines[:-1], 2)]
    return header, events, data.rfind(b"\n") + 1


def create_record(path: Path, header: Event, events: list[Event]) -> int:
    """Write a new record, whole or not at all, and return its size."""
    data = _lines([{"format": FORMAT, "version": VERSION, **header}, *events])
    write_durably(path, data)
    return len(data)


def append_events(path: Path, size: int, events: list[Event]) -> int:
    """Add events after the ``size`` bytes that were read, and return the new size."""
    with path.open("r+b") as stream:
        end = stream.seek(0, os.SEEK_END)
        stream.seek(size)
        if end < size or b"\n" in stream.read():
            raise InputError(
                "another program has changed the record of corrections", "restart the workbench"
            )
        stream.seek(size)
        stream.truncate()  # what is left of a write that was cut short
        try:
            stream.write(_lines(events))
            stream.flush()
            os.fsync(stream.fileno())
        except OSError:
            os.ftruncate(stream.fileno(), size)  # what is reported as not saved must not be
            raise
        return stream.tell()


def pack(arrays: Mapping[str, NDArray[Any]]) -> dict[str, str]:
    """Return each array as Base64 of zlib of its little-endian values."""
    packed = {}
    for name, values in arrays.items():
        level = 0 if values.dtype.kind == "f" else 1  # positions hardly shrink, and slowly
        data = zlib.compress(values.astype(DTYPES[name]).tobytes(), level)
        packed[name] = base64.b64encode(data).decode()
    return packed


def unpack(packed: Mapping[str, str]) -> dict[str, NDArray[Any]]:
    """Undo :func:`pack`. Raises ValueError if the text is damaged."""
    arrays = {}
    for name, text in packed.items():
        reader = zlib.decompressobj()
        try:
            data = reader.decompress(base64.b64decode(text), MAX_ARRAY_BYTES)
        except zlib.error as error:
            raise ValueError(name) from error
        if not reader.eof:
            raise ValueError(name)
        arrays[name] = np.frombuffer(data, DTYPES[name])
    return arrays


def _lines(events: list[Event]) -> bytes:
    return "".join(json.dumps(e, separators=(",", ":")) + "\n" for e in events).encode()


def _event(line: bytes, path: Path, number: int) -> Event:
    try:
        event = json.loads(line)
    except (ValueError, RecursionError):
        raise damaged(path, number) from None
    if not isinstance(event, dict):
        raise damaged(path, number)
    return event


def _header(line: bytes, path: Path) -> Event:
    header = _event(line, path, 1)
    if header.get("format") != FORMAT or not isinstance(header.get("version"), int):
        raise damaged(path, 1)
    if header["version"] > VERSION:
        raise InputError(
            "the record of corrections was written by a newer Ramiform",
            "upgrade Ramiform to open it",
            str(path),
        )
    if not isinstance(header.get("file"), str):
        raise damaged(path, 1)
    return header
