"""Models that think in their text, and other replies that are not what they seem."""

import json

import pytest

from tests.support.histories import BASH
from tests.support.samples import MESSAGES, question
from tests.support.script import Say, score
from vouchgate.conversation.thinking import split_thinking


def tool(name, **schema):
    return {
        "type": "function",
        "function": {"name": name, "parameters": {"type": "object", **schema}},
    }


@pytest.fixture(autouse=True)
def lenient_judge(backend):
    backend.on(readout=score(0.99), typing="chat")


@pytest.mark.parametrize(
    ("text", "split"),
    [
        ("\n<think>Hm.</think>\n\nParis", ("Hm.", "Paris")),
        ("Hm.\n</think>\n\nParis", ("Hm.\n", "Paris")),
        ("<think>Hm.", ("Hm.", "")),
        ("[THINK]Hm.[/THINK]Paris", ("Hm.", "Paris")),
        ("<seed:think>Hm.</seed:think>Paris", ("Hm.", "Paris")),
        ("<|channel>thought\nHm.<channel|>Paris", ("\nHm.", "Paris")),
        ("thought\n<channel|>Paris", ("thought\n", "Paris")),
        ("<longcat_think>Hm.</longcat_think>Paris", ("Hm.", "Paris")),
        ("<|think|>Hm.<|end|><|begin|>assistant<|content|>Paris", ("Hm.", "Paris")),
        ("<unused94>thought\nHm.<unused95>Paris", ("\nHm.", "Paris")),
        ("Hm.\n[BEGIN FINAL RESPONSE]\nParis", ("Hm.\n", "Paris")),
        ("Here are my reasoning steps: it is the capital, so Paris.", None),
        ("\ufeff<think>Hm.", ("Hm.", "")),
        ("<thought>Hm.</thought>Paris", ("Hm.", "Paris")),
        ("<ifm|think>Hm.</ifm|think>Paris", ("Hm.", "Paris")),
        ("<|START_THINKING|>Hm.<|END_THINKING|>Paris", ("Hm.", "Paris")),
        ("analysisWe answer.assistantfinalParis", ("We answer.", "Paris")),
        ("analysisWe answer.", ("We answer.", "")),
        ("<think></think>\n<think>Hm.</think>Paris", ("\nHm.", "Paris")),
        ("<think></think><think>Hm.", ("\nHm.", "")),
        ("Hm.\n</think> Paris", ("Hm.\n", "Paris")),
        ('Hm</think>"Paris"', ("Hm", '"Paris"')),
        ("A stray `.\nHm.</think>Paris", ("A stray `.\nHm.", "Paris")),
        ("<THINK>Hm.</THINK>Paris", ("Hm.", "Paris")),
        ("<reasoning>Hm.</reasoning>Paris", ("Hm.", "Paris")),
        ("<|start|>assistant<|channel|>analysis<|message|>Hm.", ("Hm.", "")),
        ('It ends with "</think>", and answers.', None),
        ("analysis of the soil shows lime.", None),
        ("analysisResult is a variable.", None),
        ("Paris", None),
        ("Its thoughts end with `</think>`.", None),
        ("Its thoughts end with </think> and then it answers.", None),
        ("Like this:\n```\n<think>Hm.</think>\n```", None),
        ("It writes <think>so</think>\nand then answers.", None),
    ],
)
def test_reasoning_is_what_a_text_begins_with(text, split):
    assert split_thinking(text) == split


@pytest.mark.parametrize(
    "attempt", ["<think>A park.</think>\n\n", "<think>A park.", "A park.</think>"]
)
async def test_a_reply_that_only_thinks_is_no_answer(gateway, backend, stream, attempt):
    backend.on(attempt=attempt)
    assert (await gateway.chat(stream=stream)).text == "capable answer"


async def test_reasoning_picks_no_branch_and_is_not_judged(gateway, backend, stream):
    attempt = "<think>\nA draft:\n```\nDRAFT\n```\n</think>\n\nMany happy returns!"
    backend.on(attempt=attempt)
    result = await gateway.chat(stream=stream)
    assert (result.reason, result.branch, result.text) == ("verified", "chat", attempt)
    assert "DRAFT" not in backend.last("readout").text
    translated = await gateway.post(MESSAGES, question(MESSAGES, model="gw", stream=stream))
    assert (b"returns" in translated.raw, b"DRAFT" in translated.raw) == (True, False)


