"""Predict an outcome from the request alone: logistic regression on hashed marks, with no text."""

import math
import re
import struct
from collections.abc import Iterator
from operator import mul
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
_ZEROS = bytes(_VECTOR.size)
_RATE = 0.6  # it never falls, so that a change of mind takes few labels
_DECAY = 0.999
_MEMORY = 200  # in labels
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


class RequestModel(Struct, frozen=True, omit_defaults=True, gc=False):
    labels: int = 0
    weights: bytes = _ZEROS
    means: bytes = _ZEROS  # of each mark, over recent labels
    usual: float = 0.0  # the log-odds of the mean request

    def __post_init__(self) -> None:
        if not len(self.weights) == len(self.means) == _VECTOR.size:
            raise ValueError("a vector has the wrong size")

    def log_odds(self, marks: Marks) -> float:
        weights = (_NUMBER.unpack_from(self.weights, mark * _NUMBER.size)[0] for mark in marks)
        return float(sum(weights)) / math.sqrt(len(marks))

    def after(self, marks: Marks, outcome: bool, weight: float = 1) -> "RequestModel":
        size, fresh = 1 / math.sqrt(len(marks)), 1 / min(self.labels + 1, _MEMORY)
        step = step_towards(self.log_odds(marks), outcome, _RATE * weight) * size
        weights = [*_VECTOR.unpack(self.weights)]
        means = [mean * (1 - fresh) for mean in _VECTOR.unpack(self.means)]
        for mark in marks:
            weights[mark] = weights[mark] * _DECAY + step
            means[mark] += size * fresh
        usual = sum(map(mul, weights, means))
        return RequestModel(self.labels + 1, _VECTOR.pack(*weights), _VECTOR.pack(*means), usual)
