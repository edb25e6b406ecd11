"""`previous_response_id` and `item_reference`, whichever tier wrote the earlier reply."""

import sqlite3
from contextlib import closing

import agents
import openai
import pytest

from tests.support.agent import CLAIM, COMPACTED, DIGEST
from tests.support.clock import lapse
from tests.support.gateway import bearer
from tests.support.samples import CHAT, MESSAGES, RESPONSES
from tests.support.script import Say, score
from vouchgate.state import replies
from vouchgate.state.store import StoreAwayError

agents.set_tracing_disabled(True)

NATIVE = {"far": {"format": RESPONSES}}
BASH = [{"type": "function", "name": "bash", "parameters": {"type": "object", "properties": {}}}]
CALL = Say(calls=[("bash", {})])
REJECTED = score(0.01)
both_tiers = pytest.mark.parametrize("readout", [score(0.99), REJECTED], ids=["local", "capable"])


async def send(gateway, input, after=None, key="ann", **fields):
    body = {"model": "gw", "input": input, **fields}
    body |= {"previous_response_id": after["id"]} if after else {}
    return await gateway.post(RESPONSES, body, bearer(key))


async def ask(gateway, input, after=None, **fields):
    result = await send(gateway, input, after, **fields)
    assert result.status == 200, result.raw
    return result.events[-1]["response"] if fields.get("stream") else result.json


def user(text):
    return {"role": "user", "content": text}


def result_for(reply):
    return {
        "type": "function_call_output",
        "call_id": reply["output"][-1]["call_id"],
        "output": "17",
    }


def references(reply):
    return [{"type": "item_reference", "id": item["id"]} for item in reply["output"]]


def refusal(result):
    return result.status, result.json["error"]["code"], result.json["error"]["param"]


NO_REPLY, NO_ITEM = (
    (400, "previous_response_not_found", "previous_response_id"),
    (404, None, "input"),
)


@pytest.mark.parametrize("format", [CHAT, MESSAGES, RESPONSES])
async def test_a_chain_crosses_the_tiers(start, backend, format, stream):
    backend.on(readout=[score(0.99), REJECTED, score(0.99), REJECTED])
    gateway, reply = await start(far={"format": format}), None
    for text in ("one", "two", "three", "four"):
        previous, reply = (
            reply,
            await ask(gateway, text, reply, stream=stream, instructions=text * 2),
        )
        assert reply["store"] is True
        assert reply["previous_response_id"] == (previous and previous["id"])
    said = ["one", "local answer", "two", "capable answer", "three", "local answer", "four"]
    assert backend.last("attempt").texts() == backend.last("serve").texts() == ["fourfour", *said]
    assert "vouchgate_" not in backend.last("serve").text
    assert "previous_response_id" not in backend.last("serve").body


@pytest.mark.parametrize("mode", ["off", "shadow", "killed"])
async def test_every_mode_continues_and_branches(start, backend, mode):
    gateway = await start(mode="active" if mode == "killed" else mode)
    await gateway.kill_switch(mode == "killed")
    first = await ask(gateway, "one")
    await ask(gateway, "two", first)
    await ask(gateway, "another", first)
    assert backend.last("serve").texts() == ["one", "capable answer", "another"]
    await ask(gateway, [*references(first), user("again")], store=False)
    assert backend.last("serve").texts() == ["capable answer", "again"]


async def test_a_long_chain_is_stored_once_and_outlasts_the_process(
    start, backend, tmp_path, monkeypatch
):
    monkeypatch.setattr(replies, "_MOST_ANCESTORS", 3)
    gateways, reply = [await start(tmp_path, mode="off") for _ in range(2)], None
    for number in range(9):
        reply = await ask(gateways[number % 2], f"text {number}", reply)
    assert backend.last("serve").texts()[::2] == [f"text {number}" for number in range(9)]
    with closing(sqlite3.connect(tmp_path / "state.db")) as db, db:
        assert db.execute("DELETE FROM state WHERE instr(value, 'text 1')").rowcount == 1
    assert refusal(await send(gateways[0], "more", reply)) == NO_REPLY


