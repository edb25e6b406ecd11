"""Read a verifier's reply: a score from its logprobs, or a verdict or a label from its text."""

import math
import re
import string
from collections.abc import Iterable, Mapping
from typing import cast

from vouchgate.conversation.messages import Reasoning
from vouchgate.conversation.reply import Reply, Stop
from vouchgate.conversation.thinking import only_thinks
from vouchgate.policy.branch import Branch, parse_label

_YES = ("yes", "y", "true")
_NO = ("no", "n", "false")
# Quotes and punctuation beyond ASCII, and the marks that raw tokenizers use for a space.
_TRIMMED = string.whitespace + string.punctuation + "\u00a0“”\u2018\u2019«»„…。\uff0c\uff01Ġ▁"
_ROUNDING_SLACK = 1e-4
_MOST_MASS = 1.02  # logprobs of 16 bits, or of two decimals, can add up to a little over 1
_VERDICT = re.compile(r"[*_]{0,3}(yes|no)[*_.!。…\uff01\uff0e]*", re.IGNORECASE | re.ASCII)
_THINKING = re.compile(r"<think>.*?(?:</think>|\Z)", re.DOTALL)


def readout(
    alternatives: Mapping[str, float] | Iterable[tuple[str, float]],
    min_mass: float = 0.0,
    *,
    must_lead: bool = False,
) -> float | None:
    """yes / (yes + no), over the first token's alternatives and their logprobs.

    With `must_lead`, they are strays where one other word outweighs them together.
    """
    yes = no = mass = 0.0
    pairs = alternatives.items() if isinstance(alternatives, Mapping) else alternatives
    for token, logprob in pairs:
        if not _is_logprob(logprob):
            return None
        word = _word(token)
        mass += math.exp(logprob)
        if word in _YES:
            yes += math.exp(logprob)
        elif word in _NO:
            no += math.exp(logprob)
        elif must_lead:
            min_mass = max(min_mass, round(math.exp(logprob), 12))
    # Rounding keeps exp(log(0.7)) on the right side of a threshold of 0.7.
    if yes + no == 0 or round(yes + no, 12) < min_mass or mass > _MOST_MASS:
        return None
    return round(yes / (yes + no), 12)


def _is_logprob(value: object) -> bool:
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    return is_number and cast(float, value) <= _ROUNDING_SLACK


def _word(token: str) -> str:
    return token.strip(_TRIMMED).lower()


def verdict(text: str) -> bool | None:
    """The bare yes or no on the last non-blank line, if there is one."""
    lines = _THINKING.sub("\n", text).strip().splitlines()
    found = _VERDICT.fullmatch(lines[-1].strip()) if lines else None
    return found[1].lower() == "yes" if found else None


def before_verdict(text: str) -> str:
    """The reasons, without the line that says yes or no."""
    text = text.strip()
    return text if verdict(text) is None else text.rpartition("\n")[0].strip()


def score_of(reply: Reply, min_mass: float) -> float | None:
    if not reply.logprobs or not _is_in_words(reply) or _begins_with_a_thought(reply):
        return None
    first = reply.logprobs[0]
    pairs, chosen = [(each.token, each.logprob) for each in first.top_logprobs], _word(first.token)
    if not (pairs and _is_logprob(first.logprob)):
        return None
    if chosen in _YES and (
        not _word(reply.text).startswith(chosen) or verdict(reply.text) is False
    ):
        return None  # these are not the logprobs of what it said
    if chosen not in _YES and all(_word(token) != chosen for token, _ in pairs):
        pairs.append((first.token, first.logprob))
    return readout(pairs, min_mass, must_lead=True)


def _begins_with_a_thought(reply: Reply) -> bool:
    """Its first token is then no answer, whatever stands among the alternatives."""
    thoughts = (part.text for part in reply.parts if isinstance(part, Reasoning))
    return only_thinks(reply) or any(map(str.strip, thoughts))


def verdict_of(reply: Reply) -> bool | None:
    return verdict(reply.text) if is_whole(reply) else None


def label_of(reply: Reply) -> Branch | None:
    """`UNKNOWN` for a flawed reply: with no label at all, the attempt could still be approved."""
    if reply.refused:
        return None
    return parse_label(reply.text) if _is_in_words(reply) else Branch.UNKNOWN


def is_whole(reply: Reply) -> bool:
    """The verifier said all that it had to say."""
    return reply.stop is Stop.END and _is_in_words(reply)


def _is_in_words(reply: Reply) -> bool:
    return not (reply.flaw or reply.refused or reply.calls)
