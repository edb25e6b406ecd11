"""Check a value against a client's JSON Schema."""

from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

import jsonschema_rs
import msgspec

from vouchgate.conversation.memo import memoized
from vouchgate.conversation.messages import Json

# Tools seldom name their draft, and the newest has no list under `items`, nor a true or false
# under `exclusiveMinimum`.
_READERS: tuple[Callable[..., jsonschema_rs.Validator], ...] = (
    jsonschema_rs.validator_for,
    jsonschema_rs.Draft7Validator,
    jsonschema_rs.Draft4Validator,
)


def breaks(value: object, schema: Json) -> bool:
    """A schema that cannot be read is the client's fault, and proves nothing about the value."""
    encoded = msgspec.json.encode(schema)
    # Compiled, a pattern of twenty bytes can take a megabyte.
    has_patterns = b'"pattern":"' in encoded or b'"patternProperties":' in encoded
    validator = _validator(encoded) if has_patterns else _kept_validator(encoded)
    try:
        return validator is not None and not validator.is_valid(value)
    except ValueError:  # nested too deeply
        return True


def _validator(schema: bytes) -> jsonschema_rs.Validator | None:
    document = msgspec.json.decode(schema)
    for reader in _READERS:
        with suppress(ValueError, jsonschema_rs.ReferencingError):
            return reader(document, retriever=_never_fetch, validate_formats=False)
    return None


_kept_validator = memoized(2**18)(_validator)


def _never_fetch(uri: str) -> NoReturn:
    raise ValueError("a schema may not refer to another document")
