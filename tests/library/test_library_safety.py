"""The library under kills, a full disk, other writers, readers and damage."""

import errno
import itertools
import os
import shutil
import signal
import threading
import time
import traceback
from dataclasses import replace

import numpy as np
import pytest

from ramiform.errors import InputError
from ramiform.library import segment, upkeep
from ramiform.library.catalogue import Catalogue
from ramiform.library.layout import is_library, segment_files
from ramiform.library.segment import Damage
from ramiform.library.writer import Writer
from ramiform.runner import Runner
from ramiform.search import vectors
from ramiform.tree.cohort import Case, Cohort
from ramiform.workflows import library_add
from ramiform.workflows.library import Library
from ramiform.workflows.search import TreeIndex
from tests import shapes
from tests.search.trees import named

KILLS = 208
ALONE = Runner(jobs=1)
QUERY = shapes.random_tree(np.random.default_rng(9), 25)

needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")


@pytest.fixture(autouse=True)
def small_steps(monkeypatch):
    monkeypatch.setattr(library_add, "COMMIT_TREES", 2)
    monkeypatch.setattr(upkeep, "WIDE_MERGE", 3)


def files_of(step):
    """Return what a step adds: four files of one of three groups. One file holds three trees."""
    rng = np.random.default_rng(step)
    cases = [
        Case(f"{step % 3}-{i}", part, f"/{step % 3}/{i}", label=str(step))
        for i, part in [(0, None), (1, 1), (1, 2), (1, 3), (2, None), (3, None)]
    ]
    return Cohort([shapes.random_tree(rng, 12 + step % 7) for _ in cases], cases)


def take_step(library, step, words):
    if step % 5 == 4:
        library.remove(f"/{step % 3}")
    else:
        library.add(files_of(step), words=words)


def contents(cohort):
    found = {}
    for case, tree in zip(cohort.cases, cohort.trees, strict=True):
        found.setdefault(case.file, []).append((case, tree.xyz.tobytes()))
    return found


def after(steps):
    """Return the contents that the first ``steps`` steps leave."""
    last = [step for step in range(max(steps - 3, 0), steps) if step % 5 != 4]
    return {file: own for step in last for file, own in contents(files_of(step)).items()}


def assert_sound(library, steps):
    """Finished steps are whole; each file of the next is as before or as after. Search agrees."""
    held = contents(cohort := library.cohort())
    old, new = after(steps), after(steps + 1)
    assert all(held.get(file) in (old.get(file), new.get(file)) for file in {*held, *old, *new})
    assert library.check().faults == []
    if held:
        expected = list(TreeIndex(cohort).search(QUERY, 99, method="prufer"))
        assert list(library.search(QUERY, 99, method="prufer")) == expected


def fork(work):
    """Run ``work`` in a child that shares this process's compiled kernels."""
    if child := os.fork():
        return child
    try:
        work()
        os._exit(0)
    except BaseException:
        traceback.print_exc()
        os._exit(1)


def status_of(child):
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def warm_up(folder):
    library = Library(folder / "warm", runner=ALONE)
    for step in range(5):
        take_step(library, step, None)
        library.search(QUERY)


def kill_during(library, first, words, countdown, delay):
    """Kill a writer soon after it starts its ``countdown``-th write. Returns the steps it ended."""
    heard, told = os.pipe()

    def work():
        calls = itertools.count()

        def announced(function):
            def call(*arguments, **options):
                if next(calls) == countdown:
                    os.write(told, b"!")
                return function(*arguments, **options)

            return call

        for owner, name in [(Writer, "write"), (Writer, "sweep"), (Catalogue, "commit")]:
            setattr(owner, name, announced(getattr(owner, name)))
        Catalogue.prepare = announced(Catalogue.prepare)
        for step in itertools.count(first):
            take_step(library, step, words)
            os.write(told, b".")

    child = fork(work)
    os.close(told)
    with os.fdopen(heard, "rb", buffering=0) as pipe:
        said = b""
        try:
            while (letter := pipe.read(1)) == b".":
                said += letter
            time.sleep(delay)
        finally:
            os.kill(child, signal.SIGKILL)
        assert status_of(child) == -signal.SIGKILL
        return (said + pipe.readall()).count(b".")


