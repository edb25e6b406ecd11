"""What a refusal says of a call's token limit, its signatures or its shape."""

import re

from vouchgate.errors import BackendError
from vouchgate.wire.documents import Fields, read, salvage

LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens")

_LARGEST_LIMIT = re.compile(
    r"supports at most (\d{1,9}) completion tokens|> (\d{1,9}), which is the maximum allowed"
    r"|maximum output tokens \((\d{1,9})"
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


def largest_limit(error: BackendError) -> int | None:
    found = _LARGEST_LIMIT.search(str(error))
    return int("".join(found.groups(""))) if found else None


def refuses_signature(error: BackendError) -> bool:
    return error.status == 400 and bool(_BAD_SIGNATURE.search(str(error)))


def refuses_shape(error: BackendError) -> bool:
    """Whether an error refuses the request's kinds of item or its roles.

    A local server knows only some kinds of item, and its template only some roles.
    """
    return bool(_UNKNOWN_SHAPE.search(str(error)))


def limited(fields: Fields, most: int | None) -> Fields:
    if not most:
        return fields
    return fields | {
        name: most for name in LIMITS if (salvage(read(fields, name), int) or 0) > most
    }
