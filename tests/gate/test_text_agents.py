"""An agent that writes its calls as text, through the gateway."""

from tests.support.agent import NOTE, with_and_without_ids, with_each_rewrite
from tests.support.histories import assistant, system, user
from tests.support.script import score

RULES = system(
    "Use these tools: <execute_command><command>…</command></execute_command>,"
    " <attempt_completion><result>…</result></attempt_completion>"
)
DONE = "<attempt_completion><result>Built.</result></attempt_completion>"


def call(command):
    return f"<execute_command><command>{command}</command></execute_command>"


def step(command, output):
    return [assistant(call(command)), user(f"[execute_command] Result:\n{output}")]


def task(time):
    return user(f"<task>Build it.</task>\n<environment_details>{time}</environment_details>")


@with_and_without_ids
@with_each_rewrite
async def test_a_failed_run_is_handed_over_until_the_user_speaks(start, backend, ids, route):
    gateway = await start(**route)
    backend.on(typing="agentic", trajectory=score(0.01))

    async def ask(history, attempt):
        backend.on(attempt=attempt)
        return (await gateway.chat([RULES, *history], ids)).reason

    work = [*step("cat log", "line\n" * 2000), *step("make", "Error: no rule")]
    assert await ask([task("9:00"), *work], call("ls")) == "tool_call"
    assert "no rule" in backend.last("trajectory").text
    assert await ask([task("9:01"), *work], DONE) == "tool_errors"
    work += step("make all", "built")
    assert await ask([task("9:02"), *work], DONE) == "held"
    sent = backend.last("serve")
    assert (sent.text.count(NOTE), sent.body["messages"][-2:]) == (1, work[-2:])
    work += [assistant(DONE), user("[attempt_completion] Result:\n<feedback>Test it.</feedback>")]
    assert await ask([task("9:03"), *work], call("make test")) == "tool_call"


@with_and_without_ids
@with_each_rewrite
async def test_a_loop_is_seen_where_results_are_appended_to_replies(start, backend, ids, route):
    gateway, said = await start(**route), "Action: bash\nAction Input: make"
    backend.on(attempt=said, trajectory=score(0.01))
    history = [
        system("You have these tools: bash.\nAction: a tool\nAction Input: its input"),
        user("Build it."),
        *[assistant(f"{said}\nObservation: " + "line\n" * 900)] * 3,
    ]
    assert (await gateway.chat(history, ids)).reason == "stuck"
    history.append(assistant(f"{said} all\nObservation: built"))
    assert (await gateway.chat(history, ids)).reason == "held"
    assert backend.last("serve").text.count(NOTE) == 1
