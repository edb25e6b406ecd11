"""Every upstream call is recorded, and each request is reported once, when it has finished."""

import asyncio

import pytest

from tests.support.gateway import config_text, eventually
from tests.support.script import HANG, Say, error, score
from vouchgate.config import Price, cost_of, parse_config
from vouchgate.conversation.reply import Usage
from vouchgate.errors import ConfigError
from vouchgate.wire.usage import counts_after, estimated_tokens

PRICE = {"input": 3, "output": 15, "cache_read": 0.3}
FREE = {"input": 0, "output": 0}
FORMATS = ["openai_chat", "anthropic_messages", "openai_responses"]


def outline(finished):
    return [(call.purpose, call.outcome) for call in finished.calls]


def test_each_kind_of_token_has_its_own_price():
    usage = Usage(1_000_000, 100_000, cache_read=600_000, cache_write=300_000)
    price = Price(input=3, output=15, cache_read=0.3, cache_write=3.75)
    assert cost_of(usage, price) == pytest.approx(0.3 + 0.18 + 1.125 + 1.5)
    assert cost_of(usage, Price(input=3, output=15)) == pytest.approx(4.5)
    assert cost_of(usage, Price(input=3, output=15, cache_read=0)) == pytest.approx(2.7)
    assert cost_of(usage, None) is None


@pytest.mark.parametrize(
    ("price", "message"),
    [
        ({"input": 1}, "price.output: is missing"),
        ({"input": "$3", "output": 1}, "price.input: must be US dollars"),
        ({"input": -1, "output": 1}, "price.input: must be US dollars"),
        (FREE | {"cache_reed": 1}, "Did you mean `cache_read`"),
        (0, "price: must be a table"),
    ],
)
def test_a_bad_price_names_its_key(price, message):
    with pytest.raises(ConfigError, match=message):
        parse_config(config_text("http://a", cloud={"price": price}), "f", {"CLOUD_KEY": "k"})


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("route", ["gw", "direct"])
async def test_the_serving_call_is_counted_and_priced(start, backend, stream, format, route):
    backend.on(serve=Say('max_tokens", "usage": 1', prompt_tokens=1000, cached_tokens=400))
    gateway = await start(cloud={"price": PRICE}, far={"format": format})
    options = {"stream_options": {"include_usage": True}} if stream else {}
    result = await gateway.chat(model=route, stream=stream, **options)
    (finished,) = gateway.finished
    assert (finished.decision.id, finished.outcome) == (result.id, "served")
    assert sorted(call.purpose for call in finished.calls) == sorted(backend.purposes)
    call = finished.calls[-1]
    assert (call.target, call.model, call.estimated) == ("cloud", "big", False)
    assert call.usage == Usage(1000, 5, 400)
    assert call.cost_usd == pytest.approx((600 * 3 + 400 * 0.3 + 5 * 15) / 1e6)
    assert {one.cost_usd for one in finished.calls[:-1]} <= {0}


async def test_a_stream_without_usage_is_an_estimate(gateway, backend):
    await gateway.chat(model="direct", stream=True)
    (call,) = gateway.finished[0].calls
    assert (call.estimated, call.input_tokens) == (True, len(backend.last("serve").raw) // 4)
    assert call.output_tokens > 0


@pytest.mark.parametrize("count", [-1, 10**30, "7"])
async def test_an_impossible_count_is_no_count(gateway, backend, count):
    backend.on(serve=Say(body={"choices": [], "usage": {"prompt_tokens": count}}))
    await gateway.chat(model="direct")
    assert gateway.finished[0].calls[0].estimated


def test_an_image_is_not_estimated_by_its_bytes():
    assert 1600 <= estimated_tokens(b'"data:image/png;base64,' + b"QUJD" * 10**5 + b'"') < 1700


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_later_counts_replace_earlier_ones(newline):
    block = (
        b'data: {"message":{"usage":{"input_tokens":9,"output_tokens":1}}}\n\n'
        b'data: {"delta":{"text":"max_tokens"}}\n\n'
        b'event: x\ndata: {"usage":{"input_tokens":null,"output_tokens":7}}\n\n'
    ).replace(b"\n", newline)
    assert counts_after(block, None) == {"input_tokens": 9, "output_tokens": 7}


async def test_each_try_is_a_call_and_a_refused_one_is_free(start, backend):
    backend.on(serve=[error(503), error(401)])
    gateway = await start(far={"max_retries": 1})
    await gateway.chat(model="direct")
    (finished,) = gateway.finished
    assert outline(finished) == [("serve", "unavailable"), ("serve", "auth")]
    assert (finished.outcome, sum(call.cost_usd for call in finished.calls)) == ("failed", 0)


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("then", ["drop", "error"])
async def test_a_stream_that_breaks_has_failed(start, backend, format, then):
    backend.on(serve=Say("a long enough answer", frames=3, then=then))
    gateway = await start(far={"format": format})
    await gateway.chat(model="direct", stream=True)
    (finished,) = gateway.finished
    assert (finished.outcome, finished.calls[0].estimated) == ("failed", True)


@pytest.mark.parametrize("purpose", ["attempt", "readout", "serve"])
async def test_a_client_that_leaves_is_reported_with_its_calls(gateway, backend, purpose):
    backend.on(**{purpose: HANG})
    asking = asyncio.create_task(gateway.chat())
    await eventually(lambda: backend.asked(purpose))
    asking.cancel()
    await eventually(lambda: gateway.finished)
    (finished,) = gateway.finished
    assert (finished.outcome, bool(finished.reason)) == ("cancelled", purpose == "serve")
    assert (purpose, "cancelled") in outline(finished)


async def test_shadow_mode_reports_once_both_decisions_are_made(start, backend):
    release = asyncio.Event()
    backend.on(attempt=Say("Paris", after=release), readout=score(0.9))
    gateway = await start(mode="shadow")
    await gateway.chat()
    assert not gateway.finished
    release.set()
    await eventually(lambda: gateway.finished)
    (finished,) = gateway.finished
    assert (finished.decision.reason, finished.shadow.reason) == ("shadow", "verified")
    assert len(finished.calls) == len(backend.calls)


async def test_a_listener_that_raises_fails_no_request(gateway):
    gateway.gate.aftermath.on_finished.insert(0, lambda _: 1 / 0)
    assert (await gateway.chat()).status == 200
    assert gateway.finished
