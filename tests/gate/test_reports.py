"""Situations that people have reported with local models, replayed from `tests/reports`.

A file has the models' names, the client's requests, and what each upstream call replied. The
tasks and answers are invented. The servers' error phrases and the protocols' markers are real.
"""

import json
import lzma
import re
from itertools import pairwise
from pathlib import Path

import pytest

from tests.support.agent import NOTE
from tests.support.script import Say, score

FOLDER = Path(__file__).parents[1] / "reports"
LOCAL, UNVERIFIED, LEAKED = "local verified", "capable unverified", "capable malformed_tool_call"
STEP, STUCK, HELD = "local tool_call", "capable stuck", "capable held"


def roles(body):
    return [message["role"] for message in body["messages"]]


def steps(body):
    return [message for message in body["messages"] if message.get("tool_calls")]


def alternates(body):
    return all(pair not in (("user", "user"), ("tool", "user")) for pair in pairwise(roles(body)))


def has_short_ids(body):
    ids = [call["id"] for step in steps(body) for call in step["tool_calls"]]
    return all(re.fullmatch("[a-zA-Z0-9]{9}", id) for id in ids)


def has_reasoning(body):
    return all(isinstance(step.get("reasoning_content"), str) for step in steps(body))


def is_signed(body):
    return all("thought_signature" in json.dumps(step["tool_calls"][0]) for step in steps(body))


# Each exchange's tier and reason; what the server that refused wants; texts that must reach it.
RIGHT = {
    "adjacent-user-messages": ([LOCAL], alternates, ["No plan is open", "a bakery"]),
    "cline-completion-after-failure": ([LOCAL, "capable tool_errors"], None, []),
    "cline-loop": ([STEP, STEP, STEP, STUCK, HELD, HELD], None, []),
    "clipped-source": ([UNVERIFIED, UNVERIFIED], None, []),
    "deepseek-reasoning": ([UNVERIFIED], has_reasoning, []),
    "empty-arguments": (["local tool_call"], None, []),
    "fenced-json-title": ([LOCAL], None, []),
    "gemini-signature": ([UNVERIFIED], is_signed, []),
    "half-window-prompt": ([LOCAL, "capable context_overflow"], None, []),
    "leaked-dsml": ([LOCAL, LEAKED], None, []),
    "leaked-harmony-call": ([LOCAL, LEAKED], None, []),
    "leaked-python-start": ([LOCAL, LEAKED], None, []),
    "leaked-pythonic-list": ([LOCAL, LEAKED], None, []),
    "local-call-ids": ([LOCAL], has_short_ids, []),
    "local-token-cap": ([LOCAL], lambda body: body["max_tokens"] <= 2048, []),
    "note-after-tool-result": ([UNVERIFIED], alternates, [NOTE]),
    "roo-hold": ([LEAKED, HELD], None, []),
    "roo-loop": ([STEP, STEP, STUCK, HELD, HELD], None, []),
    "think-in-branch": ([LOCAL], None, []),
    "think-in-label": (["capable coding"], None, []),
    "think-only": ([UNVERIFIED], None, []),
    "user-after-tool-result": ([LOCAL], alternates, ['"17', "Answer in one line"]),
}


def load(path):
    raw = path.read_bytes()
    return json.loads(lzma.decompress(raw) if path.suffix == ".xz" else raw)


def script(status, reply, accepts):
    if status != 200:
        refusal = Say(status=status, body=json.dumps(reply).encode())
        return lambda call: "An answer." if accepts(call.body) else refusal
    if isinstance(reply, str):
        return Say(body=reply.encode())
    if "yes" in reply:
        return score(reply["yes"])
    calls = [tuple(call["function"].values()) for call in reply.get("tool_calls", ())]
    return Say(reply.get("content", ""), calls, prompt_tokens=reply.get("prompt_tokens"))


@pytest.mark.parametrize("path", sorted(FOLDER.iterdir()), ids=lambda path: path.name)
async def test_a_report_has_its_right_result(start, backend, path):
    report, (outcomes, accepts, texts) = load(path), RIGHT[path.name.partition(".")[0]]
    models = {"local": {"id": report["local_model"]}, "cloud": {"id": report["capable_model"]}}
    gateway = await start(id="gate", **models, **report.get("route", {}))
    for exchange, outcome in zip(report["exchanges"], outcomes, strict=True):
        backend.reset()
        backend.on(readout=score(0.99))  # so that no escalation is owed to a stern judge
        backend.on(trajectory=score(0.01))
        for call in exchange["upstream"]:
            backend.on(**{call["purpose"]: script(call["status"], call["reply"], accepts)})
        result = await gateway.send("POST", exchange["path"], json=exchange["request"])
        assert (result.status, f"{result.tier} {result.reason}") == (200, outcome)
    served = backend.last("attempt" if result.tier == "local" else "serve")
    assert [text for text in texts if text not in served.text] == []
