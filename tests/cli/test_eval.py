"""`vouchgate eval`, against the scripted backend."""

import asyncio
import csv
import json
import re
import signal
from pathlib import Path
from xml.etree import ElementTree

import pytest
from typer.testing import CliRunner

from tests.support.gateway import KEY, config_text, eventually
from tests.support.process import spawn
from tests.support.script import HANG, OUTPUT_TOKENS, error, score
from vouchgate.cli import app
from vouchgate.config import load_config
from vouchgate.errors import VouchgateError

RESULTS = Path("sums.results.jsonl")
FREE = {"price": {"input": 0, "output": 0}}
DEAR = {"price": {"input": 0, "output": 1e6 / OUTPUT_TOKENS}}  # a dollar for each call


def number_in(call):
    return int(re.search(r"What is (\d+)", call.text)[1])


@pytest.fixture(autouse=True)
def sums(backend, tmp_path, monkeypatch):
    """Of each ten, local is right on 0 to 5, capable on all but 0, and 0 to 3 and 9 score high."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CLOUD_KEY", KEY)
    configure(backend)
    ask(10)
    backend.on(
        typing="answer",
        attempt=lambda call: f"It is {(n := number_in(call)) + (n % 10 <= 5)}.",
        serve=lambda call: f"The answer is {(n := number_in(call)) + (n % 10 > 0)}.",
        readout=lambda call: score([0.9, 0.9, 0.9, 0.9, *[0.2] * 5, 0.8][number_in(call) % 10]),
    )


def configure(backend, **options):
    text = config_text(backend.url, **{"local": FREE, "cloud": DEAR} | options)
    Path("vouchgate.toml").write_text(text)


def save(rows):
    Path("sums.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


def ask(count, **columns):
    save({"question": f"What is {n} + 1?", "answer": n + 1} | columns for n in range(count))


async def vouchgate(*arguments):
    words = list(map(str, arguments))
    return await asyncio.to_thread(CliRunner().invoke, app, words, catch_exceptions=False)


async def evaluate(*options):
    return await vouchgate("eval", "sums.jsonl", *options)


async def report(*options):
    return json.loads((await evaluate("--json", *options)).stdout)


def results():
    return list(map(json.loads, RESULTS.read_text().splitlines()))


def cut_last_result_short():
    RESULTS.write_bytes(RESULTS.read_bytes()[:-50])


def files():
    return {path: path.read_bytes() for path in Path().glob("sums.*")}


def values(summary, figure):
    return {name: round(arm[figure]["value"], 9) for name, arm in summary["arms"].items()}


@pytest.mark.parametrize("concurrency", [1, 4])
async def test_each_way_to_route_gets_its_own_figures(backend, concurrency):
    found = await report("--concurrency", concurrency)
    assert values(found, "accuracy") == {"local": 0.6, "capable": 0.9, "gate": 0.9, "random": 0.75}
    assert values(found, "cost_usd") == {"local": 0, "capable": 1, "gate": 0.5, "random": 0.5}
    gains = {name: round(gain["value"], 9) for name, gain in found["gate_accuracy_minus"].items()}
    assert gains == {"capable": 0, "local": 0.3, "random": 0.15}
    assert (found["harm"]["value"], found["served_locally"], found["served_wrong"]) == (0.1, 5, 1)
    assert found["auroc"]["value"] == (4 * 4 + 2 * 3 / 2) / 24
    assert (found["spent_usd"], found["model_labelled"]) == (10, False)
    assert [row["id"] for row in results()] == [str(n) for n in range(1, 11)]
    assert len(backend.asked("attempt")) == len(backend.asked("serve")) == 10


async def test_the_table_the_progress_and_the_plot(backend):
    configure(backend, local={"id": "<b>&small"}, cloud={})
    run = await evaluate()
    assert re.search(r"\| The gate +\| 50% +\| 90.0 \[59.6, 98.2\] \| unknown ", run.stdout)
    assert "10/10 10: local (verified)" in run.stderr
    texts = [*ElementTree.parse("sums.results.svg").getroot().itertext()]
    assert {"<b>&small in front of big", "90% right, 50% local"} <= set(texts)


async def test_a_gate_that_loses_money_is_told_so(backend):
    configure(backend, cloud_judge_target="cloud")
    assert "the gate costs more than the capable model alone" in (await evaluate()).stdout


@pytest.mark.parametrize("scores", [RESULTS, "sums.csv"])
@pytest.mark.slow
async def test_calibrate_reads_the_results_and_the_route_loads_its_file(backend, scores):
    configure(backend, mode="shadow", local={"id": "@org/small"})
    ask(50)
    await evaluate("--concurrency", 8, "--csv", "sums.csv")
    await vouchgate("calibrate", scores, "--out", "calibration.json")
    configure(backend, calibration="calibration.json", local={"id": "@org/small"})
    config = load_config(Path("vouchgate.toml"))
    assert config.routes["gw"].calibrated == {"answer": 0.9}
    assert not any("not checked" in warning for warning in config.warnings)


async def test_the_exported_cells_stay_text_and_are_never_overwritten(backend):
    ask(1, id="007", answer=-1)
    backend.on(attempt=' =SUM(1, "2")', serve="Là,\nici")
    await evaluate("--csv", "sums.csv")
    before = files()
    (row,) = csv.DictReader(before[Path("sums.csv")].decode("utf-8-sig").splitlines(keepends=True))
    assert [*row.values()][:5] == [
        "'007",
        "What is 0 + 1?",
        "'-1",
        '\' =SUM(1, "2")',
        "Là,\nici",
    ]
    assert ((await evaluate("--csv", "sums.csv")).exit_code, files()) == (2, before)


async def test_a_second_run_asks_only_what_is_new(backend):
    await evaluate("--limit", 4)
    cut_last_result_short()
    save({"question": f"What is {n} + 1?", "answer": n + 1} for n in reversed(range(10)))
    assert (await report())["questions"] == len(results()) == 10
    assert sorted(map(number_in, backend.asked("serve"))) == sorted([3, *range(10)])


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
@pytest.mark.slow
async def test_an_interrupt_loses_only_the_open_question(backend, stop, status):
    backend.on(serve=["1", "2", HANG, "3"])
    process = await spawn("eval", "sums.jsonl")
    await process.stdout.readuntil(b"2/10")
    await eventually(lambda: len(backend.asked("serve")) == 3)
    process.send_signal(stop)
    output, _ = await process.communicate()
    assert (process.returncode, b"Traceback" in output, len(results())) == (status, False, 2)
    assert ((await evaluate()).exit_code, len(backend.asked("serve"))) == (0, 11)


async def test_a_corrected_reference_is_graded_again_with_no_call(backend):
    await evaluate()
    backend.calls.clear()
    ask(10, answer=2)
    assert values(await report(), "accuracy")["capable"] == 0.1
    assert not backend.calls


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"cloud": {"id": "bigger"}}, (), "made with capable_model big, and this run has bigger"),
        ({"thresholds": {"answer": 0.1}}, (), "made with other route or target settings"),
        ({}, ("--max-tokens", 9), "made with max_tokens 4096, and this run has 9"),
        ({}, ("--out", "sums.jsonl"), "row 1: is not a result"),
    ],
)
async def test_other_results_are_never_mixed_in_or_overwritten(backend, change, options, message):
    await evaluate("--limit", 1)
    before = files()
    configure(backend, **change)
    with pytest.raises(VouchgateError, match=message):
        await evaluate(*options)
    assert files() == before


@pytest.mark.parametrize("concurrency", [1, 8])
async def test_the_cap_holds_over_all_runs(backend, concurrency):
    options = ("--max-tokens", OUTPUT_TOKENS, "--concurrency", concurrency, "--max-spend")
    for cap, paid in ((3.5, 3), (3.5, 3), (6.5, 6)):
        run = await evaluate(*options, cap)
        assert (run.exit_code, len(backend.asked("serve")), len(results())) == (1, paid, paid)
        assert "Stopped at the cap" in run.stderr


async def test_no_question_finds_a_model_busy_with_another(backend):
    configure(backend, local={"max_concurrent": 2})
    assert (await report("--concurrency", 8))["reasons"] == {"verified": 5, "unverified": 5}


async def test_a_price_that_is_added_later_still_counts(backend):
    configure(backend, cloud={})
    assert (await report())["arms"]["gate"]["cost_usd"] is None
    configure(backend)
    assert values(await report(), "cost_usd")["gate"] == 0.5


async def test_with_no_reference_the_capable_model_grades(backend):
    ask(3, answer=None)
    backend.on(grade=["yes", "no", "Hard to say."])
    output = (await evaluate()).stdout
    assert "model-labelled" in output
    assert "Grades with no verdict, counted against the gate: 1." in output
    grades = [(row["local_correct"], row["capable_correct"]) for row in results()]
    assert grades == [(True, True), (False, True), (False, True)]
    assert "The answer is 3." in backend.last("grade").text


async def test_an_answer_that_repeats_its_reference_needs_no_grade(backend):
    ask(1, answer=None)
    backend.on(attempt="One.", serve="One.")
    assert (values(await report(), "accuracy")["local"], backend.asked("grade")) == (1, [])


async def test_grades_are_spent_but_are_no_part_of_the_gate(backend):
    backend.on(grade="yes")
    found = await report("--grade", "model")
    assert (found["spent_usd"], values(found, "cost_usd")["gate"]) == (30, 0.5)
    assert found["model_labelled"]


async def test_answers_outlast_a_grade_that_fails(backend):
    backend.on(grade=[error(500), "yes"])
    options = ("--grade", "model", "--limit", 1)
    assert [(await evaluate(*options)).exit_code for _ in range(2)] == [1, 0]
    assert (len(backend.asked("serve")), results()[0]["local_correct"]) == (1, True)


@pytest.mark.parametrize("purpose", ["attempt", "typing", "readout", "serve"])
async def test_an_outage_is_no_result(backend, purpose):
    backend.on(**{purpose: error(503)})
    run = await evaluate()
    assert (run.exit_code, results()) == (1, [])
    assert "Stopped after 5 failures" in run.stderr


async def test_a_question_that_the_local_model_refuses_counts_as_wrong(backend):
    backend.on(attempt=[error(400), error(400), "2"])  # with logprobs, and without
    found = await report("--limit", 2)
    assert (found["failed_attempts"], values(found, "accuracy")["local"]) == (1, 0.5)


@pytest.mark.parametrize(("label", "reason"), [("coding", "coding"), ("answer", "local_timed_out")])
async def test_local_alone_answers_where_the_gate_did_not_wait(backend, monkeypatch, label, reason):
    async def never(*arguments):
        await asyncio.Event().wait()

    monkeypatch.setattr("vouchgate.gate.attempt.Attempt.make", never)
    configure(backend, deadline_seconds=1000 if label == "coding" else 0.01)
    backend.on(typing=label, attempt="1")
    await evaluate("--limit", 1)
    (row,) = results()
    assert (row["reason"], row["local_correct"]) == (reason, True)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"cloud": {}}, ("--max-spend", 1), r"targets\.cloud has no price"),
        ({}, ("--route", "direct"), "give --route with one of: gw"),
        ({}, ("--out", "results.csv"), r"ends in \.jsonl"),
        ({}, ("--out", "nowhere/results.jsonl"), "cannot be written: No such file"),
        ({"far": {"api_key_env": None, "forward_auth": True}}, (), "forwards its caller's key"),
    ],
)
async def test_a_run_that_cannot_work_costs_nothing(backend, change, options, message):
    configure(backend, **change)
    with pytest.raises(VouchgateError, match=message):
        await evaluate(*options)
    assert not backend.calls


async def test_a_column_that_is_not_read_is_named():
    ask(1, topic="sums", hint="Count.")
    told = (await evaluate()).stderr
    assert "these columns are not used: hint, topic." in told
    assert "row 1: `hint` looks like part of the question" in told


async def test_a_conversation_is_sent_with_its_choices(backend):
    turns = [("user", "Ready?"), ("assistant", "Go on."), ("user", "What is 1 + 1?")]
    messages = [{"role": role, "content": text} for role, text in turns]
    save([{"input": messages, "choices": ["two", "six"], "ideal": "A"}])
    backend.on(attempt="B) six", serve="A) two")
    await evaluate()
    (row,), (call,) = results(), backend.asked("serve")
    assert (row["graded_by"], row["local_correct"], row["capable_correct"]) == ("choice", 0, 1)
    assert all(part in call.text for part in ("Ready?", "Go on.", "B. six"))


async def test_the_variable_names_the_config_unless_the_option_does(monkeypatch):
    await asyncio.to_thread(Path("vouchgate.toml").rename, "other.toml")
    monkeypatch.setenv("VOUCHGATE_CONFIG", "other.toml")
    assert (await evaluate("--limit", 1)).exit_code == 0
    assert "cost nothing" in (await evaluate("--embedded", "--max-spend", 1)).stderr
    monkeypatch.setenv("VOUCHGATE_CONFIG", "absent.toml")
    assert (await evaluate("--limit", 1, "--config", "other.toml")).exit_code == 0


async def test_the_plot_does_not_replace_a_config():
    await asyncio.to_thread(Path("sums.results.svg").symlink_to, "vouchgate.toml")
    with pytest.raises(VouchgateError, match="would overwrite"):
        await evaluate()


DOUBLE = "def double(n):\n    return n * 2"
SQUARE = "def double(n):\n    return n * n"
ASSERTS = {"prompt": "Double a number.", "tests": "assert double(2) == 4\nassert double(3) == 6"}
DOCTESTS = {
    "prompt": 'def double(n):\n    """\n    >>> double(2)\n    4\n    """\n',
    "test": "METADATA = {}\n\ndef check(candidate):\n    assert candidate(3) == 6\n",
    "entry_point": "double",
}


@pytest.mark.sandbox
@pytest.mark.parametrize("task", [ASSERTS, DOCTESTS], ids=["asserts", "doctests"])
async def test_the_gate_sees_one_check_and_all_the_tests_grade(backend, task):
    configure(backend, checker={"language": "python"})
    save([task] * 4)
    attempts = [
        f"```python\n{DOUBLE}\n```",
        SQUARE,
        "def double(n): return 0",
        "import os; os._exit(0)",
    ]
    backend.on(typing="coding", attempt=attempts, serve=DOUBLE)
    assert (await report())["harm"]["value"] == 0.25
    assert [(row["reason"], row["local_correct"], row["capable_correct"]) for row in results()] == [
        ("checked", True, True),
        ("checked", False, True),
        ("check_failed", False, True),
        ("check_failed", False, True),
    ]
    assert not any("== 6" in call.text for call in backend.calls)


@pytest.mark.sandbox
async def test_a_body_alone_completes_the_prompt_and_a_wrong_example_does_not_grade(backend):
    save([DOCTESTS | {"prompt": DOCTESTS["prompt"].replace("4", "5")}])
    backend.on(attempt="    return n * 2", serve=SQUARE)
    await evaluate()
    assert [(row["local_correct"], row["capable_correct"]) for row in results()] == [(True, False)]


@pytest.mark.embedded
async def test_the_embedded_models_need_no_config():
    ask(2)
    found = await report("--embedded", "--local", "135M", "--capable", "135M", "--max-tokens", 8)
    assert (found["questions"], found["local_model"]) == (2, "SmolLM2-135M")
    assert all(row["local"]["text"] and row["capable"]["text"] for row in results())


async def test_a_route_with_a_loss_account_or_fallbacks_is_measured_without_them(backend):
    configure(backend, max_loss=0.05, local={"fallbacks": ["cloud"]})
    backend.on(attempt=["1", error(500)], readout=score(0.9))
    assert "without `max_loss`" in (await evaluate("--limit", 2, "--concurrency", 1)).stderr
    assert [row["reason"] for row in results()] == ["verified", "local_unavailable"]


async def test_a_question_with_a_secret_is_left_out(backend):
    configure(backend, keep_secrets_local=True)
    save([{"question": one, "answer": 9} for one in ("DB_PASSWORD=correcthorse?", "8 + 1?")])
    assert "must stay local: 1" in (await evaluate()).output
    assert [call for call in backend.calls if "correcthorse" in call.text] == []


async def test_what_must_stay_local_is_left_out_and_stops_nothing(backend):
    configure(backend, keep_local=["ACME"])
    kept = [{"question": f"What is {n} + 1 at ACME?", "answer": n + 1} for n in range(6)]
    kept.append({"question": "What is 7 called?", "answer": "ACME"})
    save([*kept, {"question": "What is 8 + 1?", "answer": 9}])
    backend.on(grade="yes")
    result = await evaluate("--grade", "model")
    assert result.exit_code == 0
    assert "must stay local: 7" in result.output
    assert (len(results()), [call for call in backend.calls if "ACME" in call.text]) == (1, [])
    configure(backend, keep_local=["ACME"], far={"private": True})
    assert ((await evaluate("--grade", "model")).exit_code, len(results())) == (0, 8)
