"""What the comments at the head of an SWC file say about its numbers."""

import re
from dataclasses import replace

import numpy as np

from ramiform.errors import InputError
from ramiform.tree.assembly import MAX_COORDINATE, Assembly
from ramiform.tree.tree import Floats
from ramiform.tree.units import unit_named

NUMBER = r"[-+]?+(?:\d++\.?+\d*+|\.\d++)(?:[eE][-+]?\d++)?+"
NUMBERS = rf"{NUMBER}(?:[ \t,]++{NUMBER}){{0,2}}+"
UNITS_ARE = r"units?(?: are)?(?: in)?(?=[ \t]++[a-z]++[ \t.]*+[\r\n])"  # one word must end the line
# "unit: um", or navis's '"units": "8 nanometer"' and '"units": "[4 4 40] nanometer"'.
UNIT = re.compile(
    rf"(?:#[ \t]*+(?:units?[ \t]*+[:=]|{UNITS_ARE}|all positions and radii in)"
    r'|"units": *+")[ \t\[]*+'
    rf"(?P<size>{NUMBERS})?+[ \t\]]*+(?P<unit>[a-z]++)"
)
UNIT_OF_X = re.compile(r"\bx ?[(\[] *+(?P<unit>[a-z]++) *+[)\]]\W++y\b")
OFFSET = re.compile(rf"#[ \t]*+OFFSET[ \t]++({NUMBERS})")
FACTORS = re.compile(rf"#[ \t]*+(SCALE|SHRINKAGE_CORRECTION)[ \t]++({NUMBERS})")


def stated_unit(header: str) -> tuple[str | None, Floats | None]:
    """Return the unit, and the factors for x, y and z if the numbers count multiples of it."""
    header = header.lower()
    # Most headers are long and state nothing, which a plain search shows fastest.
    stated = UNIT.search(header) if "unit" in header or "radii in" in header else None
    if stated is None:
        heading = UNIT_OF_X.search(header) if re.search(r"x ?[(\[]", header) else None
        return unit_named(heading["unit"]) if heading else None, None
    unit = unit_named(stated["unit"])
    sizes = _numbers(stated["size"]) if stated["size"] else None
    if unit is None or sizes is None or (sizes == 1).all():
        return unit, None
    if len(sizes) == 2 or not (sizes > 0).all():
        raise InputError(f"its unit, {stated['size'][:40]} {unit}, is no size", "correct it")
    sizes = np.broadcast_to(sizes, 3)
    return ("um", sizes / 1000) if unit == "nm" else (unit, sizes)


def stated_offset(header: str) -> Floats | None:
    """Return what Janelia's tools subtract from every position, to keep its digits."""
    stated = OFFSET.search(header) if "OFFSET" in header else None
    offset = _numbers(stated[1]) if stated else None
    return offset if offset is not None and len(offset) == 3 else None


def with_factors_noted(made: Assembly, header: str) -> Assembly:
    """Report factors of which the format does not say whether they have been applied."""
    if "SCALE" not in header and "SHRINKAGE" not in header:
        return made
    notes = [
        f"took the positions as they are, although its header states {name} {values[:40]}"
        for name, values in FACTORS.findall(header)[:2]
        if not np.isin(_numbers(values), (0, 1)).all()
    ]
    return replace(made, repairs=(*made.repairs, *notes))


def _numbers(text: str) -> Floats:
    values = np.array(text.replace(",", " ").split(), float)
    if not (np.abs(values) <= MAX_COORDINATE).all():
        raise InputError("a number in its header is absurdly large", "correct it")
    return values
