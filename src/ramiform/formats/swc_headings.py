"""What a line of headings says about an SWC file's columns: their order, units and meaning."""

import re
from functools import lru_cache

from ramiform.errors import InputError
from ramiform.formats import swc_rows as rows
from ramiform.tree.units import unit_factor, unit_named

COLUMNS = ("id", "type", "x", "y", "z", "radius", "parent")
DIAMETER = "diam|diameter"
HEADINGS = (
    r"(node|point|sample|row|treenode)?(id|no|number|index)|n|node|sample",
    r"(swc|node|structure)?(type|label)(id)?|t|structure(identifier)?",
    *(rf"(pos|position)?{axis}(pos|position|coord|coordinate)?" for axis in "xyz"),
    rf"r|rad|radius|{DIAMETER}",
    r"p|pid|link|parent(node|sample|point)?(id|no|index)?",
)
STANDARD_ROLES = tuple(range(len(COLUMNS)))
X, RADIUS = COLUMNS.index("x"), COLUMNS.index("radius")
UNIT_AFTER = re.compile(r"[(\[]([^()\[\]]*+)[)\]]|_([a-z]++)\W*+$")  # "x (um)" or "x_um"
SPACED_CELL = re.compile(r"[^\s(\[]++(?:\s*+[(\[][^()\[\]]*+[)\]])?")
LINES_KEPT = 64  # the files of a cohort have the same few

Column = tuple[str, str | None]  # a name and a unit


def roles_of(heading: str, line: int) -> tuple[int, ...]:
    """Return what each column holds, going by a row of headings."""
    found = _places(_columns(heading))
    if None not in found:
        width = max(place or 0 for place in found) + 1
        return tuple(found.index(i) if i in found else rows.UNUSED for i in range(width))
    if sum(place not in (role, None) for role, place in enumerate(found)) > 1:
        raise InputError(
            f"its columns are in another order and none is headed '{COLUMNS[found.index(None)]}'",
            f"head them {', '.join(COLUMNS)}",
            line=line,
        )
    return STANDARD_ROLES


@lru_cache(LINES_KEPT)
def roles_in_comment(comment: str) -> tuple[int, ...]:
    """Return what each column holds. A comment is prose unless it starts with all seven names."""
    found = _places(_columns(comment))
    if set(found) != set(STANDARD_ROLES):
        return STANDARD_ROLES
    return tuple(found.index(place) for place in STANDARD_ROLES)


@lru_cache(LINES_KEPT)
def scale_of(heading: str) -> tuple[str | None, tuple[float, ...] | None]:
    """Return the unit of x, and any factors that turn x, y, z and the width into that unit."""
    columns = _columns(heading)
    places = _places(columns)[X : RADIUS + 1]
    if None in places:
        return None, None
    lengths = [columns[place] for place in places if place is not None]
    unit, factors = lengths[0][1], []
    for name, own in lengths:
        factor = unit_factor(own, unit) if own and unit else 1.0
        if factor is None:
            cause = f"its {name} is in {own}, which cannot be converted to {unit}"
            raise InputError(cause, "give all lengths in one unit")
        factors.append(factor / 2 if re.fullmatch(DIAMETER, name) else factor)
    return unit, None if set(factors) == {1} else tuple(factors)


def _columns(heading: str) -> list[Column]:
    heading = heading.lower().lstrip("#").strip(" ")
    cells = re.split(r"[;,|\t](?![^(\[]*[)\]])", heading)  # but not within brackets
    if len(cells) < len(COLUMNS):
        cells = SPACED_CELL.findall(heading)
    return list(map(_column, cells))


def _column(cell: str) -> Column:
    after = UNIT_AFTER.search(cell)
    unit = unit_named(after[1] or after[2]) if after else None
    if after and (unit or not after[2]):  # "parent_id" keeps its ending
        cell = cell[: after.start()]
    return re.sub(r"[^a-z]", "", cell), unit


def _places(columns: list[Column]) -> list[int | None]:
    """Return where each of the seven stands."""
    return [
        next((i for i, (name, _) in enumerate(columns) if re.fullmatch(pattern, name)), None)
        for pattern in HEADINGS
    ]
