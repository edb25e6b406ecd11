"""Translation with no sockets, and still before a strict provider."""

import json

from tests.support.backend import REPLIES, Backend
from tests.support.samples import PATHS
from tests.support.script import PROVIDERS, Call
from vouchgate.conversation.fingerprints import Fingerprints
from vouchgate.conversation.turns import current_turn
from vouchgate.handoff.rewrite import plan, rewritten
from vouchgate.wire import FORMATS
from vouchgate.wire.documents import dump, open_envelope
from vouchgate.wire.outbound import encode_for


def decoded(format, body):
    return FORMATS[format].decode_request(open_envelope(json.dumps(body).encode()).fields)


def call_of(format, body):
    raw = dump({"model": "gw"} | body)
    return Call(0, PATHS[format], {"anthropic-version": "2023-06-01"}, raw, json.loads(raw))


def accepted(format, body):
    """The call that carries `body`. Raises if the provider would refuse it."""
    call = call_of(format, body)
    PROVIDERS[call.path].check(call, Backend())
    return call


def sent(request, format, *, attempt=False):
    return accepted(format, encode_for(FORMATS[format], request, attempt=attempt))


def handed_off(request, *, compact):
    turn, prints = current_turn(request.messages), Fingerprints(request)
    rewrite = plan(turn, prints, "It is done.", compact=compact)
    return rewritten(request, turn, prints, rewrite) if rewrite else request


def scripted(format, say, body):
    """A scripted reply to `body`: whole, and as a stream."""
    call = call_of(format, body | {"stream_options": {"include_usage": True}})
    whole = json.dumps(REPLIES[format].whole(say, call, Backend())).encode()
    return whole, b"".join(REPLIES[format].stream(say, call, Backend()))
