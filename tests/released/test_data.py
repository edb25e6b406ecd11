"""What a release stored opens whole."""

import asyncio
import json

import pytest

import vouchgate
from tests.released import observe
from tests.released.compare import losses
from tests.released.stored import Release
from tests.support.gateway import ENVIRON, running_gateway
from tests.support.redis_server import running_redis


@pytest.fixture
def folder(release, backend, tmp_path):
    release.copy(tmp_path, "gate.toml", url=backend.url)
    return tmp_path


def gateway_in(folder, config="gate.toml"):
    return running_gateway(vouchgate.load_config(folder / config, environ=ENVIRON), folder)


@pytest.mark.slow
async def test_the_ledger_gives_the_same_reports_and_takes_new_rows(release, backend, folder):
    then = release.json("ledger.json")
    release.restore(folder, "ledger")
    async with gateway_in(folder) as gateway:
        assert losses(then["http"], await observe.ledger_reports(gateway, then["http"])) == []

        added = await observe.send(gateway, backend, then["next"]["request"])
        listed = "admin-key /v1/decisions?limit=1000"
        new, *old = (await observe.ledger_reports(gateway, [listed]))[listed]["decisions"]
        assert new["id"] == added.id
        assert losses(then["http"][listed]["decisions"], old) == []
        row = await gateway.send("GET", f"/v1/decisions/{added.id}", headers=observe.ADMIN)
        assert row.json["baseline_usd"] == pytest.approx(then["next"]["baseline_usd"])


@pytest.mark.slow
async def test_commands_read_a_ledger_that_no_newer_gateway_has_opened(release, folder):
    then = release.json("ledger.json")["commands"]
    release.restore(folder, "ledger")
    now = await asyncio.gather(*(observe.printed(folder, line) for line in then))
    assert losses(then, dict(zip(then, now, strict=True))) == []


async def goes_on_as_it_did(release, backend, folder, in_redis=False):
    then = release.json("state.json")
    requests = then["requests"] | (then["in_redis"] if in_redis else {})
    async with gateway_in(folder) as gateway:
        now = await observe.continued(gateway, backend, requests)
    assert losses(then["seen"], now) == []


async def test_state_in_a_file_is_honoured(version, release, backend, folder):
    Release(version, observe.STATE_AGE_SECONDS).restore(folder, "state")
    await goes_on_as_it_did(release, backend, folder)


@pytest.mark.operations
async def test_state_in_redis_is_honoured(version, release, backend, folder):
    async with running_redis(folder) as redis:
        Release(version, observe.STATE_AGE_SECONDS).restore_redis(redis.url)
        observe.keep_state_in(redis.url, folder)
        await goes_on_as_it_did(release, backend, folder, in_redis=True)


@pytest.mark.slow
async def test_no_grade_is_paid_for_twice(release, backend, folder):
    release.restore(folder, "ledger", "grades")
    now = await observe.report_of(folder, *observe.FROM_LEDGER)
    assert (losses(release.json("grades.json"), now), backend.calls) == ([], [])


@pytest.mark.slow
async def test_shadow_rows_can_still_be_graded(release, backend, folder):
    release.restore(folder, "ledger")
    backend.on(grade=lambda call: "no" if "WRONG" in call.text else "yes")
    now = await observe.report_of(folder, *observe.FROM_LEDGER)
    assert (losses(release.json("grades.json"), now), set(backend.purposes)) == ([], {"grade"})


async def test_a_calibration_file_takes_effect(release, backend, folder):
    then = release.json("calibrated.json")
    release.copy(folder, "calibrated.toml", "calibration.json", url=backend.url)
    async with gateway_in(folder, "calibrated.toml") as gateway:
        now = await observe.continued(gateway, backend, then["requests"])
    assert losses(then["seen"], now) == []


@pytest.mark.slow
async def test_an_evaluation_resumes_without_a_call(release, backend, folder):
    def rows(text):
        return list(map(json.loads, text.splitlines()))

    results = "questions.results.jsonl"
    release.copy(folder, "questions.jsonl", results)
    then = release.json("evaluation.json")
    now = await observe.report_of(folder, *observe.EVAL, "--csv", "results.csv")
    assert (losses(then["eval"], now), backend.calls) == ([], [])
    assert losses(then["csv"], observe.table((folder / "results.csv").read_text("utf-8-sig"))) == []
    assert losses(rows(release.text(results)), rows((folder / results).read_text())) == []


async def test_results_give_the_same_calibration(release, folder):
    release.copy(folder, "questions.results.jsonl")
    now = await observe.report_of(folder, *observe.FROM_RESULTS)
    assert losses(release.json("evaluation.json")["calibrate"], now) == []
    fitted = json.loads((folder / "fitted.json").read_text())
    assert losses(release.json("calibration.json")["branches"], fitted["branches"]) == []
