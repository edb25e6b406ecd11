"""`veto_failed_checks`: an agent's turn must end on a passing test, build or lint command."""

import json

import pytest

from tests.support.histories import BASH, FAILED, OK, assistant, decoded, step, user
from tests.support.script import Say, score
from vouchgate.conversation.turns import current_turn
from vouchgate.policy.veto import last_check

EDIT = "sed -i s/a/b/ fees.py"


def history(*commands):
    """Each is a command that succeeds, or a command and its result."""
    pairs = [(one, OK) if isinstance(one, str) else one for one in commands]
    steps = [step(n, result, command=command) for n, (command, result) in enumerate(pairs)]
    return [user("Fix the fees."), *(message for one in steps for message in one)]


def last(messages):
    return last_check(current_turn(decoded(messages).messages).steps)


def printing(output):
    return json.dumps({"returncode": 0, "output": output})


@pytest.mark.parametrize(
    "command",
    [
        "pytest -q",
        "cd app && PYTHONPATH=. timeout 60 python3 -m pytest tests/",
        "uv run --locked mypy",
        ".venv/bin/ruff check .",
        "bash -lc 'npm run test:unit'",
        "sh -c 'cd app && pytest -k \"a or b\"'",
        "# Let's see.\npytest\necho 'done'",
        "npx tsc --noEmit",
        "cargo build --release",
        "go vet ./...",
        "make",
        "./gradlew test",
        "python manage.py test shop",
        "./tests/runtests.py fees",
        "python reproduce_bug.py",
    ],
)
def test_a_clean_ls_does_not_hide_a_red_check(command):
    assert last(history((command, FAILED), "ls")) == "failed"
    assert last(history((command, FAILED), EDIT, command, "ls")) == "passed"


@pytest.mark.parametrize(
    "command",
    [
        "cat tests/test_fees.py",
        "grep -r pytest .",
        "grep -E 'jest|pytest' setup.cfg",
        "git commit -m 'Round fees; make tests pass'",
        "echo 'now run: cd app && pytest'",
        "pip install pytest",
        "pytest --version",
        "pytest tests --collect-only",
        "make clean",
        "test -f fees.py",
        "cat <<EOF\npytest\nEOF",
    ],
)
def test_naming_a_check_is_not_running_it(command):
    assert last(history(command)) is None
    assert last(history(("pytest", FAILED), command)) == "failed"


@pytest.mark.parametrize("command", ["pytest | tail -5", "pytest; ls", "pytest || true"])
def test_a_later_command_does_not_lend_its_exit_status(command):
    assert last(history((command, printing("1 failed, 3 passed in 0.1s")))) == "failed"
    assert last(history((command, printing("4 passed in 0.1s")))) == "passed"


@pytest.mark.parametrize("summary", ["3 examples, {} failures", "# pass 3\n# fail {}\n# skipped 0"])
def test_other_runners_summaries_are_read_behind_a_pipe(summary):
    for count, expected in ((2, "failed"), (0, "passed")):
        assert last(history(("npm test | tail", printing(summary.format(count))))) == expected


@pytest.mark.parametrize(
    ("commands", "expected"),
    [
        (["pytest", EDIT], "outdated"),
        (["pytest", "echo x > fees.py", "ls"], "outdated"),
        (["pytest", "rm fees.py"], "outdated"),
        (["pytest", "ruff format ."], "outdated"),
        (["pytest", "npx prettier --write src"], "outdated"),
        ([f"pytest && {EDIT}"], "outdated"),
        ([f"{EDIT} && pytest"], "passed"),
        (["pytest 2>&1 | tee log.txt"], "passed"),
        (["pytest", "git diff", "cat fees.py 2>/dev/null"], "passed"),
        ([EDIT], None),
    ],
)
def test_a_change_outdates_a_pass(commands, expected):
    assert last(history(*commands)) == expected


def test_one_red_check_of_a_parallel_step_is_enough():
    assert last([user("Fix it."), *step("1", FAILED, OK, command="pytest")]) == "failed"


def test_an_earlier_turns_check_does_not_count():
    earlier = [*history(("pytest", FAILED)), assistant("I could not.")]
    assert last([*earlier, user("List the files."), *step("x", OK, command="ls")]) is None


@pytest.mark.parametrize("label", ["agentic", "chat"])
@pytest.mark.parametrize(("on", "reason"), [(None, "verified"), (True, "check_failed")])
async def test_the_veto_is_off_by_default_and_outweighs_any_score(
    start, backend, on, reason, label
):
    backend.on(typing=label, attempt="Done.", readout=score(0.99))
    gateway = await start(veto_failed_checks=on)
    assert (await gateway.chat(history("pytest", EDIT), tools=[BASH])).reason == reason
    assert ("readout" in backend.purposes) == (not on)


async def test_a_red_run_is_rejected_at_its_answer_and_not_at_a_step(start, backend):
    work = Say(calls=[("bash", {"command": EDIT})])
    backend.on(attempt=[work, "Done."], readout=score(0.99))
    gateway = await start(veto_failed_checks=True, trajectory_judge=False)
    for reason in ("tool_call", "check_failed"):
        result = await gateway.chat(history(("pytest", FAILED), "ls"), tools=[BASH])
        assert result.reason == reason


async def test_a_green_run_approves_nothing(start, backend):
    backend.on(attempt="Done.", readout=[score(0.99), score(0.01)], deliberation="no")
    gateway = await start(veto_failed_checks=True)
    for reason in ("verified", "unverified"):
        assert (await gateway.chat(history(EDIT, "pytest"), tools=[BASH])).reason == reason


async def test_the_final_call_may_not_edit_either(start, backend):
    command = f"{EDIT} && echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"
    backend.on(attempt=Say(calls=[("bash", {"command": command})]), readout=score(0.99))
    gateway = await start(veto_failed_checks=True)
    assert (await gateway.chat(history("pytest"), tools=[BASH])).reason == "check_failed"
