"""The `id` in a reply's body, in any format."""

import re
from contextlib import suppress

from msgspec import Struct

from vouchgate.errors import BackendError
from vouchgate.wire.documents import load_reply
from vouchgate.wire.responses.ids import OUR_ID

_DATA = re.compile(rb"^data:(.*)", re.MULTILINE)
_OURS = re.compile(rf"(?:chatcmpl-|msg_|{OUR_ID})?([0-9a-f]{{20}})")
_LONGEST = 256


class _Named(Struct):
    id: str | None = None


class _Event(_Named):
    message: _Named | None = None
    response: _Named | None = None


def id_in_body(body: bytes) -> str | None:
    """A whole reply's, or one event's."""
    with suppress(BackendError):
        event = load_reply(body, _Event)
        id = (event.response or event.message or event).id
        return id if id and len(id) <= _LONGEST else None
    return None


def id_in_frames(block: bytes) -> str | None:
    for data in _DATA.finditer(block):
        if b'"id"' in data[1] and (id := id_in_body(data[1])):
            return id
    return None


def decision_named(id: str) -> str:
    """A decision's id, from itself in any case, or from a reply that the gateway wrote."""
    found = _OURS.fullmatch(id.lower())
    return found[1] if found else id.lower()
