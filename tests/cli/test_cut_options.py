"""Every command that reads trees can be told to read only a part of each."""

import json

import polars as pl
import pytest

from ramiform import Cut, Library, read_tree, write_tree
from tests.ducts import ducts, with_types

OPTIONS = "--compartment", "axon", "--cut", "generation=1"
CUT = Cut(compartment="axon", max_generation=1)


@pytest.fixture(autouse=True)
def folders(tmp_path, monkeypatch):
    """The same neurons whole, and cut beforehand."""
    monkeypatch.chdir(tmp_path)
    for i, tree in enumerate(map(with_types, ducts(6))):
        for name, own in (("whole", tree), ("cut", CUT.apply(tree))):
            (tmp_path / name / "ab"[i % 2]).mkdir(parents=True, exist_ok=True)
            write_tree(own, tmp_path / name / "ab"[i % 2] / f"{i}.swc")


@pytest.mark.parametrize(
    "command",
    [
        "encode {} --json",
        "search {}/a/0.swc --in {} --method size --json",
        "compare {}/a/0.swc {}/b/1.swc --json",
        "agree {}/a/0.swc {}/a/0.swc --json",
        "study {} -o out --method size --permutations 9",
    ],
)
def test_a_cut_gives_what_cut_files_give(run, command):
    def output(folder, *options):
        result = run(*command.replace("{}", folder).split(), *options)
        assert result.status == 0
        if command.startswith("agree"):
            return json.loads(result.out)["cases"]
        return result.out.replace(f"{folder}/", "")

    assert output("whole", *OPTIONS) == output("cut") != output("whole")


def test_cut_trees_are_measured_written_stored_and_checked(run):
    expected = read_tree("cut/a/0.swc")
    assert run("measure", "whole/a/0.swc", "-o", "t.csv", *OPTIONS).status == 0
    assert pl.read_csv("t.csv")["n_points"].item() == expected.n_points
    assert run("convert", "whole/a/0.swc", "-o", "part.swc", *OPTIONS).status == 0
    assert read_tree("part.swc").n_points == expected.n_points
    assert run("library", "add", "lib", "whole/a/0.swc", "--words", "none", *OPTIONS).status == 0
    assert Library("lib").cohort().trees[0].n_points == expected.n_points
    checked = run("check", "whole", "--compartment", "apical")
    assert checked.status == 1 and "no points of the compartment 'apical'" in checked.out
