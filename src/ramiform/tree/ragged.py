"""Rows of different lengths in one array."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from ramiform.tree.forest import offsets_of
from ramiform.tree.tree import Ints, frozen


@dataclass(frozen=True, eq=False, repr=False)
class Ragged:
    """A sequence of rows of different lengths. As a vector, a row goes on with zeros.

    Attributes
    ----------
    values, offsets
        Row i is ``values[offsets[i]:offsets[i + 1]]``.
    """

    values: NDArray[Any]
    offsets: Ints

    def __post_init__(self) -> None:
        # One flag for all rows, so that each kernel is compiled once.
        self.values.flags.writeable = self.offsets.flags.writeable = False

    @classmethod
    def of(cls, rows: Iterable[ArrayLike], dtype: DTypeLike = np.float64) -> "Ragged":
        """Join some rows."""
        arrays = [np.asarray(row, dtype) for row in rows]
        values = np.concatenate(arrays) if arrays else np.empty(0, dtype)
        return cls(frozen(values), offsets_of([len(row) for row in arrays]))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __repr__(self) -> str:
        return f"<Ragged of {len(self):,} rows and {len(self.values):,} values>"

    def __getitem__(self, index: int) -> NDArray[Any]:
        index = range(len(self))[index]
        return self.values[self.offsets[index] : self.offsets[index + 1]]

    def __iter__(self) -> Iterator[NDArray[Any]]:
        return map(self.__getitem__, range(len(self)))

    @property
    def sizes(self) -> Ints:
        """Each row's length."""
        return np.diff(self.offsets)

    def rows(self) -> Ints:
        """Return each value's row."""
        return np.repeat(np.arange(len(self)), self.sizes)

    def columns(self) -> Ints:
        """Return each value's place in its row."""
        return np.arange(len(self.values)) - np.repeat(self.offsets[:-1], self.sizes)

    def block(self, start: int, stop: int) -> "Ragged":
        """Return consecutive rows, without a copy of their values."""
        bounds = self.offsets[start : stop + 1]
        return Ragged(self.values[bounds[0] : bounds[-1]], bounds - bounds[0])

    def take(self, rows: Ints) -> "Ragged":
        """Return the given rows."""
        return Ragged.of((self[row] for row in rows), self.values.dtype)

    def dense(self, width: int, fill: float = 0.0) -> NDArray[Any]:
        """Return an (n, width) matrix of the rows, cut or filled to that width."""
        matrix = np.full((len(self), width), fill)
        columns = self.columns()
        fits = columns < width
        matrix[self.rows()[fits], columns[fits]] = self.values[fits]
        return matrix
