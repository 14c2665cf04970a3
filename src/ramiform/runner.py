"""Run many independent tasks on threads or on a Dask cluster, in order and with progress."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from time import monotonic, sleep
from typing import Any, TypeVar

from ramiform.errors import RamiformError, UsageError

Item = TypeVar("Item")
Result = TypeVar("Result")
Progress = Callable[[str, int, int | None], None]
Pool = tuple[Executor, Callable[[], int]]  # and how many tasks it can run at once just now

CONNECT_SECONDS = 10


def available_cores() -> int:
    """Return the number of cores that this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@dataclass(frozen=True)
class Runner:
    """Where long work runs, and who hears of its progress. Functions take it as ``runner``.

    Parameters
    ----------
    jobs
        The number of threads; all cores by default.
    scheduler
        The address of a Dask scheduler, to use its workers instead of threads.
    progress
        Called with (stage, done, total or None). It cancels the work by raising.
    """

    jobs: int | None = None
    scheduler: str | None = None
    progress: Progress | None = None

    def local(self) -> "Runner":
        """Return a runner for tasks that share memory or are too small to send away."""
        return self if self.scheduler is None else replace(self, scheduler=None)

    def track(self, items: Iterable[Item], stage: str, total: int | None = None) -> Iterator[Item]:
        """Yield ``items``, reporting progress if ``stage`` has a name."""
        if self.progress is None or not stage:
            yield from items
            return
        if total is None and isinstance(items, Sized):
            total = len(items)
        self.progress(stage, 0, total)
        for done, item in enumerate(items, 1):
            yield item
            self.progress(stage, done, total)

    def map(
        self,
        task: Callable[[Item], Result],
        items: Iterable[Item],
        stage: str = "",
        total: int | None = None,
    ) -> Iterator[Result]:
        """Yield ``task(item)`` in the order of ``items``, with few tasks in memory at once."""
        if total is None and isinstance(items, Sized):
            total = len(items)
        alone = self.scheduler is None and 1 in (self.jobs or available_cores(), total)
        return self.track(map(task, items) if alone else self._spread(task, items), stage, total)

    def _spread(self, task: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        pending: deque[Future[Result]] = deque()
        with self._threads() if self.scheduler is None else self._cluster() as (executor, width):
            try:
                for item in items:
                    pending.append(executor.submit(task, item))
                    while len(pending) > 2 * width():
                        yield _result(pending.popleft(), width)
                while pending:
                    yield _result(pending.popleft(), width)
            finally:
                for future in pending:
                    future.cancel()

    @contextmanager
    def _threads(self) -> Iterator[Pool]:
        width = self.jobs or available_cores()
        with ThreadPoolExecutor(width) as threads:
            yield threads, lambda: width

    @contextmanager
    def _cluster(self) -> Iterator[Pool]:
        try:
            from distributed import Client, KilledWorker
            from distributed.client import ClosedClientError
            from distributed.comm import CommClosedError
        except ImportError:
            raise UsageError("A scheduler needs Dask. Install Ramiform's [dask] extra.") from None
        try:
            client = Client(self.scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise UsageError(
                f"No Dask scheduler answers at {self.scheduler}: {error}. "
                "Check the address that `dask scheduler` printed."
            ) from None

        @lru_cache(maxsize=1)
        def threads_at(second: int) -> int:
            """Workers come and go, as under a queue, so they are counted again every second."""
            try:
                if client.status == "running":
                    return int(sum(client.nthreads().values()))
            except OSError:
                pass
            raise CancelledError

        with client:
            try:
                while not threads_at(int(monotonic())):
                    if self.progress is not None:
                        self.progress("Waiting for the cluster's first worker", 0, None)
                    sleep(0.2)
                _check_releases(client)
                yield client.get_executor(pure=False), lambda: threads_at(int(monotonic())) or 1
            except KilledWorker:
                raise RamiformError(
                    "Several workers died on one task. Give each more memory, and run this again."
                ) from None
            except (CancelledError, CommClosedError, ClosedClientError):
                raise RamiformError(
                    f"The scheduler at {self.scheduler} has gone. Start it, and run this again."
                ) from None


def _result(future: Future[Result], width: Callable[[], int]) -> Result:
    """Wait for a task. One sent to a dying scheduler never ends, but ``width`` then raises."""
    while not future.done() and not wait([future], timeout=1).done:
        width()
    return future.result()


def _check_releases(client: Any) -> None:
    """Another release may give other results, and nothing would show it."""
    from importlib.metadata import PackageNotFoundError, version

    own = version("ramiform")
    for worker, found in client.run(version, "ramiform", on_error="return").items():
        if isinstance(found, str | PackageNotFoundError) and found != own:
            has = f"release {found}" if isinstance(found, str) else "no Ramiform"
            raise UsageError(f"The worker {worker} has {has}. Install release {own} there.")
