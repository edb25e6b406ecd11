"""The ledger against a real llama.cpp's own counters, over a conversation that its cache serves."""

from itertools import cycle

import pytest

from tests.support.gateway import bearer, config_text, running_gateway
from tests.support.histories import assistant, user
from tests.support.ledger import CLOUD_PRICE
from vouchgate import embedded

pytestmark = pytest.mark.embedded

INSTRUCTIONS = {"role": "system", "content": "Answer in a few words. " * 30}
QUESTIONS = ("Name a colour.", "Name another.", "Name a fruit.", "Which came first?")
COUNTERS = ("prompt_tokens_total", "prompt_tokens_cached_total", "tokens_predicted_total")


@pytest.fixture(scope="module")
def server():
    with embedded.running(embedded.fetch("135M"), slots=4) as server:
        yield server


async def counted_by(server, session):
    """The prompt tokens that it computed, those that it had cached, and those that it wrote."""
    url = server.base_url.removesuffix("/v1") + "/metrics"
    async with session.get(url, headers=bearer(server.api_key), raise_for_status=True) as reply:
        lines = (await reply.text()).splitlines()
    values = dict(line.split() for line in lines if not line.startswith("#"))
    return [int(values[f"llamacpp:{name}"]) for name in COUNTERS]


async def test_tokens_cached_tokens_and_cost_agree(server, tmp_path, stream):
    key = {"api_key_env": None, "extra_headers": bearer(server.api_key)}
    model = {"price": CLOUD_PRICE}  # llama.cpp takes any model name
    config = config_text(
        server.base_url.removesuffix("/v1"),
        near=key,
        far=key,
        local=model,
        cloud=model,
        thresholds={"default": 0},
        task_typing=False,
        deadline_seconds=300,
    )
    async with running_gateway(config, tmp_path) as gateway:
        before, messages = await counted_by(server, gateway.session), [INSTRUCTIONS]
        for question, name in zip(QUESTIONS, cycle(["gw", "gw:capable"])):
            messages.append(user(question))
            options = {"model": name, "temperature": 0, "max_tokens": 48, "stream": stream}
            reply = await gateway.chat(messages, **options)
            messages.append(assistant(reply.text))
        after = await counted_by(server, gateway.session)
        stats = (await gateway.send("GET", "/v1/stats")).json
    computed, cached, written = (end - start for start, end in zip(before, after, strict=True))
    names = ("input_tokens", "cache_read_tokens", "output_tokens", "estimated_calls")
    ledger = [sum(calls[name] for calls in stats["calls"].values()) for name in names]
    assert ledger == [computed + cached, cached, written, 0]
    assert min(stats["calls"][one]["cache_read_tokens"] for one in ("attempt", "serve")) > 150
    assert stats["spent_usd"] == pytest.approx((3 * computed + 0.3 * cached + 15 * written) / 1e6)
