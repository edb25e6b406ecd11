"""Every reply and event that the gateway writes is valid by the official SDKs' own types."""

import json
from functools import cache

import pytest
from anthropic.types import Message, RawMessageStreamEvent
from msgspec import structs
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from openai.types.responses import Response, ResponseStreamEvent
from pydantic import TypeAdapter

from tests.support.samples import CHAT, MESSAGES, PARTICULAR, RESPONSES
from tests.support.translation import decoded
from vouchgate.conversation.messages import Reasoning, Refusal, Text, ToolCall
from vouchgate.conversation.reply import Reply, Stop, TokenLogprob, Usage, events_of
from vouchgate.wire import FORMATS, sse
from vouchgate.wire.format import Stamp

TYPES = {
    CHAT: (ChatCompletion, ChatCompletionChunk),
    MESSAGES: (Message, RawMessageStreamEvent),
    RESPONSES: (Response, ResponseStreamEvent),
}
STAMP = Stamp("0", "model", 1)
TOKEN = TokenLogprob("Hi", -0.5, (TokenLogprob("Hi", -0.5),))
CALLS = [ToolCall(f"call_{name}", name, "{}") for name in ("bash", "spawn", "tool_search")]
REPLIES = {
    "text": Reply((Reasoning("Hm."), Text("Hi")), Stop.END, Usage(9, 5, 2, 1, 3), (TOKEN,), "END"),
    "calls": Reply((Text("Hi"), *CALLS), Stop.TOOL_CALLS, Usage(9, 5)),
    "refusal": Reply((Refusal("No."),), Stop.REFUSAL, Usage(9, 5)),
    "cut": Reply((Text("Hi"),), Stop.LENGTH),
    "odd": Reply((), Stop.UNKNOWN),
}
adapter = cache(TypeAdapter)


@pytest.mark.parametrize("kind", REPLIES)
def test_replies_and_events_are_valid(client, kind):
    wire, reply = FORMATS[client], REPLIES[kind]
    request = structs.replace(decoded(client, PARTICULAR[client]), stream_usage=True)
    whole, event = map(adapter, TYPES[client])
    whole.validate_json(wire.encode_reply(reply, request, STAMP))
    stream = b"".join(map(wire.stream_encoder(request, STAMP).feed, events_of(reply)))
    documents = [json.loads(frame.data) for frame in sse.frames(stream) if frame.data != b"[DONE]"]
    assert len([event.validate_python(document) for document in documents]) > 0


def test_a_responses_keep_alive_is_valid():
    frames = sse.frames(FORMATS[RESPONSES].client_stream(STAMP).keep_alive())
    events = [adapter(ResponseStreamEvent).validate_json(frame.data) for frame in frames]
    assert [event.response.status for event in events] == ["in_progress"] * 2
