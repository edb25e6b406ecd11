"""What a person does on the dashboard, in Chromium."""

import asyncio
import json
import signal
import time
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from selenium.webdriver import Keys

from tests.support.gateway import GUARDED, bearer, config_text, eventually
from tests.support.ledger import PRICED
from tests.support.process import logged, serving
from tests.support.script import error
from vouchgate.observe.ledger.rows import Row

pytestmark = [pytest.mark.browser, pytest.mark.usefixtures("scores_by_task")]

ROWS = "document.querySelectorAll('#decisions a').length"


def record(gateway, times):
    for n, when in enumerate(times):
        row = Row(f"{n:032x}", when, "gw", "active", "", "served", 1, "local", "verified")
        gateway.gate.ledger.add(row)


async def test_scrolling_brings_older_decisions_and_new_ones_join_them(page, start, tmp_path):
    gateway = await start(tmp_path)
    record(gateway, [time.time() - 60] * 112)
    await page.open(gateway.url)
    await page.shows("#list-end", "50 decisions so far")
    await page.run("document.querySelector('#decisions').scrollTo(0, 1e6)")
    await page.shows("#list-end", "100 decisions so far")
    await page.type("#older", Keys.ENTER)
    await page.shows("#list-end", "112 decisions in all")
    assert await page.run("document.activeElement.id") == "list-end"
    await gateway.chat()
    await page.refresh()
    await page.shows("#list-end", "113 decisions in all")
    assert await page.run("new Set([...document.links].map(link => link.hash)).size") == 113


@pytest.mark.parametrize(("mode", "group"), [("active", "reason"), ("shadow", "shadow")])
async def test_a_reason_narrows_the_list_and_the_address_keeps_the_view(
    page, start, tmp_path, mode, group
):
    gateway = await start(tmp_path, mode=mode)
    for task in ("EASY", "EASY 2", "hard"):
        await gateway.chat(task)
    await eventually(lambda: len(gateway.finished) == 3)
    await page.open(gateway.url)
    await page.shows("#list-end", "3 decisions")
    await page.choose("#route", "gw")
    await page.choose("#since", "All time")
    await page.shows(f"#{group}-verified")
    await page.click(f"#{group}-verified")
    await page.shows("#list-end", "2 decisions")
    await page.click("#decisions a")
    await page.shows("dialog", "Evidence")
    await page.click("#close")
    await page.until("!location.hash")
    await page.open(await page.run("location.href"))
    await page.shows("#list-end", "2 decisions")
    chosen = "['route', 'since', 'reason'].map(id => document.getElementById(id).value)"
    assert (await page.run(chosen), page.complaints()) == (["gw", "", "verified"], [])


async def test_today_is_the_viewers_day(page, start, tmp_path):
    zones = map(ZoneInfo, ("Asia/Kathmandu", "America/Los_Angeles"))
    now = next(now for now in map(datetime.now, zones) if 0 < now.hour < 22)
    midnight = now.replace(hour=0, minute=0, second=0, microsecond=0).timestamp()
    record(gateway := await start(tmp_path), [midnight - 1, midnight + 1, midnight + 2])
    await page.command("Emulation.setTimezoneOverride", timezoneId=now.tzinfo.key)
    await page.open(f"{gateway.url}/?since=7d")
    await page.shows("#tiles", "3 of 3 requests")
    assert await page.count("#days tbody tr") == 2
    await page.shows("#keys", "3 requests had no key")
    await page.choose("#since", "Today")
    await page.shows("#tiles", "2 of 2 requests")
    assert "part" not in await page.shows("#days", f"{now:%b} {now.day}")
    await page.open(f"{gateway.url}/?since={now.date() - timedelta(1)}T12:00")
    assert (await page.shows("#days tbody tr:last-child", "(part)")).count("part") == 1


