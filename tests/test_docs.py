"""The examples in the docs are true."""

import asyncio
import doctest
import re
import sys
from pathlib import Path

from tests.support.gateway import config_text
from tests.support.histories import BASH, step, user
from vouchgate.config import parse_config
from vouchgate.tuning.evaluation.questions import read_questions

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


async def test_the_example_handoff_is_what_the_capable_tier_gets(start, backend):
    source = "".join(
        f"def fee_{n}(order):\n    return order.total * {n} // 100\n" for n in range(60)
    )
    failure = "FAILED tests/test_fees.py::test_rounding - assert 4 == 5\n1 failed in 0.02s"
    history = [
        user("Fees round down. Make them round to the nearest cent."),
        *step("1", source, command="cat fees.py"),
        *step("2", failure, command="pytest -q"),
        *step("3", "", command="sed -i 's|// 100|/ 100|' fees.py", narration="It floors them."),
        *step("4", " fees.py | 120 +++---", command="git diff --stat"),
        *step("5", failure.replace("4 ==", "4.6 =="), command="pytest -q"),
    ]
    backend.on(attempt="Fees now round to the nearest cent, and the tests pass.")
    gateway = await start(agentic_handoff=True, compact_handoff=True)
    assert (await gateway.chat(history, tools=[BASH])).reason == "tool_errors"
    (message,) = backend.last("serve").body["messages"]
    shown = example("agent-runs.md", "text")
    assert shown.split() == message["content"].split()


def test_the_example_questions_are_graded_four_ways(tmp_path):
    (path := tmp_path / "questions.jsonl").write_text(example("evaluation.md", "jsonl"))
    methods = [question.method for question in read_questions(path, None).questions]
    assert methods == ["number", "contains", "agreement", "tests"]


def anchors(page):
    prose = re.sub("```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)
    headings = re.findall("^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    broken = []
    for page in (DOCS.parent / "README.md", *DOCS.rglob("*.md")):
        for path, anchor in re.findall(
            r"\]\((?!http)([\w./-]*)#?([\w-]*)\)", page.read_text("utf-8")
        ):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append((page.name, path, anchor))
    assert broken == []
