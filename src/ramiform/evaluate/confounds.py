"""Find what follows the label but is no anatomy: sites, scanners, units, how files were made."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from ramiform.errors import InputError
from ramiform.evaluate.covariates import MAX_LEVELS, Covariate
from ramiform.evaluate.design import Design
from ramiform.evaluate.permutation import Relabellings, p_value
from ramiform.sheets.cells import column, heading_key
from ramiform.sheets.names import name_key
from ramiform.tree.cohort import Case
from ramiform.tree.tree import SOMA, Floats, Ints, Tree

Kind = Literal["file", "scale", "column", "image"]

# For each kind: the p, or else the strength, at which it is pointed out. Files have many
# properties, and a strong link is worth a word even in a cohort too small to test.
THRESHOLDS = {
    "file": (0.02, 0.5),
    "scale": (0.02, 0.5),
    "column": (0.05, 0.3),
    "image": (0.02, 0.5),
}
TECHNICAL = re.compile(
    r"(site|cent(re|er)|hospital|clinic|institut(e|ion)|lab|laboratory|batch|plate|archive|scanner"
    r"|device|machine|microscope|camera|vendor|manufacturer|protocol|objective|magnification"
    r"|stain(ing)?|software|rater|observer|operator|tracer|annotator|reader|experimenter)"
    r"s?(id|no|nr|name|number|code|model|type)?"
)
IMAGE_COLUMNS = {
    "image_size": "image size",
    "pixel_size": "pixel size",
    "spacing": "pixel spacing",
    "status": "tracing status",
    "confidence": "tracing confidence",
    "root_guessed": "guessed roots",
}
SPACING_STEP = np.log(1.4)  # from the cohort's median, so two halves differ twofold
USUAL = "usual"
SCALE_GAP = np.log(3)  # between neighbours in size, which parts trees into sets of one scale
ANOTHER_UNIT = np.log(100)  # no anatomy differs so much in the length of its branches
PERHAPS_ANOTHER_UNIT = np.log(8)  # if no unit is stated and all else is in proportion


@dataclass(frozen=True, eq=False)
class Nuisance:
    """Something about each tree that should have no bearing on its label."""

    kind: Kind
    covariate: Covariate


@dataclass(frozen=True)
class Confound:
    """A nuisance that follows the label.

    strength: the share of its variation that the label explains, from 0 to 1.
    counts: for each class (or band of a number), how many trees have each value.
    explains: whether the study's finding is lost once it is taken into account.
    """

    property: str
    strength: float
    p_value: float
    counts: dict[str, dict[str, int]]
    kind: Kind = "file"
    explains: bool = False


def file_nuisances(trees: Iterable[Tree], cases: Sequence[Case]) -> list[Nuisance]:
    """Return how each tree was saved, as opposed to what it is."""
    properties, densities = [], []
    for tree, case in zip(trees, cases, strict=True):
        properties.append(_properties(tree, case))
        densities.append(_densities(tree))
    length, branches, radius, n_branches = np.array(densities).T
    unstated = np.array([own["unit"] == "unknown" for own in properties])
    scale, shift = _scales(length - branches, radius, n_branches, unstated)
    # Long branches give long edges or many of them. Only both at once is a matter of sampling.
    coarseness = np.column_stack([np.nan_to_num(length - shift), branches])
    excess = coarseness - np.median(coarseness, axis=0)
    coarse, fine = excess.min(axis=1) > SPACING_STEP, excess.max(axis=1) < -SPACING_STEP
    columns = {name: [own[name] for own in properties] for name in properties[0]}
    columns["point spacing"] = np.select([coarse, fine], ["coarser", "finer"], USUAL).tolist()
    return [
        Nuisance("scale", Covariate.of("scale", scale)),
        *(Nuisance("file", Covariate.of(name, cells)) for name, cells in columns.items()),
    ]


def column_nuisances(cases: Sequence[Case], used: Iterable[str] = ()) -> list[Nuisance]:
    """Return the columns, but those ``used``, that name a site or the like, or describe images."""
    headings = {heading_key(name): name for case in cases for name in case.columns}
    traced = "readas" in headings  # elsewhere, a "status" may be the patient's
    found = []
    for name in used:
        headings.pop(heading_key(name), None)
    for key, title in IMAGE_COLUMNS.items():
        heading = headings.get(heading_key(f"trace_{key}")) or headings.get(heading_key(key))
        if heading is not None and (traced or key not in ("status", "confidence")):
            cells = column(cases, heading)
            try:
                found.append(Nuisance("image", Covariate.of(title, cells)))
            except InputError:  # such as "0.5,0.5,2"
                found.append(Nuisance("image", Covariate.of(title, cells, categories=True)))
    # The label's own column is no nuisance, but one that merely equals it is the worst of all.
    labels = _copies([case.label for case in cases], cases, headings.values())
    own = labels if len(labels) == 1 else []
    own += _copies([case.subject for case in cases], cases, headings.values())
    for heading in headings.values():
        if is_technical(heading) and heading not in own:
            cells = column(cases, heading)
            found.append(Nuisance("column", Covariate.of(heading, cells, categories=True)))
    # A value of its own for most trees is a name or a measurement, and shared by none.
    most = min(MAX_LEVELS, max(len(cases) // 2, 2))
    return [nuisance for nuisance in found if len(nuisance.covariate.levels) <= most]


def _copies(values: list[str | None], cases: Sequence[Case], headings: Iterable[str]) -> list[str]:
    """Return the headings of the columns that hold these values, spelling aside."""
    keys = [name_key(value or "") for value in values]
    return [
        heading
        for heading in headings
        if all(
            key == name_key(case.columns.get(heading, ""))
            for key, case in zip(keys, cases, strict=True)
        )
    ]


def is_technical(heading: str) -> bool:
    """Say whether a heading looks like that of a site, a batch, a scanner or an observer."""
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", heading)
    return any(TECHNICAL.fullmatch(word.lower()) for word in words)


def find_confound(nuisance: Nuisance, design: Design, null: Relabellings) -> Confound | None:
    """Test a nuisance of the design's trees against the labels, the covariates aside."""
    covariate = nuisance.covariate
    if not covariate.varies:
        return None
    terms = covariate.curve(1)
    terms = terms - null.weights @ terms / null.weights.sum()
    left = null.without_covariates(terms)
    total = (null.weights @ terms**2).sum()
    strengths = np.concatenate(
        [_explained(batch, left, null.weights) / total for batch in null.residuals()]
    )
    p, (level, strong) = p_value(strengths), THRESHOLDS[nuisance.kind]
    by_chance = strengths[1:].mean() if null.least_p() <= level else 0
    if p > level and strengths[0] - by_chance < strong:
        return None
    strength = float(min(strengths[0], 1))
    return Confound(covariate.name, strength, p, _counts(covariate, design), nuisance.kind)


