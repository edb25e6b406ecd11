"""Read a user's table, however it was saved: JSONL, JSON, CSV, TSV or Markdown, gzipped or not."""

import csv
import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any

from vouchgate.conversation.clipping import clip
from vouchgate.errors import DataError
from vouchgate.tuning import fences, json_records

_DELIMITERS = ",;\t|"
_NO_DELIMITER = "\x1f"  # a table of one column may hold any of the usual ones
_NOT_UTF8 = 'is not UTF-8 text. Save the file as JSONL or "CSV UTF-8".'
_HEADER_WITHIN = 50
_MARKDOWN_RULE = re.compile(r"(?=.*\|)(?=.*(?:[-:|]-))[|:\s-]+")
_LONGEST_CELL = 2**31 - 1
_NO_NUMBER = frozenset(("", "-", "nan", "na", "n/a", "#n/a", "<na>", "null", "none", "\\n"))
_NUMBER = re.compile(r"(\+?(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d{1,3})?)\s*(%?)", re.ASCII)
_FLAGS = dict.fromkeys(("true", "t", "yes", "y", "1"), True) | dict.fromkeys(
    ("false", "f", "no", "n", "0"), False
)


@lru_cache(maxsize=1024)
def column_name(heading: str) -> str:
    """Normalise a header to the form that `Row` takes: " Local Correct " is `local_correct`."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading.strip().strip('"*`'))
    return re.sub(r"[\s_-]+", "_", words.casefold())


@dataclass(frozen=True, slots=True)
class Row:
    """One record. `line` is where it starts, and `cells` are JSON values or a CSV's text."""

    file: str
    line: int
    cells: dict[str, Any]

    def error(self, problem: str) -> DataError:
        return _error(self.file, self.line, problem)

    def text(self, column: str) -> str | None:
        """The cell without the space around it, or None if it is empty or absent."""
        value = self.cells.get(column)
        if isinstance(value, list | dict):
            raise self._wrong(column, "text")
        if value is None or value != value:  # pandas writes an empty cell as NaN
            return None
        return (value.strip() if isinstance(value, str) else json.dumps(value)) or None

    def share(self, column: str) -> float | None:
        """A number from 0 to 1, or None. In that range a comma can only be a decimal one."""
        value = self.cells.get(column)
        if isinstance(value, str):
            value = " ".join(value.lower().split())
            if value in _NO_NUMBER:
                return None
            if found := _NUMBER.fullmatch(value):
                value = float(found[1].replace(",", "."))
                value = round(value / 100, 15) if found[2] else value
        if value is None or value != value:
            return None
        if isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value <= 1:
            return float(value)
        raise self._wrong(column, "a number from 0 to 1, or empty")

    def flag(self, column: str) -> bool:
        value = self.cells.get(column)
        if isinstance(value, str):
            word = value.strip().lower()
            value = _FLAGS.get(word if word in _FLAGS else re.sub(r"(?<=\d)[.,]0+$", "", word))
        if value in (0, 1):
            return bool(value)
        raise self._wrong(column, "true or false (or yes or no, 1 or 0)")

    def _wrong(self, column: str, expected: str) -> DataError:
        value = self.cells.get(column)
        given = "empty" if value in (None, "") else clip(json.dumps(value, ensure_ascii=False), 60)
        return self.error(f"`{column}` is {given}. It must be {expected}.")


def read_rows(
    path: Path,
    needs: Sequence[str | tuple[str, ...]],
    known: Set[str] = frozenset(),
    wrappers: Sequence[str] = (),
) -> Iterator[Row]:
    """The rows that are not empty. Raises `DataError`, also if there is none.

    `needs` are the columns that the file must have, which is how a header is told from a title.
    A tuple asks for any one of its names, the likeliest first. A single JSONL row may still lack
    any of them. `known` are all the columns that will be read, and help to find the header.
    `wrappers` are JSON keys whose object holds more of the row's columns.
    """
    text, file = _read_text(path), str(path)
    required = [(need,) if isinstance(need, str) else need for need in needs]
    if {".yaml", ".yml"} & set(path.suffixes[-2:]):
        raise DataError(f"{file}: is YAML. Save its rows as JSON, JSONL or CSV.")
    is_json = re.match(r"\s*\{", text) or {".jsonl", ".ndjson"} & set(path.suffixes[-2:])
    if is_json or json_records.is_array(text) or fences.holds_json(text):
        rows = _json_rows(fences.json_within(text), file, {*chain(*required)}, wrappers)
    else:
        rows = _csv_rows(text, file, required, known)
    columns: dict[str, Any] = {}
    for row in rows:
        columns.update(row.cells)
        yield row
    if not columns:
        raise DataError(f"{file}: has no rows.")
    if missing := _missing(required, list(columns)):
        raise DataError(f"{file}: no row has {_lack(missing, list(columns))}")


