"""Read a row's cells as texts, lists and objects, and remember which were read."""

import ast
import json
import re
from collections.abc import Iterable

from vouchgate.tuning.user_table import Row

_NULLS = ("NA", "#N/A", "NaN", "NULL", "\\N")  # how programs write an empty cell
_QUOTED = r"""'(?>(?:[^'\\]|\\.)*)'|"(?>(?:[^"\\]|\\.)*)["]"""
_NUMPY = re.compile(rf"""({_QUOTED})(\s+(?=['"]))?|array\(|,\s*dtype=[^()]*\)""")


class Cells:
    def __init__(self, row: Row) -> None:
        self.row = row
        self.error = row.error
        self.used: set[str] = set()

    def filled(self, columns: Iterable[str]) -> list[str]:
        return [name for name in columns if not _is_empty(self.row.cells.get(name))]

    def unused(self) -> list[str]:
        return [name for name in self.filled(self.row.cells) if name and name not in self.used]

    def text(self, *columns: str) -> str | None:
        """The first of these cells that is filled."""
        for column in self.filled(columns):
            self.used.add(column)
            return self.as_text(column, self.row.cells[column])
        return None

    def data(self, column: str) -> object:
        """A cell's value. A CSV holds a list or an object as JSON, or as Python writes it."""
        value = self.row.cells.get(column)
        if isinstance(value, str) and re.fullmatch(r"\[.*\]|\{.*\}", value.strip(), re.DOTALL):
            for load in (json.loads, _from_python):
                try:
                    return load(value.strip())
                except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
                    continue
        return value

    def items(self, *columns: str) -> list[str]:
        """The one value, or the list, in the first of these cells that has any."""
        for column in self.filled(columns):
            self.used.add(column)
            if found := [text for v in self._values(column) if (text := self.as_text(column, v))]:
                return found
        return []

    def as_text(self, column: str, value: object) -> str:
        if not isinstance(value, str | int | float | list | dict | None):
            value = str(value)
        text = Row(self.row.file, self.row.line, {column: value}).text(column) or ""
        # Half an emoji is removed, as no file could store it.
        return text.replace("\r\n", "\n").encode(errors="replace").decode()

    def _values(self, column: str) -> list[object]:
        value, data = self.row.cells[column], self.data(column)
        if isinstance(value, str) and value.strip() in _NULLS:
            raise self.error(
                f"`{column}` is {value.strip()}, which may mean that it has none. "
                f'Empty the cell, or write ["{value.strip()}"] if that is the answer.'
            )
        if column == "answers" and isinstance(data, dict) and isinstance(data.get("text"), list):
            return list(data["text"])  # SQuAD
        if column == "answers" and isinstance(data, list):  # SQuAD, as it was first published
            data = [one.get("text", one) if isinstance(one, dict) else one for one in data]
        # In a CSV, [1, 2, 3] is one answer, and not three.
        if isinstance(data, list) and (
            isinstance(value, list) or all(isinstance(i, str) for i in data)
        ):
            return data
        return [value]


def _from_python(text: str) -> object:
    """pandas writes an array as ['a' 'b'], which Python would read as ['ab']."""
    return ast.literal_eval(_NUMPY.sub(lambda m: f"{m[1]}," if m[2] else m[1] or "", text))


def _is_empty(value: object) -> bool:
    return value != value or (value.strip() if isinstance(value, str) else value) in (None, "", [])