@needs_fork
def test_kills_lose_nothing(tmp_path, rng):
    warm_up(tmp_path)
    interrupted = 0
    for number in range(8):
        library, steps = Library(tmp_path / str(number), runner=ALONE), 0
        words = None if number % 4 == 0 else ["none"]
        for kill in range(KILLS // 8):
            countdown = rng.integers(30) if kill else 0  # the first hits the library's creation
            steps += kill_during(library, steps, words, countdown, rng.exponential(4e-4))
            assert is_library(library)
            journal = (library.path / "catalogue.sqlite-journal").exists()
            assert_sound(library, steps)
            named_segments = len(list(library.index().corpus.manifest.seals()))
            interrupted += journal or len(segment_files(library.path)) > named_segments
        for step in (steps, steps + 1):
            take_step(library, step, words)
        assert contents(library.cohort()) == after(steps + 2)
        assert len(segment_files(library.path)) == len(library.index().corpus.segments)
        assert library.info()["words"] == ([] if words else ["shape"])
    assert interrupted > KILLS // 8  # the kills did land in the middle of changes


@needs_fork
def test_a_full_disk_loses_nothing(tmp_path):
    import resource

    warm_up(tmp_path)
    library = Library(tmp_path / "lib", runner=ALONE)
    take_step(library, 0, None)
    # The system refuses to let a file grow: a pack, then the journal, then the vocabulary.
    for limit in (0, 300, 2_000, 5_000, 9_000, 13_000, 20_000, 30_000):

        def work(limit=limit):
            resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
            with pytest.raises(InputError, match=r"could not be written.*Free some space"):
                take_step(library, 1, None)

        assert status_of(fork(work)) == 0
        assert_sound(library, 1)
        assert len(library.search(QUERY, 99)[0].hits) == len(library)
    take_step(library, 1, None)
    assert contents(library.cohort()) == after(2)


def test_a_disk_that_fills_at_any_write_is_left_tidy(tmp_path, monkeypatch):
    library, sync = Library(tmp_path / "lib", runner=ALONE), os.fsync
    take_step(library, 0, ["none"])
    for room in itertools.count():
        calls = itertools.count()

        def fsync(handle, calls=calls, room=room):
            if next(calls) >= room:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            sync(handle)

        monkeypatch.setattr(os, "fsync", fsync)
        try:
            take_step(library, 1, None)
            break
        except InputError as error:
            assert "No space left" in str(error)
        assert_sound(library, 1)
        assert len(segment_files(library.path)) == len(library.index().corpus.segments)
    assert room > 4 and contents(library.cohort()) == after(2)


@needs_fork
def test_writers_take_turns_and_readers_never_wait(tmp_path):
    warm_up(tmp_path)
    library = Library(tmp_path / "lib", runner=ALONE)

    def writer(group):
        def work():
            for step in range(group, 24, 3):
                library.add(files_of(step), words=["none"])

        return work

    children = [fork(writer(group)) for group in range(3)]
    versions = [contents(files_of(step)) for step in range(24)]
    while not is_library(library):
        time.sleep(0.001)
    early = None
    while children:
        cohort = library.cohort()
        held = contents(cohort)
        assert all(own == versions[int(own[0][0].label)][file] for file, own in held.items())
        if held:
            early = early or (cohort, held)
            assert library.search(QUERY, method="prufer")[0].hits
        ended, status = os.waitpid(children[0], os.WNOHANG)
        assert status == 0
        children = children[bool(ended) :]
    assert contents(library.cohort()) == versions[21] | versions[22] | versions[23]
    library.remove("/")
    assert contents(early[0]) == early[1]  # its segments are long gone


def test_a_reader_sees_the_last_commit_while_a_writer_holds_the_lock(tmp_path):
    sizes, waits = [], threading.Event()
    second = Library(tmp_path / "lib", runner=Runner(1, progress=lambda *_: waits.set()))
    other = threading.Thread(target=second.add, args=[files_of(1)])

    def progress(stage, done, total):
        if stage == "Adding":
            sizes.append(len(Library(tmp_path / "lib")))
            if len(sizes) == 1:
                other.start()
                assert waits.wait(30) and len(second) == sizes[0]

    Library(tmp_path / "lib", runner=Runner(1, progress=progress)).add(files_of(0), words=["none"])
    other.join()
    assert sizes == [0, 4, 4, 6] and len(second) == 12


@pytest.fixture
def filled(tmp_path, rng, monkeypatch):
    """A library with every kind of array, on pages small enough to tell the arrays apart."""
    monkeypatch.setattr(segment, "PAGE", 256)
    monkeypatch.setattr(library_add, "COMMIT_TREES", 1000)
    monkeypatch.setattr(vectors, "FEWEST_ROWS", 10)
    trees = [shapes.random_tree(rng, 30) for _ in range(40)]
    cohort = named(trees, subject=lambda i: f"p{i // 2}", columns=lambda i: {"age": str(i)})
    library = Library(tmp_path / "lib", runner=ALONE)
    library.add(cohort)
    return library, cohort


def answers(path, cohort):
    """Return what several searches give, each on a fresh opening; None for named damage."""
    query, found = cohort.subset([3]), []
    for method in ("prufer", "shape", "size"):
        try:
            options = {"method": method, "where": "age>4", "other_subjects": True}
            found.append(Library(path, runner=ALONE).search(query, 5, **options)[0])
        except InputError as error:
            assert str(path) in str(error) and ("damaged" in str(error) or "format" in str(error))
            found.append(None)
    return found


def flip(file, place):
    with file.open("r+b") as stream:
        stream.seek(place)
        byte = stream.read(1)[0]
        stream.seek(place)
        stream.write(bytes([byte ^ 1 << place % 8]))


def test_a_flipped_bit_is_named_and_never_changes_a_hit(filled, rng):
    library, cohort = filled
    right, noticed = answers(library.path, cohort), 0
    for opened in library.index().corpus.segments.values():
        arrays = [opened[name] for name in opened]
        places = [a.start + rng.integers(a.values.nbytes) for a in arrays if a.values.nbytes]
        for place in [*places, len(opened.body) + 3, len(opened.map) - 20, len(opened.map) - 1]:
            flip(opened.path, place)
            found = answers(library.path, cohort)
            assert all(one in (None, expected) for one, expected in zip(found, right, strict=True))
            noticed += None in found
            assert [fault.file for fault in library.check().faults] == [str(opened.path)]
            flip(opened.path, place)
    assert noticed > 30


def test_a_damaged_catalogue_never_changes_a_hit(filled, rng):
    library, cohort = filled
    right, file = answers(library.path, cohort), library.path / "catalogue.sqlite"
    intact, segments = file.read_bytes(), segment_files(library.path)
    for place in [*rng.choice(np.flatnonzero(bytearray(intact)), 25), intact.index(b'"dead"')]:
        flip(file, place)
        found = answers(library.path, cohort)
        assert all(one in (None, expected) for one, expected in zip(found, right, strict=True))
        file.write_bytes(intact)
    assert found == [None] * 3
    for content in (intact.replace(b"t17.swc", b"t71.swc"), intact[:5000], b"", None):
        file.unlink() if content is None else file.write_bytes(content)
        for use in (library.check, lambda: library.add(cohort)):
            with pytest.raises(Damage, match="catalogue is damaged"):
                use()
    assert segment_files(library.path) == segments


def test_lost_cut_and_swapped_segments_are_named(filled, tmp_path):
    library, cohort = filled
    Library(tmp_path / "twin", runner=ALONE).add(cohort)
    for own, other in zip(*map(segment_files, (library.path, tmp_path / "twin")), strict=True):
        intact = own.read_bytes()
        for content in (other.read_bytes(), intact[:-1], b"", None):
            own.unlink() if content is None else own.write_bytes(content)
            with pytest.raises(Damage, match=own.name):
                len(Library(library.path))
        own.write_bytes(intact)


def test_repair_keeps_every_intact_file(filled, tmp_path, run):
    library, cohort = filled
    right = answers(library.path, cohort)
    library = Library(shutil.copytree(library.path, tmp_path / "copy"))
    signatures, trees, *_ = segment_files(library.path)
    signatures.unlink()
    checked = run("library", "check", library.path)
    assert checked.status == 1 and f"{signatures}: the library is damaged" in checked.err
    assert run("library", "check", library.path, "--repair").out == "Repaired, with no tree lost.\n"
    assert answers(library.path, cohort) == right

    flip(trees, trees.read_bytes().index(cohort.trees[20].xyz.tobytes()) + 400)
    assert library.check(repair=True).lost == ["t20.swc"]
    change = library.add(cohort)
    assert (change.added, change.unchanged, library.check().faults) == (1, 39, [])
    without_places = [[replace(h, index=0) for h in r.hits] for r in answers(library.path, cohort)]
    assert without_places == [[replace(h, index=0) for h in r.hits] for r in right]
