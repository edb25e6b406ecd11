"""Chat servers with rules of their own, each as a mock that refuses what breaks them."""

import json
from typing import get_args

import pytest

from tests.support.agent import COMPACTED, DIGEST, NOTE, NOTED, long_run
from tests.support.histories import BASH, OK, assistant, run, system, user
from tests.support.recordings import conversations
from tests.support.samples import MESSAGES, RESPONSES, agent_run, question
from tests.support.script import Say, error, score
from tests.wire.strict_hosts import RULES, mistral
from vouchgate.config.settings import ProfileName
from vouchgate.errors import Fault
from vouchgate.wire.chat import adaptations
from vouchgate.wire.faults import read_error
from vouchgate.wire.profiles import PROFILES, adapted, called_for_by, needs_of

# No refusal tells of a cache that goes unused.
CHOSEN = [(name, True) for name in RULES]
CHOSEN += [(name, False) for name in RULES if name != "openrouter_claude"]


def obeying(rule, otherwise):
    return lambda call: rule(call.body) or otherwise


def test_every_profile_has_a_mock_with_a_source_and_can_be_named():
    assert {*RULES} == {*PROFILES} == {*get_args(ProfileName)} - {"plain"}
    assert all("https://" in rule.__doc__ for rule in RULES.values())


@pytest.mark.parametrize("route", [NOTED, COMPACTED], ids=["note", "digest"])
@pytest.mark.parametrize(("profile", "by_hand"), CHOSEN)
@pytest.mark.slow
async def test_a_handoff_of_another_models_steps(start, backend, stream, profile, route, by_hand):
    backend.extra_fields = {"cache_control"}
    backend.on(serve=obeying(RULES[profile], "capable answer"))
    gateway = await start(cloud={"profile": profile if by_hand else None}, **route)
    tries = []
    for count in (6, 7, 8):
        history = long_run(count)
        history[1] |= {"reasoning_content": "Hm."}
        backend.calls.clear()
        result = await gateway.chat(history, tools=[BASH], stream=stream, max_tokens=99, stop="END")
        assert (result.text, NOTE in backend.last("serve").text) == ("capable answer", True)
        tries.append(len(backend.asked("serve")))
    assert (tries if by_hand else tries[2:]) == [1] * (3 if by_hand else 1)


@pytest.mark.parametrize("client", [MESSAGES, RESPONSES])
@pytest.mark.parametrize("profile", RULES)
@pytest.mark.slow
async def test_a_run_goes_on_after_its_handoff(start, connect, backend, client, profile):
    backend.extra_fields = {"cache_control"}
    step = Say(calls=[("bash", {"command": "ls"})], reasoning="Hm.")
    replies = iter([step, "Done."])
    backend.on(attempt=[step, "All done."])
    backend.on(serve=lambda call: RULES[profile](call.body) or next(replies))
    named = profile if profile == "openrouter_claude" else None
    sdk, body = connect(client, await start(cloud={"profile": named}, **NOTED)), agent_run(client)
    for _ in range(2):
        sdk.answer(body, await sdk.ask(body), "fine")
    assert (await sdk.ask(body)).text == "Done."
    assert (len(backend.last("serve").calls()), NOTE in backend.last("serve").text) == (2, True)


async def test_a_template_that_refuses_inside_a_200_is_obeyed(gateway, backend):
    def attempt(call):
        words = b'data: {"error": {"message": "Conversation roles must alternate"}}\n\n'
        return Say(body=words) if RULES["gemma"](call.body) else "local answer"

    backend.on(attempt=attempt, readout=score(0.9))
    for _ in range(2):
        assert (await gateway.chat([user("A"), user("B")], stream=True)).reason == "verified"
    assert len(backend.asked("attempt")) == 3


