import pytest

from tests.support.histories import BASH, assistant, system, user
from tests.support.script import Say, error, score


async def test_verifier_requests_carry_nothing_of_the_clients_but_the_record(start, backend):
    gateway = await start(cloud_judge_target="cloud", local={"system_prompt": "Operator's words"})
    backend.on(typing="chat", evidence="yes", attempt="Mail ann@example.com")
    await gateway.chat(
        [system("Be brief."), user("My key is sk-abcdefghijklmnopqrstuv")],
        tools=[BASH],
        temperature=1.7,
        stop=["no"],
        logit_bias={"1": 100},
        response_format={"type": "text"},
        stream=True,
    )
    calls = [call for call in backend.calls if call.purpose not in ("attempt", "serve")]
    assert len(calls) == 5
    for call in calls:
        assert [message["role"] for message in call.body["messages"]] == ["system", "user"]
        assert not {"tools", "stop", "logit_bias", "response_format", "stream"} & call.body.keys()
        assert call.body.get("temperature") != 1.7
        for private in ("sk-abc", "ann@", "Operator's words"):
            assert private not in call.text


async def test_the_readout_asks_for_logprobs_with_thinking_off(start, backend):
    gateway = await start(local={"reasoning_effort": "high"})
    await gateway.chat()
    body = backend.last("readout").body
    assert (body["logprobs"], body["top_logprobs"], body["max_tokens"]) == (True, 20, 1)
    assert body["chat_template_kwargs"] == {"enable_thinking": False}
    assert body["reasoning_effort"] == "none"


async def test_the_label_call_sees_the_previous_exchange(gateway, backend):
    await gateway.chat([user("Ancient"), user("Plan a trip"), assistant("To Oslo?"), user("Yes")])
    text = backend.last("typing").text
    assert "Plan a trip" in text
    assert "To Oslo?" in text
    assert "Ancient" not in text


@pytest.mark.parametrize(
    ("field", "complaint", "still_sent"),
    [
        ("chat_template_kwargs", "Unknown parameter: 'chat_template_kwargs'.", "reasoning_effort"),
        ("reasoning_effort", 'invalid think value: "none"', "chat_template_kwargs"),
        ("max_tokens", "Use 'max_completion_tokens' instead.", "max_completion_tokens"),
        ("reasoning_effort", "Bad request.", "logprobs"),
    ],
)
async def test_a_refused_field_is_dropped_for_good(start, backend, field, complaint, still_sent):
    gateway = await start(task_typing=False)
    backend.on(readout=lambda call: error(400, complaint) if field in call.body else score(0.9))
    assert [(await gateway.chat()).reason for _ in range(2)] == ["verified"] * 2
    assert [field in call.body for call in backend.asked("readout")] == [True, False, False]
    assert still_sent in backend.last("readout").body


async def test_an_unrelated_refusal_does_not_switch_thinking_on(start, backend):
    gateway = await start(task_typing=False)
    backend.on(readout=[error(400), error(400), score(0.9)])
    assert [(await gateway.chat()).reason for _ in range(2)] == ["unverified", "verified"]
    assert "reasoning_effort" in backend.last("readout").body


@pytest.mark.parametrize(
    "logprobs",
    [{}, {"logprobs": None}, {"logprobs": {"content": []}}, {"logprobs": {"content": "odd"}}],
)
async def test_fault_1_no_logprobs_is_no_score_and_one_warning(gateway, backend, caplog, logprobs):
    choice = {"message": {"content": "yes"}, "finish_reason": "stop", **logprobs}
    backend.on(readout=Say(body={"choices": [choice]}))
    for _ in range(2):
        result = await gateway.chat()
        assert (result.reason, result.score) == ("unverified", None)
    assert caplog.text.count("targets.local (llm_clients.near) gave no logprobs") == 1


@pytest.mark.parametrize(
    "verdict",
    [Say("yes", finish="length"), Say("yes", finish="odd"), Say(reasoning="yes"), error(500)],
)
async def test_a_void_verdict_approves_nothing(gateway, backend, verdict):
    backend.on(deliberation=verdict)
    assert (await gateway.chat()).reason == "unverified"


async def test_a_separate_judge_is_asked(start, backend):
    judge = {"targets.judge": {"id": "referee", "llm_client": "near"}}
    await (await start(judge_target="judge", tables=judge)).chat()
    judged = {call.purpose for call in backend.calls if call.body["model"] == "referee"}
    assert judged == {"typing", "readout", "deliberation"}
