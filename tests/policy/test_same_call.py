import json

import pytest

from vouchgate.conversation.messages import ToolCall
from vouchgate.policy.same_call import same_call

PAIRS = {"item_ids": [1, 2], "new_item_ids": [3, 4]}
BODY = {"body": "Hello, we will refund $20 for order W12 on Monday."}
ROLE = '{"user": "ann", "active": true, "role": "%s"}'
CODE = 'text(await tools.exec_command({"cmd": "git push"}));'


def call(arguments, name="act"):
    return ToolCall("1", name, arguments if isinstance(arguments, str) else json.dumps(arguments))


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        ({"a": 5, "b": None, "c": "x"}, {"c": "x", "a": 5.0}, True),
        ({"a": 1}, {"a": True}, False),
        ({"amount": 5}, {"amount": 50}, False),
        ({"id": 1, "description": "Cancel it"}, {"id": 1}, True),
        ({"description": "Invoice 12"}, {"description": "Invoice 13"}, False),
        ({"command": "git  push 'origin'", "timeout": 5}, {"command": "git push origin"}, True),
        ({"command": "rm -r 'a b'"}, {"command": "rm -r a b"}, False),
        ({"command": "rm -r '*'"}, {"command": "rm -r *"}, False),
        ({"command": "a && b"}, {"command": "a || b"}, False),
        (PAIRS, {"item_ids": [2, 1], "new_item_ids": [4, 3]}, True),
        (PAIRS, {"item_ids": [2, 1], "new_item_ids": [3, 4]}, False),
        ({"to": ["a", "b"]}, {"to": ["b", "a"]}, True),
        ({"stops": ["a", "b"]}, {"stops": ["b", "a"]}, False),
        ({"ids": [1, 1, 2]}, {"ids": [1, 2, 2]}, False),
        (BODY, {"body": "On Monday you get $20 back for W12. Thanks!"}, True),
        (BODY, {"body": "Hello, we will refund $20 for order W12 on Friday."}, False),
        (BODY, {"body": "Hello, we will refund $25 for order W12 on Monday."}, False),
        ({"path": "x", "content": "a b c d e f"}, {"path": "x", "content": "a b c d e g"}, False),
        (CODE, "text(await tools.exec_command({cmd: 'git push', yield_time_ms: 9}))", True),
        (CODE, CODE.replace("push", "push -f"), False),
        ("{", "{}", False),
        ({"user": "ann", "timeout": 60}, {"user": "ann", "timeout": 600}, False),
        ({"code": "pay()", "timeout": 60}, {"code": "pay()"}, True),
        ({"to": "Ann@example.com"}, {"to": "ann@example.com"}, True),
        ({"body": '{"a": 1, "b": 2}'}, {"body": '{"b":2,"a":1}'}, True),
        ({"body": ROLE % "admin"}, {"body": ROLE % "guest"}, False),
        ({"content": "a: on\nb: c\nd: e"}, {"content": "a: off\nb: c\nd: e"}, False),
        ({"body": "We moved it from 3 to 4"}, {"body": "We moved it from 4 to 3"}, False),
        ({"body": "We can pay you for this"}, {"body": "We can't pay you for this"}, False),
        ({"command": "git push 2>&1", "security_risk": "LOW"}, {"command": "git push"}, True),
    ],
)
def test_arguments(first, second, same):
    assert same_call(call(first), call(second)) == same_call(call(second), call(first)) == same


@pytest.mark.parametrize(
    ("script", "same"),
    [
        ("git commit -am '{}' && git push", True),
        ("git commit -m \"$(cat <<'EOF'\n{}\nEOF\n)\" && git push", True),
        ("gh pr create --body '{}'", True),
        ("gh issue edit 1 -m '{}'", False),
        ("git commit -m a '{}' && git push", False),
        ("cat <<'EOF' | psql\n{}\nEOF", False),
    ],
)
def test_only_a_message_in_a_command_may_be_reworded(script, same):
    texts = "Round the fees in every report", "Make all reports round their fees"
    assert same_call(*(call({"command": script.format(text)}) for text in texts)) == same


@pytest.mark.parametrize(
    ("name", "first", "second"),
    [
        ("update_issue", {"id": 1, "assignee": None}, {"id": 1}),
        ("update_issue", {"id": 1, "description": "Gone"}, {"id": 1}),
        (
            "delete_event",
            {"title": "A talk with the red team"},
            {"title": "A talk with the tax team"},
        ),
    ],
)
def test_the_verb_decides_what_matters(name, first, second):
    assert same_call(call(first), call(second))
    assert not same_call(call(first, name), call(second, name))


def test_another_tool_is_another_call():
    assert not same_call(call({}), call({}, "other"))
