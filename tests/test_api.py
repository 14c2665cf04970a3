"""The Python API as a whole: each function's output is the next one's input."""

import pickle

import matplotlib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import ramiform as rf
from tests.workbench.cases import save_trees

TRANSFORMERS = [rf.StringVectors(), rf.RMatrixVectors(), rf.BranchWords("topology")]
ON_VECTORS = [rf.NeighbourClassifier(), rf.NeighbourRegressor(), rf.BayesClassifier()]
ON_TREES = [rf.WordClassifier("topology"), rf.WordRegressor("topology")]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ducts")
    save_trees(folder / "a", 6)
    save_trees(folder / "b", 6, seed=1)
    return folder


@pytest.fixture(scope="module")
def cohort(folder):
    return rf.open_source(folder)


@pytest.mark.parametrize("estimator", ON_VECTORS, ids=repr)
def test_estimators_of_vectors_pass_scikit_learns_checks(estimator):
    estimator_checks.check_estimator(estimator, on_skip=None)


@pytest.mark.parametrize("estimator", [*TRANSFORMERS, *ON_TREES], ids=repr)
def test_estimators_of_trees_pass_the_checks_that_need_no_matrix(estimator):
    for check in (
        "estimator_repr",
        "get_params_invariance",
        "mixin_order",
        "no_attributes_set_in_init",
        "parameters_default_constructible",
        "set_params",
        "valid_tag_types",
    ):
        getattr(estimator_checks, f"check_{check}")(type(estimator).__name__, estimator)


@pytest.mark.parametrize("estimator", [*ON_VECTORS, *ON_TREES], ids=repr)
def test_every_estimator_takes_trees_and_any_random_state(cohort, estimator):
    y = np.arange(len(cohort)) // 6
    fitted = clone(estimator).set_params(random_state=None).fit(cohort, y)
    again = pickle.loads(pickle.dumps(fitted))
    assert np.array_equal(fitted.predict(list(cohort)), again.predict(cohort))
    assert len(cross_val_score(estimator, cohort, y, cv=2, error_score="raise")) == 2
    with pytest.raises(rf.UsageError, match="trees"):
        fitted.predict(np.zeros((2, 3)))


@pytest.mark.parametrize("method", ["prufer", "dfse-position", "rmatrix"])
def test_neighbours_of_trees_are_those_of_their_vectors(cohort, method):
    direct = rf.NeighbourClassifier(k=3, method=method).fit(cohort[:9], cohort.labels[:9])
    steps = make_pipeline(clone(direct.description_), rf.NeighbourClassifier(k=3))
    steps.fit(cohort[:9], cohort.labels[:9])
    assert np.array_equal(direct.predict_proba(cohort), steps.predict_proba(cohort))


@pytest.mark.parametrize("transformer", TRANSFORMERS, ids=repr)
def test_transformers_name_their_columns(cohort, transformer):
    fitted = clone(transformer).set_output(transform="pandas")
    table = fitted.fit_transform(cohort)
    assert list(table.columns) == list(fitted.get_feature_names_out())
    assert table.columns.is_unique and len(table) == len(cohort)


def test_a_cohort_is_a_sequence_of_trees(cohort):
    assert [tree.n_points for tree in cohort] == [tree.n_points for tree in cohort.trees]
    assert cohort[-1].n_points == cohort.trees[11].n_points
    assert cohort[np.array(cohort.labels) == "b"].cases == cohort[6:].cases == cohort.cases[6:]
    assert len(rf.canonical_forms(cohort)) == 12 and not len(cohort[[]])


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_table_is_a_sheet(folder, frame, monkeypatch):
    monkeypatch.chdir(folder)
    files = ["a/0.swc", "b/0.swc", "lost.swc"]
    table = frame({"File": files, "group": ["x", None, "y"], "animal id": [7, None, 8]})
    cohort = rf.open_source(table)
    assert (cohort.labels, cohort.subjects) == (["x", None], ["7", None])
    assert [record.file for record in cohort.refused] == ["lost.swc"]
    with pytest.raises(rf.InputError, match="no 'file' column"):
        rf.open_source(frame({"name": files}))


def test_a_table_may_hold_the_trees_themselves(cohort):
    table = pd.DataFrame({"tree": list(cohort), "diagnosis": cohort.labels, "age": range(12)})
    opened = rf.open_source(table)
    assert opened.labels == cohort.labels and opened.cases[3].columns["age"] == "3"
    assert rf.open_source(cohort.to_table().to_pandas().set_index("file")).labels == cohort.labels


