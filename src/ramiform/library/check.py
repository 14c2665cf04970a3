"""Check every byte of a library, and save what can be saved of a damaged one."""

from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path

import numpy as np

from ramiform.library.catalogue import Catalogue, Run, StoredFile
from ramiform.library.packs import Pack, case_from, pack_arrays, tree_from
from ramiform.library.segment import Damage, Seal, Segment
from ramiform.library.upkeep import finish
from ramiform.library.writer import Writer
from ramiform.runner import Runner
from ramiform.search.signatures import Signatures
from ramiform.tree.forest import batches

SALVAGE_BYTES = 1 << 26


def find_damage(path: Path, runner: Runner) -> dict[Seal, Damage]:
    """Return the first fault of each damaged segment. A damaged catalogue raises its own."""
    faults = {}
    with closing(Catalogue(path)) as catalogue:
        for seal in runner.track(list(catalogue.checked_manifest().seals()), "Checking"):
            try:
                Segment(path, seal).check_all()
            except Damage as fault:
                faults[seal] = fault
        # A segment that a writer has merged away in the meantime is not missed.
        return {seal: faults[seal] for seal in catalogue.manifest().seals() if seal in faults}


def mend(writer: Writer, faults: dict[Seal, Damage]) -> list[str]:
    """Keep every file whose trees are intact, and index them anew. Returns the files lost."""
    manifest = writer.manifest
    lost: list[StoredFile] = []
    packs: list[Run] = []
    for run in manifest.packs:
        packs += _salvage(writer, run, lost) if run.seal in faults else [run]
    manifest.packs, manifest.parts, manifest.vocabularies = packs, [], {}
    for run in writer.runner.track(packs, "Indexing"):
        manifest.parts += _index(writer, run)
    writer.catalogue.commit(manifest, removed=[file.origin for file in lost])
    finish(writer)
    return [file.file for file in lost]


def _salvage(writer: Writer, run: Run, lost: list[StoredFile]) -> Iterator[Run]:
    files = [file for file in writer.catalogue.all_files() if run.first <= file.first_id < run.stop]
    pack = None
    with suppress(Damage):
        pack = Pack(Segment(writer.path, run.seal), run.dead)
    ids: list[int] = []
    records: list[tuple[bytes, bytes]] = []
    place = size = 0
    # The live rows are exactly these files' trees, in the order of their ids.
    for number, file in enumerate(sorted(files, key=lambda file: file.first_id), 1):
        own, rows = [], range(place, place := place + file.n_trees)
        with suppress(Damage):
            own = [(pack.record("trees", i), pack.record("cases", i)) for i in rows] if pack else []
        lost += [] if own else [file]
        ids += range(file.first_id, file.first_id + len(own))
        records += own
        size += sum(len(tree) for tree, _ in own)
        if ids and (size > SALVAGE_BYTES or number == len(files)):
            seal = writer.write("trees", pack_arrays(np.array(ids), *zip(*records, strict=True)))
            yield Run(seal, ids[0], ids[-1] + 1, len(ids))
            ids, records, size = [], [], 0


def _index(writer: Writer, run: Run) -> Iterator[Run]:
    pack = Pack(Segment(writer.path, run.seal), run.dead)
    ids, start = pack.live_ids(), 0
    cases = (case_from(pack.record("cases", i)) for i in range(len(pack)))
    for trees in batches(tree_from(pack.record("trees", i)) for i in range(len(pack))):
        own = ids[start : (start := start + len(trees))]
        part = Signatures.of(trees, list(islice(cases, len(trees)))).renumbered(own)
        yield writer.write_signatures(Signatures.merged([part]), int(own[0]), int(own[-1]) + 1)
