import base64
import zlib
from dataclasses import replace

import numpy as np
import pytest

from ramiform.errors import InputError
from ramiform.formats import interop
from ramiform.formats.kinds import parse_trees
from ramiform.formats.writers import write_tree
from ramiform.sources.read import read_tree, read_trees
from ramiform.tree.canonical import canonical_form
from ramiform.tree.tree import Tree
from tests.formats import samples
from tests.formats.fuzz import fuzz
from tests.shapes import DEGENERATE, caterpillar, random_tree, with_geometry

Y_WITH_TWIG = [-1, 0, 1, 1, 3, 3]


def parsed(text, kind):
    return parse_trees(text.encode(), kind)[0]


def shape(tree):
    return canonical_form(tree).parent.tolist()


def cable(tree):
    return pytest.approx(tree.edge_lengths().sum(), rel=1e-6)


@pytest.mark.parametrize(
    ("kind", "unit", "root_radius"),
    [
        ("snt", "um", 2), ("neurolucida", "um", 1), ("rsml", "mm", 2), ("slicer", "mm", None),
        ("edges", None, None), ("newick", None, None),
    ],
)  # fmt: skip
def test_each_format_gives_the_same_tree(kind, unit, root_radius):
    (made,) = parse_trees(samples.by_format()[kind], kind)
    tree = made.tree
    assert (shape(tree), cable(tree), tree.unit, made.repairs) == (Y_WITH_TWIG, 33, unit, ())
    assert (None if tree.radius is None else tree.radius[0]) == root_radius


def test_neurolucida_cells_stay_apart_and_broken_axons_are_joined():
    more = """("Soma 2" (100 0 0 1) (102 0 0 1)) ("Soma 2" (100 0 2 1) (102 0 2 1))
    ((Axon) (104 0 1 1) (130 0 1 1)) ((Axon) (131 0 1 1) (140 0 1 1))"""
    first, second = parse_trees((samples.ASC + more).encode(), "neurolucida")
    assert (shape(first.tree), cable(first.tree)) == (Y_WITH_TWIG, 33)
    assert (shape(second.tree), cable(second.tree), second.joined_length) == ([-1, 0], 39, 9)


def test_neuronj_is_rooted_on_the_trunk_although_a_branch_is_longer():
    tree = parsed(samples.NDF, "neuronj").tree
    assert (shape(tree), cable(tree), tree.unit) == ([-1, 0, 1, 1], 45, "px")
    assert tree.xyz[0].tolist() == [0, 0, 0]


@pytest.mark.filterwarnings("ignore:No key type")
@pytest.mark.parametrize("kind", samples.by_format())
def test_damaged_files_are_read_or_refused(kind):
    read, refused = fuzz(kind, 300)
    assert read and refused


@pytest.mark.parametrize(
    ("kind", "text", "message"),
    [
        ("newick", "((a,b),\nc;", "line 2: a bracket is never closed"),
        ("newick", "(a,b));", "never opened"),
        ("newick", "(a:1,5,b:2,5);", "decimal comma"),
        ("newick", "(a:x,b:1);", "'x' is not a branch length"),
        ("newick", "(a,b)\n(c,d)", "line 2: a bracket opens after"),
        ("newick", " \n", "holds no tree"),
        ("snt", samples.TRACES[:400], r"line \d: its XML is broken"),
        ("snt", '<!DOCTYPE t [<!ENTITY a "b">]><tracings>&a;</tracings>', "declares XML entities"),
        ("graphml", '<!DOCTYPE t [<!ENTITY a "b">]><graphml/>', "declares XML entities"),
        ("rsml", "<rsml>" + "<root>" * 5000, "nested deeper than the limit of 2,000"),
        ("rsml", samples.TRACES, "<tracings>, not <rsml>"),
        ("slicer", "[" * 100_000, "nested too deeply"),
        ("slicer", '{"markups": [{"type": "curve"}]}', "no markup type 'curve'"),
        ("slicer", '{"markups": [{"type": "Fiducial"}]}', "holds no curves"),
        ("neurolucida", samples.ASC[:-9], "seems to be cut off"),
        ("neurolucida", samples.ASC.replace("(10 5 0 2)", "(10 5 x 2)"), "line 10: a point does"),
        ("neurolucida", "(" * 200_000, "nested deeper"),
        ("neuronj", samples.NDF[:-40], "seems to be cut off"),
        ("edges", "1 2 3\n2 3 " + "1" * 100_000 + "x\n", "is not a number"),
        ("edges", "1 2 3\n2 3\n", "line 2: the line has 2 values instead of 3"),
        ("edges", "1 2 3\n2 3 far\n", "line 2: 'far' in column 'length' is not a number"),
        ("edges", "1 2\n2 3\n3 4\n4 1\n", "nothing says where to cut it"),
        ("edges", "a b\nc b\nb d\nb e\n", "nothing marks its root"),
    ],
    ids=range(23),
)
def test_faults_are_named(kind, text, message):
    with pytest.raises(InputError, match=message):
        parsed(text, kind)


