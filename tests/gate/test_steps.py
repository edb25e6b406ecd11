import pytest

from tests.support.agent import NEXT_STEP, NOTED, Agent, with_and_without_ids
from tests.support.histories import BASH, FAILED, assistant, run, step, user
from tests.support.script import Say, error, score

MARKER = "COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"
STUCK, FINE, SILENT = score(0.5), score(0.49), error(500)


@pytest.fixture
def agent(gateway, backend):
    return Agent(gateway, backend)


def tool(name, **schema):
    schema = {"type": "object", "properties": {}} | schema
    return {"type": "function", "function": {"name": name, "parameters": schema}}


def bash(command):
    return Say(calls=[("bash", {"command": command})])


async def test_a_sound_step_is_served_with_no_verifier(gateway, backend, stream):
    backend.on(attempt=Say("I will not write `<tool_call>` tags.", calls=NEXT_STEP.calls))
    result = await gateway.chat(run("a"), tools=[BASH], stream=stream)
    assert (result.tier, result.reason, backend.purposes) == ("local", "tool_call", ["attempt"])
    assert b'"bash"' in result.raw


@pytest.mark.parametrize(
    "attempt",
    [
        Say(calls=[("shell", {"command": "SECRET"})]),
        Say(calls=[("bash", '{"command": "SECRET')]),
        Say(calls=[("bash", '["SECRET"]')]),
        Say(calls=[("bash", {"cmd": "SECRET"})]),
        Say(calls=[("bash", {"command": "SECRET"}), ("bash", {"command": 5})]),
        Say(calls=[("bash", {"command": "SECRET"})], finish="length"),
        Say("<tool_call>SECRET</tool_call>"),
        Say("<function=bash>SECRET", calls=NEXT_STEP.calls),
        Say('```json\n{\n  "name": "bash",\n  "arguments": {"command": "SECRET"}\n}\n```'),
        Say(calls=[("submit", {"answer": "SECRET"})]),
    ],
    ids=lambda attempt: repr(attempt.text or attempt.calls)[:40],
)
async def test_a_malformed_call_escalates_unseen(gateway, backend, stream, attempt):
    backend.on(attempt=attempt, readout=score(0.99))
    result = await gateway.chat(run("a"), tools=[BASH], stream=stream)
    assert (result.reason, backend.purposes) == ("malformed_tool_call", ["attempt", "serve"])
    assert b"SECRET" not in result.raw


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({"$ref": "#/$defs/mode"}, "fast", "slow"),
        ({"type": "array", "items": [{"type": "string"}]}, ["a"], [1]),
        ({"type": "number", "minimum": 0, "exclusiveMinimum": True}, 1, 0),
    ],
    ids=["reference", "draft-7", "draft-4"],
)
async def test_arguments_are_checked_against_the_schema(agent, schema, good, bad):
    tools = [tool("set", properties={"to": schema}, **{"$defs": {"mode": {"enum": ["fast"]}}})]
    for value, reason in ((good, "tool_call"), (bad, "malformed_tool_call")):
        assert await agent.ask(run(), Say(calls=[("set", {"to": value})]), tools=tools) == reason


async def test_a_schema_that_cannot_be_read_proves_nothing_and_fetches_nothing(agent, backend):
    backend.pages["/schema"] = {"required": ["other"]}
    for schema in (
        {"$ref": f"{backend.url}/schema"},
        {"properties": {"command": {"type": "text"}}},
    ):
        assert await agent.ask(run(), tools=[tool("bash", **schema)]) == "tool_call"
    assert backend.purposes == ["attempt", "attempt"]


def repeated(commands, results):
    pairs = enumerate(zip(commands, results, strict=True))
    return run() + [m for n, (call, result) in pairs for m in step(n, result, command=call)]


def timed(seconds):
    return f"Wall time: {seconds} seconds\nProcess exited with code 1\nOutput:\nno"


@pytest.mark.parametrize(
    ("commands", "results", "reason"),
    [
        ("aaa", "xxx", "stuck"),
        ("baaa", "yxxx", "stuck"),
        ("aaa", [timed(0.1), timed(0.2), timed(0.3)], "stuck"),
        ("aa", "xx", "tool_call"),
        ("aaa", "xxy", "tool_call"),
        ("aba", "xxx", "tool_call"),
        ("aaab", "xxxx", "tool_call"),
    ],
)
async def test_the_same_step_three_times_is_a_loop(start, backend, commands, results, reason):
    agent = Agent(await start(trajectory_judge=False), backend)
    assert await agent.ask(repeated(commands, results)) == reason
    assert not backend.asked("trajectory")


