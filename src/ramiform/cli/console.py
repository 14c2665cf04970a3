"""What commands show: results on standard output; progress and warnings on standard error."""

import json
import logging
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from time import monotonic
from typing import TYPE_CHECKING, Any

import typer

from ramiform.wording import kind_of_note

if TYPE_CHECKING:
    from ramiform.runner import Runner
    from ramiform.tree.cohort import InputRecord

QUIET_SECONDS = 0.5  # shorter work gets no progress bar
REPAIRS_SHOWN = 5
# File names and labels must not be able to steer the terminal.
ESCAPED = {code: f"\\x{code:02x}" for code in [*range(32), *range(127, 160)] if code not in (9, 10)}


def print_line(text: str) -> None:
    """Print a result."""
    print(text.translate(ESCAPED))


def warn(text: str) -> None:
    """Print a note or a warning, unless the log has shown it."""
    if kind_of_note(text) != "logged":
        print(text.translate(ESCAPED), file=sys.stderr)


def print_json(value: Any) -> None:
    """Print one JSON line."""
    print(json.dumps(value, allow_nan=False))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print aligned columns that are never cut or wrapped, so that they can be piped."""
    cells = [list(header), *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print_line("  ".join(map(str.ljust, row, widths)).rstrip())


class _Shown(logging.Handler):
    """Prints each line once, though a command may open a source twice."""

    def __init__(self) -> None:
        super().__init__()
        self._seen: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (line := record.getMessage()) not in self._seen:
            self._seen.add(line)
            warn(line)


@contextmanager
def showing_log() -> Iterator[None]:
    """Print what the library logs while a command runs."""
    log, shown = logging.getLogger("ramiform"), _Shown()
    log.setLevel(logging.INFO)
    log.addHandler(shown)
    try:
        yield
    finally:
        log.removeHandler(shown)


@contextmanager
def running(jobs: int | None = None, scheduler: str | None = None) -> Iterator["Runner"]:
    """Yield a runner that shows progress: bars on a terminal, a line for each stage elsewhere."""
    from ramiform.runner import Runner

    started = monotonic()
    tasks: dict[str, Any] = {}
    bars: Any = None

    def progress(stage: str, done: int, total: int | None) -> None:
        nonlocal bars
        if monotonic() - started < QUIET_SECONDS:
            return
        if not sys.stderr.isatty():
            if stage not in tasks:
                tasks[stage] = None
                warn(f"{stage}...")
            return
        if bars is None:
            from rich.console import Console
            from rich.progress import Progress

            bars = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
            stack.enter_context(bars)
        if stage not in tasks:
            tasks[stage] = bars.add_task(stage.replace("[", r"\["))
        bars.update(tasks[stage], completed=done, total=total, visible=done != total)

    with ExitStack() as stack:
        if jobs is not None:
            import numpy  # noqa: F401  (only a library that is loaded can be limited)
            from threadpoolctl import threadpool_limits

            stack.enter_context(threadpool_limits(jobs))
        yield Runner(jobs, scheduler, progress)


def finish(log: Sequence["InputRecord"], notes: Iterable[str] = ()) -> None:
    """Show the notes, repairs and refusals, then exit with status 1 if any input was refused."""
    for note in notes:
        warn(note)
    repaired = [record for record in log if record.status == "repaired"]
    for record in repaired[:REPAIRS_SHOWN]:
        verb = "Repaired" if record.provenance == "file" else "Read"
        warn(f"{verb} {record.file}: {'; '.join(record.repairs)}.")
    if len(repaired) > REPAIRS_SHOWN:
        warn(f"And {len(repaired) - REPAIRS_SHOWN:,} more; `ramiform check` lists them.")
    refused = [record for record in log if record.status == "refused"]
    for record in refused:
        warn(f"Refused {record.error}")
    if refused:
        raise typer.Exit(1)
