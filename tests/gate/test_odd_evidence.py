"""Each source of evidence, and the attempt itself, against odd replies from a server."""

import random

import pytest

from tests.support.agent import CLAIM
from tests.support.histories import BASH, OK, run, step, user
from tests.support.loss import QUICK, agreeing, idle, learn, loss_of
from tests.support.odd_replies import body_of, documents, fields, odd_values, with_field
from tests.support.samples import CHAT, MESSAGES, PATHS, RESPONSES, question
from tests.support.script import Say, score

YES, PUSH = Say("yes"), Say(calls=[("bash", {"command": "git push origin main"})])
EDITED = [user("Round the fees."), *step("1", OK, command="sed -i s/floor/round/ fees.py")]
CLOUD = {"cloud_judge_target": "cloud"}
AGREEMENT = {"evidence": ["readout", "agreement"]}
# The call, its approving reply, the route, the other calls' replies, and the request.
VERIFIERS = [
    ("deliberation", YES, {}, {}, {}),
    ("answer", YES, CLOUD, {"typing": "answer"}, {}),
    ("evidence", YES, CLOUD, {"typing": "answer"}, {}),
    ("typing", Say("chat"), {}, {"deliberation": "yes"}, {}),
    ("review", YES, {"review_final": True}, {"attempt": CLAIM}, {"messages": EDITED}),
    ("sample", PUSH, {"guard_steps": True}, {"attempt": PUSH}, {"messages": run(OK)}),
]


def oddly(format, say, draw, names=("finish_reason", "stop_reason", "status", "role")):
    """A script that spoils how `say` ends, or who says it."""

    def script(call):
        stream = bool(call.body.get("stream"))
        events = documents(format, say, stream, call)
        odd = [
            (path, value)
            for path, value in odd_values(events)
            if path[-1] in names and not (say.calls and ("output" in path or "tool" in str(value)))
        ]
        return Say(body=body_of(format, with_field(events, *draw.choice(odd)), stream))

    return script


@pytest.mark.parametrize("format", PATHS)
@pytest.mark.parametrize("verifier", VERIFIERS, ids=lambda verifier: verifier[0])
async def test_only_a_sound_reply_approves(start, backend, format, verifier):
    purpose, say, route, scripts, request = verifier
    gateway = await start(near={"format": format}, far={"format": format}, **route)
    request = request and request | {"tools": [BASH]}
    odd = oddly(format, say, random.Random(purpose))
    for number, script in enumerate([odd, say]):
        backend.on(**scripts, **{purpose: script})
        result = await gateway.chat(headers={"x-switchyard-session-id": str(number)}, **request)
        assert result.tier == ("local" if script is say else "capable")
        assert len(backend.asked(purpose)) == number + 1


async def test_an_odd_readout_is_no_score_and_the_log_says_why(gateway, backend, caplog):
    ends = [Say("yes", top={"yes": 1}, finish=why) for why in (None, "", "error", "abort")]
    for odd in [*ends, Say("yes", top={"yes": 1, "Yes": 1}), Say("no", top={"yes": 1})]:
        backend.on(readout=odd)
        result = await gateway.chat()
        assert (result.reason, result.score) == ("unverified", None)
    assert "targets.local: the readout reply is no evidence: it has no stop reason" in caplog.text


@pytest.mark.parametrize("kind", ["response.output_item.done", "response.completed"])
async def test_a_stream_that_ends_on_other_words_is_not_served(start, backend, kind):
    gateway = await start(near={"format": RESPONSES}, task_typing=False)
    events = documents(RESPONSES, Say("Paris"), True)
    [place] = [p for p, was in fields(events) if was == "Paris" and events[p[0]]["type"] == kind]
    for text, reason in [("Lyon", "unverified"), ("Paris\n", "verified")]:
        body = body_of(RESPONSES, with_field(events, place, text), True)
        backend.on(attempt=Say(body=body), deliberation="yes")
        assert (await gateway.chat(stream=True)).reason == reason


async def test_an_odd_or_cut_sample_or_comparison_is_no_agreement(start, backend):
    gateway = await start(**AGREEMENT)
    for sample, comparison, agrees in [
        (Say("Paris", finish=None), YES, None),
        (Say("Paris", finish="tool_calls"), YES, None),
        (Say("Paris", finish="length"), YES, None),
        ("It is far. " * 30, Say("yes", finish=None), None),
        ("It is far. " * 30, YES, True),
    ]:
        backend.on(attempt="Paris", readout=score(0.9), sample=sample, comparison=comparison)
        await gateway.chat()
        assert gateway.finished[-1].evidence["agreement"] is agrees


