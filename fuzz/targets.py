"""What each parser must do for any bytes. A target that raises has found a fault."""

import json
import math
from contextlib import suppress
from functools import partial

import msgspec
from msgspec import Raw, structs

from fuzz.histories import resent_requests
from fuzz.http_replies import http_reply
from tests.support.samples import PARTICULAR
from vouchgate.conversation.edits import with_system_prompt
from vouchgate.conversation.failures import failed
from vouchgate.conversation.fingerprints import Fingerprints
from vouchgate.conversation.messages import Text, ToolResult
from vouchgate.conversation.reply import assemble
from vouchgate.conversation.size import PromptSize
from vouchgate.conversation.turns import current_turn
from vouchgate.errors import BackendError, RequestError
from vouchgate.handoff.rewrite import plan, rewritten
from vouchgate.policy.branch import parse_label
from vouchgate.policy.readings import readout, score_of, verdict, verdict_of
from vouchgate.wire import CHAT, FORMATS, MESSAGES, RESPONSES, sse
from vouchgate.wire.documents import dump, open_envelope
from vouchgate.wire.faults import read_error
from vouchgate.wire.format import Stamp
from vouchgate.wire.inbound import Restorer, StreamTranslator
from vouchgate.wire.outbound import encode_for, simplified
from vouchgate.wire.usage import counts_after, counts_in

STAMP = Stamp("0", "model", 0)
ASKED = {
    wire: wire.decode_request(open_envelope(dump(PARTICULAR[name])).fields)
    for name, wire in FORMATS.items()
}


def request(wire, data):
    """A request is refused with a message, or it can be edited and sent on in each format."""
    try:
        decoded = wire.decode_request(open_envelope(data).fields)
    except RequestError as error:
        json.loads(wire.encode_error(error))
        return
    assert PromptSize(decoded).typical > 0
    turn, prints = current_turn(decoded.messages), Fingerprints(decoded)
    edited = structs.replace(with_system_prompt(decoded, "Ours."), max_tokens=20)
    if rewrite := plan(turn, prints, "Done.", compact=len(data) % 2 == 0):
        edited = rewritten(edited, turn, prints, rewrite)
    with suppress(RequestError):
        dump(encode_for(wire, decoded, attempt=True))
        dump(encode_for(wire, simplified(decoded), attempt=True))
    for target in FORMATS.values():
        with suppress(RequestError):
            dump(target.with_effort(encode_for(target, edited), "none"))


def reply(wire, data):
    """`data` is a whole reply, or a JSON list of a stream's events. Only BackendError may come."""
    try:
        events = msgspec.json.decode(data, type=list[Raw])
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        _whole_reply(wire, data)
    else:
        _streamed_reply(wire, [sse.frame(bytes(event)) for event in events])


def _whole_reply(wire, body):
    wire.signatures_in(body)
    wire.read_usage(counts_in(body))
    wire.mender(ASKED[wire].origin.fields).whole(body)
    for client, asked in ASKED.items():
        json.loads(client.encode_error(read_error(body, 400)))
        with suppress(BackendError):
            decoded = assemble(Restorer(asked, wire).restore(wire.decode_reply(body)))
            score = score_of(decoded, 0)
            assert score is None or 0 <= score <= 1
            verdict_of(decoded)
            json.loads(client.encode_reply(decoded, asked, STAMP))


def _streamed_reply(wire, frames):
    frames += [sse.frame(b"[DONE]")] * (wire is CHAT)
    block = b"".join(frames)
    wire.ends_stream(block)
    wire.read_usage(counts_after(block, None))
    mender, relay = wire.mender(ASKED[wire].origin.fields), wire.client_stream(STAMP)
    for position, frame in enumerate(frames):
        relay.relay(mender.feed(frame))
        if position == len(block) % len(frames):
            relay.keep_alive()
    for client, asked in ASKED.items():
        sent = b""
        try:
            for piece in StreamTranslator(wire, client, asked, STAMP).feed(block):
                sent += piece
        except BackendError as error:
            assert client.ends_stream(client.client_stream(STAMP).fail(error))
        # What the gateway wrote, it can read.
        decoder = client.stream_decoder()
        assemble([event for frame in sse.frames(sent) for event in decoder.feed(frame)])


def server_sent_events(data):
    """The frames are the same however the bytes arrive."""
    size, stream = (data[0] % 16 + 1, data[1:]) if data else (1, b"")
    pieces = [stream[start : start + size] for start in range(0, len(stream), size)]
    found = _data_of([stream])
    assert _data_of(pieces) == found
    for each in found:
        assert len(sse.frames(sse.frame(each))) == 1
    for wire in FORMATS.values():
        wire.ends_stream(stream)


def _data_of(chunks):
    splitter = sse.Splitter()
    blocks = [*map(splitter.feed, chunks), splitter.rest()]
    return [frame.data for block in blocks for frame in sse.frames(block)]


def verdicts(data):
    """Nothing approves but a yes, and a score is a fraction."""
    text = data.decode(errors="replace")
    if verdict(text):
        assert "yes" in text.lower()
    if label := parse_label(text):
        assert text.strip().casefold() == label.value
    alternatives = []
    for line in text.splitlines():
        token, _, number = line.partition("=")
        with suppress(ValueError):
            alternatives.append((token, float(number)))
    score = readout(alternatives)
    assert score is None or (math.isfinite(score) and 0 <= score <= 1)
    if score:
        assert any(word in token.lower() for token, _ in alternatives for word in ("y", "true"))


def tool_results(data):
    """Any text is judged, and a client's own flag outranks it."""
    content = tuple(map(Text, data.decode(errors="replace").split("\0")))
    assert isinstance(failed(ToolResult("id", content)), bool)
    assert not failed(ToolResult("id", content, is_error=False))


WIRES = {"chat": CHAT, "messages": MESSAGES, "responses": RESPONSES}
TARGETS = {
    **{f"{name}-request": partial(request, wire) for name, wire in WIRES.items()},
    **{f"{name}-reply": partial(reply, wire) for name, wire in WIRES.items()},
    **{f"{name}-resent": partial(resent_requests, wire) for name, wire in WIRES.items()},
    "http": http_reply,
    "sse": server_sent_events,
    "verdicts": verdicts,
    "tool-results": tool_results,
}
