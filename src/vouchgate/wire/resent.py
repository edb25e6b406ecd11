"""An agent resends its tools and its whole history at every step. Decode only what is new.

An item is reused only where the bytes of the array, from its start through that item, are the same
as before. So what is remembered can change the cost of a request, and never its meaning.
"""

import gc
from bisect import bisect_left
from collections.abc import Callable, Hashable
from itertools import chain
from typing import Any, TypeVar

from msgspec import Raw, Struct

from vouchgate.conversation.json_text import load
from vouchgate.errors import RequestError
from vouchgate.wire.documents import Decoded, Fields, required

T = TypeVar("T")

SMALLEST_BYTES = 2**14  # a shorter history is decoded about as soon as it is found
MOST_BYTES = 2**26  # of memory
_VALUE_BYTES = 300  # an object with its key, and what a reader makes of it
_SAMPLE_BYTES = 2**13


class _Known(Struct, frozen=True):
    array: bytes
    ends: list[int]  # where the first items end. The rest are found if the history comes again.
    items: list[Any]
    weights: list[int]  # of the items. The first of those decoded together weighs for them all.
    size: int


_NOTHING = _Known(b"", [], [], [], 0)


class Histories:
    """The newest histories, in two generations. One that is used again joins the younger."""

    def __init__(self, most_bytes: int = MOST_BYTES) -> None:
        self.generation_bytes = most_bytes // 2
        self.longest_array = self.generation_bytes // 3  # decoded, it weighs twice as much again
        self._young: dict[Hashable, _Known] = {}
        self._old: dict[Hashable, _Known] = {}
        self._young_bytes = 0

    def __len__(self) -> int:
        return len(self._young) + len(self._old)

    def age(self) -> None:
        """Forget whatever has gone unused since the last time."""
        self._old, self._young, self._young_bytes = self._young, {}, 0

    def take(self, key: Hashable) -> _Known:
        known = self._young.pop(key, _NOTHING)
        self._young_bytes -= known.size
        return self._old.pop(key, known)

    def keep(self, key: Hashable, known: _Known) -> None:
        if known.size > self.generation_bytes:
            return
        if self._young_bytes + known.size > self.generation_bytes:
            self.age()
        self._young[key] = known
        self._young_bytes += known.size


class Recall(Struct, frozen=True):
    """One caller's view of `histories`. Callers share none, so timing leaks nothing."""

    histories: Histories | None = None
    caller: str = ""

    def items(self, fields: Fields, name: str, read: Callable[[Fields], list[T]]) -> list[T]:
        """`read(fields)`, which gives one value for each object in the array `name`.

        Each value depends on its own object alone, and nothing may change it afterwards.
        """
        histories, raw = self.histories, fields.get(name, b"")
        if histories is None or not SMALLEST_BYTES <= len(raw) <= histories.longest_array:
            return read(fields)
        array = bytes(raw)
        if not array.startswith(b"["):
            return read(fields)
        key = (self.caller, read, _sample(array))
        known = histories.take(key)
        ends = _shared_ends(known, array)
        try:
            new = required({name: Raw(_after(ends, array))}, name, list)
            items = known.items[: len(ends)] + read({name: Decoded(new)})
        except RequestError:
            return read(fields)  # which names the error's place in the whole array
        weights = known.weights[: len(ends)] + [0] * len(new)
        if new:
            weights[len(ends)] = _weight(new)
        histories.keep(key, _Known(array, ends, items, weights, len(array) + sum(weights)))
        return items.copy()


AFRESH = Recall()


def _weight(values: list[Any]) -> int:
    """About the memory that decoded JSON takes, with a reader's copy of its text."""
    count = text_bytes = 0
    while values:
        count += len(values)
        keys = "".join(chain.from_iterable(filter(dict.__instancecheck__, values)))
        text_bytes += sum(map(str.__sizeof__, filter(str.__instancecheck__, [keys, *values])))
        values = gc.get_referents(*values)  # the items of its lists and dicts
    return _VALUE_BYTES * count + 2 * text_bytes


def _sample(array: bytes) -> bytes:
    """The slice of a history that serves as its lookup key.

    It lies past the start that many histories share, and seldom moves as one grows.
    """
    end = 2 ** ((len(array) * 3 // 4).bit_length() - 1)
    return array[end - _SAMPLE_BYTES : end]


def _shared_ends(known: _Known, array: bytes) -> list[int]:
    """The end offsets of the leading items that both arrays share."""
    ends, before = known.ends.copy(), memoryview(known.array)
    for item in load(_after(ends, known.array), list[Raw]) if known.items else ():
        ends.append(known.array.index(b"{", ends[-1] if ends else 0) + len(item))
    return ends[: bisect_left(ends, True, key=lambda end: not array.startswith(before[:end]))]


def _after(ends: list[int], array: bytes) -> bytes:
    """The array without its leading items, whose end offsets are `ends`."""
    return b"[" + array[ends[-1] :].lstrip().removeprefix(b",") if ends else array
