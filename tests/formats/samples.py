"""One small tree, a Y with a twig, in each format."""

import json

import numpy as np

from ramiform.formats.swc import swc_text
from ramiform.formats.writers import tree_bytes
from tests.shapes import random_tree

TRACES = """<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE tracings [<!ELEMENT tracings (samplespacing,imagesize,path*,fill*)>]>
<tracings><samplespacing x="0.5" y="0.5" z="2" units="µm"/>
<path id="1" swctype="3" usefitted="true" fitted="7">
 <point xd="0" yd="1" zd="0"/><point xd="10" yd="1" zd="0"/><point xd="20" yd="1" zd="0"/></path>
<path id="7" fittedversionof="1">
 <point xd="0" yd="0" zd="0" r="2"/><point xd="10" yd="0" zd="0" r="2"/>
 <point xd="20" yd="0" zd="0" r="1"/></path>
<path id="2" startson="1" startsindex="1">
 <point x="20" y="0" z="0"/><point x="20" y="10" z="0"/><point x="20" y="20" z="0"/></path>
<path id="3" endson="2" endx="10" endy="5" endz="0">
 <point xd="10" yd="5" zd="3"/><point xd="10" yd="5" zd="0"/></path>
</tracings>"""

ASC = """; V3 text file (a remark with a bracket
(ImageCoords)
(Flower (Color Red) (Name "Marker (1)") (50 50 50 1))
("Pia" (Closed) (90 90 0 1) (95 90 0 1))
("CellBody" (Color RGB (255, 4, 255)) (CellBody) (-1 0 0 1) (0 1 0 1) (1 0 0 1) (0 -1 0 1))
( (Color Blue) (Dendrite)
  (5 0 0 4 S1) (10 0 0 4) ; 1, R
  <(10 1 0 0.2)>
  ( (20 0 0 2) (FilledCircle (Color Yellow) (7 7 7 1)) Normal
  | (10 5 0 2)
    ( (10 10 0 2) Incomplete | (10 5 3 2) High )
  )
)"""

NDF = "\n".join(
    [
        "// NeuronJ Data File - DO NOT CHANGE", "1.4.0", "// Parameters", "0",
        "// Tracing N1", "1", "2", "0", "Default",
        "// Segment 1 of Tracing N1", "10", "0", "10", "5",
        "// Segment 2 of Tracing N1", "10", "10", "10", "25",
        "// Tracing N2", "2", "2", "0", "Default", "// Segment 1 of Tracing N2",
        "0", "0", "10", "0", "20", "0",
        "// End of NeuronJ Data File",
    ]
)  # fmt: skip

RSML = """<rsml><metadata><unit>mm</unit><resolution>2</resolution></metadata><scene>
<plant><root><geometry><polyline><point x="0" y="0"/><point x="40" y="0"/></polyline></geometry>
 <functions><function name="diameter" domain="polyline"><sample>8</sample><sample value="4"/>
 </function></functions>
 <root><geometry><polyline><point x="20" y="2"/><point x="20" y="20"/></polyline></geometry>
  <root><geometry><polyline><point x="20" y="10"/><point x="20" y="10" z="6"/></polyline></geometry>
  </root><root/></root></root></plant><plant/></scene></rsml>"""

CURVES = [
    [[0, 0, 0], [10, 0, 0]],
    [[10, 0, 0], [20, 0, 0]],
    [[10, 0, 0], [10, 5, 0], [10, 10, 0]],
    [[10, 5, 0], [10, 5, 3]],
]
EDGES = "2 1 10\n3 2 10\n2 4 5\n5 4 5\n4 6 3\n"
POSITIONS = "1 0 0 0\n2 20 0 0\n3 40 0 0\n4 20 10 0\n5 20 20 0\n6 20 10 1\n"
NEWICK = "[a remark] (('tip, one':10,(a:5,b:3e0)fork:5)[&x=1]:10)root;"
SHEET = "file,label,subject,age\na.swc,sick,P1,41.5\nsub/b.swc,well,P2,38\n"


def markups(curves, system="LPS"):
    flip = [1, 1, 1] if system == "LPS" else [-1, -1, 1]
    return json.dumps(
        {
            "markups": [
                {
                    "type": "Curve",
                    "coordinateSystem": system,
                    "controlPoints": [{"position": p} for p in np.multiply(c, flip).tolist()],
                }
                for c in curves
            ]
        }
    )


def by_format():
    """Return a valid file of each format that is text."""
    tree = random_tree(np.random.default_rng(0), 8)
    texts = {
        "snt": TRACES, "neurolucida": ASC, "neuronj": NDF, "rsml": RSML, "newick": NEWICK,
        "slicer": markups(CURVES), "edges": EDGES, "swc": swc_text(tree), "sheet": SHEET,
    }  # fmt: skip
    written = {kind: tree_bytes(tree, kind) for kind in ("vtp", "graphml")}
    return {**{kind: text.encode() for kind, text in texts.items()}, **written}
