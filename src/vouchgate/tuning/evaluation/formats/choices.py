"""A row's choices, and how they are shown."""

import re
from string import ascii_uppercase
from typing import NamedTuple

from vouchgate.tuning.evaluation.formats import columns
from vouchgate.tuning.evaluation.formats.cells import Cells

_LABEL = r"\(?([A-Za-z]|\d\d?)(?:[):\u3001\uff09\uff0e]|\.(?!\d))\s*"
_COLUMN = re.compile(r"(?:option|choice|ending)_?([a-z]|\d\d?)|(?:answer_)?([a-z])")
_LISTED = re.compile(r"^[ \t]*\(?([A-Z])[.):][ \t]+(\S.*)", re.MULTILINE)
_FIX = 'Write two to 26 of them as a list: ["a", "b"].'


class Choice(NamedTuple):
    label: str  # as the models see it
    text: str
    name: str  # what the file calls it, or else its letter

    def __str__(self) -> str:
        return f"{self.label}. {self.text}"


def with_choices(cells: Cells, question: str) -> tuple[str, list[Choice]]:
    """The question with its choices, which are added unless it shows them already."""
    names, texts = _in_one_cell(cells) or _in_columns(cells)
    if not texts:
        return question, _in_question(cells, question)
    if not 2 <= len(texts) <= len(ascii_uppercase) or not all(texts):
        raise cells.error(f"its choices cannot be read. {_FIX}")
    letters = list(ascii_uppercase[: len(texts)])
    own = [re.match(_LABEL + r"(\S.*)", text, re.DOTALL) for text in texts]
    if _in_order(labels := [found[1] for found in own if found], len(texts)):
        names, texts = names or labels, [found[2] for found in own if found]
    if [text.strip("().").upper() for text in texts] == letters:
        shown = letters  # they only point at the question's own list
    elif not (shown := _labels_in(question, texts)):
        shown = letters
        question += "\n" + "".join(f"\n{a}. {b}" for a, b in zip(letters, texts, strict=True))
    return question, list(map(Choice, shown, texts, names or shown))


def _in_order(labels: list[str], count: int) -> bool:
    orders = (list(ascii_uppercase[:count]), [str(n + 1) for n in range(count)])
    return [label.upper() for label in labels] in orders


def _labels_in(question: str, texts: list[str]) -> list[str]:
    end = rf"(?=[ \t.,;]*(?:$|{_LABEL}|or\b|Answer\b)|\?)"
    found = [re.search(rf"(?m)(?<!\w){_LABEL}{re.escape(text)}{end}", question) for text in texts]
    labels = [one[1] for one in found if one]
    return labels if len({*labels}) == len(texts) else []


def _in_question(cells: Cells, question: str) -> list[Choice]:
    """The lettered lines of a question whose answer is one of their letters."""
    listed = {label: text.strip() for label, text in _LISTED.findall(question)}
    answers = [str(cells.row.cells[name]) for name in cells.filled(columns.RIGHT_CHOICE)]
    if len(listed) < 2 or not _in_order(list(listed), len(listed)):
        return []
    if not answers or answers[0].strip(" ().").upper() not in listed:
        return []
    return [Choice(label, text, label) for label, text in listed.items()]


def _in_one_cell(cells: Cells) -> tuple[list[str], list[str]] | None:
    for column in cells.filled(columns.CHOICES):
        names: list[object] = []
        match data := cells.data(column):
            case {"text": [*texts], "label": [*names]} if len(texts) == len(names):
                pass
            case dict() if all(len(str(name)) <= 2 for name in data):
                names, texts = list(data), list(data.values())
            case dict() if column == "options":  # a request's settings
                continue
            case [dict(), *_]:
                items = [item if isinstance(item, dict) else {} for item in data]
                names = [item["label"] for item in items if "label" in item]
                texts = [item.get("text") for item in items]
            case []:
                continue
            case [*texts]:
                pass
            case str() if "\n" in data.strip() or "|" in data:
                texts = data.strip().split("\n" if "\n" in data.strip() else "|")
            case _:
                raise cells.error(f"`{column}` is not a list of choices. {_FIX}")
        cells.used.add(column)
        labels = [str(name) for name in names] if len(names) == len(texts) else []
        return labels, [cells.as_text(column, text) for text in texts]
    return None


def _in_columns(cells: Cells) -> tuple[list[str], list[str]]:
    matches = filter(None, map(_COLUMN.fullmatch, cells.filled(cells.row.cells)))
    found = {(m[1] or m[2]).upper(): m[0] for m in matches if m[0] not in columns.CHOICES}
    names = sorted(found, key=lambda name: (len(name), name))
    if len(names) < 2 or not (_in_order(names, len(names)) or names[0] == "0"):
        return [], []
    if found[names[0]] == "a" and len(names) < 4:
        # These may be a sum's operands, unless the answer names one.
        answers = [str(cells.row.cells[name]) for name in cells.filled(columns.RIGHT_CHOICE)]
        if not any(answer.strip(" ().").upper() in names for answer in answers):
            return [], []
    return names, [cells.text(found[name]) or "" for name in names]
