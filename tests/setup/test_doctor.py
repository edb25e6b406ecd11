from dataclasses import replace

import pytest

from tests.support.backend import scripted_backend
from tests.support.clock import silence
from tests.support.gateway import KEY, config_text
from tests.support.process import finished
from tests.support.script import HANG, Say, error, score
from vouchgate import prompts
from vouchgate.cli.doctor.report import print_report
from vouchgate.config import parse_config
from vouchgate.setup.doctor import probes

WINDOW = 32768


def kind(call):
    if call.body["model"] != "small":
        return "capable"
    text = call.texts()[-1]
    if text.endswith(prompts.TYPING):
        return "label"
    if text.endswith((prompts.READOUT, prompts.DELIBERATION)):
        check = "score" if call.body.get("logprobs") else "verdict"
        return f"{'wrong' if 'Tokyo' in text else 'right'}_{check}"
    if "tools" in call.body:
        return "tools"
    if len(call.raw) > 80_000:
        return "agent"
    return "greeting" if text == "Say OK." else "count"


def script(backend, **faults):
    """A healthy server, but for `faults`: a reply, or a list of them, for a kind of call."""
    replies = {
        "right_score": score(0.95),
        "wrong_score": score(0.05),
        "right_verdict": "yes",
        "wrong_verdict": "no",
    } | faults

    def reply(call):
        say = replies.get(kind(call), "OK")
        return say.pop(0) if isinstance(say, list) else say

    backend.on(probe=reply)


def ollama(backend, window):
    backend.pages["/api/ps"] = {"models": [{"model": "small:latest", "context_length": window}]}


def chats(backend):
    return [call for call in backend.calls if call.body]


@pytest.fixture
def doctor(backend, capsys):
    """Run the checks, expect so many problems, and give the report."""
    ollama(backend, WINDOW)
    script(backend)

    async def doctor(problems, *, agent=False, local=(), **options):
        text = config_text(backend.url, local={"context_window": WINDOW} | dict(local), **options)
        found = await print_report(parse_config(text, "test.toml", {"CLOUD_KEY": KEY}), agent=agent)
        report = capsys.readouterr().out
        assert found == problems, report
        assert KEY not in report
        return report

    return doctor


async def test_a_healthy_setup_costs_one_tiny_paid_call(doctor, backend):
    report = await doctor(0)
    assert "targets.local (local, judge): small" in report
    assert set(backend.purposes) == {"probe"}
    [paid] = [call for call in backend.calls if "authorization" in call.headers]
    assert len(paid.raw) < 200
    assert paid.body["max_completion_tokens"] == 16


@pytest.mark.slow
async def test_exit_statuses(doctor, backend, tmp_path):
    path = tmp_path / "gate.toml"
    for window, expected in ((WINDOW, 0), (WINDOW + 1, 1), (-1, 2)):
        path.write_text(config_text(backend.url, local={"context_window": window}))
        status, output = await finished("doctor", "--config", path)
        assert status == expected, output


async def test_config_warnings_are_notes(doctor):
    assert 'mode is "off"' in await doctor(0, mode="off")


async def test_unreachable(doctor):
    async with scripted_backend() as stopped:
        pass
    report = await doctor(1, near={"base_url": f"{stopped.url}/v1"}, agent=True)
    assert "Start the server, or correct llm_clients.near.base_url" in report
    assert "Not timed" in report


async def test_a_server_that_hangs(doctor, backend):
    script(backend, capable=Say(after=silence(101)))
    assert "timed out" in await doctor(1, far={"timeout_ms": 100_000})


async def test_patience_ends_before_timeout_ms(doctor, backend, monkeypatch):
    monkeypatch.setattr(probes, "PATIENCE_SECONDS", 0.05)
    backend.on(probe=HANG)
    assert "No reply came in 0.05 seconds" in await doctor(2)


async def test_a_base_url_without_v1(doctor, backend):
    backend.pages["/v1/models"] = {"data": [{"id": "small"}]}
    assert "Add /v1" in await doctor(1, near={"base_url": backend.url})


async def test_a_wrong_path_is_not_blamed_on_v1(doctor, backend):
    report = await doctor(1, near={"base_url": f"{backend.url}/api"})
    assert "Check llm_clients.near.base_url" in report


async def test_a_bad_key_and_a_missing_one(doctor, backend):
    backend.on(probe=error(401, f"Incorrect API key: {KEY[:9]}***"))
    report = await doctor(2)
    assert "llm_clients.near.api_key_env" in report
    assert "Set CLOUD_KEY" in report
    assert KEY[:9] not in report


