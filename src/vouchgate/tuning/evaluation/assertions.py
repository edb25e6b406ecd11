"""Grade a reply by those of promptfoo's assertions that need no model and run no code."""

import json
import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from vouchgate.conversation.thinking import without_thinking


class Assertion(NamedTuple):
    kind: str
    values: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.kind}: {', '.join(self.values)}"


def _has_json(reply: str, *, whole: bool) -> bool:
    decoder = json.JSONDecoder()
    for start in [0] if whole else (found.start() for found in re.finditer(r"[{\[]", reply)):
        try:
            if decoder.raw_decode(reply, start)[1] == len(reply) or not whole:
                return True
        except (ValueError, RecursionError):
            continue
    return False


_TESTS: dict[str, Callable[[str, str], bool]] = {
    "equals": str.__eq__,
    "starts-with": str.startswith,
    "regex": lambda reply, pattern: re.search(pattern, reply) is not None,
    "is-json": lambda reply, _: _has_json(reply, whole=True),
    "contains-json": lambda reply, _: _has_json(reply, whole=False),
    **dict.fromkeys(("contains", "contains-any", "contains-all"), str.__contains__),
    **dict.fromkeys(
        ("icontains", "icontains-any", "icontains-all"),
        lambda reply, value: value.casefold() in reply.casefold(),
    ),
}
KINDS = tuple(_TESTS)


def all_hold(reply: str, assertions: Iterable[Assertion]) -> bool:
    reply = without_thinking(reply).strip()
    for kind, values in assertions:
        test, combine = _TESTS[kind.removeprefix("not-")], any if kind.endswith("-any") else all
        if combine(test(reply, value) for value in values) == kind.startswith("not-"):
            return False
    return True


def obstacle(assertion: Assertion) -> str | None:
    """Say why it cannot be run, if that is so."""
    kind, values = assertion.kind.removeprefix("not-"), assertion.values
    if kind not in _TESTS:
        return f"Remove it, or use one of: {', '.join(KINDS)}."
    if kind.endswith("-json"):
        return None if values == ("",) else "Remove its schema."
    if not values or not all(values) or any(value.startswith("file://") for value in values):
        return "Write its value in the row."
    try:
        for value in values if kind == "regex" else ():
            re.compile(value)
    except re.error as error:
        return f"Write it in Python's syntax ({error})."
    return None
