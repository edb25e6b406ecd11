"""Which choice is right. A file may give its text, its label, or its index from 0."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from vouchgate.conversation.clipping import clip
from vouchgate.tuning.evaluation.formats import columns
from vouchgate.tuning.evaluation.formats.cells import Cells
from vouchgate.tuning.evaluation.formats.choices import Choice

Way = Literal["text", "label", "index"]


class Key(NamedTuple):
    column: str
    value: str
    meanings: dict[Way, Choice]
    usual: Way | None  # what the column's name or type means by convention


def key_of(cells: Cells, choices: Sequence[Choice]) -> Key | None:
    keys = [
        _key(cells, column, choices) for column in cells.filled(dict.fromkeys(columns.RIGHT_CHOICE))
    ]
    if not keys:
        return None
    # Files often give it twice, such as a letter beside the index.
    first = {*keys[0].meanings.values()}
    cells.used.update(key.column for key in keys if first & {*key.meanings.values()})
    return keys[0]


def shared_ways(keys: Sequence[Key]) -> set[Way]:
    """The ways that fit every row, which settles the rows that fit several."""
    ways: set[Way] = {"text", "label", "index"}
    return ways.intersection(*(key.meanings for key in keys))


def right_choice(cells: Cells, key: Key, shared: set[Way]) -> Choice:
    meanings = {way: one for way, one in key.meanings.items() if way in shared} or key.meanings
    if len({*meanings.values()}) == 1:
        return next(iter(meanings.values()))
    if key.usual and key.usual in meanings:
        return meanings[key.usual]
    start = f"`{key.column}` is {clip(key.value, 60)!r}, which"
    if not meanings:
        raise cells.error(
            f"{start} is not one of its choices. Give one choice's letter, its text, or its "
            "index. Indexes count from 0: if this file's count from 1, change every row."
        )
    both = " or ".join(f"{clip(str(one), 40)!r} by its {way}" for way, one in meanings.items())
    raise cells.error(
        f"{start} may be {both}. Give each row's index from 0 in a column named `answer_index`."
    )


def _key(cells: Cells, column: str, choices: Sequence[Choice]) -> Key:
    value, data = cells.row.cells[column], cells.data(column)
    if isinstance(data, list) and len(data) == 1 and str(value) not in (c.text for c in choices):
        value = data[0]
    text = str(value) if isinstance(value, list | dict) else cells.as_text(column, value)
    meanings: dict[Way, Choice] = {}
    for choice in reversed(choices):
        name, body = re.escape(choice.name), re.escape(choice.text)
        label = rf"(?:(?:option|choice)[ _]?)?\(?{name}(?:[.):]*|[.):]\s*{body})"
        if re.fullmatch(label, text, re.IGNORECASE):
            meanings["label"] = choice
    same = [choice for choice in choices if choice.text == text]
    if same := same or [choice for choice in choices if choice.text.casefold() == text.casefold()]:
        meanings["text"] = same[0]
    if (index := re.fullmatch(r"(\d\d?)(?:\.0)?", text)) and int(index[1]) < len(choices):
        meanings["index"] = choices[int(index[1])]
    return Key(column, text, meanings, _usual(cells, column, value, choices))


def _usual(cells: Cells, column: str, value: object, choices: Sequence[Choice]) -> Way | None:
    if column in (*columns.CHOICE_INDEX, "label"):
        return "index"
    if column in ("answerkey", "answer_key") or re.fullmatch("[A-Z]", str(value)):
        return "label"
    # As in MMLU: a number beside a list of texts, which have no numbers of their own.
    listed = next((cells.data(name) for name in cells.filled(columns.CHOICES)), None)
    are_texts = isinstance(listed, list) and all(isinstance(item, str) for item in listed)
    return "index" if type(value) is int and are_texts and choices[0].name.isalpha() else None


def doubts(keys: Sequence[Key]) -> list[str]:
    """Say how numbers were read, unless a 0 shows that they are indexes."""
    ways = shared_ways(keys)
    if "index" not in ways or any(float(key.value) == 0 for key in keys):
        return []
    indexed = [key for key in keys if ways == {"index"} or key.usual == "index"]
    if not indexed:
        return []
    column, value, meanings, _ = indexed[0]
    return [
        f"`{column}` counts from 0, so {value} is {clip(str(meanings['index']), 40)!r}. "
        "If this file means otherwise, give letters in place of the numbers."
    ]
