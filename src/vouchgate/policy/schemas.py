"""Check a value against a client's JSON Schema."""

from functools import lru_cache
from typing import NoReturn

import jsonschema_rs
import msgspec

from vouchgate.conversation.messages import Json


def breaks(value: object, schema: Json) -> bool:
    """A schema that cannot be read is the client's fault, and proves nothing about the value."""
    validator = _validator(msgspec.json.encode(schema))
    try:
        return validator is not None and not validator.is_valid(value)
    except ValueError:  # nested too deeply
        return True


@lru_cache(maxsize=256)
def _validator(schema: bytes) -> jsonschema_rs.Validator | None:
    try:
        return jsonschema_rs.validator_for(
            msgspec.json.decode(schema), retriever=_never_fetch, validate_formats=False
        )
    except (ValueError, jsonschema_rs.ReferencingError):
        return None


def _never_fetch(uri: str) -> NoReturn:
    raise ValueError("a schema may not refer to another document")
