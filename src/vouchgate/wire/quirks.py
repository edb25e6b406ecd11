"""Fields that the gateway writes into a call, and that some servers or models refuse."""

import re
from collections.abc import Set

from vouchgate.conversation.messages import Json
from vouchgate.errors import BackendError, Fault
from vouchgate.wire.documents import Fields, dump, optional

LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens")

_COMPLAINTS = {
    name: re.compile(wording, re.IGNORECASE)
    for name, wording in {
        "chat_template_kwargs": "chat_template_kwargs|enable_thinking",
        "reasoning_effort": "reasoning.effort|(?:think|reasoning) value|support thinking",
        "reasoning": r"reasoning\.(?:effort|summary)|['`]reasoning['`]|support thinking",
        "thinking": r"adaptive|thinking\.type|support thinking|thinking may not",
        "output_config": "effort",
        "temperature": "temperature",
        "top_p": "top_p",
        "verbosity": "verbosity",
        "prompt_cache_key": "prompt_cache_key",
        "parallel_tool_calls": "parallel_tool_calls",
        "max_tokens": "max_completion_tokens",
        "logprobs": "logprobs",
        "top_logprobs": "logprobs",
    }.items()
}
# A readout, and a client that asks for logprobs, cannot do without them.
ADJUSTABLE = frozenset(_COMPLAINTS) - {"logprobs", "top_logprobs"}
EFFORTS = frozenset({"reasoning_effort", "reasoning", "thinking", "output_config"})
_BY_VALUE = ("reasoning_effort", "reasoning", "thinking")
_LARGEST_LIMIT = re.compile(
    r"supports at most (\d{1,9}) completion tokens|> (\d{1,9}), which is the maximum allowed"
    r"|max_\w{0,12}tokens\b.{0,50}?(?:between [01] and|less than or equal to|\[1,) `?(\d{1,9})"
)
_BAD_SIGNATURE = re.compile(
    r"signature|bound to a different conversation|encrypted.content|`?thinking`? blocks?\b",
    re.IGNORECASE,
)
_UNKNOWN_SHAPE = re.compile(
    r"Cannot determine type of 'item'|unknown input item type|'type' of tool must be"
    r"|System message must be at the beginning|Unexpected message role"
    r"|be (?:either )?'user' or 'assistant'"
)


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


def lesson(fields: Fields, name: str) -> bytes:
    """The key under which a refused field is remembered.

    Some keys include the value: a model that refuses one effort may well take another.
    """
    return dump([name, fields[name] if name in _BY_VALUE else None])[:100]


def largest_limit(error: BackendError) -> int | None:
    found = _LARGEST_LIMIT.search(str(error))
    return int(found[1] or found[2] or found[3]) if found else None


def refuses_signature(error: BackendError) -> bool:
    return error.status == 400 and bool(_BAD_SIGNATURE.search(str(error)))


def refuses_shape(error: BackendError) -> bool:
    """Whether an error refuses the request's kinds of item or its roles.

    A local server knows only some kinds of item, and its template only some roles.
    """
    return bool(_UNKNOWN_SHAPE.search(str(error)))


def without(fields: Fields, refused: Set[str]) -> Fields:
    kept = {name: value for name, value in fields.items() if name not in refused}
    if "max_tokens" in refused:
        kept.setdefault("max_completion_tokens", fields["max_tokens"])
    if "output_config" in refused:
        config = optional({"output_config": dump(fields["output_config"])}, "output_config", Json)
        if config and "format" in config:
            kept["output_config"] = {"format": config["format"]}
    return kept


def limited(fields: Fields, most: int | None) -> Fields:
    if not most:
        return fields
    # Some may still be the client's undecoded bytes.
    given = {name: optional({name: dump(fields.get(name))}, name, int) for name in LIMITS}
    return fields | {name: most for name, limit in given.items() if limit and limit > most}
