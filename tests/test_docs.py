"""The examples in the docs are true, and the reference is complete."""

import asyncio
import doctest
import re
from pathlib import Path

import msgspec
import pytest

from scripts import cli_reference
from tests.support.gateway import config_text
from tests.support.histories import BASH, step, user
from vouchgate import Reason
from vouchgate.config import parse_config, settings
from vouchgate.server.app import create_app
from vouchgate.tuning.evaluation.questions import read_questions

DOCS = Path(__file__).parents[1] / "docs"
PYTHON_PAGE = "how-to/use-from-python.md"


def example(page, language, number=0):
    text = (DOCS / page).read_text("utf-8")
    return re.findall(f"```{language}\n(.*?)```", text, re.DOTALL)[number]


def test_the_example_config_loads():
    config = parse_config(example("configuration.md", "toml"), "docs", {"OPENAI_API_KEY": "k"})
    assert (config.routes["assistant"].mode, config.warnings) == ("active", ())


def test_the_pure_functions_do_as_shown():
    outcome = doctest.testfile(str(DOCS / PYTHON_PAGE), module_relative=False)
    assert outcome.attempted
    assert not outcome.failed


@pytest.mark.parametrize(
    ("number", "output"),
    [(0, "capable answer capable unverified"), (1, "capable answer\nCost: None"), (2, "")],
)
async def test_the_example_programs_run(backend, tmp_path, monkeypatch, capsys, number, output):
    monkeypatch.setenv("CLOUD_KEY", "key")
    (tmp_path / "vouchgate.toml").write_text(config_text(backend.url, id="assistant"))
    monkeypatch.chdir(tmp_path)
    await asyncio.to_thread(exec, example(PYTHON_PAGE, "python", number), {})
    assert capsys.readouterr().out.strip() == output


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
    shown = example("formats.md", "text")
    assert shown.split() == message["content"].split()


def test_the_example_questions_are_graded_four_ways(tmp_path):
    (path := tmp_path / "questions.jsonl").write_text(example("how-to/evaluate.md", "jsonl"))
    methods = [question.method for question in read_questions(path, None).questions]
    assert methods == ["number", "contains", "agreement", "tests"]


def test_the_cli_reference_is_current():
    page = cli_reference.PAGE.read_text("utf-8")
    assert page == cli_reference.render(), "Run `uv run python scripts/cli_reference.py`."


def code_in(page, heading):
    """What the page puts in backticks, between that heading and the next."""
    section = (DOCS / page).read_text("utf-8").split(f"# {heading}\n")[1].split("\n## ")[0]
    return set(re.findall("`([^`\n]+)`", section))


@pytest.mark.parametrize(
    ("heading", "prefix", "table"),
    [
        ("Clients", "", settings.Client),
        ("Targets", "", settings.Target),
        ("Targets", "", settings.Price),
        ("Routes", "", settings.PassthroughRoute),
        ("Routes", "", settings.GatedRoute),
        ("Routes", "", settings.Thresholds),
        ("Routes", "", settings.Cap),
        ("Keys", "", settings.Key),
        ("Checker", "", settings.CheckerSettings),
        ("Server, ledger and state", "server.", settings.Server),
        ("Server, ledger and state", "ledger.", settings.Ledger),
        ("Server, ledger and state", "state.", settings.State),
    ],
)
def test_every_config_key_is_in_the_reference(heading, prefix, table):
    keys = {prefix + field.encode_name for field in msgspec.structs.fields(table)}
    assert keys - code_in("configuration.md", heading) == set()


def test_every_reason_is_in_the_reference():
    assert set(Reason) - code_in("http-api.md", "Reasons") == set()


async def test_the_reference_lists_exactly_the_endpoints(start):
    gateway = await start()
    routes = create_app(gateway.gate, None, None).router.routes()
    served = {f"{one.method} {one.resource.canonical}" for one in routes if one.method != "HEAD"}
    assert served == {code for code in code_in("http-api.md", "HTTP API") if " /" in code}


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
