"""Write trees in another format."""

from dataclasses import dataclass, replace
from pathlib import Path

from ramiform.errors import UsageError
from ramiform.files import OutputFolder
from ramiform.formats.kinds import format_of
from ramiform.formats.writers import WRITTEN, output_names, tree_bytes, written_format
from ramiform.runner import Runner
from ramiform.sheets.cells import USUAL, candidates
from ramiform.sources.containers import identity
from ramiform.sources.own_sheet import COPIES_MARK, OWN_SHEET
from ramiform.tree.cohort import Case, Cohort
from ramiform.tree.cuts import Cut
from ramiform.wording import counted
from ramiform.workflows.outputs import input_files
from ramiform.workflows.sources import Source, open_source

POINTS_FILE = "trees.parquet"
COPIES_TEXT = """These trees are converted copies of those in a folder above this one.
Ramiform skips them when it reads that folder. Delete this file to have it read both.
"""


@dataclass(frozen=True, repr=False)
class Conversion:
    """What :func:`convert_trees` wrote. It can be given as a source, to read that back.

    Attributes
    ----------
    files
        The files that were written. Any sheet is the last.
    cohort
        The cohort that was read.
    notes
        What the format could not hold.
    """

    files: list[Path]
    cohort: Cohort
    notes: tuple[str, ...] = ()

    def __repr__(self) -> str:
        trees, files = counted(len(self.cohort), "tree"), counted(len(self.files), "file")
        return f"<Conversion of {trees} to {files}>"

    def __fspath__(self) -> str:
        if not self.files:
            raise UsageError("The conversion wrote nothing, as no tree could be read.")
        return str(self.files[-1])


def convert_trees(
    source: Source,
    out: str | Path,
    *,
    to: str | None = None,
    overwrite: bool = False,
    label: str | None = None,
    subject: str | None = None,
    cut: Cut | None = None,
    runner: Runner | None = None,
) -> Conversion:
    """Write a source's trees as strict SWC, Newick, GraphML, VTP or Parquet.

    Parameters
    ----------
    source
        Anything that :func:`open_source` takes.
    out
        A file, whose extension gives the format, or a folder. A folder gets a file for each
        tree and a cohort.csv, or one trees.parquet. A place among the originals is refused.
    to
        The format for a folder; SWC by default.
    overwrite
        Replace files that hold something else. An input is never replaced.
    label, subject
        The columns to use, or "none". By default they are found by their usual names.
    cut
        The part of each tree to write.
    runner
        Where the work runs, and who hears of its progress.

    Returns
    -------
    Conversion
        The files that were written.
    """
    out, runner = Path(out), runner or Runner()
    one_file = format_of(out.name) is not None and not out.is_dir()
    kind = written_format(out.name if one_file else to or "swc")
    if one_file and to and written_format(to) != kind:
        raise UsageError(f"{out} is not a name for {to}. Change its extension, or leave out --to.")
    if not one_file and out.suffix.lower() in (".csv", ".json", ".txt", ".vtk", ".xml", ".zip"):
        written_format(out.suffix)
    cohort = open_source(
        source, label=label, subject=subject, cut=cut, runner=runner, one_unit=False
    )
    if not len(cohort):
        return Conversion([], cohort)
    if one_file and len(cohort) > 1 and kind not in ("newick", "parquet"):
        raise UsageError(
            f"There are {len(cohort):,} trees, and a file of {kind} holds one. "
            f"Name a folder instead, with --to {kind}."
        )
    folder = out.parent if one_file else out
    # No record: converted trees may be the only copies left, so even they need --overwrite.
    output = OutputFolder(folder, "convert", overwrite=overwrite, recorded=False)
    # A Parquet file in a folder is not read as trees.
    enclosing = None if kind == "parquet" else _enclosing_folder(source, out)
    if one_file and enclosing:
        raise UsageError(
            f"{out} would lie among the originals, whose folder would then give each tree twice. "
            "Choose a place outside that folder with -o."
        )
    if not one_file and kind != "parquet" and _holds_originals(out, cohort, enclosing):
        names = output_names(cohort.cases, WRITTEN[kind])
        replace(output, overwrite=True).check(names, input_files(source, cohort))
        raise UsageError(
            f"{out} holds the originals, and would then hold each tree twice. "
            "Choose another folder with -o."
        )
    with output.writing(input_files(source, cohort)) as draft:
        names = _write(cohort, draft, out.name if one_file else None, kind, runner)
        if enclosing:
            (draft / COPIES_MARK).write_text(COPIES_TEXT, "utf-8")
    return Conversion([folder / name for name in names], cohort, _losses(cohort, kind))