def _read_text(path: Path) -> str:
    try:
        data = path.read_bytes()
        text = (gzip.decompress(data) if path.suffix.lower() == ".gz" else data).decode("utf-8-sig")
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise DataError(f"{path}: is not a whole gzip file. Compress it again.") from None
    except OSError as error:
        raise DataError(f"{path}: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise _error(str(path), line, _NOT_UTF8) from None
    if "\0" in text[:2]:  # UTF-16 with no byte order mark
        raise _error(str(path), 1, _NOT_UTF8)
    # Files that were joined keep each one's byte order mark.
    return io.StringIO(text, newline=None).read().replace("\n\ufeff", "\n")


def _json_rows(text: str, file: str, needed: Set[str], wrappers: Sequence[str]) -> Iterator[Row]:
    try:
        for number, record in json_records.records(text, needed):
            if not isinstance(record, dict):
                raise _error(file, number, "is not a JSON object. Put one object on each line.")
            inner = [record.pop(key) for key in wrappers if isinstance(record.get(key), dict)]
            pairs = [(column_name(k), v) for part in (record, *inner) for k, v in part.items()]
            if len(cells := dict(pairs)) < len(pairs):
                _refuse_twins([name for name, _ in pairs], file, number)
            if cells:
                yield Row(file, number, cells)
    except json_records.BadJsonError as error:
        raise _error(file, error.line, error.problem) from None


def _csv_rows(
    text: str, file: str, required: list[tuple[str, ...]], known: Set[str]
) -> Iterator[Row]:
    if not text.strip():
        return
    csv.field_size_limit(_LONGEST_CELL)
    lines = io.StringIO(text, newline=None).readlines()
    header_line, delimiter, names = _find_header(lines, file, required, known)
    _refuse_twins(names, file, header_line)
    if delimiter == "|" and _is_header(lines, header_line):
        yield from _markdown_rows(lines, header_line, file, names)
        return
    width = max(index for index, name in enumerate(names, 1) if name)
    reader = csv.reader(
        lines[header_line:], delimiter=delimiter, skipinitialspace=True, strict=True
    )
    number = header_line + 1
    is_fenced, is_outside = any(map(fences.is_fence, lines[:header_line])), False
    try:
        for cells in reader:
            if fences.is_fence(lines[number - 1]):
                is_outside = is_fenced and not is_outside
            elif is_outside:
                if len(cells) == len(names) and "".join(cells).strip():  # else it is prose
                    problem = "is outside the code fence. Delete it, or move it inside."
                    raise _error(file, number, problem)
            elif "".join(cells[width:]).strip():
                problem = f"has more cells than the header. Quote any that holds {delimiter!r}."
                raise _error(file, number, problem)
            elif "".join(cells).strip() and not _repeats(cells, names):
                cells += [""] * (width - len(cells))
                yield Row(file, number, dict(zip(names[:width], cells, strict=False)))
            number = header_line + reader.line_num + 1
    except csv.Error as error:
        problem = f'has a stray quote ({error}). Quote the whole cell, and double each " in it.'
        raise _error(file, number, problem) from None


def _is_header(lines: list[str], number: int) -> bool:
    """Whether Markdown's rule is under this line."""
    return number < len(lines) and bool(_MARKDOWN_RULE.fullmatch(lines[number]))


def _markdown_rows(
    lines: list[str], header_line: int, file: str, names: list[str]
) -> Iterator[Row]:
    """Quotes mean nothing here, and a line with no bar is prose."""
    for number, line in enumerate(lines[header_line:], header_line + 1):
        cells = re.split(r"(?<!\\)\|", line.strip())
        if len(cells) == 1 or not line.strip("|:- \t\n") or _repeats(cells, names):
            continue
        if _is_header(lines, number):
            raise _error(file, number, "starts a table with other columns. Keep one table.")
        if len(cells) > len(names) or (len(cells) < len(names) and cells[-1]):
            problem = r"has other cells than the header. In a cell, write \| and <br>."
            raise _error(file, number, problem)
        cells = [re.sub(r"<br ?/?>", "\n", cell.strip()).replace(r"\|", "|") for cell in cells]
        yield Row(file, number, dict(zip(names, cells, strict=False)))


def _repeats(cells: list[str], names: list[str]) -> bool:
    """Whether a row repeats the header, as it does in files that were joined."""
    return all(column_name(cell) == name for cell, name in zip(cells, names, strict=False))


def _find_header(
    lines: list[str], file: str, required: list[tuple[str, ...]], known: Set[str]
) -> tuple[int, str, list[str]]:
    """The line, delimiter and names of the header."""
    candidates: list[tuple[int, str, list[str]]] = []
    for number, line in enumerate(lines[:_HEADER_WITHIN], 1):
        if line.count('"') % 2 and any(not _missing(required, c[2]) for c in candidates):
            break  # a cell of several lines begins, and may hold a table of its own
        candidates += [
            (number, delimiter, [column_name(cell) for cell in cells])
            for delimiter in _NO_DELIMITER + _DELIMITERS
            for cells in csv.reader([line], delimiter=delimiter, skipinitialspace=True)
        ]
    number, delimiter, names = min(candidates, key=lambda c: _misfit(required, known, c[2]))
    if missing := _missing(required, names):
        raise _error(file, number, f"the header has no {_lack(missing, names)}")
    return number, delimiter, names


def _misfit(required: list[tuple[str, ...]], known: Set[str], names: list[str]) -> tuple[int, ...]:
    """Rank a line as the header: lower is likelier.

    A title or a row can hold a column's name too, but fewer known ones, or a rarer one.
    """
    rarity = sum(min((c.index(name) for name in names if name in c), default=0) for c in required)
    return len(_missing(required, names)), -len(known & {*names}), rarity, -sum(map(bool, names))


def _missing(required: list[tuple[str, ...]], names: list[str]) -> list[str]:
    return [choices[0] for choices in required if not any(name in names for name in choices)]


def _lack(missing: list[str], names: list[str]) -> str:
    found = clip(", ".join(filter(None, names)), 200)
    return f"{' or '.join(f'`{name}`' for name in missing)}. The columns are: {found}."


def _refuse_twins(names: list[str], file: str, line: int) -> None:
    for index, name in enumerate(names):
        if name and name in names[:index]:
            raise _error(file, line, f"has two columns named `{name}`. Rename one.")


def _error(file: str, line: int, problem: str) -> DataError:
    return DataError(f"{file}, row {line}: {problem}")