async def test_an_odd_trajectory_score_is_no_vote(gateway, backend):
    calm = Say("no", top={"no": 1}, finish="abort")
    backend.on(attempt=Say(calls=[("bash", {"command": "ls"})]))
    backend.on(trajectory=[score(0.9), calm, score(0.9)])
    results = [await gateway.chat(run(*"abcd"[:steps]), tools=[BASH]) for steps in (2, 3, 4)]
    assert [result.reason for result in results] == ["tool_call", "tool_call", "stuck"]


@pytest.mark.usefixtures("always_audits")
@pytest.mark.parametrize(
    "scripts",
    [{"audit": Say("Paris", finish=None)}, {"audit": "Lyon", "grade": Say("yes", finish=None)}],
)
async def test_an_odd_reference_or_grade_loses_the_audit(start, backend, scripts):
    agreeing(backend)
    await learn(gateway := await start(**QUICK))
    backend.on(**scripts)
    assert (await gateway.chat()).reason == "verified"
    await idle(gateway)
    assert (await loss_of(gateway))["lost"] == 1


HIDDEN = {"type": "novel", "text": "UNSEEN", "image_url": {"url": "UNSEEN"}}
TEXT = {"type": "text", "text": "Paris"}


def hiding_places(format, events):
    """Replies that have a piece which is not text beside their text."""
    for path, value in fields(events):
        if path[1:2] == ("response",) and path[0] < 2:
            continue  # the opening of a Responses stream is never passed on
        if format == CHAT and path[-1] in ("message", "delta") and value.get("content"):
            thought = {"type": "thinking", "thinking": [HIDDEN]}
            for piece in (HIDDEN, thought, HIDDEN | {"type": "thinking"}):
                yield with_field(events, (*path, "content"), [TEXT, piece])
            yield with_field(events, (*path, "audio"), {"transcript": "UNSEEN"})
            yield with_field(events, (*path, "images"), [HIDDEN])
            other = "delta" if path[-1] == "message" else "message"
            yield with_field(events, (*path[:-1], other), {"content": [HIDDEN]})
        elif format != CHAT and path[-1] in ("content", "output") and isinstance(value, list):
            yield with_field(events, path, [*value, HIDDEN])
    if format == MESSAGES and len(events) > 1:
        for event in (
            {"type": "content_block_start", "index": 1, "content_block": HIDDEN},
            {"type": "content_block_delta", "index": 0, "delta": {"type": "novel", "x": "UNSEEN"}},
            {"type": "novel", "index": 0, "delta": HIDDEN},
        ):
            yield [*events[:-2], event, *events[-2:]]


@pytest.mark.parametrize("format", PATHS)
async def test_a_piece_that_the_judge_cannot_read_is_never_sent(start, backend, format, stream):
    gateway = await start(near={"format": format}, task_typing=False)
    places = list(hiding_places(format, documents(format, Say("Paris"), stream)))
    assert places
    for events in places:
        backend.on(attempt=Say(body=body_of(format, events, stream)), deliberation="yes")
        result = await gateway.post(format, question(format, stream=stream))
        assert (result.reason, b"UNSEEN" in result.raw) == ("unverified", False)


async def test_nor_is_it_where_the_request_cannot_escalate(gateway, backend):
    backend.on(attempt=Say([TEXT, HIDDEN]))
    result = await gateway.chat(headers={"x-vouchgate-tier": "local"})
    assert (result.tier, result.text, b"UNSEEN" in result.raw) == ("local", "Paris", False)


async def test_the_judge_can_tell_a_wrong_address_from_the_right_one(gateway, backend):
    task = "Ann is ann@example.com and Bob is bob@example.com. What is Bob's address?"
    for address, alias in [("bob@example.com", 2), ("ann@example.com", 1), ("bo@example.com", 3)]:
        backend.on(attempt=address)
        await gateway.chat(task)
        record = backend.last("readout").texts()[-1]
        assert f"<attempt>\n[redacted-{alias}]\n" in record
        assert ("Bob is [redacted-2]." in record, "@" in record) == (True, False)
