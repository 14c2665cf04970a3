"""What reading a source or a record shows, remembered so that a large cohort opens at once."""

import json
import zlib
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from ramiform import __version__
from ramiform.corrections.history import History, count_tips
from ramiform.corrections.journal import Event
from ramiform.corrections.records import digest_of
from ramiform.errors import InputError
from ramiform.files import write_durably
from ramiform.sources.entries import Entry, Reading, read_entry
from ramiform.workbench.images import read_pixels
from ramiform.workbench.listing import files_of
from ramiform.workbench.remedies import for_page


class SourceFacts(NamedTuple):
    """``tips`` has an entry for each tree in the file; ``why`` says why it is refused.

    ``grid`` and ``dimensions`` are an image's, so that its tree is placed without decoding it.
    """

    stamp: str
    digest: str = ""
    tips: tuple[int, ...] = ()
    why: str | None = None
    grid: dict[str, Any] | None = None
    dimensions: int = 0


class RecordFacts(NamedTuple):
    """``state`` is None where the record changes nothing about its source.

    ``edits`` is a checksum of the steps in force, which checking a case does not change.
    """

    size: int
    state: str | None = None
    revision: int = 0
    tips: int | None = None
    confidence: float | None = None
    why: str | None = None
    edits: int = 0


def reason(error: InputError) -> str:
    """Return the cause and remedy as sentences, without the file's name."""
    text = for_page(str(InputError(error.cause, error.remedy, None, error.line))) or error.cause
    return text[0].upper() + text[1:]


def as_error(why: str) -> InputError:
    """Undo :func:`reason`."""
    return InputError(why[0].lower() + why[1:].removesuffix("."))


def summarise(history: History) -> RecordFacts:
    if not history.n_done:
        return RecordFacts(history.size, revision=history.revision)
    tracing = history.tracing
    state = "checked" if history.checked else "corrected" if history.by_hand else None
    if state is None and tracing:
        state = "doubtful" if history.is_doubtful else "automatic"
    return RecordFacts(
        history.size,
        state,
        history.revision,
        history.done[-1]["tips"],
        round(tracing["confidence"], 3) if tracing else None,
        edits=_checksum(history.done[-1]),
    )


def _checksum(step: Event) -> int:
    if step["action"]["tool"] == "load":
        return 0
    return zlib.crc32(" ".join(step["patch"].values()).encode())


def read_trees(entry: Entry, folder: Path, stamp: str) -> Reading:
    """Read a tree file, raising InputError if it is refused."""
    files_of(entry, folder)
    reading = _read_once(_Version(folder, entry.file, stamp, entry))
    if reading.record.error is not None:
        raise reading.record.error
    return reading


@dataclass(frozen=True)
class _Version:
    folder: Path
    file: str
    stamp: str
    entry: Entry = field(compare=False)


@lru_cache(maxsize=4)  # a file of many trees is many cases in a row
def _read_once(version: _Version) -> Reading:
    return read_entry(version.entry)


class Facts:
    """A cache: losing its file costs only the time to read the folder again."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.sources: dict[str, SourceFacts] = {}
        self.records: dict[str, RecordFacts] = {}
        self.troubles: dict[str, tuple[str, str]] = {}  # by name: what was tried, and why it failed
        with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
            saved = json.loads(path.read_bytes())
            if saved["release"] == __version__:
                self.troubles = {k: (v[0], v[1]) for k, v in saved["troubles"].items()}
                self.sources = {k: SourceFacts(*v) for k, v in saved["sources"].items()}
                self.records = {k: RecordFacts(*v) for k, v in saved["records"].items()}

    def forget_refusals(self) -> None:
        self.sources = {name: facts for name, facts in self.sources.copy().items() if not facts.why}
        _read_once.cache_clear()

    def save(self) -> None:
        # A refusal is tried afresh in each run: its cause may lie outside the file.
        sources = {name: facts for name, facts in self.sources.copy().items() if not facts.why}
        records = {name: facts for name, facts in self.records.copy().items() if not facts.why}
        saved: dict[str, Any] = {"release": __version__, "sources": sources, "records": records}
        saved["troubles"] = self.troubles.copy()
        with suppress(OSError):
            write_durably(self._path, json.dumps(saved).encode())

    def of_source(self, entry: Entry, folder: Path, stamp: str) -> SourceFacts:
        known = self.sources.get(entry.file)
        if known is None or known.stamp != stamp:
            known = self.sources[entry.file] = _read_source(entry, folder, stamp)
        return known

    def of_record(self, path: Path) -> RecordFacts:
        known, size = self.records.get(path.name), path.stat().st_size
        if known is None or known.size != size:
            try:
                known = summarise(History(path))._replace(size=size)
            except InputError as error:
                known = RecordFacts(size, "refused", why=reason(error))
            self.records[path.name] = known
        return known


def _read_source(entry: Entry, folder: Path, stamp: str) -> SourceFacts:
    try:
        paths = files_of(entry, folder)
        if not entry.format:
            image = read_pixels(entry, folder)
            grid = asdict(image.grid)
            return SourceFacts(stamp, digest_of(paths), grid=grid, dimensions=len(image.shape))
        trees = read_trees(entry, folder, stamp).trees
        return SourceFacts(stamp, digest_of(paths), tuple(map(count_tips, trees)))
    except InputError as error:
        return SourceFacts(stamp, why=reason(error))
    except OSError as error:
        return SourceFacts(stamp, why=f"The file cannot be read ({error.strerror}).")
    except MemoryError:
        return SourceFacts(stamp, why="There is not enough memory to read it.")
    except Exception as error:  # one file must not keep the others from being read
        return SourceFacts(stamp, why=f"Reading it failed with a {type(error).__name__}.")
