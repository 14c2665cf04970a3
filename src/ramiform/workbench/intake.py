"""Bring files into the folder. No file that is there already is ever replaced."""

import filecmp
import re
from contextlib import suppress
from itertools import count
from pathlib import Path

import numpy as np

from ramiform.corrections.records import digest_of
from ramiform.errors import InputError
from ramiform.formats.kinds import format_of, suffix_of
from ramiform.images.kinds import HEAD_BYTES, is_image
from ramiform.runner import Runner
from ramiform.sheets.read import SHEET_SUFFIXES
from ramiform.sources.containers import is_archive, is_clutter
from ramiform.workbench.bench import DRAFT, Workbench
from ramiform.workbench.listing import archive_error, is_inside
from ramiform.workbench.sheet_import import refuse_old_workbook

MAX_NAME_BYTES = 200
MAX_DEPTH = 12
COMPANIONS = (".raw", ".zraw", *SHEET_SUFFIXES)  # a header's pixels, positions, or labels
# What Windows would take for a drive, a stream or a device is refused everywhere.
UNSAFE = re.compile(r"[\x00-\x1f\\/:]|[. ]$|^(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)
EXAMPLES = {  # the R-matrix of each class
    "bushy": ((0.25, 0.75), (0.2, 0.2, 0.6), (0.15, 0.15, 0.2, 0.5)),
    "spindly": ((0.55, 0.45), (0.5, 0.2, 0.3), (0.5, 0.2, 0.1, 0.2)),
}
EXAMPLES_PER_CLASS = 8


def check_name(name: str, remedy: str = "rename the file") -> None:
    """Refuse what cannot be the name of one file or folder."""
    if not name or is_clutter(name) or UNSAFE.search(name) or len(name.encode()) > MAX_NAME_BYTES:
        raise InputError("that name cannot be used in the folder", remedy)


def destination(bench: Workbench, name: str) -> Path:
    """Return where a file of this relative name belongs, or refuse the name."""
    steps = name.split("/")
    path = bench.folder.joinpath(*steps)
    if len(steps) > MAX_DEPTH:
        raise InputError("that name cannot be used in the folder", "move the file further up")
    for step in steps:
        check_name(step)
    if not is_inside(bench.folder, path.parent):
        raise InputError("a link would take that file out of the folder", "rename its folder")
    if is_archive(name):
        raise archive_error()
    refuse_old_workbook(name)
    return path


def take_in(bench: Workbench, draft: Path, name: str) -> tuple[str, bool]:
    """Move a received file into place. Returns its name there, and whether it is new."""
    path = destination(bench, name)
    with draft.open("rb") as stream:
        known = is_image(name, stream.read(HEAD_BYTES))
    if not (known or format_of(name) or suffix_of(name, COMPANIONS) or _is_model(draft)):
        raise InputError("it is not an image, a tree or a model in a known format")
    path.parent.mkdir(parents=True, exist_ok=True)
    stem, dot, ending = path.name.partition(".")
    with bench.lock:
        for number in count(2):
            if not (path.exists() or path.is_symlink()):
                draft.rename(path)
                return path.relative_to(bench.folder).as_posix(), True
            if path.is_file() and is_inside(bench.folder, path) and filecmp.cmp(draft, path, False):
                break
            if ending.lower() in ("raw", "zraw", "mhd", "nhdr"):  # a header names its pixels' file
                raise InputError(
                    "another file has that name", "add the pair in a folder of its own"
                )
            path = path.with_name(f"{stem} ({number}){dot}{ending}")
    return path.relative_to(bench.folder).as_posix(), False


def _is_model(path: Path) -> bool:
    from ramiform.classify.model import is_model

    return is_model(path)


def add_examples(bench: Workbench, runner: Runner) -> tuple[str, None]:
    """Add simulated X-rays of two kinds of ductal tree, to try the workbench on."""
    from PIL import Image

    from ramiform.simulate.growth import grow_tree
    from ramiform.simulate.phantoms import render_xray

    wanted = [(kind, n) for kind in EXAMPLES for n in range(1, EXAMPLES_PER_CLASS + 1)]
    rng, draft = np.random.default_rng(0), bench.path(f"{DRAFT}example.png")
    for kind, number in runner.track(wanted, "Simulating"):
        tree = grow_tree(rng, matrix=EXAMPLES[kind], nodes=(30, 64), flatness=0.4)
        Image.fromarray(render_xray(tree, rng, size=900).image).save(draft, compress_level=1)
        name, _ = take_in(bench, draft, f"{kind}/simulated_{number}.png")
        bench.change({name: {"simulated": digest_of([bench.folder / name])}})
    draft.unlink(missing_ok=True)
    bench.rescan()
    return f"Added {len(wanted)} simulated X-rays. They are not real anatomy.", None


def clear_examples(bench: Workbench) -> int:
    """Delete the simulated X-rays and return their number. Any other content is left alone."""
    examples = [i for i in bench.read_all() if bench.said(i).get("simulated") == i.digest]
    for item in examples:
        path = bench.folder / item.entry.file
        path.unlink()
        if path.parent != bench.folder:
            with suppress(OSError):  # it holds other files too
                path.parent.rmdir()
    with bench.lock:
        bench.settings.put({item.name: None for item in examples})
    bench.rescan()
    return len(examples)
