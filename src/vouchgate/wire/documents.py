"""JSON documents whose fields stay the client's own bytes until something needs them."""

import codecs
import gc
import re
from contextlib import suppress
from typing import Any, TypeVar

import msgspec
from msgspec import Raw, Struct

from vouchgate.conversation.json_text import load
from vouchgate.conversation.json_values import MOST_VALUES, has_too_many_values
from vouchgate.errors import BackendError, Fault, RequestError
from vouchgate.wire.faults import error_inside

T = TypeVar("T")

# A value is `msgspec.Raw` while it is untouched.
Fields = dict[str, Any]

_UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
MOST_NESTING = 128

dump = msgspec.json.encode


class Envelope(Struct, frozen=True):
    """A request that has been read only as far as routing needs."""

    fields: Fields
    model: str
    stream: bool


class AnyObject(Struct):
    """Decoding to this checks an object, and keeps nothing of it."""


class Decoded(Struct, frozen=True):
    """A field that `optional` has read once, and need not read again."""

    value: object


def read_object(body: bytes) -> Fields:
    if has_too_many_values(body):
        raise too_many_values()
    try:
        return load(body.removeprefix(codecs.BOM_UTF8), dict[str, Raw])
    except RecursionError:
        raise too_deep() from None
    except _UNREADABLE as error:
        raise RequestError(f"The request body must be a JSON object: {error}.") from None


def open_envelope(body: bytes) -> Envelope:
    fields = read_object(body)
    return Envelope(fields, required(fields, "model", str), bool(optional(fields, "stream", bool)))


def required(fields: Fields, name: str, shape: type[T]) -> T:
    value = optional(fields, name, shape)
    if value is None:
        raise RequestError(f"The request has no `{name}`.")
    return value


def optional(fields: Fields, name: str, shape: type[T]) -> T | None:
    raw = fields.get(name)
    if raw is None:
        return None
    if type(raw) is Decoded:
        return shaped(raw.value, shape, name)
    try:
        value = msgspec.json.decode(raw)
    except RecursionError:
        raise too_deep(f"`{name}`") from None
    except _UNREADABLE as error:
        raise RequestError(f"Invalid `{name}`: {error}.") from None
    if len(raw) > MOST_NESTING and _is_too_deep(value):
        raise too_deep(f"`{name}`")
    return None if value is None else shaped(value, shape, name)


def read(fields: Fields, name: str) -> object:
    """A copy of a field's value, whether or not it is still the client's undecoded bytes."""
    return optional({name: dump(fields[name])}, name, object) if name in fields else None


def _is_too_deep(value: object) -> bool:
    level, depth = [value], 0
    while level and depth < MOST_NESTING:
        level, depth = gc.get_referents(*level), depth + 1  # the items of its lists and dicts
    return bool(level)


def too_deep(what: str = "The request") -> RequestError:
    return RequestError(f"{what} is nested more than {MOST_NESTING} levels deep.")


def too_many_values(where: str = "the request") -> RequestError:
    message = f"There are over {MOST_VALUES:,} JSON values in {where}, which is the limit."
    return RequestError(message, status=413)


def shaped(value: object, shape: type[T], where: str) -> T:
    """Check one piece of a request, naming its place if it is wrong."""
    try:
        return msgspec.convert(value, shape)
    except msgspec.ValidationError as error:
        problem, _, path = str(error).partition(" - at `$")
        raise RequestError(f"Invalid `{where}{path.rstrip('`')}`: {problem}.") from None
    except RecursionError:
        raise too_deep() from None


def load_reply(data: bytes, shape: type[T]) -> T:
    try:
        return load(data, shape)
    except _UNREADABLE as error:
        raise BackendError(Fault.MALFORMED, f"The reply is unreadable: {error}.") from None


def check_reply(data: bytes) -> None:
    """Check a reply that is relayed unread, so that a web page or an error is no success."""
    load_reply(data, AnyObject)
    if error := error_inside(data):
        raise error


def salvage(value: object, shape: type[T]) -> T | None:
    """Read an optional piece of a reply, and treat a malformed one as absent."""
    try:
        return None if value is None else msgspec.convert(value, shape)
    except msgspec.ValidationError:
        return None


def without_none(fields: Fields) -> Fields:
    return {name: value for name, value in fields.items() if value is not None}


def cannot_translate(what: str, format: str) -> RequestError:
    return RequestError(
        f"{what} cannot be carried over to the {format} format of this route's model. "
        "Remove it, or use a route whose model speaks your client's format.",
        code="untranslatable",
    )


def strings_found(pattern: re.Pattern[bytes], data: bytes) -> list[str]:
    """The JSON strings that `pattern` finds in `data`."""
    strings = []
    for found in pattern.findall(data):
        with suppress(*_UNREADABLE):
            strings.append(load(found, str))
    return strings
