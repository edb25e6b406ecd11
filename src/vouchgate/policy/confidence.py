"""How sure a model was of its answer's tokens."""

import math
from collections.abc import Sequence
from statistics import fmean

from vouchgate.conversation.messages import Reasoning
from vouchgate.conversation.reply import Reply, TokenLogprob
from vouchgate.policy.attempts import answer_text

_ROUNDING_SLACK = 1e-4
_LEAST_SURE_PART = 4  # most tokens only spell out what a few have decided


def confidence(reply: Reply, tokens: Sequence[TokenLogprob]) -> float | None:
    """The geometric mean of the probabilities of the least sure quarter."""
    logprobs = sorted(token.logprob for token in _of_the_answer(reply, tokens))
    # Speculative decoding reports every token as certain.
    if not any(logprobs) or not all(-math.inf < one <= _ROUNDING_SLACK for one in logprobs):
        return None
    least_sure = logprobs[: math.ceil(len(logprobs) / _LEAST_SURE_PART)]
    return round(math.exp(min(0, fmean(least_sure))), 6)


def _of_the_answer(reply: Reply, tokens: Sequence[TokenLogprob]) -> Sequence[TokenLogprob]:
    """Servers list the reasoning's tokens too, and one for the end of the reply."""
    text, spelt = reply.text.strip(), "".join(token.token for token in tokens)
    thought = "".join(part.text for part in reply.parts if isinstance(part, Reasoning)).strip()
    after_thought = spelt.find(thought) + len(thought) if thought in spelt else 0
    start, end = spelt.find(text, after_thought) if text else -1, len(spelt)
    if start >= 0:
        end = start + len(text)
    elif thought:  # a token may be half a character, and a call has marks of its own
        start = max(after_thought, end - len(answer_text(reply)))
    chosen, place = [], 0
    for token in tokens:
        if place < end and place + len(token.token) > start:
            chosen.append(token)
        place += len(token.token)
    return chosen
