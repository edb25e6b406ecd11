"""Settings that a model of unknown name refuses, in the words that servers use."""

import pytest

from tests.support.samples import CHAT, MESSAGES, RESPONSES, question, tool
from tests.support.script import Say, error, score
from tests.wire.strict_hosts import forbidden, google_error
from vouchgate.errors import BackendError, Fault
from vouchgate.wire.corrections import Leeway, called_for, corrected

NAMED = {
    CHAT: {"type": "function", "function": {"name": "bash"}},
    MESSAGES: {"type": "tool", "name": "bash"},
    RESPONSES: {"type": "function", "name": "bash"},
}
STEP = Say(calls=[("bash", {"command": "ls"})])
ONLY_STRINGS = "Invalid tool_choice type: 'object'. Supported string values: none, auto, required"
MANDATORY = "Reasoning is mandatory for this endpoint and cannot be disabled."
NO_FORCING = 'tool_choice: type "tool" and "any" are not supported for this model.'


def after(words, fields):
    refusal = BackendError(Fault.REFUSED, words, status=400)
    return corrected(fields, called_for(refusal, fields, Leeway(rewritten=False)))


def forcing(format, **fields):
    other = tool(format)
    other.get("function", other)["name"] = "other"
    return question(format, tools=[other, tool(format)], tool_choice=NAMED[format], **fields)


async def test_a_forced_call_is_asked_for_in_words(start_in, backend, client, server):
    def serve(call):
        is_free = call.body["tool_choice"] in ("auto", {"type": "auto"})
        return STEP if is_free else error(400, NO_FORCING)

    backend.on(serve=serve)
    gateway = await start_in(server)
    assert [(await gateway.post(client, forcing(client))).status for _ in range(2)] == [200, 200]
    _, retry, later = backend.asked("serve")
    assert (retry.tool_names(), later.raw) == (["bash"], retry.raw)
    assert retry.texts()[-1].endswith("You must call the tool `bash` now. Do not answer in text.")


async def test_a_server_that_takes_only_strings_is_still_forced(gateway, backend):
    backend.on(attempt=[error(400, ONLY_STRINGS), STEP], readout=score(1))
    assert (await gateway.post(CHAT, forcing(CHAT))).tier == "local"
    sent = backend.last("attempt")
    assert (sent.body["tool_choice"], sent.tool_names()) == ("required", ["bash"])
    assert sent.texts() == ["Hi"]


async def test_what_thinking_rules_out_is_kept_where_it_is_off(gateway, backend):
    backend.on(serve=[error(400, "Thinking mode does not support this tool_choice"), STEP])
    for more in ({}, {"reasoning_effort": "none"}):
        await gateway.post(CHAT, forcing(CHAT, model="direct", **more))
    choices = [call.body["tool_choice"] for call in backend.calls]
    assert choices == [NAMED[CHAT], "auto", NAMED[CHAT]]


@pytest.mark.parametrize(
    ("words", "choice"),
    [
        ("The tool_choice parameter does not support being set to required or object", "auto"),
        ("tool_choice 'specified' is incompatible with thinking enabled", "auto"),
        ("Thinking may not be enabled when tool_choice forces tool use.", "auto"),
        ("tool_choice: Input should be 'auto'", "auto"),
        ("Tool choice is required, but model did not call a tool", NAMED[CHAT]),
    ],
)
def test_each_wording_about_a_forced_call(words, choice):
    assert after(words, forcing(CHAT))["tool_choice"] == choice


@pytest.mark.parametrize(
    ("level", "words", "nearest"),
    [
        ("none", "Unsupported value: 'none'. Supported values are: 'low' and 'high'.", "low"),
        ("minimal", "Unsupported value: 'minimal'. Supported values are: 'none', 'low'", "low"),
        ("xhigh", 'invalid reasoning value: xhigh (must be "high", "max", or "none")', "high"),
        ("max", "This model does not support effort level 'max'.", "high"),
        ("xhigh", "reasoning_effort: Input should be 'low', 'medium' or 'high'", "high"),
        ("high", "`reasoning_effort` must be one of `none` or `default`", None),
        ("high", "Unrecognized request argument supplied: reasoning_effort", None),
        ("high", '"codex-max" does not support thinking', None),
        ("high", "Something else is wrong.", "high"),
    ],
)
def test_the_nearest_effort(level, words, nearest):
    assert after(words, {"reasoning_effort": level}).get("reasoning_effort") == nearest


async def test_the_capable_tier_gets_the_nearest_effort(start_in, backend, client, server):
    effort = {
        CHAT: {"reasoning_effort": "xhigh"},
        MESSAGES: {"output_config": {"effort": "xhigh"}},
        RESPONSES: {"reasoning": {"effort": "xhigh"}},
    }
    backend.on(serve=[error(400, "The effort must be low, medium or high."), "Hello."])
    gateway = await start_in(server)
    for _ in range(2):
        assert (await gateway.post(client, question(client, **effort[client]))).status == 200
    assert [
        '"effort": "high"' in c.text.replace("reasoning_", "") for c in backend.asked("serve")
    ] == [False, True, True]


@pytest.mark.parametrize("target", [{"reasoning_effort": "max"}, {"extra_body": {"top_k": 3}}])
async def test_the_operators_settings_stay(start, backend, target):
    backend.on(serve=error(400, "This effort is not supported, and top_k is not supported."))
    assert (await (await start(cloud=target)).chat(model="direct")).status == 400
    assert len(backend.calls) == 1


