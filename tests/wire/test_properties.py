"""What holds for every conversation and every reply."""

import json
import re
from itertools import count, pairwise

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from msgspec import structs

from tests.support.agent import NOTE
from tests.support.samples import PATHS, history_of, question
from tests.support.strategies import REPLIES, conversations
from tests.support.translation import accepted, call_of, decoded, handed_off, scripted, sent
from vouchgate.conversation.edits import with_system_prompt
from vouchgate.conversation.reply import assemble
from vouchgate.wire import FORMATS, sse
from vouchgate.wire.format import Stamp
from vouchgate.wire.inbound import Restorer, StreamTranslator
from vouchgate.wire.outbound import encode_for

STAMP = Stamp("0", "model", 0)
every_format = pytest.mark.parametrize("format", PATHS)
quickly = settings(max_examples=30, suppress_health_check=[HealthCheck.too_slow])


def read_stream(wire, stream):
    decoder = wire.stream_decoder()
    return assemble([event for frame in sse.frames(stream) for event in decoder.feed(frame)])


def heard(reply):
    return reply.text, reply.calls and [
        (c.id, c.name, json.loads(c.arguments)) for c in reply.calls
    ]


@every_format
@quickly
@given(say=REPLIES, cuts=st.lists(st.floats(0, 1), max_size=30), crlf=st.booleans())
def test_a_stream_equals_the_whole_reply_wherever_it_is_split(format, say, cuts, crlf):
    source, body = FORMATS[format], question(format)
    whole, stream = scripted(format, say, body)
    stream = stream.replace(b"\n", b"\r\n") if crlf else stream
    edges = [0, *sorted(int(cut * len(stream)) for cut in cuts), len(stream)]
    splitter = sse.Splitter()
    blocks = [splitter.feed(stream[start:end]) for start, end in pairwise(edges)]
    for name, client in FORMATS.items():
        request = structs.replace(decoded(name, question(name)), stream_usage=True)
        if client is source:
            fields = request.origin.fields
            at_once = client.mender(fields).whole(whole)
            pieces = map(client.mender(fields).feed, blocks)
        else:
            events = Restorer(request, source).restore(source.decode_reply(whole))
            at_once = client.encode_reply(assemble(events), request, STAMP)
            translator = StreamTranslator(source, client, request, STAMP)
            pieces = (piece for block in blocks for piece in translator.feed(block))
        expected = assemble(client.decode_reply(at_once))
        streamed = read_stream(client, b"".join(pieces))
        calls = [(id, tool, json.loads(given)) for id, tool, given in say.tool_calls(0)]
        assert heard(streamed) == heard(expected) == (say.text, calls)
        assert (streamed.stop, streamed.usage) == (expected.stop, expected.usage)
        assert list(map(type, streamed.parts)) == list(map(type, expected.parts))


def with_unknown_fields(body, serials):
    """One more field in the request, and in each of its tools, messages, parts and calls."""

    def mark(value):
        if isinstance(value, list):
            return list(map(mark, value))
        if not isinstance(value, dict):
            return value
        inner = {
            key: mark(value[key]) for key in ("content", "output", "tool_calls") if key in value
        }
        return value | inner | {f"novel_{next(serials)}_": [1.5, {"a": None}]}

    history = "input" if "input" in body else "messages"
    return mark(body) | {history: mark(history_of(body)), "tools": mark(body["tools"])}


@every_format
@quickly
@given(data=st.data())
@pytest.mark.slow
def test_a_request_keeps_its_unknown_fields_in_its_own_format(format, data):
    body = with_unknown_fields(data.draw(conversations(format)), count())
    request, wire = decoded(format, body), FORMATS[format]
    assert call_of(format, encode_for(wire, request)).body == body
    edited = handed_off(with_system_prompt(request, "Ours."), compact=False)
    got = call_of(format, encode_for(wire, structs.replace(edited, max_tokens=77)))
    novel = re.compile(r'"novel_\d+_": \[1.5, {"a": null}\]')
    assert set(novel.findall(got.text)) == set(novel.findall(json.dumps(body)))
    assert "Ours." in got.texts()[0]


def squeezed(texts):
    return "".join("".join(texts).split())


@every_format
@quickly
@given(data=st.data())
@pytest.mark.slow
def test_a_valid_conversation_is_valid_and_whole_in_every_format(format, data):
    given_ = accepted(format, body := data.draw(conversations(format)))
    request = decoded(format, body)
    outputs = dict(given_.results())
    steps = [(name, args, squeezed(outputs[id])) for id, name, args in given_.calls()]
    for target in FORMATS:
        for got in (sent(request, target), sent(request, target, attempt=True)):
            shown = dict(got.results())
            assert [(name, args, squeezed(shown[id])) for id, name, args in got.calls()] == steps
            assert got.tool_names() == given_.tool_names()
            assert all(squeezed(text) in squeezed(got.texts()) for text in given_.texts())
        for compact in (False, True):
            rewritten = handed_off(request, compact=compact)
            assert sent(rewritten, target).text.count(NOTE) == (rewritten is not request)
