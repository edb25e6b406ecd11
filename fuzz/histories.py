"""The history cache against a fresh decode."""

from unittest.mock import patch

import msgspec
from msgspec import Raw

from tests.support.translation import handed_off
from vouchgate.conversation.json_text import load
from vouchgate.errors import RequestError
from vouchgate.wire import FORMATS, resent
from vouchgate.wire.documents import dump, read_object
from vouchgate.wire.outbound import encode_for


def outcome(wire, body, recall=resent.AFRESH):
    """The request, and all that could be sent upstream for it. Sending must not spoil the next."""
    try:
        request = wire.decode_request(read_object(body), recall)
    except RequestError as error:
        return str(error)
    sent = []
    for edited in (request, handed_off(request, compact=True)):
        for target in FORMATS.values():
            try:
                sent.append(dump(encode_for(target, edited, attempt=edited is request)))
            except RequestError as error:
                sent.append(str(error))
    return request, sent


def resent_requests(wire, data):
    """`data` is a JSON list of requests. Each means the same after the others as it does alone."""
    try:
        bodies = list(map(bytes, load(data, list[Raw])))
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return
    recall = resent.Recall(resent.Histories())
    # Every history is kept, and meets every other.
    with patch.multiple(resent, SMALLEST_BYTES=2, _sample=lambda array: b""):
        for body in bodies:
            assert outcome(wire, body, recall) == outcome(wire, body)
