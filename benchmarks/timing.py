"""What every benchmark shares: the data folder, side-by-side timing and the result line."""

import os
import time
from collections.abc import Callable
from pathlib import Path

DATA = Path(os.environ.get("RAMIFORM_DATA", Path(__file__).parents[2] / "shared"))


def need_data() -> Path:
    """Return the folder of public data, or end the benchmark, saying why."""
    if not (DATA / "cohorts").is_dir():
        print(f"Skipped: no public data in {DATA}; set RAMIFORM_DATA to its folder.")
        raise SystemExit
    return DATA


def best_times(
    *jobs: Callable[[], object], rounds: int = 5, clock: Callable[[], float] = time.perf_counter
) -> list[float]:
    """Return each job's best time in seconds. Jobs take turns, so that drift hits all alike."""
    best = [float("inf")] * len(jobs)
    for _ in range(rounds):
        for i, job in enumerate(jobs):
            start = clock()
            job()
            best[i] = min(best[i], clock() - start)
    return best


def show(name: str, value: float, target: float, *, at_most: bool = False, note: str = "") -> None:
    """Print a measured figure beside its target."""
    met = value <= target if at_most else value >= target
    bound = "at most" if at_most else "at least"
    print(f"{name}: {value:.3f} (target {bound} {target:g}: {'met' if met else 'MISSED'}) {note}")
