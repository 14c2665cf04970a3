import numpy as np
import pytest

from ramiform.formats.interop import from_morphio
from ramiform.sources.cohorts import read_cohort
from ramiform.sources.read import read_tree
from ramiform.tree.canonical import canonical_form


@pytest.fixture(scope="module")
def everything(shared):
    return read_cohort(shared / "cohorts")


def test_every_real_tree_loads_with_almost_nothing_left_out(everything):
    assert (len(everything), everything.refused) == (99 + 379 + 509 + 162 + 427, [])
    assert max(record.omitted_length / record.length for record in everything.log) < 0.01
    assert any("No unit is stated" in note for note in everything.notes)


def test_strahler_orders_agree_with_navis_fastcore(everything):
    fastcore = pytest.importorskip("navis_fastcore")
    compared = 0
    for tree, case in zip(everything.trees, everything.cases, strict=True):
        if case.format != "swc":
            continue
        table = np.loadtxt(case.file, encoding="latin1")
        ids, parents = table[:, 0].astype(np.int64), table[:, 6].astype(np.int64)
        if np.count_nonzero(parents < 0) > 1:
            continue
        # The oracle sees the file's own rows, with only the soma's points merged.
        soma, root = ids[table[:, 1] == 1], ids[parents < 0][0]
        keep = ~np.isin(ids, soma) | (ids == root)
        ids, parents = ids[keep], np.where(np.isin(parents, soma), root, parents)[keep]
        orders = fastcore.strahler_index(ids, parents)
        children = np.bincount(parents[parents >= 0], minlength=ids.max() + 1)[ids]
        nodes = (children != 1) | (parents < 0)
        form = canonical_form(tree)
        ours = np.column_stack([tree.xyz[form.point], form.strahler])
        theirs = np.column_stack([table[keep, 2:5], orders])[nodes]
        assert sorted(ours.tolist()) == sorted(theirs.tolist()), case.file
        compared += 1
    assert compared == 99 + 379 + 419 + 427


def test_every_real_format_loads(shared):
    cohort = read_cohort(shared / "formats", one_unit=False)
    assert (len(cohort), cohort.refused, cohort.skipped) == (28, [], [])
    trees = {
        case.name.partition("formats/")[2]: t
        for case, t in zip(cohort.cases, cohort.trees, strict=True)
    }
    tips = {name: canonical_form(tree).n_tips for name, tree in trees.items()}
    assert [count for name, count in tips.items() if name.startswith("vmtk")] == [2] * 4
    assert (tips["slicer"], tips["rsml/lupin_aero.rsml"]) == (14, 57)
    # The file states its roots' lengths, and its "parent-node" holds ids rather than indices.
    assert trees["rsml/anagallis.rsml"].edge_lengths().sum() == pytest.approx(335.6, rel=0.02)
    unplaced = [name[-14:] for name, tree in trees.items() if tree.xyz is None]
    assert unplaced == ["E18.6/Sample 1", "E18.6/Sample 2"]


def test_neurolucida_agrees_with_morphio(shared):
    morphio = pytest.importorskip("morphio")
    for path in (shared / "formats" / "neurolucida").iterdir():
        ours, theirs = read_tree(path), from_morphio(morphio.Morphology(path))
        assert canonical_form(ours).parent.tolist() == canonical_form(theirs).parent.tolist()
        assert ours.edge_lengths().sum() == pytest.approx(theirs.edge_lengths().sum(), rel=1e-5)
