"""The cache of compiled kernels survives what a crash or a full disk does to it."""

import errno
import importlib.util
import sys

import pytest

from ramiform import kernel

SOURCE = """
from ramiform.kernel import kernel

@kernel
def inner(x):
    return x + 1

@kernel
def outer(x):
    return 2 * inner(x)
"""


@pytest.fixture(params=[kernel.KNOWN_INTERNALS, False], ids=["as installed", "public options"])
def load(request, tmp_path, monkeypatch):
    """Import the kernels anew, as a new process would."""
    monkeypatch.setattr(kernel, "KNOWN_INTERNALS", request.param)
    monkeypatch.setattr(kernel.numba.config, "CACHE_DIR", "")
    (tmp_path / "doubling.py").write_text(SOURCE)

    def fresh():
        spec = importlib.util.spec_from_file_location("doubling", tmp_path / "doubling.py")
        module = importlib.util.module_from_spec(spec)
        monkeypatch.setitem(sys.modules, "doubling", module)
        spec.loader.exec_module(module)
        return module.outer

    return fresh


@pytest.mark.parametrize(
    ("suffix", "damage"),
    [
        ("nbi", lambda data: b""),
        ("nbi", lambda data: bytes(len(data))),
        ("nbc", lambda data: data[: len(data) // 2]),
    ],
    ids=["empty index", "index of zeros", "half of the code"],
)
def test_a_damaged_cache_is_made_again(load, tmp_path, suffix, damage):
    assert load()(1) == 4
    files = list(tmp_path.rglob(f"*.{suffix}"))
    assert len(files) == 2
    for file in files:
        file.write_bytes(damage(file.read_bytes()))
    assert load()(2) == 6
    mended = load()
    assert mended(3) == 8
    assert sum(mended.stats.cache_hits.values()) == 1


def test_a_kernel_runs_although_it_cannot_be_saved(load, monkeypatch):
    def full_disk(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    outer = load()
    monkeypatch.setattr("os.replace", full_disk)
    assert outer(1) == 4
