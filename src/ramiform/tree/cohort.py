"""Trees with their labels, subjects and the log of how they were read."""

import operator
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from ramiform.errors import InputError
from ramiform.tree.store import TreeView
from ramiform.tree.tree import Tree

Status = Literal["read", "repaired", "refused"]
# Where a tree comes from: a tree file as it is, the tracer, or a person in the workbench.
Provenance = Literal["file", "traced", "corrected", "checked"]


@dataclass(frozen=True, slots=True)
class InputRecord:
    """What became of one input: a file, or a sheet row that names none."""

    file: str
    status: Status
    n_trees: int = 0
    label: str | None = None
    repairs: tuple[str, ...] = ()
    error: InputError | None = None
    length: float = 0.0  # cable kept, joined pieces included
    joined_length: float = 0.0
    omitted_length: float = 0.0
    provenance: Provenance = "file"


@dataclass(frozen=True, slots=True)
class Case:
    """What is known of one tree besides its points.

    file: as the user or the sheet spelled it.
    part: the tree's number within a file that holds several, from 1; otherwise None.
    origin: the file's identity, equal for every spelling of it.
    columns: the sheet's row as text, without empty cells.
    """

    file: str
    part: int | None = None
    origin: str = ""
    format: str = ""
    label: str | None = None
    subject: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)

    @property
    def name(self) -> str:
        """The file, and the tree's number if the file holds several."""
        return self.file if self.part is None else f"{self.file}#{self.part}"


@dataclass(frozen=True, eq=False, repr=False)
class Cohort:
    """Trees, one case for each, and the log.

    ``trees`` may load lazily: iterate over it once rather than keep it as a list.
    ``notes`` are the choices made in reading, such as the label column, for showing to the user.
    ``skipped`` are the files in folders and archives that were not taken for inputs.
    ``excluded`` has the reason for each case, by name, that was excluded in the workbench.
    """

    trees: Sequence[Tree]
    cases: Sequence[Case]
    log: Sequence[InputRecord] = ()
    notes: tuple[str, ...] = ()
    skipped: Sequence[str] = ()
    excluded: Mapping[str, str] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.cases)

    def __repr__(self) -> str:
        return f"<Cohort of {len(self):,} trees; {len(self.refused):,} inputs refused>"

    def subset(self, indices: Iterable[int]) -> "Cohort":
        """Return the cases at ``indices``, with the whole log. No tree is loaded or copied."""
        chosen = list(map(operator.index, indices))
        cases = [self.cases[i] for i in chosen]
        return replace(self, trees=TreeView(self.trees, chosen), cases=cases)

    @property
    def labels(self) -> list[str | None]:
        return [case.label for case in self.cases]

    @property
    def subjects(self) -> list[str | None]:
        return [case.subject for case in self.cases]

    @property
    def refused(self) -> list[InputRecord]:
        return [record for record in self.log if record.status == "refused"]
