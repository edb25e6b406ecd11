"""The scripted backend refuses what providers refuse, and their own SDKs can read its replies."""

import json
import math

import aiohttp
import anthropic
import openai
import pytest
from openai.types.responses import ResponseStreamEvent
from pydantic import TypeAdapter

from tests.support import strict_cases as cases
from tests.support.backend import Backend
from tests.support.recordings import conversations
from tests.support.script import PROVIDERS, Call, Say, error
from tests.support.strict_cases import CHAT, MESSAGES, RESPONSES, VALID, user
from tests.support.strict_shapes import RebuffedError, RefusedError

HEADERS = {"x-vouchgate-purpose": "serve", "anthropic-version": "2023-06-01"}
ASK = {"model": "m", "max_tokens": 99, "messages": [user("Hi")]}
FULL = Say(
    "Let me look at both files.",
    calls=[("bash", {"command": "cat one two"}, "c1"), ("bash", {}, "c2")],
    reasoning="There are two files to read.",
    signed=True,
    top={"Let": 0.5, "I": 0.25},
    prompt_tokens=100,
    cached_tokens=75,
)


def request(path, **changes):
    """A valid request, changed. A field set to `...` is left out."""
    body = {key: value for key, value in (VALID[path] | changes).items() if value is not ...}
    return Call(0, path, HEADERS, json.dumps(body).encode(), body)


def check(call, backend=None):
    PROVIDERS[call.endpoint].check(call, backend or Backend())


async def post(backend, call):
    async with (
        aiohttp.ClientSession(headers=call.headers) as session,
        session.post(backend.url + call.path, json=call.body) as response,
    ):
        return response.status, await response.json()


@pytest.fixture
async def claude(backend):
    options = {"api_key": "none", "max_retries": 0, "default_headers": HEADERS}
    async with anthropic.AsyncAnthropic(base_url=backend.url, **options) as client:
        yield client.messages


@pytest.fixture
async def gpt(backend):
    options = {"api_key": "none", "max_retries": 0, "default_headers": HEADERS}
    async with openai.AsyncOpenAI(base_url=f"{backend.url}/v1", **options) as client:
        yield client


async def message_from(claude, stream):
    if not stream:
        return await claude.create(**ASK)
    async with claude.stream(**ASK) as events:
        return await events.get_final_message()


async def response_from(gpt, stream, **fields):
    if not stream:
        return await gpt.responses.create(model="m", input="Hi", **fields)
    async with gpt.responses.stream(model="m", input="Hi", **fields) as events:
        return [event async for event in events][-1].response


def test_every_recorded_request_is_accepted_and_readable():
    recorded = conversations()
    assert sum(map(len, recorded.values())) == 120
    for calls in recorded.values():
        for call in calls:
            check(call)
            assert call.texts()
            assert [made[0] for made in call.calls()] == [id for id, _ in call.results()]
    assert "exec" in recorded["codex-default"][0].tool_names()


@pytest.mark.parametrize(("path", "problem", "changes"), cases.REFUSED)
def test_each_rule_refuses(path, problem, changes):
    with pytest.raises(RefusedError, match=problem) as caught:
        check(request(path, **changes))
    assert not isinstance(caught.value, RebuffedError)


@pytest.mark.parametrize(("path", "changes"), cases.ACCEPTED)
def test_near_misses_are_accepted(path, changes):
    check(request(path, **changes))


@pytest.mark.parametrize(("path", "quirk", "problem", "changes"), cases.REBUFFED)
async def test_a_quirk_rebuffs_only_when_it_is_on(backend, path, quirk, problem, changes):
    assert (await post(backend, request(path, **changes)))[0] == 200
    setattr(backend, quirk, True)
    assert (await post(backend, request(path)))[0] == 200
    status, body = await post(backend, request(path, **changes))
    assert (status, len(backend.rebuffed), backend.refused) == (400, 1, [])
    assert problem in body["error"]["message"]


