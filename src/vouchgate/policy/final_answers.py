"""Do two replies end on the same answer? Good enough for a score, but never for an audit."""

import re
from fractions import Fraction
from itertools import permutations, product
from typing import NamedTuple

from vouchgate.conversation.numerals import numbers_in
from vouchgate.conversation.reply import Reply, Stop
from vouchgate.policy.common_words import BY_LANGUAGE
from vouchgate.policy.comparison import CALCULATION, SENTENCE_BREAK, agree, are_other_amounts
from vouchgate.policy.matching import marked_answer, plain_words

_SHORT = 160  # characters
_ENDING = 1000  # characters of a reply, or of its task, that are read
_EMPTY = BY_LANGUAGE["English"] | {"answer", "final", "result", "therefore", "thus", "s"}
_NEGATION = re.compile(r"\b(?:not?|never|cannot)\b|n['\u2019]t\b", re.IGNORECASE)
_SYMBOL = re.compile(r"[<>≤≥^√]")
_NAME = re.compile(r"\b[A-Z]\w*(?: [A-Z]\w*)+")
_ACRONYM = re.compile(r"\b([A-Z])\.?([A-Z])[A-Z.]{0,6}\b")
_INITIAL = re.compile(r"\b[A-Z](?=[a-z])")
_YES_OR_NO = re.compile(r"\W{0,4}(yes|no)(?:[,.!:*]|\Z)", re.IGNORECASE)


class _Terms(NamedTuple):
    numbers: list[Fraction | None]
    words: list[str]

    def beyond(self, given: "_Terms | None" = None) -> list[object]:
        """In their order, each once."""
        known = {*given.numbers, *given.words} if given else ()
        return [one for one in dict.fromkeys([*self.numbers, *self.words]) if one not in known]


def same_final_answer(task: str, first: Reply, second: Reply) -> bool | None:
    """None where only a model could tell."""
    if (same := agree(first, second)) is not None or first.calls or second.calls:
        return same
    ours, theirs = _YES_OR_NO.match(first.text), _YES_OR_NO.match(second.text)
    if ours and theirs:
        return ours[1].lower() == theirs[1].lower()
    endings = final_answer(first), final_answer(second)
    if not all(endings) or len({bool(_NEGATION.search(ending)) for ending in endings}) > 1:
        return None
    given = _terms(task[-_ENDING:])
    same = _same_terms(given, *map(_terms, endings))
    is_open = _may_differ(given, *endings) if same else _may_be_shortened(*endings)
    return None if is_open else same


def final_answer(reply: Reply) -> str:
    """What it marks as its answer, or a sum's result, or all of a short reply. Else nothing."""
    text = reply.text.strip()[-_ENDING:]
    ending = marked_answer(text)
    if not ending and reply.stop is not Stop.LENGTH:
        is_worked = len(text) > _SHORT and CALCULATION.search(text)
        ending = SENTENCE_BREAK.split(text)[-1] if is_worked else text
    return ending.rpartition("=")[2] if len(ending) <= _SHORT else ""


def _terms(text: str) -> _Terms:
    words = (word for word in plain_words(text).split() if not any(numbers_in(word)))
    return _Terms([*numbers_in(text)], [word for word in words if word not in _EMPTY])


def _same_terms(given: _Terms, ours: _Terms, theirs: _Terms) -> bool | None:
    """Both repeat the task's own terms, so what they add to those is compared first."""
    added = [{*terms.numbers} - {*given.numbers} or {*terms.numbers} for terms in (ours, theirs)]
    if (numbers := [{one for one in some if one is not None} for some in added]) != added:
        return None
    if all(numbers) and numbers[0] != numbers[1]:
        pairs = product(*numbers)  # 2 hours are 120 minutes
        return False if all(are_other_amounts(*pair) for pair in pairs) else None
    first, second = ours.beyond(given), theirs.beyond(given)
    if is_a_choice := not (first and second):
        first, second = ours.beyond(), theirs.beyond()
    if not (first and second):
        return None
    if {*first}.isdisjoint(second):
        return False
    # "Mars is larger than Venus" does not choose Venus.
    shorter, longer = sorted((first, second), key=len)
    shared = longer if is_a_choice else [term for term in longer if term in shorter]
    return shared == shorter or None


def _may_be_shortened(ours: str, theirs: str) -> bool:
    """As "NYC" is, from "New York City"."""
    return any(
        "".join(opening) in "".join(_INITIAL.findall(other))
        for one, other in permutations((ours, theirs))
        for opening in _ACRONYM.findall(one)
    )


def _may_differ(given: _Terms, ours: str, theirs: str) -> bool:
    """In their order, in a symbol, or in a name that one goes on with, as in "West Virginia"."""
    first, second = _terms(ours).beyond(), _terms(theirs).beyond()
    if first != second and {*first} == {*second}:
        return True
    if {*_SYMBOL.findall(ours)} != {*_SYMBOL.findall(theirs)}:
        return True
    for one, other in permutations((ours, theirs)):
        said, asked = {*_terms(other).words}, {*given.words}
        names = ({*_terms(name).words} - asked for name in _NAME.findall(one))
        if any(name & said and name - said for name in names):
            return True
    return False