@pytest.mark.parametrize("status", [400, 404])
async def test_an_unknown_model(doctor, backend, status):
    names = [*(f"other-{number}" for number in range(20)), "small:8b"]
    backend.pages["/v1/models"] = {"data": [{"id": name} for name in names]}
    script(backend, greeting=error(status, "That is not a valid model ID."))
    report = await doctor(1)
    assert 'no model "small"' in report
    assert "It has: small:8b, " in report
    assert "and 9 more" in report


async def test_a_refusal_of_a_listed_model_is_quoted(doctor, backend):
    backend.pages["/v1/models"] = {"data": [{"id": "big"}]}
    script(backend, capable=error(400, "Unknown parameter: top_k"))
    assert "> Unknown parameter: top_k" in await doctor(1)


async def test_a_reasoning_model_that_spends_the_tiny_limit_is_healthy(doctor, backend):
    script(backend, capable=error(400, "max_tokens or model output limit was reached."))
    await doctor(0)


async def test_server_text_is_printable_and_holds_no_secret(doctor, backend):
    script(backend, greeting=error(500, f"\x1b]0;title\x07\n{KEY} header-secret"))
    far = {"extra_headers": {"x-auth": "Key header-secret"}}
    report = await doctor(1, far=far, near={"base_url": f"{backend.url}/v1?key=in-the-query"})
    assert r"> \x1b]0;title\x07 [redacted] [redacted]" in report
    assert "in-the-query" not in report


@pytest.mark.parametrize(
    ("faults", "expected"),
    [
        ({"right_score": "yes"}, "Update Ollama to 0.12.11"),
        ({"right_score": error(403, "No logprobs for you.")}, "A call for logprobs failed"),
        ({"label": Say(reasoning="Let me see")}, "Thinking will not switch off"),
        ({"label": "<think>Let me see"}, "Thinking will not switch off"),
        ({"label": error(500)}, "A judge call failed"),
        ({"wrong_score": score(0.9)}, "cannot tell right from wrong"),
        ({"right_score": score(0.1)}, "cannot tell right from wrong"),
        ({"right_score": score(0.65)}, "thresholds.answer"),
        ({"right_score": Say("The", top={"The": 0.9, "yes": 0.1})}, "some other word"),
        ({"wrong_verdict": "yes"}, "yes to a wrong one"),
        ({"right_verdict": "It may be."}, "neither yes nor no to a right answer"),
        ({"tools": error(400, "small does not support tools")}, "`ollama show`"),
        ({"count": Say(prompt_tokens=130), "tools": Say(prompt_tokens=130)}, "drops tools"),
    ],
)
async def test_each_fault_is_one_problem(doctor, backend, faults, expected):
    script(backend, **faults)
    assert expected in await doctor(1, min_readout_mass=0.5)


async def test_a_route_without_tools_is_not_tried_with_them(doctor, backend):
    script(backend, tools=error(400))
    await doctor(0, tool_calling=False)


async def test_a_server_without_usage_gets_notes(doctor, backend):
    script(backend, count=Say(body={"choices": [{"message": {"content": "Noon."}}]}))
    report = await doctor(0)
    assert "reports no usage" in report
    assert "no telling whether tools" in report


@pytest.mark.parametrize("detect", [True, False])
async def test_usage_that_leaves_out_cached_tokens(doctor, backend, detect):
    script(backend, count=[Say(prompt_tokens=900), Say(prompt_tokens=1)])
    report = await doctor(int(detect), local={"detect_truncation": detect})
    assert ("set detect_truncation = false in [targets.local]" in report) is detect


@pytest.mark.parametrize(
    ("configured", "served", "problems", "expected"),
    [
        (4096, 4096, 1, "OLLAMA_CONTEXT_LENGTH=16384"),
        (8192, 8192, 0, "window is 8192 tokens"),
        (32768, 8192, 1, "Set targets.local.context_window = 8192"),
        (4096, 32768, 1, "Set targets.local.context_window = 32768"),
        (8192, 32768, 0, "Set targets.local.context_window = 32768"),
        (None, 8192, 1, "silently cuts"),
        (None, None, 0, "does not say"),
        (8192, None, 0, "does not confirm"),
    ],
)
async def test_windows(doctor, backend, configured, served, problems, expected):
    ollama(backend, served)
    assert expected in await doctor(problems, local={"context_window": configured})


async def test_a_discovered_window_needs_no_setting(doctor, backend):
    backend.pages = {"/props": {"default_generation_settings": {"n_ctx": 2048}}}
    near = {"context_discovery": "llama_cpp"}
    assert "--ctx-size" in await doctor(1, near=near, local={"context_window": None})