@pytest.mark.parametrize(
    ("words", "fields", "left"),
    [
        (
            "property 'store' is unsupported, did you mean 'stop'?",
            {"store": False, "seed": 1},
            {"seed": 1},
        ),
        ("Unrecognized request arguments supplied: user, seed", {"user": "a", "seed": 1}, {}),
        ("invalid temperature: only 1 is allowed for this model", {"temperature": 0}, {}),
        (
            "`temperature` and `top_p` cannot both be specified.",
            {"temperature": 0, "top_p": 1},
            {"temperature": 0},
        ),
        ("context_management: Extra inputs are not permitted", {"context_management": {}}, {}),
        ("Model grok-4 does not support parameter presencePenalty.", {"presence_penalty": 1}, {}),
        ("Penalty is not enabled for this model", {"frequency_penalty": 1}, {}),
        (MANDATORY, {"reasoning": {"enabled": False}}, {}),
        (MANDATORY, {"reasoning_effort": "none"}, {}),
        ("parameter.enable_thinking must be set to false", {}, {"enable_thinking": False}),
        (
            "The `content[].thinking` in the thinking mode must be passed back to the API.",
            {},
            {"thinking": {"type": "disabled"}},
        ),
        (
            "adaptive thinking is not supported on this model",
            {"thinking": {"type": "adaptive"}},
            {},
        ),
        (
            '"thinking.type.enabled" is not supported. Use "thinking.type.adaptive".',
            {"thinking": {"type": "enabled", "budget_tokens": 2000}},
            {"thinking": {"type": "adaptive"}},
        ),
        (
            "This model does not support the effort parameter.",
            {"output_config": {"effort": "low", "format": {"a": 1}}},
            {"output_config": {"format": {"a": 1}}},
        ),
        ("temperature must be less than 2", {"temperature": 5}, {"temperature": 5}),
        ("Unknown parameter: 'response_format'", {"response_format": {}}, {"response_format": {}}),
    ],
)
def test_what_is_left_of_the_clients_own_settings(words, fields, left):
    assert after(words, fields) == left


@pytest.mark.parametrize("host", ["mistral", "gemini"])
async def test_unknown_fields_go_in_one_retry(gateway, backend, host):
    names = ["store", "stream_options", "prompt_cache_key", "max_completion_tokens"]
    listed = "\n".join(f'Unknown name "{name}": Cannot find field.' for name in names)
    refusal = forbidden(*([name] for name in names)) if host == "mistral" else google_error(listed)
    backend.on(serve=[refusal, "Hello."])
    kept = {"stream": True, "temperature": 0.5, "reasoning_effort": "low"}
    refused = dict(zip(names, [False, {"include_usage": True}, "key", 99], strict=True))
    for _ in range(2):
        assert (await gateway.chat(model="direct", **kept, **refused)).text == "Hello."
    assert len(backend.calls) == 3
    assert backend.last("serve").body.keys() == {"model", "messages", "max_tokens", *kept}


async def test_a_reasoning_model_gets_no_sampling_settings(start_in, backend, server):
    backend.refuses_sampling = True
    gateway = await start_in(server)
    for temperature in (0.2, 0.7):
        body = question(server, model="direct", temperature=temperature)
        assert (await gateway.post(server, body)).status == 200
    assert (len(backend.rebuffed), len(backend.calls)) == (1, 3)


async def test_one_bad_value_costs_no_other_request_its_setting(gateway, backend):
    backend.on(serve=[error(400, "temperature must be between 0 and 0.5"), "Hello."])
    for temperature in (0.9, 0.1):
        await gateway.post(MESSAGES, question(MESSAGES, model="direct", temperature=temperature))
    assert [call.body.get("temperature") for call in backend.calls] == [0.9, None, 0.1]


@pytest.mark.parametrize(
    ("words", "refused"),
    [
        ("Unrecognized request argument supplied: stop", '"stop"'),
        ("Argument not supported on this model: stop", '"stop"'),
        ("Unknown parameter: 'messages[2].reasoning_content'.", "reasoning_content"),
        ("Please remove the reasoning_content from your message.", "reasoning_content"),
        ("System messages are not supported by this model", '"system"'),
        ("Developer instruction is not enabled for models/x", '"system"'),
        ("user and assistant roles should be alternating", '"Again"'),
    ],
)
async def test_other_wordings_of_a_refused_history_or_stop(gateway, backend, words, refused):
    backend.on(serve=lambda call: error(400, words) if refused in call.text else "Fine.")
    history = [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "Hi"},
        {"role": "assistant", "content": "Hello.", "reasoning_content": "Hm."},
        {"role": "user", "content": "Sing"},
        {"role": "user", "content": "Again"},
    ]
    assert (await gateway.chat(history, model="direct", stop=["END"])).text == "Fine."


async def test_a_judge_that_lists_few_alternatives_still_scores(gateway, backend):
    refusal = error(400, "Invalid value for 'top_logprobs': must be less than or equal to 5.")
    backend.on(readout=lambda call: refusal if call.body["top_logprobs"] > 5 else score(0.9))
    assert (await gateway.chat()).reason == "verified"


async def test_a_cap_in_brackets_is_obeyed(gateway, backend):
    words = "max_tokens (384000) exceeds model's maximum output tokens (65536)"
    backend.on(serve=[error(400, words), "Hello."])
    assert (await gateway.chat(model="direct", max_tokens=384_000)).status == 200
    assert backend.last("serve").body["max_tokens"] == 65536
