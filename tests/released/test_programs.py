"""Programs that were written for a release keep working."""

import pytest

import vouchgate
from tests.released import observe, surface
from tests.released.compare import losses
from tests.released.stored import releases
from tests.support.gateway import ENVIRON


def test_there_is_a_release_to_compare_with():
    assert "0.1.0" in releases()


@pytest.mark.parametrize(
    ("part", "describe"), [("python", surface.python_api), ("commands", surface.command_line)]
)
def test_names_arguments_and_defaults_remain(release, part, describe):
    then, now = release.json("surface.json")[part], describe()
    assert [*losses(then, now), *surface.new_demands(then, now)] == []


@pytest.mark.parametrize("name", ["least.toml", "fullest.toml"])
def test_a_config_loads_with_the_same_values(release, name):
    config = vouchgate.load_config(release.folder / name, environ=ENVIRON)
    assert losses(release.json("surface.json")["configs"][name], config) == []


@pytest.mark.slow
async def test_routes_headers_fields_metrics_and_log_lines_remain(release, backend, tmp_path):
    then = release.json("http.json")
    release.copy(tmp_path, "gate.toml", url=backend.url)
    async with observe.served_from(tmp_path) as gateway:
        now = await observe.http_surface(gateway, backend, then["requests"])
    assert losses(then["seen"], now) == []