@pytest.mark.parametrize(
    ("history", "words", "sent"),
    [
        (
            [user("Hi") | {"timestamp": 1}],
            "'messages.0' : for 'role:user' the following must be satisfied"
            "[('messages.0' : property 'timestamp' is unsupported)]",
            [user("Hi")],
        ),
        (
            [{"role": "developer", "content": "Be brief."}, user("Hi")],
            "messages[0].role: unknown variant `developer`, expected one of `system`, `user`",
            [system("Be brief."), user("Hi")],
        ),
        (
            [user("Hi"), assistant("Sum up.")],
            "Assistant response prefill is incompatible with enable_thinking.",
            [user("Hi"), assistant("Sum up."), user("(Go on from where your last message ends.)")],
        ),
        (
            [user("Hi"), assistant("A") | {"reasoning_content": "Hm."}, user("B")],
            "Cannot pass both content and thinking in an assistant message with tool calls!",
            [user("Hi"), assistant("A"), user("B")],
        ),
        (
            [user("Hi"), assistant("A") | {"reasoning_details": [{"data": "x"}]}, user("B")],
            "Unable to submit request because Thought signature is not valid",
            [user("Hi"), assistant("A"), user("B")],
        ),
    ],
)
async def test_a_refused_history_is_mended(gateway, backend, history, words, sent):
    backend.on(serve=[error(400, words), "Hello."])
    assert (await gateway.chat(history, model="direct", user="me")).text == "Hello."
    assert backend.last("serve").body == {"model": "big", "messages": sent, "user": "me"}


async def test_a_local_template_is_known_by_its_models_name(start, backend):
    backend.on(attempt=obeying(mistral, "local answer"), readout=score(0.9))
    gateway = await start(local={"id": "Devstral-Small-2"})
    reminder = user("<system-reminder>One line.</system-reminder>")
    history = [system("Be brief."), assistant("Hello."), user("Hi."), *run(OK), reminder]
    assert (await gateway.chat(history, tools=[BASH])).reason == "verified"
    (call,) = backend.asked("attempt")
    assert [
        word for word in ("Hi.", "Fix the bug.", "fine", "One line.") if word not in call.text
    ] == []
    assert call.calls()[0][0] == call.results()[0][0]


async def test_a_refusal_that_nothing_mends_reaches_the_client_once(gateway, backend):
    backend.on(serve=error(400, "Conversation roles must alternate."))
    assert ((await gateway.chat(model="direct")).status, len(backend.calls)) == (400, 1)


def test_a_real_signature_stays():
    signed = {"id": "a", "extra_content": {"google": {"thought_signature": "real"}}}
    fields = {"messages": [{"role": "assistant", "tool_calls": [signed, {"id": "b"}]}]}
    assert adaptations.thought_signatures(fields) is fields


@pytest.mark.parametrize(
    ("host", "model", "by_hand", "names"),
    [
        ("api.groq.com", "gemma-7b-it", None, ["groq", "gemma"]),
        ("api.openai.com", "gpt-5-mini", None, ["openai_reasoning"]),
        ("api.openai.com", "gpt-4.1", None, []),
        ("127.0.0.1:11434", "gpt-oss:20b", None, []),
        ("openrouter.ai", "anthropic/claude-sonnet-5", None, ["openrouter_claude"]),
        ("openrouter.ai", "google/gemini-3-pro", None, ["openrouter_gemini"]),
        ("gemma-box:8080", "qwen3", None, []),
        ("127.0.0.1:8080", "ministral-3-8b", "plain", []),
    ],
)
def test_a_profile_is_chosen_by_host_and_model(host, model, by_hand, names):
    assert needs_of(host, model, by_hand) == {n for name in names for n in PROFILES[name].needs}


@pytest.mark.parametrize(
    "body",
    [
        b'{"message": "The model\'s context length is only 4096 tokens."}',
        b'{"error": {"message": "max_tokens must be at least 1, got -12."}}',
        b'{"error": "Cannot truncate prompt with n_keep (5000) >= n_ctx (4096)"}',
        b'[{"error": {"message": "The input token count (9) exceeds the maximum."}}]',
        b'{"error": {"message": "Failed", "metadata": {"raw": "prompt is too long"}}}',
    ],
)
def test_each_servers_words_for_an_overflow(body):
    found = read_error(body, 400)
    assert (found.fault, "{" in str(found)) == (Fault.OVERFLOW, False)


