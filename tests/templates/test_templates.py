"""Every recorded request renders through real chat templates, with nothing lost."""

import json
import os
import re
from datetime import date
from functools import cache
from pathlib import Path

import pytest
from jinja2 import TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment

from tests.support.agent import DIGEST, NOTE
from tests.support.recordings import conversations, padded
from tests.support.translation import decoded, handed_off
from vouchgate.wire import CHAT
from vouchgate.wire.documents import dump
from vouchgate.wire.faults import read_error
from vouchgate.wire.outbound import encode_for
from vouchgate.wire.profiles import adapted, called_for_by, needs_of

pytestmark = pytest.mark.templates

# The file, and a name that such a model is served under.
MODELS = {
    "mistralai-Mistral-Nemo-Instruct-2407": "mistral-nemo",
    "Mistral-Small-3.2-24B-Instruct-2506": "mistral-small3.2",
    "mistralai-Ministral-3-14B-Reasoning-2512": "ministral-3:14b",
    "unsloth-mistral-Devstral-Small-2507": "devstral",
    "google-gemma-2-2b-it": "gemma2:2b",
    "google-gemma-4-31B-it": "gemma4:31b",
    "Qwen-Qwen2.5-7B-Instruct": "qwen2.5",
    "Qwen-Qwen3-0.6B": "qwen3",
    "Qwen3-Coder": "qwen3-coder",
    "Qwen3.5-4B": "qwen3.5",
    "meta-llama-Llama-3.1-8B-Instruct": "llama3.1",
    "meta-llama-Llama-3.2-3B-Instruct": "meta-llama/Llama-3.2-3B-Instruct",
    "meta-llama-Llama-3.3-70B-Instruct": "llama3.3",
    "openai-gpt-oss-120b": "gpt-oss:120b",
}
WITHOUT_TOOLS = {"google-gemma-2-2b-it"}
SETTINGS = {"add_generation_prompt": True, "bos_token": "<s>", "eos_token": "</s>"}


def refuse(words):
    raise TemplateError(words)


@cache
def template(name):
    """With the settings and helpers that transformers gives a template."""
    jinja = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    jinja.filters["tojson"] = lambda value, **how: json.dumps(
        value, **{"ensure_ascii": False} | how
    )
    jinja.globals |= {"raise_exception": refuse, "strftime_now": date(2026, 1, 1).strftime}
    return jinja.from_string(Path(os.environ["TEST_TEMPLATES"], f"{name}.jinja").read_text("utf-8"))


def text_of(message):
    content = message.get("content") or ""
    return content if isinstance(content, str) else "\n".join(p.get("text", "") for p in content)


def as_served(message):
    """A server hands the template one text for each message, and each call's parsed arguments."""
    for call in message.get("tool_calls", ()):
        call["function"]["arguments"] = json.loads(call["function"]["arguments"])
    return message | {"content": text_of(message)}


def render(name, fields):
    """As the gateway does: with the model's profile, and then with what each refusal calls for."""
    needs = needs_of("localhost", MODELS[name], None)
    while True:
        body = json.loads(dump(adapted(fields, needs)))
        tools = {"tools": body["tools"]} if body.get("tools") else {}
        try:
            messages = list(map(as_served, body["messages"]))
            return template(name).render(messages=messages, **tools, **SETTINGS)
        except (TemplateError, json.JSONDecodeError) as error:
            refusal = read_error(dump({"error": {"message": str(error)}}), 400)
            if not (more := called_for_by(refusal) - needs):
                raise
            needs |= more


@cache
def encoded(stage):
    """Each recorded request as Chat fields, by its place in the recordings."""
    found = {}
    for name, calls in conversations().items():
        for call in calls:
            if call.endpoint.endswith("count_tokens"):
                continue
            request = decoded(call.format, padded(call.body) if stage == "digest" else call.body)
            if stage != "attempt":
                request = handed_off(request, compact=stage == "digest")
            found[f"{name} {call.serial}"] = encode_for(CHAT, request, attempt=stage == "attempt")
    return found


def letters(text):
    """What is left of a text however a template trims it or escapes it as JSON."""
    return re.sub(r"\\+(?:u[0-9a-f]{4}|[nrt])|[^A-Za-z0-9]", "", text)


def lost(fields, prompt):
    """Templates may drop what the assistant says beside a call."""
    messages = json.loads(dump(fields))["messages"]
    texts, shown = [text_of(m) for m in messages if not m.get("tool_calls")], letters(prompt)
    return [text[:60] for text in texts if letters(text) not in shown]


@pytest.mark.parametrize("stage", ["attempt", "note", "digest"])
@pytest.mark.parametrize("name", MODELS)
def test_every_recorded_request_renders_whole(name, stage):
    faults = {}
    for place, fields in encoded(stage).items():
        if name in WITHOUT_TOOLS and b'"tool_call_id"' in dump(fields):
            continue
        try:
            if missing := lost(fields, render(name, fields)):
                faults[place] = f"lost {missing}"
        except (TemplateError, TypeError, ValueError) as error:
            faults[place] = repr(error)
    assert faults == {}


@pytest.mark.parametrize(("stage", "mark"), [("note", NOTE), ("digest", DIGEST)])
def test_the_rewrites_are_among_them(stage, mark):
    rewritten = [place for place, fields in encoded(stage).items() if mark.encode() in dump(fields)]
    assert {place.split()[0] for place in rewritten} == conversations().keys()
