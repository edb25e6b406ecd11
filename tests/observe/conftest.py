import pytest

from tests.support.browser import Page, chromium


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