def test_newick_holds_several_trees_of_any_depth(tmp_path):
    (tmp_path / "a.nwk").write_text("(a,b);\n(,,,);\n")
    assert [tree.n_points for tree in read_trees(tmp_path / "a.nwk")] == [3, 5]
    with pytest.raises(InputError, match="holds 2 trees"):
        read_tree(tmp_path / "a.nwk")
    write_tree(Tree(caterpillar(20_001)), tmp_path / "deep.nwk")
    assert read_tree(tmp_path / "deep.nwk").n_points == 20_001


@pytest.mark.parametrize(
    "text",
    [
        "Ducts\n\nChild;Parent;Length (µm)\na;;\nb;a;10,0\nc;b;10\nd;b;5\ne;d;5\nf;d;3\n",
        "source,target,weight\nb,a,10\nc,b,10\nd,b,5\ne,d,5\nf,d,3\n",
        "9 8 10\n8 1 10\n8 2 5\n2 3 5\n2 4 3\n",
        samples.EDGES + "1 2 10\n3 3 1\n",
        samples.EDGES.replace(" ", ",0 ").replace("\n", ",0\n"),
    ],
    ids=["children first", "towards the root", "from the root", "repeated", "decimal commas"],
)
def test_edge_lists(text):
    tree = parsed(text, "edges").tree
    assert (shape(tree), cable(tree), tree.edge_lengths()[1]) == (Y_WITH_TWIG, 33, 10)


def test_an_edge_list_takes_its_positions_and_scale_unless_they_cannot_be_right(tmp_path):
    (tmp_path / "edge_list.dat").write_text(samples.EDGES)
    (tmp_path / "node_positions.dat").write_text(samples.POSITIONS)
    (tmp_path / "resolution_microns_per_pixel.dat").write_text("0.5 0.5 3")
    for source in (tmp_path, tmp_path / "edge_list.dat"):
        tree = read_tree(source)
        assert (tree.unit, cable(replace(tree, length=None))) == ("um", 33)
    (tmp_path / "resolution_microns_per_pixel.dat").write_text("5 5 3")
    assert read_tree(tmp_path).xyz is None


def test_slicer_curves_in_a_folder_are_one_tree_in_either_system(tmp_path):
    for i, curve in enumerate(samples.CURVES[::-1]):
        (tmp_path / f"{i}.mrk.json").write_text(samples.markups([curve], ("LPS", "RAS")[i % 2]))
    tree = read_tree(tmp_path)
    assert (shape(tree), cable(tree), tree.xyz[0].tolist()) == (Y_WITH_TWIG, 33, [0, 0, 0])


def vmtk_file(lines, layout):
    """PolyData as the VTK file format describes it, in each way of storing arrays."""
    xyz = np.vstack(lines)
    arrays = [
        ("PointData", 'type="Float64" Name="MaximumInscribedSphereRadius"', np.full(len(xyz), 2.0)),
        ("Points", 'type="Float32" NumberOfComponents="3"', xyz.astype("<f4")),
        ("Lines", 'type="Int64" Name="connectivity"', np.arange(len(xyz), dtype="<i8")),
        ("Lines", 'type="Int64" Name="offsets"', np.cumsum([len(x) for x in lines], dtype="<i8")),
    ]
    body, tail = "", b""
    for group, attributes, values in arrays:
        data = values.tobytes()
        packed = zlib.compress(data)
        head = np.array([1, len(data), len(data), len(packed)], "<u4").tobytes()
        if layout == "ascii":
            rest = 'format="ascii">' + " ".join(map(str, values.ravel()))
        elif layout == "binary":
            rest = 'format="binary">' + (base64.b64encode(head) + base64.b64encode(packed)).decode()
        else:
            rest, tail = f'format="appended" offset="{len(tail)}">', tail + head + packed
        body += f"<{group}><DataArray {attributes} {rest}</DataArray></{group}>"
    text = (
        '<VTKFile type="PolyData" compressor="vtkZLibDataCompressor"><PolyData>'
        f'<Piece NumberOfLines="{len(lines)}">{body}</Piece></PolyData>'
    )
    appended = b'<AppendedData encoding="raw">_' + tail + b"</AppendedData>" if tail else b""
    return text.encode() + appended + b"</VTKFile>"


