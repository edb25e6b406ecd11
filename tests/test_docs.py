"""The examples in the docs are true."""

import asyncio
import doctest
import re
import sys
from pathlib import Path

from tests.support.gateway import config_text
from vouchgate.config import parse_config

DOCS = Path(__file__).parents[1] / "docs"


def example(page, language):
    return re.search(f"```{language}\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)[1]


def test_the_example_config_loads():
    config = parse_config(example("configuration.md", "toml"), "docs", {"OPENAI_API_KEY": "k"})
    assert (config.routes["assistant"].mode, config.warnings) == ("active", ())


def test_the_pure_functions_do_as_shown():
    outcome = doctest.testfile(str(DOCS / "python-api.md"), module_relative=False)
    assert outcome.attempted
    assert not outcome.failed


async def test_the_example_program_runs(backend, tmp_path, monkeypatch):
    monkeypatch.setenv("CLOUD_KEY", "key")
    (tmp_path / "vouchgate.toml").write_text(config_text(backend.url, id="assistant"))
    program = await asyncio.create_subprocess_exec(
        sys.executable, "-c", example("python-api.md", "python"), cwd=tmp_path, stdout=-1
    )
    assert (await program.communicate())[0].strip() == b"capable answer capable unverified"