@pytest.mark.parametrize("path", VALID)
async def test_a_refusal_is_logged_and_has_the_shape_of_its_provider(backend, path):
    call = request(path, stop_sequences=["x"], max_output_tokens=99)
    status, body = await post(backend, call)
    assert (status, body["error"]["type"]) == (400, "invalid_request_error")
    assert (body.get("type") == "error") == (path == MESSAGES) == ("param" not in body["error"])
    assert path in backend.refused.pop()
    backend.extra_fields = {"stop_sequences", "max_output_tokens"}
    assert (await post(backend, call))[0] == 200


def test_anthropic_needs_its_version_header():
    call = request(MESSAGES)
    call.headers = {}
    with pytest.raises(RefusedError, match="anthropic-version"):
        check(call)


@pytest.mark.parametrize("path", VALID)
def test_a_call_reads_the_same_in_every_format(path):
    call = request(path)
    assert call.texts() == ["Be brief.", "List files.", "Looking.", "Thanks."]
    assert call.tool_names() == ["bash"]
    assert call.calls() == [("c1", "bash", {"command": "ls"})]
    assert call.results() == [("c1", "a.py")]


async def test_anthropic_sdk_reads_a_reply(backend, claude, stream):
    backend.on(serve=FULL)
    message = await message_from(claude, stream)
    thinking, text, *uses = message.content
    assert (thinking.thinking, text.text) == (FULL.reasoning, FULL.text)
    assert thinking.signature in backend.signatures
    assert [(use.name, use.input, use.id) for use in uses] == FULL.calls
    usage = message.usage
    assert (usage.input_tokens, usage.cache_read_input_tokens, usage.output_tokens) == (25, 75, 5)
    assert message.stop_reason == "tool_use"


async def test_anthropic_sdk_counts_tokens(backend, claude):
    counted = await claude.count_tokens(model="m", messages=VALID[MESSAGES]["messages"])
    assert counted.input_tokens == len(backend.calls[0].raw) // 4
    with pytest.raises(anthropic.BadRequestError, match="max_tokens: Extra inputs"):
        await claude.count_tokens(model="m", messages=[user("Hi")], extra_body={"max_tokens": 9})
    backend.refused.clear()


async def test_openai_sdk_reads_a_response(backend, gpt, stream):
    backend.on(serve=FULL)
    scored = {"include": ["message.output_text.logprobs"], "top_logprobs": 2}
    response = await response_from(gpt, stream, **scored)
    reasoning, message, *made = response.output
    assert (reasoning.summary[0].text, response.output_text) == (FULL.reasoning, FULL.text)
    assert backend.encrypted == {reasoning.encrypted_content: reasoning.id}
    assert [(c.name, json.loads(c.arguments), c.call_id) for c in made] == FULL.calls
    top = message.content[0].logprobs[0].top_logprobs
    assert {entry.token: math.exp(entry.logprob) for entry in top} == pytest.approx(FULL.top)
    usage = response.usage
    assert (usage.input_tokens, usage.input_tokens_details.cached_tokens) == (100, 75)


async def test_openai_sdk_reads_a_chat_stream(backend, gpt):
    backend.on(serve=FULL)
    async with gpt.chat.completions.stream(**ASK) as events:
        message = (await events.get_final_completion()).choices[0].message
    assert message.content == FULL.text
    assert [made.id for made in message.tool_calls] == ["c1", "c2"]


