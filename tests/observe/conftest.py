import pytest

from tests.support.browser import Page, chromium
from tests.support.script import Say, score


@pytest.fixture
def scores_by_task(backend):
    backend.on(attempt=Say("Paris", prompt_tokens=1000), serve=Say("Rome", prompt_tokens=1000))
    backend.on(readout=lambda call: score(0.92 if "EASY" in call.text else 0.12))


@pytest.fixture(scope="module")
def driver():
    with chromium() as driver:
        yield driver


@pytest.fixture
async def page(driver):
    page = Page(driver)
    await page.open("about:blank")
    await page.resize(1280)
    await page.command("Emulation.setTimezoneOverride", timezoneId="")
    await page.command("Emulation.setFocusEmulationEnabled", enabled=True)
    copying = ["clipboardReadWrite", "clipboardSanitizedWrite"]
    await page.command("Browser.grantPermissions", permissions=copying)
    page.complaints()
    return page
