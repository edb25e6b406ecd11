"""The text of the config file."""

import json

from vouchgate.cli.init.fit import Fit
from vouchgate.cli.init.servers import Choice

ROUTE = "assistant"
_SHORTEST_BUDGET_SECONDS = 600
_DEADLINES_IN_BUDGET = 5


def render(local: Choice, capable: Choice, fit: Fit, *, agents: bool) -> str:
    window = f"context_window = {fit.window.value}" if fit.window.value else "# context_window ="
    return f"""\
# Check this file with `vouchgate doctor`, and run it with `vouchgate serve`.
schema_version = 1

# The local model attempts each request, and judges its attempt.
{_tables("local", local)}
# Longer prompts go straight to the capable model. {fit.window.origin}
{window}

# The capable model serves whatever the gate does not accept.
{_tables("capable", capable)}

[routes.{ROUTE}]
id = "{ROUTE}"  # the model name that clients send
type = "vgr"
local_target = "local"
cloud_target = "capable"
mode = "active"  # "shadow" serves the capable model, and logs what the gate would do
min_readout_mass = 0.5  # no score from a judge that starts with neither yes nor no
# For the attempt and its checks together. {fit.deadline.origin}
deadline_seconds = {fit.deadline.value}
# checker.language = "python"  # serve code that passes its task's asserts; needs bubblewrap
{_for_agents(fit, "" if agents else "# ")}
"""


def _for_agents(fit: Fit, off: str) -> str:
    budget = max(_SHORTEST_BUDGET_SECONDS, _DEADLINES_IN_BUDGET * (fit.deadline.value or 0))
    return f"""\
# For agents:
{off}agentic_handoff = true  # tell the capable model that the local steps are unverified
{off}compact_handoff = true  # and send it a digest of them, in place of the whole history
{off}local_turn_budget_seconds = {budget}  # then the capable model takes over the turn
# veto_failed_checks = true  # reject work that ends on red tests, or on an untested change"""


def _tables(name: str, choice: Choice) -> str:
    lines = [
        f"[llm_clients.{name}]",
        *(_pair(key, value) for key, value in choice.server.table.items()),
        "",
        f"[targets.{name}]",
        _pair("id", choice.model),
        _pair("llm_client", name),
    ]
    return "\n".join(lines)


def _pair(key: str, text: str) -> str:
    # Printable text is escaped alike in JSON and TOML, but TOML has no surrogate pairs.
    return f"{key} = {json.dumps(text, ensure_ascii=False)}"