async def test_response_events_fit_the_sdk_types_and_add_up(backend, gpt):
    calls = [("patch", {"input": "*** Begin Patch ***"}), ("bash", "{}")]
    backend.on(serve=Say(FULL.text, calls, "Hm.", signed=True, refusal="No."))
    tools = [cases.namespace({"type": "custom", "name": "patch"}), cases.FUNCTION]
    stream = await gpt.responses.create(model="m", input="Hi", tools=tools, stream=True)
    events = [event.to_dict() async for event in stream]
    TypeAdapter(list[ResponseStreamEvent]).validate_python(events)
    assert [event["sequence_number"] for event in events] == list(range(len(events)))
    deltas = "".join(event.get("delta", "") for event in events)
    assert deltas == f"Hm.{FULL.text}No.*** Begin Patch ***{{}}"
    revealing = [event["type"] for event in events if "encrypted_content" in json.dumps(event)]
    assert revealing == ["response.output_item.done", "response.completed"]
    made = [(item["type"], item.get("namespace")) for item in events[-1]["response"]["output"][2:]]
    assert made == [("custom_tool_call", "files"), ("function_call", None)]


@pytest.mark.parametrize(
    ("say", "stop_reason", "incomplete"),
    [
        (Say("a"), "end_turn", None),
        (Say("a", finish="length"), "max_tokens", "max_output_tokens"),
        (Say("a", finish="content_filter"), "refusal", "content_filter"),
        (Say(refusal="No."), "refusal", None),
    ],
)
@pytest.mark.slow
async def test_stop_reasons(backend, claude, gpt, stream, say, stop_reason, incomplete):
    backend.on(serve=say)
    assert (await message_from(claude, stream)).stop_reason == stop_reason
    response = await response_from(gpt, stream)
    assert response.status == ("incomplete" if incomplete else "completed")
    assert getattr(response.incomplete_details, "reason", None) == incomplete


async def test_scripted_errors_take_the_shape_of_the_provider(backend, claude, gpt):
    backend.on(serve=[error(529), Say("a", frames=3, then="error")])
    for stream in (False, True):
        with pytest.raises(anthropic.APIStatusError, match="overloaded_error"):
            await message_from(claude, stream)
    with pytest.raises(openai.APIError, match="Overloaded"):
        [chunk async for chunk in await gpt.chat.completions.create(**ASK, stream=True)]


async def test_a_signature_holds_for_its_own_thinking_and_prefix(backend):
    backend.on(serve=Say("Done.", reasoning="Hm.", signed=True))
    _, reply = await post(backend, request(MESSAGES, messages=[user("Hi")]))
    thinking, text = reply["content"]

    def again(first="Hi", block=thinking, **changes):
        said = {"role": "assistant", "content": [block, text]}
        return request(MESSAGES, messages=[user(first), said, user("More.")], **changes)

    with pytest.raises(RefusedError, match="Invalid `signature`"):
        check(again(), Backend())
    with pytest.raises(RefusedError, match="cannot be modified"):
        check(again(block=thinking | {"thinking": "Other."}), backend)
    check(again("Hello"), backend)
    backend.binds_prefix = True
    check(again([cases.marked("Hi")], system=[cases.marked("Be brief.")]), backend)
    for changed in (again("Hello"), again(system="Other."), again(tools=[])):
        with pytest.raises(RebuffedError, match="bound to a different conversation"):
            check(changed, backend)


async def test_an_issued_item_needs_its_reasoning(backend):
    backend.on(serve=Say("Done.", reasoning="Hm.", signed=True))
    reasoning, said = (await post(backend, request(RESPONSES)))[1]["output"]

    def again(*items, **changes):
        return request(RESPONSES, input=[user("Hi"), *items, user("More.")], **changes)

    bare = reasoning | {"encrypted_content": None}
    check(again(reasoning, said), backend)
    check(again(said | {"id": None}), backend)
    check(again(bare, said, store=True), backend)
    for call, asked, problem in (
        (again(said), backend, "without its required 'reasoning' item"),
        (again(bare, said), backend, "not persisted"),
        (again(reasoning, said), Backend(), "could not be verified"),
    ):
        with pytest.raises(RefusedError, match=problem):
            check(call, asked)


def test_formats_are_named_as_in_the_config():
    names = [request(path).format for path in (CHAT, MESSAGES, RESPONSES)]
    assert names == ["openai_chat", "anthropic_messages", "openai_responses"]
