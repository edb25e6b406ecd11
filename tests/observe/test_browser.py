"""The dashboard, in Chromium."""

import pytest

from tests.support.gateway import GUARDED, bearer, config_text, eventually, running_gateway
from tests.support.ledger import CLOUD_PRICE, PRICED, WITH_TEXT
from tests.support.script import Say

pytestmark = [pytest.mark.browser, pytest.mark.usefixtures("scores_by_task")]

MARKUP = '</pre></td><img src=x onerror="document.title=1"><script>document.title=2</script> `&lt;`'
FITS = "document.documentElement.scrollWidth <= document.documentElement.clientWidth"


async def test_an_empty_dashboard_fills_by_itself(page, start, tmp_path):
    gateway = await start(tmp_path)
    await page.open(gateway.url)
    await page.shows("#empty", "No requests")
    await page.shows("#loss", "gw has no max_loss")
    await gateway.chat("EASY")
    await page.shows("#tiles", "1 of 1 requests")
    assert (await page.shows("#saving", "had no price")).startswith("unknown")
    await page.shows("#warnings", "[targets.cloud]")
    assert (await page.count("polyline"), page.complaints()) == (0, [])


async def test_a_full_dashboard(page, start, tmp_path):
    shadow = {"id": "trial", "type": "vgr", "mode": "shadow"}
    shadow |= {"local_target": "local", "cloud_target": "cloud"}
    gateway = await start(tmp_path, tables={"routes.trial": shadow}, **PRICED)
    for task, route in (("EASY", "trial"), ("EASY", "gw"), ("EASY 2", "gw"), ("hard", "gw")):
        last = await gateway.chat(task, model=route)
    await eventually(lambda: len(gateway.finished) == 4)
    await page.open(gateway.url)
    tiles = await page.shows("#tiles", "2 of 4 requests")
    assert (await page.shows("#saving")).startswith("$0.006")
    await page.shows("#days", "$0.006")
    assert "if active\n$0.0031" in tiles
    assert "verified\n2\n50%" in await page.shows("#reasons")
    assert [await page.count(one) for one in ("polyline", ".threshold", "#decisions a")] == [
        2,
        2,
        4,
    ]
    await page.shows("#notes", "this replica alone")

    await page.click("#decisions tbody td:nth-child(3)")
    explanation = await page.shows("dialog", last.id)
    assert "(needs 0.7)" in explanation
    assert "thresholds.default" in explanation
    await page.click("#close")
    await page.choose("#route", "gw")
    await page.shows("#tiles", "2 of 3 requests")
    assert await page.count("#decisions a") == 3

    await page.command("Browser.setDownloadBehavior", behavior="allow", downloadPath=str(tmp_path))
    await page.click("#csv")
    await eventually((saved := tmp_path / "vouchgate-stats.csv").exists)
    assert saved.read_bytes() == (await gateway.send("GET", "/v1/stats?route=gw&format=csv")).raw
    loaded = await page.run("performance.getEntriesByType('resource').map(one => one.name)")
    assert {url.rpartition("/v1/")[0] for url in loaded} == {gateway.url}
    assert page.complaints() == []


@pytest.mark.parametrize("width", [1280, 700, 320])
async def test_markup_stays_text_and_the_page_fits(page, start, backend, tmp_path, width):
    local = {"id": "<i>small</i>", "price": CLOUD_PRICE}
    route = "<b>" + "long" * 20
    gateway = await start(tmp_path, tables=WITH_TEXT, id=route, local=local, cloud=PRICED["cloud"])
    backend.on(attempt=[Say(calls=[("unknown", {})]), MARKUP + "x" * 500])
    assert (await gateway.chat(model=route)).reason == "malformed_tool_call"  # the widest
    result = await gateway.chat(MARKUP, model=route)
    await page.resize(width)
    await page.open(f"{gateway.url}/#{result.id}")
    assert (await page.shows("dialog pre")) == MARKUP
    assert await page.run("document.querySelector('td.task').textContent") == MARKUP
    await page.shows("#warnings", f"{route} loses money")
    assert (await page.count("img, b, i"), await page.count("script")) == (0, 1)
    assert (await page.run("document.title"), page.complaints()) == ("vouchgate", [])
    assert await page.run(FITS)
    assert await page.run(FITS.replace("documentElement", "querySelector('#decisions')"))
    assert route in await page.shows("#decisions tbody tr")
    assert await page.run("document.querySelector('#decisions a').getClientRects().length") == 1
    assert await page.run(FITS.replace("documentElement", "querySelector('dialog')"))


async def test_the_page_asks_for_a_key(page, start, tmp_path):
    gateway = await start(tmp_path, tables=GUARDED | WITH_TEXT)
    for name in ("first", "second"):
        await gateway.chat(f"{name} secret", bearer(f"{name}-key"))
    await page.open(gateway.url)
    for key, problem in (("wrong", "does not know"), ("ключ", "ASCII")):
        await page.shows("#sign-in")
        await page.type("#key", f"{key}\n")
        await page.shows("#problem", problem)
    await page.type("#key", " first-key \n")
    await page.shows("#decisions", "first secret")
    await page.open(gateway.url)
    assert "second secret" not in await page.shows("#decisions", "first secret")
    await page.click("#change-key")
    assert "secret" not in await page.run("document.querySelector('main').textContent")
    await page.type("#key", "admin-key\n")
    assert "first secret" in await page.shows("#decisions", "second secret")
    assert [line for line in page.complaints() if "401" not in line] == []


async def test_a_gateway_that_has_stopped_is_reported(page, backend, tmp_path):
    async with running_gateway(config_text(backend.url), tmp_path) as gateway:
        await gateway.chat()
        await page.open(f"{gateway.url}/#0123")
        await page.shows("dialog", "has no decision")
        await page.click("#close")
    await page.choose("#since", "All time")
    await page.shows("#problem", "does not answer")
    assert not await page.sees("#saving strong")


async def test_the_loss_account_is_shown_from_the_start(page, start, tmp_path):
    gateway = await start(tmp_path, max_loss=0.05)
    await page.open(gateway.url)
    assert "not ground truth" in await page.shows("#loss", "learning: 0 of about 80 answers")
    await gateway.chat("EASY")
    await page.refresh()
    await page.shows("#loss", "learning: 1 of about 80 answers")
    await page.shows("#scores", "1 scored")
    assert (await page.count(".threshold"), page.complaints()) == (0, [])