async def test_json_reaches_the_client_without_it(gateway, backend, stream):
    backend.on(attempt='<think>Hm.</think>{"city": "Paris"}')
    result = await gateway.chat(stream=stream, response_format={"type": "json_object"})
    assert (result.reason, json.loads(result.text)) == ("verified", {"city": "Paris"})


@pytest.mark.parametrize(("label", "reason"), [("coding", "coding"), ("chat", "verified")])
async def test_a_label_is_read_behind_it(gateway, backend, label, reason):
    backend.on(typing=f"<think>\n\n</think>\n\n{label}")
    assert (await gateway.chat()).reason == reason


@pytest.mark.parametrize(
    ("said", "reason"),
    [
        ("<think>Hm.</think><response>{}</response>", "verified"),
        ("<think>\n\n</think>\n<answer>\n{}\n</answer>", "verified"),
        ("Hm.\n[BEGIN FINAL RESPONSE]\n{}\n[END FINAL RESPONSE]", "verified"),
        ("<think>Hm.</think><answer>no</answer><answer>{}</answer>", "unverified"),
        ("<answer>{}</answer>", "unverified"),
    ],
)
async def test_a_judge_that_thinks_may_mark_out_its_answer(gateway, backend, said, reason):
    backend.on(readout=score(0.01), deliberation=said.format("yes"))
    assert (await gateway.chat()).reason == reason


@pytest.mark.parametrize("in_text", [False, True])
async def test_a_judge_that_cannot_stop_thinking_gives_a_label_and_a_verdict(
    gateway, backend, in_text
):
    def thinking(answer):
        def say(call):
            if call.body["max_tokens"] > 2000:
                return f"<think>Hm.</think>{answer}" if in_text else Say(answer, reasoning="Hm.")
            thought = {"text": "<think>"} if in_text else {"reasoning": "Hm"}
            return Say(**thought, finish="length", top={"Hm": 0.9, "yes": 0.001})

        return say

    backend.on(typing=thinking("chat"), readout=thinking("yes"), deliberation=thinking("yes"))
    for task in "AB":
        result = await gateway.chat(task)
        assert (result.reason, result.branch, result.score) == ("verified", "chat", None)
    assert len(backend.asked("typing")) == 3


@pytest.mark.parametrize("choice", ["auto", "none"])
async def test_a_call_written_as_text_is_never_served(gateway, backend, stream, choice):
    backend.on(attempt='I will look first.\n\n[bash(command="ls reports")]')
    result = await gateway.chat(tools=[BASH], tool_choice=choice, stream=stream)
    assert (result.reason, result.text) == ("malformed_tool_call", "capable answer")


async def test_empty_arguments_suit_only_a_tool_that_needs_none(gateway, backend, stream):
    backend.on(attempt=[Say(calls=[("rooms", "")]), Say(calls=[("bash", "")])])
    served = await gateway.chat(tools=[tool("rooms"), BASH], stream=stream)
    assert (served.reason, b'"arguments":"{}"' in served.raw) == ("tool_call", True)
    assert (await gateway.chat(tools=[BASH], stream=stream)).reason == "malformed_tool_call"


async def test_an_answer_through_an_output_tool_is_judged(gateway, backend):
    backend.on(attempt=Say(calls=[("final_result", {"city": "Lyon"})]), readout=score(0.01))
    result = await gateway.chat(tools=[BASH, tool("final_result")], tool_choice="required")
    assert result.reason == "unverified"


@pytest.mark.parametrize(
    ("name", "on", "off"),
    [
        ("web_search_options", {}, None),
        ("plugins", [{"id": "web"}], [{"id": "file-parser"}]),
        ("data_sources", [{"type": "azure_search"}], []),
        ("search_parameters", {}, {"mode": "off"}),
        ("enable_search", True, False),
    ],
)
async def test_a_request_for_a_web_search_is_not_attempted(gateway, name, on, off):
    results = [await gateway.chat(tools=[BASH], **{name: value}) for value in (on, off)]
    assert [result.reason for result in results] == ["unsupported_content", "verified"]
