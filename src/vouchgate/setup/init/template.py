"""The text of the config file."""

import json
from collections.abc import Mapping

from vouchgate.config import ANY_MODEL
from vouchgate.learning.schedule import Terms, answers_to_start
from vouchgate.setup.init.measure import Measured
from vouchgate.setup.init.presets import AGENTS, VendorAgent
from vouchgate.setup.init.servers import Choice

ROUTE = "assistant"
USUAL_MAX_LOSS = 0.05
_SHORTEST_BUDGET_SECONDS = 600
_DEADLINES_IN_BUDGET = 5


def render(
    local: Choice, capable: Choice, measured: Measured, *, agents: bool, max_loss: float | None
) -> str:
    window = (
        f"context_window = {measured.window.value}"
        if measured.window.value
        else "# context_window ="
    )
    vendor_agent = capable.server.preset.agent
    aliases = [pattern for agent in AGENTS if agent is not vendor_agent for pattern in agent.models]
    off = "" if agents else "# "
    text = f"""\
# Check this file with `vouchgate doctor`, and run it with `vouchgate serve`.
schema_version = 1

# The local model attempts each request, and judges its attempt.
{_tables("local", local.server.table, local.model)}
# Longer prompts go straight to the capable model. {measured.window.origin}
{window}

# The capable model serves whatever the gate does not accept.
{_tables("capable", capable.server.table, capable.model)}

[routes.{ROUTE}]
id = "{ROUTE}"  # the model name that clients send
{_gate("capable", measured, off, max_loss)}
{off}{_pair("aliases", aliases)}  # names that agents send of their own accord
# If one of those costs less than the capable model, serve the local attempt and do not escalate.
{off}dearer_than_picked = "local"  # or "error", or "allow"
"""
    return (
        text + _vendor_agent_route(vendor_agent, capable, measured, max_loss)
        if vendor_agent and agents
        else text
    )


def _vendor_agent_route(
    agent: VendorAgent, capable: Choice, measured: Measured, max_loss: float | None
) -> str:
    """The route for a vendor's agent. Its id is a real model's name, as it may go upstream."""
    return f"""
# {agent.title} escalates to whichever model it asked for, so its cheap background calls stay cheap.
# For its own login to pay, write `forward_auth = true` in place of `api_key_env` below.
{_tables("agent", capable.server.table | {"format": agent.format}, ANY_MODEL)}

[routes.agent]
{_pair("id", capable.model)}
{_pair("aliases", list(agent.models))}
{_gate("agent", measured, "", max_loss)}
"""


def _gate(cloud_target: str, measured: Measured, off: str, max_loss: float | None) -> str:
    budget = max(_SHORTEST_BUDGET_SECONDS, _DEADLINES_IN_BUDGET * (measured.deadline.value or 0))
    return f"""\
type = "vgr"
local_target = "local"
cloud_target = "{cloud_target}"
mode = "active"  # "shadow" serves the capable model, and logs what the gate would do
{_bound(max_loss)}
min_readout_mass = 0.5  # no score from a judge that starts with neither yes nor no
# For the attempt and its checks together. {measured.deadline.origin}
deadline_seconds = {measured.deadline.value}
# keep_secrets_local = true  # a request with a key or password in it never leaves the local model
# max_spend = {{ usd = 5, per = "day" }}
{"" if off else "# "}escalate_on_regenerate = true  # in chat, asking again gets the capable model
# For agents:
{off}guard_steps = true  # confirm a call that pays, sends or deletes, before it runs
{off}review_final = true  # have the capable model review a turn that changed something
{off}agentic_handoff = true  # tell the capable model that the local steps are unverified
{off}compact_handoff = true  # and send it a digest of them, in place of the whole history
{off}digest_if_cheaper = true  # unless the cached history would cost less
{off}local_turn_budget_seconds = {budget}  # then the capable model takes over the turn"""


def _bound(max_loss: float | None) -> str:
    if max_loss is None:
        return f"# max_loss = {USUAL_MAX_LOSS}  # without it, the thresholds bound nothing"
    return "".join(f"# {line}\n" for line in slow_start(max_loss)) + f"max_loss = {max_loss}"


def slow_start(max_loss: float) -> tuple[str, str]:
    """What `max_loss` does, in two lines."""
    start = answers_to_start(Terms(max_loss))
    return (
        f"Lose at most {max_loss * 100:g}% of answers, as the capable model's paid audits judge.",
        f"It starts slowly: that model gives the first {start} answers, and then ever fewer.",
    )


def _tables(name: str, server: Mapping[str, str], model: str) -> str:
    lines = [
        f"[llm_clients.{name}]",
        *(_pair(key, value) for key, value in server.items()),
        "",
        f"[targets.{name}]",
        _pair("id", model),
        _pair("llm_client", name),
    ]
    return "\n".join(lines)


def _pair(key: str, value: str | list[str]) -> str:
    # Printable text is escaped alike in JSON and TOML, but TOML has no surrogate pairs.
    return f"{key} = {json.dumps(value, ensure_ascii=False)}"
