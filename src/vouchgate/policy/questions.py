"""Isolated verifier requests: one system prompt and one user message, both ours."""

from msgspec import structs

from vouchgate import prompts
from vouchgate.conversation.messages import Text, say
from vouchgate.conversation.request import Request
from vouchgate.policy.table import Check

_MOST_ALTERNATIVES = 20  # the cap of OpenAI and vLLM
_LABEL_TOKENS = 8
_DELIBERATION_TOKENS = 1024
_CLOUD_TOKENS = 4096  # a reasoning model spends most of them out of sight


def label_request(record: str) -> Request:
    return _ask(prompts.LABELLER, record, prompts.TYPING, _LABEL_TOKENS, temperature=0)


def score_request(record: str, question: str = prompts.READOUT) -> Request:
    # SGLang scales logprobs by the temperature, so 0 would make every score 0 or 1.
    return _ask(prompts.REVIEWER, record, question, 1, temperature=1, top=_MOST_ALTERNATIVES)


def word_request(record: str, question: str) -> Request:
    return _ask(prompts.REVIEWER, record, question, _LABEL_TOKENS, temperature=0)


def verdict_request(check: Check, record: str, window: int | None) -> Request:
    question, tokens, temperature = {
        Check.DELIBERATION: (prompts.DELIBERATION, _DELIBERATION_TOKENS, 0),
        Check.EVIDENCE: (prompts.EVIDENCE, _CLOUD_TOKENS, None),
        Check.ANSWER: (prompts.ANSWER, _CLOUD_TOKENS, None),
    }[check]
    return _ask(
        prompts.REVIEWER, record, question, _within(window, tokens), temperature=temperature
    )


def grade_request(record: str, window: int | None) -> Request:
    return review_request(record, prompts.GRADE, window)


def review_request(record: str, question: str, window: int | None) -> Request:
    return _ask(
        prompts.REVIEWER, record, question, _within(window, _CLOUD_TOKENS), temperature=None
    )


def with_room_to_think(question: Request, window: int | None) -> Request:
    tokens = _within(window, _CLOUD_TOKENS)
    return structs.replace(question, max_tokens=max(tokens, question.max_tokens or 0))


def _within(window: int | None, tokens: int) -> int:
    return min(tokens, max(1, window // 4)) if window else tokens


def _ask(
    system: str,
    record: str,
    question: str,
    tokens: int,
    *,
    temperature: float | None,
    top: int | None = None,
) -> Request:
    return Request(
        messages=(say("user", f"{record}\n\n{question}"),),
        system=(Text(system),),
        max_tokens=tokens,
        temperature=temperature,
        top_logprobs=top,
    )
