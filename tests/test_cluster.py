"""Commands on a real Dask scheduler and two worker processes give what they give here."""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest

from ramiform.errors import RamiformError, UsageError
from ramiform.runner import Runner
from ramiform.workflows.library import Library
from ramiform.workflows.simulate import simulate_trees

distributed = pytest.importorskip("distributed")

LOOPBACK = "--host 127.0.0.1 --no-dashboard --dashboard-address 127.0.0.1:0"
WORKER = "worker --no-nanny --nthreads 1 --local-directory ."
PATIENCE = 120  # seconds
# Each command, and the start of the name of the task during which a worker is killed.
COMMANDS = {
    "trace": ("trace ../masks/simulated.csv -o out", "_make"),
    "library": ("library add out ../trees/simulated.csv", "prepare"),
    "measure": ("measure ../trees/simulated.csv -o out/measures.csv", ""),
    "study": ("study ../trees/simulated.csv -o out --repeats 1 --permutations 19", "_fit"),
}


@contextmanager
def started(folder):
    """Yield a cluster with no workers yet. It runs in another folder than the commands do."""
    processes, file = [], str(folder / "scheduler.json")

    def start(words):
        command = [sys.executable, "-m", "dask", *f"{words} {LOOPBACK}".split()]
        command += ["--scheduler-file", file]
        # One thread for BLAS is what Dask's nanny would set.
        environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
        with (folder / "log.txt").open("ab") as log:
            processes.append(subprocess.Popen(command, cwd=folder, stderr=log, env=environment))

    try:
        start("scheduler --port 0")
        with distributed.Client(scheduler_file=file, set_as_default=False) as client:
            address = client.scheduler.address
            yield SimpleNamespace(client=client, address=address, start=start, processes=processes)
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    order = folder / "kill"

    class Killer(distributed.WorkerPlugin):
        """Kills the one worker that first starts a task which the order names."""

        def transition(self, key, start, finish, **details):
            try:
                if finish == "executing" and key.startswith(order.read_text("utf-8")):
                    order.unlink()
                    os._exit(1)
            except FileNotFoundError:
                pass

    with started(folder) as cluster:
        cluster.client.register_plugin(Killer())
        cluster.order = order
        yield cluster


def workers_alive(cluster):
    return sum(process.poll() is None for process in cluster.processes[1:])


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    simulate_trees(folder / "masks", 4, order=3, save_as="mask")
    simulate_trees(folder / "trees", 24, subjects=14)
    (folder / "trees/simulated_07.swc").write_text("not a tree")
    return folder


def contents(out):
    """Return the bytes of every result. A library's files have random names and seeds."""
    if not (out / "catalogue.sqlite").exists():
        return {file.name: file.read_bytes() for file in out.glob("[!.]*") if file.is_file()}
    segments = Library(out).index().corpus.segments.values()
    return [{name: own[name][...].tobytes() for name in own} for own in segments]


@pytest.mark.parametrize("name", COMMANDS)
def test_results_are_those_of_a_local_run(name, cluster, data, run, monkeypatch):
    command, task = COMMANDS[name]

    def outcome(place, *options):
        (data / f"{name} {place}").mkdir()
        monkeypatch.chdir(data / f"{name} {place}")
        done = run(*command.split(), *options)
        refusals = [line for line in done.err.splitlines() if line.startswith("Refused")]
        return done.status, done.out, refusals, contents(Path("out"))

    for _ in range(2 - workers_alive(cluster)):
        cluster.start(WORKER)
    local = outcome("here")
    assert local[3] and len(local[2]) == local[0] == (name != "trace")
    cluster.client.wait_for_workers(2, PATIENCE)
    assert outcome("there", "--scheduler", cluster.address) == local
    cluster.order.write_text(task)
    assert outcome("killed", "--scheduler", cluster.address) == local
    assert workers_alive(cluster) == 1


def test_faults_of_the_cluster_are_explained(tmp_path, monkeypatch):
    monkeypatch.setattr("ramiform.runner.CONNECT_SECONDS", 1)
    with started(tmp_path) as cluster:

        def progress(stage, done, total):
            if stage.startswith("Waiting") and not workers_alive(cluster):
                cluster.start(WORKER)

        runner = Runner(scheduler=cluster.address, progress=progress)
        assert list(runner.map(abs, [-1, -2])) == [1, 2]

        (tmp_path / "ramiform-0.0.dist-info").mkdir()  # the worker's folder is first on its path
        (tmp_path / "ramiform-0.0.dist-info/METADATA").write_text("Name: ramiform\nVersion: 0.0")
        with pytest.raises(UsageError, match=r"has release 0\.0\. Install"):
            list(runner.map(abs, [-1]))
        (tmp_path / "ramiform-0.0.dist-info").rename(tmp_path / "gone")

        results = runner.map(abs, range(1000))
        next(results)
        cluster.processes[0].kill()
        with pytest.raises(RamiformError, match="has gone"):
            list(results)
        with pytest.raises(UsageError, match="No Dask scheduler answers"):
            list(runner.map(abs, [-1]))