async def test_a_local_model_that_is_no_judge_is_not_tried_as_one(doctor, backend):
    script(backend, capable=replace(score(0.5), text="answer"))
    report = await doctor(1, judge_target="cloud")
    assert "targets.cloud (judge, capable)" in report
    assert {kind(call) for call in chats(backend)} == {"greeting", "count", "tools", "capable"}
    assert max(call.body["max_tokens"] for call in chats(backend)) == 16


async def test_agent_steps_extend_one_prompt_around_a_judge_call(doctor, backend):
    report = await doctor(0, agent=True)
    cold, warm, judge, after = chats(backend)[-4:]
    assert kind(judge) == "right_score"
    assert len(cold.body["messages"][0]["content"].split()) == 20_000
    assert cold.body["messages"] == warm.body["messages"][:2]
    assert warm.body["messages"] == after.body["messages"][:4]
    assert "fits the deadline of 30 s" in report


async def test_agent_names_a_longer_deadline(doctor):
    assert "deadline_seconds = 10" in await doctor(1, agent=True, deadline_seconds=1e-6)


@pytest.mark.parametrize(
    ("window", "reply", "expected"),
    [
        (16384, "OK", "the served one is 16384 tokens"),
        (None, error(400, "maximum context length is 8192"), "refuses it as too long"),
        (None, Say(prompt_tokens=8192), "read only 8192 tokens"),
    ],
)
async def test_agent_names_a_larger_window(doctor, backend, window, reply, expected):
    ollama(backend, window)
    script(backend, agent=reply)
    report = await doctor(1, agent=True, local={"context_window": window})
    assert expected in report
    assert "OLLAMA_CONTEXT_LENGTH=65536" in report


OTHER_FORMATS = pytest.mark.parametrize("format", ["anthropic_messages", "openai_responses"])


@OTHER_FORMATS
async def test_the_other_formats_pass_every_check_but_the_score(doctor, backend, format):
    report = await doctor(0, near={"format": format}, far={"format": format}, agent=True)
    assert {call.format for call in chats(backend)} == {format}
    assert 'gives no score. Reach it with format = "openai_chat"' in report
    for finding in ("Tools reach", "says yes to a right answer", "Later steps are quick"):
        assert finding in report


@OTHER_FORMATS
async def test_faults_show_in_the_other_formats(doctor, backend, format):
    thinks, drops = Say("chat", reasoning="Hm.", signed=True), Say("OK", prompt_tokens=150)
    script(backend, label=thinks, tools=drops, count=drops, capable=error(401))
    report = await doctor(3, near={"format": format}, far={"format": format})
    for finding in ("Thinking will not switch off", "drops tools", "refuses the key"):
        assert finding in report


@OTHER_FORMATS
async def test_a_server_that_lacks_the_format(doctor, backend, format):
    backend.pages["/v1/models"] = {"data": [{"id": "big"}]}
    script(backend, capable=error(404, "Not Found"))
    assert 'llm_clients.far.format to "openai_chat"' in await doctor(1, far={"format": format})


async def test_a_refusal_is_not_blamed_on_an_unlisted_alias(doctor, backend):
    backend.pages["/v1/models"] = {"data": [{"id": "big-20260101"}]}
    script(backend, capable=error(400, "Your credit balance is too low."))
    report = await doctor(1, far={"format": "anthropic_messages"})
    assert "credit balance" in report
    assert "has no model" not in report


FORWARDED = {"forward_auth": True, "api_key_env": None}


@pytest.mark.parametrize(
    ("far", "page", "problems", "finding"),
    [
        ({}, {"data": []}, 0, "The server answers"),
        ({}, 404, 0, "does not list its models"),
        ({}, 401, 1, "Set CLOUD_KEY"),
        (FORWARDED, 401, 0, "The server answers"),
    ],
)
async def test_a_target_that_a_client_completes(doctor, backend, far, page, problems, finding):
    backend.pages["/v1/models"] = page
    assert finding in await doctor(problems, far=far, cloud={"id": "*"})
    assert {call.body["model"] for call in chats(backend)} == {"small"}


async def test_such_a_target_may_be_unreachable(doctor):
    async with scripted_backend() as stopped:
        pass
    assert "unreachable" in await doctor(1, far=FORWARDED | {"base_url": stopped.url})


@pytest.mark.parametrize(
    "refusal",
    [
        error(429, "You exceeded your current quota.", code="insufficient_quota"),
        error(400, "Your credit balance is too low to access the Anthropic API."),
        error(402, "Insufficient Balance"),
        error(403, "Key limit exceeded (total limit)."),
    ],
)
async def test_no_credit_is_not_a_bad_key(doctor, backend, refusal):
    script(backend, capable=refusal)
    report = await doctor(1)
    assert "has no credit" in report
    assert "CLOUD_KEY" not in report
