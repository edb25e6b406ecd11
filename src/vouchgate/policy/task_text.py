"""The statements and `>>>` examples in a task, fenced or not."""

import re
from collections.abc import Iterator

from vouchgate.policy.check_forms import Definition
from vouchgate.policy.doctests import PROMPT, Example, example_at, examples_in
from vouchgate.policy.python_text import Piece, line_end, logical_end, parse, statement_at

_ASSERT_IN_PROSE = re.compile(
    r"(?<![\w.])assert(?:(?:[ \xa0]++(?:not ++)?\(*+| *+\(++)[\w.]++[(\[]"
    r"|(?=[ \xa0(][^\n`]{0,300}?[=!<>]=))"
)
_PROMPT_IN_PROSE = re.compile(r">>> *+[\w.]++\(")
_CLAUSE_END = re.compile(r"[.,;:!?*]++(?=\s|$)|\s(?=(?:and +)?assert\b)")
_MOST_CLAUSES = 40


def scan(text: str) -> Iterator[Piece | Example | None]:
    """Statements and examples in their order, with None for a check that cannot be read."""
    start = 0
    while start < len(text):
        found: list[Piece | Example | None] = []
        if PROMPT.match(text, start):
            example, end = example_at(text, start)
            found += [example] if example else []
        else:
            statements, end = statement_at(text, start)
            for piece in statements:
                found.append(piece)
                if isinstance(piece.node, Definition):
                    found += examples_in(piece.text, piece.node)
            if not statements or text.startswith("`", end):
                asserts, end = _asserts_in_prose(text, end if statements else start)
                found += asserts
                if prompt := _PROMPT_IN_PROSE.search(text, end, line_end(text, end)):
                    example, end = example_at(text, prompt.start())
                    found += [example] if example else []
        yield from found
        start = line_end(text, end) + 1


def _asserts_in_prose(text: str, start: int) -> tuple[list[Piece | None], int]:
    found: list[Piece | None] = []
    if text[start : line_end(text, start)].lstrip().startswith("# assert"):
        return found, start
    while keyword := _ASSERT_IN_PROSE.search(text, start, line_end(text, start)):
        source = text[keyword.start() : logical_end(text, keyword.start())]
        cuts = [clause.start() for clause in _CLAUSE_END.finditer(source)][-_MOST_CLAUSES:]
        for cut in [len(source), *reversed(cuts)]:
            if (nodes := parse(source[:cut])) and len(nodes) == 1:
                found.append(Piece(source[:cut], nodes[0]))
                start = keyword.start() + cut
                break
        else:
            return [None], start
    return found, start