async def test_a_suspended_gateway_is_reported_and_refreshes_go_on_after(page, backend, tmp_path):
    (config := tmp_path / "gate.toml").write_text(config_text(backend.url))
    async with serving("serve", "--config", config) as gateway:
        await gateway.chat()
        await page.open(gateway.url)
        await page.shows("#updated", "Last updated")
        gateway.process.send_signal(signal.SIGSTOP)
        await page.run("scrollTo(0, 1e6)")
        await page.refresh()
        await page.shows("#problem", "may be out of date")
        assert await page.run("document.querySelector('#problem').getBoundingClientRect().top") >= 0
        await page.shows("#health", "Not known")
        await page.click("#decisions a")
        await page.shows("dialog", "Loading")
        await page.click("#close")
        await page.choose("#route", "direct")
        await page.shows("#updated", "Loading")
        assert not any([await page.sees(one) for one in ("#saving *", "#tiles *", "#decisions a")])
        gateway.process.send_signal(signal.SIGCONT)
        await page.shows("#empty")
        await gateway.chat(model="direct")
        await page.shows("#tiles", "0 of 1 requests")
        assert not await page.sees("#problem")


@pytest.mark.parametrize("tables", [{}, GUARDED], ids=["open", "with keys"])
async def test_the_request_to_copy_works_in_a_shell(page, start, tmp_path, tables):
    gateway = await start(tmp_path, tables=tables, id="it's-$HOME")
    await page.open(gateway.url)
    if tables:
        await page.sign_in("first-key")
    await page.shows("#command", "curl")
    await page.click("#copy-command")
    await page.shows("#command-copied", "Copied")
    command = await page.clipboard()
    assert ("YOUR_KEY" in command) == bool(tables)
    command = f"{command.replace('YOUR_KEY', 'first-key')} --silent --noproxy '*'"
    shell = await asyncio.create_subprocess_shell(command, stdout=asyncio.subprocess.PIPE)
    assert json.loads((await shell.communicate())[0])["choices"][0]["message"]["content"] == "Rome"


async def test_a_question_shows_its_decision_which_takes_feedback(page, start, backend, tmp_path):
    gateway = await start(tmp_path)
    await page.open(gateway.url)
    await page.shows("#ask-route", "gw")
    await page.type("#question", "EASY <b>one</b>\n")
    assert "Paris" in await page.shows("#asked", "verified")
    await page.shows("#tiles", "1 of 1 requests")
    await page.click("#asked-link")
    await page.shows("#trace", "readout")
    await page.click("#rate-bad")
    await page.shows("#rating", "Rated bad")
    assert (await gateway.send("GET", "/v1/decisions/latest")).json["feedback"] is False
    await page.click("#close")
    backend.on(serve=error(401, "The provider's key is wrong."))
    await page.choose("#ask-route", "direct")
    await page.type("#send", Keys.ENTER)
    await page.shows("#asked", "key is wrong")
    await page.shows("#asked", "See the decision")
    assert await page.run("document.activeElement.id") == "send"
    assert not await page.sees("#sign-in")


async def test_failures_and_open_breakers_lead_the_page(page, start, backend, tmp_path):
    gateway = await start(tmp_path, breaker_threshold=2)
    await gateway.chat()
    await page.open(gateway.url)
    await page.shows("#health", "Nothing is broken")
    backend.on(attempt=error(503))
    for task in ("one", "two"):
        await gateway.chat(task)
    backend.on(serve=error(500))
    await gateway.chat("three")
    await page.refresh()
    shown = await page.shows("#health", "1 failed")
    assert "local breaker open (attempt: unavailable" in shown
    assert "cloud failing (serve: server error)" in shown
    await page.click("#only-failed")
    await page.shows("#list-end", "1 decision in all")


async def test_an_admin_works_the_kill_switch_and_reloads(page, backend, tmp_path):
    config = tmp_path / "gate.toml"
    config.write_text(config_text(backend.url, tables=GUARDED))
    async with serving("serve", "--config", config) as gateway:
        await page.open(gateway.url)
        await page.sign_in("first-key")
        await page.shows("#health", "An admin key shows")
        assert (await page.sees("#admin"), await page.sees("#own")) == (False, True)
        await page.click("#change-key")
        await page.sign_in("admin-key")
        for label, reason in (("Engage", "kill_switch"), ("Release", "verified")):
            await page.shows("#kill-switch", label)
            await page.click("#kill-switch")
            await page.shows("#acted", f"You {label.lower()}d")
            assert (await gateway.chat("EASY", bearer("first-key"))).reason == reason
        config.write_text(config_text(backend.url, tables=GUARDED, mode="sleepy"))
        await page.click("#reload")
        assert "routes.gw.mode" in await page.shows("#acted", "Not reloaded")
        config.write_text(config_text(backend.url, tables=GUARDED, id="renamed"))
        await page.choose("#ask-route", "direct")
        await page.click("#reload")
        await page.shows("#acted", "Reloaded")
        await page.shows("#ask-route", "renamed")
        assert await page.run("document.querySelector('#ask-route').value") == "direct"


