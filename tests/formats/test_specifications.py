"""Fields that set a tree's geometry or meaning, each with the value that its format defines."""

import base64
import json
import re
from dataclasses import replace

import imagecodecs
import numpy as np
import pytest

from ramiform.errors import InputError
from ramiform.formats.kinds import parse_trees
from ramiform.formats.writers import write_tree
from ramiform.sources.read import read_tree, read_trees
from ramiform.tree.tree import Tree
from tests.formats import samples
from tests.formats.test_formats import vmtk_file

Y = "1 0 0 0 0 125 -1\n2 0 0 6250 0 125 1\n3 0 3750 11250 0 125 2\n4 0 -3750 11250 0 125 2\n"


def parsed(text, kind):
    (made,) = parse_trees(text.encode(), kind)
    return made


def length(tree):
    return pytest.approx(tree.edge_lengths().sum(), rel=1e-6)


def tips(tree):
    return sorted(tree.xyz[tree.n_children() == 0, :2].tolist())


@pytest.mark.parametrize(
    ("header", "unit", "total"),
    [
        ('# Meta: {"id": "1", "units": "8 nanometer"}', "um", 150),
        ('# Meta: {"units": "[8 8 40] nanometer"}', "um", 150),
        ('# Meta: {"units": "1 micrometer"}', "um", 18750),
        ('# Meta: {"units": "1 dimensionless"}', None, 18750),
        ("# units: 0.5 mm", "mm", 9375),
        ("id type x[nm] y[nm] z[nm] radius parent", "nm", 18750),
    ],
)
def test_swc_units(header, unit, total):
    made = parsed(f"{header}\n{Y}", "swc")
    assert (made.tree.unit, length(made.tree)) == (unit, total)
    assert made.tree.radius[0] == pytest.approx(total / 150)
    assert made.cable in (None, total)


def test_swc_offset_is_added_and_an_ambiguous_factor_reported():
    made = parsed("# OFFSET 1 2 3.5\n# SCALE 1.0 1.0 2.5\n# SHRINKAGE_CORRECTION 1\n" + Y, "swc")
    assert made.tree.xyz[0].tolist() == [1, 2, 3.5]
    assert len(made.repairs) == 1 and "SCALE 1.0 1.0 2.5" in made.repairs[0]


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("# x\n" + Y.replace("\n", " "), 2),
        (Y.replace("2\n4", "2 4"), 3),
        (Y.replace("2\n4", "24"), 3),
        (Y.replace("2\n4", "2 4").replace(" ", ","), 3),
    ],
)
def test_swc_points_that_share_a_line_are_refused(text, line):
    with pytest.raises(InputError, match=f"line {line}: the line seems to hold several points"):
        parsed(text, "swc")


def test_many_further_columns_are_no_points():
    assert parsed(Y.replace("\n", " 0.5" * 9 + "\n"), "swc").tree.n_points == 4


@pytest.mark.parametrize("radius", [5, 0])
@pytest.mark.parametrize("fork_at_start", [False, True])
def test_a_neurite_joins_the_soma_by_its_own_root(radius, fork_at_start):
    text = f"1 1 0 0 0 {radius} -1\n2 3 8 0 0 1 -1\n3 3 40 0 0 1 2\n4 3 100 30 0 1 3\n"
    text += f"5 3 40 30 0 1 {2 if fork_at_start else 3}\n6 3 0 1 0 1 5\n"
    assert tips(parsed(text, "swc").tree) == [[0, 1], [100, 30]]


@pytest.mark.parametrize("suffix", ["swc", "graphml", "vtp", "parquet"])
def test_a_root_away_from_the_soma_stays(tmp_path, suffix):
    tree = Tree([-1, 0, 1, 1], [[0, 0], [9, 0], [20, 5], [20, -5]], [1, 4, 1, 1], [2, 1, 3, 3])
    write_tree(tree, tmp_path / f"a.{suffix}")
    back = read_tree(tmp_path / f"a.{suffix}")
    assert (back.xyz[0].tolist(), back.kind[:2].tolist()) == ([0, 0, 0], [2, 1])


@pytest.mark.parametrize("name", ["Somatosensory cortex", "Soma layer", "Cell body region"])
def test_a_region_is_no_soma(name):
    region = f'("{name}" (Closed) (-200 -200 0 1) (1800 -200 0 1) (1800 1200 0 1))\n'
    tree = parsed(region + samples.ASC, "neurolucida").tree
    assert (tree.xyz[0].tolist(), length(tree)) == ([0, 0, 0], 33)


