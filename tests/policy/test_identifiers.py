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
    ],
)
def test_identifiers(arguments, missing):
    assert ungrounded(ToolCall("2", "act", json.dumps(arguments)), REQUEST) == missing