async def test_savings_by_key_stand_against_the_caps(page, start, tmp_path):
    key = {"key_env": "ADMIN_KEYS", "admin": True, "max_spend": {"usd": 5, "per": "day"}}
    gateway = await start(tmp_path, tables={"keys.owner": key}, **PRICED)
    for task in ("EASY", "hard"):
        await gateway.chat(task, bearer("admin-key"))
    await page.open(gateway.url)
    await page.sign_in("admin-key")
    assert "of $5.00 a day" in await page.shows("#saving", "keys.owner $0.003")
    assert (await page.shows("#keys tbody")).split()[:3] == ["owner", "2", "50%"]


async def test_with_only_admin_keys_a_wrong_one_is_refused(page, start, tmp_path):
    gateway = await start(tmp_path, tables={"server": {"admin_keys_env": "ADMIN_KEYS"}})
    await gateway.chat(headers=bearer("a-providers-key"))
    await page.open(gateway.url)
    await page.shows("#change-key", "Enter a key")
    await page.click("#change-key")
    await page.sign_in("wrong")
    await page.shows("#problem", "not an admin key")
    await page.sign_in("a-providers-key")
    await page.shows("#tiles", "0 of 1 requests")
    assert not await page.sees("#admin")


async def test_the_focus_returns_to_its_row(page, start, tmp_path):
    gateway = await start(tmp_path)
    first = await gateway.chat()
    await page.open(gateway.url)
    await page.shows("#decisions a")
    await page.type("#decisions a", Keys.ENTER)
    await page.shows("dialog", first.id)
    await gateway.chat("Another")
    await page.refresh()
    await page.until(f"{ROWS} === 2")
    await page.press(Keys.ESCAPE)
    await page.until(f"document.activeElement.hash === '#{first.id}'")


async def test_a_decision_is_shared_by_its_link(page, start, tmp_path):
    gateway = await start(tmp_path)
    link = f"{gateway.url}/#{(await gateway.chat()).id}"
    await page.open(link)
    await page.shows("dialog", "Evidence")
    await page.click("#copy-link")
    await page.shows("#link-copied", "Copied")
    assert await page.clipboard() == link
    for address, words in ((f"{link}.", "ends in “.”"), (f"{gateway.url}/#../x", "no decision")):
        await page.open(address)
        await page.shows("dialog", words)


@pytest.mark.parametrize("kind", ["api_keys_env", "admin_keys_env"])
async def test_a_revoked_key_gets_the_sign_in_form(page, backend, tmp_path, kind):
    config = tmp_path / "gate.toml"
    config.write_text(config_text(backend.url, tables={"server": {kind: "TEAM_KEYS"}}))
    async with serving("serve", "--config", config) as gateway:
        headers = bearer("first-key") if kind == "api_keys_env" else bearer("second-key")
        decision = (await gateway.chat(headers=headers)).id
        await page.open(gateway.url)
        await page.run("sessionStorage.setItem('vouchgate-key', 'first-key')")
        await page.open(f"{gateway.url}/?since=1h#{decision}")
        await page.shows("dialog", "Evidence")
        config.write_text(config_text(backend.url, tables={"server": {kind: "ADMIN_KEYS"}}))
        gateway.process.send_signal(signal.SIGHUP)
        await logged(gateway, "Reloaded")
        await page.refresh()
        await page.shows("#sign-in")
        assert not await page.sees("dialog")
        await page.sign_in("admin-key")
        if kind == "admin_keys_env":
            await page.shows("dialog", "Evidence")
        else:
            await page.shows("dialog", "has no decision")
