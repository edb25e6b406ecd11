"""The config that the demo runs on."""

import json

from vouchgate import embedded
from vouchgate.config import Config, parse_config

ROUTE = "demo"
AGENT_ROUTE = "demo-agent"
AGENT_BUDGET_SECONDS = 0.1
AGENT_PREFIX = "From the agent:"  # marks its own user messages, which start no turn


def demo_config(
    local: embedded.Server,
    capable: embedded.Server,
    deadline_seconds: float = 180,
    *,
    checker: bool = False,
) -> Config:
    tables = "".join(
        f"""
        [llm_clients.{name}]
        format = "openai_chat"
        base_url = "{server.base_url}"
        api_key_env = "{name}"
        [targets.{name}]
        id = {json.dumps(server.model, ensure_ascii=False)}
        llm_client = "{name}"
        context_window = {server.context_window}
        """
        for name, server in (("local", local), ("capable", capable))
    )
    gate = f"""
        type = "vgr"
        mode = "active"
        local_target = "local"
        cloud_target = "capable"
        deadline_seconds = {deadline_seconds}
        min_readout_mass = 0.5
        agentic_handoff = true
        compact_handoff = true
        """
    text = f"""
        schema_version = 1
        {tables}
        [routes.demo]
        id = "{ROUTE}"
        {'checker.language = "python"' if checker else ""}
        {gate}
        [routes.agent]
        id = "{AGENT_ROUTE}"
        local_turn_budget_seconds = {AGENT_BUDGET_SECONDS}
        injected_prefixes = ["{AGENT_PREFIX}"]
        {gate}
        """
    return parse_config(text, "the demo", {"local": local.api_key, "capable": capable.api_key})
