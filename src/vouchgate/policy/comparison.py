"""Compare an answer with the capable model's in code, where that leaves no doubt."""

import re
from fractions import Fraction

import msgspec

from vouchgate.conversation.numerals import in_digits, numbers_in
from vouchgate.conversation.reply import Reply

_LONGEST_SUM = 1000  # characters of a word problem
_CONCLUSION = 300  # characters at the end of a worked answer
_NEAR = Fraction(1, 100)  # closer numbers may be one number, rounded
_UNIT_RATIOS = (60, 100, 1000)  # two numbers so far apart may be one amount
_BARE = re.compile(r"(?:(?:the )?answer(?: is|:)\s*)?[*_(\s]*(.*?)[*_).!\s]*", re.I | re.S)
_CHOICES = ({*"abcdefgh"}, {"yes", "no"}, {"true", "false"})
_CURRENCY = re.compile("[$€£]")
CALCULATION = re.compile(r"[-+*/x\u00d7\u00f7] ?\$?\d[^\n=]{0,40}+= ?-?\$?\d")
SENTENCE_BREAK = re.compile(r"\n|(?<=[.!?]) ")
_VERSION = re.compile(r"\d+\.\d*[1-9]0+")  # 3.10 is not always 3.1
_FENCED = re.compile(r"```(?:json)?\n(.*)\n```", re.S)


def agree(attempt: Reply, reference: Reply) -> bool | None:
    """None where only a model could tell."""
    if not (attempt.calls or reference.calls):
        return same_answer(attempt.text, reference.text)
    if [call.name for call in attempt.calls] != [call.name for call in reference.calls]:
        return None
    pairs = zip(attempt.calls, reference.calls, strict=True)
    return _all([_same_json(ours.arguments, theirs.arguments) for ours, theirs in pairs])


def same_answer(attempt: str, reference: str) -> bool | None:
    attempt, reference = attempt.strip(), reference.strip()
    if attempt.removesuffix(".") == reference.removesuffix("."):
        return True
    if attempt.startswith(("{", "[", "```")) and reference.startswith(("{", "[", "```")):
        return _same_json(attempt, reference)
    if not ((ours := _bare(attempt)) and (theirs := _bare(reference))):
        return None
    if any({ours, theirs} <= choices for choices in _CHOICES):
        return ours == theirs
    first, second = in_digits(ours), in_digits(theirs)
    if first is None or second is None or len({*_CURRENCY.findall(ours + theirs)}) > 1:
        return None
    if first == second:
        return None if ours != theirs and any(map(_VERSION.fullmatch, (ours, theirs))) else True
    return False if _are_apart(first, second) else None


def agree_without_bias(task: str, attempt: Reply, reference: Reply) -> bool | None:
    """For learning. None also for the same prose, or every label from prose would be good."""
    if results := _results(task, attempt.text, reference.text):
        return results[0] == results[1] or (False if are_other_amounts(*results) else None)
    text = reference.text.strip()
    is_bare = (
        any(_bare(text) in choices for choices in _CHOICES) or in_digits(_bare(text)) is not None
    )
    is_comparable = is_bare or reference.calls or text.startswith(("{", "[", "```json"))
    return agree(attempt, reference) if is_comparable else None


def results_differ(task: str, attempt: str, reference: str) -> bool:
    """Do two worked answers to one word problem end on different numbers?

    Small graders pass a wrong result that is set out like the right one. The same number proves
    nothing, as the words around it may differ.
    """
    results = _results(task, attempt, reference)
    return results is not None and are_other_amounts(*results)


def _results(task: str, attempt: str, reference: str) -> tuple[Fraction, Fraction] | None:
    given = numbers_in(task) if len(task) <= _LONGEST_SUM and task.count("?") == 1 else []
    ends = [text.strip()[-_LONGEST_SUM:] for text in (attempt, reference)]
    if (
        len(given) < 2
        or any("```" in end for end in ends)
        or not any(map(CALCULATION.search, ends))
    ):
        return None
    ours, theirs = (_result(end, given) for end in ends)
    return None if ours is None or theirs is None else (ours, theirs)


def are_other_amounts(ours: Fraction, theirs: Fraction) -> bool:
    is_one = any(ours == theirs * ratio or theirs == ours * ratio for ratio in _UNIT_RATIOS)
    return _are_apart(ours, theirs) and not is_one


def _result(answer: str, given: list[Fraction | None]) -> Fraction | None:
    """The last sentence's one number, or its one number that the question did not give."""
    sentence = SENTENCE_BREAK.split(answer[-_CONCLUSION:])[-1].rpartition("=")[2]
    numbers = set(numbers_in(sentence))
    candidates = numbers - {*given} or numbers
    return candidates.pop() if len(candidates) == 1 else None


def _bare(text: str) -> str:
    found = _BARE.fullmatch(text) if len(text) < 100 else None
    return found[1].lower() if found else ""


def _are_apart(ours: Fraction, theirs: Fraction) -> bool:
    are_whole = ours.denominator == theirs.denominator == 1
    return ours != theirs and (are_whole or abs(ours - theirs) > _NEAR * abs(theirs))


def _same_json(attempt: str, reference: str) -> bool | None:
    texts = (found[1] if (found := _FENCED.fullmatch(t)) else t for t in (attempt, reference))
    try:
        return _same_value(*map(msgspec.json.decode, texts))
    except (msgspec.DecodeError, RecursionError, UnicodeError):
        return None


def _same_value(ours: object, theirs: object) -> bool | None:
    """Texts and lists that differ may yet say the same, so they are left open."""
    if isinstance(ours, dict) and isinstance(theirs, dict) and ours.keys() == theirs.keys():
        return _all([_same_value(ours[key], theirs[key]) for key in ours])
    if isinstance(ours, list) and isinstance(theirs, list) and len(ours) == len(theirs):
        return all(map(_same_value, ours, theirs)) or None
    if isinstance(ours, bool) or isinstance(theirs, bool):
        return ours is theirs if type(ours) is type(theirs) else None
    if isinstance(ours, int) and isinstance(theirs, int):
        return ours == theirs
    return ours == theirs or None


def _all(findings: list[bool | None]) -> bool | None:
    return False if False in findings else None if None in findings else True
