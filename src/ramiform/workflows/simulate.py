"""Write simulated trees, and X-rays of them, with a sheet that lists them."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ramiform.describe.paper.ramification import pooled_r_matrix
from ramiform.errors import UsageError
from ramiform.files import OutputFolder
from ramiform.formats.swc import write_swc
from ramiform.report.tables import write_csv
from ramiform.runner import Runner
from ramiform.simulate.cohorts import paper_like_cohort
from ramiform.simulate.growth import Matrix, grow_tree
from ramiform.tree.canonical import canonical_forms
from ramiform.tree.tree import Tree
from ramiform.workflows.outputs import input_files
from ramiform.workflows.sources import Source, open_source

MAX_TREES = 1_000_000
SHEET = "simulated.csv"

SUFFIXES = {"swc": ".swc", "xray": ".png", "dicom": ".dcm", "mask": ".png"}
SIMULATED = "Simulated by Ramiform: not real anatomy."

Row = Mapping[str, Any]


def simulate_trees(
    out: str | Path,
    n_trees: int = 20,
    *,
    matrix: Matrix | str | None = None,
    like: Source | None = None,
    order: int | None = None,
    subjects: int | None = None,
    save_as: str = "swc",
    overwrite: bool = False,
    seed: int = 0,
    runner: Runner | None = None,
) -> Path:
    """Grow ductal trees into ``out``, with a sheet that lists them.

    Parameters
    ----------
    out
        The folder.
    n_trees
        How many to grow.
    matrix
        The R-matrix's rows from order 2, or text such as "0.5,0.5; 0.4,0.25,0.35".
    like
        Take the matrix, and the commonest order, from these trees instead.
    order
        The trees' Strahler order.
    subjects
        Make a cohort of this many subjects, in two groups that differ, with ages.
    save_as
        "swc"; or a picture of each tree, as "xray" (PNG), "dicom" or "mask" (PNG). The true
        trees, in pixels, then go into the folder ``truth``.
    overwrite
        Also replace files that an earlier simulation did not write.
    seed
        The seed of all that is random.
    runner
        Where the work runs.

    Returns
    -------
    Path
        The sheet.
    """
    out, rng = Path(out), np.random.default_rng(seed)
    if not 1 <= n_trees <= MAX_TREES:
        raise UsageError(f"The number of trees must be from 1 to {MAX_TREES:,}.")
    if save_as not in SUFFIXES:
        raise UsageError(f"Cannot save as {save_as!r}. Choose from: {', '.join(SUFFIXES)}.")
    grown: Iterable[tuple[Tree, Row]]
    if subjects is None:
        rows, order = _branching(matrix, like, order, runner)
        grown = ((grow_tree(rng, matrix=rows, order=order), {}) for _ in range(n_trees))
    elif (matrix, like, order) == (None, None, None):
        grown = [
            (s.tree, {"label": s.label, "subject": s.subject, "age": s.age})
            for s in paper_like_cohort(rng, n_trees, subjects)
        ]
    else:
        raise UsageError("--subjects has its own two matrices. Drop --matrix, --like and --order.")

    def write(numbered: tuple[int, tuple[Tree, Row]]) -> Row:
        number, (tree, columns) = numbered
        path = draft / f"simulated_{number:0{len(str(n_trees))}}{SUFFIXES[save_as]}"
        if save_as == "swc":
            write_swc(tree, path, [SIMULATED])
            return {"file": path.name, **columns}
        root = _write_phantom(tree, path, save_as, np.random.default_rng([seed, number]))
        return {"file": path.name, **columns, **root}

    output = OutputFolder(out, "simulate", overwrite=overwrite)
    output.check([SHEET], input_files(like))
    with output.writing(input_files(like)) as draft:
        if save_as != "swc":
            (draft / "truth").mkdir()
        listed = (runner or Runner()).local().map(write, enumerate(grown, 1), "Simulating", n_trees)
        write_csv(list(listed), draft / SHEET)
    return out / SHEET


def _write_phantom(tree: Tree, path: Path, save_as: str, rng: np.random.Generator) -> Row:
    """Write a picture of the tree and its truth, and return the sheet's cells for its root."""
    from PIL import Image

    from ramiform.simulate.phantoms import render_xray

    phantom = render_xray(tree, rng)
    if save_as == "dicom":
        from ramiform.simulate.dicom import as_dicom

        as_dicom(phantom).save_as(path, enforce_file_format=True)
    else:
        pixels = phantom.mask if save_as == "mask" else phantom.image
        Image.fromarray(pixels).save(path, compress_level=1)
    write_swc(phantom.tree, path.parent / "truth" / f"{path.stem}.swc", [SIMULATED])
    x, y = (round(float(value), 1) for value in phantom.root)
    return {"root_x": x, "root_y": y}


def _branching(
    matrix: Matrix | str | None, like: Source | None, order: int | None, runner: Runner | None
) -> tuple[Matrix | None, int]:
    """Return the R-matrix and the Strahler order that the options ask for."""
    if like is not None:
        if matrix is not None:
            raise UsageError("Give either --matrix or --like, not both.")
        cohort = open_source(like, label="none", subject="none", runner=runner, one_unit=False)
        if cohort.refused or not len(cohort):
            raise next(
                (r.error for r in cohort.refused if r.error), UsageError("No trees to copy.")
            )
        forms = canonical_forms(cohort.trees)
        matrix = pooled_r_matrix(forms).tolist()
        order = order or int(np.bincount(forms.strahler[forms.offsets[:-1]]).argmax())
    rows = _parse_matrix(matrix) if isinstance(matrix, str) else matrix
    if order is None:
        order = 4 if rows is None else len(rows) + 1
    return rows, order


def _parse_matrix(text: str) -> Sequence[Sequence[float]]:
    try:
        rows = [re.split(r"[,\s]+", row.strip()) for row in text.split(";") if row.strip()]
        return [[float(entry) for entry in row] for row in rows]
    except ValueError:
        raise UsageError(
            f"Cannot read the matrix {text!r}. Write it as '0.5,0.5; 0.4,0.25,0.35'."
        ) from None
