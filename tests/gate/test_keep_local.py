"""Requests that must not leave the local target."""

import json
import random

import pytest

from tests.support.agent import COMPACTED
from tests.support.gateway import config_text
from tests.support.histories import BASH, IMAGE, OK, run, step, system, user
from tests.support.loss import idle
from tests.support.recordings import conversations
from tests.support.samples import MESSAGES, PATHS, RESPONSES, agent_run, question
from tests.support.script import Say, error, score
from vouchgate.config import parse_config
from vouchgate.conversation.redaction import holds_secret
from vouchgate.errors import ConfigError
from vouchgate.policy import privacy
from vouchgate.wire.documents import open_envelope

MARK = "ACME-4711"
KEPT = {"keep_local": [r"ACME-\d+"]}
KEY = "sk-" + "Zq3x" * 8


def leaks(other):
    return [call.purpose for call in other.calls if MARK in call.text]


@pytest.fixture
def split(start, other):
    """A gateway whose every other target is on the second server."""

    def split(*data_dir, far=(), **options):
        tables = {"targets.spare": {"id": "spare", "llm_client": "far"}}
        far = {"base_url": f"{other.url}/v1", **dict(far)}
        return start(*data_dir, far=far, tables=tables, **KEPT, **options)

    return split


@pytest.mark.parametrize("seed", range(30))
@pytest.mark.slow
async def test_no_other_server_ever_sees_the_mark(split, backend, other, always_audits, seed):
    lots = random.Random(seed)

    def some(**options):
        return {name: value for name, value in options.items() if lots.random() < 0.5}

    gateway = await split(
        far={"format": lots.choice([*PATHS])},
        mode=lots.choice(["active", "active", "active", "shadow", "off"]),
        **some(
            max_loss=0.5, judge_target="spare", cloud_judge_target="cloud", witness_target="spare"
        ),
        **some(guard_steps=True, review_final=True, hedge_after_seconds=0.001, stream_early=True),
        **some(escalate_on_regenerate=True, local={"fallbacks": ["spare"]}, latch_escalation=True),
        **some(cloud={"fallbacks": ["local"]}),
        **COMPACTED,
    )
    push = Say(calls=[("bash", {"command": "git push"})])
    attempts = [
        "Done.",
        push,
        "",
        error(503),
        error(400, "prompt is too long"),
        Say("Do", frames=0, then="drop"),
    ]
    other.on(audit="yes", grade="yes", review="no", sample="Done.")
    edited = [user("Fix it."), *step("e", MARK, command="sed -i s/a/b/ a.py")]
    for _ in range(12):
        backend.on(
            attempt=lots.choice(attempts), sample="No.", readout=score(lots.choice([0.01, 0.99]))
        )
        await gateway.kill_switch(lots.random() < 0.2)
        format, stream = lots.choice([*PATHS]), lots.random() < 0.5
        format, body = lots.choice(
            [
                (format, question(format, f"About {MARK}?", stream=stream)),
                (format, agent_run(format, "a", "b", "c", output=MARK, stream=stream)),
                ("openai_chat", {"messages": edited, "tools": [BASH]}),
                (format, question(format)),
            ]
        )
        body["model"] = lots.choice(["gw", "gw", "gw", "gw:capable", "gw:local"])
        result = await gateway.post(format, body)
        assert result.status < 500 or b"cannot escalate" in result.raw
        await gateway.send("POST", "/v1/messages/count_tokens", json=question(MESSAGES, MARK))
        await idle(gateway)
    assert (leaks(other), bool(leaks(backend))) == ([], True)


@pytest.mark.parametrize(
    "fields",
    [
        {"messages": [system(MARK), user("Hi.")]},
        {"messages": [user("Hi."), *step("a", OK, command=f"echo {MARK}")]},
        {"messages": run(json.dumps({"note": MARK}).replace("A", "\\u0041"))},
        {"tools": [{"type": "function", "function": {"name": "f", "description": MARK}}]},
        {"metadata": {MARK: "yes"}},
    ],
)
async def test_a_match_anywhere_keeps_it_local(split, other, fields, stream):
    result = await (await split()).chat(**fields, stream=stream)
    assert (result.tier, result.reason, result.text, other.calls) == (
        "local",
        "kept_local",
        "local answer",
        [],
    )


@pytest.mark.parametrize("keeps", [True, False])
async def test_a_secret_stays_local_only_where_the_route_says_so(start, other, keeps, stream):
    gateway = await start(far={"base_url": f"{other.url}/v1"}, keep_secrets_local=keeps)
    result = await gateway.chat(f"Why does {KEY} fail?", stream=stream)
    assert (result.reason, bool(other.calls)) == (
        ("kept_local", False) if keeps else ("unverified", True)
    )
    assert (await gateway.chat("Write to ann@example.com.")).reason == "unverified"


