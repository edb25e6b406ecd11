import json
import time

import pytest

from vouchgate.conversation.failures import failed
from vouchgate.conversation.fingerprints import Fingerprints
from vouchgate.conversation.messages import Message, Text, ToolCall, ToolResult, say
from vouchgate.conversation.reply import Reply, Stop
from vouchgate.conversation.request import Request, Tool
from vouchgate.conversation.text_calls import with_text_calls
from vouchgate.conversation.turns import current_turn
from vouchgate.policy.tool_calls import FINAL_CALLS, is_final, is_malformed

XML = (
    "Use these tools: <run_shell><cmd>…</cmd></run_shell>, <read_file><path>…</path></read_file>,"
    " <task_done><text>…</text></task_done>"
)
FUNCTIONS = "Functions: bash, finish. <function=name><parameter=key>value</parameter></function>"
FENCED = "You interact with a computer. Give one command:\n```bash\nls\n```"
REACT = "You have these tools: bash.\nAction: a tool\nAction Input: its input\nObservation: …"
OBJECTS = 'Call a tool (bash, finish): <tool_call>{"name": "…", "arguments": {}}</tool_call>'
CODE = "Write <code>print(1)</code>, and read the Observation: that follows."
MAKE = "<run_shell>\n<cmd>make</cmd>\n</run_shell>"
DONE = "<task_done><text>Built.</text></task_done>"
ENVIRONMENT = "<environment_details>\n09:00\n</environment_details>"

# The instructions, a call of `make`, its result, its failure, and the end of the work.
AGENTS = {
    "elements": (
        XML,
        f"<thinking>Not <read_file>.</thinking>\n{MAKE}",
        f"[run_shell for 'make'] Result:\nok\n\n{ENVIRONMENT}",
        "[run_shell] Result:\nCommand executed in terminal. Not successful.\nExit code: 2\nOutput:",
        DONE,
    ),
    "bare results": (XML, MAKE, "ok", "make: *** No targets.  Stop.", DONE),
    "functions": (
        FUNCTIONS,
        "<function=bash>\n<parameter=command>\nmake\n</parameter>\n</function>",
        "EXECUTION RESULT of [bash]:\nok",
        "EXECUTION RESULT of [bash]:\nno\n[Command finished with exit code 2]",
        "<function=finish>\n</function>",
    ),
    "fences": (
        FENCED,
        "THOUGHT: build.\n\n```bash\nmake\n```",
        "Observation: ok",
        "<returncode>2</returncode>\n<output>\n</output>",
        "```bash\necho COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT\n```",
    ),
    "actions": (
        REACT,
        "Thought: build.\nAction: bash\nAction Input: make",
        "Observation: ok",
        "Observation: Error: no rule",
        "Final Answer: built.",
    ),
    "objects": (
        OBJECTS,
        '<tool_call>\n{"name": "bash", "arguments": {"command": "make"}}\n</tool_call>',
        "<tool_response>\nok\n</tool_response>",
        '<tool_response>{"error": "no rule"}</tool_response>',
        '<tool_call>{"name": "finish", "arguments": {}}</tool_call>',
    ),
}
each_agent = pytest.mark.parametrize("agent", AGENTS.values(), ids=AGENTS)


def request(instructions, *said, task="Build it.", **fields):
    later = (say(("assistant", "user")[number % 2], text) for number, text in enumerate(said))
    return Request((say("system", instructions), say("user", task), *later), **fields)


def reply(text, stop=Stop.END):
    return Reply((Text(text),), stop)


@each_agent
def test_a_taught_call_is_a_step_and_a_completion_is_an_answer(agent):
    asked, call, end = request(agent[0]), reply(agent[1]), reply(agent[4])
    (made,) = with_text_calls(call, asked).calls
    assert json.loads(made.arguments) == {"command": "make"}
    assert [is_malformed(each, asked) for each in (call, end)] == [False, False]
    assert [is_final(each, asked, FINAL_CALLS) for each in (call, end)] == [False, True]


@each_agent
def test_results_continue_the_turn_and_a_person_starts_the_next(agent):
    instructions, call, result, failure, end = agent
    turn = current_turn(request(instructions, call, result, call, failure, end, "Next").messages)
    results = [step.results[0] for step in turn.previous.steps]
    assert (turn.task, turn.previous.task, turn.previous.first_step_end) == ("Next", "Build it.", 4)
    assert (results[0].text, [*map(failed, results)]) == ("ok", [False, True])


