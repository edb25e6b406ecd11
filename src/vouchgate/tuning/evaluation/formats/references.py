"""A row's reference answers, and the method that suits them."""

import re
from typing import Literal, NamedTuple

from vouchgate.conversation.clipping import clip
from vouchgate.policy import matching
from vouchgate.tuning.evaluation.assertions import Assertion
from vouchgate.tuning.evaluation.formats import columns, promptfoo
from vouchgate.tuning.evaluation.formats.cells import Cells
from vouchgate.tuning.evaluation.formats.choices import Choice
from vouchgate.tuning.evaluation.formats.prompt import Prompt, context_of
from vouchgate.tuning.evaluation.formats.unused import refuse_lost_answer

Method = Literal[
    "number", "exact", "contains", "choice", "assertions", "tests", "model", "agreement"
]


class Grading(NamedTuple):
    method: Method
    references: list[str]
    assertions: tuple[Assertion, ...] = ()


def grading_of(cells: Cells, prompt: Prompt, right: Choice | None, grade: Method | None) -> Grading:
    if right and grade in (None, "exact", "model"):
        return Grading("model" if grade == "model" else "choice", [str(right)])
    if right:
        return _suiting(cells, prompt, [right.text], grade)
    if not (expected := promptfoo.expected_of(cells)):
        return _suiting(cells, prompt, _references(cells, prompt), grade)
    if expected.assertions:
        return Grading("assertions", list(map(str, expected.assertions)), expected.assertions)
    if expected.for_model:
        return Grading("model", [expected.for_model])
    return _suiting(cells, prompt, [expected.reference], grade)


def _references(cells: Cells, prompt: Prompt) -> list[str]:
    items = cells.items(*columns.ANSWERS)
    if items and prompt.reply and prompt.reply not in items:
        raise cells.error("has an answer, but its messages end on the assistant's. Delete one.")
    if "solution" in cells.used:
        items = [matching.boxed(item) or item for item in items]
    if "gold" in cells.used and re.search(r"(?m)^\(?[Bb][.)] ", prompt.text) and items[0].isdigit():
        raise cells.error("`gold` may be an index, but it has no `choices`. Add them, or `answer`.")
    # GSM8K's references show their working first.
    return [item.rpartition("\n#### ")[2] for item in items or filter(None, [prompt.reply])]


def _suiting(cells: Cells, prompt: Prompt, references: list[str], grade: Method | None) -> Grading:
    if not references:
        refuse_lost_answer(cells)
        if grade not in (None, "model"):
            raise cells.error(f"has no `answer`, which --grade {grade} needs.")
        return Grading("agreement", [])
    words = [reference for reference in references if not matching.readings(reference)]
    if grade == "number" and words:
        problem = f"the answer {clip(words[0], 60)!r} is not a number. Drop --grade number."
        raise cells.error(problem)
    if grade or not words:
        return Grading(grade or "number", references)
    if all(map(matching.has_many_wordings, references)):
        return Grading("model", references)
    asked = prompt.text
    for passage in context_of(cells):  # it is meant to hold the answer
        asked = asked.replace(passage, "", 1)
    telling = [one for one in references if matching.is_telling(one, asked)]
    return Grading("contains", telling) if telling else Grading("exact", references)
