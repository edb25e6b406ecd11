import json

import pytest

from vouchgate.conversation.messages import Message, Text, ToolCall, ToolResult, say
from vouchgate.conversation.request import Request, Tool
from vouchgate.policy.identifiers import ungrounded

RESULT = '{"item": 5996159312, "id": 7, "note": "x\\nAB12345", "at": "https://example.com/orders"}'
REQUEST = Request(
    (
        say("user", "Order w2378156, Ann@example.com, (415) 555-0132, DE89 3704 0044 0532 0130 00"),
        say("assistant", "Is it W9999999?"),
        Message("tool", (ToolResult("1", (Text(RESULT),)),)),
    ),
    system=(Text("The account is acct_1234."),),
    tools=(Tool("act", schema={"enum": ["plan_2024"]}),),
)


@pytest.mark.parametrize(
    ("arguments", "missing"),
    [
        ({"order_id": "#W2378156", "item_ids": ["5996159312"], "id": 7.0}, []),
        ({"to": "ann@example.com", "phone": "+14155550132"}, []),
        ({"iban": "DE89370400440532013000", "code": "AB12345"}, []),
        ({"account": "acct_1234", "plan": "plan_2024"}, []),
        ({"amount": 12345.5, "day": "2024-05-19", "mode": "fast", "body": "Call 99887766"}, []),
        ({"command": "git push -f origin main"}, []),
        ({"url": "https://example.com/orders/5996159312"}, []),
        ({"url": "https://example.com/invented"}, ["https://example.com/invented"]),
        ({"command": "curl -d a https://example.org"}, ["https://example.org"]),
        ({"order_id": "W9999999"}, ["W9999999"]),
        ({"items": [{"id": "599615931"}], "eventId": 8}, ["599615931", "8"]),
        ({"cc": ["nn@example.com", "ann@example.co"]}, ["nn@example.com", "ann@example.co"]),
        ({"to": "+14155550133"}, ["+14155550133"]),
        ({"issueKey": "APP-9", "channel": "C024BE91L"}, ["APP-9", "C024BE91L"]),
        ({"reservation_id": "QWERTY", "ip": "10.0.0.1"}, ["QWERTY", "10.0.0.1"]),
        ({"command": "aws ec2 stop-instances i-0abc12345def"}, ["i-0abc12345def"]),
        ({"query": "DELETE FROM t WHERE id = 7 OR t.user_id='u81' AND paid = 1"}, ["u81"]),
        ({"command": "psql -c 'delete from t where id=81'"}, ["81"]),
        ({"body": '{"user_id": "u_81", "note": "Call 99887766"}'}, ["u_81"]),
        ({"timeZoneId": "America/New_York", "start": "20250304T100000Z"}, []),
        ({"amount_cents": "1234500", "color": "#ff0000"}, []),
    ],
)
def test_identifiers(arguments, missing):
    assert ungrounded(ToolCall("2", "act", json.dumps(arguments)), REQUEST) == missing


@pytest.mark.parametrize(
    ("told", "identifier"),
    [
        ("订单12345取消", "12345"),
        ("Ann \\u003cann@example.com\\u003e", "ann@example.com"),
        ("?user=ann%40example.com", "ann@example.com"),
        ("\x1b[33mabc1234\x1b[m", "abc1234"),
        ("the APP-12-related ones", "APP-12"),
        ("user_id 81.0", "81"),
        ("order ORD-5678. 2 items", "5678"),
    ],
)
def test_an_identifier_is_found_however_it_was_written(told, identifier):
    call = ToolCall("1", "act", json.dumps({"id": identifier}))
    assert ungrounded(call, Request((say("user", told),))) == []


@pytest.mark.parametrize(
    ("told", "identifier"),
    [
        ("ORD-2024-0012", "ORD-2024"),
        ("550e8400-e29b-41d4-a716-446655440000", "550e8400-e29b"),
        ("It costs 12.50", "12"),
        ("415-555-0132", "415555"),
    ],
)
def test_the_start_of_an_identifier_was_not_told(told, identifier):
    call = ToolCall("1", "act", json.dumps({"id": identifier}))
    assert ungrounded(call, Request((say("user", told),))) == [identifier]


def test_a_result_that_the_client_appends_to_the_reply_is_told():
    system = Text("You have these tools: find.\nAction: a tool\nAction Input: its input")
    step = say("assistant", "Action: find\nAction Input: W111\nObservation: W222")
    call = ToolCall("1", "act", '{"ids": ["W111", "W222"]}')
    assert ungrounded(call, Request((say("user", "Go"), step), system=(system,))) == ["W111"]