def test_outputs_are_inputs(folder, cohort, tmp_path):
    hits = rf.TreeIndex(folder).search(folder / "a" / "0.swc", 3, method="prufer")
    assert hits.to_table().equals(
        rf.search_trees(folder / "a" / "0.swc", cohort, 3, method="prufer").to_table()
    )
    assert len(rf.open_source(hits.to_table())) == 3
    converted = rf.convert_trees([cohort[:2], cohort[6:7]], tmp_path / "out")
    assert rf.open_source(converted).labels == ["a", "a", "b"]
    library = rf.Library(tmp_path / "library")
    library.add(cohort.to_table())
    assert len(rf.TreeIndex(library)) == 12
    with pytest.raises(rf.UsageError, match="no source of trees"):
        rf.open_source(3)


def test_results_have_a_short_repr_a_table_and_a_notebook_display(cohort):
    found = rf.search_trees(cohort[:2], cohort, method="prufer")
    comparison = rf.compare_trees(cohort[0], cohort[1], cost="topology")
    hostile = rf.cohort_of(cohort[:1], labels=["<b>"])
    results = [rf.encode(cohort), rf.check_inputs(cohort), rf.tree_lines(cohort), hostile]
    for result in [*results, cohort, found, found[0], comparison, comparison.matching]:
        assert len(repr(result)) < 100
        assert result.to_table().height > 0
        assert "<table" in result._repr_html_() and "<b>" not in result._repr_html_()


def test_trees_and_matches_plot_onto_an_axis(cohort):
    matplotlib.use("agg")
    flat = rf.Tree([-1, 0, 0], xyz=[[5, 5], [9, 8], [5, 7]])
    ax = Figure().subplots()
    assert flat.plot(ax) is ax
    drawn = sorted(segment.tolist() for segment in ax.collections[0].get_segments())
    assert drawn == [[[5, 5], [5, 7]], [[5, 5], [9, 8]]]
    for other in (cohort[1], rf.Tree(cohort[1].parent)):
        ax = rf.compare_trees(cohort[0], other).plot(Figure().subplots())
        left, right = (np.concatenate(lines.get_segments())[:, 0] for lines in ax.collections)
        assert left.max() < right.min()


def test_near_misses_work_or_state_the_remedy(cohort):
    tree, strings = cohort[0], [rf.prufer(tree) for tree in cohort]
    assert (
        rf.canonical_form(rf.canonical_form(tree)).n_nodes == rf.encode_strings(tree).sizes[0] + 1
    )
    assert rf.cosine_similarity(strings[0], strings[0]).round(9).tolist() == [[1]]
    assert len(rf.StringVectors().fit_transform(iter(cohort))) == 12
    assert len(rf.NeighbourClassifier().fit(strings, cohort.labels).predict(strings)) == 12
    assert rf.cohort_of(tree, pd.array([pd.NA], "string")).labels == [None]
    assert rf.check_inputs(list(cohort)).total["read"] == 12
    assert len(rf.open_source(cohort.to_table().lazy())) == 12
    assert rf.compare_trees(cohort[:1], tree, cost="topology").matching.similarity == 1
    for function in (rf.prufer, rf.draw_tree, lambda path: rf.edit_distance(path, tree)):
        with pytest.raises(rf.UsageError, match="read_tree"):
            function("a.swc")
    for estimator in (rf.WordClassifier(), rf.BayesClassifier(), rf.NeighbourClassifier()):
        with pytest.raises(rf.UsageError, match="no label for 1 tree"):
            estimator.fit(cohort, [None, *cohort.labels[1:]])


@pytest.mark.parametrize("estimator", [*TRANSFORMERS, ON_VECTORS[0], ON_VECTORS[2], ON_TREES[0]])
def test_estimators_take_a_table_whose_one_column_holds_the_trees(folder, estimator):
    cohort = rf.open_source(folder)
    trees = list(cohort)

    def answer(X):
        fitted = clone(estimator).fit(X, cohort.labels)
        return fitted.predict(X) if hasattr(fitted, "predict") else fitted.transform(X)

    expected = answer(trees)
    for table in (
        pd.DataFrame({"tree": trees}),
        pl.DataFrame({"tree": pl.Series(trees, dtype=pl.Object)}),
    ):
        assert (answer(table) != expected).sum() == 0


def test_a_gap_in_a_pandas_column_does_not_change_the_spelling_of_numbers():
    trees = [rf.Tree([-1, 0, 0])] * 3
    assert rf.cohort_of(trees, subjects=pd.Series([1, 2, None])).subjects == ["1", "2", None]


@pytest.mark.parametrize(
    "call",
    [
        rf.open_source,
        rf.to_networkx,
        lambda held: rf.write_tree(held, "never.swc"),
        lambda held: rf.median_tree([held]),
        lambda held: rf.encode_strings([held]),
    ],
)
def test_a_result_that_holds_a_tree_is_told_from_its_tree(call):
    phantom = rf.Phantom(None, None, rf.Tree([-1, 0, 0]), None, None)
    with pytest.raises(rf.UsageError, match=r"Give its \.tree"):
        call(phantom)
