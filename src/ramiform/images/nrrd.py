"""NRRD, as teem.sourceforge.net/nrrd/format.html defines it."""

import bz2
import io
import re
from contextlib import ExitStack
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from ramiform.errors import InputError
from ramiform.images import volumes
from ramiform.images.image import Image, factors_to_first
from ramiform.images.volumes import Geometry
from ramiform.tree.tree import Floats

Fields = dict[str, str]  # by name, in lower case and without blanks

C_TYPES = {"char": 8, "short": 16, "int": 32, "longlong": 64}
TO_LPS = {"ras": (-1, -1, 1), "las": (1, -1, 1)}
SPACE_KINDS = ("domain", "space", "???", "none")
COLOUR_KINDS = ("rgb-color", "rgba-color", "3-color", "4-color")
TIME_UNITS = re.compile(r"[mµun]?s(ec(onds?)?)?|min(utes?)?|h(ours?)?")
LABELS = {"t": "T", "time": "T", "frame": "T", "c": "C", "channel": "C", "channels": "C"}


def read_nrrd(stream: BinaryIO, folder: Path | None = None) -> Image:
    """Read a .nrrd file, or a .nhdr header whose pixels lie in ``folder``."""
    fields = _fields(stream)
    sizes = [int(size) for size in fields["sizes"].split()]
    directions = _directions(fields, len(sizes))
    axes, dtype = _axes(fields, sizes, directions), _dtype(fields)
    volumes.check_shape(sizes[::-1], axes[::-1], dtype)
    with ExitStack() as files:
        if "datafile" in fields:
            stream = files.enter_context(volumes.file_beside(folder, fields["datafile"]).open("rb"))
        pixels = _values(stream, fields, sizes[::-1], dtype)
    spatial = [i for i, axis in enumerate(axes) if axis in "XYZ"]
    steps = [step for i in spatial if (step := directions[i]) is not None]
    geometry = _in_space(fields, steps) if steps else _along_axes(fields, sizes, spatial)
    return volumes.volume_image(pixels, axes[::-1], geometry, "NRRD")


def _fields(stream: BinaryIO) -> Fields:
    lines = volumes.header_lines(stream)
    if not next(lines).startswith(b"NRRD"):
        raise ValueError("no NRRD header")
    fields = {}
    for line in lines:
        if not line:
            break
        name, _, value = volumes.decoded(line).partition(":")
        if not name.startswith("#") and not value.startswith("="):  # ":=" is for free text
            fields[name.replace(" ", "").lower()] = value.strip()
    return fields


def _dtype(fields: Fields) -> np.dtype[Any]:
    name = fields["type"].lower().removesuffix("_t")
    if name in ("float", "double"):
        name = "float32" if name == "float" else "float64"
    elif not re.fullmatch(r"u?int\d+", name):
        # Such as "unsigned long long int", "ushort" or "signed char".
        base = re.sub(r"^(unsigned|signed|u)|(?<=short) int|(?<=long) int| ", "", name)
        name = f"{'u' if name.startswith('u') else ''}int{C_TYPES[base]}"
    return np.dtype(name).newbyteorder(">" if fields.get("endian", "").lower() == "big" else "<")


def _values(
    stream: BinaryIO, fields: Fields, shape: list[int], dtype: np.dtype[Any]
) -> NDArray[Any]:
    for _ in range(int(fields.get("lineskip", 0))):
        if not stream.readline():
            break
    encoding, skipped = fields["encoding"].lower(), int(fields.get("byteskip", 0))
    unpacked: Any = stream
    if encoding in ("gzip", "gz"):
        unpacked = volumes.inflated(stream)
    elif encoding in ("bzip2", "bz2"):
        unpacked = bz2.BZ2File(stream)
    elif encoding not in ("raw", "hex", "ascii", "text", "txt"):
        raise InputError("the NRRD file's compression is not supported", "save it with gzip")
    if skipped == -1:
        volumes.seek_last(unpacked, shape, dtype)
    volumes.skip(unpacked, skipped)
    if encoding in ("ascii", "text", "txt"):
        return volumes.read_text(stream, shape, dtype)
    if encoding == "hex":
        unpacked = io.BytesIO(bytes.fromhex("".join(stream.read().decode().split())))
    return volumes.read_binary(unpacked, shape, dtype)


