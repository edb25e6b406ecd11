import json
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from vouchgate.conversation.messages import Reasoning, Text
from vouchgate.conversation.reply import assemble
from vouchgate.errors import BackendError
from vouchgate.wire import CHAT, sse


def streamed(*deltas):
    chunks = [json.dumps({"choices": [{"delta": delta}]}).encode() for delta in deltas]
    decoder = CHAT.stream_decoder()
    frames = sse.frames(b"".join(map(sse.frame, [*chunks, b"[DONE]"])))
    return assemble([event for frame in frames for event in decoder.feed(frame)])


@pytest.mark.parametrize("index", [{"index": 0}, {}])
def test_fault_7_a_new_id_starts_a_new_call(index):
    fragments = [
        {"id": "a", "function": {"name": "one", "arguments": "{"}},
        {"id": "a", "function": {"arguments": "}"}},
        {"id": "b", "function": {"name": "two", "arguments": "["}},
        {"function": {"arguments": "]"}},
    ]
    reply = streamed(*({"tool_calls": [fragment | index]} for fragment in fragments))
    assert [(c.id, c.name, c.arguments) for c in reply.calls] == [
        ("a", "one", "{}"),
        ("b", "two", "[]"),
    ]


def test_a_new_id_without_a_name_goes_on_with_the_call():
    functions = [{"name": "one"}, {"arguments": "{"}, {"arguments": "}"}]
    fragments = [{"index": 0, "id": f"id{n}", "function": one} for n, one in enumerate(functions)]
    reply = streamed(*({"tool_calls": [fragment]} for fragment in fragments))
    assert [(c.id, c.name, c.arguments) for c in reply.calls] == [("id0", "one", "{}")]


def test_groqs_own_field_can_end_a_stream_with_an_error():
    last = sse.frame(b'{"choices": [], "x_groq": {"error": "over_capacity"}}')
    assert CHAT.ends_stream(last)
    with pytest.raises(BackendError, match="over_capacity"):
        CHAT.stream_decoder().feed(*sse.frames(last))


def test_fault_8_one_chunk_ends_reasoning_and_starts_text():
    reply = streamed({"reasoning": "a"}, {"reasoning": "b", "content": "c"}, {"content": "d"})
    assert reply.parts == (Reasoning("ab"), Text("cd"))


@given(st.sampled_from([b"\n", b"\r\n"]), st.lists(st.integers(0, 70), max_size=8))
def test_frames_are_the_same_wherever_the_bytes_are_split(newline, cuts):
    whole = b": hi\n\ndata: a\ndata: b\n\nevent: x\ndata:\xc3\xa9\n\ndata: [DONE]\n\n"
    whole = whole.replace(b"\n", newline)
    edges = [0, *sorted(cuts), len(whole) + 70]
    splitter = sse.Splitter()
    blocks = [splitter.feed(whole[a:b]) for a, b in pairwise(edges)]
    data = [frame.data for block in blocks for frame in sse.frames(block)]
    assert (data, splitter.rest()) == ([b"a\nb", b"\xc3\xa9", b"[DONE]"], b"")
