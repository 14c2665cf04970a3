"""Every column that ``measure`` writes, with its unit and its definition."""

import re
from dataclasses import dataclass
from typing import Literal

Per = Literal["tree", "branch", "point"]

SHOLL_PERCENTS = range(10, 100, 10)
POWERS = {"length": "", "area": "²", "volume": "³", "per_length": "⁻¹", "per_area": "⁻²"}
ORDERS = {"generation": "Generation", "strahler": "Strahler order"}  # which group branches
UNIT_SYMBOLS = {"um": "µm", None: "file units"}


@dataclass(frozen=True, slots=True)
class Measure:
    """One column, or a family of columns if ``name`` ends in a capital, which stands for a number.

    unit: "count", "ratio", "degrees", "text"; or one of ``POWERS``, of the tree's unit.
    title: a few words for an axis.
    compared: whether it describes anatomy, so that groups are compared on it.
    """

    name: str
    unit: str
    title: str
    definition: str
    compared: bool = True

    @property
    def needs_unit(self) -> bool:
        """Whether its values mean something else in another unit."""
        return self.unit in POWERS or self.name.startswith("sholl_at")

    @property
    def needs_pose(self) -> bool:
        """Whether it changes when the tree is turned."""
        return self.name in ("extent_x", "extent_y", "extent_z", "x", "y", "z")

    def label(self, tree_unit: str | None) -> str:
        """Return the title with the unit, for an axis."""
        return f"{self.title} ({symbol})" if (symbol := self.symbol(tree_unit)) else self.title

    def symbol(self, tree_unit: str | None) -> str:
        """Return the unit as an axis would show it: empty for counts and ratios."""
        if self.unit in POWERS:
            return f"{UNIT_SYMBOLS.get(tree_unit, tree_unit)}{POWERS[self.unit]}"
        return "°" if self.unit == "degrees" else ""


def _measures(text: str) -> tuple[Measure, ...]:
    """Read entries of ``name | unit | title``, then an indented definition. ``-``: not compared."""
    entries = re.findall(r"^(-?)(\w+) \| (\w+) \| (.+)\n((?: .+\n)+)", text, re.MULTILINE)
    return tuple(
        Measure(name, unit, title, " ".join(definition.split()), not skipped)
        for skipped, name, unit, title, definition in entries
    )


_UNIT = """
-unit | text | Unit
    The unit of this row's lengths; empty if the file states none.
"""

