"""Where each target's search starts."""

import json

from fuzz import http_replies
from fuzz.targets import WIRES
from tests.support.backend import REPLIES, Backend
from tests.support.recordings import FOLDER, conversations
from tests.support.samples import PARTICULAR, PATHS, PORTABLE, agent_run
from tests.support.script import Call, Say
from vouchgate.wire import sse

SAID = [
    Say("yes", top={"yes": 0.9, "no": 0.1}, cached_tokens=3),
    Say("On it.", [("bash", {"command": "ls"}), ("patch", {"input": "x"}, "a:0")], "Hm."),
    Say(calls=[("spawn", {}), ("tool_search", {})], reasoning="Hm.", signed=True),
    Say(refusal="No.", finish="content_filter"),
]
LLAMA_STREAMS = {"chat": "tool-required", "messages": "messages", "responses": "responses"}
TEXTS = {
    "sse": ['\3: hi\n\nevent: a\ndata: {"type":"error"}\r\n\r\ndata: a\ndata:b\n\ndata: [DONE]'],
    "verdicts": ["<think>no</think>\n**Yes.**", " Chat\n", "Yes=-0.1\n'no'=-2.5\ntrue=-inf"],
    "tool-results": [
        'Traceback (most recent call last):\n  File "a.py", line 1, in <module>\nKeyError: 1',
        "FAILED a.py::b - assert 4 == 5\n=== 1 failed, 2 passed in 0.02s ===",
        '{"error": {"code": 404}, "metadata": {"exit_code": 2}}',
        "ok\n<system-reminder>\nCare.\n</system-reminder>",
    ],
}


def seeds(target):
    if target == "http":
        return http_replies.SEEDS
    name, _, kind = target.partition("-")
    if name in WIRES:
        documents = {"request": _requests, "resent": _sessions, "reply": _replies}[kind](name)
        return [json.dumps(document).encode() for document in documents]
    texts = TEXTS[target] + (_recorded_results() if target == "tool-results" else [])
    return [text.encode() for text in texts]


def _requests(name):
    format = WIRES[name].NAME
    return [
        PORTABLE[format],
        PARTICULAR[format],
        agent_run(format, "a:0", "a:0", output="x " * 500),
    ]


def _sessions(name):
    """A history that grows, comes again, and is cut back."""
    key = WIRES[name].HISTORY
    return [
        [body | {key: body[key][:count]} for count in (2, None, None, -1)]
        for body in _requests(name)
    ]


def _replies(name):
    format = WIRES[name].NAME
    replies, body = REPLIES[format], PARTICULAR[format]
    call = Call(0, PATHS[format], {}, json.dumps(body).encode(), body)
    streams = [b"".join(replies.stream(say, call, Backend())) for say in SAID]
    streams.append((FOLDER / "llama.cpp" / f"{LLAMA_STREAMS[name]}-stream.txt").read_bytes())
    streams.append(replies.error_event(0))
    return [
        *(replies.whole(say, call, Backend()) for say in SAID),
        *([json.loads(f.data) for f in sse.frames(s) if f.data != b"[DONE]"] for s in streams),
        replies.error(400, {"message": "prompt is too long"}),
    ]


def _recorded_results():
    calls = (call for calls in conversations().values() for call in calls)
    return sorted({text[:600] for call in calls for _, text in call.results()})
