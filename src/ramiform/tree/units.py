"""Units of length: their spellings, and the factors between them."""

import re
from functools import lru_cache

MICROMETRES = {"nm": 1e-3, "um": 1.0, "mm": 1e3, "cm": 1e4, "m": 1e6, "in": 25_400.0}
SPELLINGS = {
    "nm": r"nm|nanomet(er|re)s?",
    "um": r"[uµμ]m|microns?|micromet(er|re)s?",
    "mm": r"mm|millimet(er|re)s?",
    "cm": r"cm|centimet(er|re)s?",
    "m": r"m|met(er|re)s?",
    "in": r"in|inch(es)?",
    "px": r"px|pix|pixels?|voxels?",
}


@lru_cache(maxsize=64)  # each file of a cohort states the same one
def unit_named(text: str | None) -> str | None:
    """Return our name for the unit that a file states, or None if it is not a known one."""
    word = (text or "").strip().lower().replace("\\u00b5", "µ")  # as ImageJ escapes it
    return next((unit for unit, forms in SPELLINGS.items() if re.fullmatch(forms, word)), None)


def unit_factor(source: str | None, target: str | None) -> float | None:
    """Return the factor that turns ``source`` lengths into ``target``, or None if there is none."""
    if source is not None and source == target:
        return 1.0
    if source in MICROMETRES and target in MICROMETRES:
        return MICROMETRES[source] / MICROMETRES[target]
    return None
