"""Fields that the gateway adds to a Chat call, and that some servers refuse."""

import re
from collections.abc import Set

from vouchgate.errors import BackendError, Fault
from vouchgate.wire.documents import Fields

THINKING_OFF: Fields = {
    "chat_template_kwargs": {"enable_thinking": False},  # llama.cpp, vLLM
    "reasoning_effort": "none",  # Ollama, SGLang, OpenAI
}

_COMPLAINTS = {
    "chat_template_kwargs": re.compile("chat_template_kwargs|enable_thinking"),
    "reasoning_effort": re.compile("reasoning.effort|think value|support thinking", re.IGNORECASE),
    "temperature": re.compile("temperature"),
    "max_tokens": re.compile("max_completion_tokens"),
}
ADJUSTABLE = frozenset(_COMPLAINTS)


def with_plain_limit(fields: Fields) -> Fields:
    """Repeat the token limit under the only name that Ollama knows."""
    return {"max_tokens": fields["max_completion_tokens"], **fields}


def lacks_plain_limit(fields: Fields) -> bool:
    return "max_completion_tokens" in fields and "max_tokens" not in fields


def blamed(error: BackendError, sent: Set[str]) -> set[str]:
    """Which of the fields in `sent` does this error complain of?"""
    if error.fault is not Fault.REFUSED:
        return set()
    return {name for name in sent if _COMPLAINTS[name].search(str(error))}


def without(fields: Fields, refused: Set[str]) -> Fields:
    kept = {name: value for name, value in fields.items() if name not in refused}
    if "max_tokens" in refused and "max_tokens" in fields:
        kept.setdefault("max_completion_tokens", fields["max_tokens"])
    return kept
