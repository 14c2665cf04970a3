import json
from pathlib import Path

import networkx as nx
import numpy as np
import pytest

from ramiform.describe.paper.ramification import r_matrix, r_matrix_rows, r_vector
from ramiform.describe.paper.strings import classic_prufer, decode, dfse, encode_strings, prufer
from ramiform.errors import InputError
from ramiform.sources.read import read_tree
from ramiform.tree.canonical import canonical_form, canonical_forms
from ramiform.tree.tree import Tree
from tests.shapes import DEGENERATE, random_parents, shuffled

AWKWARD = Path(__file__).parents[1] / "data" / "awkward"
FIGURE = AWKWARD / "same" / "figure_3d.nwk"
# As printed in section III-B of the paper, where "16 4 7 11" is misprinted as "16 47 11".
PRINTED_DFSE = (
    "1 2 3 5 6 9 10 15 16 4 7 11 12 17 18 21 22 8 13 14 19 20 23 25 26 29 35 36 41 42 45 46 30 37 "
    "38 43 47 48 44 49 50 24 27 31 32 28 33 34 39 40"
)
PRINTED_PRUFER = (
    "1 2 3 3 6 6 10 10 2 4 7 7 12 12 18 18 4 8 8 14 14 20 23 23 26 29 29 36 36 42 42 26 30 30 38 "
    "43 43 38 44 44 20 24 27 27 24 28 28 34 34"
)


def all_rooted_trees(n):
    """Yield one parent array for each rooted tree of n nodes (Beyer and Hedetniemi's order)."""
    levels = list(range(n))
    while True:
        yield [-1] + [max(j for j in range(i) if levels[j] < levels[i]) for i in range(1, n)]
        p = max((i for i in range(n) if levels[i] > 1), default=None)
        if p is None:
            return
        q = max(j for j in range(p) if levels[j] < levels[p])
        for i in range(p, n):
            levels[i] = levels[i - p + q]


def reduced_name(parent, node=0):
    """Aho, Hopcroft and Ullman's name of the reduced tree, which shares nothing with our key."""
    names = sorted(reduced_name(parent, c) for c, up in enumerate(parent) if up == node)
    return names[0] if len(names) == 1 and node else f"({''.join(names)})"


def test_figure_3d_as_given_yields_both_printed_strings(run):
    record = json.loads(run("encode", FIGURE, "--as-given", "--json").out)
    assert record["dfse"] == list(map(int, PRINTED_DFSE.split()))
    assert record["prufer"] == list(map(int, PRINTED_PRUFER.split()))


def test_figure_3d_in_canonical_order(run):
    record = json.loads(run("encode", FIGURE, "--json").out)
    assert record.pop("file") == str(FIGURE)
    assert record.pop("r_matrix") == [[0.5, 0.5], [0.4, 0.2, 0.4], [0.4, 0.4, 0, 0.2]]
    assert record == json.loads((AWKWARD / "expected.json").read_text("utf-8"))


def test_the_classic_code_is_not_the_papers_string_reversed():
    form = canonical_form(read_tree(FIGURE), as_given=True)
    assert classic_prufer(form).tolist() != prufer(form).tolist()[:0:-1]


def test_encode_goes_on_past_a_bad_file(run):
    result = run("encode", AWKWARD / "refused" / "cycle.swc", FIGURE, "--extras", "--binary")
    assert result.status == 1
    assert "50 nodes, Strahler order 4" in result.out and "Classic Prüfer" in result.out
    assert "cycle.swc" in result.err and "Traceback" not in result.err


def test_strings_are_equal_exactly_for_isomorphic_reduced_trees(rng):
    parents = [parent for n in range(1, 13) for parent in all_rooted_trees(n)]
    assert len(parents) == 7813  # OEIS A000081, summed
    forms = canonical_forms(shuffled(rng, Tree(parent)) for parent in parents)
    names = [reduced_name(parent) for parent in parents]
    for strings in (encode_strings(forms), [dfse(form, backtracks=True) for form in forms]):
        pairs = set(zip(names, map(tuple, strings), strict=True))
        assert len(pairs) == len(set(names)) == len({string for _, string in pairs})


def test_strings_decode_and_the_classic_code_is_prufers(rng):
    for parent in [*DEGENERATE.values(), *(random_parents(rng, 40, 6) for _ in range(50))]:
        form = canonical_form(Tree(parent))
        assert np.array_equal(decode(prufer(form)).parent, form.parent)
        assert np.array_equal(decode(dfse(form, backtracks=True), "dfse").parent, form.parent)
        assert np.array_equal(encode_strings([Tree(parent)])[0], prufer(form))
        assert np.array_equal(encode_strings([Tree(parent)], "dfse")[0], dfse(form))
        if form.n_nodes > 1:
            graph = nx.Graph(list(enumerate(form.parent.tolist()))[1:])
            assert (classic_prufer(form) - 1).tolist() == nx.to_prufer_sequence(graph)
            assert np.array_equal(decode(classic_prufer(form), "classic").parent, form.parent)


@pytest.mark.parametrize(
    ("string", "encoding"),
    [([2, 2], "prufer"), ([1, 2, 3, 2, 3], "prufer"), ([0], "prufer"), ([1, 2, 3, 4], "dfse")],
)
def test_a_string_of_no_tree_is_refused(string, encoding):
    with pytest.raises(InputError, match="string of a breadth-first labelled tree"):
        decode(string, encoding)


def test_the_r_matrix_matches_a_naive_count(rng):
    for parent in [*DEGENERATE.values(), *(random_parents(rng, 80) for _ in range(30))]:
        form = canonical_form(Tree(parent), as_given=True)
        top = int(form.strahler[0])
        counts = np.zeros((top - 1, top))
        for node, k in enumerate(form.strahler):
            if len(orders := sorted(form.strahler[form.parent == node])) > 1:
                counts[k - 2, (k if orders[-1] == orders[-2] else orders[-2]) - 1] += 1
        assert np.allclose(r_matrix(form), counts / counts.sum(axis=1, keepdims=True))
        assert list(map(len, r_matrix_rows(form))) == list(range(2, top + 1))
        assert r_vector(form).sum() == pytest.approx(top - 1)


def test_a_tree_stands_for_its_canonical_form():
    tree = Tree([-1, 0, 1, 2, 2, 1, 4, 4])
    for describe in (prufer, dfse, classic_prufer, r_matrix):
        assert np.array_equal(describe(tree), describe(canonical_form(tree)))