@pytest.mark.parametrize(
    ("instructions", "answer"),
    [
        ("Be helpful.", MAKE),
        ("Answer as <response><text>…</text></response>.", "<response><text>Hi</text></response>"),
        ("Use <search_query>…</search_query>.", "<search_query>cats</search_query>"),
        ("We sell these tools. Use <offer><a>…</a></offer>.", "<offer><a>Saw</a></offer>"),
        ("Reply with exactly one command:\n```bash\nls\n```", "```bash\nmake\n```"),
        ('Give {"name": "…", "input": "…"}.', '{"name": "Give", "input": "x"}'),
        (XML.partition(" <task_done>")[0], f"It is written so:\n```xml\n{MAKE}\n```"),
        (XML, "I could use `<run_shell>`."),
        (XML, "<ul><li>One</li></ul>"),
        (FENCED, "```python\nprint(1)\n```"),
    ],
)
def test_an_answer_is_no_call(instructions, answer):
    attempt = reply(answer)
    assert with_text_calls(attempt, request(instructions)) is attempt


@pytest.mark.parametrize(
    ("instructions", "text"),
    [
        (XML, f"```xml\n{MAKE}\n```"),
        (XML, f"<thinking>Build it.\n{MAKE}"),
        (XML, MAKE + " That builds it." * 20),
        (FUNCTIONS, AGENTS["functions"][1] + " That builds it." * 20),
        (OBJECTS, '<tool_call>{"arguments": {"command": "make"}, "name": "bash"}</tool_call>'),
    ],
)
def test_a_call_that_the_client_would_run_is_a_call(instructions, text):
    (made,) = with_text_calls(reply(text), request(instructions)).calls
    assert json.loads(made.arguments) == {"command": "make"}


@pytest.mark.parametrize(
    ("agent", "message", "failures"),
    [
        ("elements", f"[run_shell for '{'x' * 3000}'] Result:\nok", [False]),
        ("elements", "Skipping tool [run_shell] after a refusal.", []),
        ("functions", "Missing required parameters for function 'bash': command", []),
        ("fences", "Call id: 2\nError:\nNo such name\nNow let's retry.", [True]),
        ("objects", "Tool error: no such tool", [True]),
    ],
    ids=["long command", "skipped", "complaint", "retry", "error"],
)
def test_a_rarer_result_keeps_the_turn(agent, message, failures):
    instructions, call, result, *_ = AGENTS[agent]
    turn = current_turn(request(instructions, call, result, call, message).messages)
    assert turn.task == "Build it."
    assert [failed(result) for step in turn.steps[1:] for result in step.results] == failures


@pytest.mark.parametrize(
    "between", [(), (say("user", "Analyze the tool result. If requirements are met, end."),)]
)
def test_a_result_may_be_appended_to_the_reply(between):
    first, second = (
        say("assistant", f"{AGENTS['actions'][1]}\nObservation: {output}") for output in "ab"
    )
    turn = current_turn([*request(REACT).messages, first, *between, second, *between])
    actions = [(one.call.name, one.result.text) for step in turn.steps for one in step.actions]
    assert (actions, len(turn.steps), turn.first_step_end) == ([("bash", "a"), ("bash", "b")], 2, 3)


def test_an_invented_observation_yields_to_the_real_one():
    said = f"{AGENTS['actions'][1]}\nObservation: invented"
    (step,) = current_turn(request(REACT, said, "Observation: real").messages).steps
    assert [result.text for result in step.results] == ["real"]


def test_a_person_who_reports_on_a_command_starts_a_turn():
    asked = request("Be helpful.", "```bash\nmake\n```", "Observation: it is slow")
    assert current_turn(asked.messages).task == "Observation: it is slow"
    assert is_final(reply("```bash\nmake -j\n```"), asked, ())


def test_an_answered_call_teaches_its_form():
    assert with_text_calls(reply(MAKE), request("", MAKE, "[run_shell] Result:\nok")).calls