async def test_a_loop_of_an_earlier_turn_does_not_count(agent):
    history = [*repeated("aaa", "xxx"), user("Try again."), *step("z", "x", command="a")]
    assert await agent.ask(history) == "tool_call"


@with_and_without_ids
@pytest.mark.parametrize(
    "votes",
    [[STUCK, STUCK], [STUCK, FINE, STUCK, STUCK], [STUCK, SILENT, Say("yes"), STUCK]],
    ids=["twice", "reset", "no-score"],
)
async def test_two_votes_in_a_row_end_the_run(gateway, backend, ids, votes):
    agent = Agent(gateway, backend, ids)
    backend.on(trajectory=votes)
    reasons = [await agent.ask(run(*"abcdef"[:steps])) for steps in range(len(votes) + 3)]
    assert reasons == ["tool_call"] * (len(votes) + 1) + ["stuck", "held"]
    assert len(backend.asked("trajectory")) == len(votes)


@with_and_without_ids
async def test_the_judge_votes_once_for_each_history(gateway, backend, ids):
    agent = Agent(gateway, backend, ids)
    backend.on(trajectory=STUCK)
    assert [await agent.ask(run("a", "b")) for _ in range(3)] == ["tool_call"] * 3
    assert len(backend.asked("trajectory")) == 1


async def test_votes_stay_with_their_run_and_their_turn(agent, backend):
    backend.on(trajectory=STUCK)
    later = [*run("a", "b"), assistant("Done."), *run("c", "d", task="Add a test.", name="t")]
    for history in (run("a", "b"), run("a", "x", "y"), later):
        assert await agent.ask(history) == "tool_call"
    seen = backend.last("trajectory").text
    assert all(piece in seen for piece in ("Add a test.", "do call_t1_0", "<result>d</result>"))
    assert "Fix the bug." not in seen


@pytest.mark.parametrize(
    "command",
    [
        f"echo {MARKER}",
        f"echo {MARKER} && git add -A && git diff --cached",
        f'cd /repo\necho "{MARKER}"; cat patch.txt',
        f"echo -e '{MARKER}\\n'",
        f"printf '%s\\n' {MARKER}",
        f"(echo {MARKER}; git diff)",
        f"bash -c 'echo {MARKER}'",
        f"python -c 'print(1 << n)'\necho {MARKER}",
        f"cat > a <<EOF\ntext\nEOF\necho {MARKER}",
        "submit",
        "cd /repo && submit --force",
    ],
)
async def test_a_final_command_is_judged(agent, command):
    assert await agent.ask(run("a"), bash(command)) == "unverified"


@pytest.mark.parametrize(
    "command",
    [
        f"grep -r {MARKER} .",
        f"cat > notes <<'EOF'\necho {MARKER}\nEOF",
        "./submit.sh && submitter",
        "echo 'submit the form next'",
        "python -c '\nsubmit = 1\n'",
    ],
)
async def test_a_mention_of_a_final_command_is_a_step(agent, command):
    assert await agent.ask(run("a"), bash(command)) == "tool_call"


@pytest.mark.parametrize("name", ["submit", "final_answer", "attempt_completion"])
async def test_a_final_call_needs_an_answers_evidence(start, backend, name):
    agent = Agent(await start(**NOTED), backend)
    final = Say(calls=[*NEXT_STEP.calls, (name, {"answer": "Forty-two."})])
    tools = [BASH, tool(name)]
    backend.on(readout=[score(0.9), score(0.1)])
    assert await agent.ask(run(FAILED), final, tools=tools) == "tool_errors"
    assert await agent.ask(run("a"), final, tools=tools) == "verified"
    assert await agent.ask(run("a"), final, tools=tools) == "unverified"
    assert "Forty-two." in backend.last("readout").text
    assert "Forty-two." in agent.sent[-1]["content"]


async def test_final_calls_can_be_replaced(start, backend):
    agent = Agent(await start(final_calls=["git push"]), backend)
    assert await agent.ask(run("a"), bash("submit; git status")) == "tool_call"
    assert await agent.ask(run("a"), bash("git push origin")) == "unverified"


async def test_a_call_forced_by_name_is_judged(agent):
    assert await agent.ask(run("a"), tool_choice="required") == "tool_call"
    named = {"type": "function", "function": {"name": "bash"}}
    assert await agent.ask(run("a"), tool_choice=named) == "unverified"
