"""A file of questions, each with the way that its answers will be graded."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from hashlib import sha256
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from vouchgate.conversation import number_spellings
from vouchgate.errors import DataError
from vouchgate.tuning.evaluation import coding
from vouchgate.tuning.evaluation.assertions import Assertion
from vouchgate.tuning.evaluation.formats import answer_key, columns, promptfoo, unused
from vouchgate.tuning.evaluation.formats.cells import Cells
from vouchgate.tuning.evaluation.formats.chat import Turn
from vouchgate.tuning.evaluation.formats.choices import Choice, with_choices
from vouchgate.tuning.evaluation.formats.prompt import Prompt, prompt_of
from vouchgate.tuning.evaluation.formats.references import Grading, Method, grading_of
from vouchgate.tuning.user_table import Row, read_rows

# OpenAI's Evals API, promptfoo, LangSmith and Hugging Face's viewer keep a row's columns in these.
_WRAPPERS = ("item", "vars", "inputs", "outputs", "row")


class Question(Struct, frozen=True, kw_only=True):
    id: str
    key: str  # the same wherever the question stands in its file, and whatever its id
    text: str  # as it is sent
    system: str | None
    method: Method
    references: tuple[str, ...]  # for `tests`, the one program that grades
    history: tuple[Turn, ...] = ()  # sent between `system` and `text`
    choices: tuple[Choice, ...] = ()
    assertions: tuple[Assertion, ...] = ()

    @property
    def grading_key(self) -> str:
        return fingerprint([self.method, self.references])

    @property
    def whole_text(self) -> str:
        history = (f"{role}: {text}" for role, text in self.history)
        return "\n\n".join(filter(None, [self.system, *history, self.text]))


class QuestionFile(Struct, frozen=True):
    questions: list[Question]
    unread_columns: list[str]
    warnings: list[str]


class _Entry(NamedTuple):
    cells: Cells
    prompt: Prompt
    choices: list[Choice]
    key: answer_key.Key | None


def fingerprint(value: object) -> str:
    return sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:16]


def read_questions(path: Path, grade: Method | None, limit: int | None = None) -> QuestionFile:
    """Read a file of questions. Raises `DataError`.

    `grade` is the method for rows with reference answers. None chooses one for each row.
    """
    rows = read_rows(path, [(*columns.QUESTION, *columns.INSTRUCTION)], columns.KNOWN, _WRAPPERS)
    # All are read first, so that a file with no question column is told its columns.
    entries = list(map(_entry, list(islice(rows, limit))))
    whole = entries.copy()
    if any(entry.key for entry in entries):  # the limit must not change what an answer means
        with suppress(DataError):
            whole.extend(map(_entry, rows))
    keys = [entry.key for entry in whole if entry.key]
    ways = answer_key.shared_ways(keys)
    for entry in whole:
        if entry.key and entry.key.value == str(len(entry.choices)):  # refuses counting from 1
            answer_key.right_choice(entry.cells, entry.key, ways)
    questions = list(_questions(entries, ways, grade))
    cells = [entry.cells for entry in entries]
    warnings = [*unused.doubts(cells), *answer_key.doubts(keys), *_doubts(entries, questions)]
    return QuestionFile(questions, sorted({n for row in cells for n in row.unused()}), warnings)


def _entry(row: Row) -> _Entry:
    if isinstance(inner := row.cells.get("question"), dict) and "stem" in inner:  # ARC's own files
        row.cells.update(inner, question=inner.pop("stem"))
    cells = Cells(row)
    prompt = prompt_of(cells)
    if promptfoo.is_test(cells):
        text, choices = with_choices(cells, promptfoo.rendered(cells, prompt.text))
    else:
        text, choices = with_choices(cells, prompt.text)
    key = answer_key.key_of(cells, choices) if choices else None
    return _Entry(cells, prompt._replace(text=text), choices, key)


def _questions(
    entries: Iterable[_Entry], ways: set[answer_key.Way], grade: Method | None
) -> Iterator[Question]:
    repeats: Counter[object] = Counter()
    for number, (cells, prompt, choices, key) in enumerate(entries, 1):
        system, history, text, _ = prompt
        if tests := "\n".join(cells.items(*columns.TESTS)):
            tests = "\n".join([*cells.items(*columns.SETUP), tests])
            program = coding.grading_program(text, tests, cells.text("entry_point"))
            if obstacle := coding.obstacle(program):
                raise cells.error(f"its `tests` cannot be run. {obstacle}")
            text, grading = coding.request_for(text, tests), Grading("tests", [program])
        else:
            right = answer_key.right_choice(cells, key, ways) if key else None
            grading = grading_of(cells, prompt, right, grade)
        repeats[system, history, text] += 1
        yield Question(
            id=cells.text(*columns.ID) or str(number),
            key=fingerprint([system, text, repeats[system, history, text], *history]),
            text=text,
            system=system,
            method=grading.method,
            references=tuple(grading.references),
            history=history,
            choices=tuple(choices),
            assertions=grading.assertions,
        )


def _doubts(entries: Sequence[_Entry], questions: Sequence[Question]) -> Iterator[str]:
    for entry, question in zip(entries, questions, strict=True):
        for one in question.references if question.method == "number" else ():
            is_text = one in entry.cells.row.cells.values()
            if is_text and number_spellings.may_be_thousands(one, question.text):
                yield (
                    f"row {entry.cells.row.line}: the answer {one} is read as a decimal. "
                    f"If its point marks thousands, write {one.replace('.', '')}."
                )
