"""Hypothesis strategies for conversations that are valid in a format, and for replies."""

import json
from functools import cache

from hypothesis import strategies as st

from tests.support.samples import (
    CHAT,
    MESSAGES,
    PDF,
    PDF_URL,
    PNG,
    PNG_URL,
    RESPONSES,
    SCHEMA,
    tool,
)
from tests.support.script import Say

WORDS = st.text('ab \n"\\é😀\u2028{', max_size=20).map(lambda text: f"x{text}")
BLANK = st.sampled_from(["", " ", "\n"])
ARGUMENTS = st.dictionaries(st.sampled_from("ab"), WORDS | st.integers(), max_size=2)
NAMES = st.sampled_from(["bash", "edit", "n" * 64])
ODD_IDS = {CHAT: "functions.Bash:", MESSAGES: "t" * 70, RESPONSES: "é." * 25}
SCHEMAS = [SCHEMA, {"type": "object"}, {"type": "object", "properties": {"a": {"minimum": 1}}}]
MEDIA = {
    CHAT: [
        {"type": "image_url", "image_url": {"url": PNG_URL}},
        {"type": "file", "file": {"file_data": PDF_URL}},
    ],
    MESSAGES: [
        {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PNG}},
        {
            "type": "document",
            "source": {"type": "base64", "media_type": "application/pdf", "data": PDF},
        },
    ],
    RESPONSES: [
        {"type": "input_image", "image_url": PNG_URL},
        {"type": "input_file", "file_data": PDF_URL},
    ],
}
EFFORTS = st.sampled_from(["none", "minimal", "high"])
_OPENAI = {
    "temperature": st.sampled_from([0, 1, 1.7]),
    "top_p": st.just(0.5),
    "tool_choice": st.sampled_from(["auto", "none", "required"]),
    "parallel_tool_calls": st.booleans(),
    "prompt_cache_key": st.just("a key"),
}
SETTINGS = {
    CHAT: _OPENAI
    | {
        "max_tokens": st.sampled_from([1, 5000]),
        "reasoning_effort": EFFORTS,
        "response_format": st.just({"type": "json_object"}),
    },
    RESPONSES: _OPENAI | {"reasoning": EFFORTS.map(lambda effort: {"effort": effort})},
    MESSAGES: {
        "tool_choice": st.sampled_from([{"type": "auto"}, {"type": "none"}]),
        "thinking": st.sampled_from([{"type": "adaptive"}, {"type": "disabled"}]),
        "system": WORDS,
    },
}

REPLIES = st.builds(
    Say,
    text=st.just("") | WORDS,
    calls=st.lists(st.tuples(NAMES, ARGUMENTS), max_size=3),
    reasoning=st.just("") | WORDS,
    signed=st.booleans(),
    finish=st.sampled_from(["auto", "length", "content_filter"]),
    prompt_tokens=st.just(100),
    cached_tokens=st.integers(0, 100),
)


@cache
def _content(format, *, media=False, blank=False):
    kind = "input_text" if format == RESPONSES else "text"
    texts = WORDS | BLANK if format != MESSAGES else WORDS
    parts = texts.map(lambda text: {"type": kind, "text": text})
    parts |= st.sampled_from(MEDIA[format]) if media else st.nothing()
    return (WORDS | BLANK if blank else texts) | st.lists(parts, min_size=1, max_size=3)


@st.composite
def conversations(draw, format):
    """Tasks, answers and steps with parallel calls, with instructions wherever they may stand."""
    history = [{"role": "user", "content": draw(_content(format, media=True))}]
    for number in range(draw(st.integers(0, 4))):
        history += draw(_instructions(format))
        made = draw(st.lists(st.tuples(st.booleans(), NAMES, ARGUMENTS), max_size=3))
        calls = [
            (f"{ODD_IDS[format] if odd else 'call_'}{number}{position}", name, arguments)
            for position, (odd, name, arguments) in enumerate(made)
        ]
        text = draw(WORDS | st.just("") if calls else WORDS)
        outputs = _content(format, media=format != CHAT, blank=True)
        results = [(id, draw(outputs)) for id, _, _ in draw(st.permutations(calls))]
        history += _STEPS[format](text, calls, results, draw(st.booleans()))
        if not calls or draw(st.integers(0, 4)) == 4:
            history.append({"role": "user", "content": draw(_content(format, media=True))})
    history += draw(_instructions(format))
    if format != MESSAGES:
        history[:0] = draw(_instructions(format))
    tools = [tool(format, name, draw(st.sampled_from(SCHEMAS))) for name in ("bash", "edit")]
    body = {"model": "gw", "input" if format == RESPONSES else "messages": history, "tools": tools}
    body |= {"max_tokens": 5} if format == MESSAGES else {}
    return body | draw(st.fixed_dictionaries({"stream": st.booleans()}, optional=SETTINGS[format]))


@cache
def _instructions(format):
    roles = st.sampled_from(["system"] if format == MESSAGES else ["system", "developer"])
    return st.lists(st.fixed_dictionaries({"role": roles, "content": _content(format)}), max_size=2)


def _chat_step(text, calls, results, thinks):
    message = {"role": "assistant", "content": text} | ({"reasoning": "Hm."} if thinks else {})
    if calls:
        message["tool_calls"] = [
            {
                "id": id,
                "type": "function",
                "function": {"name": name, "arguments": json.dumps(args)},
            }
            for id, name, args in calls
        ]
    return [message, *({"role": "tool", "tool_call_id": id, "content": out} for id, out in results)]


def _messages_step(text, calls, results, thinks):
    said = [{"type": "thinking", "thinking": "Hm.", "signature": "sig1"}] * thinks
    said += [{"type": "text", "text": text}] * bool(text)
    said += [
        {"type": "tool_use", "id": id, "name": name, "input": args} for id, name, args in calls
    ]
    shown = [{"type": "tool_result", "tool_use_id": id, "content": out} for id, out in results]
    reply = {"role": "assistant", "content": said}
    return [reply, {"role": "user", "content": shown}] if shown else [reply]


def _responses_step(text, calls, results, thinks):
    return [
        *[{"type": "reasoning", "summary": [], "encrypted_content": "enc1"}] * thinks,
        *[{"role": "assistant", "content": text}] * bool(text),
        *(
            {"type": "function_call", "call_id": id, "name": name, "arguments": json.dumps(args)}
            for id, name, args in calls
        ),
        *({"type": "function_call_output", "call_id": id, "output": out} for id, out in results),
    ]


_STEPS = {CHAT: _chat_step, MESSAGES: _messages_step, RESPONSES: _responses_step}
