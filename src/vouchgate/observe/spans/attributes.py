"""What each span says, in the GenAI conventions where they have a name for it."""

from enum import Enum

from yarl import URL

from vouchgate.backends.calls import CANCELLED, OK, Call, total_cost
from vouchgate.trace.trace import Entry, Trace, Value

Attributes = dict[str, str | bool | float]


_OPERATIONS: dict[Value, str] = {
    "/v1/embeddings": "embeddings",
    "/v1/completions": "text_completion",
}


def operation_of(trace: Trace) -> str:
    endpoints = (entry.value for entry in trace.entries if entry.stage == "endpoint")
    return _OPERATIONS.get(next(endpoints, None), "chat")


def of_request(trace: Trace) -> Attributes:
    """Its totals have names of their own, or a backend that adds up spans would count twice."""
    return _known(
        {
            "gen_ai.operation.name": operation_of(trace),
            "gen_ai.provider.name": "vouchgate",
            "gen_ai.request.model": trace.route.id,
            "gen_ai.request.stream": trace.incoming.envelope.stream,
            "gen_ai.response.model": trace.model,
            "error.type": _failure_of(trace),
            "vouchgate.id": trace.incoming.id,
            "vouchgate.key": trace.key,
            "vouchgate.outcome": trace.outcome,
            "vouchgate.tier": trace.tier,
            "vouchgate.reason": trace.reason,
            "vouchgate.branch": trace.branch,
            "vouchgate.score": trace.signals.readout,
            "vouchgate.total.cost_usd": total_cost(trace.calls),
            "vouchgate.total.input_tokens": sum(call.input_tokens for call in trace.calls),
            "vouchgate.total.output_tokens": sum(call.output_tokens for call in trace.calls),
        }
    )


def of_call(call: Call, trace: Trace) -> Attributes:
    config = trace.config
    client = config.clients[config.targets[call.target].llm_client]
    url = URL(f"//{call.server}" if call.server else client.urls[0])
    return _known(
        {
            "gen_ai.operation.name": operation_of(trace),
            "gen_ai.provider.name": client.format.partition("_")[0],
            "gen_ai.request.model": call.model,
            "gen_ai.usage.input_tokens": call.input_tokens,
            "gen_ai.usage.output_tokens": call.output_tokens,
            "gen_ai.usage.cache_read.input_tokens": call.cache_read_tokens,
            "gen_ai.usage.cache_creation.input_tokens": call.cache_write_tokens,
            "server.address": url.host,
            "server.port": url.port,
            "error.type": None if call.outcome in (OK, CANCELLED) else call.outcome,
            "vouchgate.purpose": call.purpose,
            "vouchgate.target": call.target,
            "vouchgate.outcome": call.outcome,
            "vouchgate.cost_usd": call.cost_usd,
            "vouchgate.estimated": call.estimated,
        }
    )


def of_entry(entry: Entry, trace: Trace) -> Attributes:
    return _known(
        {
            "vouchgate.stage": entry.stage,
            "vouchgate.result": entry.value,
            "vouchgate.skipped": entry.skipped,
            "vouchgate.shadow": trace.is_shadow or None,
        }
    )


def _failure_of(trace: Trace) -> str | None:
    if trace.outcome not in ("failed", "refused"):
        return None
    call = trace.relayed_call or trace.last_call("attempt")
    return call.outcome if call and call.outcome not in (OK, CANCELLED) else trace.outcome


def _known(attributes: dict[str, Value]) -> Attributes:
    return {
        name: value.value if isinstance(value, Enum) else value
        for name, value in attributes.items()
        if value is not None
    }
