"""Predict an outcome from the request alone: logistic regression on hashed marks, with no text."""

import math
import re
import struct
from collections.abc import Iterator
from zlib import crc32

from msgspec import Struct

from vouchgate.conversation.injected import without_attribution
from vouchgate.conversation.messages import text_of
from vouchgate.conversation.request import Request
from vouchgate.conversation.turns import Turn
from vouchgate.learning.odds import step_towards

Marks = tuple[int, ...]

_BUCKETS = 1024
_VECTOR = struct.Struct(f"<{_BUCKETS}e")
_NUMBER = struct.Struct("<e")
_RATE = 0.8  # it never falls, so that a change of mind takes few labels
_LEAST_PART = 0.02
_DECAY = 0.999
_MEMORY = 200  # in requests
_ENDS = 200  # characters read at each end of a task, where its kind is usually stated
_WORD = re.compile(r"[\u3040-\u9fff]|\w+|[^\w\s]")
_DIGITS = re.compile(r"\d+")


def marks_of(request: Request, turn: Turn) -> Marks:
    return tuple(
        sorted(
            {crc32(trait.encode(errors="replace")) % _BUCKETS for trait in _traits(request, turn)}
        )
    )


def _traits(request: Request, turn: Turn) -> Iterator[str]:
    task, first = turn.task, request.messages[:1]
    instructions = text_of(request.system) or "".join(m.text for m in first if m.is_instruction)
    yield f"instructions {without_attribution(instructions)[:_ENDS]}"
    yield f"tools {[tool.name for tool in request.tools]}"
    yield f"form {request.output is not None} {turn.has_steps}"
    yield f"length {len(task).bit_length()}"
    yield f"depth {len(request.messages).bit_length()}"
    for end in (task[:_ENDS], task[-_ENDS:]):
        # A number's size says something of the task, and its value nothing.
        yield from _WORD.findall(_DIGITS.sub(lambda digits: "0" * len(digits[0]), end.lower()))


class Vector(Struct, frozen=True, array_like=True, gc=False):
    """A number for each mark, and how many lessons have shaped them."""

    lessons: int = 0
    packed: bytes = bytes(_VECTOR.size)

    def __post_init__(self) -> None:
        if len(self.packed) != _VECTOR.size:
            raise ValueError("a vector has the wrong size")

    def at(self, marks: Marks) -> list[float]:
        return [_NUMBER.unpack_from(self.packed, mark * _NUMBER.size)[0] for mark in marks]

    def sum_at(self, marks: Marks) -> float:
        return sum(self.at(marks))


def with_request(shares: Vector, marks: Marks) -> Vector:
    """`shares` has the share of recent requests with each mark."""
    fresh = 1 / min(shares.lessons + 1, _MEMORY)
    values = [share * (1 - fresh) for share in _VECTOR.unpack(shares.packed)]
    for mark in marks:
        values[mark] += fresh
    return Vector(shares.lessons + 1, _VECTOR.pack(*values))


def with_outcome(
    weights: Vector, shares: Vector, marks: Marks, outcome: bool, weight: float = 1
) -> Vector:
    """Most of the step goes to the marks that divide the traffic, as the name of a kind does."""
    parts = [math.sqrt(share * abs(1 - share)) + _LEAST_PART for share in shares.at(marks)]
    step = step_towards(weights.sum_at(marks), outcome, _RATE * weight) / sum(parts)
    packed = bytearray(weights.packed)
    for mark, old, part in zip(marks, weights.at(marks), parts, strict=True):
        _NUMBER.pack_into(packed, mark * _NUMBER.size, old * _DECAY + step * part)
    return Vector(weights.lessons + 1, bytes(packed))