@pytest.mark.parametrize("name", ["Soma", "soma_2", "Cell Body", "Pyramidal soma"])
def test_a_soma_may_have_only_a_name(name):
    text = samples.ASC.replace("(CellBody)", "").replace('"CellBody"', f'"{name}"')
    tree = parsed(text, "neurolucida").tree
    assert (tree.xyz[0].tolist(), tree.kind[0]) == ([0, 0, 0], 1)


def test_a_soma_of_one_point_has_its_diameter():
    text = '("CellBody" (CellBody) (0 0 0 12)) ((Axon) (6 0 0 1 R-1) (50 0 0 1))'
    assert parsed(text, "neurolucida").tree.radius[0] == 6


@pytest.mark.parametrize("axis", ["frame", "channel"])
def test_snt_time_points_and_channels_are_trees_of_their_own(axis):
    paths = "".join(
        f'<path id="{t}" {axis}="{t}"><point x="{t}" y="0" z="0"/><point x="{t}" y="50" z="0"/>'
        f'<point x="{t}" y="100" z="0"/></path>'
        f'<path id="1{t}" startson="{t}" startsx="{t}" startsy="50" startsz="0">'
        f'<point x="{t}" y="90" z="0"/></path>'
        for t in (3, 1, 2)
    )
    made = parse_trees(f"<tracings>{paths}</tracings>".encode(), "snt")
    assert [(one.tree.xyz[0, 0], length(one.tree)) for one in made] == [
        (1, 140),
        (2, 140),
        (3, 140),
    ]
    assert f"{axis} 3" in made[2].repairs[0]


def test_neuronj_types_go_by_their_names():
    names = "// Type names and colors\nDefault\n4\nDendrites\n7\nAxon\n1\n// Tracing N1"
    assert set(parsed(samples.NDF.replace("// Tracing N1", names, 1), "neuronj").tree.kind) == {2}


def test_newick_inside_nexus():
    text = "#NEXUS\nbegin trees;\n translate 1 'a; (b)', 2 c;\n"
    text += "tree t [&p=1] = [&R] (1:2,2:3):4;\nend;"
    made = parsed(text, "newick")
    assert made.tree.edge_lengths().tolist() == [0, 2, 3]
    assert made.repairs == ("left out the length of 4 that leads to the root",)


LINE = '<polyline><point x="0" y="0"/><point x="0" y="10"/><point x="0" y="100"/></polyline>'


def rsml(inside="", metadata="", geometry=LINE):
    root = f"<root><geometry>{geometry}</geometry>{inside}</root>"
    text = f"<rsml><metadata>{metadata}</metadata><scene><plant>{root}</plant></scene></rsml>"
    return parsed(text, "rsml").tree


@pytest.mark.parametrize(
    ("attributes", "samples", "radii"),
    [
        ('domain="uniform"', [10, 2], [5, 4.6, 1]),
        ('domain="uniform"', [10, 6, 2], [5, 4.6, 1]),
        ('domain="uniform" origin="tip"', [2, 10], [5, 4.6, 1]),
        ('domain="length"', [(0, 10), (90, 2), (100, 2)], [5, 41 / 9, 1]),
        ('domain="polyline"', [10, 2], [5, 1, np.nan]),
        ('domain="polyline"', [10, 2, 2, 8], [5, 1, 1]),
    ],
)
def test_rsml_diameters_in_each_domain(attributes, samples, radii):
    text = "".join(
        '<sample position="{}" value="{}"/>'.format(*sample)
        if isinstance(sample, tuple)
        else f"<sample>{sample}</sample>"
        for sample in samples
    )
    tree = rsml(f'<functions><function name="diameter" {attributes}>{text}</function></functions>')
    np.testing.assert_allclose(tree.radius, radii)


def test_an_rsml_property_has_its_own_unit_and_default():
    metadata = (
        "<unit>mm</unit><resolution>4</resolution><property-definitions><property-definition>"
        "<label>diameter</label><unit>cm</unit><default>0.2</default>"
        "</property-definition></property-definitions>"
    )
    assert rsml("", metadata).radius == pytest.approx(1)
    assert rsml("<properties><diameter>1</diameter></properties>", metadata).radius[0] == 5


def test_a_lateral_may_start_between_two_points():
    lateral = (
        "<root><properties><parent-position>2.5</parent-position></properties><geometry>"
        '<polyline><point x="3" y="58"/><point x="40" y="58"/></polyline></geometry></root>'
    )
    tree = rsml(lateral)
    assert tree.xyz[tree.n_children() == 2].tolist() == [[0, 55, 0]]


