"""The input log as plain rows, for the `check` command and for reports."""

from collections import defaultdict
from collections.abc import Sequence
from math import fsum
from typing import Any, get_args

from ramiform.tree.cohort import InputRecord, Status

LENGTHS = ("length", "joined_length", "omitted_length")


def log_rows(log: Sequence[InputRecord]) -> list[dict[str, Any]]:
    """Return a row for each input. ``detail`` holds its repairs, or why it was refused."""
    return [
        {
            "file": record.file,
            "label": record.label,
            "status": record.status,
            "provenance": record.provenance,
            "n_trees": record.n_trees,
            **{name: float(getattr(record, name)) for name in LENGTHS},
            "detail": _detail(record),
        }
        for record in log
    ]


def totals(log: Sequence[InputRecord]) -> dict[str, Any]:
    """Return the number of inputs, of each status and of trees, and the summed lengths."""
    return {
        "inputs": len(log),
        **{status: sum(r.status == status for r in log) for status in get_args(Status)},
        "n_trees": sum(record.n_trees for record in log),
        **{name: fsum(getattr(record, name) for record in log) for name in LENGTHS},
    }


def label_rows(log: Sequence[InputRecord]) -> list[dict[str, Any]]:
    """Return :func:`totals` for each label, and last for inputs without one (label None)."""
    groups: dict[str | None, list[InputRecord]] = defaultdict(list)
    for record in log:
        groups[record.label].append(record)
    labels = sorted(groups, key=lambda label: (label is None, label or ""))
    return [{"label": label, **totals(groups[label])} for label in labels]


def _detail(record: InputRecord) -> str:
    if record.error is None:
        return "; ".join(record.repairs)
    # The row names the input already; a file within it, such as one curve, still needs naming.
    return str(record.error.in_file("") if record.error.file == record.file else record.error)
