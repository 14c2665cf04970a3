"""Keep a library quick: merge small segments, drop removed trees, and store branch words.

Each step is its own transaction, so work that was interrupted goes on where it stopped.
"""

from collections.abc import Sequence

import numpy as np

from ramiform.library.catalogue import Run
from ramiform.library.packs import Pack, merged_arrays
from ramiform.library.segment import Segment
from ramiform.library.vocabularies import StoredVocabulary
from ramiform.library.writer import Writer
from ramiform.search.corpus import usual_method
from ramiform.search.signatures import Signatures
from ramiform.search.vectors import VectorIndex, arrange

MOST_PACK_BYTES = 1 << 31
MOST_PART_BYTES = 1 << 27
MOST_PART_ROWS = 1 << 18  # bounds the memory of a merge, and the work that an interruption loses
WIDE_MERGE = 8  # segments at once, so that a large add rewrites each tree only a few times
MOST_DEAD = 0.2
DRAFT = " draft"  # ends the name of a vocabulary until every part has its vectors


def finish(writer: Writer, *, most_dead: float = MOST_DEAD) -> None:
    """Do all that is due after a change."""
    compact(writer, 2, most_dead)
    if writer.manifest.parts:
        _drop_unwanted(writer, methods := _wanted_methods(writer))
        for method in methods:
            _store_words(writer, method)
        compact(writer, 2, most_dead)


def compact(writer: Writer, fewest_parts: int = WIDE_MERGE, most_dead: float = MOST_DEAD) -> None:
    packs, parts = writer.manifest.packs, writer.manifest.parts
    while span := _due(packs, WIDE_MERGE, most_dead, MOST_PACK_BYTES, None):
        _merge_packs(writer, span)
    while span := _due(parts, fewest_parts, most_dead, MOST_PART_BYTES, MOST_PART_ROWS):
        _merge_parts(writer, span)


def _due(
    runs: Sequence[Run], fewest: int, most_dead: float, most_bytes: int, most_rows: int | None
) -> slice | None:
    """Return neighbours worth merging: none of them dwarfs the rest, and together they fit."""
    for start, first in enumerate(runs):
        size = rows = largest = 0
        found = None
        for stop, run in enumerate(runs[start:], start + 1):
            size, rows = size + run.seal.size, rows + run.live
            largest = max(largest, run.live)
            if (
                size > most_bytes
                or rows > (most_rows or rows)
                or set(run.words) != set(first.words)
            ):
                break
            if stop - start >= fewest and largest <= rows * 2 / (fewest + 1):
                found = slice(start, stop)
        if found:
            return found
    return next(
        (slice(i, i + 1) for i, run in enumerate(runs) if len(run.dead) > most_dead * run.rows),
        None,
    )


def _merge_packs(writer: Writer, span: slice) -> None:
    runs = writer.manifest.packs[span]
    packs = [Pack(Segment(writer.path, run.seal), run.dead) for run in runs]
    seal = writer.write("trees", merged_arrays(packs))
    writer.manifest.packs[span] = [Run(seal, runs[0].first, runs[-1].stop, sum(map(len, packs)))]
    writer.commit()


def _merge_parts(writer: Writer, span: slice) -> None:
    runs = writer.manifest.parts[span]
    parts = [Signatures(Segment(writer.path, run.seal), run.dead) for run in runs]
    whole = Signatures.merged(parts)
    merged = writer.write_signatures(whole, runs[0].first, runs[-1].stop)
    ids = np.concatenate([part["id"][part.live] for part in parts])
    order = np.argsort(whole["id"])
    rows = order[np.searchsorted(whole["id"][order], ids)]
    for name in runs[0].words:
        vectors = np.concatenate(
            [
                VectorIndex(Segment(writer.path, run.words[name])).vectors_of(
                    np.flatnonzero(p.live)
                )
                for run, p in zip(runs, parts, strict=True)
            ]
        )
        merged.words[name] = writer.write("words", arrange(vectors, rows, writer.runner))
    writer.manifest.parts[span] = [merged]
    writer.commit()


def _wanted_methods(writer: Writer) -> list[str]:
    chosen = writer.manifest.methods
    return [usual_method(writer.snapshot().parts)] if chosen is None else chosen


def _drop_unwanted(writer: Writer, methods: Sequence[str]) -> None:
    for name in list(writer.manifest.vocabularies):
        if name.removesuffix(DRAFT) not in methods:
            _forget(writer, name)
            writer.commit()


def _store_words(writer: Writer, method: str) -> None:
    """Give every part vectors under a vocabulary that fits. Readers keep the old one meanwhile."""
    snapshot, manifest, runner = writer.snapshot(), writer.manifest, writer.runner
    for name in (method + DRAFT, method):
        stored = snapshot.vocabulary(name)
        if stored is not None and stored.fits(snapshot, method, runner):
            break
    else:
        name, stored = method + DRAFT, StoredVocabulary.learn(snapshot, method, runner)
        _forget(writer, name)
        manifest.vocabularies[name] = writer.write("vocabulary", stored.arrays())
    known = stored.ids, stored.vectors
    for i, run in enumerate(manifest.parts):
        if name not in run.words:
            # Opened anew each time, so that the trees of finished parts leave memory.
            snapshot = writer.snapshot()
            vectors = snapshot.vectors(snapshot.parts[i], stored.embedding, runner, known)
            run.words[name] = writer.write("words", arrange(*vectors, runner))
            writer.commit()
    if method + DRAFT in manifest.vocabularies:
        for named in (manifest.vocabularies, *(run.words for run in manifest.parts)):
            named[method] = named[name]
        _forget(writer, method + DRAFT)
        writer.commit()


def _forget(writer: Writer, name: str) -> None:
    for named in (writer.manifest.vocabularies, *(run.words for run in writer.manifest.parts)):
        named.pop(name, None)
