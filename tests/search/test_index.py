"""Search in memory, against the plain definition of each method."""

import numpy as np
import pytest

from ramiform.describe.cosine import cosine_similarity
from ramiform.describe.methods import SEARCH_METHODS, WORD_METHODS
from ramiform.describe.paper.ramification import r_vector
from ramiform.describe.paper.strings import encode_strings
from ramiform.describe.paper.tfidf import Documents
from ramiform.describe.size import log_sizes, tree_sizes
from ramiform.describe.words.embedding import Embedding
from ramiform.errors import InputError, UsageError
from ramiform.runner import Runner
from ramiform.search.graph import top_products
from ramiform.search.packed import MOST_BITS, PackedStrings
from ramiform.tree.canonical import canonical_forms
from ramiform.tree.cohort import Case, Cohort
from ramiform.tree.tree import Tree
from ramiform.workflows.search import TreeIndex
from tests import shapes
from tests.search.trees import mixed_trees, named, names


def binary_tree(rng, tips):
    parent, open_ends = [-1, 0], [1]
    for _ in range(tips - 1):
        parent += [open_ends.pop(rng.integers(len(open_ends)))] * 2
        open_ends += [len(parent) - 2, len(parent) - 1]
    return Tree(parent)


def plain_scores(method, queries, trees):
    if method in WORD_METHODS:
        embedding = Embedding.fit(trees, method)
        return embedding.transform(queries) @ embedding.transform(trees).T
    if method == "size":
        gaps = log_sizes(tree_sizes(queries))[:, None] - log_sizes(tree_sizes(trees))
        return np.exp(-np.linalg.norm(gaps, axis=2))
    if method == "rmatrix":
        return cosine_similarity(*(map(r_vector, canonical_forms(t)) for t in (queries, trees)))
    encoding, _, layout = method.partition("-")
    a, b = (Documents.of(encode_strings(t, encoding), layout or "term") for t in (queries, trees))
    return cosine_similarity(a.weigh(b.idf()), b.weigh(b.idf()))


def assert_best(results, expected, k, tolerance=1e-9):
    for result, row in zip(results, expected, strict=True):
        scores = [hit.score for hit in result.hits]
        assert scores == pytest.approx(np.sort(row)[::-1][:k], abs=tolerance)
        assert scores == pytest.approx(row[[hit.index for hit in result.hits]], abs=tolerance)


def assert_best_together_and_singly(queries, trees, k):
    index, expected = TreeIndex(named(trees)), plain_scores("prufer", queries, trees)
    assert_best(index.search(queries, k, method="prufer"), expected, k)
    assert_best([index.search(query, k, method="prufer")[0] for query in queries], expected, k)


@pytest.fixture
def words_alone(monkeypatch):
    monkeypatch.setattr("ramiform.search.retracings.RECHECKED", 0)


@pytest.mark.parametrize("method", SEARCH_METHODS)
def test_scores_are_those_of_the_definition(rng, method, words_alone):
    trees, queries = mixed_trees(rng, 120), mixed_trees(rng, 30)
    if method == "size":  # a single point has no logarithm
        trees, queries = ([t for t in group if t.n_points > 1] for group in (trees, queries))
    results = TreeIndex(named(trees)).search(queries, 7, method=method)
    tolerance = 1e-3 if method in WORD_METHODS else 1e-9
    assert_best(results, plain_scores(method, queries, trees), 7, tolerance)


@pytest.mark.parametrize("odd", [0, 0.02, 0.5])
def test_pruning_never_loses_a_prufer_hit(rng, odd):
    def draw(n):
        return [
            Tree(shapes.random_parents(rng, rng.integers(1, 40), 6))
            if rng.random() < odd
            else binary_tree(rng, rng.integers(2, 25))
            for _ in range(n)
        ]

    trees, queries = draw(3000), draw(150)
    assert_best_together_and_singly(queries, [*trees, trees[0]], 5)  # the last block is not full


def test_strings_longer_than_the_bits_stay_exact(rng):
    late_fork = np.r_[shapes.star(MOST_BITS + 50), 7, 7, 7]
    long = [Tree(shapes.random_parents(rng, n, 30)) for n in (6000, 7000, 9000, 9000, 12000)]
    long += [Tree(late_fork), Tree(shapes.caterpillar(MOST_BITS + 1)), Tree(shapes.star(70000))]
    trees = long + mixed_trees(rng, 40)
    queries = [*long, Tree(shapes.random_parents(rng, 20000, 30)), trees[-1]]
    assert_best_together_and_singly(queries, trees, 6)
    forms = canonical_forms(trees)
    assert np.array_equal(PackedStrings.of(forms).forms().parent, forms.parent)


@pytest.mark.parametrize("method", SEARCH_METHODS)
def test_order_and_names_of_files_and_rows_change_nothing(rng, method):
    trees = [shapes.with_geometry(rng, binary_tree(rng, 4).parent) for _ in range(40)]
    order = rng.permutation(40)
    other = [shapes.shuffled(rng, trees[i]) for i in order]
    query = shapes.random_tree(rng, 12)
    a, b = (TreeIndex(named(t)).search(query, method=method)[0] for t in (trees, other))
    assert [hit.index for hit in a.hits] == [order[hit.index] for hit in b.hits]


