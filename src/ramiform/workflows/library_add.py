"""Turn sources into batches for a library, passing over the files that it already holds."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from time import monotonic

from xxhash import xxh3_128

from ramiform.errors import InputError
from ramiform.library.catalogue import StoredFile
from ramiform.library.moves import Moves
from ramiform.library.packs import case_record, tree_record
from ramiform.library.removal import files_named
from ramiform.library.snapshot import former_origins
from ramiform.library.upkeep import compact
from ramiform.library.writer import Batch, Writer
from ramiform.runner import Runner
from ramiform.search.best import key_of
from ramiform.search.signatures import Signatures
from ramiform.sources.cohorts import read_entries
from ramiform.sources.entries import Entry, Reading, refusal
from ramiform.sources.series import kind_of
from ramiform.tree.cohort import Case, Cohort, InputRecord
from ramiform.tree.forest import batches
from ramiform.tree.tree import Tree
from ramiform.wording import listed
from ramiform.workflows.sources import InputReader

TASK_FILES = 256
TASK_BYTES = 1 << 22
FEWEST_TASKS = 16
# A commit is made at the first of these limits, which bound memory and the work that a kill loses.
COMMIT_TREES = 1 << 15
COMMIT_BYTES = 1 << 27
COMMIT_SECONDS = 10.0


@dataclass(frozen=True)
class PendingFile:
    """One input, with its reading if that has been done, and what the library has for it.

    stored: the file of the same origin. former: the one from before the file was moved.
    content: the digest of the file, if that has been worked out.
    """

    entry: Entry
    reading: Reading | None = None
    stored: StoredFile | None = None
    former: StoredFile | None = None
    content: str | None = None


@dataclass
class Outcome:
    """Counts of files by what became of them, and the log of those that were not simply read.

    emptied: the origins of files all of whose trees are now excluded in the workbench.
    """

    batch: Batch = field(default_factory=Batch)
    counts: Counter[str] = field(default_factory=Counter)
    log: list[InputRecord] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    emptied: list[str] = field(default_factory=list)


def additions_of(cohort: Cohort) -> Iterator[PendingFile]:
    """Yield an addition for each file of a cohort, or for each tree that came from no file."""
    # A log line holds for a file's trees if it lines up with them, as it does for a whole source.
    records = [record for record in cohort.log if record.n_trees]
    if sum(record.n_trees for record in records) != len(cohort):
        records = []
    pairs = zip(cohort.trees, cohort.cases, strict=True)
    sizes = [record.n_trees for record in records] or _file_sizes(cohort)
    for number, size in enumerate(sizes):
        trees, cases = zip(*islice(pairs, size), strict=True)
        case = cases[0]
        record = records[number] if records else InputRecord(case.file, "read", size, case.label)
        digest = _digest(map(tree_record, trees))
        # A mere name, such as "tree 1", must not let one tree replace another.
        entry = Entry(
            case.file, None, digest.encode(), case.origin or f"{case.file}@{digest}",
            label=case.label, subject=case.subject, columns=case.columns,
        )  # fmt: skip
        yield PendingFile(entry, Reading(trees, cases, record))


def store(writer: Writer, additions: Iterable[PendingFile], total: int | None) -> Outcome:
    """Read and commit all additions. Returns the counts, the log and the notes."""
    whole, moves = Outcome(), Moves(writer)
    while True:
        later: list[PendingFile] = []
        _store_round(
            writer, _looked_up(writer, _once(additions, later, whole), moves), total, whole
        )
        if not later:
            return replace(whole, notes=moves.notes())
        additions, total = later, len(later)


def remove_excluded(writer: Writer, origins: Iterable[str], outcome: Outcome) -> None:
    """Take out the files that were excluded in the workbench after they had been added."""
    files: dict[str, StoredFile] = {}
    for origin in (*origins, *outcome.emptied):
        with suppress(InputError):  # it was never added
            files |= {file.origin: file for file in files_named(writer, origin)}
    if files:
        writer.commit(removed=list(files.values()))
        outcome.counts["removed"] += len(files)
        names = listed(sorted(file.file for file in files.values()), limit=3)
        outcome.notes.append(f"Removed from the library, as excluded in the workbench: {names}.")


def _store_round(
    writer: Writer, additions: Iterable[PendingFile], total: int | None, whole: Outcome
) -> None:
    runner, batch, started = writer.runner, Batch(), monotonic()
    for outcome in runner.map(prepare, _tasks(additions, total), total=total):
        batch.extend(outcome.batch)
        whole.counts += outcome.counts
        whole.log += outcome.log
        whole.emptied += outcome.emptied
        full = len(batch.trees) >= COMMIT_TREES or batch.size >= COMMIT_BYTES
        if full or monotonic() - started >= COMMIT_SECONDS:
            writer.append(batch)
            batch = Batch()
            compact(writer)
            started = monotonic()
        if runner.progress is not None:
            runner.progress("Adding", whole.counts.total(), total)
    writer.append(batch)


def prepare(additions: Sequence[PendingFile]) -> Outcome:
    """Read the additions whose files are new or changed. This is the task that workers run."""
    outcome, due = Outcome(), []
    for addition in additions:
        entry, content = _loaded(addition)
        moved = addition.former if addition.former and addition.former.content == content else None
        old = addition.stored or moved
        if old is not None and _adds_nothing(entry, old):
            entry = replace(
                entry, label=old.details[0], subject=old.details[1], columns=old.details[2]
            )
        if (
            content
            and old is addition.stored
            and old
            and (old.content, old.details) == (content, _details(entry))
        ):
            outcome.counts["unchanged"] += 1
        else:
            due.append((addition, entry, content, old))
    unread = [entry for addition, entry, *_ in due if addition.reading is None]
    readings = read_entries(unread, Runner(jobs=1), reader=InputReader())
    batch = outcome.batch
    trees: list[Tree] = []
    cases: list[Case] = []
    for addition, entry, content, old in due:
        reading = addition.reading or next(readings)
        if reading.record.status != "read":
            outcome.log.append(reading.record)
        if not reading.trees:
            outcome.counts["refused"] += reading.record.status == "refused"
            if old and reading.record.status != "refused":
                outcome.emptied.append(old.origin)
            continue
        outcome.counts["replaced" if old else "added"] += 1
        own = reading.cases
        if addition.reading and entry is not addition.entry:
            own = [
                replace(c, label=entry.label, subject=entry.subject, columns=entry.columns)
                for c in own
            ]
        batch.files.append(
            StoredFile(entry.origin, entry.file, content, _details(entry), 0, len(own))
        )
        batch.replaced += [old] if old else []
        batch.trees += map(tree_record, reading.trees)
        batch.cases += (case_record(c, None if i else reading.record) for i, c in enumerate(own))
        trees += reading.trees
        cases += own
    remaining = iter(cases)
    for part in batches(trees):
        batch.signatures.append(Signatures.of(part, list(islice(remaining, len(part)))))
    batch.size = sum(map(len, batch.trees))
    return outcome


def _file_sizes(cohort: Cohort) -> list[int]:
    sizes: list[int] = []
    origin = ""
    for case in cohort.cases:
        if case.origin and case.origin == origin and case.part is not None:
            sizes[-1] += 1
        else:
            sizes.append(1)
        origin = case.origin
    return sizes


def _details(entry: Entry) -> tuple[str | None, str | None, dict[str, str]]:
    return entry.label, entry.subject, dict(entry.columns)


def _has_row(columns: Iterable[str]) -> bool:
    """Say whether columns came from a sheet, and not from the names of subfolders alone."""
    return any(not name.removeprefix("folder").isdigit() for name in columns)


def _adds_nothing(entry: Entry, old: StoredFile) -> bool:
    """Adding a file again without its sheet must not wipe out what the sheet said of it."""
    bare = not (entry.label or entry.subject or entry.columns)
    return bare or (
        _has_row(old.details[2]) and bool(entry.columns) and not _has_row(entry.columns)
    )


def _once(
    additions: Iterable[PendingFile], later: list[PendingFile], whole: Outcome
) -> Iterator[PendingFile]:
    """Yield each file once, since a round cannot see what it has not yet committed."""
    seen: dict[int, int] = {}
    for addition in additions:
        entry = addition.entry
        key = key_of(entry.origin)
        said = key_of(repr(_details(entry))) if _has_row(entry.columns) else 0
        if entry.error is not None:
            yield addition
        elif key not in seen:
            seen[key] = said
            yield addition
        elif said in (0, seen[key]):
            whole.counts["unchanged"] += 1
        elif not seen[key]:
            later.append(addition)
        else:
            error = InputError("two rows name this file, and they differ", "keep one of them")
            whole.counts["refused"] += 1
            whole.log.append(refusal(entry, error).record)


def _looked_up(
    writer: Writer, additions: Iterable[PendingFile], moves: Moves
) -> Iterator[PendingFile]:
    find, homes = writer.catalogue.file, writer.manifest.homes
    for addition in additions:
        stored = find(addition.entry.origin)
        others = [] if stored else former_origins(addition.entry.origin, writer.here, homes)
        former = next(filter(None, map(find, others)), None)
        if stored or former:
            yield PendingFile(addition.entry, addition.reading, stored, former)
        elif moves.is_possible and addition.entry.error is None:
            entry, content = _loaded(addition)
            former = moves.former(entry, content) if content else None
            yield PendingFile(entry, addition.reading, None, former, content)
        else:
            yield addition


def _tasks(additions: Iterable[PendingFile], total: int | None) -> Iterator[list[PendingFile]]:
    most = TASK_FILES if total is None else min(total // FEWEST_TASKS + 1, TASK_FILES)
    task: list[PendingFile] = []
    held = 0
    for addition in additions:
        task.append(addition)
        held += _weight(addition)
        if len(task) >= most or held >= TASK_BYTES:
            yield task
            task, held = [], 0
    if task:
        yield task


def _weight(addition: PendingFile) -> int:
    entry = addition.entry
    if addition.reading is not None:
        return 40 * sum(tree.n_points for tree in addition.reading.trees)
    if not (entry.format or entry.error):
        return TASK_BYTES  # an image, which takes long
    if entry.data is None and entry.path is not None:
        with suppress(OSError, ValueError):
            return os.stat(entry.path).st_size  # noqa: PTH116
    return len(entry.data or b"")


def _loaded(addition: PendingFile) -> tuple[Entry, str]:
    if addition.content is not None:
        return addition.entry, addition.content
    if addition.reading is not None:
        return addition.entry, _digest([addition.entry.read()])
    return _load(addition.entry)


def _load(entry: Entry) -> tuple[Entry, str]:
    """Return the entry and the digest of all that its trees depend on; "" if it is unreadable."""
    try:
        if kind_of(entry) is not None:
            return entry, _digest(_image_bytes(entry))
        if entry.parts:
            return entry, _digest([*(part.read() for part in entry.parts), *_amendments(entry)])
        # The bytes that were digested are the ones to parse, even if the file is changing.
        entry = entry if entry.data is not None else replace(entry, data=entry.read())
        return entry, _digest([entry.read(), *_amendments(entry)])
    except (InputError, OSError):
        return entry, ""


def _amendments(entry: Entry) -> list[bytes]:
    """Return what the workbench has changed in a tree file, which is mostly nothing."""
    said = [repr(sorted(entry.said_of_parts.items())).encode()] if entry.said_of_parts else []
    return [*said, *(path.read_bytes() for path in sorted(entry.records.values()))]


def _image_bytes(entry: Entry) -> Iterator[bytes]:
    from ramiform.images.volumes import data_file

    contents: list[Path | bytes | None] = [*entry.contents(), entry.record]
    if entry.path is not None and entry.path.suffix.lower() in (".mhd", ".nhdr"):
        contents.append(data_file(entry.path))
    for content in filter(None, contents):
        if isinstance(content, bytes):
            yield content
            continue
        with content.open("rb") as stream:
            while chunk := stream.read(TASK_BYTES):
                yield chunk


def _digest(chunks: Iterable[bytes]) -> str:
    digest = xxh3_128()
    for chunk in chunks:
        digest.update(chunk)
    return digest.hexdigest()
