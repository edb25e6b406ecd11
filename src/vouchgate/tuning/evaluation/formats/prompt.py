"""What a row asks, put together from all the columns that are part of it."""

from typing import NamedTuple

from vouchgate.tuning.evaluation.formats import columns
from vouchgate.tuning.evaluation.formats.cells import Cells
from vouchgate.tuning.evaluation.formats.chat import Turn, history_of, messages_in


class Prompt(NamedTuple):
    system: str | None
    history: tuple[Turn, ...]
    text: str
    reply: str | None  # the assistant's message, where one ends the conversation


def prompt_of(cells: Cells) -> Prompt:
    main = next(iter(cells.filled(columns.QUESTION)), "")
    turns = messages_in(cells, main)
    reply = turns.pop().text if turns and turns[-1].role == "assistant" else None
    # The last message asks, also where its role is `system`, as in many OpenAI evals.
    asked = turns.pop().text if turns else "" if reply else cells.text(main) or ""
    # A coding task's other columns are other wordings of it.
    if not (cells.filled(columns.TESTS) and main not in ("", "input")):
        asked = _with_its_parts(cells, main, asked)
    if not asked:
        raise cells.error("has no `question`. Write one, or delete the row.")
    turns = history_of(cells) + turns
    systems = [cells.text(*columns.SYSTEM), *(t.text for t in turns if t.role == "system")]
    history = tuple(turn for turn in turns if turn.role != "system")
    return Prompt("\n\n".join(filter(None, systems)) or None, history, asked, reply)


def _with_its_parts(cells: Cells, main: str, asked: str) -> str:
    instruction = cells.text(*columns.INSTRUCTION) or ""
    if main == "text" and instruction and instruction in asked:
        asked = ""  # Alpaca's `text` is the whole example, with its answer
    context = context_of(cells)
    if not asked:
        return instruction and "\n\n".join([instruction, *context])
    before = [part for part in (instruction, *context) if part not in asked]
    if main != "input" and isinstance(cells.row.cells.get("input"), str | int | float):
        given = cells.text("input") or ""
        if given not in asked and asked not in given:
            return "\n\n".join([*before, asked, given])
        if given not in asked:  # it may be the same question in a template
            cells.used.discard("input")
    return "\n\n".join([*before, asked])


def context_of(cells: Cells) -> list[str]:
    return [text for name in columns.CONTEXT for text in _texts(cells, name)]


def _texts(cells: Cells, column: str) -> list[str]:
    data = cells.data(column)
    if isinstance(data, list) and all(isinstance(item, str) for item in data):
        return cells.items(column)
    if isinstance(cells.row.cells.get(column), list | dict):
        return []  # reported as unused
    return [text] if (text := cells.text(column)) else []
