"""Branch words that read as plain English, for explanations."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from ramiform.describe.words.attributes import BRANCH, DISTANCE, SWC_TYPES
from ramiform.describe.words.profiles import Profile, profile_batch
from ramiform.describe.words.vocabulary import rows_of
from ramiform.describe.words.wordlist import LEVELS, NEEDS, WordList, place_thresholds, with_slack
from ramiform.tree.canonical import canonical_form, canonical_forms
from ramiform.tree.tree import Bools, Floats, Tree

COLUMN = {a.name: i for i, a in enumerate(BRANCH)}
# What people measure by hand. Any other attribute, and each further condition, makes a phrase
# harder to read, so that it must separate the classes better to be chosen.
FAMILIAR = {
    *("tips", "depth", "strahler", "children", "asymmetry", "length", "path", "radial", "detour"),
    *("parent_angle", "sibling_angle", "radius", "taper", "x", "y", "z", *SWC_TYPES),
}
UNFAMILIAR, FURTHER = 0.75, 0.87
BROADEST = 0.8
UNIT_NAMES = {"um": "µm", "": "units"}


@dataclass(frozen=True)
class Condition:
    """An attribute's value is under, or else at least, a threshold."""

    attribute: str
    under: bool
    threshold: float

    def noun(self, neuron: bool) -> str | None:
        """Return the kind of branch that the condition names, if it names one."""
        if self.attribute in SWC_TYPES:
            number = SWC_TYPES[self.attribute]
            kind = BRANCH[COLUMN[self.attribute]].text if neuron else f"type-{number}"
            return f"non-{kind}" if self.under else kind
        if self.attribute == "tips" and self.threshold == 2:
            return "terminal" if self.under else "inner"
        return None

    def clause(self, unit: str) -> str:
        attribute = BRANCH[COLUMN[self.attribute]]
        if not attribute.unit:  # a count
            least = int(np.ceil(self.threshold))
            return attribute.text.format(
                f"at most {least - 1}" if self.under else f"at least {least}"
            )
        suffix = f" {UNIT_NAMES.get(unit, unit)}" if attribute.unit == DISTANCE else attribute.unit
        number = np.format_float_positional(np.float32(self.threshold), trim="-")
        return attribute.text.format(f"{'under' if self.under else 'at least'} {number}{suffix}")


@dataclass(frozen=True)
class Phrase:
    """Conditions that a branch meets all of, the main one first. Distances are in ``unit``.

    neuron: call SWC types axonal, basal and apical. Otherwise they go by their numbers.
    """

    conditions: tuple[Condition, ...]
    unit: str
    neuron: bool = False

    def __str__(self) -> str:
        nouns = [noun for c in self.conditions if (noun := c.noun(self.neuron))]
        clauses = [c.clause(self.unit) for c in self.conditions if not c.noun(self.neuron)]
        return " ".join([*nouns[::-1], "branches", ", ".join(clauses)]).strip()

    def matches(self, tree: Tree) -> Bools:
        """Say, for each node of ``canonical_form(tree)``, whether the branch above it fits."""
        # Twin subtrees must be told apart as the canonical form does it: by their cable.
        form = canonical_form(tree)
        (profile,) = profile_batch([tree], every_branch=True)
        node = np.empty(tree.n_points, int)
        node[canonical_forms([tree])[0].point] = np.arange(form.n_nodes)
        rows = rows_of([profile], 0, self.unit)[0][node[form.point[1:]] - 1]
        fits = np.ones(len(rows), bool)
        for c in self.conditions:
            values, limit = (
                rows[:, COLUMN[c.attribute]],
                with_slack(np.array(c.threshold, np.float32)),
            )
            fits &= values < limit if c.under else values >= limit
        return np.r_[False, fits]


@dataclass(frozen=True, eq=False)
class Phrasebook:
    """Every condition, alone and narrowed to a kind of branch and to one half of the tree.

    The conditions of each of the ``words`` are: the main one, the kind, the half.
    """

    words: WordList
    unit: str
    neuron: bool

    @classmethod
    def of(cls, profiles: Sequence[Profile], uses: int, unit: str) -> "Phrasebook":
        rows = rows_of(profiles, 0, unit)[0]
        thresholds, useful = place_thresholds(rows, (NEEDS[0] & ~uses) == 0)
        thresholds[0, COLUMN["tips"]] = 2

        def both_sides(name: str, level: int) -> list[int]:
            sides = ([0, 1], level, COLUMN[name])
            return (
                np.ravel_multi_index(sides, (2, *useful.shape)).tolist()
                if useful[:, COLUMN[name]].any()
                else []
            )

        kinds = both_sides("tips", 0) + [i for n in SWC_TYPES for i in both_sides(n, 0)[:1]]
        reach = next(n for n in ("radial", "path", "depth") if not NEEDS[0][COLUMN[n]] & ~uses)
        # A condition that nearly always holds would only count the branches on which it is defined.
        under = (rows[:, None] < with_slack(thresholds)).sum(axis=0)
        defined = np.isfinite(rows).sum(axis=0)
        main = np.flatnonzero(useful & (np.array([defined - under, under]) <= BROADEST * defined))
        words = []
        for kind, half in product([None, *kinds], [None, *both_sides(reach, LEVELS // 2)]):
            gates = [gate for gate in (kind, half) if gate is not None]
            own = main[~np.isin(main % len(BRANCH), np.array(gates, int) % len(BRANCH))]
            words.append(
                np.column_stack([own, *(np.full_like(own, g) for g in gates), own, own])[:, :3]
            )
        neuron = 2 * sum(profile.neuron for profile in profiles) > len(profiles)
        return cls(WordList(thresholds, np.concatenate(words)), unit, neuron)

    def clarity(self) -> Floats:
        """Return how easily each word reads, 1 at best."""
        words = self.words.words
        familiar = np.array([a.name in FAMILIAR for a in BRANCH])[words[:, 0] % len(BRANCH)]
        further = (words[:, 1:] != words[:, :1]).sum(axis=1)
        return np.where(familiar, 1, UNFAMILIAR) * FURTHER**further

    def __getitem__(self, index: int) -> Phrase:
        limits = self.words.thresholds
        literals = list(dict.fromkeys(self.words.words[index].tolist()))
        parts = zip(*np.unravel_index(literals, (2, *limits.shape)), strict=True)
        conditions = (Condition(BRANCH[a].name, bool(s), float(limits[k, a])) for s, k, a in parts)
        return Phrase(tuple(conditions), self.unit, self.neuron)
