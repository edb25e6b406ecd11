"""Read a verifier's reply: a score from its logprobs, or a verdict from its text."""

import math
import re
import string
from collections.abc import Iterable, Mapping

from vouchgate.conversation.reply import Reply, Stop
from vouchgate.conversation.thinking import only_thinks

_YES = ("yes", "y", "true")
_NO = ("no", "n", "false")
# Quotes and punctuation beyond ASCII, and the marks that raw tokenizers use for a space.
_TRIMMED = string.whitespace + string.punctuation + "\u00a0“”\u2018\u2019«»„…。\uff0c\uff01Ġ▁"
_ROUNDING_SLACK = 1e-4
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
    yes = no = 0.0
    pairs = alternatives.items() if isinstance(alternatives, Mapping) else alternatives
    for token, logprob in pairs:
        if not isinstance(logprob, int | float) or not logprob <= _ROUNDING_SLACK:
            return None
        word = token.strip(_TRIMMED).lower()
        if word in _YES:
            yes += math.exp(logprob)
        elif word in _NO:
            no += math.exp(logprob)
        elif must_lead:
            min_mass = max(min_mass, round(math.exp(logprob), 12))
    # Rounding keeps exp(log(0.7)) on the right side of a threshold of 0.7.
    if yes + no == 0 or round(yes + no, 12) < min_mass:
        return None
    return round(yes / (yes + no), 12)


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
    # The first token of a reply that thinks is a thought, whatever stands among its alternatives.
    if not reply.logprobs or reply.refused or only_thinks(reply):
        return None
    pairs = [(each.token, each.logprob) for each in reply.logprobs[0].top_logprobs]
    return readout(pairs, min_mass, must_lead=True)


def verdict_of(reply: Reply) -> bool | None:
    if reply.stop not in (Stop.END, None) or reply.refused or reply.calls:
        return None
    return verdict(reply.text)
