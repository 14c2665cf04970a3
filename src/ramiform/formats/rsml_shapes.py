"""The course and the width of one root of an RSML file."""

from dataclasses import dataclass
from xml.etree.ElementTree import Element

import numpy as np

from ramiform.errors import InputError
from ramiform.tree.tree import Floats
from ramiform.tree.units import unit_factor, unit_named

WIDTHS = {"diameter": 0.5, "radius": 1.0}  # what each is multiplied by to give a radius
SPLINE_STEPS = 8  # straight edges from one knot to the next


@dataclass(frozen=True)
class Metadata:
    """A file's unit, its pixels to that unit, and its definitions of properties by their label."""

    unit: str | None
    resolution: float
    definitions: dict[str, Element]

    @classmethod
    def of(cls, document: Element) -> "Metadata":
        unit = unit_named(document.findtext("metadata/unit"))
        stated = (document.findtext("metadata/resolution") or "").strip().replace(",", ".")
        resolution = 1.0 if unit == "px" else float(stated.removesuffix("dpi") or 1)
        if not 0 < resolution < np.inf:
            raise InputError(f"its resolution is {stated}", "give the number of pixels to its unit")
        definitions = {
            (definition.findtext("label") or "").strip().lower(): definition
            for definition in document.iterfind("metadata/property-definitions/*")
        }
        return cls(unit, resolution, definitions)

    def radius(self, *owners: Element, default: bool = False) -> float:
        """Return in pixels the first width among the owners' properties, or else the default."""
        stated = [(p.tag.lower(), p) for owner in owners for p in owner.iterfind("properties/*")]
        if default:
            stated += [
                (name, value)
                for name, definition in self.definitions.items()
                for value in definition.iterfind("default")
            ]
        for name, element in stated:
            if name in WIDTHS and value_of(element):
                return float(value_of(element)) * WIDTHS[name] * self._pixels_per_unit(name)
        return np.nan

    def _pixels_per_unit(self, name: str) -> float:
        """A property may have a unit of its own, unlike a function."""
        own = unit_named(self.definitions.get(name, Element(name)).findtext("unit"))
        if own in (None, "px") or self.unit is None:
            return 1.0
        return (unit_factor(own, self.unit) or np.nan) * self.resolution


def value_of(element: Element) -> str:
    return (element.get("value") or element.text or "").strip()


def root_table(root: Element, metadata: Metadata, usual_radius: float) -> Floats | None:
    """Return rows of x, y, z and radius in pixels, or None for a root without geometry."""
    shapes = {shape.tag: shape for shape in root.iterfind("geometry/*") if len(shape)}
    if not shapes:
        return None
    tag = next((tag for tag in ("polyline", "rootnavspline", "spline") if tag in shapes), None)
    if tag is None:
        raise InputError("a root has neither a polyline nor a spline", "export it with polylines")
    points = [point.attrib for point in shapes[tag]]
    prefix = "coord_" if "coord_x" in points[0] else ""  # as RootSystemTracker writes them
    xyz = np.array([(p[f"{prefix}x"], p[f"{prefix}y"], p.get("z", 0)) for p in points], float)
    radius = _radii(root, xyz)
    if radius is None:
        own = metadata.radius(root)
        radius = np.array([point.get("diameter", "nan") for point in points], float) / 2
        radius[np.isnan(radius)] = usual_radius if np.isnan(own) else own
    table = np.column_stack([xyz, radius])
    return table if tag == "polyline" else _spline(table, float(shapes[tag].get("tension", 0.5)))


def _radii(root: Element, xyz: Floats) -> Floats | None:
    """Return the radius at each point from a function, in whichever domain that is sampled."""
    for function in root.iterfind("functions/function"):
        name = function.get("name", "").lower()
        if name not in WIDTHS or not len(function):
            continue
        values = np.array([_field(sample, "value") or "nan" for sample in function], float)
        values *= WIDTHS[name]
        domain = function.get("domain", "polyline").lower()
        if domain == "polyline":  # points beyond the last sample have no value
            return np.r_[values, np.full(len(xyz), np.nan)][: len(xyz)]
        along = np.r_[0, np.linalg.norm(np.diff(xyz, axis=0), axis=1).cumsum()]
        if domain == "uniform":
            places = np.linspace(0, along[-1], len(values))
        elif domain == "length":
            places = np.array([_field(sample, "position") for sample in function], float)
        else:
            raise ValueError(f"a function has the domain {domain!r}")
        if function.get("origin", "").lower() == "tip":
            along = along[-1] - along
        order = np.argsort(places, kind="stable")
        return np.interp(along, places[order], values[order])
    return None


def _field(sample: Element, name: str) -> str:
    own_text = sample.text if name == "value" else None
    return (sample.get(name) or sample.findtext(name) or own_text or "").strip()


def _spline(knots: Floats, tension: float) -> Floats:
    """Return rows along the cardinal spline through the knots, which is what RootNav draws."""
    from scipy.interpolate import CubicHermiteSpline

    if len(knots) < 3:
        return knots
    at_knots = np.arange(len(knots))
    places = np.arange((len(knots) - 1) * SPLINE_STEPS + 1) / SPLINE_STEPS
    tangents = (1 - tension) * np.gradient(knots[:, :3], axis=0)
    xyz = CubicHermiteSpline(at_knots, knots[:, :3], tangents)(places)
    return np.column_stack([xyz, np.interp(places, at_knots, knots[:, 3])])
