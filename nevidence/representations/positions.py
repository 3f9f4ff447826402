"""The sentence as a sequence of tokens, which predicts its label."""

from collections.abc import Iterator
from dataclasses import dataclass

from nevidence.representations.base import Event, Representation, Unit
from nevidence.tasks.design import Item, Label


@dataclass(frozen=True)
class Positions(Representation):
    """One event a trial: (each token in its position) → label.

    The cues have names such as `position2=V1`, from which a `RecurrentNetwork` recovers the
    sequence. To any other learner, a token in two positions is two unrelated cues.
    """

    def events(self, item: Item, label: Label) -> Iterator[Event]:
        tokens = enumerate(item.sentence, 1)
        yield Event([Unit(f"position{place}", (token,)) for place, token in tokens], [label])
