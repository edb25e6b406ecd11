"""The recent calls of a conversation, each with what it does and how it went."""

from collections.abc import Iterator
from itertools import islice

from msgspec import Struct

from vouchgate.conversation.failures import failed
from vouchgate.conversation.messages import ToolCall
from vouchgate.conversation.request import Request
from vouchgate.conversation.turns import Action, Turn
from vouchgate.policy.actions import Effect, effect_of

_MOST_TURNS = 12
_MOST_CALLS = 100
_LONGEST_ARGUMENTS = 20_000


class Deed(Struct, frozen=True):
    call: ToolCall
    output: str | None
    effect: Effect
    failed: bool
    turn: int  # its place in `recent_turns`

    @property
    def changed(self) -> bool:
        return self.effect is not Effect.READ and not self.failed


def recent_turns(turn: Turn) -> list[Turn]:
    """Oldest first. A task may take several turns, as when an agent asks its user to confirm."""
    earlier = (one for one in turn.earlier() if one.start >= 0 or one.has_steps)
    return [*reversed([*islice(earlier, _MOST_TURNS - 1)]), turn]


def recent_deeds(request: Request, turns: list[Turn]) -> list[Deed]:
    """Oldest first."""
    tools = {tool.name: tool for tool in request.tools}
    return [
        Deed(
            action.call,
            action.result.text if action.result else None,
            effect_of(action.call, tools.get(action.call.name)),
            action.result is None or failed(action.result),
            place,
        )
        for place, action in reversed([*islice(_newest_first(turns), _MOST_CALLS)])
    ]


def _newest_first(turns: list[Turn]) -> Iterator[tuple[int, Action]]:
    for place in reversed(range(len(turns))):
        for step in reversed(turns[place].steps):
            for action in reversed(step.actions):
                if action.call.name != "unknown":  # a result that no call of the model asked for
                    yield place, bounded(action)


def bounded(action: Action) -> Action:
    """A huge call is known by its name and size alone, as reading its script would be slow."""
    call = action.call
    if len(call.arguments) <= _LONGEST_ARGUMENTS:
        return action
    return Action(ToolCall(call.id, call.name, f'{{"size": {len(call.arguments)}}}'), action.result)
