"""The capable model's review of a turn's work, under `review_final`."""

import json

import pytest

from tests.support.agent import CLAIM, NEXT_STEP, NOTE, NOTED, Agent, with_and_without_ids
from tests.support.gateway import config_text
from tests.support.histories import BASH, FAILED, OK, assistant, decoded, run, step, user
from tests.support.loss import BOUNDED, idle, loss_of
from tests.support.script import HANG, Say, error, score
from vouchgate.config import parse_config
from vouchgate.conversation.messages import Text
from vouchgate.conversation.reply import Reply
from vouchgate.conversation.turns import current_turn
from vouchgate.errors import ConfigError
from vouchgate.policy.work import work_record

REVIEWED = {"review_final": True, **NOTED}
ADVICE, FAULT = "[vouchgate advice]", "The rounding is still wrong.\nno"
EDITED = [
    user("Round the fees."),
    *step("1", "SOURCE TEXT", command="cat fees.py"),
    *step("2", OK, command="sed -i s/floor/round/ fees.py"),
    *step("3", "3 passed", command="pytest"),
]


async def test_a_pass_is_served_on_a_short_record(start, backend, stream):
    backend.on(attempt=CLAIM, review="It holds.\n**Yes**")
    result = await (await start(**REVIEWED)).chat(EDITED, tools=[BASH], stream=stream)
    assert (result.tier, result.reason, result.text) == ("local", "reviewed", CLAIM)
    asked = backend.last("review")
    assert (asked.body["model"], "tools" in asked.body, backend.asked("readout")) == (
        "big",
        False,
        [],
    )
    shown = [
        text in asked.text for text in ("Round the fees", "s/floor/", "3 passed", CLAIM, "SOURCE")
    ]
    assert shown == [True, True, True, True, False]


async def test_a_turn_that_only_read_or_that_ends_on_a_failure_is_not_reviewed(start, backend):
    backend.on(readout=score(0.9))
    agent = Agent(await start(**REVIEWED), backend)
    assert await agent.ask(EDITED[:3], CLAIM) == "verified"
    assert await agent.ask([*EDITED, *step("4", FAILED)], CLAIM) == "tool_errors"


@pytest.mark.parametrize(
    "review",
    ["Looks fine to me.", Say("yes", finish="length"), error(500), HANG],
    ids=["no verdict", "cut", "fails", "hangs"],
)
async def test_a_review_that_cannot_be_read_approves_nothing(start, backend, review):
    backend.on(review=review, readout=score(1))
    agent = Agent(await start(**REVIEWED, deadline_seconds=0.5 if review is HANG else 30), backend)
    assert await agent.ask(EDITED, CLAIM) in ("unverified", "local_timed_out")
    assert len(backend.asked("attempt")) == 1


@with_and_without_ids
async def test_a_fault_goes_back_as_advice_that_keeps_its_place(start, backend, ids, stream):
    backend.on(attempt=[CLAIM, NEXT_STEP, "Fixed."], review=[FAULT, "yes"])
    gateway = await start(**REVIEWED)
    first = await gateway.chat(EDITED, ids, tools=[BASH], stream=stream)
    assert (first.reason, b"All tests" in first.raw, b"rounding" in first.raw) == (
        "tool_call",
        False,
        False,
    )
    second = await gateway.chat([*EDITED, *step("4", OK)], ids, tools=[BASH], stream=stream)
    assert (second.reason, second.text) == ("reviewed", "Fixed.")
    _, advised, later = (call.body["messages"] for call in backend.asked("attempt"))
    assert (advised[:-1], later[: len(advised)], len(later)) == (EDITED, advised, len(advised) + 2)
    assert all(text in advised[-1]["content"] for text in (ADVICE, "still wrong", CLAIM))
    backend.on(readout=score(0.9))
    await gateway.chat([*EDITED, assistant("Fixed."), user("Thanks.")], ids, tools=[BASH])
    assert ADVICE not in backend.last("attempt").text


