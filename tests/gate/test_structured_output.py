"""An attempt must be the JSON that its request asks for."""

import pytest

from tests.support.histories import BASH, user
from tests.support.script import Say, score

SCHEMA = {
    "type": "object",
    "properties": {"city": {"$ref": "#/$defs/name"}},
    "required": ["city"],
    "additionalProperties": False,
    "$defs": {"name": {"type": "string"}},
}
ANY_OBJECT = {"type": "json_object"}
QUESTION = "Name the capital of France, in JSON."
VALID = '{"city": "Paris"}'


def wanting(schema):
    return {"type": "json_schema", "json_schema": {"name": "place", "schema": schema}}


@pytest.mark.parametrize(
    ("wanted", "attempt"),
    [
        (ANY_OBJECT, "Paris"),
        (ANY_OBJECT, '["Paris"]'),
        (ANY_OBJECT, f"```json\n{VALID}\n```"),
        (ANY_OBJECT, f"{VALID} Hope that helps."),
        (ANY_OBJECT, '{"size": NaN}'),
        (ANY_OBJECT, Say('{"city": "Par', finish="length")),
        (ANY_OBJECT, "[" * 5000),
        (wanting(SCHEMA), "{}"),
        (wanting(SCHEMA), '{"city": 75}'),
        (wanting(SCHEMA), '{"city": "Paris", "country": "France"}'),
    ],
    ids=range(10),
)
async def test_broken_output_escalates_with_no_verifier_asked(gateway, backend, wanted, attempt):
    backend.on(attempt=attempt, readout=score(0.99))
    result = await gateway.chat(QUESTION, response_format=wanted, max_tokens=5)
    assert (result.reason, result.text) == ("invalid_output", "capable answer")
    assert set(backend.purposes) - {"typing"} == {"attempt", "serve"}


@pytest.mark.parametrize(
    ("wanted", "attempt"),
    [
        (ANY_OBJECT, f"\n{VALID}\n"),
        (wanting(SCHEMA), VALID),
        (wanting({"type": "array"}), '["Paris"]'),
        ({"type": "text"}, "Paris"),
    ],
)
async def test_valid_output_still_needs_its_evidence(gateway, backend, wanted, attempt, stream):
    backend.on(attempt=attempt, readout=[score(0.99), score(0.01)], deliberation="no")
    for reason in ("verified", "unverified"):
        assert (
            await gateway.chat(QUESTION, response_format=wanted, stream=stream)
        ).reason == reason


FORMAT = {"type": "json_schema", "schema": SCHEMA}
OTHER_FORMATS = {
    "/v1/messages": {
        "messages": [user(QUESTION)],
        "max_tokens": 50,
        "output_config": {"format": FORMAT},
    },
    "/v1/responses": {"input": QUESTION, "text": {"format": FORMAT | {"name": "place"}}},
}


@pytest.mark.parametrize("path", OTHER_FORMATS)
async def test_every_format_can_ask_for_a_schema(gateway, backend, path):
    backend.on(attempt=['{"city": 75}', VALID], readout=score(0.99))
    for reason in ("invalid_output", "verified"):
        result = await gateway.send("POST", path, json={"model": "gw", **OTHER_FORMATS[path]})
        assert result.reason == reason


async def test_a_tool_step_need_not_be_json(gateway, backend):
    backend.on(attempt=Say("Let me look.", calls=[("bash", {"command": "ls"})]))
    result = await gateway.chat(QUESTION, tools=[BASH], response_format=wanting(SCHEMA))
    assert result.reason == "tool_call"


async def test_a_schema_makes_the_gateway_fetch_nothing(gateway, backend):
    backend.pages["/schema"] = {"type": "array"}
    backend.on(attempt=[VALID, "Paris"], readout=score(0.99))
    wanted = wanting({"$ref": f"{backend.url}/schema"})
    for reason in ("verified", "invalid_output"):
        assert (await gateway.chat(QUESTION, response_format=wanted)).reason == reason
    assert "/schema" not in [call.path for call in backend.calls]
