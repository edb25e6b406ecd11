"""The note and the digest at a provider that caches prompts and signs its reasoning."""

import pytest

from tests.support.agent import COMPACTED, NOTE, with_each_rewrite
from tests.support.samples import CHAT, MESSAGES, RESPONSES, agent_run, history_of, question, step
from tests.support.script import Say, error
from tests.support.strict_anthropic import prefix
from tests.support.translation import decoded, handed_off, sent

IDS = [f"call_s{number}" for number in range(6)]
LONG = "lorem " * 400
THINKING_STEP = Say(calls=[("bash", {"command": "ls"})], reasoning="Hm.", signed=True)
signing_formats = pytest.mark.parametrize("format", [MESSAGES, RESPONSES])


def blocks_of(body):
    contents = [body.get("system"), *(message["content"] for message in body["messages"])]
    return [block for content in contents if isinstance(content, list) for block in content]


def marked(body):
    return [block for block in blocks_of(body) if "cache_control" in block]


@pytest.mark.parametrize("client", [CHAT, RESPONSES])
def test_fault_16_a_client_without_markers_gets_its_prefix_cached(client):
    body = agent_run(client, *IDS, output=LONG)
    history_of(body).insert(0, {"role": "system", "content": "Be brief."})
    got = sent(decoded(client, body), MESSAGES).body
    assert marked(got) == [got["system"][-1], blocks_of(got)[-1]]


@pytest.mark.parametrize("compact", [False, True])
@pytest.mark.parametrize("life", ["5m", "1h"])
@pytest.mark.parametrize("count", range(5))
def test_fault_16_the_note_is_marked_unless_that_makes_five(count, life, compact):
    marker = {"cache_control": {"type": "ephemeral", "ttl": life}}
    system = [{"type": "text", "text": f"Rule {n}."} | marker for n in range(count)]
    body = agent_run(MESSAGES, *IDS, output=LONG, system=system)
    got = marked(sent(handed_off(decoded(MESSAGES, body), compact=compact), MESSAGES).body)
    assert got[:count] == system
    assert [block["text"].startswith(NOTE) for block in got[count:]] == [True] * (count < 4)


@with_each_rewrite
async def test_the_prefix_through_the_note_stays(start_in, backend, client, server, route):
    gateway = await start_in(server, **route)
    body, prefixes = agent_run(client, *IDS, output=LONG), []
    for number in range(3):
        assert (await gateway.post(client, body)).tier == "capable"
        got = backend.last("serve")
        assert got.text.count(NOTE) == 1
        assert len(got.results()) == number + len(IDS) * (route is not COMPACTED)
        prefixes.append(got.text.partition(NOTE)[0])
        if server == MESSAGES:
            assert any(NOTE in block.get("text", "") for block in marked(got.body))
        history_of(body).extend(step(client, f"call_later{number}"))
    assert len(set(prefixes)) == 1


async def test_markers_that_the_client_moves_leave_the_prefix_alone(start_in, backend):
    gateway = await start_in(MESSAGES, **COMPACTED)
    prefixes = []
    for count in (5, 6):
        body = agent_run(MESSAGES, *IDS[:count], output=LONG)
        body["messages"][-1]["content"][0]["cache_control"] = {"type": "ephemeral"}
        await gateway.post(MESSAGES, body)
        prefixes.append(prefix(backend.last("serve").body, 1))
    assert prefixes[0] == prefixes[1]


def seals(call):
    return call.text.count("signature_issued") + call.text.count("encrypted_issued")


@with_each_rewrite
@signing_formats
@pytest.mark.slow
async def test_reasoning_lasts_as_long_as_the_rewrite_it_was_made_under(
    start_in, connect, backend, format, route, stream
):
    backend.binds_prefix = True
    backend.on(serve=[THINKING_STEP, Say("Done.", reasoning="So.", signed=True)])
    sdk = connect(format, await start_in(format, **route))
    body = agent_run(format, *IDS, output=LONG)
    for _ in range(2):
        sdk.answer(body, await sdk.ask(body, stream), "fine")
    history_of(body).append({"role": "user", "content": "Now add a test."})
    sdk.answer(body, await sdk.ask(body, stream), "")
    history_of(body).append({"role": "user", "content": "And the docs."})
    await sdk.ask(body, stream)
    served = backend.asked("serve")
    assert [NOTE in call.text for call in served] == [True, True, False, False]
    assert (list(map(seals, served)), backend.rebuffed) == ([0, 1, 0, 1], [])
    assert not any(map(seals, backend.asked("attempt")))


async def test_what_was_made_under_a_rewrite_is_known_after_a_restart(
    start_in, connect, backend, tmp_path
):
    backend.on(serve=Say("Done.", reasoning="So.", signed=True))
    body = agent_run(MESSAGES, *IDS, output=LONG)
    for _ in range(2):
        sdk = connect(MESSAGES, await start_in(MESSAGES, data_dir=tmp_path, **COMPACTED))
        sdk.answer(body, heard := await sdk.ask(body), "")
        body["messages"].append({"role": "user", "content": "More."})
    assert (len(heard.thoughts), list(map(seals, backend.asked("serve")))) == (1, [0, 0])


@pytest.mark.parametrize(
    ("format", "refusal"),
    [
        (MESSAGES, "Invalid `signature` in `thinking` block"),
        (RESPONSES, "The encrypted content for item rs_1 could not be verified."),
    ],
)
async def test_a_refused_signature_is_left_out_once_and_for_all(
    start_in, connect, backend, format, refusal
):
    sdk = connect(format, await start_in(format))
    backend.on(serve=[THINKING_STEP, error(400, refusal), "Done."])
    body = agent_run(format)
    sdk.answer(body, await sdk.ask(body), "fine")
    assert [(await sdk.ask(body)).text for _ in range(2)] == ["Done.", "Done."]
    assert list(map(seals, backend.asked("serve"))) == [0, 1, 0, 0]


async def test_manual_thinking_is_off_for_a_loop_that_the_local_model_began(start_in, backend):
    gateway = await start_in(MESSAGES)
    manual = {"thinking": {"type": "enabled", "budget_tokens": 2000}, "max_tokens": 4000}
    for body in (question(MESSAGES, **manual), agent_run(MESSAGES, "call_1", **manual)):
        assert (await gateway.post(MESSAGES, body)).status == 200
    assert ["thinking" in call.body for call in backend.asked("serve")] == [True, False]


async def test_what_a_model_refuses_of_a_translation_is_dropped_for_good(start_in, backend):
    backend.refuses_sampling = backend.wants_max_completion_tokens = True
    gateway = await start_in(CHAT)
    for _ in range(2):
        body = question(MESSAGES, model="direct", temperature=0.5)
        assert (await gateway.post(MESSAGES, body)).status == 200
    assert (len(backend.rebuffed), len(backend.calls)) == (2, 4)
    assert backend.last("serve").body["max_completion_tokens"] == 100
