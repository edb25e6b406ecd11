import pytest

from tests.support.histories import IMAGE, assistant, decoded, run, step, system, user
from vouchgate.conversation.turns import current_turn

REMINDER = "<system-reminder>\nBe good.\n</system-reminder>"


def turn_of(history):
    return current_turn(decoded(history).messages)


@pytest.mark.parametrize(
    "injected",
    [
        system("Late rules."),
        user(f"{REMINDER}\n{REMINDER}"),
        user("<task-notification>x</task-notification>"),
        user("<local-command-stdout>x</local-command-stdout>"),
        user("Output token limit hit. Go on."),
        user("[Your previous response had no visible output. Go on.]"),
        user("The previous response failed to produce a valid tool call."),
        user("# AGENTS.md instructions for /p"),
        user("<subagent_notification>x</subagent_notification>"),
        user("Format error:\nno action"),
        user("Please always provide EXACTLY ONE action in triple backticks"),
        user([IMAGE]),
        user(" "),
    ],
)
def test_what_no_person_wrote_starts_no_turn(injected):
    turn = turn_of([*run("a"), injected, *step("b", "b")])
    assert (turn.task, len(turn.steps)) == ("Fix the bug.", 2)


@pytest.mark.parametrize(
    "content",
    [f"{REMINDER}\nNext", [{"type": "text", "text": text} for text in (REMINDER, "Next")]],
)
def test_a_task_may_follow_injected_text(content):
    turn = turn_of([*run("a"), assistant("Done."), user(content)])
    assert (turn.task, turn.steps, turn.previous.task) == ("Next", [], "Fix the bug.")


def test_results_are_matched_by_id():
    call, first, second = step("a", "one", "two")
    (only,) = turn_of([user("Go"), call, second, first]).steps
    assert [(a.call.id, a.result.text) for a in only.actions] == [
        ("call_a_0", "one"),
        ("call_a_1", "two"),
    ]


def test_a_reused_id_matches_the_newest_call():
    unanswered, _ = step("a", "lost")
    steps = turn_of([user("Go"), unanswered, system("x"), *step("a", "1"), *step("a", "2")]).steps
    assert [[result.text for result in s.results] for s in steps] == [[], ["1"], ["2"]]


def test_a_result_without_a_call_still_counts():
    _, orphan = step("a", "boom")
    assert [result.text for result in turn_of([user("Go"), orphan]).steps[0].results] == ["boom"]
