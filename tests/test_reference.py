"""Every public name is documented, its examples hold, and the reference is made from them."""

import doctest
import inspect
import re
import typing

import numpy as np
import pytest
from sklearn.base import BaseEstimator

import ramiform
from docs.make_reference import PAGE, members, reference

PUBLIC = {name: getattr(ramiform, name) for name in ramiform.__all__}
OTHER_SPELLINGS = {"rng", "random_state", "groups", "jobs", "n_jobs"}  # of seed, subjects, runner


def documented(public):
    """Return the names that a docstring's sections describe."""
    lines = re.findall(r"^\*?([\w, ]+)(?: :.*)?\n {4}", inspect.getdoc(public), re.MULTILINE)
    return {name for line in lines for name in line.split(", ")}


def classes_in(annotation):
    inner = [own for part in typing.get_args(annotation) for own in classes_in(part)]
    return [*inner, annotation] if inspect.isclass(annotation) else inner


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_is_documented_and_spelled_like_the_rest(name):
    public = PUBLIC[name]
    if inspect.isclass(public):
        assert not public.__doc__.startswith(f"{name}(")  # what a dataclass makes up
        calls = {own: getattr(public, own) for own in members(public)}
        assert [own for own, member in calls.items() if not inspect.getdoc(member)] == []
        if "Parameters\n" not in public.__doc__:
            public = None
    else:
        calls = {name: public}
        returned = inspect.signature(public).return_annotation
        assert returned is None or "Returns\n" in public.__doc__
        ours = [kind for kind in classes_in(returned) if kind.__module__.startswith("ramiform.")]
        assert not ours or any(kind in PUBLIC.values() for kind in ours)  # others are old formats
    if public is not None:
        parameters = set(inspect.signature(public).parameters)
        assert parameters - documented(public) == set()
        is_estimator = inspect.isclass(public) and issubclass(public, BaseEstimator)
        assert is_estimator or public is ramiform.Runner or not parameters & OTHER_SPELLINGS
    for own, call in calls.items():
        if inspect.isfunction(call):
            kinds = [parameter.kind for parameter in inspect.signature(call).parameters.values()]
            assert inspect.Parameter.VAR_KEYWORD not in kinds, own


@pytest.mark.parametrize("name", [name for name in PUBLIC if ">>>" in (PUBLIC[name].__doc__ or "")])
def test_the_examples_of_a_docstring_hold(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"ramiform": ramiform, "np": np}
    examples = doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__, names, name, None, 0)
    assert doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(examples).failed == 0


def test_the_reference_is_up_to_date():
    is_current = PAGE.read_text("utf-8") == reference()
    assert is_current, "Run: python docs/make_reference.py"
