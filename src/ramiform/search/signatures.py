"""All that search needs to know of many trees, as a few flat arrays with a row for each tree.

Nothing here depends on any other tree, so signatures are computed once and merely merged.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from ramiform.describe.size import tree_sizes
from ramiform.errors import InputError
from ramiform.runner import Runner
from ramiform.search.best import key_of
from ramiform.search.packed import PackedStrings
from ramiform.sheets.cells import parse_numbers
from ramiform.sheets.names import name_key, stated
from ramiform.tree.canonical import canonical_forms
from ramiform.tree.cohort import Case
from ramiform.tree.forest import offsets_of
from ramiform.tree.ragged import Ragged
from ramiform.tree.tree import Bools, Ints, Tree

UNITS = (None, "px", "nm", "um", "mm", "cm", "m", "in")  # stored by position
LABEL, SUBJECT, COLUMN = "label", "subject", "column:"  # the names of fields, or their start
TEXT, NUMBER = "text/", "number/"  # a field's two arrays
RAGGED = ("bits", "extras")
OFFSETS = "_offsets"
LOW_HALF = 0xFFFFFFFF


class Array(Protocol):
    """An array in memory, or one in a file that is checked as it is read."""

    def __len__(self) -> int: ...
    def __getitem__(self, index: Any, /) -> NDArray[Any]: ...


@dataclass(frozen=True, eq=False)
class Signatures:
    """``arrays`` are described in docs/library.md. ``dead`` holds the ids of removed rows."""

    arrays: Mapping[str, Array]
    dead: Sequence[int] | Ints = ()

    @classmethod
    def of(
        cls,
        trees: Sequence[Tree],
        cases: Sequence[Case],
        first_id: int = 0,
        *,
        with_strings: bool = True,
    ) -> "Signatures":
        """Describe a batch of trees, in their order. A query by words needs no strings."""
        forms = canonical_forms(trees, runner=Runner(jobs=1))
        sizes = tree_sizes(trees)
        shapes = [key_of(links.data) for links in Ragged(forms.parent, forms.offsets)]
        # Single precision hides the order in which the length was added up.
        lengths = np.fmax(sizes[:, 0], 0).astype(np.float32).tolist()
        contents = [f"{shape} {length}" for shape, length in zip(shapes, lengths, strict=True)]
        pairs = list(zip(contents, cases, strict=True))
        ties = [key_of(content) & ~LOW_HALF | _name_key(case) & LOW_HALF for content, case in pairs]
        # A tree that was made in Python has no origin, and a name such as "tree 1" is not enough.
        files = [key_of(case.origin or f"{case.name} {content}") for content, case in pairs]
        units = [UNITS.index(tree.unit) if tree.unit in UNITS else 0 for tree in trees]
        arrays: dict[str, NDArray[Any]] = {
            "id": np.arange(len(trees)) + first_id,
            "tie": np.array(ties, np.int64),
            "file": np.array(files, np.int64),
            "shape": np.array(shapes, np.int64),
            "size": sizes,
            "unit": np.array(units, np.uint8),
            "placed": np.array([tree.xyz is not None for tree in trees], bool),
        }
        if with_strings:
            arrays |= _string_arrays(PackedStrings.of(forms))
        return cls(arrays | _field_arrays(cases))

    @classmethod
    def joined(cls, parts: Sequence["Signatures"]) -> "Signatures":
        """Return all rows of the parts, one part after another."""
        arrays: dict[str, Any] = {}
        for name in dict.fromkeys(name for part in parts for name in part.arrays):
            if name.endswith(OFFSETS):
                arrays[name] = offsets_of(np.concatenate([np.diff(part[name]) for part in parts]))
            else:
                arrays[name] = np.concatenate([part[name] for part in parts])
        return cls(arrays)

    @classmethod
    def merged(cls, parts: Sequence["Signatures"]) -> "Signatures":
        """Return the live rows of the parts, in the order that makes string search quick."""
        whole = cls.joined(parts)
        order = np.lexsort([whole["tie"], *whole.strings.sort_keys()])
        return whole.take(order[np.concatenate([part.live for part in parts])[order]])

    def __len__(self) -> int:
        return len(self.arrays["id"])

    def __getitem__(self, name: str) -> NDArray[Any]:
        """Return a whole array. A field that no row has is blank."""
        if name not in self.arrays and name.startswith((TEXT, NUMBER)):
            return np.full(len(self), 0 if name.startswith(TEXT) else np.nan)
        if name not in self._checked:
            self._checked[name] = self.arrays[name][:]
        return self._checked[name]

    @cached_property
    def _checked(self) -> dict[str, NDArray[Any]]:
        return {}

    @cached_property
    def live(self) -> Bools:
        return ~np.isin(self["id"], self.dead) if len(self.dead) else np.ones(len(self), bool)

    @cached_property
    def strings(self) -> PackedStrings:
        return PackedStrings(*(Ragged(self[name], self[name + OFFSETS]) for name in RAGGED))

    @property
    def fields(self) -> list[str]:
        return [name.removeprefix(TEXT) for name in self.arrays if name.startswith(TEXT)]

    def take(self, rows: Ints) -> "Signatures":
        plain = (name for name in self.arrays if name.removesuffix(OFFSETS) not in RAGGED)
        arrays = {name: self.arrays[name][rows] for name in plain}
        # A field that only removed rows had goes with them.
        arrays = {n: a for n, a in arrays.items() if not n.startswith(TEXT) or a.any()}
        if RAGGED[0] in self.arrays:
            arrays |= _string_arrays(self.strings.take(rows))
        return Signatures(arrays)

    def renumbered(self, ids: Ints) -> "Signatures":
        return Signatures({**self.arrays, "id": ids})


@lru_cache(maxsize=1 << 14)
def cell_value(text: str | None) -> tuple[int, float]:
    """Return a cell's key (0 if it is blank) and its number (NaN if it is not one)."""
    text = stated(text)
    if text is None:
        return 0, np.nan
    try:
        number = float(parse_numbers([text], "")[0]) if text[-1].isdigit() else np.nan
    except InputError:
        number = np.nan
    return key_of(name_key(text)), number


def _name_key(case: Case) -> int:
    """Tell twins apart by what stays the same when their folder is moved or spelled otherwise."""
    name = case.name.replace("\\", "/").rpartition("/")[2]
    return key_of(f"{name}\n{case.label}\n{case.subject}")


def _string_arrays(strings: PackedStrings) -> dict[str, NDArray[Any]]:
    names = (name + end for name in RAGGED for end in ("", OFFSETS))
    return dict(zip(names, strings.bundle(), strict=True))


def _field_arrays(cases: Sequence[Case]) -> dict[str, NDArray[Any]]:
    headings = dict.fromkeys(heading for case in cases for heading in case.columns)
    cells: dict[str, Sequence[str | None]] = {
        LABEL: [case.label for case in cases],
        SUBJECT: [case.subject for case in cases],
        **{COLUMN + h: [case.columns.get(h) for case in cases] for h in headings},
    }
    arrays: dict[str, NDArray[Any]] = {}
    for name, texts in cells.items():
        if not any(texts):
            continue
        values = np.array([cell_value(text) for text in texts], "i8, f8")
        if values["f0"].any():
            arrays[TEXT + name] = values["f0"].copy()
        if not np.isnan(values["f1"]).all():
            arrays[NUMBER + name] = values["f1"].copy()
    return arrays
