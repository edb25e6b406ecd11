"""How a turn's tool calls went."""

from typing import Self

from msgspec import Struct

from vouchgate.conversation.failures import failed
from vouchgate.conversation.turns import Turn


class Run(Struct, frozen=True):
    """For each step of the current turn, whether each of its results failed.

    `earlier` is the latest earlier turn that had results. It counts only when this one has none.
    """

    steps: tuple[tuple[bool, ...], ...] = ()
    earlier: "Run | None" = None

    @classmethod
    def of(cls, turn: Turn) -> Self:
        if steps := _outcomes(turn):
            return cls(steps)
        earlier = next(filter(None, map(_outcomes, turn.earlier())), None)
        return cls((), cls(earlier) if earlier else None)

    @property
    def failures(self) -> list[bool]:
        return [failure for step in self.steps for failure in step]

    @property
    def ends_clean(self) -> bool:
        return not any(next(filter(None, reversed(self.steps)), ()))


def _outcomes(turn: Turn) -> tuple[tuple[bool, ...], ...]:
    return tuple(tuple(map(failed, results)) for step in turn.steps if (results := step.results))
