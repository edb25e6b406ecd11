"""OpenAI's calls that hold no conversation, and so are passed on unread."""

from enum import StrEnum

import msgspec

from vouchgate.conversation.json_text import load
from vouchgate.wire.documents import Fields, dump


class PlainCall(StrEnum):
    """The values are their paths."""

    EMBEDDINGS = "/embeddings"
    COMPLETIONS = "/completions"


def with_model(fields: Fields, model: str) -> bytes:
    return dump({**fields, "model": model})


def has_text_prompt(fields: Fields) -> bool:
    """Token ids, or vLLM's vectors, can spell anything."""
    try:
        load(bytes(fields.get("prompt", b'""')), str | list[str])  # type: ignore[arg-type]
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return False
    return "prompt_embeds" not in fields
