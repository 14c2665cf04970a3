"""SWC files to canonical strings, input checks on, beside np.loadtxt and navis-fastcore.

python -m benchmarks.reading            speed on one and two threads
python -m benchmarks.reading --memory   peak memory of a cohort of 20,000 real neurons
"""

import gzip
import hashlib
import re
import resource
import sys
import tempfile
import time
from pathlib import Path

import navis_fastcore
import numpy as np

from benchmarks.timing import best_times, need_data, show
from ramiform.describe.paper.strings import encode_strings
from ramiform.runner import Runner
from ramiform.sources.cohorts import read_cohort

COHORTS = ("mouse_cortex", "fly_medulla", "rat_disease", "brain_arteries")


def peer(folder: Path) -> None:
    for path in sorted(folder.iterdir()):
        table = np.loadtxt(path, encoding="latin1")
        navis_fastcore.strahler_index(table[:, 0].astype(np.int64), table[:, 6].astype(np.int64))


def ours(folder: Path, jobs: int) -> None:
    runner = Runner(jobs)
    encode_strings(read_cohort(folder, runner=runner).trees, runner=runner)


def control(jobs: int) -> None:
    """Work that never holds the GIL: what a second thread can give on this machine just now."""
    list(Runner(jobs).map(hashlib.sha256, [bytes(1 << 23)] * 16))


def unpack(cohort: Path, folder: Path, broken: bool = True) -> list[int]:
    """Copy a cohort's SWC files as plain text, so that neither side is timed on gzip."""
    sizes = []
    for number, path in enumerate(sorted(cohort.rglob("*.swc*"))):
        data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        if broken or len(re.findall(rb" -1\s", data)) < 2:
            sizes.append((folder / f"{number}.swc").write_bytes(data))
    return sizes


def speed(cohort: Path, broken: bool = True) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        sizes = unpack(cohort, folder, broken)
        jobs = (lambda: peer(folder), lambda: ours(folder, 1), lambda: ours(folder, 2))
        theirs, one, two = (1e3 * t / len(sizes) for t in best_times(*jobs, rounds=7))
    which = "" if broken else ", files in one piece"
    print(f"{cohort.name}{which}: {len(sizes)} files of {np.mean(sizes) / 1e3:.0f} kB")
    show("  one thread, times the peers", theirs / one, 2.5, note=f"{one:.3f} ms, {theirs:.3f} ms")
    alone, paired = best_times(lambda: control(1), lambda: control(2))
    note = f"{two:.3f} ms; hashing gains {alone / paired:.2f}"
    show("  two threads, times one", one / two, 1.7, note=note)


def memory(cohort: Path, n: int = 20_000) -> None:
    files = sorted(cohort.rglob("*.swc*"))
    start = time.perf_counter()
    trees = read_cohort([files[i % len(files)] for i in range(n)]).trees
    points = sum(tree.n_points for tree in trees)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6  # kB on Linux
    note = f"{points / 1e6:.0f} million points, {time.perf_counter() - start:.0f} s"
    show(f"Peak GB to read and go through {n:,} neurons", peak, 4, at_most=True, note=note)


if __name__ == "__main__":
    data = need_data() / "cohorts"
    if "--memory" in sys.argv:
        memory(data / COHORTS[0])
    else:
        speed(data / COHORTS[0], broken=False)  # we join broken pieces, and the peers do not
        for name in COHORTS:
            speed(data / name)