async def test_supported_answers_are_verified_and_clean_requests_still_escalate(split, backend):
    gateway = await split()
    assert (await gateway.chat()).reason == "unverified"
    backend.on(readout=score(0.9))
    assert (await gateway.chat(MARK)).reason == "verified"
    backend.on(typing="coding")
    assert (await gateway.chat(MARK)).reason == "kept_local"


@pytest.mark.parametrize(
    ("attempt", "content", "status"),
    [
        (error(500), MARK, 502),
        ("<tool_call>bash</tool_call>", MARK, 502),
        (error(400, "prompt is too long"), MARK, 400),
        ("A cat.", [IMAGE, {"type": "text", "text": MARK}], 400),
    ],
)
async def test_a_failed_attempt_is_an_error_that_says_why(split, backend, attempt, content, status):
    backend.on(attempt=attempt)
    result = await (await split()).chat([user(content)], tools=[BASH])
    assert (result.status, b"keep_local" in result.raw, MARK.encode() in result.raw) == (
        status,
        True,
        False,
    )


async def test_a_private_server_may_be_called(split, other):
    assert (await (await split(far={"private": True})).chat(MARK)).reason == "unverified"
    assert leaks(other) == ["serve"]


@pytest.mark.parametrize("mode", ["active", "shadow", "off"])
@pytest.mark.parametrize("is_killed", [False, True])
async def test_falling_back_to_the_local_model_is_no_escalation(split, backend, mode, is_killed):
    gateway = await split(cloud={"fallbacks": ["local"]}, mode=mode)
    await gateway.kill_switch(is_killed)
    results = [await gateway.chat(MARK, model=name) for name in ("gw", "gw:capable")]
    assert {(one.status, one.tier, one.reason) for one in results} == {(200, "local", "kept_local")}
    assert not backend.asked("serve")


async def test_a_stored_response_keeps_its_conversation_local(split, other):
    gateway = await split()
    first = await gateway.post(RESPONSES, question(RESPONSES, MARK, store=True))
    second = await gateway.post(
        RESPONSES, question(RESPONSES, previous_response_id=first.json["id"])
    )
    assert (second.reason, other.calls) == ("kept_local", [])


@pytest.mark.parametrize(
    ("text", "is_secret"),
    [
        (f"Why does {KEY} fail?", True),
        ("DB_PASSWORD=correcthorse", True),
        ("My password is hunter22.", True),
        ('{"password": "open sesame"}', True),
        ("postgres://app:s3cr3t@db/app", True),
        ("Authorization: Bearer abc123def456ghi", True),
        ("-----BEGIN PRIVATE KEY-----\n" + "QUJD" * 16, True),
        ("Write to ann@example.com.", False),
        ("Reset your password: https://example.com/reset", False),
        ("token = self.next_token", False),
        ("def log_in(password: str): ...", False),
        ("export API_KEY=${API_KEY}; api_key = 'your-key-here'", False),
        ("npm_config_user_agent_name is unset", False),
        ("It begins with -----BEGIN PRIVATE KEY----- in PEM.", False),
    ],
)
def test_secrets_are_keys_tokens_and_passwords(text, is_secret):
    assert holds_secret(text) is is_secret


@pytest.mark.parametrize("value", ["Müller", "x\nACME", "a/b"])
@pytest.mark.parametrize("form", ["{}", "Exit code: 0\n{}", "{}\n{{}}", '{{"cut": {!r}'])
def test_a_pattern_sees_through_json_escapes_in_any_text(form, value):
    scanner = privacy.Scanner(["Müller", r"\bACME", "a/b"], finds_secrets=False)
    result = form.format(json.dumps({"name": value}).replace("/", "\\/"))
    fields = open_envelope(json.dumps({"model": "m", "messages": run(result)}).encode()).fields
    assert "matches pattern" in scanner.cause(fields, "")


def test_no_recorded_client_request_holds_a_secret():
    scanner = privacy.Scanner((), finds_secrets=True)
    bodies = (
        json.dumps(call.body).encode() for calls in conversations().values() for call in calls
    )
    assert {scanner.cause(open_envelope(body).fields, "") for body in bodies} == {None}


def test_only_the_new_part_of_a_resent_history_is_read(monkeypatch):
    read, scanner = [], privacy.Scanner((), finds_secrets=True)
    monkeypatch.setattr(privacy, "holds_secret", lambda text: read.append(text) or KEY in text)
    causes = []
    for history in (run("OLD"), run("OLD", KEY), run("OLD", KEY)):
        fields = open_envelope(json.dumps({"model": "m", "messages": history}).encode()).fields
        causes.append(scanner.cause(fields, ""))
    assert (causes, sum("OLD" in text for text in read)) == ([None, *["it holds a secret"] * 2], 1)


@pytest.mark.parametrize("pattern", ["ACME-(", "\bACME"])
def test_a_bad_pattern_is_named_but_not_quoted(pattern):
    with pytest.raises(ConfigError, match=r"routes.gw.keep_local: pattern 1 (?!.*ACME)"):
        parse_config(config_text("http://a", keep_local=[pattern]), "a.toml", {"CLOUD_KEY": "k"})
