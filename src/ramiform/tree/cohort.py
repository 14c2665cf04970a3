"""Trees with their labels, subjects and the log of how they were read."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np

from ramiform.display import Tabular, table_of
from ramiform.errors import InputError
from ramiform.tree.store import TreeView
from ramiform.tree.tree import Tree
from ramiform.wording import counted

if TYPE_CHECKING:
    import polars as pl

Status = Literal["read", "repaired", "refused"]
# Where a tree comes from: a tree file as it is, the tracer, or a person in the workbench.
Provenance = Literal["file", "traced", "doubtful", "corrected", "checked"]


@dataclass(frozen=True, slots=True)
class InputRecord:
    """What became of one input: a file, or a sheet row that names none.

    Attributes
    ----------
    file, label
        As in :class:`Case`.
    status
        "read", "repaired" or "refused".
    n_trees
        The number of trees that it gave.
    repairs, error
        What was put right, or why it was refused.
    length, joined_length, omitted_length
        The cable that was kept, the part of it that was joined on, and what was left out.
    provenance
        "file", "traced" or "doubtful" from an image, or "corrected" or "checked" in the workbench.
    """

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

    Attributes
    ----------
    file
        As the user or the sheet spelled it.
    part
        The tree's number within a file that holds several, from 1; otherwise None.
    origin
        The file's identity, equal for every spelling of it.
    format
        The file's format, or "image".
    label, subject
        Text, or None where there is none.
    columns
        The sheet's row as text, without empty cells.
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

    def to_dict(self) -> dict[str, Any]:
        """Return the case as one row of a table."""
        own = {"file": self.file, "part": self.part, "label": self.label, "subject": self.subject}
        if self.part is None:
            del own["part"]
        return own | {name: text for name, text in self.columns.items() if name not in own}


@dataclass(frozen=True, eq=False, repr=False)
class Cohort(Tabular):
    """Trees with what is known of each. :func:`open_source` and :func:`cohort_of` make one.

    It is a sequence of trees, so it can be the ``X`` of an estimator. A slice, a list of
    indices or a mask gives a smaller cohort.

    Attributes
    ----------
    trees
        These may load lazily: iterate over them rather than keep them as a list.
    cases
        A :class:`Case` for each tree.
    log
        An :class:`InputRecord` for each input.
    notes
        The choices made in reading, such as the label column, for showing to the user.
    skipped
        The files in folders and archives that were not taken for inputs.
    excluded
        The reason for each case, by name, that was excluded in the workbench.
    sheets
        The paths of the sheets that were read.
    excluded_origins
        The full paths of the files that were excluded whole.

    Examples
    --------
    >>> trees = [ramiform.Tree([-1, 0, 0]), ramiform.Tree([-1, 0, 1, 1, 2, 2, 3, 3])]
    >>> cohort = ramiform.cohort_of(trees, labels=["fork", "bush"])
    >>> [tree.n_points for tree in cohort], cohort[1:].labels
    ([3, 8], ['bush'])
    """

    trees: Sequence[Tree]
    cases: Sequence[Case]
    log: Sequence[InputRecord] = ()
    notes: tuple[str, ...] = ()
    skipped: Sequence[str] = ()
    excluded: Mapping[str, str] = field(default_factory=dict)
    sheets: Sequence[str] = ()
    excluded_origins: Sequence[str] = ()

    def __len__(self) -> int:
        return len(self.cases)

    def __repr__(self) -> str:
        refused = counted(len(self.refused), "input")
        return f"<Cohort of {counted(len(self), 'tree')}; {refused} refused>"

    def __iter__(self) -> Iterator[Tree]:
        return iter(self.trees)

    @overload
    def __getitem__(self, index: int) -> Tree: ...
    @overload
    def __getitem__(self, index: slice | Iterable[int]) -> "Cohort": ...
    def __getitem__(self, index: Any) -> "Tree | Cohort":
        if isinstance(index, int | np.integer):
            return self.trees[int(index)]
        return self.subset(range(len(self))[index] if isinstance(index, slice) else index)

    def to_table(self) -> "pl.DataFrame":
        """Return a row for each case: its file, label and subject, then its sheet's columns."""
        return table_of([case.to_dict() for case in self.cases], "file", "label", "subject")

    def subset(self, indices: Iterable[int]) -> "Cohort":
        """Return the cases at ``indices``, or under a mask, with the whole log. Nothing is read."""
        given = np.asarray(list(indices))
        chosen = np.arange(len(self))[given].tolist() if given.size else []
        cases = [self.cases[i] for i in chosen]
        return replace(self, trees=TreeView(self.trees, chosen), cases=cases)

    @property
    def labels(self) -> list[str | None]:
        """Each case's label."""
        return [case.label for case in self.cases]

    @property
    def subjects(self) -> list[str | None]:
        """Each case's subject."""
        return [case.subject for case in self.cases]

    @property
    def refused(self) -> list[InputRecord]:
        """The records of the inputs that were refused."""
        return [record for record in self.log if record.status == "refused"]
