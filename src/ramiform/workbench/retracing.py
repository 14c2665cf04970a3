"""The edits that run the tracer again: a new root, a flip, a region and the shortest twig."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from ramiform.corrections import choices, operations
from ramiform.corrections.choices import Junction, UserChoice
from ramiform.corrections.history import History
from ramiform.corrections.journal import Event
from ramiform.corrections.replay import Replay, loss_message, losses_of
from ramiform.errors import InputError
from ramiform.tree.paths import project
from ramiform.tree.tree import Tree
from ramiform.workbench.images import OpenImage

REPLACED = "This replaces the tree that was traced by hand. Undo brings that one back."
DRIFTED = "The tracer or its settings have changed since, so the whole tree may differ."


class Step(NamedTuple):
    """An edit that is worked out, but not yet recorded. ``tracing`` is there if the tracer ran."""

    action: Event
    tree: Tree
    tracing: Event | None = None
    message: str | None = None


class Retracer:
    """Works out steps for one history and one reading of its image. It records none of them."""

    def __init__(self, history: History, image: OpenImage) -> None:
        self.history, self.image = history, image
        self._replay = Replay(history)
        self._last_flip: tuple[object, Step] | None = None
        self._repeatable: dict[int, tuple[Event, bool]] = {}  # by each tracing's identity

    def from_root(self, action: Event, root: Sequence[float] | None, radius: float | None) -> Step:
        return self._retraced(action, root=root, radius=radius)

    def with_shortest_twig(self, action: Event) -> Step:
        self._need_automatic_tree()
        return self._retraced(action, shortest=action.get("shortest", 0))

    def with_region(self, corners: Sequence[Sequence[float]]) -> Step:
        self._need_automatic_tree()
        if len(corners) < 3:
            raise InputError("that region is too small", "drag all the way around it")
        regions = [*self._regions, np.round(corners, 1).tolist()]
        return self._retraced({"tool": "exclude"}, exclude=regions)

    def without_region(self, number: int) -> Step:
        if number not in range(len(self._regions)):
            raise InputError("there is no such region")
        regions = [region for i, region in enumerate(self._regions) if i != number]
        return self._retraced({"tool": "include"}, exclude=regions)

    def flipped(self, at: list[float]) -> Step:
        """Read the nearest junction the other way. The last answer is kept, for asking ahead."""
        before, action = self.history.tracing, {"tool": "flip", "at": at}
        junction = choices.nearest(choices.junctions_of(before), at) if before else None
        if before is None or junction is None:
            raise InputError("the tracer decided nothing there")
        key = self.history.revision, junction.place
        if self._last_flip is None or self._last_flip[0] != key:
            if junction.kind != "bridge":
                step = self._read_otherwise(action, before, junction)
            elif junction.place in self.history.opened_gaps():
                step = self._retraced(action | {"bridge": junction.place})
            else:
                step = self._gap_opened(junction.place)
            self._last_flip = key, step
        return self._last_flip[1]

    def recorded(self, step: Step) -> None:
        """Take note that one of our steps is now the present tracing."""
        if step.tracing is not None:
            self._repeatable[id(step.tracing)] = step.tracing, True

    @property
    def _regions(self) -> list[Any]:
        return list((self.history.tracing or {}).get("exclude", []))

    def _need_automatic_tree(self) -> None:
        if self.history.tracing is None and self.history.n_done:
            raise InputError("this tree was not traced automatically", "use Delete instead")

    def _trace(self, how: Mapping[str, Any], chosen: list[UserChoice]) -> tuple[Tree, Event]:
        """Run the tracer as an earlier tracing was run, and with the choices at junctions."""
        forced = [[choice.place, choice.reading] for choice in chosen]
        options = {"exclude": how.get("exclude", []), "shortest": how.get("shortest")}
        tree, tracing = self.image.trace(how["root"], how["radius"], forced, **options)
        return tree, tracing | options | {"outcomes": [choice.outcome for choice in chosen]}

    def _retraced(self, action: Event, **changes: Any) -> Step:
        before, options = self.history.tracing, self.image.options
        # Asked first, while the image still holds the skeleton of the present tracing.
        has_drifted = action["tool"] != "root" and self._has_drifted()
        how = before or {"root": options.root, "radius": options.root_radius}
        tree, tracing = self._trace(how | changes, choices.choices_of(before))
        return self._corrected(action, tree, tracing, has_drifted)

    def _corrected(self, action: Event, tree: Tree, tracing: Event, has_drifted: bool) -> Step:
        """Repeat the corrections on an automatic tree, and say what became of them."""
        before = self.history.tracing
        tree, losses = self._replay.onto(tree, tracing, action)
        message = loss_message(losses_of(before), losses)
        if has_drifted:
            message = f"{DRIFTED} {message or 'Undo takes this step back.'}"
        elif before is None and self.history.n_done:
            message = REPLACED
        return Step(action, tree, tracing | {"lost": len(losses), "losses": losses}, message)

    def _has_drifted(self) -> bool:
        """Tell whether the tracer no longer gives the present tracing, as after an upgrade."""
        tracing = self.history.tracing
        if tracing is None:
            return False
        if id(tracing) not in self._repeatable:
            same = False
            with suppress(InputError):
                again = self._trace(tracing, choices.choices_of(tracing))[1]
                same = all(again[key] == tracing[key] for key in ("decisions", "confidence"))
            self._repeatable[id(tracing)] = tracing, same
        return not self._repeatable[id(tracing)][1]

    def _read_otherwise(self, action: Event, before: Event, junction: Junction) -> Step:
        for kept, place, reading, wanted in choices.flips(before, junction):
            new = [UserChoice(place, reading, None)] if reading else []
            tree, tracing = self._trace(before, kept + new)
            if outcome := choices.outcome_at(tracing, place, wanted):
                if new:
                    tracing["outcomes"][-1] = outcome
                action = action | {"was": [junction.kind], "reading": reading or outcome}
                return self._corrected(action, tree, tracing, self._has_drifted())
        raise InputError(
            "the tracer finds no tree that reads this place the other way",
            "use Re-attach to change it by hand",
        )

    def _gap_opened(self, place: list[float]) -> Step:
        """Delete a bridge, with all that the root reaches only over it."""
        tree = self.history.tree
        assert tree is not None and tree.xyz is not None
        away = project(np.append(place, 0)[:3], tree.xyz[tree.parent[1:]], tree.xyz[1:])[1]
        if away.min(initial=np.inf) > 2 * operations.ON_TREE:
            raise InputError("the tree no longer crosses this gap")
        point = int(away.argmin()) + 1
        return Step({"tool": "prune", "point": point, "gap": place}, operations.prune(tree, point))
