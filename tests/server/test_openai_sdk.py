import openai
import pytest

from tests.support.histories import BASH, user
from tests.support.script import Say, error, score


@pytest.fixture
async def sdk(gateway):
    async with openai.AsyncOpenAI(base_url=f"{gateway.url}/v1", api_key="x", max_retries=0) as sdk:
        yield sdk


async def complete(sdk, stream, **request):
    if not stream:
        return (await sdk.chat.completions.create(model="gw", **request)).choices[0].message
    async with sdk.chat.completions.stream(model="gw", **request) as events:
        return (await events.get_final_completion()).choices[0].message


@pytest.mark.parametrize(("readout", "answer"), [(0.9, "Two files."), (0.1, "capable answer")])
async def test_a_tool_loop(sdk, backend, stream, readout, answer):
    calls = [("bash", {"command": "ls"}), ("bash", {"command": "pwd"})]
    backend.on(attempt=[Say(calls=calls), "Two files."], readout=score(readout))
    messages = [user("Count the files.")]
    message = await complete(sdk, stream, messages=messages, tools=[BASH])
    arguments = [call.function.arguments for call in message.tool_calls]
    assert arguments == ['{"command": "ls"}', '{"command": "pwd"}']
    messages.append(message)
    messages += [{"role": "tool", "tool_call_id": c.id, "content": "a"} for c in message.tool_calls]
    assert (await complete(sdk, stream, messages=messages, tools=[BASH])).content == answer


async def test_errors_and_models(sdk, backend):
    assert [model.id async for model in sdk.models.list()] == [
        "gw",
        "direct",
        "gw:local",
        "gw:capable",
    ]
    backend.on(serve=[error(429, "Slow down."), Say("Half a reply", frames=2)])
    with pytest.raises(openai.RateLimitError, match="Slow down"):
        await complete(sdk, False, messages=[user("Hi")])
    with pytest.raises(openai.APIError, match="ended before its last event"):
        await complete(sdk, True, messages=[user("Hi")])
