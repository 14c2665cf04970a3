"""The time that a user waits in an open library: from a tree to its ten re-ranked hits.

Usage: python -m benchmarks.search_wait LIBRARY QUERIES [SOURCE_FOLDER]

LIBRARY may come from benchmarks.library, and QUERIES is a folder of tree files. With the `src`
folder of another release, that release is timed too, in turns, and its hits are compared. Times
are CPU time on one thread. Each query's best of several rounds counts.
"""

import json
import os
import subprocess
import sys
import time

import numpy as np

import ramiform

N_QUERIES, ROUNDS = 60, 7
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


def serve(library: str, folder: str) -> None:
    """Time one round for each line of input. It uses only what every release has."""
    opened = ramiform.Library(library, runner=ramiform.Runner(jobs=1))
    trees = list(ramiform.open_source(folder).trees[:N_QUERIES])
    for _ in sys.stdin:
        seconds = []
        for queries in [*trees, trees]:
            start = time.process_time()
            results = opened.search(queries)
            seconds.append(time.process_time() - start)
        hits = [[(hit.case.name, hit.score) for hit in result.hits] for result in results]
        print(json.dumps([seconds, hits]), flush=True)


def worker(library: str, folder: str, source: str | None) -> subprocess.Popen:
    env = os.environ | ONE_THREAD | ({"PYTHONPATH": source} if source else {})
    words = [sys.executable, "-P", __file__, "--serve", library, folder]
    return subprocess.Popen(words, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def one_round(process: subprocess.Popen) -> tuple[list, list]:
    process.stdin.write(b"\n")
    process.stdin.flush()
    return json.loads(process.stdout.readline())


def main(library: str, folder: str, *others: str) -> None:
    workers = {source: worker(library, folder, source) for source in (None, *others)}
    rounds = [{source: one_round(one) for source, one in workers.items()} for _ in range(ROUNDS)]
    for source, process in workers.items():
        process.communicate()
        *singles, batch = 1e3 * np.min([timed[source][0] for timed in rounds], axis=0)
        same = rounds[-1][source][1] == rounds[-1][None][1]
        print(
            f"{source or 'this release'}: {np.median(singles):.2f} ms for one query, "
            f"{batch / len(singles):.2f} ms a query in a batch of {len(singles)}"
            + ("" if source is None else f"; hits and scores {'equal' if same else 'DIFFER'}")
        )


if __name__ == "__main__":
    if sys.argv[1] == "--serve":
        serve(*sys.argv[2:])
    else:
        main(*sys.argv[1:])
