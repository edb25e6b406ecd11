"""See that an attempt has gone wrong, while it is still being written."""

import re

from vouchgate.conversation.messages import Reasoning, Text
from vouchgate.conversation.reply import Delta, Event, Reply
from vouchgate.conversation.request import Request
from vouchgate.conversation.thinking import split_thinking
from vouchgate.policy.leaks import leaks_call

_LEAST_REPEATS = 10
_SHORTEST_LOOP = 800  # characters
_SHORTEST_WORDLESS_LOOP = 4000  # a table of zeros repeats itself too
_LONGEST_UNIT = 1000
_PROBE = 40  # characters at the end, whose earlier places suggest the unit
_MOST_PLACES = 8
_ASKS_FOR_REPEATS = re.compile(r"\brepeat|\b(?:times|copies)\b", re.IGNORECASE)
_LOOK_EVERY = 100  # characters, or a tenth of the text, so that watching takes linear time
_LEAK_GRACE = 300  # characters, in which a call may yet turn out to be an example


def runs_in_a_loop(reply: Reply, task: str) -> bool:
    texts = (part.text for part in reply.parts if isinstance(part, Text | Reasoning))
    return any(_ends_in_a_loop(text, task) for text in texts)


def _ends_in_a_loop(text: str, task: str) -> bool:
    whole, text = len(text), text.rstrip()
    if whole - len(text) >= _SHORTEST_WORDLESS_LOOP:  # as a model held to JSON may do
        return True
    if len(text) < _SHORTEST_LOOP:
        return False
    probe, end = text[-_PROBE:], len(text)
    for _ in range(_MOST_PLACES):
        place = text.rfind(probe, max(0, len(text) - _PROBE - _LONGEST_UNIT), end - 1)
        if place < 0:
            break
        end = place + _PROBE
        unit = text[end:]
        shortest = _SHORTEST_LOOP if any(map(str.isalpha, unit)) else _SHORTEST_WORDLESS_LOOP
        if text.endswith(unit * max(_LEAST_REPEATS, shortest // len(unit))):
            return unit * 2 not in task and not _ASKS_FOR_REPEATS.search(task)
    return False


class Watcher:
    """Is given a stream's events as they come, and says when to stop it."""

    def __init__(self, request: Request, task: str, *, sees_loops: bool) -> None:
        self.finding: str | None = None
        self._tools, self._task, self._sees_loops = request.tools, task, sees_loops
        self._pieces: dict[type, list[str]] = {Text: [], Reasoning: []}
        self._size = self._looked_at = 0
        self._leaks_since: int | None = None

    def __call__(self, events: list[Event]) -> bool:
        for event in events:
            if type(event) is Delta and event.kind in self._pieces:
                self._pieces[event.kind].append(event.text)
                self._size += len(event.text)
        if self._size < self._looked_at + max(_LOOK_EVERY, self._looked_at // 10):
            return False
        self._looked_at = self._size
        text, thought = map("".join, self._pieces.values())
        if self._sees_loops and any(_ends_in_a_loop(one, self._task) for one in (text, thought)):
            self.finding = "it ran in a loop"
        elif self._goes_on_leaking(text):
            self.finding = "it wrote a call as text"
        return self.finding is not None

    def _goes_on_leaking(self, text: str) -> bool:
        _, said = split_thinking(text) or ("", text)
        if not (self._tools and leaks_call(said, self._tools)):
            self._leaks_since = None
            return False
        self._leaks_since = self._leaks_since or self._size
        return self._size - self._leaks_since >= _LEAK_GRACE
