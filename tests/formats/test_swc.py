import gzip
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from ramiform.errors import InputError
from ramiform.formats import swc
from ramiform.formats.kinds import parse_trees
from ramiform.sources.cohorts import read_cohort
from ramiform.sources.read import read_tree
from ramiform.tree.canonical import canonical_form
from ramiform.tree.tree import Tree
from tests.shapes import DEGENERATE, caterpillar, random_tree, with_geometry

AWKWARD = Path(__file__).parents[1] / "data" / "awkward"
EXPECTED = json.loads((AWKWARD / "expected.json").read_text("utf-8"))
ROWS = ["1 3 0.5 0 0 1.5 -1", "2 3 1.5 -2 0 1 1", "3 3 2.5 1 0 1 2", "4 3 2.5 -1 7 1 2"]
CLEAN = "\n".join(ROWS) + "\n"


def parsed(text):
    return parse_trees(text if isinstance(text, bytes) else text.encode(), "swc")[0]


def assert_same(a, b):
    assert a.unit == b.unit
    for name in ("parent", "xyz", "radius", "kind", "length"):
        np.testing.assert_array_equal(getattr(a, name), getattr(b, name), name)


@pytest.mark.parametrize("path", sorted((AWKWARD / "same").iterdir()), ids=lambda path: path.name)
def test_every_way_of_saving_gives_the_papers_tree(path):
    form = canonical_form(read_tree(path))
    assert (form.preorder + 1).tolist() == EXPECTED["dfse"]
    assert (form.parent[form.preorder[1:]] + 1).tolist() == EXPECTED["prufer"]


@pytest.mark.parametrize(
    ("name", "line", "cause"),
    [
        ("cut_off_mid_line", 50, "4 values instead of 7, so the file seems to be cut off"),
        ("cycle", 2, "form a loop"),
        ("duplicate_id", 51, "the id 10 is used twice"),
        ("empty", None, "holds no points"),
        ("fractional_id", 50, "'50.5' is not a whole number"),
        ("word_for_number", 8, "'left' is not a number"),
    ],
)
def test_refusals_name_the_file_line_cause_and_remedy(name, line, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        read_tree(AWKWARD / "refused" / f"{name}.swc")
    assert f"{name}.swc" in str(refusal.value)
    assert refusal.value.line == line
    assert refusal.value.remedy


def test_a_far_off_stray_is_reported():
    (record,) = read_cohort(AWKWARD / "same" / "stray_fragment_first.swc").log
    assert record.repairs == ("left out 2 points of length 1 in 1 far-off piece",)
    assert (record.status, record.omitted_length, record.joined_length) == ("repaired", 1, 0)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("\n", "\r"),
        CLEAN.strip(),
        ("# C:\\実験\\神経　1.swc\n" + CLEAN).encode("shift_jis"),
        CLEAN + "\x1a",
        CLEAN.encode("utf-16"),
        gzip.compress(CLEAN.encode()),
        CLEAN.replace(" ", ", "),
        CLEAN.replace(" ", "|"),
        CLEAN.replace(" ", ";").replace(".", ",") + ";;;;;;\n",
        CLEAN.replace(" ", "\t").replace(".", ","),
        CLEAN.replace(" ", "\xa0").replace("-", "\u2212"),
        "".join('"' + row.replace(".", ",").replace(" ", '","') + '"\n' for row in ROWS),
        "Export of 3 May 2024\n\nn T x y z R P\n" + CLEAN,
        "parent,radius,z,y,x,type,id\n" + "".join(",".join(r.split()[::-1]) + "\n" for r in ROWS),
        ",id,type,x,y,z,r,pid\n" + "".join(f"9,{row.replace(' ', ',')}\n" for row in ROWS),
        CLEAN.replace("1.5 -1", "1.5 1"),
        CLEAN.replace("\n3 ", '\n# a "remark"\n3 '),
    ],
    ids=range(17),
)
def test_other_spellings_read_alike(text):
    assert_same(parsed(text).tree, parsed(CLEAN).tree)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x" + CLEAN[1:], "line 1: the id 'x' is not a number"),
        (CLEAN.replace("-2", "nan"), "line 2: the y 'nan' is not a number"),
        (CLEAN.replace("-2", "1e300"), "line 2: the y '1e300' is too large"),
        (CLEAN.replace("-2", "1.2.3"), "line 2: the y '1.2.3' is not a number"),
        (CLEAN.replace("-2", "").replace(" ", ","), "line 2: the y is missing"),
        (CLEAN.replace("-2 ", ""), "line 2: the line has 6 values instead of 7"),
        (CLEAN.replace("\n2 ", "\n" + "9" * 25 + " "), "line 2: the id .* is too large"),
        ("1 3 0 0 0 1 -1\n2 3 1 0 0 1 -1\n", "2 points form 2 unconnected pieces"),
        ("z y x id type colour parent\n" + CLEAN, "none is headed 'radius'"),
        (CLEAN.replace("7 1 2", "7 1 4"), "line 4: the parent links form a loop"),
        ("".join(f"{i} 3 0 0 0 -1 77\n" for i in range(9)), "9 of its 9 points name a parent"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\x81" * 9, "not text"),
        (gzip.compress(CLEAN.encode())[:-9], "damaged or cut off"),
        (gzip.compress(b"\n" * 40_000_000), "unpacks to more than 16 MB"),
    ],
    ids=range(14),
)
def test_faults_are_named(text, message):
    with pytest.raises(InputError, match=message):
        parsed(text)