@pytest.mark.parametrize("typed", [{"type": "item_reference"}, {}, {"type": None}])
@pytest.mark.parametrize("store", [True, False])
async def test_a_reference_brings_back_its_call(start, backend, typed, store):
    backend.on(attempt=CALL)
    gateway = await start()
    first = await ask(gateway, "Count.", tools=BASH)
    history = [user("Count."), {"id": first["output"][0]["id"], **typed}, result_for(first)]
    assert (await send(gateway, history, tools=BASH, store=store)).reason == "tool_call"
    assert backend.last("attempt").calls() == [(first["output"][0]["call_id"], "bash", {})]


@both_tiers
async def test_no_other_caller_can_use_an_id(start, backend, readout, stream):
    backend.on(readout=readout)
    gateway = await start(**NATIVE)
    first = await ask(gateway, "secret", stream=stream)
    calls = len(backend.calls)
    image = [{"type": "image_generation_call", "id": first["output"][0]["id"]}]
    for store in (True, False):
        assert refusal(await send(gateway, "Well?", first, "bob", store=store)) == NO_REPLY
        for items in (references(first), image):
            assert refusal(await send(gateway, items, key="bob", store=store)) == NO_ITEM
    assert len(backend.calls) == calls


async def test_the_ids_of_a_broken_stream_are_not_foreign(start, backend):
    backend.on(serve=Say("secret", frames=-1))
    gateway = await start(mode="off", **NATIVE)
    failed = await ask(gateway, "one", stream=True)
    assert (failed["status"], failed["store"]) == ("failed", False)
    assert refusal(await send(gateway, "Well?", failed, "bob")) == NO_REPLY


async def test_store_false_stores_nothing(start, backend, tmp_path, stream):
    gateway = await start(tmp_path)
    first = await ask(gateway, "one")
    second = await ask(gateway, "private", first, store=False, stream=stream)
    assert (second["store"], second["previous_response_id"]) == (False, first["id"])
    assert refusal(await send(gateway, "three", second)) == NO_REPLY
    assert refusal(await send(gateway, references(second))) == NO_ITEM
    with closing(sqlite3.connect(tmp_path / "state.db")) as db:
        assert not db.execute("SELECT 1 FROM state WHERE instr(value, 'private')").fetchall()


@pytest.mark.parametrize(
    "first", [{"previous_response_id": "resp_far"}, {"conversation": "conv_1"}]
)
async def test_a_chain_that_begins_at_the_provider_stays_there(start, backend, first):
    gateway = await start(**NATIVE)
    reply = await ask(gateway, "one", **first)
    assert (await send(gateway, "two", reply)).reason == "unsupported_content"
    assert backend.last("serve").body["previous_response_id"] == reply["id"]
    assert backend.last("serve").texts() == ["two"]
    assert refusal(await send(gateway, "two", reply, "bob")) == NO_REPLY


@pytest.mark.parametrize("after", [None, {"id": "resp_far"}], ids=["new", "foreign"])
async def test_a_keep_alives_id_can_be_continued(start, backend, after):
    backend.on(serve=[Say("slow", after=lapse(51)), "quick"])
    gateway = await start(mode="off", **NATIVE)
    events = (await send(gateway, "one", after, stream=True)).events
    (told,) = {(e["response"]["id"], e["response"]["store"]) for e in events if "response" in e}
    assert told[0].startswith("resp_vouchgate_")
    assert told[1] is True
    await ask(gateway, "two", {"id": told[0]})
    served = backend.last("serve")
    assert served.texts() == (["two"] if after else ["one", "slow", "two"])
    assert served.body.get("previous_response_id") == (after and "resp_0")


async def test_a_server_that_repeats_an_id_mixes_no_conversations(start, backend):
    gateway = await start(mode="off", **NATIVE)
    first = await ask(gateway, "one")
    backend.reset()
    second = await ask(gateway, "two")
    for reply, text in ((first, "one"), (second, "two")):
        await ask(gateway, "more", reply)
        assert backend.last("serve").texts()[0] == text


