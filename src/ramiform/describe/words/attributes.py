"""The catalogue of what words can say about a branch, or about a spot on the cable.

Stored vocabularies refer to these by position, and to their definitions in ``tables.py``. A change
to either needs a new ``vocabulary.VERSION``.
"""

from enum import IntFlag
from typing import NamedTuple


class Has(IntFlag):
    """What a tree holds besides its links, or what an attribute needs."""

    LINKS = 0
    LENGTHS = 1
    COORDINATES = 2
    RADII = 4
    TYPES = 8
    AXES = 16  # needed by what changes when the tree is turned


DISTANCE = "distance"  # stands for the tree's own unit


class Attribute(NamedTuple):
    """``unit`` is DISTANCE, "°", "%" or "". ``text`` follows "branches"; {} takes "under 5 µm"."""

    name: str
    needs: Has
    unit: str
    text: str = ""


ATTRIBUTES = {
    row[0]: Attribute(*row)
    for row in [
        ("tips", Has.LINKS, "", "carrying {} tips"),
        ("depth", Has.LINKS, "", "{} generations from the root"),
        ("height", Has.LINKS, "", "with {} generations beyond them"),
        ("strahler", Has.LINKS, "", "of Strahler order {}"),
        ("children", Has.LINKS, "", "dividing into {} branches"),
        ("tip_children", Has.LINKS, "", "with {} terminal children"),
        ("asymmetry", Has.LINKS, "%", "ending in a fork of {} asymmetry"),
        ("subtree_asymmetry", Has.LINKS, "%", "carrying forks of {} mean asymmetry"),
        ("siblings", Has.LINKS, "", "with {} siblings"),
        ("sibling_tips", Has.LINKS, "", "whose siblings carry {} tips"),
        ("parent_strahler", Has.LINKS, "", "whose parent has Strahler order {}"),
        ("tip_share", Has.LINKS, "%", "carrying {} of their parent's tips"),
        ("tree_share", Has.LINKS, "%", "carrying {} of the tree's tips"),
        ("stem_tips", Has.LINKS, "", "on a stem with {} tips"),
        ("relative_depth", Has.LINKS, "%", "{} of the way to the last generation"),
        ("length", Has.LENGTHS, DISTANCE, "{} long"),
        ("path", Has.LENGTHS, DISTANCE, "ending {} along the cable from the root"),
        ("relative_path", Has.LENGTHS, "%", "ending {} of the longest path from the root"),
        ("reach", Has.LENGTHS, DISTANCE, "starting {} from their farthest tip"),
        ("cable", Has.LENGTHS, DISTANCE, "carrying {} of cable"),
        ("cable_share", Has.LENGTHS, "%", "carrying {} of the cable beyond their fork"),
        ("mean_length", Has.LENGTHS, DISTANCE, "carrying branches {} long on average"),
        ("length_ratio", Has.LENGTHS, "%", "{} of their parent's length"),
        ("radial", Has.COORDINATES, DISTANCE, "ending {} from the root"),
        ("relative_radial", Has.COORDINATES, "%", "ending {} of the tree's reach from the root"),
        ("directness", Has.COORDINATES, "%", "whose distance from the root is {} of their path"),
        ("detour", Has.COORDINATES, "%", "{} longer than a straight line"),
        ("bend", Has.COORDINATES, "°", "bending by {} at their middle"),
        ("parent_angle", Has.COORDINATES, "°", "turning {} from their parent"),
        ("sibling_angle", Has.COORDINATES, "°", "diverging {} from their siblings"),
        ("radial_angle", Has.COORDINATES, "°", "heading {} off the line from the root"),
        ("central", Has.COORDINATES, DISTANCE, "ending {} from the tree's centre"),
        (
            "forward",
            Has.COORDINATES,
            DISTANCE,
            "ending {} ahead of the root, towards the tree's centre",
        ),
        ("sideways", Has.COORDINATES, DISTANCE, "ending {} off the line from root to centre"),
        ("alignment", Has.COORDINATES, "%", "heading along {} of the tree's spread"),
        ("touching", Has.COORDINATES, "%", "with {} of the cable very close by"),
        ("crowding", Has.COORDINATES, "%", "with {} of the cable close by"),
        ("surround", Has.COORDINATES, "%", "with {} of the cable in their wider surroundings"),
        ("spacing", Has.COORDINATES, DISTANCE, "among cable spaced {} apart"),
        ("radius", Has.RADII, DISTANCE, "{} in radius"),
        ("radius_ratio", Has.RADII, "%", "{} of their parent's radius"),
        ("relative_radius", Has.RADII, "%", "{} of the tree's mean radius"),
        ("taper", Has.RADII, "%", "whose far half has {} of the near half's radius"),
        ("axon", Has.TYPES, "", "axonal"),
        ("basal", Has.TYPES, "", "basal"),
        ("apical", Has.TYPES, "", "apical"),
        ("x", Has.AXES, DISTANCE, "whose x offset from the root is {}"),
        ("y", Has.AXES, DISTANCE, "whose y offset from the root is {}"),
        ("z", Has.AXES, DISTANCE, "whose z offset from the root is {}"),
        ("x_angle", Has.AXES, "°", "heading {} off the x axis"),
        ("y_angle", Has.AXES, "°", "heading {} off the y axis"),
        ("z_angle", Has.AXES, "°", "heading {} off the z axis"),
    ]
}
SWC_TYPES = {"axon": 2, "basal": 3, "apical": 4}

BRANCH = tuple(ATTRIBUTES.values())
SPOT = tuple(
    ATTRIBUTES[name]
    for name in (
        *("tips", "depth", "length", "path", "reach", "radial", "relative_radial", "directness"),
        *("detour", "bend", "radial_angle", "central", "forward", "sideways", "alignment"),
        *("touching", "crowding", "surround", "spacing", "radius", "axon", "basal", "apical"),
        *("x", "y", "z", "x_angle", "y_angle", "z_angle"),
    )
)
TABLES = (BRANCH, SPOT)

# Whole-tree statistics: totals, then four moments of each attribute in each group of rows.
BRANCH_GROUPS = {"all": Has.LINKS, "terminal": Has.LINKS} | dict.fromkeys(SWC_TYPES, Has.TYPES)
MOMENTS = ("mean", "deviation", "minimum", "maximum")
TOTALS = (
    *(Attribute(f"{g} count", needs, "") for g, needs in BRANCH_GROUPS.items()),
    *(Attribute(f"{g} cable", n | Has.LENGTHS, DISTANCE) for g, n in BRANCH_GROUPS.items()),
    Attribute("stems", Has.LINKS, ""),
    *(Attribute(f"spread {i}", Has.COORDINATES, DISTANCE) for i in (1, 2, 3)),
    *(Attribute(f"spread {i} ratio", Has.COORDINATES, "%") for i in (2, 3)),
    Attribute("centre offset", Has.COORDINATES, DISTANCE),
    Attribute("root radius", Has.RADII, DISTANCE),
)
STATISTICS = TOTALS + tuple(
    Attribute(f"{group} {moment} {a.name}", needs | a.needs, a.unit)
    for table, groups in ((BRANCH, BRANCH_GROUPS), (SPOT, {"cable": Has.LENGTHS}))
    for group, needs in groups.items()
    for moment in MOMENTS
    for a in table
)
STATISTIC = {a.name: i for i, a in enumerate(STATISTICS)}
