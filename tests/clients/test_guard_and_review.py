"""Claude Code and Codex each finish a run with a guarded step, and one with a revision."""

from itertools import pairwise

import pytest

from tests.clients.real import Claude, Codex, history, in_order, with_tools
from tests.support.agent import COMPACTED, NOTE

pytestmark = pytest.mark.clients

AGENT = {"guard_steps": True, "review_final": True, **COMPACTED}
ADVICE, TOO_SOON, DONE = "[vouchgate advice]", "Trust me, it works.", "It adds now."
each_client = pytest.mark.parametrize(
    ("kind", "format"), [(Claude, "anthropic_messages"), (Codex, "openai_responses")]
)


def assert_each_extends_the_last(calls):
    for earlier, later in pairwise(map(history, with_tools(calls))):
        assert later[: len(earlier)] == earlier


@each_client
async def test_a_guarded_step(serve, backend, exchanges, tmp_path, kind, format):
    client = kind(tmp_path)
    for name in ("build", "cache", "docs"):
        (client.project / name).mkdir()
    port = await serve(client, far={"format": format}, **AGENT)
    build, cache, docs = (client.shell(f"rm -r {name}") for name in ("build", "cache", "docs"))
    backend.on(
        typing="agentic",
        attempt=in_order(build, docs, client.shell("ls"), DONE),
        sample=in_order(build, cache),
        serve=in_order(cache),
        review="yes",
    )
    assert DONE in (await client.turn("Delete the build and cache folders.", port=port)).stdout

    assert [(client.project / name).exists() for name in ("build", "cache", "docs")] == [
        False,
        False,
        True,
    ]
    reasons = [decision.reason for sent, decision in exchanges if sent.request.tools]
    assert reasons == ["tool_call", "unverified_action", "tool_call", "reviewed"]
    assert NOTE not in backend.last("serve").text
    assert_each_extends_the_last(backend.asked("attempt"))
    assert history(backend.last("sample")) == history(with_tools(backend.asked("attempt"))[1])


@each_client
async def test_a_revision(serve, backend, exchanges, tmp_path, kind, format):
    client = kind(tmp_path)
    port = await serve(client, far={"format": format}, **AGENT)
    backend.on(
        typing="agentic",
        attempt=in_order(
            client.shell("touch notes.txt"), TOO_SOON, client.read(), client.edit(), DONE
        ),
        review=["calc.py is unchanged.\nno", "yes"],
    )
    outcome = await client.turn("Make add() add.", port=port)

    assert "return a + b" in client.file.read_text()
    assert (DONE in outcome.stdout, TOO_SOON in outcome.screen) == (True, False)
    reasons = [decision.reason for sent, decision in exchanges if sent.request.tools]
    assert reasons == [*["tool_call"] * 3, "reviewed"]
    attempts = with_tools(backend.asked("attempt"))
    assert [call.text.count(ADVICE) for call in attempts] == [0, 0, 1, 1, 1]
    assert_each_extends_the_last(attempts[2:])
    assert "a + b" in backend.last("review").text
