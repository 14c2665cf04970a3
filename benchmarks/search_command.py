"""A whole `ramiform search`, start-up included, on a large library and on a thousand trees.

Usage: python -m benchmarks.search_command FOLDER [ducts|neurons] [N], after benchmarks.library.
"""

import sys

from benchmarks.commands import command
from benchmarks.library import arguments, library_of
from benchmarks.library_trees import KINDS
from benchmarks.timing import best_times, show
from ramiform.formats.swc import write_swc

OPTIONS = ([], ["--method", "prufer"], ["--where", "age<10"])


def main() -> None:
    folder, kind, n = arguments()
    libraries = [library_of(folder, kind, size).path for size in (n, 1000)]
    write_swc(next(KINDS[kind](1)), query := folder / f"{kind}.swc")
    for options in OPTIONS:
        search = sys.executable, "-m", "ramiform", "search", query, *options
        large, small = best_times(*(command(*search, "--in", path) for path in libraries))
        name = f"{' '.join(['search', *options])}, {n:,} {kind} over 1,000"
        show(name, large / small, 1.5, at_most=True, note=f"{large:.2f} against {small:.2f} s")


if __name__ == "__main__":
    main()
