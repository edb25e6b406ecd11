import json

import pytest

from vouchgate.conversation.messages import ToolCall
from vouchgate.policy.same_call import same_call

PAIRS = {"item_ids": [1, 2], "new_item_ids": [3, 4]}
BODY = {"body": "Hello, we will refund $20 for order W12 on Monday."}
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
    ],
)
def test_arguments(first, second, same):
    assert same_call(call(first), call(second)) == same_call(call(second), call(first)) == same


def test_another_tool_is_another_call():
    assert not same_call(call({}), call({}, "other"))
