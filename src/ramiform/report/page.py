"""Fill the templates of self-contained HTML pages."""

from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from ramiform import __version__


def percent(share: float | None, digits: int = 0) -> str:
    if share is None:
        return "–"
    if 0.995 <= share < 1 - 1e-9:  # never round up to a perfect score
        return f"{min(100 * share, 99.9):.1f}%"
    return f"{100 * share:.{digits}f}%"


def number(value: float | None) -> str:
    """Three significant digits, without an exponent for everyday sizes."""
    if value is None:
        return "–"
    return f"{value:,.0f}" if 100 <= abs(value) < 1e9 else f"{value:.3g}"


def p_value(p: float | None) -> str:
    if p is None:
        return "–"
    return "< 0.001" if p < 0.001 else f"{p:.3f}" if p < 0.1 else f"{p:.2f}"


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("ramiform.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(percent=percent, number=number, p_value=p_value)
    environment.globals["version"] = __version__
    return environment


def render(template: str, **values: Any) -> str:
    """Return a template's HTML. All values are escaped; mark our own SVG with ``|safe``."""
    return _environment().get_template(template).render(**values)
