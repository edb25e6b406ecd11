"""The official SDKs behind one interface. Streams go through their stream helpers."""

import json
from dataclasses import dataclass

import anthropic
import openai

from tests.support.samples import CHAT, MESSAGES, RESPONSES, history_of

API_ERRORS = (openai.APIError, anthropic.APIError)


@dataclass
class Heard:
    """A reply as an SDK read it. `stop` is spelt as in Chat."""

    text: str
    calls: list  # (id, name, arguments)
    stop: str
    tokens: tuple | None  # the whole prompt, its cached part, and the output
    thoughts: list  # thinking blocks or reasoning items
    logprobs: list
    entries: list  # what a client adds to its history


class ChatSdk:
    def __init__(self, url, key="dummy"):
        self.client = _client(openai, openai.AsyncOpenAI, f"{url}/v1", key)

    async def ask(self, body, stream=False):
        completions = self.client.chat.completions
        if stream:
            async with completions.stream(**body, stream_options={"include_usage": True}) as events:
                try:
                    reply = await events.get_final_completion()
                except (openai.LengthFinishReasonError, openai.ContentFilterFinishReasonError):
                    reply = events.current_completion_snapshot
        else:
            reply = await completions.create(**body)
        choice, usage = reply.choices[0], reply.usage
        message = choice.message
        calls = [call.function for call in message.tool_calls or ()]
        return Heard(
            (message.content or "") + (message.refusal or ""),
            [
                (call.id, function.name, json.loads(function.arguments))
                for call, function in zip(message.tool_calls or (), calls, strict=True)
            ],
            "content_filter" if message.refusal else choice.finish_reason,
            usage
            and (
                usage.prompt_tokens,
                usage.prompt_tokens_details.cached_tokens,
                usage.completion_tokens,
            ),
            [],
            (choice.logprobs and choice.logprobs.content) or [],
            [message],
        )

    def answer(self, body, heard, output):
        results = [
            {"role": "tool", "tool_call_id": id, "content": output} for id, *_ in heard.calls
        ]
        history_of(body).extend([*heard.entries, *results])


class MessagesSdk:
    STOPS = (
        ("end_turn", "stop"),
        ("tool_use", "tool_calls"),
        ("max_tokens", "length"),
        ("refusal", "content_filter"),
    )

    def __init__(self, url, key="dummy"):
        self.client = _client(anthropic, anthropic.AsyncAnthropic, url, key)

    async def ask(self, body, stream=False):
        if stream:
            async with self.client.messages.stream(**body) as events:
                reply = await events.get_final_message()
        else:
            reply = await self.client.messages.create(**body)
        blocks, usage = reply.content, reply.usage
        cached = usage.cache_read_input_tokens or 0
        return Heard(
            "".join(block.text for block in blocks if block.type == "text"),
            [(block.id, block.name, block.input) for block in blocks if block.type == "tool_use"],
            dict(self.STOPS)[reply.stop_reason],
            (usage.input_tokens + cached, cached, usage.output_tokens),
            [block for block in blocks if block.type == "thinking"],
            [],
            [{"role": "assistant", "content": blocks}],
        )

    def answer(self, body, heard, output):
        results = [
            {"type": "tool_result", "tool_use_id": id, "content": output} for id, *_ in heard.calls
        ]
        history_of(body).extend(heard.entries)
        history_of(body).extend([{"role": "user", "content": results}] if results else [])


class ResponsesSdk:
    def __init__(self, url, key="dummy"):
        self.client = _client(openai, openai.AsyncOpenAI, f"{url}/v1", key)

    async def ask(self, body, stream=False):
        if stream:
            async with self.client.responses.stream(**body) as events:
                seen = [event async for event in events]
            numbers = [event.sequence_number for event in seen]
            assert numbers == list(range(len(seen))) or not any(numbers)  # llama.cpp has none
            reply = seen[-1].response
            for kind in ("added", "done"):  # Codex reads these, and not the final response
                told = [event.item for event in seen if event.type.endswith(f"item.{kind}")]
                assert [item.type for item in told] == [item.type for item in reply.output]
        else:
            reply = await self.client.responses.create(**body)
        items, usage = reply.output, reply.usage
        parts = [part for item in items if item.type == "message" for part in item.content]
        calls = [item for item in items if item.type == "function_call"]
        stop = "tool_calls" if calls else "stop"
        if any(part.type == "refusal" for part in parts):
            stop = "content_filter"
        elif reply.status != "completed":
            stop = reply.incomplete_details.reason.replace("max_output_tokens", "length")
        return Heard(
            "".join(part.refusal if part.type == "refusal" else part.text for part in parts),
            [(call.call_id, call.name, json.loads(call.arguments)) for call in calls],
            stop,
            usage
            and (usage.input_tokens, usage.input_tokens_details.cached_tokens, usage.output_tokens),
            [item for item in items if item.type == "reasoning"],
            [token for part in parts for token in getattr(part, "logprobs", None) or ()],
            items,
        )

    def answer(self, body, heard, output):
        results = [
            {"type": "function_call_output", "call_id": id, "output": output}
            for id, *_ in heard.calls
        ]
        history_of(body).extend([*heard.entries, *results])


def _client(package, kind, url, key):
    # Loading certificates for plain HTTP would take longer than the test.
    http = package.DefaultAsyncHttpxClient(verify=False, trust_env=False)
    return kind(base_url=url, api_key=key, max_retries=0, http_client=http)


SDKS = {CHAT: ChatSdk, MESSAGES: MessagesSdk, RESPONSES: ResponsesSdk}
