"""promptfoo's tests: `__expected` columns in a CSV, or an `assert` list in JSON."""

import re
from typing import NamedTuple

from vouchgate.tuning.evaluation import assertions
from vouchgate.tuning.evaluation.assertions import Assertion
from vouchgate.tuning.evaluation.formats.cells import Cells
from vouchgate.tuning.user_table import column_name

# Column names are normalised, so `__expected` has one underscore here.
_EXPECTED = re.compile(r"_expected_?\d*")
_BY_REFERENCE = ("factuality", "model-graded-factuality", "similar")
_BY_RUBRIC = ("llm-rubric", "grade", "model-graded-closedqa", "g-eval")
_NOT_RUN = (
    r"javascript|fn|eval|python|ruby|file|package|webhook|cost|latency|levenshtein|bleu|gleu"
    r"|meteor|rouge-\w|perplexity(?:-score)?|classifier|moderation|guardrails|answer-relevance"
    r"|select-best|max-score|finish-reason|word-count|assert-set|conversation-relevance"
    r"|(?:is|contains)-(?:html|xml|sql|refusal|valid-[\w-]+)|(?:context|trace|tool-call)-[\w-]+"
)
_KINDS = "|".join([*assertions.KINDS, *_BY_REFERENCE, *_BY_RUBRIC, _NOT_RUN])
_WRITTEN = re.compile(rf"((?:not-)?(?:{_KINDS}))(?:\([\d.]+\))?(?::(.*))?", re.DOTALL)


class Expected(NamedTuple):
    """Only one field is set."""

    reference: str = ""  # a bare value, which is graded like any other reference
    for_model: str = ""
    assertions: tuple[Assertion, ...] = ()


def is_test(cells: Cells) -> bool:
    return any(name == "assert" or _EXPECTED.fullmatch(name) for name in cells.row.cells)


def rendered(cells: Cells, question: str) -> str:
    if question.startswith("file://"):
        raise cells.error("its question names a file. Paste the file's text in its place.")
    parts = (cells.text("_prefix"), _filled_in(cells, question), cells.text("_suffix"))
    return "\n".join(filter(None, parts))


def expected_of(cells: Cells) -> Expected | None:
    names = cells.filled(filter(_EXPECTED.fullmatch, cells.row.cells))
    found = [_from_cell(_filled_in(cells, cells.text(name) or "")) for name in names]
    match found := found + _from_list(cells):
        case []:
            return None
        case [Assertion("", (value,))]:
            return Expected(reference=value)
        case [Assertion(kind, (value,))] if value and kind in _BY_REFERENCE:
            return Expected(for_model=value)
        case [Assertion(kind, (value,))] if value and kind in _BY_RUBRIC:
            return Expected(for_model=f"Any answer that meets this rubric: {value}")
    if cells.filled(["_threshold", "threshold"]):
        raise cells.error("has a `threshold`, but here every assertion must pass. Remove it.")
    found = [Assertion(kind or "equals", values) for kind, values in found]
    for one in found:
        if one.kind in (*_BY_REFERENCE, *_BY_RUBRIC):
            raise cells.error(f"`{one.kind}` must be the row's only assertion, with one value.")
        if obstacle := assertions.obstacle(one):
            raise cells.error(f"the assertion `{one.kind}` cannot be run. {obstacle}")
    return Expected(assertions=tuple(found))


def _from_cell(text: str) -> Assertion:
    found = _WRITTEN.fullmatch(text)
    # A bare word such as "python" or "cost" is an answer.
    if not found or (found[2] is None and text.isalpha()):
        return Assertion("", (text,))
    return _assertion(found[1], found[2] or "")


def _from_list(cells: Cells) -> list[Assertion]:
    if not cells.filled(["assert"]):
        return []
    listed = cells.data("assert")
    if not isinstance(listed, list) or not all(isinstance(one, dict) for one in listed):
        raise cells.error("`assert` must be a list of objects, each with a `type` and a `value`.")
    cells.used.add("assert")
    found = []
    for one in listed:
        kind, value = str(one.get("type")), one.get("value")
        if "transform" in one:
            raise cells.error(
                f"the assertion `{kind}` has a `transform`, which is code. Remove it."
            )
        values = value if isinstance(value, list) else [value]
        texts = tuple(_filled_in(cells, cells.as_text("assert", item)) for item in values)
        found.append(Assertion(kind, texts) if values is value else _assertion(kind, texts[0]))
    return found


def _assertion(kind: str, value: str) -> Assertion:
    if not kind.endswith(("-any", "-all")):
        return Assertion(kind, (value.strip(),))
    items = re.findall(r'\s*"([^"]*)"\s*(?:,|$)|([^,]+)', value)
    return Assertion(kind, tuple(filter(None, (quoted or bare.strip() for quoted, bare in items))))


def _filled_in(cells: Cells, template: str) -> str:
    return re.sub(r"\{\{\s*(\w+)\s*\}\}", lambda m: cells.text(column_name(m[1])) or m[0], template)