@pytest.mark.parametrize("most", [0, 1, 2])
async def test_after_the_last_revision_the_turn_is_handed_over(start, backend, most, tmp_path):
    backend.on(review=FAULT)
    gateway = await start(tmp_path, **REVIEWED, max_revisions=most, local={"max_concurrent": 1})
    agent = Agent(gateway, backend)
    assert await agent.ask(EDITED, CLAIM) == "unverified"
    assert [call.text.count(ADVICE) for call in backend.asked("attempt")] == list(range(most + 1))
    assert (NOTE in backend.last("serve").text, ADVICE in backend.last("serve").text) == (
        True,
        False,
    )
    shown = (await gateway.send("GET", "/v1/decisions/latest")).json
    assert shown["would_change"] == ["A yes from the review would have served it."]
    assert await agent.ask([*EDITED, *step("4", OK)]) == "held"


async def test_revisions_are_counted_over_the_whole_turn(start, backend):
    backend.on(attempt=[CLAIM, NEXT_STEP], review=FAULT)
    gateway = await start(**REVIEWED)
    assert (await gateway.chat(EDITED, tools=[BASH])).reason == "tool_call"
    assert await Agent(gateway, backend).ask([*EDITED, *step("4", OK)], CLAIM) == "unverified"
    assert len(backend.asked("attempt")) == 3


@with_and_without_ids
async def test_only_the_first_stuck_gets_advice(start, backend, ids):
    def looping(count):
        return [user("Build it."), *(m for n in range(count) for m in step(n, OK, command="make"))]

    backend.on(review="Read the Makefile first.\nno")
    agent = Agent(await start(**REVIEWED), backend, ids)
    assert await agent.ask(looping(3)) == "tool_call"
    assert await agent.ask(looping(3)) == "tool_call"  # a resend
    assert "Read the Makefile first." in backend.last("attempt").text
    assert (await agent.ask(looping(4)), len(backend.asked("review"))) == ("stuck", 1)


async def test_a_stuck_run_that_gets_no_advice_is_handed_over(start, backend):
    backend.on(review=error(500))
    history = [user("Build it."), *(m for n in range(3) for m in step(n, OK, command="make"))]
    assert await Agent(await start(**REVIEWED), backend).ask(history) == "stuck"


async def test_a_passed_review_is_the_audit_and_needs_no_credit(start, backend, always_audits):
    backend.on(review="yes")
    gateway = await start(**REVIEWED, **BOUNDED)
    assert await Agent(gateway, backend).ask(EDITED, CLAIM) == "reviewed"
    await idle(gateway)
    loss = await loss_of(gateway)
    assert [loss[name] for name in ("state", "answers", "served", "audited", "bad")] == [
        "learning",
        1,
        1,
        1,
        0,
    ]
    assert backend.asked("audit") == []


def test_the_record_has_only_the_net_changes_and_is_bounded():
    def record(*history):
        request = decoded([user("Fix it."), *history])
        return work_record(request, current_turn(request.messages), Reply((Text(CLAIM),)), 4000)

    def write(name, file, text):
        return step(name, OK, command=f"cat <<'EOF' > {file}\n{text}\nEOF")

    net = record(
        *write("1", "a.py", "FIRST"),
        *write("2", "try.py", "SCRATCH"),
        *write("3", "a.py", "SECOND"),
        *step("4", OK, command="rm try.py"),
    )
    assert [word in net for word in ("FIRST", "SCRATCH", "SECOND")] == [False, False, True]
    long = record(
        *(m for n in range(200) for m in write(n, f"f{n}.py", "x = 1\n" * 900)), *run(OK)[1:]
    )
    assert (len(long) <= 4000, "f199.py" in long, CLAIM in long) == (True, True, True)


@pytest.mark.parametrize("keys", [{"review_final": "always"}, {"max_revisions": -1}])
def test_a_wrong_value_is_named(keys):
    with pytest.raises(ConfigError, match=f"routes.gw.{next(iter(keys))}: must be"):
        parse_config(config_text("http://a", **keys), "a.toml", {"CLOUD_KEY": "k"})


