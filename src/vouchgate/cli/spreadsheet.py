"""CSV whose text stays text in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable

from vouchgate.cli.terminal import printable

_FORMULA = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
# 007, 3/4 and 1e5 would each become something else. A plain whole number comes to no harm.
_CONVERTED = re.compile(r"(?![1-9]\d{0,10}\Z|0\Z)\s*[$.(]?\d[\d\s.,:/%)eE+-]*\Z")


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(map(_cell, row) for row in rows)
    return text.getvalue()


def _cell(value: object) -> object:
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if _FORMULA.match(text) or _CONVERTED.match(text) else text