TREE_MEASURES = _measures(
    _UNIT
    + """
-positions | text | Positions
    `used`, `absent`, or `inconsistent` if they contradict the file's stated lengths.
-n_points | count | Points
    Sample points, which reflect how densely the tree was traced.
n_branches | count | Branches
    Unbranched runs between the root, the forks and the tips.
n_tips | count | Tips
    Points without children, the root excepted.
n_forks | count | Forks
    Points with two or more children, the root excepted.
n_multiway_forks | count | Multi-way forks
    Forks with three or more children.
n_stems | count | Stems
    Branches that leave the root.
max_generation | count | Highest generation
    The most forks between the root and any tip.
mean_tip_generation | ratio | Mean tip generation
    The number of forks between the root and a tip, averaged over tips.
total_length | length | Total length
    The summed length of all branches.
mean_branch_length | length | Mean branch length
    The mean of the branches' `length`.
sd_branch_length | length | SD of branch length
    The sample standard deviation of the branches' `length`.
max_branch_length | length | Longest branch
    The greatest `length` of a branch.
mean_terminal_length | length | Mean terminal length
    The mean `length` of the branches that end in a tip.
mean_inner_length | length | Mean inner length
    The mean `length` of the branches that end in a fork.
max_path_distance | length | Longest path
    The greatest distance along the tree from the root to a tip.
mean_path_distance | length | Mean path to a tip
    The distance along the tree from the root to a tip, averaged over tips.
max_radial_distance | length | Reach
    The greatest straight distance from the root to any point.
gyration_radius | length | Radius of gyration
    The root mean square distance of the cable from its centre of mass.
extent_x | length | Extent along x
    The range of the points' x. It depends on how the tree is placed.
extent_y | length | Extent along y
    The range of the points' y.
extent_z | length | Extent along z
    The range of the points' z.
mean_radius | length | Mean radius
    The radius, averaged along all cable whose radius is known.
mean_terminal_radius | length | Mean terminal radius
    The mean `radius` of the branches that end in a tip.
total_surface | area | Surface
    The sum of the branches' `surface`; empty if any is unknown.
total_volume | volume | Volume
    The sum of the branches' `volume`; empty if any is unknown.
mean_radius_ratio | ratio | Child to parent radius
    The mean of the branches' `radius_ratio`.
mean_sibling_ratio | ratio | Sibling radius ratio
    The mean of the bifurcations' `sibling_ratio`.
mean_murray_ratio | ratio | Murray ratio
    The mean of the forks' `murray_ratio`.
mean_fork_angle | degrees | Mean fork angle
    The mean of the bifurcations' `fork_angle`.
sd_fork_angle | degrees | SD of fork angle
    The sample standard deviation of the bifurcations' `fork_angle`.
mean_local_fork_angle | degrees | Mean local fork angle
    The mean of the bifurcations' `local_fork_angle`.
mean_parent_angle | degrees | Mean angle to parent
    The mean of the branches' `parent_angle`.
mean_tortuosity | ratio | Mean tortuosity
    The mean of the branches' `tortuosity`.
max_tortuosity | ratio | Greatest tortuosity
    The greatest `tortuosity` of a branch.
mean_asymmetry | ratio | Partition asymmetry
    The mean of the bifurcations' `asymmetry`: van Pelt's tree asymmetry.
mean_length_asymmetry | ratio | Length asymmetry
    The mean of the bifurcations' `length_asymmetry`.
strahler | count | Strahler order
    The root's Strahler order. Tips have order 1; a node has its children's highest order, plus
    one if two or more share it.
bifurcation_ratio | ratio | Bifurcation ratio
    Horton's factor by which the number of streams falls with each order, from a least-squares
    line through its logarithm. A stream is a longest run of branches of one order.
length_ratio | ratio | Horton length ratio
    The factor by which the streams' mean length grows with each order, fitted likewise.
diameter_ratio | ratio | Horton diameter ratio
    The factor by which the cable's mean radius grows with each order, fitted likewise.
-n_streams_K | count | Streams of order K
    The streams of Strahler order K, for each order up to the highest in the table.
sholl_max | count | Sholl maximum
    The most crossings of any sphere about the root at 1, 2, ... 99% of `max_radial_distance`.
    An edge crosses a sphere if one end is on or inside it and the other is outside.
sholl_max_radius | length | Sholl critical radius
    The radius of the smallest of those spheres that has `sholl_max` crossings.
sholl_mean | ratio | Sholl mean
    The mean number of crossings of those 99 spheres.
sholl_percent_P | count | Sholl at P% of reach
    The crossings at P% of `max_radial_distance`, for P = 10, 20, ... 90.
sholl_at_R | count | Sholl at R
    With `--sholl-step`: the crossings at radius R, for each multiple of the step.
mean_curvature | per_length | Mean curvature
    The branches' `curvature`, averaged along the cable: curvature tortuosity.
mean_squared_curvature | per_area | Mean squared curvature
    The branches' `squared_curvature`, averaged along the cable.
mean_taper | ratio | Mean taper
    The mean of the branches' `taper`.
max_narrowing | ratio | Tightest narrowing
    The greatest `narrowing` of a branch.
max_dilation | ratio | Widest dilation
    The greatest `dilation` of a branch.
n_abrupt_ends | count | Abrupt ends
    The tips whose `end_ratio` is 2 or more.
fractal_dimension | ratio | Fractal dimension
    The slope of the logarithm of the boxes that the centreline enters, with 4, 8, 16, 32 and 64
    boxes along its longest side, on its principal axes. A straight line has 1.
hull_area | area | Hull area
    The area of the convex hull in the plane of the two longest principal axes.
length_density | per_length | Length density
    `total_length` over `hull_area`.
area_density | ratio | Area density
    The share of `hull_area` that the tubes would cover, overlaps aside: vessel density.
ellipsoid_volume | volume | Ellipsoid volume
    The volume of the solid ellipsoid with the cable's spread. Empty for a flat tree.
length_per_volume | per_area | Length per volume
    `total_length` over `ellipsoid_volume`.
ring_length_K | length | Length in ring K
    With `--disc-radius`: the length from K to K + 1 disc radii from the root, for K = 1 to 4.
ring_radius_K | length | Radius in ring K
    The radius, averaged along that cable.
ring_cover_K | ratio | Cover of ring K
    The share of the flat ring's area that this cable covers.
n_ring_vessels | count | Vessels entering ring 2
    The branches that enter ring 2 (the retina's zone B) from within.
crae | length | Arteriolar equivalent
    The central retinal arteriolar equivalent, a diameter, from the six widest of those by
    Knudtson's formula. It holds for a tree of arterioles alone. Empty with fewer than six.
crve | length | Venular equivalent
    The same with the venular coefficient, for a tree of venules alone.
"""
)

