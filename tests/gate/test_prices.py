"""Prices that nobody typed. No test here depends on what a model costs today."""

import subprocess
import sys

import pytest

from tests.support.gateway import ENVIRON, config_text
from tests.support.script import Say, score
from vouchgate.backends.calls import Meter
from vouchgate.config import cost_of, parse_config
from vouchgate.config.price_list import listed_price
from vouchgate.config.pricing import Pricing, price_of
from vouchgate.conversation.reply import Usage
from vouchgate.wire import CHAT, MESSAGES
from vouchgate.wire.documents import dump

CHEAP, MIDDLE, DEAR = "claude-haiku-4-5", "claude-sonnet-4-5", "claude-opus-4-1"
CAP = {"max_spend": {"usd": 5, "per": "day"}}
COUNTS = {"prompt_tokens": 100, "completion_tokens": 10}


def metered(reply, wire=CHAT, model=DEAR):
    meter = Meter("serve", "cloud", model, Pricing(None, "http://127.0.0.1/v1"), wire, b"{}", 0)
    meter.saw_body(dump(reply))
    return meter.read(0).cost_usd


@pytest.mark.parametrize("tokens", [10_000, 200_000, 200_001])
def test_caches_and_long_prompts_cost_what_the_library_says(tokens):
    import genai_prices

    counts = {
        "input_tokens": tokens - 7000,
        "output_tokens": 50,
        "cache_read_input_tokens": 4000,
        "cache_creation_input_tokens": 3000,
        "cache_creation": {"ephemeral_1h_input_tokens": 2000},
    }
    reply = {"model": MIDDLE, "usage": counts}
    theirs = genai_prices.extract_usage(reply, provider_id="anthropic").calc_price()
    assert metered(reply, MESSAGES) == pytest.approx(float(theirs.total_price))


@pytest.mark.parametrize(("for_an_hour", "cost"), [({"cache_write_1h": 6}, 14), ({}, 12)])
def test_a_typed_price_may_name_the_one_hour_cache(for_an_hour, cost):
    price = {"input": 3, "output": 15, "cache_write": 4} | for_an_hour
    config = parse_config(config_text("http://a", cloud={"price": price}), "a.toml", ENVIRON)
    written = Usage(3_000_000, 0, cache_write=3_000_000, cache_write_1h=1_000_000)
    assert cost_of(written, price_of(config, "cloud")) == cost


@pytest.mark.parametrize(("named", "priced"), [(CHEAP, CHEAP), ("mine", DEAR), (7, DEAR)])
def test_the_model_that_served_sets_the_price(named, priced):
    expected = cost_of(Usage(100, 10), listed_price(priced))
    assert metered({"model": named, "usage": COUNTS}) == expected


@pytest.mark.parametrize(
    ("reported", "cost"),
    [
        ({"cost": 0.25, "cost_details": {"upstream_inference_cost": 1}}, 0.25),
        ({"cost": 0.25, "is_byok": True, "cost_details": {"upstream_inference_cost": 1}}, 1.25),
        ({"cost_in_usd_ticks": 5 * 10**9}, 0.5),
        ({"cost": 0}, 0),
        *(({"cost": odd}, None) for odd in (-1, True, "1", {}, 1e30)),
    ],
)
def test_a_reported_cost_wins(reported, cost):
    assert metered({"usage": COUNTS | reported}, model="big") == cost
    assert cost is None or metered({"usage": COUNTS | reported}) == cost


def test_the_host_picks_the_provider():
    assert listed_price(f"anthropic/{DEAR}".replace("4-1", "4.1"), "https://openrouter.ai/api/v1")
    assert listed_price(DEAR, "https://api.groq.com/openai/v1") is None
    assert listed_price("deepseek-r1:70b", "http://127.0.0.1:11434/v1") is None


@pytest.mark.parametrize(
    ("near", "is_free"),
    [
        ({}, True),
        ({"api_key_env": "CLOUD_KEY"}, False),
        ({"extra_headers": {"api-key": "k"}}, False),
    ],
)
def test_a_local_model_with_no_key_is_free_whatever_its_name(near, is_free):
    text = config_text("http://127.0.0.1", local={"id": CHEAP}, near=near)
    assert price_of(parse_config(text, "f", ENVIRON), "local").is_free == is_free


def test_the_list_is_not_imported_with_the_gateway():
    program = "import sys, vouchgate.gate.gate; sys.exit('genai_prices' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


async def test_a_whole_reply_says_what_it_cost(start, backend):
    backend.on(serve=Say("Paris", prompt_tokens=1))
    gateway = await start(cloud={"id": "*"}, aliases=["*"])
    cost = (await gateway.chat(model=CHEAP)).headers["x-vouchgate-cost"]
    assert cost.startswith("0.0000")
    assert float(cost) == pytest.approx(cost_of(Usage(1, 5), listed_price(CHEAP)))
    assert "x-vouchgate-cost" not in (await gateway.chat(model="mine")).headers


async def test_a_cap_refuses_a_model_that_it_could_not_count(start, backend):
    gateway = await start(cloud={"id": "*"}, aliases=["*"], **CAP)
    refused = await gateway.chat(model="mine")
    assert (refused.status, backend.calls) == (400, [])
    assert "[targets.cloud]" in refused.json["error"]["message"]
    assert (await gateway.chat(model="mine:local")).status == 200
    assert (await gateway.chat(model=CHEAP)).status == 200


async def test_a_saving_needs_no_typed_price(start, backend, tmp_path):
    gateway = await start(tmp_path, cloud={"id": DEAR}, **CAP)
    backend.on(typing="answer", readout=score(0.9))
    assert (await gateway.chat()).headers["x-vouchgate-cost"] == "0"
    assert (await gateway.send("GET", "/v1/stats")).json["saved_usd"] > 0


@pytest.mark.parametrize(
    ("rule", "picked", "status", "escalates"),
    [
        ("local", CHEAP, 200, False),
        ("error", CHEAP, 402, False),
        ("allow", CHEAP, 200, True),
        *(("error", name, 200, True) for name in (DEAR, "gw", f"{CHEAP}:capable")),
    ],
)
async def test_no_call_goes_to_a_dearer_model_than_was_picked(
    start, backend, rule, picked, status, escalates
):
    keys = {"dearer_than_picked": rule, "cloud_judge_target": "cloud", "max_loss": 0.05}
    gateway = await start(cloud={"id": MIDDLE}, aliases=["claude-*"], **keys)
    assert (await gateway.chat(model=picked)).status == status
    assert (MIDDLE in {call.body["model"] for call in backend.calls}) == escalates
