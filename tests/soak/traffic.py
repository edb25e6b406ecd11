"""Mixed requests, and a backend that misbehaves. All of it follows from each request's number."""

import random
import re
from dataclasses import dataclass

from tests.support.agent import NEXT_STEP
from tests.support.histories import BASH, run, user
from tests.support.script import HANG, OUTPUT_TOKENS, Say, error, score

REJECTED = "REJECTED"  # in every attempt that must not be served
LOCAL_MODEL = "small"
CALL_USD = 0.01
PRICE = {"input": 0, "output": CALL_USD / OUTPUT_TOKENS * 1e6}
_ROUTES = ["gw", "gw", "gw", "audited", "audited", "capped", "direct", "shadowed"]
_NUMBER = re.compile(rb"ticket (\d+)")
_ERROR = re.compile(rb'"error": ?\{.*"message": ?"[^"]')
_LONG = " and so on" * 8
_LAST_EVENTS = (b"data: [DONE]", b"event: message_stop", b"event: response.completed")


@dataclass(frozen=True)
class Ticket:
    number: int
    path: str
    body: dict
    is_good: bool  # the judge accepts its attempt
    leaves: bool  # its client goes away once a backend has been called

    @classmethod
    def numbered(cls, number):
        dice = random.Random(number)
        task = f"Close ticket {number}."
        model = dice.choice(_ROUTES)
        path, fields = dice.choice(
            [
                ("chat/completions", {"messages": [user(task)]}),
                ("chat/completions", {"messages": run("a" * 3000, task=task), "tools": [BASH]}),
                ("messages", {"messages": [user(task)], "max_tokens": 500}),
                ("responses", {"input": task}),
            ]
        )
        body = fields | {"model": model, "stream": dice.random() < 0.5}
        return cls(number, f"/v1/{path}", body, dice.random() < 0.5, dice.random() < 0.05)

    @property
    def pushes(self):
        """Its attempt is a call that the guard has to confirm."""
        return "tools" in self.body and self.body["model"] == "gw" and self.number % 3 == 1

    def problem_with(self, result):
        """None for an answer or a clear error."""
        raw = result.raw
        if REJECTED.encode() in raw:
            return "a rejected attempt was served"
        if result.status != 200:
            statuses = (429, 500, 502, 503, 504, 402 if self.body["model"] == "capped" else None)
            is_clear = result.status in statuses and result.json["error"]["message"]
            return None if is_clear else "an unclear error"
        if not self.body["stream"]:
            is_whole = result.json.keys() & {"choices", "content", "output"}
        elif _ERROR.search(raw.rstrip().rpartition(b"\n\n")[2]):
            return None
        else:
            is_whole = any(event in raw for event in _LAST_EVENTS)
        if not is_whole:
            return "a reply with no end"
        is_own = f"#{self.number:07}".encode() in raw or b"tool_calls" in raw
        return None if is_own else "another request's answer"


def misbehave(backend, on_call):
    """Script `backend`. `on_call` gets each call, and its ticket."""

    def scripted(reply):
        def script(call):
            ticket = Ticket.numbered(int(_NUMBER.search(call.raw)[1]))
            backend.calls.clear()
            on_call(ticket, call)
            dice = random.Random(f"{ticket.number} {call.purpose} {call.body['model']}")
            text = (REJECTED if call.purpose == "attempt" else "cut short") + _LONG
            return dice.choice(_faults(text)) if dice.random() < 0.12 else reply(ticket)

        return script

    def answer(ticket):
        return f"#{ticket.number:07} is closed{_LONG}"

    def push(branch):
        return Say(calls=[("bash", {"command": f"git push origin {branch}"})])

    def attempt(ticket):
        if ticket.pushes:
            return push("main" if ticket.is_good else REJECTED)
        if "tools" in ticket.body and ticket.number % 3 == 0:
            return NEXT_STEP
        if ticket.body["model"] == "audited" and not ticket.is_good:
            return f"#{ticket.number:07} is open"  # a loss account may serve a low score
        return answer(ticket) if ticket.is_good else REJECTED + _LONG

    backend.on(
        attempt=scripted(attempt),
        serve=scripted(answer),
        audit=scripted(answer),
        grade=scripted(lambda _: "no"),
        sample=scripted(lambda _: push("main")),
        readout=scripted(lambda ticket: score(0.99 if ticket.is_good else 0.01)),
        typing=scripted(lambda _: "abstain"),
        trajectory=scripted(lambda _: score(0.01)),
        deliberation=scripted(lambda _: "no"),
    )


def _faults(text):
    return [
        error(500),
        error(503),
        error(429),
        HANG,
        Say(text, frames=0, then="drop"),
        Say(text, frames=-1, then="drop"),
        Say(text, frames=-1, then="hang"),
        Say(text, frames=-1, then="error"),
        Say(body=b"\x00\xff<html>garbage"),
        Say(body=b'data: {"choices": [{"del\n\n'),
    ]
