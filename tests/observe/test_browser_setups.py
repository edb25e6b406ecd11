"""The dashboard of gateways that are set up in other ways, or are in trouble, in Chromium."""

import asyncio
from contextlib import asynccontextmanager

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Site

from tests.support.gateway import GUARDED, config_text, dead_url, eventually
from tests.support.ledger import PRICED
from tests.support.loss import QUICK, agreeing
from tests.support.process import serving
from tests.support.script import Say, error
from vouchgate.learning.standing import Loss
from vouchgate.observe.units import dollars

pytestmark = [pytest.mark.browser, pytest.mark.usefixtures("scores_by_task")]


@asynccontextmanager
async def site(handler):
    app = web.Application()
    app.router.add_route("*", "/{path:.*}", handler)
    async with Site(app) as server:
        yield f"http://127.0.0.1:{server.port}"


async def test_a_full_gateway_can_still_be_switched_off(page, start, backend, tmp_path):
    backend.on(serve=Say("Rome", after=(done := asyncio.Event())))
    gateway = await start(tmp_path, tables={"server": {"max_concurrent": 1}})
    held = asyncio.create_task(gateway.chat(model="direct"))
    await eventually(lambda: backend.calls)
    await page.open(gateway.url)
    await page.shows("#problem", "max_concurrent")
    await page.shows("#health", "Not known")
    await page.click("#kill-switch")
    await page.shows("#health", "The kill switch is on")
    done.set()
    await held


async def test_a_double_click_does_not_undo_the_kill_switch(page, start, tmp_path):
    gateway = await start(tmp_path)
    await page.open(gateway.url)
    await page.shows("#kill-switch", "Engage")
    await page.click("#kill-switch")
    await page.shows("#kill-switch", "Release")
    await page.run("window['kill-switch'].dispatchEvent(new MouseEvent('click', {detail: 2}))")
    await page.shows("#acted", "You engaged")
    assert (await gateway.chat()).reason == "kill_switch"


async def test_a_gateway_without_a_ledger_says_so(page, start):
    await page.open((await start()).url)
    await page.shows("#no-ledger")
    await page.type("#question", "EASY\n")
    await page.shows("#asked", "Paris")
    await page.shows("#saving", "Not recorded")
    assert "0 failed" not in await page.shows("#health")
    assert not await page.sees("#empty")


async def test_one_worker_does_not_speak_for_the_others(page, backend, tmp_path):
    with dead_url() as dead:
        config = tmp_path / "gate.toml"
        config.write_text(config_text(backend.url, near={"base_url": dead}))
        async with serving("serve", "--config", config, "--workers", 2) as gateway:
            await page.open(gateway.url)
            await page.shows("#empty")
            assert "Nothing is broken" not in await page.shows("#health", "one of the workers")
            await gateway.chat()
            await page.refresh()
            await page.shows("#health", "1 local_unavailable")
            assert await page.count("#health .headline.loss") == 1
            await page.click("#only-local_unavailable")
            await page.until("location.search === '?reason=local_unavailable'")


async def test_a_shadow_routes_loss_is_what_would_be(page, start, backend, tmp_path):
    agreeing(backend)
    gateway = await start(tmp_path, mode="shadow", **QUICK)
    for number in range(8):
        await gateway.chat(f"Question {number}?")
        await eventually(lambda number=number: len(gateway.finished) > number)
    await page.open(gateway.url)
    shown = await page.shows("#loss", "would be lost")
    assert (shown.count("50%"), await page.count("#loss meter")) == (1, 1)
    assert "of those served.\n" in shown
    await page.choose("#route", "direct")
    await page.shows("#loss", "direct has one model and no gate")
    assert await page.run("document.querySelector('#ask-route').value") == "direct"


async def test_a_loss_over_its_limit_is_not_hidden_by_another_route(page, start, tmp_path):
    other = {"id": "other", "type": "vgr", "mode": "active"}
    other |= {"local_target": "local", "cloud_target": "cloud"}
    gateway = await start(tmp_path, tables={"routes.other": other}, **QUICK)
    losses = await gateway.gate.losses()
    losses["gw"].of_answers = Loss(estimate=0.6, upper=0.7)
    gateway.gate.losses = lambda in_full: asyncio.sleep(0, losses)
    await page.open(gateway.url)
    await page.shows("#loss .headline.loss", "About 60.0% lost")


async def test_money_is_rounded_as_by_the_command(page, start, tmp_path):
    gateway = await start(tmp_path, **PRICED)
    for _ in range(14):
        await gateway.chat(model="direct")
    spent = (await gateway.send("GET", "/v1/stats")).json["spent_usd"]
    assert spent == 0.04305
    await page.open(gateway.url)
    await page.shows("#saving", f"Spent {dollars(spent)}.")


async def test_a_route_that_forwards_keys_asks_for_both(page, start, backend, tmp_path):
    far = {"forward_auth": True, "api_key_env": None}
    await page.open((await start(tmp_path, tables=GUARDED, far=far)).url)
    await page.sign_in("first-key")
    command = await page.shows("#command", "x-vouchgate-key: YOUR_KEY")
    assert "authorization: Bearer PROVIDER_KEY" in command
    backend.on(serve=error(401))
    await page.type("#question", "hard\n")
    await page.shows("#asked", "needs your own provider key")


@pytest.mark.parametrize("path", ["/llm/gate/", "/llm/gate"])
async def test_the_page_works_under_a_proxys_prefix(page, start, tmp_path, path):
    gateway = await start(tmp_path)

    async def proxy(http):
        if not http.path.startswith("/llm/gate"):
            raise web.HTTPNotFound
        rest = "/" + http.path_qs.removeprefix("/llm/gate").removeprefix("/")
        reply = await gateway.send(http.method, rest, data=await http.read(), headers=http.headers)
        return web.Response(status=reply.status, body=reply.raw, headers=reply.headers)

    async with site(proxy) as url:
        await page.open(url + path)
        await page.shows("#command", f"{url}/llm/gate/v1/chat/completions")
        await page.type("#question", "EASY\n")
        await page.shows("#asked", "verified")
        await page.click("#asked-link")
        await page.shows("dialog", "Evidence")
        assert (await page.run("location.pathname"), page.complaints()) == (path, [])


async def test_another_sites_page_can_work_nothing(page, backend, tmp_path):
    async def blank(http):
        return web.Response(text="<p>Elsewhere", content_type="text/html")

    (config := tmp_path / "gate.toml").write_text(config_text(backend.url))
    async with serving("serve", "--config", config) as gateway, site(blank) as url:
        config.write_text(config_text(backend.url, id="reloaded"))
        await page.open(url)
        body = '{"engaged": true, "model": "gw", "messages": [{"role": "user", "content": "Hi"}]}'
        for path, method, mode in (
            ("kill-switch", "PUT", "cors"),
            ("reload", "POST", "no-cors"),
            ("chat/completions", "POST", "no-cors"),
        ):
            for policy in ("origin", "no-referrer"):
                options = {"method": method, "mode": mode, "body": body, "referrerPolicy": policy}
                call = "fetch(...arguments).then(() => null, () => null)"
                await page.run(call, f"{gateway.url}/v1/{path}", options)
        found = (await gateway.send("GET", "/v1/condition")).json
        assert (found["kill_switch"], found["routes"][0]["id"], backend.calls) == (False, "gw", [])
