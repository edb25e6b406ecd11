"""Describe a request as the capable model would have seen it with no gate in front."""

from itertools import takewhile

import msgspec

from vouchgate.backends.calls import OK
from vouchgate.config import cost_of
from vouchgate.config.pricing import price_of
from vouchgate.conversation.fingerprints import Fingerprints, name_of
from vouchgate.conversation.messages import Reasoning, text_of
from vouchgate.conversation.reply import Reply, Usage
from vouchgate.conversation.size import PromptSize
from vouchgate.observe.ledger.baseline import SMALLEST_CACHED_PROMPT, Prompt
from vouchgate.observe.ledger.rows import Row
from vouchgate.policy.attempts import answer_text
from vouchgate.policy.reasons import Tier
from vouchgate.trace.trace import Trace


def prompt_of(trace: Trace, row: Row) -> Prompt | None:
    """None where there is nothing to price. A fallback would have served without the gate, too."""
    serve, prints = trace.last_call("serve"), trace.findings.prints
    target = serve.target if serve else trace.route.capable
    price, scale = price_of(trace.config, target, trace.incoming.caller.model), 1.0
    if not (price and prints and row.conversation):
        return None
    if row.tier == Tier.LOCAL and trace.attempt and (made := trace.last_call("attempt")):
        usage = Usage(made.input_tokens, _answer_tokens(made.output_tokens, trace.attempt))
    elif serve and serve.outcome == OK and (row.shadow_reason or row.mode == "active"):
        usage = serve.usage
        if serve.priced_by_reply and (expected := cost_of(usage, price)):
            scale = (serve.cost_usd or 0) / expected
        if trace.rewritten:
            growth = PromptSize(trace.incoming.request).high / PromptSize(trace.rewritten).high
            usage = msgspec.structs.replace(usage, input=round(usage.input * growth))
    else:
        return None
    is_cached = usage.input >= SMALLEST_CACHED_PROMPT
    preamble, tokens = _preamble(trace, prints) if is_cached else ("", 0)
    return Prompt(
        time=row.time + row.seconds,
        price=price,
        scale=scale,
        usage=usage,
        conversation=row.conversation,
        preamble=preamble,
        preamble_tokens=min(tokens, usage.input),
        local=Tier.LOCAL in (row.tier, row.shadow_tier),
        rewritten=trace.rewritten is not None,
        shadow=row.shadow_reason is not None,
    )


def _answer_tokens(output: int, reply: Reply) -> int:
    """Without the local model's thinking, which the capable one might not have needed."""
    thought = sum(len(part.text) for part in reply.parts if isinstance(part, Reasoning))
    if reply.usage and reply.usage.reasoning:
        return max(0, output - reply.usage.reasoning)
    said = len(answer_text(reply)) if thought else 1
    return round(output * said / (said + thought))


def _preamble(trace: Trace, prints: Fingerprints) -> tuple[str, int]:
    """The name of the tools and the first instructions, and an estimate of their tokens."""
    request = trace.incoming.request
    leading = list(takewhile(lambda message: message.is_instruction, request.messages))
    tools = msgspec.json.encode([(t.name, t.description, t.schema) for t in request.tools])
    size = len(tools) + len(text_of(request.system)) + sum(len(one.text) for one in leading)
    names = [tool.name for tool in request.tools]
    return name_of(trace.route.id, prints.through(len(leading)), names)[:32], size // 4
