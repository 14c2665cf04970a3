"""Long work in the background, one job at a time, with progress and cancelling."""

import threading
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count

from ramiform.errors import RamiformError
from ramiform.runner import Runner
from ramiform.workbench.bench import ConflictError
from ramiform.workbench.routes.replies import explain

# Returns a message for the user, and the name of what it made, if anything.
Work = Callable[[Runner], tuple[str, str | None]]


class _Cancelled(BaseException):
    """Not an Exception, so that no handler of a bad file can swallow it."""


@dataclass
class Job:
    id: int
    kind: str
    title: str
    state: str = "running"  # then "done", "failed" or "cancelled"
    stage: str = "Starting"
    done: int = 0
    total: int | None = None
    cancelling: bool = False
    message: str = ""
    made: str | None = None


class Jobs:
    def __init__(self, threads: int | None = None) -> None:
        self.latest: Job | None = None
        self._threads, self._numbers, self._lock = threads, count(1), threading.Lock()

    def start(self, kind: str, title: str, work: Work) -> Job:
        with self._lock:
            if self.latest is not None and self.latest.state == "running":
                raise ConflictError(f"{self.latest.title} is still running. Wait, or cancel it.")
            job = self.latest = Job(next(self._numbers), kind, title)
        threading.Thread(target=self._run, args=(job, work), daemon=True).start()
        return job

    def cancel(self) -> None:
        if self.latest is not None:
            self.latest.cancelling = True

    def _run(self, job: Job, work: Work) -> None:
        def progress(stage: str, done: int, total: int | None) -> None:
            if job.cancelling:
                raise _Cancelled
            job.stage, job.done, job.total = stage, done, total

        try:
            job.message, job.made = work(Runner(self._threads, progress=progress))
            job.state = "done"
        except _Cancelled:
            job.state = "cancelled"
        except Exception as error:
            if not isinstance(error, RamiformError | OSError):
                traceback.print_exc()
            job.message, job.state = explain(error), "failed"
