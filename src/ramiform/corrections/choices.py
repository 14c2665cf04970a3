"""A person's choices at junctions: which to ask of the tracer, and whether each still holds.

All of it works on a step's ``tracing``: the tracer's ``decisions`` as (kind, place, confidence),
the choices ``forced`` on it as (place, reading), and the ``outcomes`` that these first had.
"""

import math
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from ramiform.corrections.journal import Event

SAME_PLACE = 2.0  # pixels
SAME_JUNCTION = 40.0  # a flip can join two junctions into one, or part one into two
KINDS = ("crossing", "cut", "fork", "bridge")  # a junction of several kinds goes by the first
# What a flip may turn each kind into: the reading to force, and the outcomes that satisfy it. Where
# two ducts of one tree join they close a loop, so at a true fork one of them may have to end.
FLIPS: dict[str, list[tuple[str, tuple[str, ...]]]] = {
    "crossing": [("fork", ("fork", "cut"))],
    "fork": [("crossing", ("crossing", "cut"))],
    "cut": [("crossing", ("crossing",)), ("fork", ("fork",))],
}

Place = Sequence[float]


class UserChoice(NamedTuple):
    place: list[float]
    reading: str  # "crossing" or "fork"
    outcome: str | None  # the kind of junction that came of it


class Junction(NamedTuple):
    """A place where the tracer decided, as a person sees it."""

    kind: str
    place: list[float]
    confidence: float
    choice: UserChoice | None = None


class Flip(NamedTuple):
    """The choices to keep, a reading to force at a place (or none), and the outcomes wanted."""

    kept: list[UserChoice]
    place: list[float]
    reading: str | None
    wanted: Sequence[str]


def choices_of(tracing: Event | None) -> list[UserChoice]:
    if tracing is None:
        return []
    places, readings = ([one[i] for one in tracing["forced"]] for i in (0, 1))
    if "outcomes" in tracing:
        return [UserChoice(*row) for row in zip(places, readings, tracing["outcomes"], strict=True)]
    decided = _decided(tracing)  # the first release recorded no outcomes
    kinds = [at.kind if (at := nearest(decided, place)) else None for place in places]
    return [UserChoice(*row) for row in zip(places, readings, kinds, strict=True)]


def junctions_of(tracing: Event) -> list[Junction]:
    """Return each junction and gap once, least certain first, with the choice that holds there."""
    decided = _decided(tracing)
    junctions = {tuple(junction.place): junction for junction in decided}
    for choice in choices_of(tracing):
        if junction := _obeying(decided, choice.place, (choice.outcome, choice.reading)):
            kind = "fork" if choice.reading == "fork" else junction.kind
            junctions[tuple(junction.place)] = junction._replace(kind=kind, choice=choice)
    return list(junctions.values())


def overruled(tracing: Event) -> list[UserChoice]:
    """Return the choices that the tree does not follow."""
    decided = _decided(tracing)
    return [
        choice
        for choice in choices_of(tracing)
        if not _obeying(decided, choice.place, (choice.outcome, choice.reading))
    ]


def nearest(junctions: Sequence[Junction], place: Place) -> Junction | None:
    found = min(junctions, key=lambda one: _apart(one.place, place), default=None)
    return found if found and _apart(found.place, place) <= SAME_JUNCTION else None


def flips(tracing: Event, junction: Junction) -> Iterator[Flip]:
    """Yield the ways to read a junction otherwise, in the order in which to try them."""
    others = [
        choice
        for choice in choices_of(tracing)
        if choice != junction.choice and _apart(choice.place, junction.place) > SAME_PLACE
    ]
    if junction.choice is not None:  # taking it back gives the very tree from before
        unruled = ("fork",) if junction.kind == "crossing" else KINDS[:3]
        wanted = [kind for kind in unruled if kind != junction.kind]
        yield Flip(others, junction.choice.place, None, wanted)
    for reading, outcomes in FLIPS[junction.kind]:
        yield Flip(others, [*junction.place, 0][:3], reading, outcomes)


def outcome_at(tracing: Event, place: Place, wanted: Collection[str]) -> str | None:
    """Return the kind of the junction at a place, if it is one of those wanted."""
    junction = _obeying(_decided(tracing), place, wanted)
    return junction.kind if junction else None


def _decided(tracing: Event) -> list[Junction]:
    found: dict[tuple[float, ...], Junction] = {}
    for kind, place, confidence in tracing["decisions"]:
        other = found.get(tuple(place))
        if other is None or KINDS.index(kind) < KINDS.index(other.kind):
            found[tuple(place)] = Junction(kind, place, confidence)
    return list(found.values())


def _obeying(
    junctions: Sequence[Junction], place: Place, kinds: Collection[str | None]
) -> Junction | None:
    """Return the junction at a place if it has one of the kinds. It may have shifted."""
    there = nearest(junctions, place)
    if there is not None and _apart(there.place, place) <= SAME_PLACE:
        return there if there.kind in kinds else None
    shifted = nearest([one for one in junctions if one.kind in kinds], place)
    if shifted is None and "crossing" in kinds:
        # The fork has become one end of a long overlap, whose middle is far away.
        return Junction("crossing", list(place), 1.0)
    return shifted


def _apart(a: Place, b: Place) -> float:
    n = min(len(a), len(b))  # a flat image's places have no z
    return math.dist(a[:n], b[:n])