def test_a_rootnav_spline_is_a_cardinal_spline():
    knots = '<point x="0" y="0"/><point x="40" y="0"/><point x="40" y="40"/>'
    tree = rsml(geometry=f'<rootnavspline tension="0.5">{knots}</rootnavspline>')
    # Halfway along a span lies its midpoint plus an eighth of its tangents' difference.
    assert tree.xyz[::4, :2].tolist() == [[0, 0], [21.25, -1.25], [40, 0], [41.25, 18.75], [40, 40]]


def test_splines_alone_give_the_roots_of_their_polylines(shared, tmp_path):
    for path in (shared / "images/raw/seedlings/rsml").iterdir():
        text = re.sub(r"<polyline>.*?</polyline>", "", path.read_text("utf-8-sig"), flags=re.DOTALL)
        (tmp_path / "a.rsml").write_text(text)
        for spline, line in zip(read_trees(tmp_path / "a.rsml"), read_trees(path), strict=True):
            assert len(tips(spline)) == len(tips(line))
            assert spline.edge_lengths().sum() == pytest.approx(line.edge_lengths().sum(), rel=0.01)


def route(corners, n):
    along = np.r_[0, np.linalg.norm(np.diff(corners, axis=0), axis=1).cumsum()]
    places = np.linspace(0, along[-1], n)
    return np.column_stack([np.interp(places, along, axis) for axis in np.array(corners).T])


ENDS = [[200, 0, 0], [100, 80, 0], [100, -60, 0]]
FROM_INLET = [route([[0, 0, 0], [100, 0, 0], end], 300 + 7 * i) for i, end in enumerate(ENDS)]


@pytest.mark.parametrize("name", [b"Radius", b"Diameter", b"Unknown"])
def test_lines_overlap_whatever_their_radii_are_called(name):
    data = vmtk_file(FROM_INLET, "ascii").replace(b"MaximumInscribedSphereRadius", name)
    tree = parse_trees(data, "vtp")[0].tree
    assert tips(tree) == sorted(end[:2] for end in ENDS)
    assert tree.edge_lengths().sum() == pytest.approx(340, rel=0.01)


def test_slicer_curves_may_overlap_too():
    tree = parsed(samples.markups(FROM_INLET), "slicer").tree
    assert tree.edge_lengths().sum() == pytest.approx(340, rel=0.01)


def test_many_lines_from_one_fork_are_a_network():
    lines = [route([[0, 0, 0], [100, 0, 0]], 50), *(route([[100, 0, 0], end], 50) for end in ENDS)]
    tree = parse_trees(vmtk_file(lines, "ascii"), "vtp")[0].tree
    assert (tree.xyz[0].tolist(), length(tree)) == ([0, 0, 0], 340)


def test_vtp_pieces_radii_of_lines_and_slicers_frame():
    def packed(values, kind):
        block = bytes(imagecodecs.lz4_encode(values.tobytes()))
        head = np.array([1, values.nbytes, values.nbytes, len(block)], "<u4").tobytes()
        text = (base64.b64encode(head) + base64.b64encode(block)).decode()
        return f'<DataArray type="{kind}" format="binary">{text}</DataArray>'

    def piece(xyz, radius):
        return (
            f'<Piece NumberOfLines="1"><Points>{packed(np.array(xyz, "<f4"), "Float32")}</Points>'
            f'<CellData><DataArray type="Int8" Name="Radius">{radius}</DataArray></CellData><Lines>'
            '<DataArray type="Int8" Name="connectivity">0 1</DataArray>'
            '<DataArray type="Int8" Name="offsets">2</DataArray></Lines></Piece>'
        )

    text = (
        '<VTKFile compressor="vtkLZ4DataCompressor"><PolyData>'
        '<FieldData><Array type="String" Name="SPACE">82 65 83 0</Array></FieldData>'
        f"{piece([[1, 2, 3], [9, 2, 3]], 2)}{piece([[9, 2, 3], [9, 7, 3]], 1)}</PolyData></VTKFile>"
    )
    tree = parsed(text, "vtp").tree
    assert tree.xyz.tolist() == [[-1, -2, 3], [-9, -2, 3], [-9, -7, 3]]
    assert (tree.radius.tolist(), tree.unit) == ([2, 2, 1], "mm")


def test_a_slicer_measurement_has_its_own_unit():
    document = json.loads(samples.markups(samples.CURVES[:1]))
    measure = {"name": "Diameter", "units": "cm", "controlPointValues": [1, 0.5]}
    document["markups"][0]["measurements"] = [measure]
    assert parsed(json.dumps(document), "slicer").tree.radius.tolist() == [5, 2.5]