def test_native_tools_leave_text_as_text():
    attempt = reply(MAKE)
    assert with_text_calls(attempt, request(XML, tools=(Tool("run_shell"),))) is attempt


@pytest.mark.parametrize(
    ("instructions", "attempt"),
    [
        (XML, reply("<run_shell>\n<cmd>ma")),
        (XML, reply("<run_shell><cmd>make</run_shell>")),
        (XML, reply(MAKE, Stop.LENGTH)),
        (XML, reply("<wipe_disk><path>a</path></wipe_disk>")),
        (FUNCTIONS, reply("<function=wipe>\n</function>")),
        (FENCED, reply("```bash\nma")),
        (OBJECTS, reply('{"name": "bash", "arguments": {"comm')),
    ],
)
def test_a_cut_or_untaught_call_is_malformed(instructions, attempt):
    assert is_malformed(attempt, request(instructions))


def test_a_client_may_stop_the_model_at_the_closing_mark():
    asked = request(CODE, stop=("</code>",))
    assert not is_malformed(reply("<code>\nprint(2)\n"), asked)
    assert not is_final(reply("<code>\nprint(2)\n"), asked, ())
    assert is_final(reply("<code>\nfinal_answer(2)\n"), asked, ())


@pytest.mark.parametrize(
    ("call", "message", "task"),
    [
        (
            DONE,
            "[task_done] Result:\nThe user has provided it.\n<feedback>\nMore\n</feedback>",
            "More",
        ),
        (MAKE, "[ask_followup_question for 'Which?'] Result:\n<answer>\nMore\n</answer>", "More"),
        (
            MAKE,
            "[TASK RESUMPTION] Go on.\n\nNew message:\n<user_message>More</user_message>",
            "More",
        ),
        (
            DONE,
            "[task_done] Result:\nOn.\nThe user also provided:\n<user_message>More</user_message>",
            "More",
        ),
        (DONE, f"<task>More</task>\n{ENVIRONMENT}", "More"),
        (MAKE, "[read_file for 'quiz.xml'] Result:\n<answer>4</answer>", "Build it."),
        ("Hm.", f"[ERROR] You did not use a tool!\n{ENVIRONMENT}", "Build it."),
    ],
)
def test_only_a_persons_words_start_a_turn(call, message, task):
    assert current_turn(request(XML, call, message).messages).task == task


@pytest.mark.parametrize(("tool", "task"), [("attempt_completion", "More"), ("read_file", "Go")])
def test_a_persons_words_may_come_in_a_native_result(tool, task):
    result = ToolResult("1", (Text("<user_message>\nMore\n</user_message>"),))
    step = Message("assistant", (ToolCall("1", tool, "{}"),)), Message("tool", (result,))
    assert (
        current_turn([say("user", "Go"), *step, say("user", "<open_tabs>a</open_tabs>")]).task
        == task
    )


QUEUED = "The user sent the following message:\nBuild it.\n\nPlease address this message."


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (request("A"), request("A", task=f"Build it.\n\n{ENVIRONMENT}")),
        (request("A"), request("A", task=f"<system-reminder>\n{QUEUED}\n</system-reminder>")),
        (request("Current time: 9:59 AM\nA"), request("Current time: 10:00 AM\nA")),
        (request("A\n\n# Todo list\n- [ ] a"), request("A\n\n# Todo list\n- [x] a\n- [ ] b")),
    ],
)
def test_what_a_client_refreshes_keeps_the_history(before, after):
    assert Fingerprints(before).through(2) == Fingerprints(after).through(2)
    assert current_turn(after.messages).task == "Build it."


def test_other_times_tell_histories_apart():
    early, late = (Fingerprints(request(f"We open at {hour}:00.")) for hour in (8, 9))
    assert early.through(2) != late.through(2)


@pytest.mark.parametrize(
    "piece", ["<read_file>", "<a ", "`", "\n```a", '{"name": "', "[a ", "\ntodo"]
)
def test_repeated_marks_take_linear_time(piece):
    text, started = piece * 10_000, time.process_time()
    asked = request(XML + FUNCTIONS + FENCED + REACT + OBJECTS + text, text, text)
    (
        with_text_calls(reply(text), asked),
        current_turn(asked.messages),
        Fingerprints(asked).through(4),
    )
    assert time.process_time() - started < 1