@pytest.mark.parametrize(("claim", "reason"), [(CLAIM, "verified"), ("Fixed.", "reviewed")])
async def test_risky_reviews_only_a_run_that_looks_bad(start, backend, claim, reason):
    backend.on(review="yes", readout=score(0.9))
    untested = [*EDITED, *step("4", OK, command="sed -i s/a/b/ fees.py")]
    agent = Agent(await start(review_final="risky"), backend)
    assert await agent.ask(EDITED if claim == CLAIM else untested, claim) == reason


def used(name, **arguments):
    said, result = step(name, OK)
    said["tool_calls"][0]["function"] = {"name": name, "arguments": json.dumps(arguments)}
    return [said, result]


ENDING = "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"


@pytest.mark.parametrize(
    ("work", "ending", "reason"),
    [
        (used("TodoWrite", todos=[]), ENDING, "verified"),
        (used("bash", command="git commit -am Round"), ENDING, "reviewed"),
        (used("bash", command="cd web && npm install left-pad"), ENDING, "reviewed"),
        (used("bash", command="python fix.py"), ENDING, "reviewed"),
        (used("bash", command="grep -l a * | xargs sed -i s/a/b/"), ENDING, "reviewed"),
        (used("execute_ipython_cell", code="fix()"), ENDING, "reviewed"),
        (used("bash", command="git log | sed -n 1p; python -m pytest -q"), ENDING, "verified"),
        (used("search_code", query="fees"), ENDING, "verified"),
        (used("bash", command="ls"), f"sed -i s/a/b/ fees.py && {ENDING}", "reviewed"),
    ],
)
async def test_what_counts_as_a_change(start, backend, work, ending, reason):
    backend.on(review="yes", readout=score(0.9))
    agent, attempt = Agent(await start(**REVIEWED), backend), [("bash", {"command": ending})]
    assert await agent.ask([user("Round the fees."), *work], Say(calls=attempt)) == reason


def test_the_record_keeps_what_a_script_or_a_moved_file_changed():
    commands = (
        "cat <<'EOF' > fix.py\nopen('fees.py', 'w').write('SCRIPTED')\nEOF\npython fix.py",
        "cat <<'EOF' > new.py\nMOVED\nEOF",
        "mv new.py tax.py && rm -f fix.py new.py",
        "./migrate.sh UNSEEN",
        "cat LOOKED",
        "pytest",
    )
    steps = (m for n, command in enumerate(commands) for m in step(n, OK, command=command))
    request = decoded([user("Fix it."), *steps])
    record = work_record(request, current_turn(request.messages), Reply((Text(CLAIM),)), 8000)
    shown = [word in record for word in ("SCRIPTED", "MOVED", "UNSEEN", "LOOKED")]
    assert shown == [True, True, True, False]


async def test_the_review_sees_what_was_added_to_and_that_the_claim_was_cut(start, backend):
    backend.on(review="yes")
    history = [
        user("Round the fees."),
        *used("write_to_file", path="a.py", content="FIRST"),
        *used("insert_content", path="a.py", line=0, content="SECOND"),
    ]
    agent = Agent(await start(**REVIEWED), backend)
    await agent.ask(history, Say("I have", finish="length"), max_tokens=2)
    assert all(word in backend.last("review").text for word in ("FIRST", "SECOND", "cut off"))


async def test_the_timeline_gives_each_review_its_own_verdict(start, backend, tmp_path):
    backend.on(attempt="Done.", review=["It rounds down.\nno", "yes"])
    gateway = await start(tmp_path, **REVIEWED)
    history = [user("Round the fees."), *used("bash", command="sed -i s/a/b/ fees.py")]
    assert (await gateway.chat(history, tools=[BASH])).reason == "reviewed"
    moments = (await gateway.send("GET", "/v1/decisions/latest")).json["trace"]
    assert [one.get("supports") for one in moments if one["stage"] == "review"] == [False, True]