def test_numbers_equal_pythons_own(rng):
    values = rng.normal(size=3000) * 10.0 ** rng.integers(-30, 14, 3000)
    forms = ("{!r}", "{:.18e}", "{:.3f}", "{:+.9E}", "{:.25f}")
    words = [forms[i % 5].format(value) for i, value in enumerate(values.tolist())]
    text = "".join(f"{i + 1} 0 {word} 0 0 1 {i or -1}\n" for i, word in enumerate(words))
    assert parsed(text).tree.xyz[:, 0].tolist() == [float(word) for word in words]


@pytest.mark.parametrize("name", DEGENERATE)
def test_writing_and_reading_changes_nothing(rng, tmp_path, name):
    tree = with_geometry(rng, DEGENERATE[name])
    radius = np.where(np.arange(tree.n_points) % 3 == 1, np.nan, tree.radius)
    tree = Tree(tree.parent, tree.xyz, radius, np.r_[1, [3] * (tree.n_points - 1)], unit="mm")
    swc.write_swc(tree, tmp_path / "a.swc", ["two\n1 1 0 0 0 1 -1", "unit: px", "µ"])
    assert_same(read_tree(tmp_path / "a.swc"), tree)
    table = np.loadtxt(tmp_path / "a.swc", ndmin=2, encoding="ascii")
    assert np.isfinite(table).all()
    assert table[:, 0].tolist() == list(range(1, tree.n_points + 1))


def test_stand_in_positions_never_read_back_as_real(rng):
    length = np.r_[0, rng.uniform(1, 2, 30)]
    back = parsed(swc.swc_text(Tree(caterpillar(31), length=length))).tree
    assert back.xyz is None
    np.testing.assert_allclose(back.length, length)
    assert parsed(swc.swc_text(Tree(caterpillar(31)))).tree.edge_lengths() is None


def test_the_quick_and_the_general_path_agree_on_a_three_point_soma():
    text = "1 1 5 5 5 2 -1\n2 1 5 3 5 2 1\n3 1 5 7 5 2 1\n"
    text += "4 3 9 9 9 1 3\n5 2 0 0 1 1 1\n6 2 0 0 0 1 5\n"
    quick, general = parsed(text), parsed(text.replace("\n6 2", "\n60 2"))
    assert_same(quick.tree, general.tree)
    assert quick.tree.parent.tolist() == [-1, 0, 0, 2]
    assert quick.cable == pytest.approx(quick.tree.edge_lengths().sum())


def test_a_missing_parent_is_reported_and_bridged():
    made = parsed(CLEAN + "5 3 2.5 -1 7.1 1 77\n6 3 2.5 -1 8 1 5\n")
    assert made.tree.n_points == 6
    assert made.repairs[0] == "found no parent for 1 point (first: id 5)"


def test_a_bad_file_does_not_disturb_those_parsed_with_it(rng):
    texts = [swc.swc_text(random_tree(rng, 20)).encode() for _ in range(4)]
    texts[1:1] = [b"", CLEAN.replace("-2", "?").encode(), CLEAN.replace(" ", ",").encode()]
    together = swc.parse_many(texts)
    assert [isinstance(made, InputError) for made in together] == [0, 1, 1, 0, 0, 0, 0]
    for i in (0, 3, 4, 5, 6):
        assert_same(together[i].tree, parsed(texts[i]).tree)


def test_fuzzing_with_bounds_checks(tmp_path):
    env = {**os.environ, "NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-m", "tests.formats.fuzz", "4000", "swc"]
    done = subprocess.run(command, env=env, cwd=AWKWARD.parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_reading_swc_imports_no_heavy_library():
    code = (
        "import sys, ramiform.sources.cohorts, ramiform.formats.swc;"
        "print([m for m in ('polars', 'sklearn', 'networkx', 'scipy.spatial') if m in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
