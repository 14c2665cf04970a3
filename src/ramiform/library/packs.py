"""Packs: the segments that hold trees, whole and unrounded, with their cases."""

import json
import struct
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ramiform.library.segment import CHUNK, Content, Segment
from ramiform.tree.cohort import Case, InputRecord
from ramiform.tree.forest import offsets_of
from ramiform.tree.tree import Ints, Tree

HEADER = struct.Struct("<QQ")  # the number of points, and a bit for each array that follows
BOUNDS = struct.Struct("<qq")  # two offsets
# Part of the format, so it must not follow changes to Tree. Wide types first keep all aligned.
ARRAYS: tuple[tuple[str, np.dtype[Any], tuple[int, ...]], ...] = (
    ("xyz", np.dtype("<f8"), (3,)),
    ("radius", np.dtype("<f8"), ()),
    ("length", np.dtype("<f8"), ()),
    ("parent", np.dtype("<i4"), ()),
    ("kind", np.dtype("<i4"), ()),
)
CASE_FIELDS = ("file", "part", "origin", "format", "label", "subject")
READING_FIELDS = ("repairs", "length", "joined_length", "omitted_length")
RECORDS = ("trees", "cases")


def tree_record(tree: Tree) -> bytes:
    present, chunks = 0, []
    for bit, (name, dtype, _) in enumerate(ARRAYS):
        if (values := getattr(tree, name)) is not None:
            present |= 1 << bit
            chunks.append(values.astype(dtype, copy=False).data)
    return b"".join([HEADER.pack(tree.n_points, present), *chunks, (tree.unit or "").encode()])


def tree_from(record: bytes) -> Tree:
    n, present = HEADER.unpack_from(record)
    arrays: dict[str, Any] = {}
    at = HEADER.size
    for bit, (name, dtype, trailing) in enumerate(ARRAYS):
        if present >> bit & 1:
            arrays[name] = np.ndarray((n, *trailing), dtype, record, at)
            at += arrays[name].nbytes
    return Tree.trusted(**arrays, unit=record[at:].decode() or None)


def case_record(case: Case, reading: InputRecord | None) -> bytes:
    """Return a case as JSON. The first case of a file also says how the file was read."""
    fields = {name: value for name in CASE_FIELDS if (value := getattr(case, name)) is not None}
    fields["columns"] = dict(case.columns)
    if reading is not None:
        fields["reading"] = {name: getattr(reading, name) for name in READING_FIELDS}
        fields["reading"]["n_trees"] = reading.n_trees
    return json.dumps(fields, separators=(",", ":")).encode()


def pack_arrays(ids: Ints, trees: Sequence[bytes], cases: Sequence[bytes]) -> dict[str, Content]:
    arrays: dict[str, Content] = {"id": ids}
    for name, records in zip(RECORDS, (trees, cases), strict=True):
        arrays[f"{name}_offsets"] = offsets_of([len(record) for record in records])
        arrays[name] = _chunks(records)
    return arrays


class Pack:
    """An open pack. Its rows are in the order of their ids."""

    def __init__(self, segment: Segment, dead: Sequence[int]) -> None:
        self.segment, self._dead = segment, dead
        self._arrays = {name: (segment[name], segment[f"{name}_offsets"]) for name in RECORDS}
        self._live = len(segment["id"]) - len(dead)

    def __len__(self) -> int:
        return self._live

    @cached_property
    def live_rows(self) -> Ints:
        return np.flatnonzero(~np.isin(self.segment["id"][:], self._dead))

    def live_ids(self) -> Ints:
        ids = self.segment["id"][:]
        return ids[self.live_rows] if self._dead else ids

    def record(self, name: str, number: int) -> bytes:
        """Return the tree or case record of the live row with this number."""
        row = int(self.live_rows[number]) if self._dead else number
        data, offsets = self._arrays[name]
        start, stop = BOUNDS.unpack(offsets.bytes_of(row, row + 2))
        self.segment.streamed(stop - start)
        return data.bytes_of(start, stop)

    def sizes(self, name: str) -> Ints:
        return np.diff(self._arrays[name][1][:])[self.live_rows]

    def stream(self, name: str) -> Iterator[bytes]:
        """Yield the live records' bytes, joined into chunks."""
        data, offsets = self._arrays[name]
        rows = self.live_rows
        for run in np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1) if len(rows) else ():
            first, last = offsets[np.array([run[0], run[-1] + 1])].tolist()
            for start in range(first, last, CHUNK):
                chunk = data[start : min(start + CHUNK, last)].tobytes()
                self.segment.streamed(len(chunk))
                yield chunk


def merged_arrays(packs: Sequence[Pack]) -> dict[str, Content]:
    """Return the arrays of one pack with the live rows of all, to be streamed to a file."""
    arrays: dict[str, Content] = {"id": np.concatenate([pack.live_ids() for pack in packs])}
    for name in RECORDS:
        arrays[f"{name}_offsets"] = offsets_of(np.concatenate([p.sizes(name) for p in packs]))
        arrays[name] = _joined(packs, name)
    return arrays


def case_from(record: bytes) -> Case:
    fields = json.loads(record.decode())
    fields.pop("reading", None)
    return Case(**fields)


def case_and_reading(record: bytes) -> tuple[Case, InputRecord | None]:
    fields = json.loads(record)
    reading = fields.pop("reading", None)
    case = Case(**fields)
    if reading is None:
        return case, None
    reading["repairs"] = tuple(reading["repairs"])
    status: Any = "repaired" if reading["repairs"] else "read"
    return case, InputRecord(case.file, status, label=case.label, **reading)


def _chunks(records: Sequence[bytes]) -> Iterator[bytes]:
    for start in range(0, len(records), 64):
        yield b"".join(records[start : start + 64])


def _joined(packs: Sequence[Pack], name: str) -> Iterator[bytes]:
    for pack in packs:
        yield from pack.stream(name)
