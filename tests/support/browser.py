"""Chromium, driven from threads, since the gateway runs on the test's own event loop."""

import asyncio
import shutil

from selenium import webdriver
from selenium.common import TimeoutException
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait

_FLAGS = (
    "--headless",
    "--no-sandbox",  # CI runs as root
    "--disable-dev-shm-usage",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
)


def chromium():
    browser, driver = shutil.which("chromium"), shutil.which("chromedriver")
    assert browser and driver, "Install Debian's chromium and chromium-driver."
    options = webdriver.ChromeOptions()
    options.binary_location = browser
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    for flag in _FLAGS:
        options.add_argument(flag)
    return webdriver.Chrome(options, webdriver.ChromeService(driver))


class Page:
    def __init__(self, driver):
        self.driver = driver

    async def open(self, url):
        await asyncio.to_thread(self.driver.get, url)

    async def run(self, expression, *arguments):
        return await asyncio.to_thread(
            self.driver.execute_script, f"return {expression}", *arguments
        )

    async def resize(self, width, height=900, scale=1):
        size = {"width": width, "height": height, "deviceScaleFactor": scale, "mobile": False}
        await self.command("Emulation.setDeviceMetricsOverride", **size)

    async def command(self, name, **parameters):
        return await asyncio.to_thread(self.driver.execute_cdp_cmd, name, parameters)

    async def shows(self, selector, text=""):
        """Wait until the element is visible with this text in it. Gives all its text."""
        script = """const found = document.querySelector(arguments[0]);
            return found?.checkVisibility({visibilityProperty: true})
                && found.innerText.includes(arguments[1]) && [found.innerText]"""
        wait = WebDriverWait(self.driver, 20, 0.05).until
        try:
            (shown,) = await asyncio.to_thread(
                wait, lambda driver: driver.execute_script(script, selector, text)
            )
        except TimeoutException:
            there = await self.run("document.querySelector(arguments[0])?.innerText", selector)
            raise AssertionError(f"{selector} does not show {text!r}, but {there!r}") from None
        return shown

    async def sees(self, selector):
        found = "document.querySelector(arguments[0])"
        return await self.run(f"!!{found}?.checkVisibility({{visibilityProperty: true}})", selector)

    async def until(self, expression):
        wait = WebDriverWait(self.driver, 20, 0.05).until
        script = f"return {expression}"
        await asyncio.to_thread(wait, lambda driver: driver.execute_script(script), expression)

    async def press(self, keys):
        await asyncio.to_thread(lambda: self.driver.switch_to.active_element.send_keys(keys))

    async def refresh(self):
        """As when its tab comes back into view, which saves waiting for the next refresh."""
        await self.run("document.dispatchEvent(new Event('visibilitychange'))")

    async def clipboard(self):
        return await self.run("navigator.clipboard.readText()")

    async def count(self, selector):
        return await self.run("document.querySelectorAll(arguments[0]).length", selector)

    async def click(self, selector):
        await asyncio.to_thread(lambda: self._find(selector).click())

    async def type(self, selector, keys):
        await asyncio.to_thread(lambda: self._find(selector).send_keys(keys))

    async def choose(self, selector, text):
        await asyncio.to_thread(lambda: Select(self._find(selector)).select_by_visible_text(text))

    async def sign_in(self, key):
        await self.shows("#sign-in")
        await self.type("#key", f"{key}\n")

    def complaints(self):
        """What the console got since the last call: exceptions, refusals and failed loads."""
        return [entry["message"] for entry in self.driver.get_log("browser")]

    def _find(self, selector):
        return self.driver.find_element("css selector", selector)
