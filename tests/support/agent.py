"""An agent's side of a conversation, and a clock that moves when it is told to."""

import time

import pytest

from tests.support.histories import BASH, run, user
from tests.support.script import Say

SESSION = {"x-switchyard-session-id": "one"}
NOTED = {"agentic_handoff": True}
COMPACTED = NOTED | {"compact_handoff": True}
NOTE, DIGEST = "[vouchgate handoff]", "[vouchgate digest]"
CLAIM = "All tests pass now."
NEXT_STEP = Say(calls=[("bash", {"command": "ls"})])
REMINDER = user("<system-reminder>\nMind the style guide.\n</system-reminder>")
SUMMARISE = user("CRITICAL: Respond with TEXT ONLY. Sum up the work.")
RESUME = user("This session is being continued from an earlier one. A bug is half fixed.")

with_and_without_ids = pytest.mark.parametrize("ids", [{}, SESSION], ids=["no-ids", "session"])
with_each_rewrite = pytest.mark.parametrize("route", [NOTED, COMPACTED], ids=["note", "digest"])


class Agent:
    """Offers one tool, and scripts the local model for each request."""

    def __init__(self, gateway, backend, headers=()):
        self.gateway = gateway
        self.backend = backend
        self.headers = dict(headers)

    async def ask(self, history, attempt=NEXT_STEP, headers=(), **fields):
        """The gateway's reason. By default the local model takes one more sound step."""
        self.backend.on(attempt=attempt)
        fields = {"tools": [BASH]} | fields
        result = await self.gateway.chat(history, self.headers | dict(headers), **fields)
        assert result.status == 200, result.raw
        return result.reason

    async def escalate(self, history, claim=CLAIM, **options):
        """The local model gives a final answer, and the judge rejects it."""
        assert await self.ask(history, claim, **options) == "unverified"

    @property
    def sent(self):
        """The messages that the capable tier got last."""
        return self.backend.last("serve").body["messages"]

    @property
    def sent_bytes(self):
        return self.backend.last("serve").raw

    @property
    def prefix(self):
        """The bytes of those messages through the note, which must be there once."""
        raw = self.sent_bytes
        assert raw.count(NOTE.encode()) == 1
        return raw[raw.index(b'"messages"') : raw.index(b'"}', raw.index(NOTE.encode()))]


def long_run(steps=6, **options):
    """A run that is worth compacting."""
    return run(*(f"output {n} " + "lorem " * 400 for n in range(steps)), **options)


def text(words, **extras):
    return {"type": "text", "text": words, **extras}


class Clock:
    def __init__(self, monkeypatch):
        self.now = time.time()
        monkeypatch.setattr(time, "time", lambda: self.now)

    def advance(self, seconds):
        self.now += seconds
