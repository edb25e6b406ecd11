"""Each real client does a task that escalates, and then one that stays local."""

import pytest

from tests.clients.real import (
    Claude,
    Codex,
    CodexWithOwnModel,
    OpenCode,
    history,
    in_order,
    with_tools,
)
from tests.support.agent import COMPACTED, DIGEST, NOTE
from tests.support.script import score

pytestmark = pytest.mark.clients

FIRST_TASK, SECOND_TASK = "Make add() add.", "Now copy the file."
REJECTED, HANDED_OVER, ACCEPTED = "Trust me, it works.", "I checked: it adds.", "I copied it."
OWN_MODELS = {"aliases": ["claude-*", "gpt-*"], "cloud": {"id": "*"}}


@pytest.mark.parametrize(
    ("kind", "format", "route"),
    [
        (Claude, "anthropic_messages", OWN_MODELS),
        (Claude, "openai_responses", {}),
        (Codex, "anthropic_messages", {}),
        (CodexWithOwnModel, "openai_responses", OWN_MODELS),
        (OpenCode, "anthropic_messages", {}),
    ],
)
async def test_two_turns(serve, backend, exchanges, tmp_path, kind, format, route):
    client = kind(tmp_path)
    port = await serve(client, far={"format": format}, **COMPACTED, **route)
    backend.on(
        typing="agentic",
        attempt=in_order(client.read(), client.shell("seq 2000"), client.edit(), REJECTED),
        serve=in_order(client.shell("echo one"), client.shell("echo two"), HANDED_OVER),
    )
    first = await client.turn(FIRST_TASK, port=port)

    assert "return a + b" in client.file.read_text()
    assert HANDED_OVER in first.stdout
    assert REJECTED not in first.screen
    assert "Served 3 requests by the local model (commonest reason: tool_call, 3)" in first.stderr
    served = with_tools(backend.asked("serve"))
    assert [(call.text.count(NOTE), call.text.count(DIGEST)) for call in served] == [(1, 1)] * 3
    assert REJECTED in served[0].text
    assert [len(call.results()) for call in served] == [0, 1, 2]
    assert len(served[0].raw) < len(with_tools(backend.asked("attempt"))[-1].raw)
    prefix = history(served[0])
    assert [history(call)[: len(prefix)] for call in served[1:]] == [prefix] * 2
    assert served[0].body["model"].startswith(("claude-", "gpt-") if route else "big")

    backend.on(attempt=in_order(client.shell("cp calc.py copy.py"), ACCEPTED), readout=score(0.9))
    second = await client.turn(SECOND_TASK, port=port, resume=True)

    assert (client.project / "copy.py").read_text() == client.file.read_text()
    assert ACCEPTED in second.stdout
    resumed = backend.last("attempt").text
    assert all(text in resumed for text in (FIRST_TASK, HANDED_OVER, SECOND_TASK))
    assert not any(text in resumed for text in (REJECTED, NOTE, DIGEST))
    reasons = [decision.reason for sent, decision in exchanges if sent.request.tools]
    assert reasons == [*["tool_call"] * 3, "unverified", "held", "held", "tool_call", "verified"]