def _enclosing_folder(source: Source, out: Path) -> Path | None:
    """Return the folder among the sources in which ``out`` lies, if there is one."""
    place = Path(identity(out))
    folders = (path for path in map(Path, input_files(source)) if path.is_dir())
    return next((folder for folder in folders if place.is_relative_to(identity(folder))), None)


def _holds_originals(out: Path, cohort: Cohort, enclosing: Path | None) -> bool:
    """Say whether the copies would lie among their originals.

    A folder that is merely above them, as the working folder often is, does not count.
    """
    place = Path(identity(out))
    origins = (Path(case.origin) for case in cohort.cases if case.origin)
    if enclosing:
        return any(origin.is_relative_to(place) for origin in origins)
    if any(Path(sheet).parent == place for sheet in cohort.sheets):
        return any(origin.is_relative_to(place) for origin in origins)
    return any(origin.parent == place and origin.is_file() for origin in origins)


def _write(cohort: Cohort, folder: Path, name: str | None, kind: str, runner: Runner) -> list[str]:
    trees = runner.track(cohort.trees, "Writing")
    if kind == "parquet":
        from ramiform.formats.parquet import write_parquet

        write_parquet(trees, cohort.cases, folder / (name or POINTS_FILE))
        return [name or POINTS_FILE]
    if name is not None:
        with (folder / name).open("wb") as file:
            file.writelines(tree_bytes(tree, kind) for tree in trees)
        return [name]
    from ramiform.report.tables import write_csv

    names = output_names(cohort.cases, WRITTEN[kind])
    for tree, own in zip(trees, names, strict=True):
        (folder / own).parent.mkdir(parents=True, exist_ok=True)
        (folder / own).write_bytes(tree_bytes(tree, kind))
    write_csv(list(map(_row, names, cohort.cases)), folder / OWN_SHEET)
    return [*names, OWN_SHEET]


def _row(name: str, case: Case) -> dict[str, str | None]:
    """Return the case's row, in which the label and subject are found without being named."""
    row: dict[str, str | None] = {"file": name}
    if "/" in name:  # an empty column keeps the subfolders from being read as classes
        row["label"] = None
    usual = set()
    for role in USUAL:
        if getattr(case, role) is not None:
            row[role] = getattr(case, role)
        usual.update(candidates(list(case.columns), role))
    row["source"] = case.name
    for heading, text in case.columns.items():
        if text != case.file and not (heading in usual and text in (case.label, case.subject)):
            row[f"source {heading}" if heading in row or heading in usual else heading] = text
    return row


def _losses(cohort: Cohort, kind: str) -> tuple[str, ...]:
    if kind not in ("swc", "vtp"):
        return ()
    unplaced = stated = 0
    for tree in cohort.trees:
        unplaced += tree.xyz is None
        stated += tree.xyz is not None and tree.length is not None and kind == "swc"
    notes = {
        f"Gave schematic positions, marked as such, to {counted(unplaced, 'tree')}.": unplaced,
        f"SWC has no place for the stated edge lengths of {counted(stated, 'tree')}, whose edges "
        "will read back as straight lines. GraphML, VTP and Parquet keep them.": stated,
    }
    return tuple(note for note, count in notes.items() if count)