def _quoted(fields: Fields, name: str, count: int) -> list[str]:
    return [*re.findall(r'"((?:[^"\\]|\\.)*)"', fields.get(name, "")), *[""] * count][:count]


def _vector(text: str) -> Floats:
    return np.array(text.strip("() ").split(","), float)


def _directions(fields: Fields, count: int) -> list[Floats | None]:
    """Return each axis's step through space, or None for an axis that takes none."""
    words = re.findall(r"\([^)]*\)|none", fields.get("spacedirections", ""), re.IGNORECASE)
    steps = [_vector(word) if word[0] == "(" else None for word in words] or [None] * count
    return [None if step is None or np.isnan(step).any() else step for step in steps]


def _axes(fields: Fields, sizes: list[int], directions: list[Floats | None]) -> str:
    """Name each axis, fastest first, by its kind, direction, unit and label."""
    count = len(sizes)
    kinds = fields.get("kinds", "").lower().split() or ["none"] * count
    units, labels = _quoted(fields, "units", count), _quoted(fields, "labels", count)
    directed = any(step is not None for step in directions)
    names = []
    for size, kind, step, unit, label in zip(sizes, kinds, directions, units, labels, strict=True):
        through_time = step is not None and len(step) > 3 and not step[:3].any()
        if kind == "time" or through_time or TIME_UNITS.fullmatch(unit):
            names.append("T")
        elif kind in COLOUR_KINDS and size in (3, 4):
            names.append("S")
        elif label.lower() in LABELS:
            names.append(LABELS[label.lower()])
        elif step is not None or (kind in SPACE_KINDS and not directed):
            names.append("?")
        else:
            names.append("C")
    if names.count("?") > 3 and not directed and sizes[0] <= 4:
        names[0] = "C"  # by custom, the components of a pixel come first
    space = iter("XYZ")
    return "".join(next(space, "T") if name == "?" else name for name in names)


def _in_space(fields: Fields, directions: list[Floats]) -> Geometry:
    """Return the geometry of a header with "space directions", whose units go by coordinate."""
    width = min(len(directions[0]), 3)
    table = np.zeros((len(directions) + 1, 3))
    table[:-1, :width] = [step[:width] for step in directions]
    if "spaceorigin" in fields:
        table[-1, :width] = _vector(fields["spaceorigin"])[:width]
    units = _quoted(fields, "spaceunits", width)
    if not any(units):  # some writers use the field that is meant for "spacings"
        units = [unit for unit in _quoted(fields, "units", 16) if unit][:width] or [""]
    unit, factors = _one_unit([*units, *[""] * width][:width])
    table[:, :width] *= factors
    space = fields.get("space", "").lower()
    initials = "".join(word[:1] for word in space.split("-")) if "-" in space else space
    table *= TO_LPS.get(initials[:3], 1)
    return Geometry(table[:-1], table[-1], unit, placed=True)


def _along_axes(fields: Fields, sizes: list[int], spatial: list[int]) -> Geometry:
    """Return the geometry of a header that gives each axis a spacing, or a range."""

    def numbers(name: str) -> Floats:
        return np.array(fields.get(name, "").split() or ["nan"] * len(sizes), float)

    centres = fields.get("centers", fields.get("centerings", "")).split() or [""] * len(sizes)
    intervals = np.array(sizes) - (np.array(centres) == "node")
    from_range = (numbers("axismaxs") - numbers("axismins")) / intervals.clip(1)
    spacing = np.where(np.isnan(numbers("spacings")), from_range, numbers("spacings"))[spatial]
    units = _quoted(fields, "units", len(sizes))
    unit, factors = _one_unit([units[i] for i in spatial])
    spacing = spacing * factors
    if np.isnan(spacing).any():
        spacing, unit = np.ones(len(spatial)), None
    return Geometry(np.eye(3)[: len(spatial)] * spacing[:, None], np.zeros(3), unit, placed=False)


def _one_unit(units: list[str]) -> tuple[str | None, list[float]]:
    """Return the first unit, and the factor from each to it. An axis without one shares it."""
    first = next(filter(None, units), "")
    factors = factors_to_first([unit or first for unit in units])
    if factors is None:
        raise InputError(
            "the header gives its axes units that cannot be compared",
            "give all of them in mm or um",
        )
    return first or None, factors