def test_claude_behind_openrouter_is_cached_once_a_conversation_goes_on():
    def marked(messages):
        sent = adapted({"messages": messages}, {*PROFILES["openrouter_claude"].needs})["messages"]
        return [place for place, one in enumerate(sent) if "cache_control" in json.dumps(one)]

    assert marked([system("Be brief."), user("Hi.")]) == []
    assert marked([system("Be brief."), *run(OK)]) == [0, 3]
    own = [{"type": "text", "text": "Hi.", "cache_control": {"type": "ephemeral"}}]
    assert marked([system("Be brief."), user(own), assistant("Yes?"), user("Go.")]) == [1]


@pytest.mark.parametrize("cause", [{"error": {"code": 502, "message": "Overloaded"}}, {}])
async def test_an_error_inside_a_choice_is_no_answer(gateway, backend, cause):
    choice = {"message": {"role": "assistant", "content": "Half an"}, "finish_reason": "error"}
    failed = Say(body={"choices": [choice | cause]})
    backend.on(attempt=failed, serve=failed, readout=score(1))
    result = await gateway.post(MESSAGES, question(MESSAGES))
    assert (result.reason, result.status) == ("local_unavailable", 502)
    assert (b"Overloaded" in result.raw) is bool(cause)


@pytest.mark.parametrize("profile", ["mistral", "gemma"])
async def test_each_recorded_conversation_obeys_a_strict_template(start, backend, profile):
    """Its last request, as an attempt, and then after a digest."""
    backend.on(attempt="")
    target = {"profile": profile}
    gateway = await start(local=target, cloud=target, **COMPACTED)
    for calls in conversations().values():
        last = [call for call in calls if not call.endpoint.endswith("count_tokens")][-1]
        result = await gateway.send("POST", last.path, json=last.body | {"model": "gw"})
        assert result.status == 200
    sent = [*backend.asked("attempt"), *backend.asked("serve")]
    assert len(backend.asked("attempt")) > 10
    assert sum(DIGEST in call.text for call in sent) > 5
    assert [call.serial for call in sent if RULES[profile](call.body)] == []


async def test_a_model_that_wants_reasoning_on_every_reply_gets_it(start, backend):
    """https://github.com/NousResearch/hermes-agent/issues/17341
    https://github.com/MoonshotAI/kimi-cli/issues/2141
    """

    def serve(call):
        replies = [one for one in call.body["messages"] if one["role"] == "assistant"]
        words = "The `reasoning_content` in the thinking mode must be passed back to the API."
        return "Yes." if all(one.get("reasoning_content") for one in replies) else error(400, words)

    backend.on(serve=serve)
    gateway = await start(cloud={"profile": "deepseek"})
    history = [user("Hi"), assistant("Hello."), *run(OK)]
    for _ in range(2):
        assert (await gateway.chat(history, model="direct", tools=[BASH])).status == 200
    assert len(backend.calls) == 3


@pytest.mark.parametrize(
    ("words", "given", "sent"),
    [
        ("Assistant message must have either content or tool_calls", {"content": ""}, "OK."),
        ("message at position 1 with role 'assistant' must not be empty", {"content": ""}, "OK."),
        (
            "Extra inputs are not permitted, field: 'messages[1].reasoning', value: 'Hm.'",
            {"content": "Hello.", "reasoning": "Hm."},
            "Hello.",
        ),
    ],
)
def test_a_refused_reply_in_the_history_is_mended(words, given, sent):
    needs = called_for_by(read_error(json.dumps({"error": words}).encode(), 400))
    fields = adapted({"messages": [user("Hi"), {"role": "assistant"} | given, user("And?")]}, needs)
    assert fields["messages"][1] == {"role": "assistant", "content": sent}
