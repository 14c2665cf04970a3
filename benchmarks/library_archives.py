"""Write perturbed real neurons as an archive would serve them: SWC in zip and tar, with sheets.

One file in 100 is broken, and one in 500 is an earlier tree moved elsewhere, under a new name.
Usage: python -m benchmarks.library_archives FOLDER [N]
"""

import io
import sys
import tarfile
import zipfile
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from benchmarks.library_trees import perturbed
from benchmarks.timing import need_data
from ramiform.sources.cohorts import read_cohort
from ramiform.tree.canonical import canonical_form
from ramiform.tree.tree import Tree

SHEETS = {
    "fly": "fly_medulla/cohort.csv",
    "mouse": "mouse_cortex/cre.csv",
    "rat": "rat_disease/cohort.csv",
}
MOST_NODES = 200
ARCHIVES = 10
BREAKS = {
    "empty": lambda rows: [],
    "cut": lambda rows: [*rows[:-1], rows[-1][:9]],
    "page": lambda rows: ["<html><body><h1>503 Service Unavailable</h1></body></html>"],
    "twice": lambda rows: [*rows, "2 3 0 0 0 1 1"],
    "word": lambda rows: [*rows[:-1], rows[-1].replace(" 3 ", " 3 #VALUE! ", 1)],
    "loop": lambda rows: [rows[0].replace(" -1", " 2"), *rows[1:]],
    "gap": lambda rows: [rows[0], *rows[2:]],
    "roots": lambda rows: [rows[0], rows[1].rpartition(" ")[0] + " -1", *rows[2:]],
}


def swc_rows(tree: Tree, shift: float) -> list[str]:
    parents = np.where(tree.parent < 0, -1, tree.parent + 1)
    numbers = np.arange(tree.n_points) + 1
    table = np.column_stack(
        [numbers, 3 - 2 * (numbers == 1), tree.xyz + shift, tree.radius, parents]
    )
    return ("%d %d %.2f %.2f %.2f %.3f %d\n" * len(table) % (*table.ravel().tolist(),)).splitlines()


def files() -> Iterator[tuple[str, str, str]]:
    """Yield each file's name, its text, and its cells of the sheet."""
    trees, cells = [], []
    for species, sheet in SHEETS.items():
        cohort = read_cohort(need_data() / "cohorts" / sheet)
        for tree, case in zip(cohort.trees, cohort.cases, strict=True):
            if canonical_form(tree).n_nodes <= MOST_NODES:
                trees.append(tree)
                # Copies of one neuron are not independent, so they share a subject.
                cells.append(f"{species},{case.label},{case.subject or Path(case.file).stem}")
    last = None
    for i, drawn in enumerate(perturbed(trees, 0)):
        copy = i % 500 == 499
        number, tree = last = last if copy else drawn
        rows, note = swc_rows(tree, 100 * copy), "-copy" * copy
        if i % 100 == 50:
            note = list(BREAKS)[i // 100 % len(BREAKS)]
            rows, note = BREAKS[note](rows), f"-{note}"
        yield f"swc/{i:06}{note}.swc", "\n".join(rows), f"{cells[number]},{10 + i % 83}"


def with_sheet(batch: Iterable[tuple[str, str, str]]) -> Iterator[tuple[str, bytes]]:
    sheet = ["file,species,cell type,animal,age"]
    for name, text, cells in batch:
        sheet.append(f"{name},{cells}")
        yield name, text.encode()
    yield "cells.csv", "\n".join(sheet).encode()


def main(folder: str, n: str = "100000") -> None:
    Path(folder).mkdir(parents=True, exist_ok=True)
    stream = files()
    for number in range(ARCHIVES):
        members, stem = with_sheet(islice(stream, int(n) // ARCHIVES)), f"{folder}/batch{number}"
        if number % 2:
            with zipfile.ZipFile(f"{stem}.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as out:
                for name, data in members:
                    out.writestr(name, data)
            continue
        with tarfile.open(f"{stem}.tar.gz", "w:gz", compresslevel=1) as tar:
            for name, data in members:
                member = tarfile.TarInfo(name)
                member.size = len(data)
                tar.addfile(member, io.BytesIO(data))


if __name__ == "__main__":
    main(*sys.argv[1:])
