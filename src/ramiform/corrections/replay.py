"""Repeat a case's corrections on a new automatic tree. Each one survives, or is named as lost."""

from collections.abc import Mapping, Sequence
from typing import Any

from ramiform.corrections.carry import Carrier, carrier, shows
from ramiform.corrections.choices import overruled
from ramiform.corrections.history import History
from ramiform.corrections.journal import Event
from ramiform.tree.tree import Tree
from ramiform.wording import counted

MAX_NAMED = 3


class Replay:
    """Carries the corrections of one history over to each tree that is traced after them."""

    def __init__(self, history: History) -> None:
        self.history = history
        self._carriers: dict[int, tuple[Event, Carrier]] = {}

    def onto(
        self, tree: Tree, tracing: Event, action: Mapping[str, Any]
    ) -> tuple[Tree, list[Event]]:
        """Return the tree that ``action`` traced, corrected, and what no longer holds in it.

        A loss has a ``text``, a ``place`` and, unless it is a choice at a junction, its ``step``.
        """
        shown = self.history.tree
        carriers = {number: self._carrier(number) for number in self.history.corrections(action)}
        unfit, greedy = set(), set()
        for number, one in carriers.items():
            tree, fits, n_taken = one.apply(tree)
            if not fits:
                unfit.add(number)
            if n_taken:
                greedy.add(number)

        losses = [
            _loss(f"your choice of a {choice.reading}", choice.place)
            for choice in overruled(tracing)
        ]
        known = {loss.get("step") for loss in losses_of(self.history.tracing) if not loss["spread"]}
        for number, one in carriers.items():
            # It may have fitted, only to be undone by a later one that now reaches further.
            wanted = number in known or (shown is not None and shows(one, shown))
            if number in unfit or (wanted and not shows(one, tree)):
                losses.append(_loss(one.name, one.place.tolist(), step=number))
            elif number in greedy:
                what = "a part that now grows from the branch deleted"
                losses.append(_loss(what, one.place.tolist(), step=number, spread=True))
        return tree, losses

    def _carrier(self, number: int) -> Carrier:
        step = self.history.steps[number - 1]
        if number not in self._carriers or self._carriers[number][0] is not step:
            trees = self.history.tree_after(number - 1), self.history.tree_after(number)
            self._carriers[number] = step, carrier(step["action"], *trees)
        return self._carriers[number][1]


def losses_of(tracing: Event | None) -> list[Event]:
    return tracing.get("losses", []) if tracing else []


def loss_message(before: Sequence[Event], after: Sequence[Event]) -> str | None:
    """Say what one step has lost, and what it has brought back."""
    lost = [loss["text"] for loss in after if loss not in before]
    back = [loss["text"] for loss in before if loss not in after]
    sentences = []
    if lost:
        sentences.append(f"Lost: {_named(lost)}. Undo takes this step back.")
    if back:
        sentences.append(f"No longer lost: {_named(back)}.")
    return " ".join(sentences) or None


def _loss(what: str, place: Sequence[float], *, spread: bool = False, **more: int) -> Event:
    shown = place if any(place[2:]) else place[:2]
    text = f"{what} at ({', '.join(f'{value:.0f}' for value in shown)})"
    return {"text": text, "place": [*place, 0][:3], "spread": spread, **more}


def _named(texts: Sequence[str]) -> str:
    rest = [f"and {counted(len(texts) - MAX_NAMED, 'other')}"] if texts[MAX_NAMED:] else []
    return "; ".join([*texts[:MAX_NAMED], *rest])
