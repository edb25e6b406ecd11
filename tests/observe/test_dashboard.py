"""The dashboard's page, without a browser."""

import json
import re
from importlib.resources import files

from tests.support.gateway import GUARDED, bearer
from vouchgate.policy.reasons import Reason, Tier


async def test_the_page_is_the_same_with_and_without_a_key(start, tmp_path):
    gateway = await start(tmp_path, tables=GUARDED)
    before = await gateway.send("GET", "/")
    await gateway.chat(headers=bearer("admin-key"))
    after = await gateway.send("GET", "/", headers=bearer("admin-key"))
    assert (before.status, after.status, before.raw) == (401, 200, after.raw)
    assert b"Enter a gateway key" in before.raw
    for result in (before, after):
        policy = result.headers["content-security-policy"]
        assert policy.startswith("default-src 'none';")
        assert "unsafe" not in policy


async def test_the_page_names_no_other_host(gateway):
    page = (await gateway.send("GET", "/")).raw.decode()
    assert re.findall(r"\w+://[^\"]+", page) == ["http://www.w3.org/2000/svg"]  # a namespace


def test_the_chart_knows_every_local_reason():
    script = files("vouchgate.server.dashboard").joinpath("charts.js").read_text()
    listed = json.loads(re.search(r"LOCAL_REASONS = (.*);", script)[1])
    assert {*listed} == {reason for reason in Reason if reason.tier is Tier.LOCAL}