def _explained(labels: Floats, terms: Floats, weights: Floats) -> Floats:
    """Return the sum of squares of ``terms`` that each of (trees, labellings, k) explains."""
    each = labels.transpose(1, 2, 0).astype(float)
    weighted = each * weights
    products = weighted @ terms
    gram = weighted @ each.mT + 1e-6 * np.eye(each.shape[1])  # the classes' columns sum to 0
    return (products * np.linalg.solve(gram, products)).sum(axis=(1, 2))


def _counts(covariate: Covariate, design: Design) -> dict[str, dict[str, int]]:
    if not covariate.levels:
        middle = np.nanmedian(covariate.values)
        above = covariate.values > middle
        if not above.any():
            above = covariate.values >= middle
        levels = (f"up to {covariate.values[~above].max():.3g}", "higher")
        covariate = replace(covariate, values=above.astype(int), levels=levels)
    names, strata = np.array(covariate.levels)[covariate.values], design.strata
    return {
        design.stratum_names[s]: dict(Counter(names[strata == s].tolist()))
        for s in np.unique(strata)
    }


def _properties(tree: Tree, case: Case) -> dict[str, str]:
    def varies(values: Floats | Ints | None) -> str:
        known = np.empty(0) if values is None else values[np.isfinite(values)]
        return "present" if len(known) and known.min() < known.max() else "absent"

    # A soma's size and type say nothing of whether the branches were measured or typed.
    radius = None if tree.radius is None else tree.radius[1:]
    typed = tree.kind is not None and bool((tree.kind > SOMA).any())
    return {
        "file format": case.format,
        "unit": tree.unit or "unknown",
        "coordinates": "absent" if tree.xyz is None else "3-D" if np.ptp(tree.xyz[:, 2]) else "2-D",
        "radii": varies(radius),
        "branch types": "present" if typed else "absent",
    }


def _densities(tree: Tree) -> Floats:
    """Return logarithms, NaN if unknown: length and branches for each point, radius, branches."""
    lengths = tree.edge_lengths()
    total = 0.0 if lengths is None else lengths.sum()
    branches = np.count_nonzero(tree.n_children() != 1)
    radii = np.empty(0) if tree.radius is None else tree.radius[1:][tree.radius[1:] > 0]
    radius = radii.mean() if len(radii) and np.ptp(radii) else 0.0
    values = np.array([total / tree.n_points, branches / tree.n_points, radius, branches])
    return np.log(np.where(values > 0, values, np.nan))


def _scales(
    length: Floats, radius: Floats, branches: Floats, unstated: Floats
) -> tuple[list[str], Floats]:
    """Name the trees that seem to be in another unit, and return the logarithm of their factor.

    The arguments are logarithms of the mean branch length, the mean radius and the branch count.
    """
    names, shift = np.full(len(length), USUAL, object), np.zeros(len(length))
    order = np.argsort(length)[: np.count_nonzero(~np.isnan(length))]
    sets = np.split(order, np.flatnonzero(np.diff(length[order]) > SCALE_GAP) + 1)
    usual = max(sets, key=len)

    def excess(values: Floats, members: Ints) -> float:
        return float(np.median(values[members]) - np.median(values[usual]))

    for members in sets:
        if members is usual:
            continue
        factor = excess(length, members)
        thinner_or_thicker = abs(excess(radius, members) - factor) > np.log(2)  # False if unknown
        in_proportion = abs(excess(branches, members)) < np.log(2) and not thinner_or_thicker
        doubtful = in_proportion and (unstated[members].all() or unstated[usual].all())
        if abs(factor) >= (PERHAPS_ANOTHER_UNIT if doubtful else ANOTHER_UNIT):
            times = float(f"{np.exp(abs(factor)):.1g}")
            names[members] = f"about {times:,.0f} times {'larger' if factor > 0 else 'smaller'}"
            shift[members] = factor
    return names.tolist(), shift