@pytest.mark.parametrize("signed", [True, False], ids=["encrypted", "stored"])
async def test_reasoning_returns_only_where_it_is_valid(start, backend, tmp_path, signed):
    backend.on(serve=[Say(calls=CALL.calls, reasoning="Hm.", signed=signed), "Done."])
    gateway = await start(tmp_path, mode="off", **NATIVE)
    first = await ask(gateway, "Count.", tools=BASH, store=True)
    result, thought = result_for(first), first["output"][0]["id"]

    async def has_reasoning(gateway, *arguments, **fields):
        await ask(gateway, *arguments, **fields)
        return thought in backend.last("serve").text

    assert await has_reasoning(gateway, [result], first)
    assert await has_reasoning(gateway, [*references(first), result])
    assert await has_reasoning(gateway, [*first["output"], result])
    assert await has_reasoning(gateway, [*first["output"], result], key="bob") == signed
    assert await has_reasoning(gateway, [result], first, store=False) == signed
    assert not await has_reasoning(gateway, [references(first)[1], result])
    assert not await has_reasoning(gateway, [references(first)[0], user("Stop.")])
    changed = await start(tmp_path, mode="off", cloud={"id": "bigger"}, **NATIVE)
    assert not await has_reasoning(changed, [result], first)


async def test_a_store_that_is_away_shortens_no_history(start, backend, monkeypatch):
    gateway = await start(**NATIVE)
    first = await ask(gateway, "one")

    class Away:
        async def get(self, keys, seconds):
            return [None] * len(keys)

        async def swap(self, key, old, new, seconds):
            return new

        async def commit(self, key, old, new, seconds):
            raise StoreAwayError

    with monkeypatch.context() as patch:
        patch.setattr(gateway.gate, "_state", Away())
        assert refusal(await send(gateway, "two", first))[:2] == (503, "state_store_unavailable")
        unstored = await ask(gateway, "anew")
    assert unstored["store"] is False
    assert refusal(await send(gateway, "two", unstored)) == NO_REPLY
    await ask(gateway, "two", first)


async def test_references_cannot_outgrow_the_body_limit(start, backend):
    backend.on(serve="long " * 400)
    gateway = await start(mode="off", tables={"server": {"max_body_bytes": 5000}})
    assert (await send(gateway, references(await ask(gateway, "one")) * 3)).status == 413


@pytest.mark.parametrize(
    "item", [b'{"id": "msg_1", "role": 1e999}', b'{"\xff": 1, "role": "user", "id": "a"}']
)
async def test_an_unreadable_item_is_a_400(start, item):
    gateway = await start(mode="off", **NATIVE)
    first = await ask(gateway, "one")
    body = b'{"model": "gw", "previous_response_id": "%b", "input": [%b]}' % (
        first["id"].encode(),
        item,
    )
    result = await gateway.send("POST", "/v1/responses", data=body, headers=bearer("ann"))
    assert result.status == 400


async def test_a_passthrough_stores_nothing(start, backend):
    gateway = await start()
    reply = await ask(gateway, "one", model="direct")
    assert reply["store"] is False
    assert refusal(await send(gateway, "two", reply)) == NO_REPLY


async def test_an_agent_that_sends_only_what_is_new_is_handed_off_and_held(start, backend, stream):
    @agents.function_tool
    def bash() -> str:
        return "A long line.\n" * 400

    backend.on(attempt=[CALL, CLAIM], serve=[Say(calls=CALL.calls, signed=True), "Fixed.", "Bye."])
    gateway = await start(**COMPACTED, **NATIVE)
    async with openai.AsyncOpenAI(base_url=f"{gateway.url}/v1", api_key="x", max_retries=0) as sdk:
        model = agents.OpenAIResponsesModel("gw", sdk)
        agent = agents.Agent("coder", instructions="Fix.", model=model, tools=[bash])
        if stream:
            run = agents.Runner.run_streamed(agent, "Fix it.", auto_previous_response_id=True)
            async for _ in run.stream_events():
                pass
        else:
            run = await agents.Runner.run(agent, "Fix it.", auto_previous_response_id=True)
        await sdk.responses.create(
            model="gw", input="Thanks.", previous_response_id=run.last_response_id
        )
        with pytest.raises(openai.BadRequestError, match="not found"):
            await sdk.responses.create(
                model="gw", input="Hi.", previous_response_id="resp_vouchgate_0"
            )

    assert [each.reason for each in gateway.decisions][:3] == ["tool_call", "unverified", "held"]
    first, second, third = backend.asked("serve")
    assert DIGEST in first.text
    assert first.body["input"] == second.body["input"][:1]
    assert (third.texts(), len(third.results())) == (["Fix it.", "Fixed.", "Thanks."], 2)
