"""The values in JSONL, a JSON array or one JSON object, each with the line where it starts."""

import json
import re
from collections.abc import Iterator, Set
from typing import Any

_GAP = re.compile(r"[\s,]*")
_LISTS_OF_ROWS = ("data", "examples", "questions", "items", "rows", "runs", "paragraphs", "qas")


class BadJsonError(Exception):
    def __init__(self, line: int, problem: str) -> None:
        self.line = line
        self.problem = problem


def is_array(text: str) -> bool:
    return re.match(r"\s*\[\s*[{\]]", text) is not None


def records(text: str, needed: Set[str]) -> Iterator[tuple[int, object]]:
    """Raises `BadJsonError`. An object with a `needed` key is a row, and no holder of rows."""
    if is_array(text):
        return _items(text)
    try:
        whole = json.loads(text)
    except (ValueError, RecursionError) as error:
        if re.match(r"\s*\{\s*\n", text):
            fix = "Write one whole object, or put one on each line."
            raise _invalid(getattr(error, "lineno", 1), error, fix) from None
        return _lines(text)
    return enumerate(_held(whole, needed), 1)


def _held(record: Any, needed: Set[str]) -> Iterator[object]:
    """The rows that an object lists. Each gains its other keys, such as a passage they share."""
    for key in _LISTS_OF_ROWS if isinstance(record, dict) else ():
        rows, shared = record.get(key), {k: v for k, v in record.items() if k != key}
        are_rows = isinstance(rows, list) and rows and all(isinstance(row, dict) for row in rows)
        if are_rows and needed.isdisjoint(map(str.lower, shared)):
            for row in rows:
                yield from _held(shared | row, needed)
            return
    yield record


def _lines(text: str) -> Iterator[tuple[int, object]]:
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            try:
                yield number, json.loads(line)
            except (ValueError, RecursionError) as error:
                raise _invalid(number, error, "Put one whole object on each line.") from None


def _items(text: str) -> Iterator[tuple[int, object]]:
    decoder, line, counted, end = json.JSONDecoder(), 1, 0, text.index("[") + 1
    while gap := _GAP.match(text, end):
        start = gap.end()
        line, counted = line + text.count("\n", counted, start), start
        if text.startswith("]", start):
            if text[start + 1 :].strip():
                raise BadJsonError(line, "has more after the array's end. Keep one array only.")
            return
        try:
            record, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            where = getattr(error, "lineno", line)
            raise _invalid(where, error, "Write one whole array of objects.") from None
        yield line, record


def _invalid(line: int, error: Exception, fix: str) -> BadJsonError:
    return BadJsonError(line, f"is not valid JSON ({getattr(error, 'msg', 'too large')}). {fix}")
