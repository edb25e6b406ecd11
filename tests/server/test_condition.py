"""`/v1/condition`: the gateway as it is now."""

import pytest

from tests.support.gateway import GUARDED, bearer
from tests.support.script import error
from vouchgate.backends.health import Health
from vouchgate.errors import Fault


async def condition(gateway, key):
    return (await gateway.send("GET", "/v1/condition", headers=bearer(key))).json


async def test_a_server_goes_from_unused_to_open(start, backend):
    gateway, states = await start(breaker_threshold=2), []
    for task, attempt in enumerate(("Paris", error(503), error(503), "Paris")):
        local, _ = (await condition(gateway, "any"))["servers"]
        states.append((local["state"], local["failing"]))
        backend.on(attempt=attempt)
        await gateway.chat(f"Task {task}")
    cause = {"attempt": "unavailable"}
    assert states == [("unused", {}), ("ok", {}), ("failing", cause), ("open", cause)]


@pytest.mark.parametrize(
    ("status", "forwards", "failing"),
    [(401, False, {"serve": "key refused"}), (401, True, {}), (400, False, {})],
)
async def test_a_fault_is_the_servers_unless_its_caller_caused_it(
    start, backend, status, forwards, failing
):
    backend.on(serve=[error(status), "Paris"])
    gateway = await start(far={"forward_auth": True, "api_key_env": None} if forwards else {})
    for expected in (failing, {}):
        await gateway.chat(headers=bearer("own"), model="direct")
        assert (await condition(gateway, "any"))["servers"][1]["failing"] == expected


def test_an_old_failure_is_forgotten_once_other_calls_succeed():
    times = iter([0, 1000, 1001, 1002])
    health = Health(lambda: next(times))
    health.note("review", Fault.TIMEOUT)
    assert health.failures() == {"review": "timed out"}
    health.note("serve", None)
    assert health.failures() == {}


async def test_only_an_admin_is_told_of_the_servers_and_the_switch(start):
    gateway = await start(tables=GUARDED)
    await gateway.kill_switch(True, bearer("admin-key"))
    admin, caller = await condition(gateway, "admin-key"), await condition(gateway, "first-key")
    assert (admin["is_admin"], admin["kill_switch"], len(admin["servers"])) == (True, True, 2)
    assert (caller["is_admin"], caller["kill_switch"], caller["servers"]) == (False, None, None)
    assert "error" in await condition(gateway, "wrong")


async def test_a_named_key_is_offered_its_own_routes(start):
    gateway = await start(tables={"keys.app": {"key_env": "ADMIN_KEYS", "routes": ["direct"]}})
    routes = (await condition(gateway, "admin-key"))["routes"]
    assert routes == [{"id": "direct", "mode": "passthrough", "needs_provider_key": False}]
