"""Count JSON's values without decoding them. Decoded, three bytes of it can take a hundred."""

from collections.abc import Iterable, Iterator
from itertools import accumulate

MOST_VALUES = 1_000_000  # keys included
ALWAYS_FEW_BYTES = 2 * MOST_VALUES  # a value takes a byte, and another parts it from the next

_MARKS = b",:[{"  # one of them comes before each value but the first
_ALL_BUT_MARKS = bytes(set(range(256)) - set(_MARKS))
_BLOCK_BYTES = 2**16  # other threads run between blocks


def has_too_many_values(*documents: bytes | str) -> bool:
    """Whether they have over `MOST_VALUES` between them. What is inside a string is only text."""
    if sum(map(len, documents)) + len(documents) <= ALWAYS_FEW_BYTES:
        return False
    # Counting marks is several times as quick, and settles it for any usual document.
    return all(
        _exceed(len(documents), (n for each in documents for n in count(_blocks(each))))
        for count in (_marks, _values)
    )


def _exceed(total: int, counts: Iterable[int]) -> bool:
    return any(so_far > MOST_VALUES for so_far in accumulate(counts, initial=total))


def _blocks(document: bytes | str) -> Iterator[bytes]:
    for start in range(0, len(document), _BLOCK_BYTES):
        block = document[start : start + _BLOCK_BYTES]
        yield block.encode(errors="replace") if isinstance(block, str) else block


def _marks(blocks: Iterable[bytes]) -> Iterator[int]:
    for block in blocks:
        if any(mark in block for mark in _MARKS):  # far quicker, and an inline image has none
            yield len(block.translate(None, _ALL_BUT_MARKS))


def _values(blocks: Iterable[bytes]) -> Iterator[int]:
    """The marks outside strings, less those that open an empty array or object."""
    opening = b""  # which ended the last block, and may yet prove empty
    for block in _without_strings(blocks):
        bare = opening + block.translate(None, b" \t\r\n")
        opening = bare[-1:] if bare.endswith((b"[", b"{")) else b""
        marks = len(bare.translate(None, _ALL_BUT_MARKS))
        yield marks - bare.count(b"[]") - bare.count(b"{}") - len(opening)


def _without_strings(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """A quote is left in the place of each string."""
    unfinished = b""  # the quote and the backslash that are still open
    for block in blocks:
        unescaped = (unfinished + block).replace(b"\\\\", b"").replace(b'\\"', b"")
        pieces = unescaped.split(b'"')
        unfinished = b'"' * (len(pieces) % 2 == 0) + b"\\" * unescaped.endswith(b"\\")
        yield b'"'.join(pieces[::2])