def test_graphml_defaults():
    keys = [("x", "node", 0), ("y", "node", 0), ("radius", "all", 2), ("unit", "graph", "mm")]
    text = "".join(
        f'<key id="k{name}" for="{owner}" attr.name="{name}"><default>{value}</default></key>'
        for name, owner, value in keys
    )
    text += (
        '<key id="length" for="edge" attr.type="double"/><graph edgedefault="undirected">'
        '<node id="a"><data key="kx">3</data></node><node id="b"><data key="ky">4</data></node>'
        '<node id="c"><data key="kradius">1</data></node>'
        '<edge source="c" target="b" directed="true"><data key="length">7</data></edge>'
        '<edge source="b" target="a" directed="true"/></graph>'
    )
    tree = parsed(f"<graphml>{text}</graphml>", "graphml").tree
    assert tree.xyz[:, :2].tolist() == [[0, 0], [0, 4], [3, 0]]
    assert (tree.radius.tolist(), tree.unit, length(tree)) == ([1, 2, 2], "mm", 12)


@pytest.mark.parametrize(
    ("edges", "resolution"),
    [
        ("from,to\n1,2", None),
        ("from,to,length_um\n1,2,5", None),
        ("from,to,length_px\n1,2,10", 0.5),
    ],
)
def test_each_column_of_an_edge_list_has_its_own_unit(tmp_path, edges, resolution):
    (tmp_path / "edges.csv").write_text(edges)
    nodes = "id,x (µm),y (mm),z (nm),diameter (nm)\n1,0,0,0,2000\n2,0,0.003,4000,2000"
    (tmp_path / "nodes.csv").write_text(nodes, "utf-8")
    if resolution:
        (tmp_path / "resolution_microns_per_pixel.txt").write_text(str(resolution))
    tree = read_tree(tmp_path / "edges.csv")
    assert (tree.unit, length(tree), length(replace(tree, length=None))) == ("um", 5, 5)
    assert tree.radius == pytest.approx(1)


@pytest.mark.parametrize(
    ("header", "rows", "unit"),
    [
        ("id type x y z diameter parent", "1 3 0 0 0 2 -1|2 3 1 2 3 4 1", None),
        ("# n type x y z diameter parent", "1 3 0 0 0 2 -1|2 3 1 2 3 4 1", None),
        ("# id type z y x radius parent", "1 3 0 0 0 1 -1|2 3 3 2 1 2 1", None),
        ("# id,x,y,z,r,type,parent_id", "1,0,0,0,1,3,-1|2,1,2,3,2,3,1", None),
        ("# columns: id type x y z r parent", "1 3 0 0 0 1 -1 0|2 3 1 2 3 2 1 0", None),
        ("id,type,x [um],y [um],z [nm],r (mm),p", "1,3,0,0,0,1e-3,-1|2,3,1,2,3e3,2e-3,1", "um"),
        ("id type z_nm y_um x_um diameter_um parent", "1 3 0 0 0 2 -1|2 3 3e3 2 1 4 1", "um"),
        ("# UNITS mm", "1 3 0 0 0 1 -1|2 3 1 2 3 2 1", "mm"),
        ("# units are in microns.", "1 3 0 0 0 1 -1|2 3 1 2 3 2 1", "um"),
    ],
)
def test_swc_headings_give_each_column_its_meaning(header, rows, unit):
    tree = parsed("\n".join([header, *rows.split("|")]), "swc").tree
    assert tree.xyz[1] == pytest.approx([1, 2, 3])
    assert tree.radius == pytest.approx([1, 2])
    assert tree.unit == unit


def test_swc_columns_in_pixels_and_in_lengths_do_not_mix():
    with pytest.raises(InputError, match="its z is in um"):
        parsed("id type x(px) y(px) z(um) r parent\n" + Y, "swc")


@pytest.mark.parametrize(
    "attributes",
    ["{'weight': 10}", "{'weight': 3, 'colour': '#f00', 'length': np.float64(10.0)}"],
)
@pytest.mark.parametrize("mark", [" ", ","])
def test_edge_lists_from_networkx_keep_their_lengths(attributes, mark):
    text = "\n".join(mark.join([*edge, attributes]) for edge in ("12", "23", "24"))
    assert length(parsed(text, "edges").tree) == 30


def test_a_network_in_extended_newick_is_no_tree():
    with pytest.raises(InputError, match="network"):
        parsed("((a,(b)#H1),(#H1,c));", "newick")
    assert parsed("((a #1,b #1),c#H1);", "newick").tree.n_points == 5
