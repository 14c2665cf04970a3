"""The whole `encode` command but its start-up, beside np.loadtxt and navis-fastcore.

The command lists, reads, checks and repairs the files, and prints two strings and a matrix for
each. The peers read them and give Strahler orders. The figure for two cores needs an idle machine.
"""

import os
import time
from contextlib import redirect_stderr, redirect_stdout
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.library_trees import ducts
from benchmarks.reading import COHORTS, peer, unpack
from benchmarks.timing import best_times, need_data, show
from ramiform.cli.trees import encode
from ramiform.formats.swc import write_swc

N_DUCTS = 600


def command(folder: Path, jobs: int) -> None:
    with Path(os.devnull).open("w") as sink, redirect_stdout(sink), redirect_stderr(sink):
        encode(sources=[str(folder)], jobs=jobs)


def race(name: str, folder: Path) -> None:
    sizes = [path.stat().st_size for path in folder.iterdir()]
    times = best_times(
        lambda: peer(folder), lambda: command(folder, 1), rounds=3, clock=time.process_time
    )
    theirs, ours = (1e3 * seconds / len(sizes) for seconds in times)
    print(f"{name}: {len(sizes)} files of {np.mean(sizes) / 1e3:.0f} kB")
    print(
        f"  one thread, CPU ms a file: {ours:.3f} against {theirs:.3f}, {theirs / ours:.2f} times"
    )
    theirs, ours = best_times(lambda: peer(folder), lambda: command(folder, 2), rounds=3)
    show("  two cores, times the peers", theirs / ours, 5)


def main() -> None:
    with TemporaryDirectory() as folder:
        for number, tree in enumerate(islice(ducts(0), N_DUCTS)):
            write_swc(tree, Path(folder, f"{number}.swc"))
        race("simulated ducts", Path(folder))
    for name in COHORTS:
        with TemporaryDirectory() as folder:
            unpack(need_data() / "cohorts" / name, Path(folder))
            race(name, Path(folder))


if __name__ == "__main__":
    main()
