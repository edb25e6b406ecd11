"""How a turn's tool calls went."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Protocol, Self

from msgspec import Struct

from vouchgate.conversation.failures import failed
from vouchgate.conversation.messages import ToolResult
from vouchgate.conversation.turns import Turn


class Outcomes(Protocol):
    """Whether each result of one step failed. A tuple will do."""

    def __len__(self) -> int: ...

    def __iter__(self) -> Iterator[bool]: ...


class Run(Struct, frozen=True):
    """For each step of the current turn, whether each of its results failed.

    `earlier` is the latest earlier turn that had results. It counts only when this one has none.
    """

    steps: Sequence[Outcomes] = ()
    earlier: "Run | None" = None

    @classmethod
    def of(cls, turn: Turn) -> Self:
        if steps := _outcomes(turn):
            return cls(steps)
        earlier = next(filter(None, map(_outcomes, turn.earlier())), None)
        return cls((), cls(earlier) if earlier else None)

    @property
    def results(self) -> int:
        return sum(map(len, self.steps))

    @property
    def failures(self) -> list[bool]:
        return list(chain.from_iterable(self.steps))

    @property
    def ends_clean(self) -> bool:
        return not any(next(filter(None, reversed(self.steps)), ()))


class _Unread:
    """Most rules ask about the last step alone, so results are read only on demand."""

    def __init__(self, results: list[ToolResult]) -> None:
        self._results = results
        self._failed: list[bool] = []

    def __len__(self) -> int:
        return len(self._results)

    def __iter__(self) -> Iterator[bool]:
        self._failed = self._failed or list(map(failed, self._results))
        return iter(self._failed)


def _outcomes(turn: Turn) -> list[Outcomes]:
    """No rule tells the steps before the last apart, so they count as one."""
    results = [action.result for step in turn.steps for action in step.actions if action.result]
    last = next((step.results for step in reversed(turn.steps) if step.results), [])
    return [_Unread(results[: -len(last)]), _Unread(last)] if last else []