def test_ties_favour_no_class(rng):
    same = [Tree(shapes.star(4))] * 200
    index = TreeIndex(named(same, label=lambda i: "ab"[i // 100]))
    results = index.search(named(same), 1, method="prufer")
    assert 0.35 < np.mean([result.hits[0].case.label == "a" for result in results]) < 0.65
    assert all(result.query.file not in names(result) for result in results)


@pytest.fixture(scope="module")
def people():
    trees = mixed_trees(np.random.default_rng(1), 12)
    ages = ["40", "40,5", "7", "NA", "90+"]
    return TreeIndex(
        named(
            trees,
            label=lambda i: ["Cyst", "normal", "other"][i % 3],
            subject=lambda i: f"P{i // 4}",
            columns=lambda i: {"Age (y)": ages[i % 5]},
        )
    )


@pytest.mark.parametrize(
    ("where", "wanted"),
    [
        (["label = cyst"], lambda i: i % 3 == 0),
        (["LABEL=cyst", "label==other"], lambda i: i % 3 != 1),
        (["label!=cyst", "age y>=40"], lambda i: i % 3 and i % 5 < 2),
        (["Age (y)=40.50"], lambda i: i % 5 == 1),
        (["Age (y)="], lambda i: i % 5 == 3),
        (["age_y>7", "age_y<40.2"], lambda i: i % 5 == 0),
    ],
)
def test_conditions(people, where, wanted):
    (result,) = people.search(Tree(shapes.star(5)), 99, method="prufer", where=where)
    assert {hit.index for hit in result.hits} == set(filter(wanted, range(20)))


def test_conditions_explain_themselves(people):
    query = Tree(shapes.star(5))
    for where, message in [
        ("sex=f", "no column 'sex'. The columns are 'label', 'subject' and 'Age"),
        ("label", "is not a condition"),
        ("age y=>4", "is not a condition"),
        ("label>a", "not a number"),
    ]:
        with pytest.raises(UsageError, match=message):
            people.search(query, method="size", where=where)
    assert people.search(query, method="size", where="age y>99")[0].notes == (
        "Passed over 8 trees with no number for 'age y'.",
        "No tree meets the conditions.",
    )


@pytest.mark.parametrize("method", ["prufer", "shape", "size"])
def test_other_subjects_only(people, method):
    result = people.search_member(5, 99, method=method, other_subjects=True)
    assert {hit.index for hit in result.hits} == set(range(20)) - {4, 5, 6, 7}
    by_file = Cohort([people.corpus.trees[5]], [Case("elsewhere/t5.swc", origin="/t5")])
    assert people.search(by_file, 99, method=method, other_subjects=True)[0].hits == result.hits
    with pytest.raises(UsageError, match="subject of tree 1 is not known"):
        people.search(by_file.trees, method=method, other_subjects=True)


def test_the_default_method_follows_what_can_be_compared(rng):
    trees = [shapes.random_tree(rng, 30).scaled(1, "mm") for _ in range(9)]
    index = TreeIndex(named([*trees, Tree(shapes.star(4))]))
    queries = [
        trees[0],
        Tree(trees[0].parent),
        trees[0].scaled(9, "px"),
        trees[0].scaled(1e3, "um"),
    ]
    results = index.search(queries, 1)
    assert [result.method for result in results] == ["shape", "topology", "topology", "shape"]
    assert all(result.hits[0].index == 0 and result.hits[0].score > 0.99 for result in results)
    assert "lengths in px cannot be compared" in results[2].notes[0]
    index = TreeIndex(named(trees))
    assert index.search(queries[3], 1, method="size")[0].hits[0].score == pytest.approx(1)
    with pytest.raises(InputError, match="use --method topology"):
        index.search(queries[2], method="shape")


def test_isomorphic_trees_are_found_exactly(rng):
    trees = [binary_tree(rng, 6) for _ in range(60)]
    strings = [tuple(string) for string in encode_strings(trees)]
    index = TreeIndex(named(trees))
    for i, result in enumerate(index.isomorphic(named(trees), 99)):
        same = {j for j, string in enumerate(strings) if string == strings[i]} - {i}
        assert {hit.index for hit in result.hits} == same
    assert index.isomorphic(Tree(shapes.star(9)))[0].hits == []


@pytest.mark.parametrize("method", ["prufer", "shape", "rmatrix", "size"])
def test_the_graph_is_a_search_from_every_tree(people, method):
    options = {"method": method, "other_subjects": True}
    tree, neighbour, score = map(np.concatenate, zip(*people.graph(3, **options), strict=True))
    for i in range(len(people)):
        hits = people.search_member(i, 3, **options).hits
        assert score[tree == i] == pytest.approx([hit.score for hit in hits], abs=1e-5)
        assert not (neighbour[tree == i] // 4 == i // 4).any()


def test_top_products_are_those_of_the_whole_matrix(rng):
    vectors = rng.normal(size=(2500, 8)).astype(np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    rows, scores = top_products(vectors, np.arange(2500), 4, Runner())
    products = vectors @ vectors.T - 9 * np.eye(2500)
    assert np.allclose(scores, np.sort(products)[:, :-5:-1], atol=2e-6)
    assert np.allclose(scores, np.take_along_axis(products, rows, 1), atol=2e-6)
    assert top_products(vectors[:2], np.arange(2), 2, Runner())[0].tolist() == [[1, -1], [0, -1]]