BRANCH_MEASURES = _measures(
    _UNIT
    + """
branch | count | Branch
    The canonical label of the node at the branch's far end, as in `encode`. The root is 1.
parent | count | Parent
    The label of the node at its near end.
kind | count | SWC type
    The SWC type of its last point: 2 axon, 3 dendrite, 4 apical dendrite.
n_children | count | Children
    The branches that leave its far end; 0 at a tip.
generation | count | Generation
    The forks between it and the root; 0 for a stem.
strahler | count | Strahler order
    Its Strahler order; 1 at a tip.
tips_below | count | Tips below
    The tips that it leads to, its own included.
length | length | Length
    The summed length of its edges: as stated in the file, or else between positions.
length_below | length | Length below
    Its length and that of all its descendants.
path_distance | length | Path distance
    The distance along the tree from the root to its far end.
radial_distance | length | Radial distance
    The straight distance from the root to its far end.
chord | length | Chord
    The straight distance between its ends.
tortuosity | ratio | Tortuosity
    `length` over `chord`, and at least 1. Empty if the ends coincide, or if a stated length is
    over 10% short of the chord.
radius | length | Radius
    Its radius, averaged along the edges whose radius is known.
surface | area | Surface
    The side area of its edges, as truncated cones. An edge from a soma is a cylinder.
volume | volume | Volume
    The volume of the same cones.
radius_ratio | ratio | Child to parent radius
    Its `radius` over its parent branch's.
parent_angle | degrees | Angle to parent
    The angle between its chord and its parent branch's; 0 is straight on.
fork_angle | degrees | Fork angle
    If it ends in a bifurcation, the angle between the two children's chords.
local_fork_angle | degrees | Local fork angle
    The same between the children's first edges of non-zero length. It depends on sampling.
asymmetry | ratio | Partition asymmetry
    If it ends in a bifurcation with r and s tips below the children, abs(r - s) / (r + s - 2);
    0 for two tips.
length_asymmetry | ratio | Length asymmetry
    Likewise abs(r - s) / (r + s), for the children's `length_below`.
sibling_ratio | ratio | Sibling radius ratio
    If it ends in a bifurcation, the thinner child's `radius` over the thicker one's.
murray_ratio | ratio | Murray ratio
    If it ends in a fork, the sum of the children's cubed `radius` over its own; 1 by Murray's law.
curvature | per_length | Curvature
    The angle in radians by which it turns for each unit of length, between points that are at
    least a diameter apart. An arc of radius R has 1 / R. Empty with fewer than three such points.
squared_curvature | per_area | Squared curvature
    The mean square of that curvature, which weighs sharp bends more.
taper | ratio | Taper
    The fall in radius for each unit of length, from a least-squares line. This and the next two
    need three points that lie outside the radius of the branch's forks.
narrowing | ratio | Narrowing
    The greatest share by which a radius falls short of the widest point on each side of it, the
    narrower of the two: 0.5 for a stenosis to half the diameter, 0 for a steady taper.
dilation | ratio | Dilation
    The greatest share by which a radius exceeds the narrowest point on each side of it, the wider
    of the two: 1 for a bulge to twice the diameter.
end_radius | length | Radius at the end
    Its radius, averaged over the last quarter of its length.
end_ratio | ratio | Abruptness of the end
    If it ends in a tip, its `end_radius` over the median of the tree's tips. A duct that is cut
    off ends wider than those that taper out.
x | length | x
    The x of its far end.
y | length | y
    The y of its far end.
z | length | z
    The z of its far end.
"""
)

POINT_MEASURES = _measures(
    _UNIT
    + """
branch | count | Branch
    The `branch` on which it lies. A branch's points are in order, and its far end is the last.
branch_distance | length | Distance along the branch
    The distance along the branch from its near end.
path_distance | length | Path distance
    The distance along the tree from the root.
radius | length | Radius
    Its radius, as traced.
x | length | x
    Its x.
y | length | y
    Its y.
z | length | z
    Its z.
"""
)

CATALOGUE = {"tree": TREE_MEASURES, "branch": BRANCH_MEASURES, "point": POINT_MEASURES}


def find_measure(column: str, per: Per = "tree") -> Measure | None:
    """Return a column's entry, with the number filled in if it is one of a family."""
    stem, _, number = column.rpartition("_")
    for measure in CATALOGUE[per]:
        letter = measure.name[-1]
        if measure.name == column:
            return measure
        if letter.isupper() and measure.name[:-2] == stem and re.fullmatch(r"[\d.e+-]+", number):
            title = re.sub(rf"\b{letter}\b", number, measure.title)
            return Measure(column, measure.unit, title, measure.definition, measure.compared)
    return None
