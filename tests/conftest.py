"""Fixtures that all tests share."""

import os
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(autouse=True)
def user_cache(tmp_path_factory, monkeypatch):
    """Keep the records of written tables out of the real user's cache."""
    folder = tmp_path_factory.getbasetemp() / "cache"
    monkeypatch.setattr("platformdirs.user_cache_path", lambda *_, **__: folder)
    return folder


@pytest.fixture(scope="session")
def links(tmp_path_factory):
    """Skip a test that makes symbolic links, which Windows allows only to some users."""
    try:
        (tmp_path_factory.mktemp("links") / "link").symlink_to("anything")
    except OSError:
        pytest.skip("symbolic links are not allowed here")


@pytest.fixture(scope="session")
def shared():
    """The folder of public data, which is not part of the project."""
    folder = Path(os.environ.get("RAMIFORM_DATA", Path(__file__).parents[2] / "shared"))
    if not (folder / "cohorts").is_dir():
        pytest.skip(f"no public data in {folder}; set RAMIFORM_DATA to its folder")
    return folder


@pytest.fixture
def run(monkeypatch, capsys):
    """Run the command in this process; returns its ``status``, ``out`` and ``err``."""
    from ramiform.cli.app import main

    def run_command(*arguments):
        monkeypatch.setattr(sys, "argv", ["ramiform", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capsys.readouterr()
        return SimpleNamespace(status=stop.value.code or 0, out=out, err=err)

    return run_command