@pytest.mark.parametrize("layout", ["ascii", "binary", "appended"])
@pytest.mark.parametrize("direction", [1, -1])
def test_overlapping_centrelines_merge(rng, layout, direction):
    routes = [
        [[0, 0, 0], [100, 0, 0], [200, 0, 0]],
        [[0, 0, 0], [100, 0, 0], [100, 50, 0], [100, 110, 0]],
        [[0, 0, 0], [100, 0, 0], [100, 50, 0], [100, 50, 30]],
    ]
    lines = []
    for route in map(np.array, routes):
        along = np.r_[0, np.linalg.norm(np.diff(route, axis=0), axis=1).cumsum()]
        places = np.linspace(0, along[-1], rng.integers(300, 400))
        line = np.column_stack([np.interp(places, along, axis) for axis in route.T])
        lines.append((line + rng.normal(0, 0.01, line.shape))[::direction])
    (made,) = parse_trees(vmtk_file(lines, layout), "vtp")
    assert shape(made.tree) == Y_WITH_TWIG
    assert made.tree.edge_lengths().sum() == pytest.approx(340, rel=0.01)
    assert np.abs(made.tree.xyz[0]).max() < 0.1


@pytest.mark.parametrize("suffix", ["nwk", "graphml", "vtp", "parquet"])
def test_what_is_written_reads_back(rng, tmp_path, suffix):
    plain = random_tree(rng, 40)
    trees = [
        *(with_geometry(rng, parent) for parent in DEGENERATE.values()),
        replace(plain, kind=np.r_[1, [3] * 39], length=2 * plain.edge_lengths(), unit="um"),
        Tree(plain.parent, length=plain.edge_lengths()),
        Tree(plain.parent),
    ]
    for tree in trees:
        write_tree(tree, tmp_path / f"a.{suffix}")
        back = read_tree(tmp_path / f"a.{suffix}")
        assert (shape(back), back.unit) == (shape(tree), tree.unit)
        if tree.edge_lengths() is None:
            assert back.edge_lengths() is None
        elif tree.n_points > 1:
            assert cable(back) == tree.edge_lengths().sum()
        for name in ("xyz", "radius", "kind") if suffix != "nwk" else ():
            ours, theirs = getattr(tree, name), getattr(back, name)
            assert theirs is None if ours is None else sorted(theirs.flat) == sorted(ours.flat)


def test_a_stored_table_of_points_still_opens():
    from tests.formats.test_swc import AWKWARD

    first, second = read_trees(AWKWARD.parent / "points_v1.parquet")
    assert (shape(first), cable(first), first.unit) == (Y_WITH_TWIG, 33, "um")
    assert (shape(second), cable(second), second.xyz) == (Y_WITH_TWIG, 33, None)


@pytest.mark.parametrize("library", ["networkx", "navis", "morphio"])
def test_trees_pass_to_other_libraries_and_back(rng, library):
    pytest.importorskip(library)
    tree = replace(random_tree(rng, 60), kind=np.r_[1, [3] * 59], unit="um")
    back = getattr(interop, f"from_{library}")(getattr(interop, f"to_{library}")(tree))
    assert (shape(back), back.unit, back.n_points) == (shape(tree), "um", 60)
    assert cable(back) == tree.edge_lengths().sum()
    np.testing.assert_allclose(np.sort(back.radius), np.sort(tree.radius), rtol=1e-6)


def test_a_graph_needs_a_root(rng):
    tree = random_tree(rng, 30)
    graph = interop.to_networkx(tree)
    graph.graph.clear()
    assert shape(interop.from_networkx(graph.reverse())) == shape(tree)
    assert shape(interop.from_networkx(graph.to_undirected(), root=0)) == shape(tree)
    with pytest.raises(InputError, match="nothing marks the graph's root"):
        interop.from_networkx(graph.to_undirected())


def test_networkx_reads_our_graphml_as_the_graph_that_we_make(rng):
    import networkx as nx

    from ramiform import to_networkx
    from ramiform.formats.graphml import graphml_text

    full = Tree([-1, 0, 0], rng.normal(size=(3, 3)), [1, np.nan, 1e-9], [1, 3, 3], unit="<µm>")
    for tree in (full, Tree([-1]), Tree([-1, 0, 1], length=[0, 1, 2.5])):
        read, made = nx.parse_graphml(graphml_text(tree), node_type=int), to_networkx(tree)
        assert (read.nodes, read.adj) == (made.nodes, made.adj)
        assert made.graph.items() <= read.graph.items()
